"""Trees against scikit-learn and an exhaustive search."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn import datasets
from sklearn import tree as sk

from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor


def compute_reference_impurity(y, w, criterion):
    if criterion == "squared_error":
        return np.average((y - np.average(y, weights=w)) ** 2, weights=w)
    p = np.bincount(y, w) / w.sum()
    return entropy(p, base=2) if criterion == "entropy" else 1 - p @ p


def compute_reference_gain(left, y, w, criterion):
    sides = sum(w[side].sum() * compute_reference_impurity(y[side], w[side], criterion) for side in (left, ~left))
    return compute_reference_impurity(y, w, criterion) - sides / w.sum()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 10_000),
    criterion=st.sampled_from(["gini", "entropy", "squared_error"]),
    value_count=st.sampled_from([2, 5, 1000]),
    min_leaf=st.sampled_from([1, 3]),
)
def test_gains_match_exhaustive_search(seed, criterion, value_count, min_leaf):
    rng = np.random.default_rng(seed)
    X, y, w = rng.integers(value_count, size=(25, 3)), rng.integers(3, size=25), rng.uniform(0.1, 3, 25)
    cls = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    model = cls(criterion=criterion, min_samples_leaf=min_leaf).fit(X, y, w)
    tree, rows = model.tree_, {0: np.arange(25)}
    for node in range(tree.node_count):
        x, targets, weights = X[rows[node]], y[rows[node]], w[rows[node]]
        assert tree.impurity[node] == pytest.approx(compute_reference_impurity(targets, weights, criterion), abs=1e-9)
        best = {}
        for j, column in enumerate(x.T):
            sides = [column <= v for v in column if min_leaf <= np.sum(column <= v) <= len(x) - min_leaf]
            best[f"x{j}"] = max(
                (compute_reference_gain(left, targets, weights, criterion) for left in sides), default=None
            )
        if tree.children_left[node] < 0:
            assert len(set(targets)) == 1 or set(best.values()) == {None}
            continue
        table = model.gains(node)
        assert dict(zip(table["feature"], table["gain"], strict=True)) == pytest.approx(best, abs=1e-9)
        left = x[:, tree.feature[node]] <= tree.threshold[node]
        max_gain = max(gain for gain in best.values() if gain is not None)
        assert compute_reference_gain(left, targets, weights, criterion) == pytest.approx(max_gain, abs=1e-9)
        rows[tree.children_left[node]], rows[tree.children_right[node]] = rows[node][left], rows[node][~left]


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 60},
        {"min_weight_fraction_leaf": 0.05},
        {"max_leaf_nodes": 11},
        {"min_impurity_decrease": 50.0},
        {"ccp_alpha": 60.0},
    ],
    ids=str,
)
def test_growth_limits_match_scikit_learn(options):
    X, y = datasets.make_regression(400, 5, noise=20, random_state=0)
    w = np.random.default_rng(0).uniform(0.5, 2, 400)
    actual, expected = (cls(**options).fit(X, y, w) for cls in (DecisionTreeRegressor, sk.DecisionTreeRegressor))
    np.testing.assert_allclose(actual.predict(X), expected.predict(X))
    assert (actual.get_n_leaves(), actual.get_depth()) == (expected.get_n_leaves(), expected.get_depth())
    for node in actual.tree_.splits:  # the tables still belong to their nodes after pruning
        assert actual.gains(node)["gain"][0] == actual.tree_.gain[node]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_probabilities_and_importances_match_scikit_learn(criterion):
    X, y = datasets.make_classification(500, 6, n_informative=4, n_classes=3, weights=[0.6, 0.3], random_state=1)
    options = {"criterion": criterion, "max_depth": 3, "min_samples_leaf": 10, "class_weight": "balanced"}
    actual, expected = (cls(**options).fit(X, y) for cls in (DecisionTreeClassifier, sk.DecisionTreeClassifier))
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(actual.feature_importances_, expected.feature_importances_, atol=1e-9)


def test_ties_go_to_the_first_feature_and_lowest_threshold_unless_seeded():
    X, y = np.arange(4.0)[:, None].repeat(3, axis=1), [0, 1, 1, 0]
    tree = DecisionTreeClassifier().fit(X, y).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 0.5)
    assert {DecisionTreeClassifier(random_state=s).fit(X, y).tree_.feature[0] for s in range(20)} == {0, 1, 2}


def test_ties_survive_rounding_with_extreme_weights():
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(1500, 30)), rng.normal(size=1500), np.exp(3 * rng.normal(size=1500))
    tree = DecisionTreeRegressor().fit(X, y, w).tree_
    assert set(tree.feature[tree.n_node_samples == 2]) == {0}  # any feature separates two rows


def test_gains_lists_tied_features_in_index_order():
    rng = np.random.default_rng(0)
    model = DecisionTreeRegressor().fit(rng.normal(size=(100, 8)), rng.normal(size=100), rng.uniform(0.5, 2, 100))
    two_row_nodes = np.flatnonzero(model.tree_.n_node_samples == 2)  # every feature has the same gain there
    assert {tuple(model.gains(node)["feature"]) for node in two_row_nodes} == {tuple(f"x{j}" for j in range(8))}


def test_xor_is_fitted_despite_zero_gain_at_the_root():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = DecisionTreeClassifier(criterion="entropy").fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.gains()["gain"] == [0, 0]


def test_constant_data_gives_one_leaf():
    model = DecisionTreeClassifier(ccp_alpha=0.1, max_leaf_nodes=3).fit(np.ones((4, 2)), list("abba"))
    assert model.predict([[5, 5]]).tolist() == ["a"]
    assert model.feature_importances_.tolist() == [0, 0]
    assert "Leaf 0 holds 4 rows (a: 50%, b: 50%)" in str(model.explain([1, 1]))
    with pytest.raises(ValueError, match="is a leaf"):
        model.gains()
    assert DecisionTreeRegressor().fit(np.arange(7)[:, None], np.full(7, 0.1)).get_n_leaves() == 1


def test_node_redraws_features_when_all_are_constant():
    X = np.zeros((40, 30))
    X[:, 17] = np.arange(40)
    y = np.arange(40) // 5 % 2
    assert DecisionTreeClassifier(max_features=2, random_state=0).fit(X, y).score(X, y) == 1


def test_depth_is_not_limited_by_recursion():
    X, y = np.arange(2500.0)[:, None], np.arange(2500) % 2
    model = pickle.loads(pickle.dumps(DecisionTreeClassifier().fit(X, y)))
    assert model.get_depth() == 2499
    assert model.score(X, y) == 1
    assert len(model.explain([2499])["node"]) == 2499
    assert "Showing 61 of 4,999 nodes" in model.draw([2499]).source


@pytest.mark.parametrize("values", [[1.0, np.nextafter(1, 2)], [1e308, 1.7e308], [0, 5e-324], [2**40, 2**40 + 1]])
def test_threshold_separates_any_two_floats(values):
    X = np.array(values)[:, None]
    with np.errstate(over="ignore"):
        assert DecisionTreeClassifier().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_large_targets_in_one_node_do_not_affect_another():
    X = np.arange(40.0)[:, None]
    y = np.concatenate([1e15 * np.random.default_rng(0).uniform(1, 1.1, 20), [0] * 13, [1e-9] * 7])
    np.testing.assert_array_equal(DecisionTreeRegressor(max_depth=2).fit(X, y).predict(X[20:]), y[20:])


@pytest.mark.parametrize("cls", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("min_samples_leaf", [1, 150])
@pytest.mark.parametrize("max_value", [1, 2, 7, 100])  # features with few values share a joint histogram
def test_histograms_by_sparse_product_match_scikit_learn(cls, min_samples_leaf, max_value):
    X, y = datasets.make_classification(3000, 11, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
    X, w = (
        X.round().clip(-max_value + 1, 1 if max_value < 100 else None),
        np.random.default_rng(0).uniform(0.5, 2, 3000),
    )
    options = {"max_depth": 4, "min_samples_leaf": min_samples_leaf}
    actual, expected = (tree_class(**options).fit(X, y, w) for tree_class in (cls, getattr(sk, cls.__name__)))
    np.testing.assert_allclose(actual.predict(X), expected.predict(X))
    np.testing.assert_allclose(np.sort(actual.tree_.impurity), np.sort(expected.tree_.impurity), atol=1e-9)


def test_decision_path_prints_enough_digits_for_each_comparison():
    model = DecisionTreeClassifier().fit([[2019], [2020]], ["old", "new"])
    line = str(model.explain([2019.50001], feature_names=["year"])).splitlines()[2]
    assert line.split()[1:6] == ["year", "<=", "2019.5", "2019.50001", "no"]
    assert DecisionTreeClassifier().fit([[0.1], [0.7]], [0, 1]).explain([0.4])["answer"] == ["yes"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 0},
        {"max_depth": 2.5},
        {"min_samples_split": 1},
        {"max_features": "half"},
        {"max_features": 9},
    ],
    ids=str,
)
def test_invalid_parameter_is_named_in_the_error(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        DecisionTreeClassifier(**options).fit([[0], [1]], [0, 1])
