"""`solver="gd"`, against the same steps in NumPy and against the exact solvers."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from autograd_lite_models import (
    DivergenceError,
    Lasso,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    Ridge,
    load_norris,
)

RAW, TARGET = datasets.load_diabetes(return_X_y=True, scaled=False)
X = scale(RAW)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", [None, 1, 16])
def test_steps_match_numpy_reference(batch_size, form):
    rows, y, theta = np.column_stack([X[:40], np.ones(40)]), TARGET[:40], np.zeros(11)
    path, size = [theta], batch_size or 40
    for start in [*range(0, 40, size)] * 3:
        batch, targets = rows[start : start + size], y[start : start + size]
        path.append(theta := theta - 0.01 * 2 * batch.T @ (batch @ theta - targets) / len(batch))
    options = {"learning_rate": 0.01, "batch_size": batch_size, "shuffle": False, "max_iter": 3, "tol": None}
    model = LinearRegression(solver="gd", **options).fit(form(X[:40]), y)
    np.testing.assert_allclose(model.path_, path)
    assert model.n_iter_ == len(model.loss_curve_) == 3


def test_standardized_norris_matches_certified_weight():
    x, y = load_norris(return_X_y=True)
    model = LinearRegression(solver="gd").fit(scale(x), y)
    assert model.coef_[0] / x.std() == pytest.approx(1.00211681802045, rel=1e-12)


@pytest.mark.parametrize("batch_size", [None, 64])
@pytest.mark.parametrize("model", [Ridge(50), Lasso(3), LogisticRegression(alpha=10), LinearSVC(C=0.1)])
def test_auto_learning_rate_reaches_optimum(model, batch_size):
    y = TARGET if isinstance(model, (Ridge, Lasso)) else np.digitize(TARGET, [100, 200])
    exact = clone(model).fit(X, y)
    descent = clone(model).set_params(solver="gd", batch_size=batch_size, random_state=0).fit(X, y)
    assert descent.loss_graph(X, y).item() == pytest.approx(exact.loss_graph(X, y).item(), rel=0.01)
    if isinstance(model, Lasso) and batch_size is None:
        assert (descent.coef_ == 0).tolist() == (exact.coef_ == 0).tolist() != [False] * 10


@pytest.mark.parametrize(("data", "rate", "max_iter"), [(RAW, 0.01, 1000), (RAW, 0.01, 1), (X, 0.251, 1000)])
def test_divergence_error_names_learning_rate(data, rate, max_iter):
    model = LinearRegression(solver="gd", learning_rate=rate, max_iter=max_iter)
    with pytest.raises(DivergenceError, match=f"learning rate {rate} is too large"):
        model.fit(data, TARGET)
    assert not hasattr(model, "coef_")


def test_plateau_above_optimum_warns():
    with pytest.warns(ConvergenceWarning, match="optimum is 2860. Standardize"):
        LinearRegression(solver="gd", tol=100).fit(RAW, TARGET)


def test_exact_solver_rejects_learning_rate():
    with pytest.raises(ValueError, match=r"learning_rate .* needs solver='gd'"):
        LinearRegression(learning_rate=0.1).fit(X, TARGET)


def test_validation_loss_sums_outputs_as_training_loss_does():
    y = np.column_stack([TARGET, -2 * TARGET])
    model = LinearRegression(solver="gd", max_iter=3, tol=None).fit(X, y, X_val=X, y_val=y)
    assert model.validation_loss_curve_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2, 0).sum())
    np.testing.assert_allclose(model.validation_loss_curve_[:-1], model.loss_curve_[1:])


@pytest.mark.parametrize("width", [1, 10])
def test_auto_learning_rate_is_inverse_of_largest_hessian_eigenvalue(width):
    inputs = X[:, :width]
    model = LinearRegression(solver="gd", fit_intercept=False, max_iter=1, tol=None).fit(inputs, TARGET)
    assert model.learning_rate_ == pytest.approx(1 / np.linalg.eigvalsh(2 * inputs.T @ inputs / len(X))[-1])
