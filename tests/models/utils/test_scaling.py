"""Means and standard deviations, against NumPy's in extended precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from autograd_lite_models.utils import scaling
from autograd_lite_models.utils.scaling import compute_mean_and_scale


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("shape", "axes"), [((20_000, 5), 0), ((3, 5), 0), ((200, 5, 3, 2), (0, 2, 3))])
def test_mean_and_scale_are_accurate_in_any_units(weighted, shape, axes):
    rng, column_shape = np.random.default_rng(0), (5, *[1] * (len(shape) - 2))
    deviations, centers = np.reshape([1, 1e-9, 1, 1e12, 0], column_shape), np.reshape([0, 0, 1e9, 5, 0.1], column_shape)
    X = np.sort(rng.normal(size=shape), 0) * deviations + centers
    weights = rng.exponential(size=len(X)) ** 4 if weighted else None
    full_weights = np.broadcast_to((weights if weighted else np.ones(len(X))).reshape(-1, *[1] * (X.ndim - 1)), shape)
    mean = np.average(X.astype(np.longdouble), axes, full_weights, keepdims=True)
    scale = np.sqrt(np.average((X - mean) ** 2, axes, full_weights))
    actual = compute_mean_and_scale(X, weights)
    assert_allclose(actual[0].ravel(), mean.ravel(), rtol=1e-9)
    assert_allclose(actual[1].ravel(), [*scale[:4], 1], rtol=1e-9)


@pytest.mark.parametrize("center", [True, False])
def test_statistics_accumulate_over_batches(center, monkeypatch):
    monkeypatch.setattr(scaling, "MAX_BATCH_ELEMENTS", 20)
    rng = np.random.default_rng(0)
    X, weights = rng.normal(5, 2, (33, 3)), rng.uniform(0.5, 2, 33)
    mean = np.average(X, 0, weights) * center
    expected = mean, np.sqrt(np.average((X - mean) ** 2, 0, weights))
    assert_allclose(compute_mean_and_scale(X, weights, center), expected)
