"""Bagging and forests: each member equals a model fitted to its sample, and the ensemble is their mean."""

import numpy as np
import pytest
from sklearn import datasets, ensemble, tree
from sklearn.linear_model import LinearRegression, RidgeClassifier

from autograd_lite_models.datasets.play_tennis import load_play_tennis
from autograd_lite_models.ensembles.bagging import BaggingClassifier, BaggingRegressor
from autograd_lite_models.ensembles.forest import RandomForestClassifier, RandomForestRegressor
from autograd_lite_models.naive_bayes import CategoricalNB
from autograd_lite_models.neighbors import KNeighborsClassifier
from autograd_lite_models.trees.estimators import DecisionTreeRegressor


def test_batched_trees_match_single_trees():
    X, y = datasets.make_regression(200, 4, noise=5, random_state=0)
    forest = RandomForestRegressor(6, max_depth=4, random_state=0).fit(X, y)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        single_tree = DecisionTreeRegressor(max_depth=4).fit(X[rows], y[rows])
        np.testing.assert_allclose(member.predict(X[rows]), single_tree.predict(X[rows]))
        assert member.gains(1)["gain"] == pytest.approx(single_tree.gains(1)["gain"])
    np.testing.assert_allclose(forest.predict(X), np.mean([m.predict(X) for m in forest.estimators_], axis=0))
    assert f"{len(set(rows))} rows of total weight 200" in member.gains().title
    with pytest.raises(ValueError, match="too deep"):
        member.gains(member.tree_.splits[-1])


def test_out_of_bag_predictions_use_only_members_without_the_row():
    X, y = datasets.load_diabetes(return_X_y=True)
    model = BaggingRegressor(LinearRegression(), 25, max_features=0.7, oob_score=True, random_state=0).fit(X, y)
    members = zip(model.estimators_samples_, model.estimators_features_, strict=True)
    predictions = [
        LinearRegression().fit(X[rows][:, features], y[rows]).predict(X[:1, features])
        for rows, features in members
        if 0 not in rows
    ]
    assert model.oob_prediction_[0] == pytest.approx(np.mean(predictions))


def test_out_of_bag_score_is_near_scikit_learns():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    classes = (RandomForestClassifier, ensemble.RandomForestClassifier)
    actual, expected = (cls(60, oob_score=True, random_state=0).fit(X, y) for cls in classes)
    assert actual.oob_score_ == pytest.approx(expected.oob_score_, abs=0.02)
    assert np.corrcoef(actual.feature_importances_, expected.feature_importances_)[0, 1] > 0.75
    assert len(actual.estimators_[0].gains()["feature"]) == 5  # ⌊√30⌋


def test_rows_that_were_in_every_bag_are_not_scored():
    X, y = np.repeat([[0], [1]], 20, axis=0), np.repeat([0, 1], 20)
    with pytest.warns(UserWarning, match="in every bag"):
        forest = RandomForestClassifier(2, oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_score_ == 1
    with pytest.raises(ValueError, match="bootstrap=True"):
        RandomForestClassifier(oob_score=True, bootstrap=False).fit(X, y)


def test_bootstrap_sample_may_lack_a_class():
    X, y = np.arange(9.0)[:, None], ["a"] + ["b"] * 4 + ["c"] * 4
    model = BaggingClassifier(KNeighborsClassifier(1), 20, random_state=0).fit(X, y)
    has_a = np.mean([0 in rows for rows in model.estimators_samples_])
    assert 0 < has_a < 1
    assert model.predict_proba([[0]])[0, 0] == pytest.approx(has_a)


def test_members_without_probabilities_vote():
    X, y = datasets.load_iris(return_X_y=True)
    model = BaggingClassifier(RidgeClassifier(), 7, random_state=0).fit(X, y)
    votes = np.mean([member.predict(X) == 2 for member in model.estimators_], axis=0)
    np.testing.assert_allclose(model.predict_proba(X)[:, 2], votes)


def test_members_may_accept_text():
    days = load_play_tennis()
    model = BaggingClassifier(CategoricalNB(), random_state=0).fit(days.data, days.target)
    assert model.explain(["Overcast", "Mild", "Normal", "Weak"]).conclusion == "Prediction: yes"


@pytest.mark.parametrize("bootstrap", [True, False])
def test_row_of_zero_weight_is_never_drawn(bootstrap):
    X, y = np.arange(20.0)[:, None], np.arange(20.0)
    model = BaggingRegressor(bootstrap=bootstrap, max_samples=0.5, random_state=0).fit(X, y, y < 10)
    assert np.max(model.estimators_samples_) == 9


def test_threads_do_not_change_the_forest():
    X, y = datasets.make_classification(20_000, 5, random_state=0)
    serial, parallel = (RandomForestClassifier(7, max_depth=3, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(serial.predict_proba(X), parallel.predict_proba(X))


def test_copies_of_a_feature_share_its_importance():
    x = np.random.default_rng(0).random((100, 1))
    forest = RandomForestRegressor(random_state=0).fit(np.hstack([x, x]), x[:, 0])
    assert forest.feature_importances_ == pytest.approx([0.5, 0.5], abs=0.15)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_balanced_subsample_matches_scikit_learns_tree_on_each_sample(bootstrap):
    X, y = datasets.make_classification(80, 4, weights=[0.8], flip_y=0.2, random_state=0)
    options = {"max_depth": 2, "max_features": None, "min_weight_fraction_leaf": 0.1, "ccp_alpha": 0.02}
    forest = RandomForestClassifier(
        4, class_weight="balanced_subsample", bootstrap=bootstrap, random_state=0, **options
    )
    forest.fit(X, y)
    for member, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        expected = tree.DecisionTreeClassifier(class_weight="balanced", random_state=0, **options).fit(X[rows], y[rows])
        np.testing.assert_allclose(member.predict_proba(X[rows]), expected.predict_proba(X[rows]))


@pytest.mark.parametrize("max_samples", [None, 0.5, 1.5, 30, 100])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 3, 40)], ids=["unweighted", "weighted"])
def test_sample_size_matches_scikit_learn(max_samples, weights):
    X, y = np.arange(40.0)[:, None], np.arange(40.0)
    classes = RandomForestRegressor, ensemble.RandomForestRegressor
    actual, expected = (cls(1, max_samples=max_samples).fit(X, y, weights).estimators_samples_[0] for cls in classes)
    assert len(actual) == len(expected)


def test_fraction_of_a_small_total_weight_warns():
    with pytest.warns(UserWarning, match="only 1 rows. Pass max_samples as an integer"):
        BaggingRegressor(max_samples=0.5).fit(np.arange(40.0)[:, None], np.arange(40.0), np.full(40, 1 / 40))


def test_verbose_reports_progress(capsys):
    RandomForestRegressor(2, verbose=1).fit([[0], [1]], [0, 1])
    assert "Done" in capsys.readouterr().err
