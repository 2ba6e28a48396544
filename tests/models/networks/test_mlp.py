"""The MLPs against scikit-learn's, step for step."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, neural_network
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import autograd_lite as al
from autograd_lite_models import MLPClassifier, MLPRegressor

X, Y = datasets.load_wine(return_X_y=True)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
@pytest.mark.parametrize(
    ("model_class", "y"), [(MLPClassifier, Y), (MLPClassifier, Y == 0), (MLPRegressor, scale(X[:, 0]))]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sgd_weights_match_scikit_learn(model_class, y, activation):
    options = {"solver": "sgd", "momentum": 0, "alpha": 0.5, "batch_size": 89, "shuffle": False, "warm_start": True}
    options |= {"hidden_layer_sizes": (6, 5), "activation": activation, "max_iter": 1, "learning_rate_init": 0.1}
    model, reference = (
        cls(**options).fit(scale(X), y) for cls in (model_class, getattr(neural_network, model_class.__name__))
    )
    reference.coefs_, reference.intercepts_ = [w.copy() for w in model.coefs_], [b.copy() for b in model.intercepts_]
    for estimator in model, reference:
        estimator.set_params(max_iter=8).fit(scale(X), y)
    for actual, expected in zip(
        model.coefs_ + model.intercepts_, reference.coefs_ + reference.intercepts_, strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-12)
    np.testing.assert_allclose(model.loss_curve_[1:], reference.loss_curve_[1:], rtol=0.01)


def test_training_step_follows_loss_graph_gradient():
    options = {"solver": "sgd", "momentum": 0, "alpha": 5, "max_iter": 1, "tol": None, "warm_start": True}
    y = scale(X[:, -1])
    model = MLPRegressor((5,), learning_rate_init=0.01, **options).fit(X, y)
    loss, before = model.loss_graph(X, y), list(model.module_.parameters())
    expected = [(p - 0.01 * g).numpy() for p, g in zip(before, al.grad(loss, before), strict=True)]
    for actual, expected_value in zip(model.fit(X, y).module_.parameters(), expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected_value)
    assert model.loss_curve_[-1] == pytest.approx(loss.item())


def test_results_are_in_original_units():
    model = MLPRegressor((8,), max_iter=30, tol=None, alpha=1, random_state=0)
    inputs, y = X[:, :-1], X[:, -1]
    standardized, raw = clone(model).fit(scale(inputs), scale(y)), model.fit(inputs, y)
    np.testing.assert_allclose(raw.predict(inputs), standardized.predict(scale(inputs)) * y.std() + y.mean())
    np.testing.assert_allclose(raw.loss_curve_, np.multiply(standardized.loss_curve_, y.var()))
    assert raw.loss_graph(inputs, y).item() == pytest.approx(
        standardized.loss_graph(scale(inputs), scale(y)).item() * y.var()
    )
    expected = np.maximum(inputs @ raw.coefs_[0] + raw.intercepts_[0], 0) @ raw.coefs_[1] + raw.intercepts_[1]
    np.testing.assert_allclose(expected[:, 0], raw.predict(inputs))
    np.testing.assert_allclose(raw.module_(al.tensor(inputs)).numpy(), expected)


def test_prediction_uses_eval_mode():
    options = {"batch_size": 59, "max_iter": 40, "tol": None, "random_state": 0}  # 178 rows leave one over
    model = MLPClassifier(dropout=0.5, batch_norm=True, **options).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1])
    assert model.score(X, Y) > 0.95


def test_max_iter_warns_and_numeric_learning_rate_raises():
    for solver in "adam", "lbfgs":
        with pytest.warns(ConvergenceWarning, match="max_iter=2"):
            MLPClassifier(solver=solver, max_iter=2).fit(X, Y)
    with pytest.raises(ValueError, match=r"learning_rate_init=0\.1"):
        MLPClassifier(learning_rate=0.1).fit(X, Y)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_sparse_training_matches_dense(solver, tmp_path):
    words = sparse.csr_array(np.random.default_rng(0).poisson(0.02, (60, 700)))
    options = {"solver": solver, "batch_size": 20, "max_iter": 4, "tol": None, "standardize": False, "random_state": 0}
    sparse_model, dense_model = (
        MLPClassifier((30,), **options).fit(rows, np.arange(60) % 3) for rows in (words, words.toarray())
    )
    np.testing.assert_allclose(sparse_model.coefs_[0], dense_model.coefs_[0], atol=1e-9)
    np.testing.assert_allclose(sparse_model.predict_proba(words), dense_model.predict_proba(words.toarray()), atol=1e-9)
    al.save(sparse_model.module_.state_dict(), tmp_path / "weights.safetensors")
    assert al.equal(al.load(tmp_path / "weights.safetensors")["0.weight"], sparse_model.module_[0].weight)


def test_standardizing_network_accepts_sparse_input():
    model = MLPClassifier(max_iter=3, tol=None, random_state=0).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X)), model.predict_proba(X))


def test_lbfgs_records_loss_when_initial_weights_meet_tol():
    model = MLPClassifier(3, solver="lbfgs", tol=1e9, random_state=0).fit(X, Y)
    assert model.loss_curve_ == [pytest.approx(model.loss_graph(X, Y).item())]
