"""Every mixture of integers, slices, arrays and masks reads and writes as in PyTorch, or raises."""

import itertools

import numpy as np
import pytest

import autograd_lite as al

PARTS = [1, slice(None), [0, 1], [[1], [0]], [True, True], None, ..., True]


def read_and_write(library, index):
    x = library.tensor(np.arange(16.0).reshape(2, 2, 2, 2), requires_grad=True)
    selected, written = x[index], x.clone()
    weights = library.tensor(np.arange(1.0, selected.numel() + 1).reshape(selected.shape))
    (selected * weights).sum().backward()
    written[index] = selected * 2
    return selected.tolist(), x.grad.tolist(), written.tolist()


@pytest.mark.parametrize("first", PARTS, ids=str)
def test_mixed_index_matches_pytorch(torch, first):
    for rest in itertools.product(PARTS, repeat=3):
        if (index := (first, *rest)).count(...) < 2:
            assert read_and_write(al, index) == read_and_write(torch, index), index


def test_integer_index_applies_before_array_index():
    assert al.zeros(2, 3, 4)[0, :, [0, 1]].shape == (3, 2)


@pytest.mark.parametrize("index", [np.array([1, 0], np.uint8), al.tensor([1, 0], dtype=al.uint8), [[0, 1], [1, 0]]])
def test_index_that_numpy_and_pytorch_read_differently_raises(index):
    x = al.eye(2)
    with pytest.raises(IndexError, match="ambiguous"):
        x[index]
    with pytest.raises(IndexError, match="ambiguous"):
        x[index] = 0
