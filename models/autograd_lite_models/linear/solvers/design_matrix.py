"""The inputs of a linear model as one dense or sparse matrix, and the products that the solvers need."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

import autograd_lite as al
from autograd_lite.nn import functional as F
from autograd_lite_models.utils.arrays import Array, Data, to_dense

MAX_FACTORED_SIZE = 2000  # the order of the largest Hessian that solver="auto" factors
MAX_FACTORIZATION_COST = 8  # in products Hv; above it, an iterative method is tried first


class DesignMatrix:
    """X, with a last column of `intercept_feature` unless that is None.

    With `center`, dense columns are shifted to about mean 0, so that none is nearly collinear with the last.
    """

    def __init__(self, X: Data, intercept_feature: float | None, center: bool) -> None:
        row_count, self.feature_count = X.shape
        self.intercept_feature = intercept_feature
        self.is_sparse = sparse.issparse(X) and 4 * X.nnz < row_count * self.feature_count  # else dense is faster
        X = sparse.csr_array(X) if self.is_sparse else to_dense(X)
        self.stored_columns: Any = slice(None)
        if self.is_sparse and 0 < X.nnz < 4 * self.feature_count:  # empty columns would dominate the cost
            self.stored_columns = np.flatnonzero(np.bincount(X.indices))
            X = X[:, self.stored_columns]
        self.offset = _estimate_offset(X) if intercept_feature and center and not self.is_sparse else None
        X = X if self.offset is None else X - self.offset

        blocks = [X, np.full((row_count, 1), intercept_feature)] if intercept_feature else [X]
        if self.is_sparse:
            self.matrix = sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        else:
            self._tensor = al.cat([X, al.tensor(blocks[1])], 1) if intercept_feature else al.tensor(X)
            self.matrix = self._tensor.numpy()

    def compute_scores(self, theta: al.Tensor) -> al.Tensor:
        """Return Xθᵀ, where θ has one row for each output."""
        return F.sparse_mm(self.matrix, theta.T) if self.is_sparse else F.linear(self._tensor, theta)

    def split_parameters(self, theta: Array) -> tuple[Array, Array]:
        """Convert θ to the weights and intercepts of the original features."""
        weights = np.zeros((*theta.shape[:-1], self.feature_count))
        weights[..., self.stored_columns] = theta[..., :-1] if self.intercept_feature else theta
        intercepts = theta[..., -1] * (self.intercept_feature or 0)
        return weights, intercepts if self.offset is None else intercepts - weights @ self.offset

    def select_columns(self, mask: Array | None) -> Data:
        return self.matrix if mask is None or mask.all() else self._column_major[:, np.flatnonzero(mask)]

    def compute_gram(self, weights: Array, column_mask: Array | None = None) -> Array:
        """Return Xᵀ diag(weights) X for the columns in `column_mask`. All `weights` must have the same sign."""
        low, high = weights.min(), weights.max()
        if low == high and (column_mask is None or len(column_mask) <= 4 * np.count_nonzero(column_mask) + 64):
            gram = self._unweighted_gram
            return np.ascontiguousarray(low * (gram if column_mask is None else gram[column_mask][:, column_mask]))
        X = self.select_columns(column_mask)
        if self.is_sparse:
            return np.ascontiguousarray(to_dense(X.T @ (sparse.diags_array(weights) @ X)))
        if 0 in (low, high):
            X, weights = X[weights != 0], weights[weights != 0]
        scaled = X * np.sqrt(np.abs(weights))[:, None]  # BLAS computes only one triangle of AᵀA
        return np.asarray(np.sign(low + high) * (scaled.T @ scaled))

    def estimate_factorization_cost(self, order: int) -> float:
        """Estimate the time to form and factor a Gram matrix of this order, in Hessian-vector products."""
        is_small = max(order**2, self.matrix.size) < 30_000  # the call overhead then dominates a product
        return order / (4 if self.is_sparse and not is_small else 25)

    @cached_property
    def squares(self) -> Data:
        return self.matrix**2

    @cached_property
    def column_max_abs(self) -> Array:
        return np.ravel(to_dense(abs(self._column_major).max(0)))

    @cached_property
    def _column_major(self) -> Data:
        return self.matrix.tocsc() if self.is_sparse else self.matrix

    @cached_property
    def _unweighted_gram(self) -> Array:
        return np.asarray(to_dense(self.matrix.T @ self.matrix))


def _estimate_offset(X: Array) -> Array | None:
    """Return the mean of a sample of rows, which is exact for a constant column. None if all means are near 0."""
    differences = X[:: max(1, len(X) // 64)] - X[0]
    mean = X[0] + differences.sum(0) / len(differences)
    return mean if (np.abs(mean) * len(differences) > np.abs(differences).sum(0)).any() else None
