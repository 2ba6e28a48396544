"""The base of the graph networks: input validation, the layers that compute a vector for each node, and training."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite import nn
from autograd_lite_models.estimator import ClassifierMixin, Estimator
from autograd_lite_models.training import Epoch, History, make_optimizer, train, use_eval_mode
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.scaling import compute_mean_and_scale


def check_graph(X: Data, adjacency: Data) -> tuple[Array | None, Any]:
    """Return the node features as an array or None, and the adjacency as a sparse matrix of matching size."""
    if adjacency is None:
        raise ValueError("A graph network needs the adjacency matrix: a square array or SciPy sparse matrix.")
    adjacency = sparse.csr_array(validation.check_float_array(adjacency, "adjacency", accept_sparse="csr"))
    if adjacency.shape[0] != adjacency.shape[1]:
        raise ValueError(
            f"The adjacency matrix must have a row and a column for each node, but its shape is {adjacency.shape}. "
            "For a list of edges, use adjacency_from_edges."
        )
    if adjacency.nnz and adjacency.data.min() < 0:
        raise ValueError("The adjacency matrix has a negative weight.")
    if X is not None:
        X = validation.check_float_array(to_dense(X))
        if len(X) != adjacency.shape[0]:
            raise ValueError(f"X has {len(X)} rows, but the adjacency matrix has {adjacency.shape[0]} nodes.")
    return X, adjacency


@validation.accepts_tensors
def check_node_pairs(pairs: Data, node_count: int | None) -> Array:
    """Return pairs of node indices as a two-column array."""
    pairs = np.asarray(pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(f"Got {pairs.dtype} of shape {pairs.shape}. Pass pairs of node indices: [(0, 1), (2, 5)].")
    max_index = np.inf if node_count is None else node_count - 1
    if len(invalid := pairs[(pairs < 0) | (pairs > max_index)]):
        upper_bound = "" if node_count is None else f" to {max_index}"
        raise ValueError(f"There is no node {invalid[0]}: nodes are numbered from 0{upper_bound}")
    return np.asarray(pairs)


@validation.accepts_tensors
def adjacency_from_edges(edges: Data, n_nodes: int | None = None, weights: Data = None) -> Any:
    """The sparse adjacency matrix of an undirected graph. An edge given twice, in either direction, counts once.

    >>> adjacency_from_edges([(0, 1), (1, 2), (2, 1)]).toarray()
    array([[0., 1., 0.],
           [1., 0., 1.],
           [0., 1., 0.]])
    """
    edges = check_node_pairs(edges, n_nodes)
    weights = np.ones(len(edges)) if weights is None else np.asarray(weights, float)
    if weights.shape != (len(edges),):
        raise ValueError(f"There are {len(edges)} edges, but the weights have shape {weights.shape}.")
    node_count = edges.max() + 1 if n_nodes is None else n_nodes
    edges, first_indices = np.unique(np.sort(edges, 1), axis=0, return_index=True)
    upper = sparse.csr_array((weights[first_indices], tuple(edges.T)), shape=(node_count, node_count))
    return upper.maximum(upper.T)


class GraphNetwork(nn.Module):
    """`GraphConv` layers with ReLU between them.

    Where the nodes have no features, each has a learned embedding, and X is None.
    """

    SMOOTHING_STEPS = 2

    def __init__(self, X: Array | None, node_count: int, sizes: list[int], aggr: str, dropout: float) -> None:
        super().__init__()
        if X is None:
            self.nodes = nn.Parameter(al.randn(node_count, sizes[0]) * 0.01)
        else:
            mean, scale = compute_mean_and_scale(X, None)
            is_binary = ((X == 0) | (X == 1)).all(0)  # standardizing a rare binary feature would make it huge
            self.register_buffer("input_mean", al.tensor(np.where(is_binary, 0, mean)))
            self.register_buffer("input_scale", al.tensor(np.where(is_binary, 1, scale)))
        widths = [sizes[0] if X is None else X.shape[1], *sizes]
        self.layers = nn.ModuleList(nn.GraphConv(*pair, aggr) for pair in pairwise(widths))
        self.dropout = nn.Dropout(dropout)

    def forward(self, X: Any, adjacency: Any) -> al.Tensor:
        h = X  # a sparse X is binary, so it is not standardized
        if not sparse.issparse(X):
            h = self._smooth_embeddings(adjacency) if X is None else (X - self.input_mean) / self.input_scale
            h = h.named("X")
        for layer_number, layer in enumerate(self.layers, 1):
            h = layer(h if layer_number == 1 else self.dropout(h.relu()), adjacency).named(f"H{layer_number}")
        return h  # type: ignore[no-any-return]

    def _smooth_embeddings(self, adjacency: Any) -> al.Tensor:
        """Average each node's embedding with its neighbors'. Otherwise it would only memorize that node's label."""
        degrees = adjacency @ np.ones((adjacency.shape[0], 1))
        degrees[degrees == 0] = 1  # an isolated node aggregates zeros
        h: al.Tensor = self.nodes
        for _ in range(self.SMOOTHING_STEPS):
            h = (h + nn.functional.sparse_mm(adjacency, h) / degrees) / 2
        return h


