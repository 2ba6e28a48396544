"""Neighbors and centroids against scikit-learn, a full table of distances, and finite differences."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn import neighbors as sk

import autograd_lite as al
from autograd_lite_models.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid

METRICS = [{"metric": m} for m in ("euclidean", "manhattan", "chebyshev", "cosine")] + [{"p": 3}]


@pytest.mark.parametrize("options", METRICS, ids=str)
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("n_features", [3, 20])
def test_predictions_match_scikit_learn(options, weights, n_features):
    rng = np.random.default_rng(0)
    X, queries, y = (
        rng.normal(size=(303, n_features)),
        rng.normal(size=(50, n_features)),
        rng.integers(3, size=303),
    )
    for cls, method in [(KNeighborsClassifier, "predict_proba"), (KNeighborsRegressor, "predict")]:
        estimator, reference = (k(weights=weights, **options).fit(X, y) for k in (cls, getattr(sk, cls.__name__)))
        np.testing.assert_allclose(getattr(estimator, method)(queries), getattr(reference, method)(queries), atol=1e-9)
        np.testing.assert_allclose(estimator.predict(queries), reference.predict(queries), atol=1e-9)
    np.testing.assert_allclose(estimator.kneighbors(), reference.kneighbors())
    np.testing.assert_allclose(estimator.kneighbors(queries, 40), reference.kneighbors(queries, 40))


@pytest.mark.parametrize("data", ["wine", "breast_cancer"])
def test_unscaled_real_data_matches_scikit_learn(data):
    X, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    pairs = [(KNeighborsClassifier(), sk.KNeighborsClassifier())]
    pairs += [(NearestCentroid(m), sk.NearestCentroid(m)) for m in ("euclidean", "manhattan")]
    for estimator, reference in pairs:
        np.testing.assert_array_equal(*(m.fit(X[::2], y[::2]).predict(X[1::2]) for m in (estimator, reference)))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "hamming"])
@pytest.mark.parametrize("n_features", [1, 3, 9])
@pytest.mark.parametrize("k", [1, 7, 400])
def test_distance_ties_go_to_the_lower_row_index(metric, n_features, k):
    X, queries = np.split(np.random.default_rng(0).integers(2, size=(440, n_features)), [400])
    rows = KNeighborsRegressor(k, metric=metric).fit(X, np.zeros(400)).kneighbors(queries, return_distance=False)
    np.testing.assert_array_equal(rows, cdist(queries, X, metric).argsort(axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_rounding_error_does_not_break_a_tie(metric):
    X, y = datasets.load_iris(return_X_y=True)
    exact = cdist((10 * X).round(), (10 * X).round(), metric).argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(KNeighborsClassifier(metric=metric).fit(X, y).kneighbors(X)[1], exact[:, :5])


@pytest.mark.parametrize("case", ["offset", "clusters", "outlier", "tiny", "far queries"])
def test_search_is_exact_on_ill_conditioned_data(case):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(550, 12))
    X = {
        "offset": X + 1e9,
        "clusters": X + 1e7 * rng.integers(2, size=(550, 1)),
        "outlier": np.vstack([np.full(12, 1e30), X[1:]]),
        "tiny": X * 1e-40,
        "far queries": np.vstack([X[:500], X[500:] * 1e8]),
    }[case]
    distances, rows = KNeighborsRegressor().fit(X[:500], np.zeros(500)).kneighbors(X[500:])
    np.testing.assert_array_equal(rows, cdist(X[500:], X[:500]).argsort(axis=1)[:, :5])
    np.testing.assert_allclose(distances, np.sort(cdist(X[500:], X[:500]))[:, :5])


def test_search_memory_is_below_the_distance_matrix():
    X = np.random.default_rng(0).normal(size=(8000, 20))
    model = KNeighborsRegressor().fit(X, X[:, 0])
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 8000 * 8 / 20


def test_tied_vote_goes_to_the_first_class_and_is_reported():
    model = KNeighborsClassifier(2).fit([[0], [3]], ["b", "a"])
    assert model.predict([[0]]).tolist() == ["a"]
    assert "a tie" in model.explain([0]).conclusion


def test_exact_matches_get_all_of_the_weight():
    model = KNeighborsRegressor(3, weights="distance").fit([[1], [1], [2], [9]], [10, 20, 99, 0])
    assert model.predict([[1], [1.5]]) == pytest.approx([15, 43])
    x = al.variable([1.0])
    assert model.score_graph(x).item() == 15
    assert al.grad(model.score_graph(x), x)[0].item() == 0


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_cosine_distance_to_a_zero_row_is_one(convert):
    X = convert(np.array([[1.0, 0], [0, 0], [-1, 0]]))
    distances, rows = KNeighborsRegressor(3, metric="cosine").fit(X, [0, 0, 0]).kneighbors(X[:2])
    assert distances.tolist() == [[0, 1, 2], [1, 1, 1]]
    assert rows.tolist() == [[0, 1, 2], [0, 1, 2]]


def test_fit_copies_the_training_data():
    X, y = np.array([[0.0], [1]]), np.array([0.0, 1])
    model = KNeighborsRegressor(1).fit(X, y)
    X[:], y[:] = 5, 5
    assert model.predict([[1]]).tolist() == [1]


def assert_graph_matches(model, expected, row, *label):
    x = al.variable(row)
    score = model.score_graph(x, *label)
    assert score.item() == pytest.approx(expected(row))
    np.testing.assert_allclose(al.grad(score, x)[0].numpy(), approx_fprime(row, expected, 1e-7), atol=1e-5)
    assert "distance" in str(al.trace(model.score_graph(row, *label)))


@pytest.mark.parametrize("options", METRICS, ids=str)
def test_score_graph_matches_scikit_learn_in_value_and_gradient(options):
    rng = np.random.default_rng(1)
    X, y, row = rng.normal(size=(30, 3)), rng.integers(2, size=30), rng.normal(size=3)
    reference = sk.KNeighborsClassifier(weights="distance", **options).fit(X, y)
    for model, label in [(KNeighborsClassifier, [1]), (KNeighborsRegressor, [])]:
        estimator = model(weights="distance", **options).fit(X, y)
        assert_graph_matches(estimator, lambda x: reference.predict_proba([x])[0, 1], row, *label)
    assert_graph_matches(KNeighborsRegressor(**options).fit(X, y), lambda x: reference.kneighbors([x])[0].mean(), row)
    (classes,) = y[reference.kneighbors([row])[1]]
    uniform = KNeighborsClassifier(**options).fit(X, y)
    assert_graph_matches(
        uniform, lambda x: reference.kneighbors([x])[0][0, classes == classes[0]].mean(), row, classes[0]
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_features", [5, 300])
def test_prediction_is_the_nearest_of_many_centroids(metric, n_features):
    X, y = np.random.default_rng(0).normal(size=(200, n_features)), np.arange(200) % 20
    means = [X[y == k].mean(axis=0) for k in range(20)]
    np.testing.assert_array_equal(NearestCentroid(metric).fit(X, y).predict(X), cdist(X, means, metric).argmin(axis=1))


def test_centroid_score_graph_is_the_margin():
    X, y = datasets.load_iris(return_X_y=True)
    centroids = sk.NearestCentroid().fit(X, y).centroids_
    assert_graph_matches(NearestCentroid().fit(X, y), lambda x: np.diff(np.sort(cdist([x], centroids)[0]))[0], X[70])


def test_knn_rejects_invalid_arguments():
    X, y = [[0], [1], [5]], ["a", "a", "b"]
    with pytest.raises(ValueError, match="more than the training rows"):
        KNeighborsClassifier().fit(X, y).predict(X)
    with pytest.raises(ValueError, match="no derivative"):
        KNeighborsClassifier(1, metric="hamming").fit(X, y).score_graph([0])
    with pytest.raises(ValueError, match="label must be one of 'a', 'b'"):
        KNeighborsClassifier(1).fit(X, y).score_graph([0], "c")
    with pytest.raises(ValueError, match="neighbors of x has label='b'"):
        KNeighborsClassifier(1).fit(X, y).score_graph([0], "b")
    with pytest.raises(ValueError, match="needs dense data"):
        KNeighborsClassifier(metric="hamming").fit(sparse.csr_array(X), y)
