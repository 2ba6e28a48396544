"""Distances between all pairs of vectors."""

import math

import numpy as np

from autograd_lite.graph import ShapeError, TensorBase
from autograd_lite.ops.arithmetic import sqrt
from autograd_lite.ops.comparison import apply_mask, where
from autograd_lite.ops.reductions import norm, sum
from autograd_lite.ops.shapes import cat, split, unsqueeze

MAX_DIFFERENCE_SIZE = 1 << 22  # elements in one array of differences between vectors
COMPUTE_MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")


def cdist[T: TensorBase](x1: T, x2: T, p: float = 2.0, compute_mode: str = COMPUTE_MODES[0]) -> T:
    """The p-norm distance from each row of `x1` to each row of `x2`. Its gradient at distance 0 is taken to be 0.

    >>> al.cdist(al.tensor([[0.0, 0.0]]), al.tensor([[3.0, 4.0], [0.0, 1.0]])).tolist()
    [[5.0, 1.0]]
    """
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist needs two matrices with rows of one length, not shapes {x1.shape} and {x2.shape}.")
    if p < 0 or compute_mode not in COMPUTE_MODES:
        raise ValueError(f"cdist needs p ≥ 0 and a compute_mode in {COMPUTE_MODES}, not {p=} and {compute_mode=}.")
    batch_shape = np.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    rows_per_chunk = MAX_DIFFERENCE_SIZE // (math.prod(batch_shape + x2.shape[-2:]) or 1) or 1
    if x1.shape[-2] <= rows_per_chunk:
        return norm(unsqueeze(x1, -2) - unsqueeze(x2, -3), p, -1)
    if p == 2 and compute_mode != COMPUTE_MODES[2]:
        return _compute_euclidean_distances(x1, x2)
    return cat([cdist(rows, x2, p) for rows in split(x1, rows_per_chunk, -2)], -2)


def _compute_euclidean_distances[T: TensorBase](x1: T, x2: T) -> T:
    """‖a − b‖² = ‖a‖² − 2a·b + ‖b‖² needs no array of differences, but loses digits where a and b are close."""
    squares = sum(x1 * x1, -1, keepdim=True) - 2 * (x1 @ x2.mT) + sum(x2 * x2, -1, keepdim=True).mT
    is_zero = squares <= 0
    distances: T = apply_mask(sqrt(where(is_zero, 1, squares)), ~is_zero)
    return distances
