"""The impurity of a node's targets, and the gain of a split.

    entropy = −Σ p log₂ p        gini = 1 − Σ p²        variance = mean of (y − ȳ)²

A split's gain is the node's impurity minus the weighted mean impurity of its children. It depends only on a few sums
over the left child's samples, called *statistics* here, so a cumulative sum gives the gain of every threshold.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from autograd_lite_models.utils.arrays import Array, Data
from autograd_lite_models.utils.validation import accepts_tensors, check_choice

MIN_DENOMINATOR = 1e-12


class Criterion:
    """The targets of all nodes in one level. Sample i is in `node[i]`, whose samples' `weights` sum to 1."""

    value: Array  # outputs × nodes: each node's prediction
    impurity: Array
    gain_scale: Array  # the result of `compute_gain` times this is in the units of `impurity`
    statistics: Array  # statistics × samples
    totals: Array  # statistics × nodes: the sums over each node's samples

    def build_histogram(self, samples: Array | slice, bins: Array, bin_count: int) -> Array:
        """Statistics × bins: the sums over each bin. Each row of `bins` assigns each of `samples` to a bin."""
        statistics = np.tile(self.statistics[:, samples], len(bins))
        return np.array([np.bincount(bins.ravel(), statistic, bin_count) for statistic in statistics])

    def get_weight(self, sums: Array) -> Array:
        """The total weight of the samples behind each column of summed statistics."""
        raise NotImplementedError

    def compute_gain(self, left_sums: Array, left_weight: Array, nodes: Array) -> Array:
        """The gain of a split of each of `nodes`, from the statistics and the weight of its left child."""
        raise NotImplementedError


class ClassCriterion(Criterion):
    """The statistics are the weight of each class."""

    def __init__(self, y: Array, node: Array, weights: Array, node_count: int, class_count: int) -> None:
        self.y, self.weights, self.class_count = y, weights, class_count
        sums = np.bincount(y * node_count + node, weights, class_count * node_count).reshape(class_count, node_count)
        self.value = self.totals = sums / sums.sum(axis=0)
        self.impurity, self.gain_scale = self.compute_impurity(self.value), np.ones(node_count)

    def compute_impurity(self, p: Array) -> Array:
        raise NotImplementedError

    @cached_property
    def statistics(self) -> Array:  # type: ignore[override]
        return np.asarray((self.y == np.arange(self.class_count)[:, None]) * self.weights)

    def build_histogram(self, samples: Array | slice, bins: Array, bin_count: int) -> Array:
        """A sample adds only to its own class, so one pass serves all classes."""
        keys, weights = self.y[samples] * bin_count + bins, np.tile(self.weights[samples], len(bins))
        return np.bincount(keys.ravel(), weights, self.class_count * bin_count).reshape(-1, bin_count)

    def get_weight(self, sums: Array) -> Array:
        return np.asarray(sums.sum(axis=0))


class Gini(ClassCriterion):
    """Gini impurity is the variance of the one-hot labels, so its gain has the same form as that of `Variance`."""

    def compute_impurity(self, p: Array) -> Array:
        return np.asarray((p * (1 - p)).sum(axis=0))

    def compute_gain(self, left_sums: Array, left_weight: Array, nodes: Array) -> Array:
        return _compute_variance_reduction(self.totals.take(nodes, axis=1) * left_weight - left_sums, left_weight)


class Entropy(ClassCriterion):
    """Entropy in bits. Its gain is the information gain."""

    def compute_impurity(self, p: Array) -> Array:
        return np.asarray(0 - _compute_p_log_p(p).sum(axis=0))  # 0 − 0.0 is not −0.0

    def compute_gain(self, left_sums: Array, left_weight: Array, nodes: Array) -> Array:
        """A child of weight w, with weight s in each class, has weighted entropy w log w − Σ s log s."""
        right_sums = self.totals.take(nodes, axis=1) - left_sums
        left = _compute_p_log_p(left_weight) - _compute_p_log_p(left_sums).sum(axis=0)
        right = _compute_p_log_p(1 - left_weight) - _compute_p_log_p(right_sums).sum(axis=0)
        return np.asarray(self.impurity.take(nodes) - left - right)


