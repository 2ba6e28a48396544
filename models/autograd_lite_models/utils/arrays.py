"""The array types of the models, and operations that dense and sparse matrices share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type Data = Any  # whatever a user may pass as X or y: an array, nested lists, a DataFrame, a sparse matrix

BLOCK_SIZE = 1 << 16  # elements of a temporary array that fits in the CPU cache


def to_dense(X: Data) -> Data:
    """Return `X` as an array if it is a sparse matrix, and otherwise unchanged."""
    return X.toarray() if sparse.issparse(X) else X


def squeeze_outputs(predictions: Array) -> Array:
    """Return a rows × outputs array as a vector if there is one output, and otherwise unchanged."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


def sum_rows_by_class(X: Data, y: Array, weights: Array, class_count: int) -> Array:
    """Return the weighted sum of each class's rows, as classes × features. `X` may be sparse."""
    if sparse.issparse(X):  # a product of two sparse matrices would take twice as long
        X, shape = X.tocsr(), (class_count, X.shape[1])
        row_lengths = np.diff(X.indptr)
        flat_indices = (y * shape[1]).repeat(row_lengths) + X.indices
        sums = np.bincount(flat_indices, X.data * weights.repeat(row_lengths), shape[0] * shape[1])
        return sums.astype(np.float64, copy=False).reshape(shape)
    membership = sparse.csc_array((weights, y, np.arange(len(y) + 1)), shape=(class_count, len(y)))
    return np.asarray(membership @ X)


def apply_in_blocks(function: Callable[[Array], Array], X: Array, elements_per_row: int) -> Array:
    """Compute `function(X)` one block of rows at a time, so that its temporary arrays stay in the CPU cache.

    Each block is column-major, because NumPy's inner loop is slow over a short row and fast over a long column.
    """
    block_rows = max(32, BLOCK_SIZE // max(1, elements_per_row))
    starts = range(0, len(X), block_rows)
    return np.concatenate([function(np.asfortranarray(X[start : start + block_rows])) for start in starts])
