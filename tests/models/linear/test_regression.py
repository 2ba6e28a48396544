"""Least squares reaches the optimum on unscaled data: scikit-learn's, NumPy's or NIST's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.base import clone

from autograd_lite_models import (
    Lasso,
    LinearRegression,
    PolynomialRegression,
    Ridge,
    load_norris,
)
from tests.models.linear.helpers import assert_same_weights

DIABETES = datasets.load_diabetes(return_X_y=True, scaled=False)


@pytest.mark.parametrize("solver", ["auto", "normal", "lbfgs"])
def test_norris_matches_certified_values(solver):
    norris = load_norris()
    model = LinearRegression(solver=solver).fit(norris.data, norris.target)
    assert model.intercept_ == pytest.approx(-0.262323073774029, rel=1e-11)
    assert model.coef_[0] == pytest.approx(1.00211681802045, rel=1e-11)
    assert model.score(norris.data, norris.target) == pytest.approx(0.999993745883712, rel=1e-13)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "reference_model"),
    [
        (LinearRegression(), linear_model.LinearRegression(tol=1e-12)),
        (LinearRegression(solver="normal"), linear_model.LinearRegression(tol=1e-12)),
        (Ridge(30), linear_model.Ridge(30)),
        (Ridge(30, solver="normal"), linear_model.Ridge(30)),
        (Lasso(20), linear_model.Lasso(20, tol=1e-12, max_iter=100_000)),
    ],
)
def test_weights_match_scikit_learn(model, reference_model, form, fit_intercept):
    X, y = DIABETES
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    for target, weight in (y, None), (np.column_stack([y, np.sqrt(y) * 20]), weights):
        fitted = clone(model).set_params(fit_intercept=fit_intercept).fit(form(X), target, weight)
        reference = clone(reference_model).set_params(fit_intercept=fit_intercept).fit(X, target, weight)
        assert_same_weights(fitted, reference)
        np.testing.assert_array_equal(fitted.coef_ == 0, reference.coef_ == 0)


@given(st.integers(0, 1000), st.integers(3, 40), st.integers(1, 300), st.floats(-4, 0.2))
def test_lasso_satisfies_kkt_conditions_in_any_units(seed, row_count, width, strength):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(row_count, width)) + rng.normal(size=(row_count, 1))) * 10 ** rng.uniform(-1, 2, width) + 100
    X[:, -1], y = X[:, 0], rng.normal(size=row_count)
    centered = X - X.mean(0)
    alpha = np.abs(centered.T @ y).max() / row_count * 10**strength
    model = Lasso(alpha).fit(X, y)
    negative_gradient, is_nonzero = centered.T @ (y - model.predict(X)) / row_count, model.coef_ != 0
    np.testing.assert_allclose(negative_gradient[is_nonzero], alpha * np.sign(model.coef_[is_nonzero]), rtol=1e-3)
    assert (np.abs(negative_gradient[~is_nonzero]) <= alpha * 1.001).all()


@pytest.mark.parametrize("shape", [(40, 6), (8, 30), (8, 8)])
@pytest.mark.parametrize("alpha", [0, 1e-3])
def test_collinear_columns_get_minimum_norm_weights(shape, alpha):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) * rng.uniform(1, 20, shape[1]), rng.normal(size=shape[0])
    X[:, 1], X[:, 2], X[1] = 3 * X[:, 0], 0.1, X[0]
    X[1, 1:3] = X[0, 1:3]
    expected = linear_model.Ridge(alpha, solver="svd") if alpha else linear_model.LinearRegression()
    assert_same_weights(Ridge(alpha).fit(X, y), expected.fit(X, y), 1e-5)


@pytest.mark.parametrize("alpha", [0, 1])
def test_large_sparse_ridge_matches_dense(alpha):
    rng = np.random.default_rng(0)
    X, y = sparse.csr_array(rng.random((150, 2100)) * (rng.random((150, 2100)) < 0.02)), rng.normal(size=150)
    assert_same_weights(Ridge(alpha).fit(X, y), linear_model.Ridge(alpha + 1e-10).fit(X.toarray(), y))


@pytest.mark.parametrize(("low", "high", "degree"), [(0, 1, 12), (0, 1000, 10), (1990, 2020, 4)])
def test_polynomial_on_unscaled_data_matches_numpy(low, high, degree):
    x = np.linspace(low, high, 60)
    y = np.sin(np.linspace(0, 7, 60)) + np.random.default_rng(0).normal(size=60) / 10
    model = PolynomialRegression(degree).fit(x[:, None], y)
    np.testing.assert_allclose(model.predict(x[:, None]), np.polynomial.Polynomial.fit(x, y, degree)(x), atol=1e-4)


def test_polynomial_terms_with_and_without_cross_terms():
    X = np.random.default_rng(0).normal(size=(30, 2))
    y = 2 * X[:, 0] * X[:, 1] + X[:, 1] ** 2
    model = PolynomialRegression().fit(X, y)
    assert dict(zip(model.terms_, model.coef_.round(9), strict=True)) == {
        "x0": 0, "x1": 0, "x0^2": 0, "x0 x1": 2, "x1^2": 1,
    }  # fmt: skip
    baseline = PolynomialRegression(cross_terms=False).fit(X, X[:, 1] ** 2 - X[:, 0])
    assert dict(zip(baseline.terms_, baseline.coef_.round(9), strict=True)) == {"x0": -1, "x1": 0, "x0^2": 0, "x1^2": 1}
    with pytest.raises(ValueError, match="limit is 20,000"):
        PolynomialRegression(9).fit(np.ones((3, 50)), [1, 2, 3])


def test_coef_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        Ridge().fit(*DIABETES).coef_[0] = 1