class Variance(Criterion):
    """`y` is outputs × samples. The statistics are the weight, and each output's weighted deviation from its mean."""

    def __init__(self, y: Array, node: Array, weights: Array, node_count: int) -> None:
        # Subtracting one of the node's own targets gives equal targets a variance of exactly 0.
        origin = np.empty((len(y), node_count))
        origin[:, node] = y
        shifted = y - origin.take(node, axis=1)
        mean = np.array([np.bincount(node, output, node_count) for output in weights * shifted])
        deviation = shifted - mean.take(node, axis=1)
        weighted = weights * deviation
        self.value = origin + mean
        self.impurity = np.bincount(node, (weighted * deviation).sum(axis=0), node_count) / len(y)
        # Standardizing within each node keeps the rounding error of one node from dominating another's sums.
        self.gain_scale = np.where(self.impurity > 0, self.impurity, 1.0)
        self.statistics = np.vstack([weights, weighted / np.sqrt(self.gain_scale * len(y)).take(node)])
        self.totals = np.eye(len(self.statistics), 1).repeat(node_count, axis=1)

    def get_weight(self, sums: Array) -> Array:
        return np.asarray(sums[0])

    def compute_gain(self, left_sums: Array, left_weight: Array, nodes: Array) -> Array:
        return _compute_variance_reduction(left_sums[1:], left_weight)


def _compute_p_log_p(p: Array) -> Array:
    return np.asarray(p * np.log2(np.abs(p) + 1e-300))  # rounding can leave p just below 0


def _compute_variance_reduction(deviations: Array, weight: Array) -> Array:
    """‖s‖² / (w(1 − w)), where the left child has weight w and its weighted deviations sum to s."""
    squared_norms = np.einsum("kc,kc->c", deviations, deviations)
    return np.asarray(squared_norms / np.maximum((1 - weight) * weight, MIN_DENOMINATOR))


type CriterionFactory = Callable[[Array, Array, Array, int], Criterion]
CLASS_CRITERIA = {"gini": Gini, "entropy": Entropy, "log_loss": Entropy}


@accepts_tensors
def _compute_mean_impurity(y: Data, groups: Data, criterion: str) -> float:
    """The impurity of y within each group, weighted by the groups' sizes."""
    check_choice("criterion", criterion, [*CLASS_CRITERIA, "variance", "squared_error"])
    check_consistent_length(y, groups)
    if len(y) == 0:
        raise ValueError("y is empty, so it has no impurity.")
    group = _encode_labels(groups, "feature")
    sizes = np.bincount(group)
    nodes: Criterion
    if criterion in CLASS_CRITERIA:
        labels = _encode_labels(y, "y")
        nodes = CLASS_CRITERIA[criterion](labels, group, 1 / sizes[group], len(sizes), labels.max() + 1)
    else:
        targets = np.asarray_chkfinite(column_or_1d(y, dtype=np.float64))
        nodes = Variance(targets[None], group, 1 / sizes[group], len(sizes))
    return float(np.average(nodes.impurity, weights=sizes))


def _encode_labels(values: Data, name: str) -> Array:
    try:
        return np.asarray(np.unique(column_or_1d(values), return_inverse=True)[1])
    except TypeError:
        raise ValueError(f"{name} has missing values, or mixes text with numbers.") from None


def impurity(y: Data, criterion: str = "entropy") -> float:
    """The impurity of the targets: their "entropy" in bits, "gini" impurity or "variance".

    >>> round(impurity(["yes"] * 9 + ["no"] * 5), 4)
    0.9403
    """
    return _compute_mean_impurity(y, np.zeros(len(y)), criterion)


def information_gain(feature: Data, y: Data, criterion: str = "entropy") -> float:
    """The decrease in the impurity of y when the rows are split into one branch for each value of `feature`.

    For a threshold on a number, pass the comparison: `information_gain(age <= 30, y)`.

    >>> information_gain(["sun", "sun", "rain", "rain"], ["play", "play", "stay", "stay"])
    1.0
    """
    return max(0.0, impurity(y, criterion) - _compute_mean_impurity(y, feature, criterion))
