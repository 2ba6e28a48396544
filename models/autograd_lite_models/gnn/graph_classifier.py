"""Graph classification: each example is a graph, such as a molecule, of any size."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite import nn
from autograd_lite_models.gnn.base import GNNClassifier, check_graph
from autograd_lite_models.training import guard_fit, make_batch_indices, use_eval_mode
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.encoding import encode_labels, find_classes
from autograd_lite_models.utils.validation import accepts_tensors, check_choice, store_parameters


class GraphCollection:
    """Many graphs stored as one disconnected graph, whose adjacency matrix is block diagonal."""

    def __init__(self, graphs: Sequence[Any]) -> None:
        checked = [_check_graph_input(graph, index) for index, graph in enumerate(graphs)]
        if not checked:
            raise ValueError("X contains no graphs.")
        if len(widths := {X.shape[1] for X, _ in checked}) > 1:
            raise ValueError(f"Every graph must have the same feature count, but X has {sorted(widths)}.")
        self.X = np.concatenate([X for X, _ in checked])
        self.sizes = np.array([len(X) for X, _ in checked])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.adjacency = sparse.block_diag([adjacency for _, adjacency in checked], format="csr")

    def get_batch(self, indices: Any = slice(None)) -> tuple[al.Tensor, Any, Array]:
        """The features, the adjacency and the sizes of the graphs at `indices`."""
        sizes = self.sizes[indices]
        nodes = np.arange(sizes.sum()) + np.repeat(self.starts[indices] - (np.cumsum(sizes) - sizes), sizes)
        return al.tensor(self.X[nodes]), self.adjacency[nodes][:, nodes], sizes


@accepts_tensors
def _check_graph_input(graph: Any, index: int) -> tuple[Array, Any]:
    is_pair = isinstance(graph, (tuple, list)) and len(graph) == 2 and len(np.shape(graph[1])) == 2
    try:
        X, adjacency = check_graph(*graph) if is_pair else check_graph(None, graph)
    except ValueError as error:
        raise ValueError(f"Graph {index} is not a pair (features, adjacency) or an adjacency. {error}") from None
    return adjacency.sum(1)[:, None] if X is None else X, adjacency


class PooledNetwork(nn.Module):
    """A vector for each node, their sum or mean for each graph, and from that a score for each class."""

    def __init__(self, nodes: Any, pooling: str, class_count: int) -> None:
        super().__init__()
        self.nodes, self.pooling = nodes, pooling
        self.head = nn.Linear(nodes.layers[-1].out_features, class_count, dtype=al.float64)

    def forward(self, X: al.Tensor, adjacency: Any, sizes: Array) -> al.Tensor:
        weights = np.repeat(1 / sizes if self.pooling == "mean" else np.ones(len(sizes)), sizes)
        membership = sparse.csr_array((weights, np.arange(len(weights)), np.append(0, np.cumsum(sizes))))
        pooled = nn.functional.sparse_mm(membership, self.nodes(X, adjacency).relu())
        return self.head(pooled.named("pooled")).named("z")  # type: ignore[no-any-return]


class GNNGraphClassifier(GNNClassifier):
    """X is a list of graphs: each a pair (features, adjacency), or just an adjacency, whose degrees are then used.

    >>> ring = lambda n: np.roll(np.eye(n), 1, 0) + np.roll(np.eye(n), -1, 0)
    >>> path = lambda n: np.eye(n, k=1) + np.eye(n, k=-1)
    >>> X, y = [shape(n) for n in (4, 6, 8) for shape in (ring, path)], ["ring", "path"] * 3
    >>> GNNGraphClassifier(random_state=0).fit(X, y).predict([path(5), ring(7)]).tolist()
    ['path', 'ring']
    """

    def __init__(
        self, hidden_layer_sizes: Any = (32, 32), *, aggregation: str = "sum", pooling: str = "mean",
        dropout: float = 0.0, optimizer: Any = "adam", learning_rate: float = 0.01, weight_decay: float = 0.0,
        batch_size: int | None = 32, max_iter: int = 500, tol: float | None = 1e-3, n_iter_no_change: int = 10,
        early_stopping: bool = False, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def fit(self, X: Sequence[Any], y: Data, *, X_val: Any = None, y_val: Data = None) -> Self:
        """Learn from a label for each graph. `X_val` and `y_val` are scored after each epoch."""
        check_choice("pooling", self.pooling, ("sum", "mean"))
        if (X_val is None) != (y_val is None) or (self.early_stopping and X_val is None):
            raise ValueError("Validation and early_stopping need both X_val and y_val.")
        with guard_fit(self) as history:
            graphs = GraphCollection(X)
            self.classes_, labels = find_classes(self, y)
            check_consistent_length(graphs.sizes, labels)
            self.module_ = PooledNetwork(self._build_network(graphs.X, len(graphs.X)), self.pooling, len(self.classes_))
            validate = None
            if X_val is not None:
                batch, validation_labels = self._make_labeled_batch(X_val, y_val)
                validate = partial(self._evaluate, lambda: self.module_(*batch), validation_labels)

            def iterate_losses() -> Iterator[tuple[al.Tensor, float]]:
                for indices in make_batch_indices(len(labels), self.batch_size):
                    scores = self.module_(*graphs.get_batch(indices))
                    yield self._compute_loss(scores, labels[indices]), len(indices) / len(labels)

            self._train_classifier(iterate_losses, history, validate)
        return self

    def _make_batch(self, X: Sequence[Any]) -> tuple[al.Tensor, Any, Array]:
        check_is_fitted(self)
        graphs = GraphCollection(X)
        self._check_features(graphs.X)
        return graphs.get_batch()

    def _make_labeled_batch(self, X: Sequence[Any], y: Data) -> tuple[Any, Array]:
        batch, labels = self._make_batch(X), encode_labels(self.classes_, y)
        check_consistent_length(batch[2], labels)
        return batch, labels

    @al.enable_grad()
    def loss_graph(self, X: Sequence[Any], y: Data) -> al.Tensor:
        """The cross-entropy on these graphs, ready for `al.draw` and `al.trace`."""
        batch, labels = self._make_labeled_batch(X, y)
        return self._compute_loss(self.module_(*batch), labels)

    def predict_proba(self, X: Sequence[Any]) -> Array:
        """Each graph's probability of each class."""
        batch = self._make_batch(X)
        with use_eval_mode(self.module_):
            return np.array(self.module_(*batch).softmax(1))

    def predict(self, X: Sequence[Any]) -> Array:
        """Each graph's class."""
        probabilities = self.predict_proba(X)
        return np.asarray(self.classes_[probabilities.argmax(1)])
