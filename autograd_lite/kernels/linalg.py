"""Matrix products and Einstein sums that are fast on small operands, and accurate on long float32 ones."""

import math

import numpy as np
from numpy import ndarray

from autograd_lite.array_types import Array
from autograd_lite.kernels.precision import MAX_FLOAT32_TERMS, needs_float64_accumulator

MAX_UNBLOCKED_LENGTH = 8 * MAX_FLOAT32_TERMS  # BLAS splits a sum among several accumulators
MAX_THIN_RESULT_SIZE = 256  # elements
MAX_UNOPTIMIZED_SIZE = 4096  # elements of an einsum operand, above which NumPy's search for a matmul saves time


def multiply_matrices(a: Array, b: Array) -> Array:
    """np.matmul. `dot` takes half its time on small matrices, and a tenth on thin ones."""
    # If an operand has one element and that is 0, `dot` returns 0 even where the other operand is NaN.
    if type(a) is not ndarray or type(b) is not ndarray or b.ndim > 2 or a.size <= 1 or b.size <= 1:
        return np.matmul(a, b)
    if a.ndim > 2:  # one product for the whole batch
        return multiply_matrices(a.reshape(-1, a.shape[-1]), b).reshape(a.shape[:-1] + b.shape[1:])
    if len(b) > MAX_UNBLOCKED_LENGTH and a.dtype == b.dtype == np.float32:
        row_count, column_count = a.size // len(b), b.size // len(b)
        if 1 in (row_count, column_count) or row_count * column_count <= MAX_THIN_RESULT_SIZE:
            return _multiply_in_blocks(a, b)
    return a.dot(b)


def _multiply_in_blocks(a: Array, b: Array) -> Array:
    """a @ b for a long float32 vector or two thin matrices. BLAS may sum such a product sequentially."""
    starts = range(MAX_FLOAT32_TERMS, len(b), MAX_FLOAT32_TERMS)
    blocks = zip(np.split(a, starts, -1), np.split(b, starts), strict=True)
    return np.sum([left @ right for left, right in blocks], 0, np.float64).astype(np.float32)


def compute_einsum(equation: str, operands: tuple[Array, ...]) -> Array:
    """np.einsum for an `equation` with an explicit output and no ellipsis, in a wider dtype if its sums need one."""
    optimize, dtype = max(map(np.size, operands)) > MAX_UNOPTIMIZED_SIZE, np.result_type(*operands)
    if dtype != np.float64 and (sizes := _get_summed_sizes(equation, operands)):
        if needs_float64_accumulator(dtype, math.prod(sizes.values())):
            wide_operands = [np.asarray(operand, np.float64) for operand in operands]
            return np.einsum(equation, *wide_operands, optimize=optimize).astype(dtype)
        terms = equation.split("->")[0].split(",")
        # As in PyTorch, an axis of only one operand is reduced as `sum` does it: in int64.
        if dtype.kind != "f" and any(sum(letter in term for term in terms) == 1 for letter in sizes):
            return np.einsum(equation, *[np.asarray(operand, np.int64) for operand in operands], optimize=optimize)
    return np.einsum(equation, *operands, optimize=optimize)


def _get_summed_sizes(equation: str, operands: tuple[Array, ...]) -> dict[str, int]:
    """The size of each axis that the output lacks, by letter."""
    inputs, output = equation.split("->")
    sizes: dict[str, int] = {}
    for term, operand in zip(inputs.split(","), operands, strict=True):
        for letter, size in zip(term, np.shape(operand), strict=False):  # NumPy reports a mismatch
            sizes[letter] = max(size, sizes.get(letter, 0))
    return {letter: size for letter, size in sizes.items() if letter not in output}
