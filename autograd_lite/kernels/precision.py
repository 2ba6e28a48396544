"""Wider intermediate types. A float16 sum stops growing at 2048 times its terms, and overflows at 65504."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite.array_types import Array

FLOAT16 = np.dtype(np.float16)
MAX_FLOAT16 = 65504
MAX_FLOAT32_TERMS = 4096  # the longest sequential float32 sum that keeps four significant digits


def compute_float16_in_float32[**P](forward: Callable[P, Array]) -> Callable[P, Array]:
    """Decorate a forward function: as in PyTorch, a float16 first input is widened, and only the result is rounded."""

    @functools.wraps(forward)
    def run_forward(*args: Any, **options: Any) -> Array:
        if getattr(args[0], "dtype", None) is FLOAT16:
            return run_forward(args[0].astype(np.float32), *args[1:], **options).astype(FLOAT16)
        return forward(*args, **options)

    return run_forward


def needs_float64_accumulator(dtype: np.dtype[Any], term_count: int) -> bool:
    """Whether a sequential sum of `term_count` terms is inaccurate in `dtype`."""
    return dtype.char == "e" or (dtype.char == "f" and term_count > MAX_FLOAT32_TERMS)
