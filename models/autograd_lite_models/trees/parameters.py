"""The hyperparameters that every tree model has, and their validation."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from autograd_lite_models.trees.builder import GrowthLimits
from autograd_lite_models.utils.validation import check_choice, check_number, resolve_count


@dataclass(kw_only=True, eq=False, repr=False)
class TreeParameters:
    """The parameters mean what they do in scikit-learn. A subclass adds fields, or overrides defaults."""

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    random_state: Any = None

    def _make_limits(self, row_count: int, feature_count: int, max_candidate_depth: float) -> GrowthLimits:
        max_depth = math.inf
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, integer=True)
            max_depth = self.max_depth
        if self.max_leaf_nodes is not None:
            check_number("max_leaf_nodes", self.max_leaf_nodes, 2, integer=True)
            max_depth = min(max_depth, self.max_leaf_nodes - 1)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        check_number("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0, 0.5)
        check_number("ccp_alpha", self.ccp_alpha, 0)
        return GrowthLimits(
            max_depth=max_depth,
            min_samples_split=_resolve_row_count("min_samples_split", self.min_samples_split, 2, row_count),
            min_samples_leaf=_resolve_row_count("min_samples_leaf", self.min_samples_leaf, 1, row_count),
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            max_features=_resolve_max_features(self.max_features, feature_count),
            max_candidate_depth=max_candidate_depth,
        )


def _resolve_row_count(name: str, value: Any, minimum: int, row_count: int) -> int:
    """An integer is a count, and a float is a fraction of `row_count`, rounded up."""
    if isinstance(value, Integral):
        check_number(name, value, minimum, integer=True)
        return int(value)
    check_number(name, value, 0, 1, exclusive=True)
    return math.ceil(float(value) * row_count)


def _resolve_max_features(value: float | str | None, feature_count: int) -> int:
    if value is not None and not isinstance(value, str):
        return resolve_count("max_features", value, feature_count)
    counts = {None: feature_count, "sqrt": math.isqrt(feature_count), "log2": max(1, int(math.log2(feature_count)))}
    check_choice("max_features", value, counts)
    return counts[value]
