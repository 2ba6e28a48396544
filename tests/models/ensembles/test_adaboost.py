"""AdaBoost's rounds against scikit-learn's and against the rule for its weights."""

import numpy as np
import pytest
from sklearn import datasets, ensemble, tree

from autograd_lite_models.ensembles.adaboost import AdaBoostClassifier
from autograd_lite_models.neighbors import KNeighborsClassifier


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("estimator", [None, tree.DecisionTreeClassifier(max_depth=1)], ids=["builtin", "scikit-learn"])
def test_rounds_match_scikit_learn(n_classes, estimator):
    X, y = datasets.make_classification(300, 6, n_informative=4, n_classes=n_classes, random_state=0)
    classes = (AdaBoostClassifier, ensemble.AdaBoostClassifier)
    actual, expected = (cls(estimator, n_estimators=12, learning_rate=0.7).fit(X, y) for cls in classes)
    np.testing.assert_allclose(actual.rounds()["error"], expected.estimator_errors_)
    np.testing.assert_allclose(actual.rounds()["say"], expected.estimator_weights_)
    np.testing.assert_allclose(actual.decision_function(X), expected.decision_function(X), atol=1e-12)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X))
    np.testing.assert_allclose(actual.feature_importances_, expected.feature_importances_)
    np.testing.assert_array_equal(list(actual.staged_predict(X)), list(expected.staged_predict(X)))


def test_misclassified_rows_get_half_of_the_next_weight():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = AdaBoostClassifier(n_estimators=8).fit(X, y)
    for member, weights in zip(model.estimators_, model.sample_weights_[1:], strict=False):
        assert weights[member.predict(X) != y].sum() == pytest.approx(0.5)


def test_without_a_seed_ties_go_to_the_first_feature():
    X, y = np.arange(9.0)[:, None].repeat(3, axis=1), np.arange(9) // 3 % 2
    assert AdaBoostClassifier(n_estimators=20).fit(X, y).feature_importances_.tolist() == [1, 0, 0]


def test_round_with_zero_error_stops_boosting():
    model = AdaBoostClassifier().fit([[0], [1]], ["a", "b"])
    assert model.rounds()["first question"] == ["x0 <= 0.5"]
    assert "no mistake" in model.rounds().conclusion


def test_a_huge_learning_rate_does_not_overflow():
    X, y = datasets.load_wine(return_X_y=True)
    model = AdaBoostClassifier(learning_rate=30).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
    assert len(model.estimators_) == 50
    assert model.sample_weights_.min() > 0


def test_adaboost_rejects_unsuitable_estimators():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    with pytest.raises(ValueError, match="no better than guessing"):
        AdaBoostClassifier().fit(X, y)
    with pytest.raises(ValueError, match="takes no sample_weight"):
        AdaBoostClassifier(KNeighborsClassifier(1)).fit(X, y)
