"""From the same weights, the MLPs' parameters give scikit-learn's training steps."""

import numpy as np
import pytest
from sklearn import datasets, neural_network
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_poisson_deviance
from sklearn.preprocessing import scale

import autograd_lite as al
from autograd_lite_models import MLPRegressor

X = scale(datasets.load_iris().data)
COUNTS = np.random.default_rng(0).poisson(np.exp(X[:, :2] / 2)) * 1.0

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("y", [COUNTS[:, 0], COUNTS], ids=["one output", "two outputs"])
@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_error"},
        {"loss": "poisson"},
        {"learning_rate": "invscaling"},
        {"learning_rate": "invscaling", "power_t": 0.1, "nesterovs_momentum": False},
        {"learning_rate": "invscaling", "power_t": 0.25, "momentum": 0},
        {"solver": "adam", "loss": "poisson", "beta_1": 0.5, "beta_2": 0.9, "epsilon": 1e-14},
    ],
    ids=str,
)
def test_training_steps_match_scikit_learn(options, y):
    shared = {"hidden_layer_sizes": (5,), "solver": "sgd", "alpha": 0.5, "batch_size": 50, "shuffle": False}
    shared |= {"warm_start": True, "max_iter": 1, "learning_rate_init": 0.02, "random_state": 0} | options
    actual = MLPRegressor(standardize=False, **shared).fit(X, y)
    expected = neural_network.MLPRegressor(**shared).fit(X, y)
    expected.coefs_, expected.intercepts_ = [w.copy() for w in actual.coefs_], [b.copy() for b in actual.intercepts_]
    for model in actual, expected:
        model.set_params(max_iter=6).fit(X, y)
    np.testing.assert_allclose(actual.predict(X), expected.predict(X), atol=1e-9)
    assert (actual.t_, actual.out_activation_) == (expected.t_, expected.out_activation_)


def test_power_t_counts_epochs_for_other_solvers():
    options = {"power_t": 1, "max_iter": 4, "tol": None, "random_state": 0}
    actual = MLPRegressor(3, learning_rate="invscaling", **options).fit(X, COUNTS)

    def make_scheduler(optimizer):
        return al.optim.lr_scheduler.LambdaLR(optimizer, [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5].__getitem__)

    expected = MLPRegressor(3, learning_rate=make_scheduler, **options).fit(X, COUNTS)
    np.testing.assert_allclose(actual.predict(X), expected.predict(X))


def test_poisson_results_are_in_the_units_of_y():
    y = COUNTS[:, 0] / COUNTS[:, 0].mean()
    model = MLPRegressor(4, loss="poisson", alpha=0, max_iter=5, tol=None, random_state=0)
    small, large = (clone(model).fit(X, y * unit, X_val=X, y_val=y * unit) for unit in (1, 1000))
    np.testing.assert_allclose(large.predict(X), small.predict(X) * 1000)
    np.testing.assert_allclose(large.loss_curve_, np.multiply(small.loss_curve_, 1000))
    expected_loss = mean_poisson_deviance(y * 1000, large.predict(X)) / 2
    assert large.loss_graph(X, y * 1000).item() == pytest.approx(expected_loss)
    assert large.validation_loss_curve_[-1] == pytest.approx(expected_loss)
    assert large.validation_scores_[-1] == pytest.approx(large.score(X, y * 1000))


def test_poisson_rejects_negative_targets_and_a_changed_loss():
    with pytest.raises(ValueError, match="needs y >= 0, but y contains -1"):
        MLPRegressor(loss="poisson").fit(X, COUNTS - 1)
    model = MLPRegressor(3, max_iter=1, warm_start=True).fit(X, COUNTS)
    with pytest.raises(ValueError, match="warm_start=False"):
        model.set_params(loss="poisson").fit(X, COUNTS)


def test_max_fun_limits_lbfgs():
    with pytest.warns(ConvergenceWarning, match="Raise max_fun from 5"):
        assert MLPRegressor(3, solver="lbfgs", max_fun=5, random_state=0).fit(X, COUNTS).n_iter_ <= 5
