"""Fast filters for the neighbor search. They may keep extra rows, but never drop one of the k nearest."""

from typing import Any

import numpy as np

from autograd_lite_models.utils.arrays import Array

DISTANCE_TOLERANCE = 1e-12  # distances this close, relatively, are a tie, as 0.3 − 0.2 and 0.2 − 0.1 are

type Pairs = tuple[Array, Array]  # query indices and row indices


def find_candidates(table: Array, k: int, rtol: float = 2 * DISTANCE_TOLERANCE, atol: Array | float = 0) -> Pairs:
    """The elements of `table` (rows × queries) that are within tolerance of the k smallest in their column.

    This is several times as fast as partitioning each column. The rows are divided into groups. At least k elements
    are within the k-th smallest group minimum, so only the groups whose minimum is within that bound are read again.
    """
    row_count, query_count = table.shape
    group_size = max(1, int(np.sqrt(row_count / k) / 2))
    group_count = row_count // group_size
    grouped, remainder = np.split(table, [group_size * group_count])
    minima = grouped.reshape(group_size, group_count, query_count).min(axis=0)
    np.minimum(minima[: len(remainder)], remainder, out=minima[: len(remainder)])
    minima = np.ascontiguousarray(minima.T)
    bound = np.partition(minima, k - 1, axis=1)[:, k - 1].astype(np.float64)
    bound += rtol * abs(bound) + atol
    query, group = np.divmod(np.flatnonzero(minima <= bound[:, None]), group_count)
    row = group[:, None] + group_count * np.arange(group_size + 1)
    distances = table.take(row * query_count + query[:, None], mode="clip")
    selected = np.flatnonzero((distances <= bound[query, None]) & (row < row_count))
    return query[selected // (group_size + 1)], row.take(selected)


class ProductFilter:
    """Approximate distances from one matrix product: ‖q − x‖² = ‖q‖² + (‖x‖² − 2 q·x), or 1 − cos θ = 1 − q̂·x̂."""

    def __init__(self, X: Array, is_cosine: bool, dtype: Any) -> None:
        self.is_cosine, self.dtype = is_cosine, dtype
        self.center, self.scale = X.mean(axis=0), max(X.max() - X.min(), 1e-300)
        points = self._normalize_points(X)
        squared_norms = np.ones(len(X)) if is_cosine else np.einsum("ij,ij->i", points, points)
        self.rows = np.hstack([-2 * points, squared_norms[:, None]], dtype=dtype)

    def _normalize_points(self, X: Array) -> Array:
        """Rounding error is smallest for points near the origin and of about unit size."""
        if self.is_cosine:
            return np.asarray(X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300))
        return np.asarray((X - self.center) / self.scale)

    def find_candidates(self, queries: Array, k: int) -> Pairs:
        points = self._normalize_points(queries)
        squared_norms = np.einsum("ij,ij->i", points, points)
        scale = 1 / np.sqrt(np.maximum(squared_norms, 1))  # scaling a column keeps its order, and prevents overflow
        columns = np.vstack([points.T * scale, scale], dtype=self.dtype)
        # An element's rounding error is below d·ε·(‖q‖² + ‖x‖²), and ‖x‖² ≤ 2‖q‖² + 2‖q − x‖².
        limits = np.finfo(self.dtype)
        error = 2 * (len(columns) + 4) * float(limits.eps) + 2 * DISTANCE_TOLERANCE
        atol = 5 * error * (squared_norms * scale + self.is_cosine) + len(columns) * float(limits.tiny)
        return find_candidates(self.rows @ columns, k, 2 * error, atol)
