"""The support vector machine against LIBLINEAR."""

import numpy as np
import pytest
from sklearn import datasets, svm
from sklearn.preprocessing import scale

from autograd_lite_models import (
    LinearSVC,
)
from tests.models.linear.helpers import assert_same_weights, load_dataset

SEPALS, SPECIES = scale(datasets.load_iris().data[:, :2]), datasets.load_iris().target


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("data", ["iris", "wine", "breast_cancer", "wide"])
def test_weights_match_liblinear(data, loss):
    X, y = datasets.make_classification(40, 300, random_state=0) if data == "wide" else load_dataset(data)
    X, options = scale(X), {"loss": loss, "C": 0.5, "intercept_scaling": 2, "class_weight": {0: 2}}
    expected = svm.LinearSVC(tol=1e-9, max_iter=10**6, random_state=0, **options).fit(X, y)
    assert_same_weights(LinearSVC(**options).fit(X, y), expected, 1e-3)


@pytest.mark.parametrize("C", [1e-4, 1, 1e4])
@pytest.mark.parametrize("data", ["wine", "breast_cancer"])
def test_hinge_solution_on_unscaled_data_is_a_local_minimum(data, C):
    X, y = load_dataset(data)
    model = LinearSVC(C=C).fit(X, y)
    loss, best = model.loss_function(X, y), np.append(model.coef_, model.intercept_)
    perturbations = np.concatenate([np.eye(len(best)) * size for size in (1e-2, -1e-2, 1e-4, -1e-4)])
    assert min(loss(best * (1 + perturbation)) for perturbation in perturbations) >= loss(best) * (1 - 1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("class_weight", [{0: 4, 2: 0.25}, {1: 0}])
@pytest.mark.parametrize("feature_count", [5, 3000], ids=["primal", "dual"])
@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")  # its test of convergence fails at a weight of 0
def test_multiclass_class_weight_matches_scikit_learn(loss, class_weight, feature_count):
    inputs = np.random.default_rng(0).normal(size=(len(SPECIES), feature_count)) / feature_count**0.5
    inputs[:, :2] = SEPALS
    options = {"loss": loss, "class_weight": class_weight}
    expected = svm.LinearSVC(tol=1e-6, max_iter=2000, dual=True, random_state=0, **options).fit(inputs, SPECIES)
    actual = LinearSVC(**options).fit(inputs, SPECIES)
    np.testing.assert_allclose(actual.decision_function(inputs), expected.decision_function(inputs), atol=5e-3)
    assert actual.loss_ == pytest.approx(actual.loss_graph(inputs, SPECIES).item(), rel=1e-6)
