"""The nearest centroid: represent each class by its mean, and predict the class whose mean is nearest."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances

import autograd_lite as al
from autograd_lite_models.estimator import ClassifierMixin, Estimator
from autograd_lite_models.neighbors.distances import Metric
from autograd_lite_models.neighbors.search import NeighborIndex
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, apply_in_blocks, sum_rows_by_class, to_dense
from autograd_lite_models.utils.explanation import Explanation, format_value


class NearestCentroid(ClassifierMixin, Estimator):
    """`metric` is "euclidean", "cosine" or "manhattan", for which a class's centroid is its median.

    >>> model = NearestCentroid().fit([[0, 0], [2, 0], [4, 4], [6, 4]], ["a", "a", "b", "b"])
    >>> model.explain([5, 3])
    The euclidean distance to each class's centroid
    class  distance
    a             5
    b             1
    Prediction: b
    """

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

    def fit(self, X: Data, y: Data) -> Self:
        validation.check_choice("metric", self.metric, ["euclidean", "manhattan", "cosine"])
        X, y = validation.check_classification_data(self, X, y, accept_sparse="csr")
        self._metric, class_sizes = Metric.from_name(self.metric), np.bincount(y)
        if self.metric == "manhattan":
            self.centroids_ = np.array([np.median(to_dense(X[y == k]), axis=0) for k in range(len(class_sizes))])
        else:
            self.centroids_ = sum_rows_by_class(X, y, np.ones(len(y)), len(class_sizes)) / class_sizes[:, None]
        return self

    def _compute_distances(self, X: Data) -> Array:
        """Rows × classes."""
        if sparse.issparse(X):
            return np.asarray(pairwise_distances(X, self.centroids_, metric=self._metric.name))
        centroids = self.centroids_[:, None]
        return apply_in_blocks(lambda rows: self._metric(rows, centroids).T, X, centroids.size)

    def predict(self, X: Data) -> Array:
        """The class of the nearest centroid. A tie goes to the first in `classes_`."""
        X = validation.check_new_data(self, X, accept_sparse="csr")
        if self.centroids_.size < 1000 or sparse.issparse(X):
            return np.asarray(self.classes_[self._compute_distances(X).argmin(axis=1)])
        _, nearest = NeighborIndex(self.centroids_, self._metric, 1).find_nearest(X, 1)  # the same result, faster
        return np.asarray(self.classes_[nearest[:, 0]])

    def explain(self, x: Data) -> Explanation:
        """One row's distance to each centroid."""
        (distances,) = self._compute_distances(validation.check_one_row(self, x)[None])
        return Explanation(
            f"The {self._metric.name} distance to each class's centroid",
            {"class": self.classes_, "distance": distances},
            f"Prediction: {format_value(self.classes_[distances.argmin()])}",
        )

    def score_graph(self, x: Data, label: Any = None) -> al.Tensor:
        """The graph from one row to a class's margin: how much nearer it is than the nearest other class.

        The class is by default the predicted one. Pass `al.variable(row)` to take gradients with respect to it.
        """
        row = validation.make_input_variable(self, x)
        distance: al.Tensor = self._metric(row, al.tensor(self.centroids_, name="centroids")).named("distance")
        ranking = distance.numpy().argsort(kind="stable").tolist()
        class_index = ranking[0] if label is None else validation.get_class_index(self, label)
        other_index = next(k for k in ranking if k != class_index)
        return (distance[other_index].named("rival") - distance[class_index].named("own")).named("margin")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
