"""No model of this project has a finding, on the first loss of its training or once it is fitted."""

import functools

import numpy as np
import pytest
from sklearn import datasets

import autograd_lite as al
import autograd_lite_models as models
from autograd_lite import nn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@functools.cache
def load_dataset(name):
    """The arguments of `fit` and of `loss_graph`. The tables are raw, not scaled."""
    if name in ("nodes", "links"):
        club = models.load_karate_club()
        labels = np.where(np.isin(np.arange(34), [0, 1, 32, 33]), club.target, -1)
        return (None, labels, club.adjacency) if name == "nodes" else (None, club.adjacency)
    if name == "graphs":
        paths = [np.eye(n, k=1) + np.eye(n, k=-1) for n in range(4, 10)]
        rings = [np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0) for n in range(4, 10)]
        return paths + rings, [0] * 6 + [1] * 6
    if name == "text":
        return ([f"the {who} {does} the {what}" for who in "abcd" for does in "efg" for what in "hijk"],)
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return X[:: len(X) // 140], y[:: len(X) // 140]


def make_module():
    return nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 3))


SEEDED = {"random_state": 0}
MODEL_CASES = [
    ("LinearRegression", {}, "diabetes"),
    ("LinearRegression", {"solver": "gd"}, "diabetes"),
    ("PolynomialRegression", {}, "diabetes"),
    ("Ridge", {}, "diabetes"),
    ("Lasso", {}, "diabetes"),
    *[("LogisticRegression", {}, name) for name in ("iris", "wine", "breast_cancer", "digits")],
    ("LogisticRegression", {"solver": "gd"}, "wine"),
    *[(class_name, SEEDED, name) for class_name in ("Perceptron", "LinearSVC") for name in ("iris", "breast_cancer")],
    *[("MLPClassifier", SEEDED, name) for name in ("iris", "wine", "breast_cancer", "digits")],
    ("MLPClassifier", SEEDED | {"hidden_layer_sizes": (32, 32, 32)}, "digits"),
    ("MLPClassifier", SEEDED | {"hidden_layer_sizes": (32, 16), "activation": "logistic"}, "wine"),
    ("MLPClassifier", SEEDED | {"hidden_layer_sizes": (8,), "activation": "tanh", "solver": "lbfgs"}, "iris"),
    ("MLPClassifier", SEEDED | {"hidden_layer_sizes": (32, 32), "dropout": 0.2, "batch_norm": True}, "digits"),
    ("MLPRegressor", SEEDED, "diabetes"),
    ("MLPRegressor", SEEDED | {"hidden_layer_sizes": (16, 16, 16), "activation": "tanh"}, "diabetes"),
    ("CNNClassifier", SEEDED, "digits"),
    ("CNNClassifier", SEEDED | {"filters": (5, 10, 15)}, "digits"),
    ("ModuleClassifier", SEEDED | {"module": make_module}, "iris"),
    ("ModuleRegressor", SEEDED | {"module": lambda: nn.Linear(10, 1), "max_iter": 100}, "diabetes"),
    ("GNNNodeClassifier", SEEDED, "nodes"),
    ("GNNLinkPredictor", SEEDED, "links"),
    ("GNNGraphClassifier", SEEDED, "graphs"),
    *[("Word2Vec", SEEDED | {"sg": sg, "epochs": 30}, "text") for sg in (0, 1)],
    ("GradientBoostingClassifier", SEEDED | {"n_estimators": 20}, "wine"),
    ("GradientBoostingRegressor", SEEDED | {"n_estimators": 20}, "diabetes"),
]


def test_every_model_with_loss_graph_is_listed():
    assert {name for name in models.__all__ if hasattr(getattr(models, name), "loss_graph")} == {
        class_name for class_name, _, _ in MODEL_CASES
    }


@pytest.mark.parametrize(("class_name", "options", "name"), MODEL_CASES)
def test_model_has_no_finding_before_or_after_training(class_name, options, name, monkeypatch):
    reports, backward = [], al.Tensor.backward

    def diagnose_first_loss(loss, *args, **keywords):
        backward(loss, *args, **keywords)
        if not reports and loss.numel() == 1:
            reports.append(al.diagnose(loss))

    def make_model(**overrides):
        return getattr(models, class_name)(**{key: x() if callable(x) else x for key, x in options.items()} | overrides)

    monkeypatch.setattr(al.Tensor, "backward", diagnose_first_loss)
    iteration_parameter = next(
        key for key in ("max_iter", "epochs", "n_estimators") if key in make_model().get_params()
    )
    for model in make_model(**{iteration_parameter: 1}), make_model():
        reports.append(al.diagnose(model.fit(*load_dataset(name)).loss_graph(*load_dataset(name))))
    assert [str(finding) for report in reports for finding in report.findings] == []
