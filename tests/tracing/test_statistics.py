"""Array statistics agree with NumPy, at magnitudes where a square would overflow or underflow."""

import numpy as np
import pytest

from autograd_lite.tracing.statistics import compute_rms, compute_statistics


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_statistics_ignore_and_count_nonfinite_elements(scale):
    finite = np.array([3.0, -4.0, 2.0])
    statistics = compute_statistics(np.array([*finite * scale, np.nan, np.inf, -np.inf]))
    assert statistics[:2] == (1, 2)
    expected = np.array([finite.mean(), finite.std(), np.sqrt(29 / 3), -4, 3, -4]) * scale
    np.testing.assert_allclose([*statistics[2:], statistics.extremum], expected)


@pytest.mark.parametrize(
    ("elements", "expected"), [([], 0), ([-2], 2), ([0, 0], 0), ([1, -np.inf], np.inf), ([np.inf, np.nan], np.nan)]
)
def test_rms_handles_empty_and_nonfinite_arrays(elements, expected):
    np.testing.assert_equal(compute_rms(np.array(elements, float)), expected)
