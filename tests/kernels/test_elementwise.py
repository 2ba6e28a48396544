"""The elementwise kernels match NumPy on small and large arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd_lite as al
from autograd_lite.kernels import elementwise
from autograd_lite.ops.comparison import apply_mask


@pytest.mark.parametrize("shape", [(3, 4), (300, 400)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_false_mask_gives_zero_for_nonfinite_values(shape, order):
    rng = np.random.default_rng(0)
    x, mask = np.asarray(rng.choice([np.inf, np.nan, -2.0], shape), order=order), rng.random(shape) < 0.5
    assert_array_equal(apply_mask(x, mask), np.where(mask, x, 0))
    assert_array_equal(al.relu(x), np.maximum(x, 0))


def draw_special_values(shape, dtype, seed=0):
    return np.random.default_rng(seed).choice([np.inf, -np.inf, np.nan, 0, -0.0, -2.5, 0.3, -1, 7], shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 4), (20, 4), (30000, 4)])
@np.errstate(all="ignore")
def test_elementwise_kernels_match_numpy(dtype, shape):
    x, y = draw_special_values(shape, dtype), draw_special_values(shape, dtype, 1)
    exponents = [*range(-3, 9), 3.0, 4.0, 0.5, 2.5, np.inf, np.nan, 1e30, y, y[0], np.arange(-1, 3).astype(dtype)]
    for exponent in exponents:
        actual, expected = elementwise.power(x, exponent), x**exponent
        assert_allclose(actual, expected, rtol=4 * np.finfo(dtype).eps, strict=True)
        assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[expected == 0]))
    for bounds in (-1, 1), (0.5, None), (None, 0), (2, 1):
        assert_array_equal(elementwise.clip(x, *bounds), np.clip(x, *bounds), strict=True)
    for mask in x > y, x[:, :1] > 0:
        for sides in (x, y), (x, -np.inf), (2, y), (x[0], y[1]), (1.5, 0), (1, 0), (x[None], y[:, :1]):
            assert_array_equal(elementwise.where(mask, *sides), np.where(mask, *sides), strict=True)
