"""Fitting an ensemble's members, which may be any estimator, and predicting with them.

This package's own trees bypass `fit` and `predict`: X is validated and ranked once for all of them, and they are
grown and traversed together.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from autograd_lite_models.estimator import Estimator
from autograd_lite_models.trees.binning import rank_columns
from autograd_lite_models.trees.estimators import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from autograd_lite_models.trees.tree import find_leaves
from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import check_one_row


class Ensemble(Estimator):
    """An estimator whose `estimators_` are fitted copies of one template."""

    def _make_template(self) -> Any:
        raise NotImplementedError

    def _make_tree[T: DecisionTree](self, tree_class: type[T]) -> T:
        """A tree with this ensemble's value of each parameter that both have."""
        names = tree_class().get_params().keys() & self.get_params().keys() - {"class_weight", "random_state"}
        return tree_class(**{name: getattr(self, name) for name in names})

    def _get_validation_options(self) -> dict[str, Any]:
        """Any other member validates the values itself, because it may accept text or NaN."""
        if is_builtin_tree(self._make_template()):
            return {"dtype": np.float64, "accept_sparse": "csr"}
        return {"dtype": None, "ensure_all_finite": False, "accept_sparse": "csr"}

    def _check_row(self, x: Data) -> Array:
        return check_one_row(self, x, self._get_validation_options()["dtype"])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimators_")

    def __sklearn_tags__(self) -> Any:
        tags, member_tags = super().__sklearn_tags__(), get_tags(self._make_template()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = member_tags.sparse, member_tags.allow_nan
        return tags


def is_builtin_tree(estimator: Any) -> bool:
    """False for a user's subclass, which may override `fit` or `predict`."""
    return type(estimator) in (DecisionTreeClassifier, DecisionTreeRegressor)


class MemberTrainer:
    """Fits copies of `template` to the same X and y, each with its own sample weights."""

    def __init__(self, ensemble: Ensemble, template: Any, X: Data, y: Array, max_bins: int | None = None) -> None:
        self.template, self.X, self.y = clone(template), X, y
        self.accepts_weights = has_fit_parameter(template, "sample_weight")
        if is_builtin_tree(template):
            _, self.targets, self.class_weights = self.template.check_data(X, y, None)
            self.columns = rank_columns(X, max_bins)
            # Unseeded boosting breaks ties as a single tree does. Bagging benefits from random tie-breaking.
            is_unseeded = ensemble.random_state is None and template.max_features is None
            self.is_deterministic = is_unseeded and not hasattr(ensemble, "bootstrap")
            if hasattr(ensemble, "feature_names_in_"):
                self.template.feature_names_in_ = ensemble.feature_names_in_

    def fit_members(self, weights: Array, rng: np.random.Generator, features: Array | None = None) -> list[Any]:
        """Fit a member for each row of `weights`, on only the columns in its row of `features`, if given."""
        if is_builtin_tree(self.template) and features is None:
            return self.grow_trees(self.targets[..., None, :], weights * self.class_weights, rng)
        subsets = (self.X if features is None else self.X[:, features[m]] for m in range(len(weights)))
        return [self._fit_member(X, row, rng) for X, row in zip(subsets, weights, strict=True)]

    def grow_trees(self, targets: Array, weights: Array, rng: np.random.Generator) -> list[Any]:
        """Fit a tree for each row of `weights`. `targets` is in the builder's form."""
        return list(self.template.grow_copies(self.columns, targets, weights, None if self.is_deterministic else rng))

    def _fit_member(self, X: Data, weights: Array, rng: np.random.Generator) -> Any:
        member = clone(self.template)
        seed_names = [name for name in member.get_params() if name.split("__")[-1] == "random_state"]
        member.set_params(**{name: int(rng.integers(2**31)) for name in seed_names})
        if self.accepts_weights:
            return member.fit(X, self.y, sample_weight=weights)
        if (weights % 1).any():
            raise ValueError(f"{type(member).__name__}.fit takes no sample_weight. Omit sample_weight.")
        rows = np.arange(len(weights)).repeat(weights.astype(np.intp))
        return member.fit(X[rows], self.y[rows])


def predict_members(members: Sequence[Any], X: Data, classes: Array | None, soft: bool = True) -> Iterator[Array]:
    """Each member's output, rows × outputs: its predicted numbers, or its probability of each of `classes`.

    With `soft=False`, or without `predict_proba`, a classifier gives a one-hot vote for its predicted class.
    """
    if is_builtin_tree(members[0]):
        trees = [member.tree_ for member in members]
        for tree, leaves in zip(trees, find_leaves(trees, X), strict=True):
            value = tree.value if soft else np.eye(tree.value.shape[1])[tree.value.argmax(axis=1)]
            yield value.take(leaves, axis=0)
        return
    for member in members:
        if classes is None:
            yield np.reshape(member.predict(X), (X.shape[0], -1))
        elif soft and hasattr(member, "predict_proba"):
            probabilities = np.zeros((X.shape[0], len(classes)))  # the member's sample may have lacked a class
            probabilities[:, classes.searchsorted(member.classes_)] = member.predict_proba(X)
            yield probabilities
        else:
            yield (member.predict(X)[:, None] == classes).astype(np.float64)
