"""Feature values replaced by their ranks. A split depends only on their order, and ranks can index a histogram."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from autograd_lite_models.utils.arrays import Array, Data, to_dense

BLOCK_SIZE = 1 << 16  # elements processed at a time: few enough to stay in the CPU cache


def rank_columns(X: Data, max_bins: int | None = None) -> RankedColumns:
    """Rank each column of X. A sparse X that is small, or over 10% nonzero, is searched faster in dense form."""
    is_large_and_sparse = sparse.issparse(X) and X.shape[0] * X.shape[1] > max(4 * BLOCK_SIZE, 10 * X.nnz)
    return SparseColumns(X) if is_large_and_sparse else DenseColumns(X, max_bins)


class RankedColumns:
    """The base of dense and sparse ranks, which converts ranks back to thresholds."""

    def __init__(self, row_count: int, rank_counts: Array, minima: Array, maxima: Array) -> None:
        """`minima` and `maxima` bound the values of each rank of feature 0, then of feature 1, and so on."""
        self.row_count, self.feature_count, self.rank_counts = row_count, len(rank_counts), rank_counts
        self.max_rank_count = int(rank_counts.max())
        self._offsets, self._minima, self._maxima = rank_counts.cumsum() - rank_counts, minima, maxima

    def get_ranks(self, features: Array, rows: Array) -> Array:
        raise NotImplementedError

    def compute_thresholds(self, features: Array, left_ranks: Array, right_ranks: Array) -> Array:
        """The midpoint between two ranks of each feature."""
        low = self._maxima[self._offsets[features] + left_ranks]
        high = self._minima[self._offsets[features] + right_ranks]
        midpoint = low / 2 + high / 2
        # The midpoint of 0.1 and 0.7 must be 0.4 and not the float below it, or a value of 0.4 would go right.
        rounded = midpoint.clip(-1e9, 1e9).round(9)
        midpoint = np.where(abs(rounded - midpoint) <= 1e-15 * abs(midpoint), rounded, midpoint)
        is_between = (low <= midpoint) & (midpoint < high)  # adjacent floats have no midpoint
        return np.asarray(np.where(is_between, midpoint, low))


class DenseColumns(RankedColumns):
    """`ranks[j, i]` is the number of distinct values of feature j that are less than `X[i, j]`.

    In a feature with more than `max_bins` distinct values, adjacent values share a rank.

    >>> columns = DenseColumns(np.array([[7.0], [1.0], [7.0], [3.0]]))
    >>> columns.ranks.tolist(), float(columns.compute_thresholds(np.array(0), np.array(1), np.array(2)))
    ([[2, 0, 2, 1]], 5.0)
    """

    def __init__(self, X: Data, max_bins: int | None = None) -> None:
        X = X.tocsc() if sparse.issparse(X) else X
        blocks = gen_batches(X.shape[1], max(1, BLOCK_SIZE // X.shape[0]))
        ranked = [_rank_features(np.ascontiguousarray(to_dense(X[:, block]).T), max_bins) for block in blocks]
        self.ranks, minima, maxima = map(np.concatenate, zip(*ranked, strict=True))
        super().__init__(X.shape[0], self.ranks.max(axis=1).astype(np.intp) + 1, minima, maxima)

    def get_ranks(self, features: Array, rows: Array) -> Array:
        return np.asarray(self.ranks.take(features * self.row_count + rows))

    def sum_by_rank(self, table: Array) -> Array:
        """Features × ranks × columns: the sum of the rows of `table` that have each rank in each feature."""
        one_hot, group_shape = self._joint_one_hot
        joint = (one_hot @ table).reshape(-1, *group_shape, table.shape[1])
        axes = range(1, joint.ndim - 1)
        marginals = np.stack([np.einsum(joint, range(joint.ndim), [0, axis, joint.ndim - 1]) for axis in axes], axis=1)
        return marginals.reshape(-1, self.max_rank_count, table.shape[1])[: self.feature_count]

    @cached_property
    def _joint_one_hot(self) -> tuple[Data, tuple[int, ...]]:
        """Bins × rows. Several features with few ranks share a joint histogram, which saves passes over the rows."""
        group_size = max(1, int(8 / np.log2(max(2, self.max_rank_count))))  # at most 256 joint bins
        group_shape = (self.max_rank_count,) * group_size
        padded = np.pad(self.ranks, [(0, -self.feature_count % group_size), (0, 0)])
        groups = padded.reshape(-1, group_size, self.row_count)
        shape = (len(groups), *group_shape)
        bins = np.ravel_multi_index((np.arange(len(groups)), *groups.transpose(1, 2, 0)), shape).astype(np.int32)
        indptr = np.arange(0, bins.size + 1, len(groups), dtype=np.int32)
        one_hot = sparse.csc_array((np.ones(bins.size), bins.ravel(), indptr), (np.prod(shape), self.row_count))
        return one_hot, group_shape


def _rank_features(features: Array, max_bins: int | None) -> tuple[Array, Array, Array]:
    """For features × rows: the rank of each element, and the minimum and the maximum of each rank."""
    order = features.argsort()
    values = np.take_along_axis(features, order, axis=1)
    starts_rank = np.ones(values.shape, dtype=bool)
    starts_rank[:, 1:] = values[:, 1:] != values[:, :-1]
    if max_bins is not None:
        for j in np.flatnonzero(starts_rank.sum(axis=1) > max_bins):
            starts_rank[j] = _find_bin_starts(values[j], max_bins)
    sorted_ranks = starts_rank.cumsum(axis=1) - 1
    ranks = np.empty(values.shape, np.min_scalar_type(sorted_ranks.max()))
    np.put_along_axis(ranks, order, sorted_ranks, axis=1)
    return ranks, values[starts_rank], values[np.roll(starts_rank, -1, axis=1)]


def _find_bin_starts(values: Array, max_bins: int) -> Array:
    """A mask of the sorted `values`. Half of the edges are quantiles, and half are evenly spaced, for long tails."""
    fractions = np.arange(max_bins // 2) / (max_bins // 2)
    quantiles = values[(fractions * len(values)).astype(np.intp)]
    grid = values[0] * (1 - fractions) + values[-1] * fractions
    return np.isin(np.arange(len(values)), [values.searchsorted(quantiles), values.searchsorted(grid, "right")])


class SparseColumns(RankedColumns):
    """The rank of `X[i, j]` is `zero_ranks[j] + relative_ranks[i, j]`, which is as sparse as X."""

    def __init__(self, X: Data) -> None:
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        row_count, feature_count = X.shape
        # Rank the distinct (feature, value) pairs, with one zero appended for each feature.
        features = np.append(X.indices, np.arange(feature_count))
        values, value_indices = np.unique(np.append(X.data, np.zeros(feature_count)), return_inverse=True)
        pairs, pair_indices = np.unique(features * len(values) + value_indices, return_inverse=True)
        pair_values = values[pairs % len(values)]
        super().__init__(row_count, np.bincount(pairs // len(values)), pair_values, pair_values)
        ranks, self.zero_ranks = np.split(pair_indices - self._offsets[features], [X.nnz])
        differences = (ranks - self.zero_ranks[X.indices]).astype(np.min_scalar_type(-self.max_rank_count))
        self.relative_ranks = sparse.csr_array((differences, X.indices, X.indptr), X.shape)

    def get_ranks(self, features: Array, rows: Array) -> Array:
        return np.asarray(self.zero_ranks[features] + (self.relative_ranks[rows, features] if len(rows) else 0))
