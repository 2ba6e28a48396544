"""Finite differences that allow for roundoff, high curvature and kinks."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.errors import NonFiniteWarning

type ArrayFunction = Callable[[Array], Array]  # with a flat output

MAX_RELATIVE_ROUNDOFF = 1e-3  # a step is too short if roundoff exceeds this fraction of the derivative
FLOAT32_STEP = 1e-3
ROUNDOFF_SAFETY_FACTOR = 4


class Tolerance(NamedTuple):
    eps: float
    atol: float
    rtol: float


class Mismatch(NamedTuple):
    """An element of a Jacobian that finite differences do not confirm."""

    element_index: tuple[int, ...]  # in the input
    row: int  # the index in the flattened output
    input_value: float
    analytical: float
    numerical: float
    is_kink: bool  # whether the two one-sided derivatives differ
    is_subgradient: bool  # whether `analytical` lies between them


@contextlib.contextmanager
def suppress_nonfinite_warnings() -> Iterator[None]:
    """A perturbed input may be outside a function's domain, which is not the caller's error."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=NonFiniteWarning):
        yield


def _evaluate_with_element(f: ArrayFunction, x: Array, flat_index: int, value: Array | float) -> Array | float:
    """f(x) with one element of `x` replaced, or NaN if that is outside the domain of `f`."""
    perturbed = np.array(x, order="C")
    perturbed.flat[flat_index] = value
    try:
        return f(perturbed[()])
    except ValueError:
        return np.nan


def compute_central_jacobian(f: ArrayFunction, x: Array, steps: Array, output_size: int) -> Array:
    """The Jacobian of `f` by central differences, with a column for each element of `x`."""
    endpoints = np.stack([np.ravel(x - steps), np.ravel(x + steps)])
    outputs = np.empty((2, x.size, output_size))
    for side, column in np.ndindex(endpoints.shape):
        outputs[side, column] = _evaluate_with_element(f, x, column, endpoints[side, column])
    return np.transpose(outputs[1] - outputs[0]) / np.diff(endpoints, axis=0)


def find_mismatches(
    f: ArrayFunction, x: Array, output: Array, jacobian: Array, noise: Array, tolerance: Tolerance
) -> Iterator[Mismatch]:
    """One for each column of `jacobian` that no step size confirms. `noise` is the roundoff in `output` = f(x)."""
    is_low_precision = np.any(noise > 1e-9 * np.max(np.abs(output), initial=1e-300))  # as when an op runs in float32
    steps = max(tolerance.eps, FLOAT32_STEP * bool(is_low_precision)) * np.maximum(np.abs(x), 1)
    numerical = compute_central_jacobian(f, x, steps, output.size)
    noise = ROUNDOFF_SAFETY_FACTOR * noise
    max_error = tolerance.atol + tolerance.rtol * np.abs(numerical) + noise[:, None] / steps.ravel()
    is_confirmed = np.all((np.abs(jacobian - numerical) <= max_error) & np.isfinite(numerical), axis=0)
    for column in np.flatnonzero(~is_confirmed).tolist():
        analytical, value, default_step = jacobian[:, column], x.flat[column], float(steps.flat[column])
        is_unconfirmed, attempts = np.isfinite(output) | ~np.isfinite(analytical), []
        # The default step; then shorter ones, for high curvature or a nearby kink; then a longer one.
        relative_step = tolerance.eps * float(abs(value) or tolerance.eps)
        for step in *(default_step / divisor for divisor in (1, 30, 1e3, 1e5)), relative_step, 30 * default_step:
            left, right = (
                (_evaluate_with_element(f, x, column, endpoint) - output) / (endpoint - value)
                for endpoint in (value - step, value + step)
            )
            max_error = tolerance.atol + tolerance.rtol * np.abs(analytical) + noise / step
            attempts.append((left, right, max_error))
            is_reliable = noise / step <= np.maximum(MAX_RELATIVE_ROUNDOFF * np.abs(analytical), attempts[0][2])
            is_close = (np.abs(analytical - (left + right) / 2) <= max_error) & np.isfinite(analytical)
            is_unconfirmed &= ~(is_close & is_reliable)
            if not is_unconfirmed.any():
                break
        else:
            (left, right, max_error), (short_left, short_right, short_max_error) = attempts[:2]
            is_jump = np.abs(short_left + short_right) > 10 * np.abs(left + right) + 2 * short_max_error  # sign at 0
            is_smooth = np.abs(left - right) <= MAX_RELATIVE_ROUNDOFF * (np.abs(left) + np.abs(right)) + 2 * max_error
            is_kink = is_jump | ~is_smooth
            margin = max_error + MAX_RELATIVE_ROUNDOFF * np.minimum(np.abs(left), np.abs(right))
            low, high = np.minimum(left, right) - margin, np.maximum(left, right) + margin
            is_outside = (analytical < low) | (analytical > high)
            is_subgradient = is_kink & (~is_outside | is_jump) & np.isfinite(analytical)
            row = int(np.argmax(is_unconfirmed * (1 + ~is_subgradient)))
            index, mean = tuple(map(int, np.unravel_index(column, x.shape))), (left[row] + right[row]) / 2
            yield Mismatch(index, row, value, analytical[row], mean, bool(is_kink[row]), bool(is_subgradient[row]))
