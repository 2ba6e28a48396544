"""MNIST and Fashion-MNIST: read from a directory, or downloaded once, verified and cached."""

import gzip
import math
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from autograd_lite_models.utils.arrays import Array

FILE_NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
MAX_FILE_BYTES = 1 << 30  # of one decompressed file


class Source(NamedTuple):
    name: str
    url: str
    checksums: tuple[str, ...]  # the published MD5 of each of FILE_NAMES, compressed


MNIST = Source(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    (
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    ),
)
FASHION_MNIST = Source(
    "fashion-mnist",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    (
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    ),
)
SYSTEM_DIRECTORY = Path("/usr/share/datasets")  # where Debian's dataset-fashion-mnist puts its files


class Split(NamedTuple):
    """In the order of scikit-learn's `train_test_split`. Pixels are float32, from 0 to 1."""

    X_train: Array
    X_test: Array
    y_train: Array
    y_test: Array


def load_mnist(folder: str | Path | None = None, *, flatten: bool = True, cache: str | Path | None = None) -> Split:
    """70,000 handwritten digits (LeCun, Cortes and Burges), as rows of 784 pixels or, unflattened, as 28 × 28.

    `folder` is a directory with the four IDX files, compressed or not. Without it they are downloaded once into
    `cache`, by default the user's cache directory. Call it as `X_train, X_test, y_train, y_test = load_mnist()`.
    """
    return _load_split(MNIST, folder, flatten, cache)


def load_fashion_mnist(
    folder: str | Path | None = None, *, flatten: bool = True, cache: str | Path | None = None
) -> Split:
    """70,000 pictures of clothes in 10 classes (Zalando Research, MIT licence), in the same form as `load_mnist`.

    Call it as `X_train, X_test, y_train, y_test = load_fashion_mnist()`.
    """
    return _load_split(FASHION_MNIST, folder, flatten, cache)


def _load_split(source: Source, directory: str | Path | None, flatten: bool, cache: str | Path | None) -> Split:
    if directory is None and cache is None and (SYSTEM_DIRECTORY / source.name).is_dir():
        directory = SYSTEM_DIRECTORY / source.name
    if directory is None:
        paths = _download_files(source, cache)
    else:
        paths = [_find_file(Path(directory).expanduser(), name) for name in FILE_NAMES]
    images, labels = [read_idx(path, 3) for path in paths[::2]], [read_idx(path, 1) for path in paths[1::2]]
    for path, X, y in zip(paths[::2], images, labels, strict=True):
        if len(X) != len(y):
            raise ValueError(f"{path} holds {len(X)} images, but there are {len(y)} labels for it.")
    pixels = [np.divide(array.reshape(len(array), -1) if flatten else array, 255, dtype=np.float32) for array in images]
    return Split(pixels[0], pixels[1], labels[0].astype(np.int64), labels[1].astype(np.int64))


def _find_file(directory: Path, name: str) -> Path:
    for file_name in name + ".gz", name, name.replace("-idx", ".idx"):  # the last comes from some archive tools
        if (directory / file_name).is_file():
            return directory / file_name
    raise FileNotFoundError(f"{directory} has no {name}.gz or {name}.")


def _download_files(source: Source, cache: str | Path | None) -> list[Path]:
    import pooch

    directory = (pooch.os_cache("autograd-lite") if cache is None else Path(cache).expanduser()) / source.name
    try:
        return [
            Path(pooch.retrieve(f"{source.url}{name}.gz", f"md5:{checksum}", f"{name}.gz", directory))
            for name, checksum in zip(FILE_NAMES, source.checksums, strict=True)
        ]
    except OSError as error:
        raise OSError(
            f"Could not download {source.name} from {source.url} into {directory} ({type(error).__name__}). "
            "If you have the four files, pass their directory as `folder`."
        ) from error


def read_idx(path: Path, ndim: int) -> Array:
    """An IDX file of bytes: two zeros, the type 8, the number of axes, each axis's size, then the elements."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            header = file.read(4 + 4 * ndim)
            if len(header) < 4 + 4 * ndim or header[:4] != bytes([0, 0, 8, ndim]):
                raise ValueError(f"{path} is not an IDX file of {'images' if ndim > 1 else 'labels'}.")
            shape = np.frombuffer(header, ">u4", offset=4).tolist()
            if (size := math.prod(shape)) > MAX_FILE_BYTES:
                raise ValueError(f"{path} claims to hold {size:,} bytes, and the limit is {MAX_FILE_BYTES:,}.")
            data = file.read(size + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged ({error}). Download it again.") from None
    if len(data) != size:
        raise ValueError(f"{path} is damaged: its size does not match its shape, {shape}. Download it again.")
    return np.frombuffer(data, np.uint8).reshape(shape)
