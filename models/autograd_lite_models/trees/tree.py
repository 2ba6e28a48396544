"""A fitted tree as flat arrays, and the vectorized traversal that finds each row's leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import NamedTuple

import numpy as np
from scipy import sparse

from autograd_lite_models.trees.binning import BLOCK_SIZE
from autograd_lite_models.utils.arrays import Array, Data, to_dense

LEAF = -1
NO_FEATURE = -1  # pads the candidates of a node that had few features to search
LEVELS_PER_PASS = 5  # how far rows descend before those that have reached a leaf are removed


class CandidateSplits(NamedTuple):
    """The best split on each feature that the builder searched. Each field is nodes × features."""

    feature: Array
    threshold: Array
    gain: Array  # −∞ where the feature could not split the node


@dataclass
class Tree:
    """Arrays indexed by node, in breadth-first order from the root, 0. A row goes left if feature ≤ threshold."""

    candidates: CandidateSplits  # has a row for each of the first nodes in `splits`
    feature: Array  # LEAF at a leaf
    threshold: Array
    gain: Array
    depth: Array
    value: Array  # nodes × outputs: the proportion of each class, or the predicted numbers
    impurity: Array
    n_node_samples: Array
    weighted_n_node_samples: Array
    children_left: Array = field(init=False)  # LEAF at a leaf. The right child is the next node

    def __post_init__(self) -> None:
        is_split = self.feature != LEAF
        self.children_left = np.where(is_split, 2 * is_split.cumsum() - 1, LEAF)

    @property
    def children_right(self) -> Array:
        return np.where(self.children_left == LEAF, LEAF, self.children_left + 1)

    @property
    def splits(self) -> Array:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.children_left != LEAF)

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        return int(self.depth[-1])

    @property
    def weighted_gain(self) -> Array:
        """Each node's gain times its fraction of the root's weight: its decrease of the tree's impurity."""
        return np.asarray(self.gain * self.weighted_n_node_samples / self.weighted_n_node_samples[0])

    def group_splits_by_level(self) -> list[Array]:
        splits = self.splits
        return np.split(splits, np.flatnonzero(np.diff(self.depth[splits])) + 1)

    def sum_gain_by_feature(self, feature_count: int) -> Array:
        splits = self.splits
        return np.bincount(self.feature[splits], self.weighted_gain[splits], feature_count).astype(np.float64)

    def find_decision_path(self, x: Array) -> list[int]:
        """The nodes that the row `x` visits, from the root to its leaf."""
        path = [0]
        while (left := self.children_left[node := path[-1]]) != LEAF:
            path.append(int(left + (x[self.feature[node]] > self.threshold[node])))
        return path


def normalize_by_sum(totals: Array) -> Array:
    """`totals` scaled to sum to 1, unless all are 0."""
    return np.asarray(totals / (totals.sum() or 1))


def find_leaves(trees: Sequence[Tree], X: Data) -> Iterator[Array]:
    """For each tree in turn, the leaf that each row of X reaches.

    If the rows are few or the trees are small, several trees are concatenated and traversed together.
    """
    row_count, max_pairs = X.shape[0], BLOCK_SIZE // 4
    batch_size = max(1, max_pairs // row_count, min(16, max_pairs // trees[0].node_count))
    for batch in batched(trees, batch_size, strict=False):
        sizes = np.array([tree.node_count for tree in batch])
        roots = sizes.cumsum() - sizes
        feature = np.concatenate([tree.feature for tree in batch])
        threshold = np.concatenate([tree.threshold for tree in batch])
        left = np.concatenate([tree.children_left for tree in batch]) + roots.repeat(sizes)
        left = np.where(feature == LEAF, np.arange(len(left)), left)
        level_count = min(LEVELS_PER_PASS, max(tree.max_depth for tree in batch))
        table = X
        if sparse.issparse(X):  # densify only the columns that the trees use
            used = np.union1d(feature[feature != LEAF], [0])
            table, feature = X[:, used], np.where(feature == LEAF, LEAF, used.searchsorted(feature))
        step = max(1, min(max_pairs // len(batch), 64 * BLOCK_SIZE // table.shape[1]))
        blocks = (np.ascontiguousarray(to_dense(table[start : start + step])) for start in range(0, row_count, step))
        leaves = np.hstack([_traverse_trees(block, roots, left, feature, threshold, level_count) for block in blocks])
        yield from leaves - roots[:, None]


def _traverse_trees(X: Array, roots: Array, left: Array, feature: Array, threshold: Array, level_count: int) -> Array:
    """Trees × rows. A row stays at a leaf, because its `left` is itself and no value exceeds its threshold, NaN."""
    node = roots.repeat(len(X))
    leaves, pair_index = np.empty_like(node), np.arange(len(node))
    row_offset = np.tile(np.arange(0, X.size, X.shape[1]), len(roots))
    while len(node):
        for _ in range(level_count):
            node = left.take(node) + (X.take(row_offset + feature.take(node)) > threshold.take(node))
        leaves[pair_index] = node
        active = np.flatnonzero(feature.take(node) != LEAF)
        node, pair_index, row_offset = node.take(active), pair_index.take(active), row_offset.take(active)
    return leaves.reshape(len(roots), len(X))
