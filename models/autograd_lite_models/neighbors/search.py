"""Exact k-nearest-neighbor search, with memory that does not grow with rows × queries.

A fast filter (a k-d tree, or a table of distances from `candidates.py`) gives each query a few *candidates*, which
include its k nearest rows and all that tie with them. The exact distance ranks those, and the row index breaks ties.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches

from autograd_lite_models.neighbors.candidates import DISTANCE_TOLERANCE, Pairs, ProductFilter, find_candidates
from autograd_lite_models.neighbors.distances import Metric
from autograd_lite_models.utils.arrays import Array, Data, to_dense

MAX_PAIRS = 1 << 21  # distances in memory at a time


class NeighborIndex:
    """The rows of X, prepared for searches of up to `k` neighbors."""

    def __init__(self, X: Data, metric: Metric, k: int) -> None:
        self.metric, self.k, self.is_sparse = metric, k, sparse.issparse(X)
        if self.is_sparse and metric.name not in ("euclidean", "manhattan", "cosine"):
            raise ValueError(f"metric={metric.name!r} needs dense data. Pass X.toarray().")
        self.row_indices = np.arange(X.shape[0]) if self.is_sparse else _drop_excess_duplicates(X, k)
        self.X = X if len(self.row_indices) == X.shape[0] else X[self.row_indices]
        self.tree, self.product_filter = None, None
        if self.is_sparse:
            return
        if _should_use_kd_tree(self.X, metric):
            self.tree = KDTree(self.X, balanced_tree=False)
        elif metric.name in ("euclidean", "cosine"):
            self.product_filter = ProductFilter(self.X, metric.name == "cosine", np.float32)

    def find_nearest(self, queries: Data, k: int) -> tuple[Array, Array]:
        """The distances to each query's k nearest rows, nearest first, and the indices of those rows."""
        queries = sparse.csr_array(queries) if self.is_sparse else queries
        blocks = (_select_nearest(*candidates, k) for candidates in self._iterate_candidates(queries, k))
        distances, rows = map(np.concatenate, zip(*blocks, strict=True))
        return distances, self.row_indices[rows]

    def _iterate_candidates(self, queries: Data, k: int) -> Iterator[tuple[Array, Array, Array]]:
        """For each block of queries: the query index, row index and exact distance of each candidate."""
        product_filter, metric = self.product_filter, self.metric
        elements_per_query = max(self.X.shape[0], 0 if self.is_sparse else 8 * self.X.shape[1])
        step = max(1, MAX_PAIRS // (elements_per_query if self.tree is None else 64 * k))
        for batch in gen_batches(queries.shape[0], step):
            if self.is_sparse:
                table = pairwise_distances(self.X, queries[batch], metric=metric.name)
                query, row = find_candidates(table, k)
                yield query, row, table[row, query]
                continue
            block = np.ascontiguousarray(to_dense(queries[batch]))
            if self.tree is not None:
                query, row = self._query_tree(self.tree, block, k)
            elif product_filter is not None:
                query, row = product_filter.find_candidates(block, k)
                if len(query) > (4 * k + 16) * len(block) and product_filter.dtype == np.float32:
                    product_filter = ProductFilter(self.X, product_filter.is_cosine, np.float64)  # to filter out more
                    query, row = product_filter.find_candidates(block, k)
            else:
                options = {"p": metric.p} if metric.name == "minkowski" else {}
                table = cdist(self.X, block, metric.name.replace("manhattan", "cityblock"), **options)
                if metric.name == "hamming":  # ties are so frequent that it is faster to break them here
                    table += np.arange(len(table))[:, None] / (2 * self.X.size)
                query, row = find_candidates(table, k)
            chunks = gen_batches(len(row), max(1, (1 << 15) // block.shape[1]))
            yield query, row, np.concatenate([metric(block.take(query[c], 0), self.X.take(row[c], 0)) for c in chunks])

    def _query_tree(self, tree: KDTree, queries: Array, k: int) -> Pairs:
        """Request k + 1 rows, and more for each query whose last row ties with its k-th."""
        pairs, pending, count = [], np.arange(len(queries)), k + 1
        while len(pending):
            distance, row = tree.query(queries[pending], count, p=self.metric.p)
            is_candidate = (distance <= distance[:, [k - 1]] * (1 + 2 * DISTANCE_TOLERANCE)) & (row < tree.n)
            needs_more = is_candidate[:, -1]
            query, rank = (is_candidate & ~needs_more[:, None]).nonzero()
            pairs.append((pending[query], row[query, rank]))
            pending, count = pending[needs_more], min(4 * count, tree.n + 1)
        query, row = map(np.concatenate, zip(*pairs, strict=True))
        return query, row


def _should_use_kd_tree(X: Array, metric: Metric) -> bool:
    """A k-d tree is fast if the rows are many for their effective dimension."""
    row_count, feature_count = X.shape
    if metric.p is None or metric.p < 1 or feature_count > 15:  # below p = 1 the triangle inequality fails
        return False
    if metric.p != 2 or feature_count <= 3:
        return True
    centered = X - X.mean(axis=0)
    centered /= abs(centered).max() or 1
    scatter = centered.T @ centered
    dimension = np.trace(scatter) ** 2 / (np.sum(scatter**2) or 1)  # (Σλ)²/Σλ², over the eigenvalues λ
    return bool(2 ** (dimension + 8) < row_count)


def _select_nearest(query: Array, row: Array, distance: Array, k: int) -> tuple[Array, Array]:
    """For each query, the distances and rows of its k first candidates, ordered by distance and then by row."""
    order = np.lexsort((distance, query))
    query, row, distance = query[order], row[order], distance[order]
    starts_query = np.diff(query, prepend=-1) > 0
    starts_tie = starts_query | (distance > np.roll(distance, 1) * (1 + DISTANCE_TOLERANCE))
    tie = starts_tie.cumsum() - 1  # the candidates of one query at one distance form a tie
    order = (tie * (row.max() + 1) + row).argsort(kind="stable")
    first_k = np.flatnonzero(starts_query)[:, None] + np.arange(k)
    return distance[starts_tie][tie[first_k]], row[order[first_k]]


def _drop_excess_duplicates(X: Array, k: int) -> Array:
    """The indices of the rows to keep. After the first k copies of a row, no copy can be among the k nearest."""
    hashes = np.einsum("ij,j->i", X, np.sin(np.arange(1, X.shape[1] + 1)))
    sorted_hashes = np.sort(hashes)
    if not (sorted_hashes[k:] == sorted_hashes[:-k]).any():
        return np.arange(len(X))
    order = hashes.argsort(kind="stable")
    repeat_counts = np.append(0, (X[order[1:]] == X[order[:-1]]).all(axis=1).cumsum())
    return np.delete(np.arange(len(X)), order[k:][repeat_counts[k:] - repeat_counts[:-k] == k])
