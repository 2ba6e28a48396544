"""The best threshold of each feature in each node, with no Python loop over samples or nodes.

For one feature in one node, the method is the textbook's: order the samples by that feature, and a cumulative sum of
their statistics gives the left child of every threshold. Here each (feature, node) pair is one *segment* of a long
array, so that one cumulative sum serves all pairs. A sample's *key* is `segment * rank_count + rank`.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autograd_lite_models.trees.binning import BLOCK_SIZE, DenseColumns, RankedColumns
from autograd_lite_models.trees.impurity import Criterion
from autograd_lite_models.utils.arrays import Array

GAIN_TOLERANCE = 1e-10  # gains this close differ only by rounding error, and count as a tie


class Splits(NamedTuple):
    """Each field has a row for each candidate feature and a column for each node."""

    feature: Array
    gain: Array  # −∞ where the feature cannot split the node
    left_rank: Array  # the highest rank that goes left
    right_rank: Array  # the lowest rank that goes right


class Bins(NamedTuple):
    """Nonempty groups of samples, in ascending order of key. Adjacent bins may have the same key."""

    keys: Array
    rank_count: int
    sums: Array  # statistics × bins
    sample_counts: Array | None  # needed only if min_samples_leaf > 1


@dataclass
class SplitSearch[Columns: RankedColumns]:
    """The search in one level of nodes. A *sample* is one row of X in one tree."""

    columns: Columns
    row: Array  # by sample
    node: Array  # by sample
    criterion: Criterion
    min_samples_leaf: int
    min_child_weight: Array | None  # by node, as a fraction of that node's weight

    def find_splits(self, nodes: Array, max_features: int, rng: np.random.Generator | None) -> Splits:
        """The best split on each of `max_features` random features. A node that none can split draws more."""
        raise NotImplementedError

    def scan_bins(self, bins: Bins, nodes: Array) -> tuple[Array, Array, Array]:
        """The gain, left rank and right rank of the best split in each segment. The segments cycle through `nodes`."""
        segment_count = bins.keys[-1] // bins.rank_count + 1
        nodes = nodes.take(np.arange(segment_count) % len(nodes))
        base_keys = np.arange(segment_count + 1) * bins.rank_count
        bounds = bins.keys.searchsorted(base_keys)
        first, last, lengths = bounds[:-1], bounds[1:] - 1, bounds[1:] - bounds[:-1]
        node = nodes.repeat(lengths)

        # Candidate i sends bins up to i left. Cancelling each segment's total in its last bin keeps the cumulative
        # sum small, so that rounding error does not grow with the number of segments.
        bins.sums[:, last] -= self.criterion.totals.take(nodes, axis=1)
        left_sums = _accumulate_by_segment(bins.sums, first, lengths)
        left_weight = self.criterion.get_weight(left_sums)
        gain = self.criterion.compute_gain(left_sums, left_weight, node)
        gain[last] = -np.inf  # the right child would be empty
        gain[:-1][bins.keys[:-1] == bins.keys[1:]] = -np.inf  # no threshold separates equal values
        if self.min_child_weight is not None:
            gain[np.minimum(left_weight, 1 - left_weight) < self.min_child_weight[node] - GAIN_TOLERANCE] = -np.inf
        if bins.sample_counts is not None:
            left_count = _accumulate_by_segment(bins.sample_counts, first, lengths)
            right_count = left_count[last].repeat(lengths) - left_count
            gain[np.minimum(left_count, right_count) < self.min_samples_leaf] = -np.inf

        maxima = np.flatnonzero(gain >= (np.maximum.reduceat(gain, first) - GAIN_TOLERANCE).repeat(lengths))
        best = maxima[maxima.searchsorted(first)]  # a tie goes to the lowest threshold
        return gain[best], bins.keys[best] - base_keys[:-1], bins.keys[np.minimum(best + 1, last)] - base_keys[:-1]

    def select_samples(self, nodes: Array) -> tuple[Array | slice, Array]:
        """The samples that are in the sorted `nodes`, and the index in `nodes` of each one's node."""
        node_count = len(self.criterion.impurity)
        if len(nodes) == node_count:
            return slice(None), self.node
        index_by_node = np.full(node_count, -1)
        index_by_node[nodes] = np.arange(len(nodes))
        node_index = index_by_node.take(self.node)
        samples = np.flatnonzero(node_index >= 0)
        return samples, node_index.take(samples)


def _accumulate_by_segment(values: Array, first: Array, lengths: Array) -> Array:
    """The cumulative sum along the last axis, restarted at each index in `first`. It overwrites `values`."""
    values.cumsum(axis=-1, out=values)
    offsets = values.take(first - 1, axis=-1)
    offsets[..., 0] = 0
    values -= offsets.repeat(lengths, axis=-1)
    return values


