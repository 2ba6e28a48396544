"""The bundled data, and the MNIST loader against a directory and a local server."""

import functools
import gzip
import hashlib
import http.server
import struct
import threading

import numpy as np
import pytest

from autograd_lite_models import load_fashion_mnist, load_karate_club, load_mnist, load_opticks
from autograd_lite_models.datasets import mnist

IMAGES = np.arange(3 * 28 * 28).reshape(3, 28, 28).astype(np.uint8)
LABELS = np.array([7, 0, 9], np.uint8)


def encode_idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def data_directory(tmp_path):
    (data_directory := tmp_path / "files").mkdir()
    for name, array in zip(mnist.FILE_NAMES, (IMAGES, LABELS, IMAGES[:2], LABELS[:2]), strict=True):
        (data_directory / f"{name}.gz").write_bytes(gzip.compress(encode_idx(array)))
    return data_directory


@pytest.fixture
def requests(data_directory, monkeypatch):
    """Points the loader at a server of `data_directory`, and lists the requested paths."""
    requested_paths = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requested_paths.append(self.path)

    checksums = tuple(
        hashlib.md5((data_directory / f"{name}.gz").read_bytes()).hexdigest() for name in mnist.FILE_NAMES
    )
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=data_directory)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(mnist, "MNIST", mnist.Source("mnist", f"http://127.0.0.1:{server.server_port}/", checksums))
        yield requested_paths
        server.shutdown()


def test_bundled_datasets_match_published_figures():
    club = load_karate_club()
    assert (club.adjacency.sum() / 2, club.adjacency.sum(1)[[0, 33]].tolist(), club.target.sum()) == (78, [16, 17], 17)
    opticks = load_opticks()
    assert len(opticks.data) == len(opticks.target)
    assert opticks.data[-1].endswith("before they corrupted themselves.")


def test_loader_reads_compressed_and_uncompressed_files(data_directory):
    (data_directory / "train-labels-idx1-ubyte.gz").unlink()
    (data_directory / "train-labels.idx1-ubyte").write_bytes(encode_idx(LABELS))
    X_train, X_test, y_train, y_test = load_fashion_mnist(data_directory)
    assert (X_train.dtype, X_test.shape, y_train.tolist(), y_test.tolist()) == (np.float32, (2, 784), [7, 0, 9], [7, 0])
    np.testing.assert_allclose(load_mnist(str(data_directory), flatten=False).X_train, IMAGES / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(encode_idx(IMAGES))[:-20], "damaged"),
        (gzip.compress(encode_idx(IMAGES)[:-1]), "damaged"),
        (b"<html>Not found</html>", "damaged"),
        (gzip.compress(encode_idx(LABELS)), "not an IDX file of images"),
        (gzip.compress(encode_idx(IMAGES[:1])), "1 images, but there are 3 labels"),
        (gzip.compress(struct.pack(">4I", 0x803, 2**31, 28, 28)), "the limit is"),
    ],
    ids=range(6),
)
def test_invalid_file_is_named_in_the_error(data_directory, content, message):
    (data_directory / "train-images-idx3-ubyte.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-images.*{message}"):
        load_mnist(data_directory)


def test_missing_file_is_named_in_the_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no train-images"):
        load_mnist(tmp_path)


def test_files_are_downloaded_once_and_again_only_if_damaged(requests, tmp_path):
    for _ in range(2):
        assert load_mnist(cache=tmp_path).y_train.tolist() == [7, 0, 9]
    assert len(requests) == 4
    (tmp_path / "mnist" / "train-labels-idx1-ubyte.gz").write_bytes(b"half a file")
    assert load_mnist(cache=tmp_path).y_train.tolist() == [7, 0, 9]
    assert requests[4:] == ["/train-labels-idx1-ubyte.gz"]


def test_download_with_a_wrong_checksum_is_discarded(requests, data_directory, tmp_path):
    (data_directory / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(255 - IMAGES)))
    with pytest.raises(ValueError, match="MD5 hash"):
        load_mnist(cache=tmp_path)
    assert not list((tmp_path / "mnist").iterdir())


def test_failed_download_suggests_a_local_directory(requests, data_directory, tmp_path):
    (data_directory / "train-images-idx3-ubyte.gz").unlink()
    with pytest.raises(OSError, match="pass their directory"):
        load_mnist(cache=tmp_path)
