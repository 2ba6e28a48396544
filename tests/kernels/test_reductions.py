"""The reduction kernels match NumPy in any memory layout."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import autograd_lite as al
from autograd_lite.kernels.reductions import reduce_with_ufunc


@pytest.mark.parametrize("shape", [(3, 4), (5000, 2), (2, 5000), (3, 1, 4), (2, 3, 4, 5), (2, 0, 3), (1, 5)])
def test_sum_matches_numpy_for_any_axes_and_layout(shape):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype(float)  # integers add exactly, in any order
    layouts = [
        x.transpose(order).copy().transpose(np.argsort(order)) for order in itertools.permutations(range(x.ndim))
    ]
    for array in *layouts, x[::-1], x[..., ::2], np.broadcast_to(x[:1], shape), x.astype("float32"):
        for is_summed, keepdim in itertools.product(itertools.product([0, 1], repeat=x.ndim), [False, True]):
            if axes := tuple(np.flatnonzero(is_summed).tolist()):
                assert_array_equal(al.sum(array, axes, keepdim), array.sum(axes, keepdims=keepdim), strict=True)


def test_infinity_affects_only_its_own_sum():
    x = al.tensor([[np.inf, 1, 1], [1, 1, 1], [1, -np.inf, 1]])
    assert (x.sum(1).tolist(), x.sum(0).tolist()) == ([np.inf, 3, -np.inf], [np.inf, -np.inf, 3])


@pytest.mark.parametrize("shape", [(4, 3), (4, 40), (2, 3, 4), (0, 3), (2, 0, 3)])
@pytest.mark.parametrize("keepdim", [False, True])
def test_last_axis_maximum_matches_numpy(shape, keepdim):
    x = np.random.default_rng(0).normal(size=shape)
    for array in x, np.asfortranarray(x), x[..., ::2]:
        actual = reduce_with_ufunc(np.maximum, array, (x.ndim - 1,), keepdim)
        assert_array_equal(actual, array.max(-1, keepdims=keepdim), strict=True)