class DenseSplitSearch(SplitSearch[DenseColumns]):
    def find_splits(self, nodes: Array, max_features: int, rng: np.random.Generator | None) -> Splits:
        feature_count = self.columns.feature_count
        if rng is None or max_features == feature_count:
            return self._search_features(nodes, np.arange(feature_count)[:, None].repeat(len(nodes), axis=1), True)
        shuffled = rng.random((len(nodes), feature_count)).argsort(axis=1).T
        splits = self._search_features(nodes, shuffled[:max_features])
        start = max_features
        while start < feature_count and len(unsplit := np.flatnonzero(splits.gain.max(axis=0) == -np.inf)):
            # Double the number of features drawn, and keep the first `max_features` that can split the node.
            extra = self._search_features(nodes[unsplit], shuffled[start : 2 * start, unsplit])
            selected = np.isneginf(extra.gain).argsort(axis=0, kind="stable")[:max_features]
            for field, replacement in zip(splits, extra, strict=True):
                field[: len(selected), unsplit] = np.take_along_axis(replacement, selected, axis=0)
            start *= 2
        return splits

    def _search_features(self, nodes: Array, features: Array, has_all_features: bool = False) -> Splits:
        """Search the features `features[:, k]` in `nodes[k]`."""
        samples, node_index = self.select_samples(nodes)
        if has_all_features and self._should_use_product(len(nodes), len(node_index)):
            blocks: Iterable[Bins] = [self._bin_by_product(samples, node_index, len(nodes))]
        else:
            blocks = self._bin_by_key(samples, node_index, features, has_all_features)
        fields = zip(*(self.scan_bins(bins, nodes) for bins in blocks), strict=True)
        return Splits(features, *(np.concatenate(field).reshape(features.shape) for field in fields))

    def _bin_by_key(
        self, samples: Array | slice, node_index: Array, features: Array, has_all_features: bool
    ) -> Iterator[Bins]:
        """The bins of a few rows of `features` at a time."""
        columns, rows, needs_counts = self.columns, self.row[samples], self.min_samples_leaf > 1
        bins_per_feature = min(len(rows), features.shape[1] * columns.max_rank_count)
        step = max(1, BLOCK_SIZE // max(len(rows), bins_per_feature * len(self.criterion.totals)))
        statistics = None
        for start in range(0, len(features), step):
            block = features[start : start + step]
            if has_all_features:
                ranks = columns.ranks[start : start + step].take(rows, axis=1)
            else:
                ranks = columns.get_ranks(block.take(node_index, axis=1), rows)
            rank_count = int(columns.rank_counts[block].max())
            key_count = block.size * rank_count
            keys = np.arange(0, key_count, rank_count).reshape(block.shape).take(node_index, axis=1) + ranks
            if key_count > 2 * keys.size:  # a histogram would be mostly empty, so sort, with one bin per sample
                keys, order = sort_with_indices(keys, key_count)
                statistics = self.criterion.statistics[:, samples] if statistics is None else statistics
                counts = np.ones(keys.size, np.intp) if needs_counts else None
                yield Bins(keys.ravel(), rank_count, statistics.take(order.ravel(), axis=1), counts)
            else:
                sums = self.criterion.build_histogram(samples, keys, key_count)
                counts = np.bincount(keys.ravel()) if needs_counts else None
                yield self._drop_empty_bins(rank_count, sums, counts)

    def _drop_empty_bins(self, rank_count: int, sums: Array, counts: Array | None) -> Bins:
        keys = np.flatnonzero(self.criterion.get_weight(sums) > 0)
        return Bins(keys, rank_count, sums.take(keys, axis=1), None if counts is None else counts[keys])

    def _should_use_product(self, node_count: int, sample_count: int) -> bool:
        """Whether nodes and ranks are few, and X is neither tiny nor too large to copy."""
        columns, width = self.columns, node_count * len(self.criterion.totals)
        is_narrow = width * columns.row_count <= 16 * sample_count and width * columns.max_rank_count <= sample_count
        return is_narrow and BLOCK_SIZE // 8 < columns.ranks.size <= 512 * BLOCK_SIZE

    def _bin_by_product(self, samples: Array | slice, node_index: Array, node_count: int) -> Bins:
        """A faster histogram for the shallow trees of boosting: the one-hot ranks times the statistics of each row."""
        columns, needs_counts = self.columns, self.min_samples_leaf > 1
        cells, cell_count = self.row[samples] * node_count + node_index, columns.row_count * node_count
        table = self.criterion.build_histogram(samples, cells[None], cell_count)
        if needs_counts:
            table = np.vstack([table, np.bincount(cells, minlength=cell_count)])
        products = columns.sum_by_rank(table.T.reshape(columns.row_count, -1))
        products = products.reshape(columns.feature_count, -1, node_count, len(table)).transpose(3, 0, 2, 1)
        sums = products.reshape(len(table), -1)  # statistics × (features, nodes, ranks), which is the order of the keys
        return self._drop_empty_bins(columns.max_rank_count, *((sums[:-1], sums[-1]) if needs_counts else (sums, None)))


def sort_with_indices(keys: Array, key_count: int) -> tuple[Array, Array]:
    """`np.sort` and `np.argsort` of each row. With each index in its key's low bits, one fast sort gives both."""
    index_bits = keys.shape[-1].bit_length()
    if key_count.bit_length() + index_bits > 63:
        return np.sort(keys), keys.argsort()
    packed = keys << index_bits | np.arange(keys.shape[-1])
    packed.sort()
    return packed >> index_bits, packed & (1 << index_bits) - 1