class GNN(Estimator):
    """`hidden_layer_sizes` has one width for each round of aggregation over neighbors."""

    module_: Any

    def _build_network(self, X: Array | None, node_count: int, *output_sizes: int) -> Any:
        validation.check_choice("aggregation", self.aggregation, ("sum", "mean"))
        validation.check_number("dropout", self.dropout, 0, 0.99)
        sizes = [*validation.check_layer_sizes("hidden_layer_sizes", self.hidden_layer_sizes), *output_sizes]
        if not sizes:
            raise ValueError("hidden_layer_sizes needs at least one layer.")
        self._feature_count = None if X is None else X.shape[1]
        return GraphNetwork(X, node_count, sizes, self.aggregation, self.dropout).double()

    def _train_network(self, epoch: Epoch, history: History, untrained_loss: float, **options: Any) -> None:
        validation.check_number("weight_decay", self.weight_decay, 0)
        decay = {"weight_decay": self.weight_decay} if self.weight_decay else {}
        optimizer = make_optimizer(self.optimizer, self.module_.parameters(), self.learning_rate, **decay)
        options |= {"tol": self.tol, "patience": self.n_iter_no_change, "untrained": lambda: untrained_loss}
        if not train(epoch, optimizer, history, **options) and self.tol is not None:
            history.stopped_short()
        self.module_.eval()
        history.store_on(self)

    def _check_features(self, X: Array | None) -> None:
        expected, actual = self._feature_count, None if X is None else X.shape[1]
        if actual != expected:
            raise ValueError(f"The model was fitted on {expected or 'no'} features, but got {actual or 'none'}.")


class GNNClassifier(ClassifierMixin, GNN):
    """A graph network that is trained on the cross-entropy of its class scores."""

    def _compute_loss(self, scores: al.Tensor, labels: Array) -> al.Tensor:
        return nn.functional.cross_entropy(scores.named("z"), al.tensor(labels, name="y")).named("loss")

    def _evaluate(self, compute_scores: Callable[[], al.Tensor], labels: Array) -> tuple[float, float]:
        """The loss and the accuracy, without dropout."""
        with use_eval_mode(self.module_):
            scores = compute_scores()
            return self._compute_loss(scores, labels).item(), float(np.mean(scores.numpy().argmax(1) == labels))

    def _train_classifier(self, epoch: Epoch, history: History, validate: Callable[[], Any] | None) -> None:
        keep_best = self.module_ if self.early_stopping else None
        self._train_network(epoch, history, np.log(len(self.classes_)), validate=validate, keep_best=keep_best)


class SingleGraphGNN(GNN):
    """A model of the nodes of one graph. It stores that graph, so that later calls may omit it."""

    _X: Any

    def _check_graph(self, X: Data, adjacency: Data) -> tuple[Array | None, Any]:
        """An identity matrix only identifies the nodes, so it is treated as no features."""
        X, adjacency = check_graph(X, adjacency)
        is_identity = X is not None and np.count_nonzero(X) == len(X) == X.shape[1] == np.sum(X.diagonal() == 1)
        return None if is_identity else X, adjacency

    def _resolve_graph(self, X: Data, adjacency: Data) -> tuple[al.Tensor | None, Any]:
        check_is_fitted(self)
        if X is None and adjacency is None:
            X, adjacency = self._X, self.adjacency_
        else:
            adjacency = self.adjacency_ if adjacency is None else adjacency
            X, adjacency = self._check_graph(self._X if X is None else X, adjacency)
        self._check_features(X)
        if X is None and adjacency.shape != self.adjacency_.shape:
            raise ValueError(f"With X=None, adjacency must have the fitted shape, {self.adjacency_.shape}.")
        return None if X is None else al.tensor(X), adjacency

    def _get_training_graph(self) -> tuple[Any, Any]:
        """The graph that is being fitted. Wide binary features that are mostly 0 multiply faster when sparse."""
        X = self._X
        is_wide = X is not None and X.shape[1] > self.module_.layers[0].out_features
        if is_wide and np.count_nonzero(X) == np.count_nonzero(X == 1) < X.size / 20:
            return sparse.csr_array(X), self.adjacency_
        return self._resolve_graph(None, None)

    def _compute_outputs(self, X: Data, adjacency: Data) -> Array:
        graph = self._resolve_graph(X, adjacency)
        with use_eval_mode(self.module_):
            return np.array(self.module_(*graph))
