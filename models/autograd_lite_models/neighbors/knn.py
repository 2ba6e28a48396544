"""k nearest neighbors: a row's prediction is the vote, or the mean target, of the k closest training rows.

Ties: of rows at the same distance the one that came first in training is nearer, and of classes with the same
vote the first in `classes_` wins.
"""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import MultiOutputMixin
from sklearn.utils import gen_even_slices
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite_models.estimator import ClassifierMixin, Estimator, RegressorMixin
from autograd_lite_models.neighbors.distances import Metric
from autograd_lite_models.neighbors.search import NeighborIndex
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.explanation import Explanation, format_value


def compute_distance_weights(distance: Any) -> Any:
    """Weights proportional to 1/distance that sum to 1. Neighbors at distance 0 divide all of the weight."""
    is_exact_match = distance == 0
    if is_exact_match.any():
        has_exact_match = al.sum(is_exact_match, dim=-1, keepdim=True) > 0
        distance = al.where(is_exact_match, 1.0, al.where(has_exact_match, np.inf, distance))
    inverse = 1 / distance
    return inverse / al.sum(inverse, dim=-1, keepdim=True)


@dataclass(kw_only=True, eq=False, repr=False)
class KNeighbors(Estimator):
    """The base of the classifier and the regressor: the search and the neighbors' weights."""

    n_neighbors: int = field(default=5, kw_only=False)
    weights: str | None = "uniform"
    metric: str = "minkowski"
    p: float = 2
    n_jobs: int | None = None

    def _build_index(self, X: Data, y: Array) -> Self:
        validation.check_number("n_neighbors", self.n_neighbors, 1, integer=True)
        validation.check_choice("weights", self.weights, ["uniform", "distance", None])
        validation.check_n_jobs(self.n_jobs)
        self._X, self._y = X.copy(), y.copy()
        self._index = NeighborIndex(self._X, Metric.from_name(self.metric, self.p), self.n_neighbors)
        self.effective_metric_ = self._index.metric.name
        self.n_samples_fit_ = len(y)
        return self

    def _find_nearest(self, X: Data, k: int, extra_count: int = 0) -> tuple[Array, Array]:
        validation.check_number("n_neighbors", k, 1, integer=True)
        if k + extra_count > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors = {k} is more than the training rows to choose from "
                f"(n_samples = {self.n_samples_fit_ - extra_count})."
            )
        k += extra_count
        index = self._index if k <= self._index.k else NeighborIndex(self._X, self._index.metric, k)
        thread_count = min(effective_n_jobs(self.n_jobs), X.shape[0])
        if thread_count == 1:
            return index.find_nearest(X, k)
        jobs = (delayed(index.find_nearest)(X[chunk], k) for chunk in gen_even_slices(X.shape[0], thread_count))
        distances, rows = zip(*Parallel(thread_count, prefer="threads")(jobs), strict=True)
        return np.concatenate(distances), np.concatenate(rows)

    def kneighbors(self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The distances to each row's neighbors, nearest first, and their indices in the training data.

        Without X: the neighbors of each training row, excluding itself.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if X is not None:
            distances, rows = self._find_nearest(validation.check_new_data(self, X, accept_sparse="csr"), k)
        else:
            distances, rows = self._find_nearest(self._X, k, extra_count=1)
            is_other_row = rows != np.arange(len(rows))[:, None]
            is_other_row[is_other_row.all(axis=1), -1] = False  # a row with k earlier copies is not in its own list
            distances, rows = distances[is_other_row].reshape(-1, k), rows[is_other_row].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def _compute_votes(self, distances: Any) -> Any:
        if self.weights == "distance":
            return compute_distance_weights(distances)
        return np.full(distances.shape, 1 / distances.shape[-1])

    def _find_row_neighbors(self, x: Data) -> tuple[Array, Array]:
        return self._find_nearest(validation.check_one_row(self, x)[None], self.n_neighbors)

    def _build_distance_graph(self, x: Data, rows: Array) -> al.Tensor:
        if self.effective_metric_ == "hamming":
            raise ValueError("metric='hamming' counts differences, so it has no derivative. Use explain(x).")
        neighbors = al.tensor(to_dense(self._X[rows]), name="neighbours")
        distance: al.Tensor = self._index.metric(validation.make_input_variable(self, x), neighbors)
        return distance.named("distance")

    def _make_table(self, distances: Array, rows: Array, targets: dict[str, Array], conclusion: str) -> Explanation:
        columns = {"row": rows[0], "distance": distances[0], **targets, "vote": self._compute_votes(distances)[0]}
        return Explanation(f"The {rows.size} nearest rows by {self.effective_metric_} distance", columns, conclusion)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class KNeighborsClassifier(ClassifierMixin, KNeighbors):
    """The class that most of the k nearest rows have.

    `metric` is "euclidean", "manhattan", "chebyshev", "minkowski" (with power `p`), "cosine" or "hamming".
    `weights="distance"` gives each neighbor a vote of 1/distance.

    >>> model = KNeighborsClassifier(3).fit([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    >>> model.explain([2.5])
    The 3 nearest rows by euclidean distance
    row  distance  class    vote
      2       0.5  b      0.3333
      1       1.5  a      0.3333
      0       2.5  a      0.3333
    Votes for a: 0.6667, b: 0.3333. Prediction: a
    """

    def fit(self, X: Data, y: Data) -> Self:
        return self._build_index(*validation.check_classification_data(self, X, y, min_classes=1, accept_sparse="csr"))

    def _sum_votes(self, distances: Array, rows: Array) -> Array:
        class_count = len(self.classes_)
        bins = self._y[rows] + class_count * np.arange(len(rows))[:, None]
        totals = np.bincount(bins.ravel(), self._compute_votes(distances).ravel(), class_count * len(rows))
        return totals.reshape(len(rows), class_count)

    def predict_proba(self, X: Data) -> Array:
        """Each class's fraction of the vote."""
        return self._sum_votes(*self.kneighbors(X))

    def predict(self, X: Data) -> Array:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def explain(self, x: Data) -> Explanation:
        """One row's neighbors and their votes."""
        distances, rows = self._find_row_neighbors(x)
        (fractions,) = self._sum_votes(distances, rows)
        voted_classes = np.flatnonzero(fractions)
        summary = ", ".join(f"{format_value(self.classes_[k])}: {format_value(fractions[k])}" for k in voted_classes)
        tie_note = " (a tie, which goes to the first class)" if np.sum(fractions == fractions.max()) > 1 else ""
        conclusion = f"Votes for {summary}. Prediction: {format_value(self.classes_[fractions.argmax()])}{tie_note}"
        return self._make_table(distances, rows, {"class": self.classes_[self._y[rows[0]]]}, conclusion)

    def score_graph(self, x: Data, label: Any = None) -> al.Tensor:
        """The graph from one row to a class's fraction of the vote: by default, the predicted class's.

        Uniform votes have gradient 0, so for them the graph ends one step earlier, at the
        mean distance to that class's neighbors. Pass `al.variable(row)` to take gradients with respect to it.
        """
        distances, rows = self._find_row_neighbors(x)
        k = self._sum_votes(distances, rows).argmax() if label is None else validation.get_class_index(self, label)
        in_class = self._y[rows[0]] == k
        if self.weights == "distance":
            votes: al.Tensor = compute_distance_weights(self._build_distance_graph(x, rows[0])).named("votes")
            return al.dot(votes, al.tensor(in_class * 1.0, name="in_class")).named("share")
        if not in_class.any():
            raise ValueError(f"None of the {rows.size} neighbors of x has label={label!r}. Choose another label.")
        return self._build_distance_graph(x, rows[0, in_class]).mean().named("mean_distance")


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, KNeighbors):
    """The mean target of the k nearest rows. The parameters are those of `KNeighborsClassifier`.

    >>> model = KNeighborsRegressor(2, weights="distance").fit([[0], [4], [9]], [10, 30, 0])
    >>> x = al.variable([1.0])
    >>> prediction = model.score_graph(x)
    >>> round(prediction.item(), 6), round(al.grad(prediction, x)[0].item(), 6)
    (15.0, 5.0)
    """

    def fit(self, X: Data, y: Data) -> Self:
        X, y = validation.check_regression_data(self, X, y, accept_sparse="csr", multi_output=True)
        return self._build_index(X, to_dense(y))

    def _average_targets(self, distances: Array, rows: Array) -> Array:
        return np.asarray(np.einsum("qk,qk...->q...", self._compute_votes(distances), self._y[rows]))

    def predict(self, X: Data) -> Array:
        return self._average_targets(*self.kneighbors(X))

    def explain(self, x: Data) -> Explanation:
        """One row's neighbors, their targets and their weights in the mean."""
        distances, rows = self._find_row_neighbors(x)
        conclusion = f"Prediction: the sum of vote x target, {format_value(self._average_targets(distances, rows)[0])}"
        return self._make_table(distances, rows, {"target": self._y[rows[0]]}, conclusion)

    def score_graph(self, x: Data) -> al.Tensor:
        """The graph from one row to its prediction or, with uniform votes, to its neighbors' mean distance."""
        _, (rows,) = self._find_row_neighbors(x)
        distance = self._build_distance_graph(x, rows)
        if self.weights != "distance":
            return distance.mean().named("mean_distance")
        votes: al.Tensor = compute_distance_weights(distance).named("votes")
        return (votes @ al.tensor(self._y[rows], name="targets")).named("prediction")
