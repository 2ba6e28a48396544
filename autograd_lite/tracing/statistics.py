"""Summary statistics of an array. Elements are scaled first, so that a square neither overflows nor underflows."""

import math
from typing import NamedTuple

import numpy as np

from autograd_lite.array_types import Array


class Statistics(NamedTuple):
    """Counts of an array's non-finite elements, and statistics of the others, which are NaN if there are none."""

    nan_count: int
    infinity_count: int
    mean: float = math.nan
    std: float = math.nan
    rms: float = math.nan
    minimum: float = math.nan
    maximum: float = math.nan

    @property
    def extremum(self) -> float:
        """The element of largest magnitude."""
        return self.maximum if self.maximum >= -self.minimum else self.minimum


@np.errstate(all="ignore")
def compute_statistics(array: Array) -> Statistics:
    elements = np.asarray(array).ravel(order="K")
    nan_count = infinity_count = 0
    if not (is_finite := np.isfinite(elements)).all():
        nan_count, infinity_count = int(np.isnan(elements).sum()), int(np.isinf(elements).sum())
        elements = elements[is_finite]
    if not elements.size:
        return Statistics(nan_count, infinity_count)
    minimum, maximum = float(elements.min()), float(elements.max())
    scale = max(-minimum, maximum) or 1.0
    scaled = np.divide(elements, scale, dtype=np.float64)
    mean = float(scaled.mean())
    scaled -= mean
    std = math.sqrt(scaled @ scaled / scaled.size)
    rms = math.hypot(mean, std)
    return Statistics(nan_count, infinity_count, mean * scale, std * scale, rms * scale, minimum, maximum)


def compute_rms(array: Array) -> float:
    """The root mean square. It is 0 for an empty array, and infinite or NaN if an element is.

    >>> compute_rms(np.array([1e-200, -1e-200])), compute_rms(np.array([1.0, -np.inf]))
    (1e-200, inf)
    """
    if np.size(array) <= 1:
        return abs(float(np.sum(array)))
    statistics = compute_statistics(array)
    return math.nan if statistics.nan_count else math.inf if statistics.infinity_count else statistics.rms
