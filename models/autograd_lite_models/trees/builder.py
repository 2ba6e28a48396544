"""The tree builder, which serves single trees, bagging, forests, AdaBoost and gradient boosting.

A textbook grows a tree recursively, one node at a time. This grows the same tree one level at a time, and several
trees together, so that each NumPy call processes many samples and no recursion limit applies.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from autograd_lite_models.trees.binning import BLOCK_SIZE, RankedColumns, SparseColumns
from autograd_lite_models.trees.impurity import CriterionFactory
from autograd_lite_models.trees.sparse_split_search import SparseSplitSearch
from autograd_lite_models.trees.split_search import GAIN_TOLERANCE, DenseSplitSearch, Splits, SplitSearch
from autograd_lite_models.trees.tree import LEAF, CandidateSplits, Tree
from autograd_lite_models.utils.arrays import Array


@dataclass(frozen=True)
class GrowthLimits:
    """The stopping rules, and the number of features that a node searches."""

    max_depth: float
    min_samples_split: int
    min_samples_leaf: int
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: int
    max_candidate_depth: float  # nodes above this depth record the best split on every feature that they searched


class NodeRecords(NamedTuple):
    """The nodes of one level, in all trees. All fields but the first are fields of `Tree`."""

    tree_index: Array
    depth: Array
    value: Array
    impurity: Array
    n_node_samples: Array
    weighted_n_node_samples: Array


class SplitRecords(NamedTuple):
    """For each node that was split: its chosen split, or a row of all its candidates."""

    node: Array  # numbered through all levels
    feature: Array
    gain: Array
    left_rank: Array
    right_rank: Array


def batch_trees(tree_count: int, row_count: int) -> list[slice]:
    """The trees to grow together: many if the rows are few, and one at a time if they are many."""
    return list(gen_batches(tree_count, max(1, BLOCK_SIZE // row_count)))


def grow_trees(
    columns: RankedColumns,
    y: Array,
    weights: Array,
    make_criterion: CriterionFactory,
    limits: GrowthLimits,
    rng: np.random.Generator | None,
) -> list[Tree]:
    """Grow a tree for each row of `weights` (trees × rows). `y` is trees × rows, or outputs × trees × rows.

    `rng` breaks ties between features. Without it, the first feature wins.
    """
    samples: Array | slice = np.flatnonzero(weights > 0)
    node, row = np.divmod(samples, columns.row_count)  # tree t's root is node t of level 0
    y, weight = y.reshape(*y.shape[:-2], -1)[..., samples], weights.ravel()[samples]
    tree_index, root_weight = np.arange(len(weights)), weights.sum(axis=1)
    search_class: type[SplitSearch] = SparseSplitSearch if isinstance(columns, SparseColumns) else DenseSplitSearch  # type: ignore[type-arg]
    levels: list[NodeRecords] = []
    chosen_splits: list[SplitRecords] = []
    candidate_splits: list[SplitRecords] = []
    node_offset = 0  # the number of nodes in earlier levels
    while node_count := len(tree_index):
        depth = len(levels)
        sample_count, node_weight = np.bincount(node, minlength=node_count), np.bincount(node, weight, node_count)
        criterion = make_criterion(y, node, weight / node_weight.take(node), node_count)
        depths = np.full(node_count, depth)
        levels.append(NodeRecords(tree_index, depths, criterion.value.T, criterion.impurity, sample_count, node_weight))
        has_enough_samples = sample_count >= max(limits.min_samples_split, 2 * limits.min_samples_leaf)
        splittable = np.flatnonzero(has_enough_samples & (criterion.impurity > 0))
        if depth >= limits.max_depth or not len(splittable):
            break

        # Find each node's best split, and keep those that decrease the tree's impurity enough.
        fraction = node_weight / root_weight[tree_index]
        min_child_weight = limits.min_weight_fraction_leaf / fraction if limits.min_weight_fraction_leaf else None
        search = search_class(columns, row, node, criterion, limits.min_samples_leaf, min_child_weight)
        splits = search.find_splits(splittable, limits.max_features, rng)
        best = _choose_best_splits(splits, rng)
        gain = np.where(abs(splits.gain) < GAIN_TOLERANCE, 0.0, splits.gain) * criterion.gain_scale[splittable]
        splits = splits._replace(gain=gain)
        is_split = gain.take(best) * fraction[splittable] >= limits.min_impurity_decrease * (1 - GAIN_TOLERANCE)
        parents, best = splittable[is_split], best[is_split]
        chosen = SplitRecords(node_offset + parents, *(field.take(best) for field in splits))
        chosen_splits.append(chosen)
        if depth < limits.max_candidate_depth:
            candidate_splits.append(SplitRecords(chosen.node, *(field.T[is_split] for field in splits)))

        # Partition the samples: the children of the k-th parent are nodes 2k and 2k + 1 of the next level.
        samples, parent = search.select_samples(parents)
        row, y, weight = row[samples], y[..., samples], weight[samples]
        goes_right = columns.get_ranks(chosen.feature.take(parent), row) > chosen.left_rank.take(parent)
        node, tree_index = 2 * parent + goes_right, tree_index[parents].repeat(2)
        node_offset += node_count
    return _assemble_trees(columns, levels, chosen_splits, candidate_splits)


def _choose_best_splits(splits: Splits, rng: np.random.Generator | None) -> Array:
    """For each node, the flat index in the fields of `splits` of the split with the highest gain."""
    is_best = splits.gain >= splits.gain.max(axis=0) - GAIN_TOLERANCE
    rows = (is_best if rng is None else is_best * (1 + rng.random(is_best.shape))).argmax(axis=0)
    return np.asarray(rows * len(rows) + np.arange(len(rows)))


def _assemble_trees(
    columns: RankedColumns, levels: list[NodeRecords], chosen: list[SplitRecords], candidates: list[SplitRecords]
) -> list[Tree]:
    """Convert ranks to thresholds, and regroup the nodes from levels into trees."""
    nodes, tree_count = _concatenate_records(levels), len(levels[0].tree_index)
    node_count = len(nodes.tree_index)
    feature, threshold, gain = np.full(node_count, LEAF), np.full(node_count, np.nan), np.zeros(node_count)
    tables = [list(np.empty((3, 0, 0)))] * tree_count
    if chosen:
        splits = _concatenate_records(chosen)
        feature[splits.node], gain[splits.node] = splits.feature, splits.gain
        threshold[splits.node] = columns.compute_thresholds(splits.feature, splits.left_rank, splits.right_rank)
        splits = _concatenate_records(candidates)
        thresholds = columns.compute_thresholds(splits.feature, splits.left_rank, splits.right_rank)
        tables = _group_by_tree(nodes.tree_index[splits.node], tree_count, splits.feature, thresholds, splits.gain)
    groups = _group_by_tree(nodes.tree_index, tree_count, feature, threshold, gain, *nodes[1:])
    return [Tree(CandidateSplits(*table), *arrays) for table, arrays in zip(tables, groups, strict=True)]


def _concatenate_records[Records: (NodeRecords, SplitRecords)](records: list[Records]) -> Records:
    return type(records[0])(*map(np.concatenate, zip(*records, strict=True)))


def _group_by_tree(tree_index: Array, tree_count: int, *arrays: Array) -> list[list[Array]]:
    if tree_count == 1:
        return [list(arrays)]
    groups = np.split(tree_index.argsort(kind="stable"), np.bincount(tree_index, minlength=tree_count).cumsum()[:-1])
    return [[array[group] for array in arrays] for group in groups]
