"""Gradient boosting against scikit-learn's hand-written derivatives, and against each loss's known optimum."""

import numpy as np
import pytest
from sklearn import datasets, ensemble
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import autograd_lite as al
from autograd_lite_models.ensembles.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor


def make_sine_data(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 6, (n, 2))
    return X, 3 * np.sin(X[:, 0]) + rng.normal(size=n)


def test_squared_error_matches_scikit_learn():
    X, y = make_sine_data(300, 0)
    w = np.random.default_rng(0).uniform(0.5, 2, 300)
    classes = (GradientBoostingRegressor, ensemble.GradientBoostingRegressor)
    actual, expected = (cls(n_estimators=20).fit(X, y, w) for cls in classes)
    np.testing.assert_allclose(list(actual.staged_predict(X)), list(expected.staged_predict(X)), atol=1e-9)


@pytest.mark.parametrize(("loss", "n_classes"), [("log_loss", 2), ("exponential", 2), ("log_loss", 3)])
def test_newton_steps_match_scikit_learn(loss, n_classes):
    X, y = datasets.make_classification(400, 5, n_informative=3, n_classes=n_classes, flip_y=0.3, random_state=0)
    classes = (GradientBoostingClassifier, ensemble.GradientBoostingClassifier)
    actual, expected = (cls(loss=loss, n_estimators=8, max_depth=2, min_samples_leaf=20).fit(X, y) for cls in classes)
    np.testing.assert_allclose(actual.decision_function(X), expected.decision_function(X), atol=1e-8)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    ("loss", "optimum"), [("squared_error", np.mean), ("absolute_error", np.median), ("quantile", np.max)]
)
def test_leaves_reach_the_optimum_at_any_scale(loss, optimum, scale):
    groups = scale * np.array([[1.0, 2, 6], [20, 21, 31]])
    model = GradientBoostingRegressor(loss=loss, n_estimators=4, learning_rate=1.0)
    predictions = model.fit(np.repeat([[0], [1]], 3, axis=0), groups.ravel()).predict([[0], [1]])
    np.testing.assert_allclose(predictions, optimum(groups, axis=1), rtol=1e-3)


def test_custom_quantile_loss_matches_scikit_learn():
    def pinball(score, y):
        return al.maximum(0.9 * (y - score), -0.1 * (y - score))

    (X, y), (X_new, y_new) = make_sine_data(800, 0), make_sine_data(2000, 1)
    options = {"n_estimators": 40, "max_depth": 2, "learning_rate": 0.2}
    actual = GradientBoostingRegressor(loss=pinball, **options).fit(X, y).predict(X_new)
    expected = ensemble.GradientBoostingRegressor(loss="quantile", random_state=0, **options).fit(X, y)
    assert np.mean(y_new < actual) == pytest.approx(0.9, abs=0.03)
    losses = [mean_pinball_loss(y_new, p, alpha=0.9) for p in (actual, expected.predict(X_new))]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


def test_huber_is_robust_to_outliers():
    (X, y), test_data = make_sine_data(500, 0), make_sine_data(500, 1)
    y[::25] += 300
    options = {"n_estimators": 40, "min_samples_leaf": 10}
    huber, squared = (GradientBoostingRegressor(loss=n, **options).fit(X, y) for n in ("huber", "squared_error"))
    expected = ensemble.GradientBoostingRegressor(loss="huber", **options, random_state=0).fit(X, y)
    assert squared.score(*test_data) < 0
    assert huber.score(*test_data) > expected.score(*test_data) - 0.02


def test_poisson_deviance_matches_scikit_learn():
    X, X_new = make_sine_data(800, 0)[0], make_sine_data(800, 1)[0]
    y, y_new = np.random.default_rng(0).poisson(np.exp(1 + 2 * np.sin([X[:, 0], X_new[:, 0]])))
    actual = GradientBoostingRegressor(loss="poisson", n_estimators=50).fit(X, y)
    expected = ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=50, max_depth=3).fit(X, y)
    deviances = [mean_poisson_deviance(y_new, model.predict(X_new)) for model in (actual, expected)]
    assert deviances[0] == pytest.approx(deviances[1], rel=0.05)


