"""The split search for sparse data, such as word counts, at a cost that depends only on the nonzero elements.

Zeros are never visited: the statistics of a feature's zero bin are the node's totals minus those of its other bins.
"""

import numpy as np

from autograd_lite_models.trees.binning import SparseColumns
from autograd_lite_models.trees.split_search import Bins, Splits, SplitSearch
from autograd_lite_models.trees.tree import NO_FEATURE
from autograd_lite_models.utils.arrays import Array

MAX_CANDIDATES = 10  # a node may search thousands of features, and records only this many of the best


class SparseSplitSearch(SplitSearch[SparseColumns]):
    def find_splits(self, nodes: Array, max_features: int, rng: np.random.Generator | None) -> Splits:
        """The features are shuffled once, and each node takes a cyclic range of them from a random start."""
        feature_count = self.columns.feature_count
        positions = np.arange(feature_count) if rng is None else rng.permutation(feature_count)
        starts = np.zeros_like(nodes) if rng is None else rng.integers(feature_count, size=len(nodes))
        positions, starts = positions.astype(np.int32), starts.astype(np.int32)  # halves the memory traffic
        shape = (MAX_CANDIDATES, len(nodes))
        splits = Splits(np.full(shape, NO_FEATURE), np.full(shape, -np.inf), *np.zeros((2, *shape), np.intp))
        unsplit = np.arange(len(nodes))
        while len(unsplit):
            samples, unsplit_index = self.select_samples(nodes[unsplit])
            samples, node_index = np.arange(len(self.row))[samples], unsplit[unsplit_index]
            matrix = self.columns.relative_ranks[self.row[samples]]
            draw_order = positions.take(matrix.indices) - starts[node_index].repeat(np.diff(matrix.indptr))
            draw_order += np.int32(feature_count) * (draw_order < 0)
            if len(drawn := np.flatnonzero(draw_order < max_features)):
                counts = np.diff(drawn.searchsorted(matrix.indptr))
                pair_keys = node_index.repeat(counts) * feature_count + draw_order[drawn]
                pairs, first, segments = np.unique(pair_keys, return_index=True, return_inverse=True)
                node_index, features = pairs // feature_count, matrix.indices[drawn[first]]
                ranks = matrix.data[drawn]
                bins = self._bin_elements(nodes[node_index], features, segments, samples.repeat(counts), ranks)
                _store_best_splits(splits, node_index, Splits(features, *self.scan_bins(bins, nodes[node_index])))
            unsplit = unsplit[splits.gain[0, unsplit] == -np.inf] if max_features < feature_count else unsplit[:0]
            max_features *= 3
        return splits

    def _bin_elements(self, nodes: Array, features: Array, segments: Array, samples: Array, ranks: Array) -> Bins:
        """`nodes` and `features` are by segment. `segments`, `samples` and relative `ranks` are by nonzero element."""
        rank_count = self.columns.max_rank_count
        zero_keys = np.arange(len(nodes)) * rank_count + self.columns.zero_ranks[features]
        keys, bins = np.unique(zero_keys[segments] + ranks, return_inverse=True)
        sums = self.criterion.build_histogram(samples, bins[None], len(keys))

        zero_sums = self.criterion.totals[:, nodes] - [np.bincount(keys // rank_count, row) for row in sums]
        zero_counts = np.bincount(self.node)[nodes] - np.bincount(segments)
        keys, counts = np.append(keys, zero_keys), np.append(np.bincount(bins), zero_counts)
        order = keys.argsort(kind="stable")  # merges two sorted lists
        order = order[counts[order] > 0]
        sums = np.hstack([sums, zero_sums]).take(order, axis=1)
        return Bins(keys[order], rank_count, sums, counts[order] if self.min_samples_leaf > 1 else None)


def _store_best_splits(splits: Splits, node_index: Array, candidates: Splits) -> None:
    """Write each node's best `candidates` into its column of `splits`. `node_index` is sorted."""
    rounded_gain = (np.maximum(candidates.gain, -1) * 1e9).round().astype(np.int64)
    order = ((node_index << 40) - rounded_gain).argsort(kind="stable")  # by node, then by descending gain
    counts = np.bincount(node_index)
    position = np.arange(len(order)) - (counts.cumsum() - counts)[node_index]
    is_stored = position < MAX_CANDIDATES
    for field, values in zip(splits, candidates, strict=True):
        field[position[is_stored], node_index[is_stored]] = values[order[is_stored]]
