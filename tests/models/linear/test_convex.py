"""What the exact solvers of all convex models share."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import hinge_loss, log_loss, mean_squared_error

from autograd_lite_models import (
    Lasso,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    Ridge,
)
from tests.models.linear.helpers import load_dataset


def test_optimum_is_independent_of_feature_units():
    rng = np.random.default_rng(0)
    X = np.column_stack([1.7e9 + rng.integers(0, 1000, 50), rng.normal(size=50) * 1e-9])
    y = (X[:, 0] - 1.7e9) * 0.01 + X[:, 1] * 2e9
    for solver in "auto", "normal":
        np.testing.assert_allclose(LinearRegression(solver=solver).fit(X, y).coef_, [0.01, 2e9], rtol=1e-7)
    assert LogisticRegression(None).fit(X, y > 5).score(X, y > 5) == 1


def test_loss_graph_matches_documented_objective():
    X, y = load_dataset("breast_cancer")
    objectives = {
        LinearRegression(): lambda m: mean_squared_error(y, m.predict(X)),
        Ridge(3): lambda m: mean_squared_error(y, m.predict(X)) + 3 * np.sum(m.coef_**2) / len(y),
        Lasso(0.01): lambda m: mean_squared_error(y, m.predict(X)) / 2 + 0.01 * np.abs(m.coef_).sum(),
        LogisticRegression(alpha=0.5): lambda m: log_loss(y, m.predict_proba(X)) + np.sum(m.coef_**2) / (4 * len(y)),
        LinearSVC(): lambda m: (
            hinge_loss(y, m.decision_function(X)) + (np.sum(m.coef_**2) + m.intercept_[0] ** 2) / (2 * len(y))
        ),
    }
    for model, objective in objectives.items():
        expected = objective(model.fit(X, y))
        assert model.loss_graph(X, y).item() == pytest.approx(expected, rel=1e-9)
        assert model.loss_curve_[-1] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("model", [LogisticRegression(), LogisticRegression(solver="lbfgs"), LinearSVC()])
def test_reaching_max_iter_warns(model):
    with pytest.warns(ConvergenceWarning, match="stopped short after 2 iterations"):
        clone(model).set_params(max_iter=2).fit(*load_dataset("wine"))


@pytest.mark.parametrize("model", [LinearRegression(), Lasso(), LogisticRegression(), LinearSVC()])
def test_zero_features_fit_and_overflowing_features_raise(model):
    assert clone(model).fit(np.zeros((4, 2)), [1, 1, 1, 0]).predict([[0, 0]]).round().tolist() == [1]
    with pytest.raises(ValueError, match="overflow"):
        clone(model).fit([[1e200], [2e200], [-1e200]], [0, 1, 0])


@pytest.mark.parametrize(
    "model", [LinearSVC(C=100), LinearSVC(C=100, loss="squared_hinge"), LogisticRegression(alpha=1e-4)]
)
def test_badly_scaled_wide_data_is_separated(model):
    rng = np.random.default_rng(0)
    X, y = (rng.normal(size=(40, 220)) + 100) * 10 ** rng.uniform(-3, 3, 220), np.arange(40) % 3
    assert model.fit(X, y).loss_ < 1e-3
    assert model.score(X, y) == 1
