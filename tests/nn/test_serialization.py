import errno
import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "权重 1.safetensors"


def make_cnn(nn):
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 3)).double()


def test_checkpoint_round_trip(path):
    matrix = al.arange(6.0).reshape(2, 3)
    builtin_values = {"z": (0.9, [None, True, "σ\n"]), 3: {}, (1, 2): -math.inf, "big": 10**30, "tensor": {"dict": []}}
    tensors = {
        "transposed": matrix.T,
        "sliced": matrix[:, ::2],
        "a.b": al.tensor(1),
        "a": {"b": al.tensor([True])},
        "__metadata__": al.zeros(0, 2).float(),
    }
    al.save([builtin_values, tensors, np.eye(2)[::-1], np.float32(0.5)], path)
    loaded = al.load(str(path))
    assert repr(loaded) == repr([builtin_values, tensors, np.eye(2)[::-1], 0.5])


def test_training_resumes_exactly(path):
    def make_components():
        model = make_cnn(nn)
        optimizer = al.optim.AdamW(model.parameters(), lr=0.05)
        return model, optimizer, al.optim.lr_scheduler.CosineAnnealingLR(optimizer, 20)

    def train_model(model, optimizer, schedule):
        al.manual_seed(1)
        for _ in range(5):
            optimizer.zero_grad()
            model(al.randn(4, 1, 4, 4)).square().mean().backward()
            optimizer.step()
            schedule.step()
        return [value.tolist() for value in model.state_dict().values()]

    first, second = make_components(), make_components()
    train_model(*first)
    al.save([component.state_dict() for component in first], path)
    for component, state in zip(second, al.load(path), strict=True):
        component.load_state_dict(state)
    assert train_model(*second) == train_model(*first)


def test_weights_round_trip_through_pytorch(torch, path):
    from safetensors.torch import load_file, save_file

    model, torch_model, x = make_cnn(nn), make_cnn(torch.nn), np.random.default_rng(0).normal(size=(4, 1, 4, 4))
    al.save(model.state_dict(), path)
    torch_model.load_state_dict(load_file(path))
    assert_allclose(torch_model(torch.tensor(x)).detach().numpy(), model(x).numpy(), atol=1e-12)

    torch_model(torch.tensor(x)).square().mean().backward()
    torch.optim.SGD(torch_model.parameters(), lr=0.1).step()
    save_file(torch_model.state_dict(), path)
    model.load_state_dict(al.load(path))
    assert_allclose(torch_model.eval()(torch.tensor(x)).detach().numpy(), model.eval()(x).numpy(), atol=1e-12)

    save_file(torch_model.bfloat16().state_dict(), path)
    with pytest.raises(nn.StateError, match=r"\.float\(\)"):
        al.load(path)


def test_format_version_1_loads():
    loaded = al.load(Path(__file__).with_name("format_1.safetensors"))
    assert repr(loaded) == repr({"model": {"w": al.tensor([[1.5, -2.0]])}, "state": {0: (3, [None, "a"])}})


def test_corrupted_file_raises_or_loads_unchanged(path):
    original = {"w": al.tensor([1.0, 2.0]), "v": al.tensor([3, 4]), "epoch": 7}
    al.save(original, path)
    content, error_count = path.read_bytes(), 0
    truncated = [content[:length] for length in range(0, len(content), 7)]
    flipped = [content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :] for index in range(len(content))]
    for damaged in truncated + flipped:
        path.write_bytes(damaged)
        try:
            assert repr(al.load(path)) == repr(original)
        except nn.StateError:
            error_count += 1
    assert error_count > len(content)


def test_load_rejects_pickle(path):
    path.write_bytes(pickle.dumps({"w": [1.0]}))
    with pytest.raises(nn.StateError, match="pickle"):
        al.load(path)


def test_load_rejects_later_format_version(path):
    safetensors.numpy.save_file({}, path, {"autograd_lite": "2"})
    with pytest.raises(nn.StateError, match="format 2"):
        al.load(path)


def test_failed_save_keeps_previous_file_and_no_temporary_file(path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    al.save({"epoch": 1}, path)
    recursive_list = []
    recursive_list.append(recursive_list)
    with pytest.raises(TypeError, match=r"Linear \(at model\)\. Save its \.state_dict\(\)"):
        al.save({"model": nn.Linear(1, 1)}, path)
    with pytest.raises(ValueError, match="contain itself"):
        al.save(recursive_list, path)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        al.save({"epoch": 2}, path)
    assert (al.load(path), list(path.parent.iterdir())) == ({"epoch": 1}, [path])


def test_invalid_path_is_named_in_the_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        al.save({}, tmp_path / "nowhere" / "w")
    with pytest.raises(IsADirectoryError, match="Add a file name"):
        al.save({}, tmp_path)
    with pytest.raises(TypeError, match=r"al\.save\(what, path\)"):
        al.save(tmp_path / "w", {})
    with pytest.raises(FileNotFoundError, match="absent"):
        al.load(tmp_path / "absent")
