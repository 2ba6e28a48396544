"""Decision trees for classification and regression: make the split with the highest gain, and repeat in each child."""

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite_models.estimator import ClassifierMixin, Estimator, RegressorMixin
from autograd_lite_models.trees.binning import RankedColumns, rank_columns
from autograd_lite_models.trees.builder import batch_trees, grow_trees
from autograd_lite_models.trees.drawing import draw_tree
from autograd_lite_models.trees.explain import LabeledTree, explain_decision_path, explain_gains
from autograd_lite_models.trees.impurity import CLASS_CRITERIA, CriterionFactory, Variance
from autograd_lite_models.trees.parameters import TreeParameters
from autograd_lite_models.trees.pruning import prune_by_cost_complexity, prune_to_leaf_count
from autograd_lite_models.trees.tree import Tree, find_leaves, normalize_by_sum
from autograd_lite_models.utils import validation
from autograd_lite_models.utils.arrays import Array, Data, squeeze_outputs, to_dense
from autograd_lite_models.utils.explanation import Explanation, format_value

ENSEMBLE_CANDIDATE_DEPTH = 3  # an ensemble's trees record their candidate splits for this many levels


def make_generator(random_state: Any) -> Generator:
    """A NumPy generator from any value that scikit-learn accepts as a `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


class DecisionTree(TreeParameters, Estimator):
    """The base of both tree estimators, which differ only in their targets and criteria."""

    tree_: Tree

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Grow the tree. A row of weight 2 counts as two rows."""
        X, targets, weights = self.check_data(X, y, sample_weight)
        is_deterministic = self.random_state is None and self.max_features is None
        rng = None if is_deterministic else make_generator(self.random_state)
        (self.tree_,) = self._grow_trees(rank_columns(X), targets[..., None, :], weights[None], rng, math.inf)
        return self

    def grow_copies(self, columns: RankedColumns, targets: Array, weights: Array, rng: Generator | None) -> list[Self]:
        """For ensembles, after `check_data`: a fitted copy of this tree for each row of `weights`."""
        copies = []
        for tree in self._grow_trees(columns, targets, weights, rng, ENSEMBLE_CANDIDATE_DEPTH):
            copies.append(copy.copy(self))
            copies[-1].tree_ = tree
        return copies

    def check_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Data, Array, Array]:
        """Return X, the targets in the builder's form, and the sample weights. Record the features and classes."""
        raise NotImplementedError

    def _get_criterion(self) -> CriterionFactory:
        raise NotImplementedError

    def _grow_trees(
        self, columns: RankedColumns, y: Array, weights: Array, rng: Generator | None, max_candidate_depth: float
    ) -> list[Tree]:
        y = np.broadcast_to(y, (*y.shape[:-2], *weights.shape))
        criterion = self._get_criterion()
        limits = self._make_limits(columns.row_count, columns.feature_count, max_candidate_depth)
        trees = []
        for batch in batch_trees(len(weights), columns.row_count):
            trees += grow_trees(columns, y[..., batch, :], weights[batch], criterion, limits, rng)
        if self.max_leaf_nodes is not None:
            trees = [prune_to_leaf_count(tree, self.max_leaf_nodes) for tree in trees]
        return [prune_by_cost_complexity(tree, self.ccp_alpha) for tree in trees] if self.ccp_alpha else trees

    def apply(self, X: Data) -> Array:
        """The index of the leaf that each row reaches."""
        X = validation.check_new_data(self, X, accept_sparse="csr")
        return next(find_leaves([self.tree_], X))

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Array:
        """Each feature's fraction of the tree's total decrease in impurity."""
        check_is_fitted(self)
        return normalize_by_sum(self.tree_.sum_gain_by_feature(self.n_features_in_))

    def gains(self, node: int = 0, *, feature_names: Collection[str] | None = None) -> Explanation:
        """The best threshold and the gain of each feature that was searched at a node, best first."""
        return explain_gains(self._label_tree(feature_names), node)

    def explain(self, x: Data, *, feature_names: Collection[str] | None = None) -> Explanation:
        """One row's decision path: each test, its result, and the leaf that the row reaches."""
        return explain_decision_path(self._label_tree(feature_names), validation.check_one_row(self, x))

    def draw(
        self,
        x: Data = None,
        *,
        max_depth: int | None = None,
        gains: bool = False,
        feature_names: Collection[str] | None = None,
    ) -> al.Picture:
        """Draw the tree. `x` highlights one row's decision path, and `gains` lists the gains at each node.

        A large tree is truncated at `max_depth`, by default to a legible size. Omitted nodes are counted.
        """
        row = None if x is None else validation.check_one_row(self, x)
        return draw_tree(self._label_tree(feature_names), row, max_depth, gains)

    def _label_tree(self, names: Collection[str] | None) -> LabeledTree:
        features = validation.get_feature_names(self, names)
        classes = [format_value(label) for label in self.classes_.tolist()] if hasattr(self, "classes_") else None
        impurity_name = "variance" if classes is None else "gini" if self.criterion == "gini" else "entropy"
        return LabeledTree(self.tree_, features, classes, impurity_name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "tree_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(ClassifierMixin, DecisionTree):
    """A tree whose leaves predict a class. `criterion` is "gini" or "entropy".

    The parameters mean what they do in scikit-learn. A tie between splits goes to the first feature, or to a
    random one if `random_state` is given.

    >>> tree = DecisionTreeClassifier(criterion="entropy").fit([[1], [2], [6], [8]], ["a", "a", "b", "b"])
    >>> tree.explain([5])
    Route from the root
    node  question  value  answer  rows  entropy  gain
       0  x0 <= 4       5  no         4        1     1
    Leaf 2 holds 2 rows (b: 100%). Prediction: b
    """

    criterion: str = "gini"
    class_weight: dict[Any, float] | str | None = None

    def check_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Data, Array, Array]:
        X, y = validation.check_classification_data(self, X, y, min_classes=1, accept_sparse="csr")
        self.n_classes_ = len(self.classes_)
        weights = validation.check_sample_weight(sample_weight, len(y))
        if self.class_weight is not None:  # as in scikit-learn's tree, "balanced" ignores the sample weights
            class_weights = validation.compute_class_weights(self.class_weight, self.classes_, y, None)
            weights = validation.check_sample_weight(weights * class_weights[y], len(y))
        return X, y, weights

    def _get_criterion(self) -> CriterionFactory:
        validation.check_choice("criterion", self.criterion, CLASS_CRITERIA)
        return partial(CLASS_CRITERIA[self.criterion], class_count=self.n_classes_)

    def predict_proba(self, X: Data) -> Array:
        """The proportion of each class in each row's leaf."""
        leaves = self.apply(X)
        return self.tree_.value.take(leaves, axis=0)

    def predict(self, X: Data) -> Array:
        """The most frequent class in each row's leaf. A tie goes to the first in `classes_`."""
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(MultiOutputMixin, RegressorMixin, DecisionTree):
    """A tree whose leaves predict a mean, split to reduce variance ("squared_error", or "variance").

    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [6], [8]], [1.0, 3.0, 10.0, 12.0])
    >>> tree.predict([[0], [7]]).tolist()
    [2.0, 11.0]
    """

    criterion: str = "squared_error"

    def check_data(self, X: Data, y: Data, sample_weight: Data) -> tuple[Data, Array, Array]:
        X, y = validation.check_regression_data(self, X, y, accept_sparse="csr", multi_output=True)
        targets = to_dense(y).reshape(X.shape[0], -1).T
        self.n_outputs_ = len(targets)
        return X, targets, validation.check_sample_weight(sample_weight, X.shape[0])

    def _get_criterion(self) -> CriterionFactory:
        validation.check_choice("criterion", self.criterion, ["squared_error", "variance"])
        return Variance

    def predict(self, X: Data) -> Array:
        """The mean target in each row's leaf."""
        leaves = self.apply(X)
        return squeeze_outputs(self.tree_.value.take(leaves, axis=0))
