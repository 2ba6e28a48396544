"""One array as the JSON that array_tables.js reads. Every number in it is already text, and every shade a letter."""

import itertools
import math
from typing import Any

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing import compute_statistics
from autograd_lite.tracing.axis_labels import AxisLabels
from autograd_lite.views.diagrams.array_labels import compute_shade_levels

MAX_SLICE_COUNT, MAX_TABLE_SIDE, MAX_HEAT_MAP_SIDE = 64, 64, 128
SHADES_PER_ELEMENT = 8  # a shade compresses to about an eighth of the size of a number
NOT_FINITE, MASKED = "!", "#"


def encode_array(array: Array, mask: Array | None, labels: dict[int, AxisLabels], max_size: int) -> dict[str, Any]:
    """Encode the first slices along the last two axes: at most `max_size` numbers, and heat maps that cover more.

    A vector is a matrix of one column. Only its first rows and columns are in the table of a slice that is too large.
    """
    matrices = array[:, None] if array.ndim == 1 else array
    shades = _encode_shades(array, mask).reshape(matrices.shape)
    *leading_shape, height, width = matrices.shape
    slice_indices = list(itertools.islice(np.ndindex(*leading_shape), MAX_SLICE_COUNT))

    row_count = min(height, max(math.isqrt(max_size), max_size // width), max_size if width == 1 else MAX_TABLE_SIDE)
    column_count = min(width, max_size // row_count, MAX_TABLE_SIDE)
    crops = [(*index, slice(row_count), slice(column_count)) for index in slice_indices]
    crops = crops[: max_size // (row_count * column_count)]

    max_shade_count = max_size * SHADES_PER_ELEMENT
    max_side = max(min(math.isqrt(max_shade_count), MAX_HEAT_MAP_SIDE), 1)
    strides = [-(-length // max_side) for length in (height, width)]
    samples = shades[..., :: strides[0], :: strides[1]]
    slice_indices = slice_indices[: max(max_shade_count // math.prod(samples.shape[-2:]), len(crops))]
    return {
        "shape": array.shape,
        "sliceIndices": slice_indices,
        "strides": strides,
        "heatMaps": [_join_letters(samples[index]) for index in slice_indices],
        "tableShape": (row_count, column_count),
        "tables": [" ".join(map(format_number, matrices[crop].astype(float).ravel().tolist())) for crop in crops],
        "tableShades": None if strides == [1, 1] else [_join_letters(shades[crop]) for crop in crops],
        "labels": {axis: axis_labels._asdict() for axis, axis_labels in labels.items()},
    }


def _encode_shades(array: Array, mask: Array | None) -> Array:
    """Return a character code for each element, from a (most negative) through k (0) to u, on one scale for all."""
    fractions = compute_shade_levels(array, abs(compute_statistics(array).extremum))
    levels = np.sign(fractions) * np.ceil(np.abs(fractions) * 10)  # so that only an exact 0 is unshaded
    codes = np.where(np.isfinite(levels), levels + ord("k"), ord(NOT_FINITE)).astype(np.uint8)
    return codes if mask is None else np.where(mask, np.uint8(ord(MASKED)), codes)


def _join_letters(codes: Array) -> str:
    return codes.tobytes().decode("ascii")
