"""The gather and scatter kernels, and the copies that ops make of plain arrays."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as al
import autograd_lite.nn.functional as F
from autograd_lite.kernels.indexing import scatter_add
from autograd_lite.utils.data import DataLoader, TensorDataset


@pytest.mark.parametrize("op", [al.cat, al.stack, lambda parts: F.linear(*parts)])
def test_array_operand_is_copied(op):
    array, w = np.eye(2), al.variable(np.eye(2))
    out = (op([array, w]) ** 2).sum()
    array[:] = 9
    out.backward()
    assert w.grad.tolist() == [[2, 0], [0, 2]]


def test_cat_does_not_alias_array_operand():
    array = np.ones((2, 2))
    joined = al.cat([array, al.zeros(0, 2)])
    array[:] = 9
    assert joined.tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
@pytest.mark.parametrize(("rows", "row"), [((7,), (3,)), ((400, 30), (2, 3)), ((70_000,), ())])
def test_scatter_add_accumulates_repeated_rows(dtype, rows, row):
    rng = np.random.default_rng(0)
    indices, x = rng.integers(-5, 5, rows), rng.integers(9, size=rows + row).astype(dtype)
    expected = np.zeros((5, *row), dtype)
    np.add.at(expected, indices, x)
    assert_array_equal(scatter_add(x, (indices,), expected.shape), expected, strict=True)
    with pytest.raises(IndexError):
        scatter_add(x, (indices + 10,), expected.shape)


@pytest.mark.parametrize(
    "make_table",
    [al.tensor, lambda x: al.tensor(np.asfortranarray(x)), lambda x: al.tensor(np.hstack([x, x]))[:, :16]],
    ids=["by rows", "by columns, as from a DataFrame", "some of the columns"],
)
@pytest.mark.parametrize(
    "read_batch",
    [
        lambda table, rows: table[rows],
        lambda table, rows: table[al.tensor(rows)],
        lambda table, rows: F.embedding(rows, table),
        lambda table, rows: next(iter(DataLoader(TensorDataset(table), 3, sampler=rows)))[0],
    ],
    ids=["array", "tensor", "embedding", "DataLoader"],
)
def test_row_indexing_does_not_copy_table(make_table, read_batch):
    x, rows = np.random.default_rng(0).normal(size=(10_000, 16)), np.array([9_000, 7, 7])
    table = make_table(x)
    tracemalloc.start()
    try:
        batch = read_batch(table, rows)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_array_equal(batch.numpy(), x[rows])
    assert peak < x.nbytes / 10


def test_row_indexing_returns_independent_tensor():
    table, rows = al.tensor([[1.0, 2.0], [3.0, 4.0]]), np.array([-1, 0])
    batch = table[rows]
    batch[0] = 0
    rows[1] = 1
    assert (batch.tolist(), table.tolist()) == ([[0, 0], [1, 2]], [[1, 2], [3, 4]])
    for source in table, table.T, table.sum():
        with pytest.raises(IndexError):
            source[np.array([0, 2])]
