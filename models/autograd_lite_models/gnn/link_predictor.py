"""Link prediction: two nodes are likely to be linked if their vectors have a large dot product."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

import autograd_lite as al
from autograd_lite_models.gnn.base import SingleGraphGNN, check_node_pairs
from autograd_lite_models.training import guard_fit, use_random_state
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import accepts_tensors, store_parameters


class GNNLinkPredictor(SingleGraphGNN):
    """P(i is linked to j) = σ(hᵢ·hⱼ), trained on the graph's links against as many pairs that have none.

    >>> from autograd_lite_models import adjacency_from_edges
    >>> groups = [(i, j) for i in range(12) for j in range(i) if i // 6 == j // 6 and (i, j) != (1, 0)]
    >>> model = GNNLinkPredictor(random_state=0).fit(None, adjacency_from_edges(groups))
    >>> model.predict([(0, 1), (0, 11)])
    array([1, 0])
    """

    def __init__(
        self, hidden_layer_sizes: Any = (32, 32), *, aggregation: str = "mean", dropout: float = 0.5,
        optimizer: Any = "adam", learning_rate: float = 0.01, weight_decay: float = 1e-4, max_iter: int = 1000,
        tol: float | None = 1e-2, n_iter_no_change: int = 30, random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def fit(self, X: Data, adjacency: Data) -> Self:
        """X has a row of features for each node, or is None. The links are both the input and the target."""
        with guard_fit(self) as history:
            self._X, self.adjacency_ = self._check_graph(X, adjacency)
            self.module_ = self._build_network(self._X, self.adjacency_.shape[0])
            graph, sampler = self._get_training_graph(), LinkSampler(self.adjacency_)
            self._train_network(lambda: [(self._compute_loss(graph, sampler), 1.0)], history, untrained_loss=np.log(2))
        return self

    def _compute_loss(self, graph: tuple[Any, Any], sampler: LinkSampler) -> al.Tensor:
        pairs, is_link = sampler.sample_pairs()
        h = self.module_(*graph)
        scores: al.Tensor = (h[pairs[:, 0]].named("h_i") * h[pairs[:, 1]].named("h_j")).sum(1).named("z")
        return al.nn.functional.binary_cross_entropy_with_logits(scores, al.tensor(is_link, name="y")).named("loss")

    @al.enable_grad()
    def loss_graph(self, X: Data = None, adjacency: Data = None) -> al.Tensor:
        """The cross-entropy on the links and on a fixed sample of other pairs, ready for `al.draw` and `al.trace`."""
        graph = self._resolve_graph(X, adjacency)
        with use_random_state(0):
            return self._compute_loss(graph, LinkSampler(graph[1]))

    def transform(self, X: Data = None, adjacency: Data = None) -> Array:
        """Each node's vector. Omitted arguments default to the fitted graph."""
        return self._compute_outputs(X, adjacency)

    def decision_function(self, pairs: Data) -> Array:
        """hᵢ·hⱼ for each pair of nodes."""
        h = self.transform()
        return np.asarray(h[check_node_pairs(pairs, len(h))].prod(1).sum(1))

    def predict_proba(self, pairs: Data) -> Array:
        """The probabilities of no link and of a link, among pairs of which half are linked."""
        return np.asarray(al.sigmoid(np.outer(self.decision_function(pairs), [-1, 1])))

    def predict(self, pairs: Data) -> Array:
        """1 for each pair whose probability of a link is above 0.5, and otherwise 0."""
        return (self.decision_function(pairs) > 0).astype(int)

    @accepts_tensors
    def score(self, pairs: Data, y: Data) -> float:
        """The area under the ROC curve, where y is 1 for the pairs that are really linked."""
        return float(roc_auc_score(y, self.decision_function(pairs)))


class LinkSampler:
    """Samples training pairs: all of a graph's links, and random pairs that have none."""

    def __init__(self, adjacency: Any) -> None:
        self.node_count = adjacency.shape[0]
        self.symmetric_adjacency = adjacency + adjacency.T
        self.pairs = np.column_stack(sparse.triu(self.symmetric_adjacency, 1).nonzero()).astype(np.int64)
        self.non_link_fraction = 1 - len(self.pairs) / max(1, self.node_count * (self.node_count - 1) / 2)
        if not len(self.pairs) or not self.non_link_fraction:
            raise ValueError("Link prediction needs some pairs of nodes with a link and some without.")

    def sample_pairs(self) -> tuple[Array, Array]:
        """The links followed by about as many other pairs, and 1.0 or 0.0 for each."""
        count = len(self.pairs)
        drawn = al.randint(self.node_count, (int(count / max(self.non_link_fraction, 0.01) * 1.5), 2)).numpy()
        i, j = drawn.T
        non_links = drawn.compress((self.symmetric_adjacency[i, j] == 0) & (i != j), axis=0)[:count]
        return np.concatenate([self.pairs, non_links]), np.repeat([1.0, 0.0], [count, len(non_links)])