def test_overflowing_newton_step_is_rejected():
    X, y = np.arange(1000.0)[:, None], np.append(np.ones(999), 1e7)
    model = GradientBoostingRegressor(loss="poisson", learning_rate=1.0, n_estimators=15).fit(X, y)
    np.testing.assert_allclose(model.predict(X[[0, -1]]), [1, 1e7], rtol=1e-2)


def test_custom_loss_may_return_the_mean():
    X, y = make_sine_data(100, 0)
    builtin, custom = (
        GradientBoostingRegressor(loss=loss, n_estimators=10).fit(X, y).predict(X)
        for loss in ("squared_error", al.nn.functional.mse_loss)
    )
    np.testing.assert_allclose(custom, builtin, atol=1e-9)


def test_classifier_accepts_a_custom_loss():
    X, y = datasets.load_iris(return_X_y=True)
    model = GradientBoostingClassifier(loss=al.nn.functional.cross_entropy, n_estimators=10).fit(X, y)
    assert model.score(X, y) > 0.97
    hinge = GradientBoostingClassifier(loss=lambda s, y: al.relu(1 - (2 * y - 1) * s), n_estimators=20)
    assert hinge.fit(X, y == 1).score(X, y == 1) > 0.95


def test_separable_classes_stay_finite():
    model = GradientBoostingClassifier(learning_rate=20, n_estimators=60).fit([[0], [1]], [0, 1])
    np.testing.assert_allclose(model.predict_proba([[0], [1]]), np.eye(2), atol=1e-12)


def test_fitting_works_under_no_grad():
    with al.no_grad():
        model = GradientBoostingRegressor(n_estimators=1, learning_rate=1.0).fit([[0], [1]], [2, 4])
    assert model.predict([[0], [1]]) == pytest.approx([2, 4])


def test_binning_and_subsampling_cost_little_accuracy():
    data, test_data = make_sine_data(3000, 0), make_sine_data(1000, 1)
    exact, approximate = (
        GradientBoostingRegressor(n_estimators=30, random_state=0, **options).fit(*data).score(*test_data)
        for options in ({"max_bins": None}, {"max_bins": 64, "subsample": 0.5})
    )
    assert approximate != exact
    assert approximate == pytest.approx(exact, abs=0.01)


def test_explained_steps_sum_to_the_prediction_and_graph_gives_residuals():
    X, y = make_sine_data(50, 0)
    model = GradientBoostingRegressor(n_estimators=5).fit(X, y)
    assert y.mean() + 0.1 * sum(model.explain(X[0])["step"]) == pytest.approx(model.predict(X[:1])[0])
    loss = model.loss_graph(X[:4], y[:4])
    last = [step for step in al.trace(loss).backward if step.input == "score"][-1]
    np.testing.assert_allclose(-np.asarray(last.total), y[:4] - model.predict(X[:4]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "squared"}, "loss must be one of"),
        ({"loss": lambda score, y: 1.0}, "computed from its first argument"),
        ({"loss": lambda score, y: (score[:, None] - y) ** 2}, "one number for each of 3 rows"),
        ({"loss": lambda score, y: y - score}, "no minimum"),
        ({"loss": lambda score, y: score - y * al.log(score)}, "no finite derivative"),
        ({"loss": "poisson"}, "for counts"),
        ({"loss": "quantile", "alpha": 90}, "alpha must lie"),
        ({"learning_rate": 3.0}, "learning_rate"),
    ],
)
def test_boosting_rejects_invalid_losses(options, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor(**options).fit([[0], [1], [2]], [-1, 2, 5])


def test_loss_with_nearly_linear_tails_converges():
    def log_cosh(score, y):
        return al.nn.functional.softplus(2 * (score - y)) - (score - y)

    X, y = [[0], [0], [1], [1], [2], [2]], [0, 0, 300, 300, 600, 600]
    model = GradientBoostingRegressor(loss=log_cosh, n_estimators=80).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1)
    X = np.random.default_rng(1).normal(size=(300, 5))  # here the Newton step diverges in a few small leaves
    assert model.fit(X, 300 * X[:, 0]).score(X, 300 * X[:, 0]) > 0.98
