"""Cached constant arrays. Every caller gets the same array, so it is read-only."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite.array_types import Array


def _cache_read_only(create: Callable[..., Array], max_count: int) -> Callable[..., Array]:
    @functools.lru_cache(max_count)
    def get_array(*args: Any) -> Array:
        array = create(*args)
        array.flags.writeable = False
        return array

    return get_array


get_zeros = _cache_read_only(np.zeros, 32)
get_ones = _cache_read_only(np.ones, 128)
get_identity = _cache_read_only(np.identity, 64)
get_range = _cache_read_only(np.arange, 8)
