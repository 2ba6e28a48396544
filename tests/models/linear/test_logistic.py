"""Logistic regression against scikit-learn's, and the parameters that set its penalty."""

import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn import datasets, linear_model
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

import autograd_lite as al
from autograd_lite_models import (
    LogisticRegression,
)
from tests.models.linear.helpers import assert_same_weights, load_dataset

SEPALS, SPECIES = scale(datasets.load_iris().data[:, :2]), datasets.load_iris().target
IS_VIRGINICA = SPECIES == 2


def compute_loss_at(model, reference, X, y):
    return model.loss_function(X, y)(np.append(reference.coef_, reference.intercept_))


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("data", ["iris", "wine", "breast_cancer", "digits"])
def test_optimum_on_unscaled_data_matches_scikit_learn(data, solver):
    X, y = (part[:500] for part in load_dataset(data))
    expected = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10, class_weight="balanced").fit(X, y)
    actual = LogisticRegression(solver=solver, class_weight="balanced").fit(X, y)
    assert actual.loss_graph(X, y).item() == pytest.approx(compute_loss_at(actual, expected, X, y), rel=1e-5)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=2e-3)
    if solver == "auto" and data != "digits":
        assert_same_weights(actual, expected)


def test_one_vs_rest_and_threshold():
    X, y = load_dataset("wine")
    expected = OneVsRestClassifier(linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10)).fit(X, y)
    actual = LogisticRegression(multi_class="ovr").fit(X, y)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    high_threshold_model = LogisticRegression(threshold=0.9).fit(X, y == 1)
    probability = high_threshold_model.predict_proba(X)[:, 1]
    assert ((probability > 0.5) & (probability < 0.9)).any()
    np.testing.assert_array_equal(high_threshold_model.predict(X), probability > 0.9)
    with pytest.raises(ValueError, match="threshold is for two classes"):
        high_threshold_model.fit(X, y)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_l1_penalty_gives_exact_zeros(l1_ratio, n_classes):
    X, y = load_dataset("wine")
    X, y, options = scale(X), y % n_classes, {"alpha": 10, "l1_ratio": l1_ratio}
    expected = linear_model.LogisticRegression(solver="saga", tol=1e-9, max_iter=10_000, random_state=0, **options)
    actual = LogisticRegression(**options).fit(X, y)
    assert_same_weights(actual, expected.fit(X, y), 1e-5)
    np.testing.assert_array_equal(actual.coef_ == 0, expected.coef_ == 0)


def test_gradient_matches_course_example():
    X, y = [[1, 0.5, 1.5], [1, -1, 0.5], [1, 2, -1], [1, 0, 1]], [1, 0, 1, 0]
    model = LogisticRegression(None, fit_intercept=False).fit(X, y)
    model.module_.weight.data = np.array([[0.1, -0.2, 0.3]])
    (gradient,) = al.grad(4 * model.loss_graph(X, y), model.module_.weight)
    np.testing.assert_allclose(gradient[0], [0.174310, -2.096632, 0.965622], atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(np.dot(X, [0.1, -0.2, 0.3])))


@pytest.mark.parametrize(
    ("options", "alpha", "l1_ratio"),
    [
        ({"C": 0.1}, 10, 0),
        ({"C": np.inf}, 0, 0),
        ({"penalty": None}, 0, 0),
        ({"penalty": None, "alpha": 0}, 0, 0),
        ({"penalty": "l2", "alpha": 3}, 3, 0),
        ({"penalty": "l1", "C": 0.25, "l1_ratio": 1}, 4, 1),
        ({"penalty": "l1"}, 1, 1),
        ({"penalty": "elasticnet"}, 1, 0.5),
        ({"penalty": "elasticnet", "l1_ratio": 0.2}, 1, 0.2),
    ],
)
def test_c_and_penalty_equal_alpha_and_l1_ratio(options, alpha, l1_ratio):
    expected = linear_model.LogisticRegression(alpha=alpha, l1_ratio=l1_ratio, tol=1e-10).fit(SEPALS, IS_VIRGINICA)
    np.testing.assert_allclose(LogisticRegression(**options).fit(SEPALS, IS_VIRGINICA).coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 2, "C": 2}, "alpha=2 and C=2 are both set"),
        ({"penalty": None, "alpha": 2}, "penalty=None conflicts with alpha=2"),
        ({"penalty": None, "C": 2}, "penalty=None conflicts with C=2"),
        ({"penalty": None, "l1_ratio": 0.5}, "penalty=None conflicts with l1_ratio=0.5"),
        ({"penalty": "l1", "l1_ratio": 0}, "penalty='l1' conflicts with l1_ratio=0"),
        ({"penalty": "l2", "l1_ratio": 0.5}, "penalty='l2' conflicts with l1_ratio=0.5"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.inf}, "alpha must be"),
        ({"C": 0}, "C must be"),
        ({"class_weight": {0: -1}}, "class_weight=.* is invalid"),
    ],
)
def test_conflicting_or_invalid_settings_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**options).fit(SEPALS, SPECIES)


def test_parameter_missing_from_a_pickle_takes_its_default():
    model = LogisticRegression("l2", C=0.1).fit(SEPALS, SPECIES)
    expected_loss = model.loss_graph(SEPALS, SPECIES).item()
    del model.alpha
    loaded = pickle.loads(pickle.dumps(model))
    assert repr(loaded) == "LogisticRegression(C=0.1, penalty='l2')"
    assert loaded.fit(SEPALS, SPECIES).loss_graph(SEPALS, SPECIES).item() == expected_loss
