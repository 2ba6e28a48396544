"""Graph networks, on the karate club and on graphs whose answer is known by construction."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import autograd_lite as al
from autograd_lite_models import (
    GNNGraphClassifier,
    GNNLinkPredictor,
    GNNNodeClassifier,
    adjacency_from_edges,
    load_karate_club,
)

CLUB = load_karate_club()
LEADERS = np.isin(np.arange(34), [0, 33])
TWO_LABELS = np.where(LEADERS, CLUB.target, -1)


def make_communities(seed, size=40):
    rng, group = np.random.default_rng(seed), np.repeat([0, 1, 2], size)
    upper = np.triu(rng.random((3 * size,) * 2) < np.where(group[:, None] == group, 0.25, 0.01), 1)
    return group, upper | upper.T, np.eye(3)[group] + rng.normal(size=(3 * size, 3))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("aggregation", ["sum", "mean"])
@pytest.mark.parametrize(("X", "adjacency"), [(None, CLUB.adjacency), (np.eye(34), sparse.coo_matrix(CLUB.weights))])
def test_karate_club_is_classified_from_two_labels(X, adjacency, aggregation, seed):
    model = GNNNodeClassifier(aggregation=aggregation, random_state=seed).fit(X, TWO_LABELS, adjacency)
    assert model.score(X, np.where(LEADERS, -1, CLUB.target)) >= 0.9


@pytest.mark.parametrize("missing", [None, np.nan, -1])
def test_string_labels_may_have_missing_values(missing):
    y = ["Mr. Hi", *[missing] * 32, "Officer"]
    model = pickle.loads(pickle.dumps(GNNNodeClassifier(random_state=0).fit(None, y, CLUB.adjacency)))
    assert model.predict()[[1, 32]].tolist() == ["Mr. Hi", "Officer"]
    expected = -np.log(model.predict_proba()[[0, 33], [0, 1]]).mean()
    assert model.loss_graph(None, y).item() == pytest.approx(expected)


def test_aggregation_denoises_unscaled_features_on_an_unseen_graph():
    (group, adjacency, X), (_, other_adjacency, other_X) = make_communities(0), make_communities(1)
    y, y_val = (np.where(np.arange(120) % 2 == parity, group, -1) for parity in (0, 1))
    model = GNNNodeClassifier(early_stopping=True, random_state=0).fit(X * 1000 + 5000, y, adjacency, y_val=y_val)
    assert np.mean(other_X.argmax(1) == group) < 0.75 < 0.9 < model.score(other_X * 1000 + 5000, group, other_adjacency)
    assert model.loss_graph(None, y_val).item() == pytest.approx(min(model.validation_loss_curve_))


@pytest.mark.parametrize("width", [8, 400])
def test_sparse_training_path_matches_dense_prediction(width):
    group, adjacency, _ = make_communities(0)
    X = np.random.default_rng(0).random((len(group), 300)) < 0.02  # few enough to be multiplied as a sparse matrix
    y, y_val = (np.where(np.arange(len(group)) % 2 == parity, group, -1) for parity in (0, 1))
    model = GNNNodeClassifier((width,), max_iter=5, tol=None, random_state=0).fit(X, y, adjacency, y_val=y_val)
    assert model.validation_loss_curve_[-1] == pytest.approx(model.loss_graph(X, y_val).item())
    assert model.validation_scores_[-1] == model.score(X, y_val)


def test_graph_classifier_learns_structure_and_ignores_node_order():
    rng, graphs, labels = np.random.default_rng(0), [], ["star", "path"] * 15
    for label in labels:
        size = rng.integers(5, 15)
        graphs.append(adjacency_from_edges([(0 if label == "star" else i - 1, i) for i in range(1, size)]))
    model = GNNGraphClassifier(batch_size=8, random_state=0)
    assert cross_val_score(model, graphs, labels, cv=2).mean() > 0.95

    pairs = [(rng.normal(size=(graph.shape[0], 2)), graph) for graph in graphs]
    model.set_params(pooling="sum", max_iter=2, tol=None).fit(pairs, labels, X_val=pairs[:4], y_val=labels[:4])
    (X, adjacency), order = pairs[3], rng.permutation(graphs[3].shape[0])
    shuffled = X[order], adjacency.toarray()[order][:, order]
    np.testing.assert_allclose(model.predict_proba([shuffled])[0], model.predict_proba(pairs)[3])
    assert model.loss_graph(pairs[:4], labels[:4]).item() == pytest.approx(model.validation_loss_curve_[-1])


def test_held_out_links_score_above_non_links():
    _, adjacency, _ = make_communities(0)
    edges, non_edges = np.argwhere(np.triu(adjacency)), np.argwhere(np.triu(~adjacency, 1))
    model = GNNLinkPredictor(random_state=0).fit(None, adjacency_from_edges(np.delete(edges, np.s_[::8], 0), 120))
    pairs = np.concatenate([edges[::8], non_edges])
    assert model.score(pairs, np.arange(len(pairs)) < len(edges[::8])) > 0.75
    np.testing.assert_allclose(model.predict_proba(pairs), model.predict_proba(pairs[:, ::-1]))
    gradients = al.grad(model.loss_graph(), list(model.module_.parameters()))
    assert all(gradient.abs().max() > 0 for gradient in gradients)
    with pytest.raises(ValueError, match="no node -1"):
        model.predict([(0, -1)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, TWO_LABELS), "needs the adjacency"),
        ((None, TWO_LABELS, CLUB.edges), "adjacency_from_edges"),
        ((None, TWO_LABELS, -CLUB.adjacency), "negative weight"),
        ((None, [0, 1], CLUB.adjacency), "2 elements for 34 nodes"),
        ((np.ones((3, 2)), TWO_LABELS, CLUB.adjacency), "3 rows"),
        ((np.full((34, 2), np.nan), TWO_LABELS, CLUB.adjacency), "NaN"),
        ((None, [0] + [-1] * 33, CLUB.adjacency), "one class"),
    ],
)
def test_fit_rejects_invalid_graphs(arguments, message):
    model = GNNNodeClassifier()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict()


def test_link_predictor_rejects_a_complete_graph():
    with pytest.raises(ValueError, match="some without"):
        GNNLinkPredictor().fit(None, np.ones((4, 4)))
