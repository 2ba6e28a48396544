"""Softmax without the subtraction of the maximum, which takes 8% of a small network's training step."""

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.kernels.constants import get_ones
from autograd_lite.kernels.reductions import MAX_SHORT_ROW_LENGTH, get_min_max, sum_over_axes

MAX_MAGNITUDES = {"f": 35, "d": 340}  # by dtype; exp(−2 × this), divided among ten million, is still a normal float


def compute_bounded_softmax(x: Array) -> Array | None:
    """The softmax of each row of a matrix. None if `x` is not a matrix, or if eˣ could overflow or underflow."""
    if x.ndim != 2 or not x.size:
        return None
    (lowest, highest), limit = get_min_max(x), MAX_MAGNITUDES.get(x.dtype.char, 0)
    if not -limit < lowest <= highest < limit:
        return None
    exponentials = np.exp(x)
    if x.shape[1] <= MAX_SHORT_ROW_LENGTH:  # each row's sum in every column, since broadcasting is slow on short rows
        return exponentials / exponentials.dot(get_ones((x.shape[1],) * 2, x.dtype))
    return exponentials / sum_over_axes(exponentials, (1,), keepdim=True)
