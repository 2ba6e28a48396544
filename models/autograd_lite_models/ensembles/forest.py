"""Random forests: bagged trees in which every node searches only a random subset of the features.

The trees then do not all split first on the same strong feature, and averaging helps more the less they are correlated.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from autograd_lite_models.ensembles.bagging import Averaging, AveragingClassifier, AveragingRegressor
from autograd_lite_models.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor
from autograd_lite_models.trees.parameters import TreeParameters
from autograd_lite_models.trees.tree import normalize_by_sum
from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.validation import check_sample_weight, compute_class_weights


@dataclass(kw_only=True, eq=False, repr=False)
class Forest(TreeParameters, Averaging):
    """The base of both forests."""

    n_estimators: int = field(default=100, kw_only=False)

    @property
    def feature_importances_(self) -> Array:
        """The mean of the trees' importances."""
        check_is_fitted(self)
        return normalize_by_sum(np.sum([tree.feature_importances_ for tree in self.estimators_], axis=0))


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(AveragingClassifier, Forest):
    """A random forest for classification. By default each node searches √(number of features) features.

    >>> from sklearn.datasets import load_wine
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(*load_wine(return_X_y=True))
    >>> forest.oob_score_ > 0.95
    True
    """

    criterion: str = "gini"
    max_features: float | str | None = "sqrt"
    class_weight: dict[Any, float] | str | None = None

    def _make_template(self) -> DecisionTreeClassifier:
        return self._make_tree(DecisionTreeClassifier)

    def _apply_class_weight(self, labels: Array, weights: Array) -> Array:
        class_weight = self.class_weight
        if class_weight == "balanced_subsample":  # without a bootstrap, each tree's sample is the whole data
            class_weight = None if self.bootstrap else "balanced"
        class_weights = compute_class_weights(class_weight, self.classes_, labels, weights)
        return check_sample_weight(weights * class_weights[labels], len(labels))

    def _compute_member_weights(self, counts: Array, y: Array) -> Array:
        weights = super()._compute_member_weights(counts, y)
        if self.class_weight != "balanced_subsample" or not self.bootstrap:
            return weights
        labels = self.classes_.searchsorted(y)
        class_weights = np.array([compute_class_weights("balanced", self.classes_, labels, row) for row in weights])
        return np.asarray(weights * class_weights.take(labels, axis=1))


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(MultiOutputMixin, AveragingRegressor, Forest):
    """A random forest for regression. As in scikit-learn, each node searches every feature by default.

    >>> from sklearn.datasets import load_diabetes
    >>> forest = RandomForestRegressor(30, oob_score=True, random_state=0)
    >>> round(forest.fit(*load_diabetes(return_X_y=True)).oob_score_, 1)
    0.4
    """

    criterion: str = "squared_error"
    max_features: float | str | None = 1.0

    def _make_template(self) -> DecisionTreeRegressor:
        return self._make_tree(DecisionTreeRegressor)
