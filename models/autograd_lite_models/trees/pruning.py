"""Pruning a grown tree, to a number of leaves or by cost complexity."""

import heapq
from dataclasses import fields

import numpy as np

from autograd_lite_models.trees.tree import LEAF, CandidateSplits, Tree
from autograd_lite_models.utils.arrays import Array


def prune_to_leaf_count(tree: Tree, max_leaf_nodes: int) -> Tree:
    """The subtree grown by always splitting the leaf with the highest weighted gain, up to `max_leaf_nodes`."""
    gain, keeps_split = tree.weighted_gain, np.zeros(tree.node_count, dtype=bool)
    heap = [(-gain[0], 0)] if tree.node_count > 1 else []
    for _ in range(min(max_leaf_nodes, tree.n_leaves) - 1):
        _, node = heapq.heappop(heap)
        keeps_split[node] = True
        for child in (tree.children_left[node], tree.children_left[node] + 1):
            if tree.feature[child] != LEAF:
                heapq.heappush(heap, (-gain[child], child))
    return _extract_subtree(tree, keeps_split)


def prune_by_cost_complexity(tree: Tree, alpha: float) -> Tree:
    """The subtree that minimizes impurity + alpha × the number of leaves."""
    gain, net_gain = tree.weighted_gain, np.zeros(tree.node_count)
    for nodes in reversed(tree.group_splits_by_level()):
        left = tree.children_left[nodes]
        net_gain[nodes] = np.maximum(0, gain[nodes] - alpha + net_gain[left] + net_gain[left + 1])
    return _extract_subtree(tree, net_gain > 0)


def _extract_subtree(tree: Tree, keeps_split: Array) -> Tree:
    """Convert each node where `keeps_split` is False into a leaf, and remove its descendants."""
    is_reachable = np.arange(tree.node_count) == 0
    for nodes in tree.group_splits_by_level():
        left = tree.children_left[nodes]
        is_reachable[left] = is_reachable[left + 1] = is_reachable[nodes] & keeps_split[nodes]
    arrays = {f.name: getattr(tree, f.name)[is_reachable] for f in fields(tree) if f.init and f.name != "candidates"}
    for name, leaf_value in (("feature", LEAF), ("threshold", np.nan), ("gain", 0)):
        arrays[name][~keeps_split[is_reachable]] = leaf_value
    has_candidates = (is_reachable & keeps_split)[tree.splits[: len(tree.candidates.gain)]]
    return Tree(CandidateSplits(*(table[has_candidates] for table in tree.candidates)), **arrays)
