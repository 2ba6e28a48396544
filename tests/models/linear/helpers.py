"""Data sets and assertions that the tests of the linear models share."""

import numpy as np
from sklearn import datasets


def load_dataset(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def assert_same_weights(actual, expected, tolerance=1e-6):
    assert actual.coef_.shape == expected.coef_.shape
    assert np.shape(actual.intercept_) == np.shape(expected.intercept_) or not actual.fit_intercept
    np.testing.assert_allclose(actual.coef_, expected.coef_, atol=tolerance * np.abs(expected.coef_).max())
    np.testing.assert_allclose(actual.intercept_, expected.intercept_, rtol=10 * tolerance, atol=10 * tolerance)
