"""Node classification: a few nodes of one graph have labels, and the edges propagate them to the rest."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d

import autograd_lite as al
from autograd_lite_models.gnn.base import GNNClassifier, SingleGraphGNN
from autograd_lite_models.training import guard_fit
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.encoding import encode_labels, find_classes
from autograd_lite_models.utils.validation import accepts_tensors, store_parameters


class GNNNodeClassifier(GNNClassifier, SingleGraphGNN):
    """Graph convolutions whose last layer scores each class. A node without a label has −1, None or NaN in y.

    >>> from autograd_lite_models import adjacency_from_edges
    >>> two_triangles = adjacency_from_edges([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4), (4, 5), (5, 3)])
    >>> model = GNNNodeClassifier(random_state=0).fit(None, [0, -1, -1, -1, -1, 1], two_triangles)
    >>> model.predict()
    array([0, 0, 0, 1, 1, 1])
    """

    def __init__(
        self, hidden_layer_sizes: Any = (32,), *, aggregation: str = "mean", dropout: float = 0.5,
        optimizer: Any = "adam", learning_rate: float = 0.01, weight_decay: float = 5e-4, max_iter: int = 1000,
        tol: float | None = 1e-3, n_iter_no_change: int = 30, early_stopping: bool = False, random_state: Any = None,
        verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def fit(self, X: Data, y: Data, adjacency: Data = None, *, y_val: Data = None) -> Self:
        """X has a row of features for each node, or is None. `y_val` labels other nodes, for validation."""
        if self.early_stopping and y_val is None:
            raise ValueError("early_stopping needs y_val: labels for some other nodes, in the same form as y.")
        with guard_fit(self) as history:
            X, adjacency = self._check_graph(X, adjacency)
            nodes, labels = _find_labeled_nodes(y, adjacency.shape[0])
            self.classes_, indices = find_classes(self, labels)
            self._X, self.adjacency_ = X, adjacency
            self.module_ = self._build_network(X, adjacency.shape[0], len(self.classes_))
            graph, validate = self._get_training_graph(), None
            if y_val is not None:
                validation_nodes, validation_labels = self._encode_node_labels(y_val, adjacency)
                validate = partial(self._evaluate, lambda: self.module_(*graph)[validation_nodes], validation_labels)
            self._train_classifier(
                lambda: [(self._compute_loss(self.module_(*graph)[nodes], indices), 1.0)], history, validate
            )
        return self

    def _encode_node_labels(self, y: Data, adjacency: Any) -> tuple[Array, Array]:
        nodes, labels = _find_labeled_nodes(y, adjacency.shape[0])
        return nodes, encode_labels(self.classes_, labels)

    @al.enable_grad()
    def loss_graph(self, X: Data, y: Data, adjacency: Data = None) -> al.Tensor:
        """The cross-entropy on the labelled nodes, ready for `al.draw` and `al.trace`."""
        graph = self._resolve_graph(X, adjacency)
        nodes, labels = self._encode_node_labels(y, graph[1])
        return self._compute_loss(self.module_(*graph)[nodes], labels)

    def predict_proba(self, X: Data = None, adjacency: Data = None) -> Array:
        """Each node's probability of each class. Omitted arguments default to the fitted graph."""
        return np.asarray(al.softmax(self._compute_outputs(X, adjacency), 1))

    def predict(self, X: Data = None, adjacency: Data = None) -> Array:
        """Each node's class."""
        scores = self._compute_outputs(X, adjacency)
        return np.asarray(self.classes_[scores.argmax(1)])

    def score(self, X: Data, y: Data, adjacency: Data = None) -> float:
        """The accuracy on the nodes that y labels."""
        predicted = self.predict(X, adjacency)
        nodes, labels = _find_labeled_nodes(y, len(predicted))
        return float(np.mean(predicted[nodes] == labels))


@accepts_tensors
def _find_labeled_nodes(y: Data, node_count: int) -> tuple[Array, Array]:
    """The nodes that have a label, and those labels."""
    labels = column_or_1d(np.asarray(y, dtype=object)).tolist()
    if len(labels) != node_count:
        raise ValueError(f"y has {len(labels)} elements for {node_count} nodes. Pass -1 for each node without a label.")
    nodes = [node for node, label in enumerate(labels) if str(label) not in ("-1", "-1.0", "None", "nan", "<NA>")]
    if not nodes:
        raise ValueError("y has no labeled node.")
    return np.array(nodes), np.array([labels[node] for node in nodes])
