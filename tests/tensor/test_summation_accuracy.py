"""Long sums keep their precision, whatever the dtype and the memory layout."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.kernels.reductions import sum_over_axes


def test_float32_bias_gradient_over_million_rows():
    bias = al.variable([0, 0], dtype=al.float32)
    (al.ones(1_000_000, 2, dtype=al.float32) + bias).mean().backward()
    assert bias.grad.tolist() == pytest.approx([0.5, 0.5], rel=1e-5)


def test_float16_mean_over_long_axis():
    assert al.ones(5000, 2, dtype=al.float16).mean(0).tolist() == [1, 1]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float32, 1e-5)])
@pytest.mark.parametrize("view", ["x", "x[::2]", "x[:, :, :2]", "x.transpose(0, 2)", "x[0].expand(40_001, 2, 3)"])
@pytest.mark.parametrize("dim", [(0,), (2,), (0, 1), (0, 2), (0, 1, 2)])
def test_sum_matches_float64(dtype, tolerance, view, dim):
    x = eval(view, {"x": al.full((40_001, 2, 3), 0.1, dtype=dtype)})
    np.testing.assert_allclose(sum_over_axes(x.numpy(), dim), x.numpy().sum(dim, np.float64), rtol=tolerance)
