"""The product of a constant SciPy sparse matrix and a tensor, with which a graph's nodes aggregate their neighbors."""

import copy
from typing import Any

import numpy as np

from autograd_lite.graph import Array, ShapeError, TensorBase
from autograd_lite.graph.dispatch import op

TRANSPOSE_INTUITION = "the gradient goes back through the same matrix, transposed"


def is_sparse(matrix: object) -> bool:
    """Whether `matrix` is a SciPy sparse matrix. This does not import SciPy."""
    return hasattr(matrix, "tocsr")


@op(lambda g, out, x, matrix: sparse_mm_transposed(g, matrix), intuition=TRANSPOSE_INTUITION)
def sparse_mm_op(x: Array, matrix: Any) -> Array:
    return matrix @ x


@op(lambda g, out, x, matrix: sparse_mm_op(g, matrix), intuition=TRANSPOSE_INTUITION)
def sparse_mm_transposed(x: Array, matrix: Any) -> Array:
    return matrix.T @ x


def sparse_mm[T: TensorBase](matrix: Any, x: T) -> T:
    """matrix @ x, for a SciPy sparse matrix and a dense vector or matrix. The CSR format is the fastest.

    >>> from scipy.sparse import csr_array
    >>> al.nn.functional.sparse_mm(csr_array([[0, 2], [0, 0]]), al.tensor([1.0, 10.0])).tolist()
    [20.0, 0.0]
    """
    if not is_sparse(matrix):
        raise TypeError(f"sparse_mm takes a SciPy sparse matrix first, not a {type(matrix).__name__}. Use @.")
    if matrix.ndim != 2 or x.ndim not in (1, 2) or matrix.shape[1] != x.shape[0]:
        raise ShapeError(f"Cannot multiply sparse {matrix.shape} @ {x.shape}: x needs a row for each column.")
    # The graph gets a copy that the caller cannot change. SciPy's copy() would validate the whole format again.
    matrix = copy.copy(matrix.tocsr())
    dtype = x.dtype if x.dtype.kind == "f" else np.result_type(matrix.dtype, x.dtype)
    matrix.data, matrix.indices, matrix.indptr = matrix.data.astype(dtype), matrix.indices.copy(), matrix.indptr.copy()
    return sparse_mm_op(x, matrix)
