"""Least squares in closed form: the solution of the normal equations (XᵀX + αI)w = Xᵀy.

It is computed from the SVD of X, because forming XᵀX squares the condition number.
"""

import warnings

import numpy as np
from numpy import linalg  # SciPy's has a second BLAS thread pool, which would compete with NumPy's
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning

from autograd_lite_models.linear.solvers.quadratic import CholeskyFactor
from autograd_lite_models.utils.arrays import Array, Data, to_dense

MAX_DENSIFIED_SIZE = 200_000  # rows × columns of the largest sparse matrix that is made dense


def solve_least_squares(
    X: Data, y: Array, weights: Array | None, l2: float, fit_intercept: bool
) -> tuple[Array, Array]:
    """Return the weights and intercepts that minimize mean (ŷ − y)² + l2·‖w‖², with the minimum norm ‖w‖.

    >>> solve_least_squares(np.array([[-1.0], [1]]), np.array([[1.0], [5]]), None, 0, fit_intercept=True)
    (array([[2.]]), array([3.]))
    """
    fractions = (np.ones(len(y)) if weights is None else weights) / len(y)
    row_scales, y_mean = np.sqrt(fractions)[:, None], fractions @ y * fit_intercept
    y = row_scales * (y - y_mean)
    if sparse.issparse(X) and np.prod(X.shape) > MAX_DENSIFIED_SIZE:
        x_mean = fractions @ X * fit_intercept
        weight = _solve_by_lsqr(X, row_scales[:, 0], x_mean, y, l2)
    else:
        X = to_dense(X)
        x_mean = (X[0] + fractions @ (X - X[0])) * fit_intercept  # exact for a constant column
        X = row_scales * (X - x_mean)
        dual_solution = _solve_dual_form(X, y, l2, row_scales * fit_intercept) if X.shape[1] > len(X) else None
        weight = _solve_by_svd(X, y, l2) if dual_solution is None else dual_solution
    return weight.T, y_mean - x_mean @ weight


def _solve_dual_form(X: Array, y: Array, l2: float, null_vector: Array) -> Array | None:
    """Return w = Xᵀ(XXᵀ + l2·I)⁻¹y, which is cheap for few rows. None if that matrix is ill-conditioned.

    Centering makes `null_vector` an eigenvector with eigenvalue l2. `y` is orthogonal to it, so it can be deflated.
    """
    kernel = X @ X.T + l2 * np.eye(len(X))
    factor = CholeskyFactor(kernel + null_vector * null_vector.T * kernel.diagonal().mean(), 1e-16)
    if factor.is_ill_conditioned():
        return None
    weight, coefficients = np.zeros((X.shape[1], y.shape[1])), np.zeros(y.shape)
    for _ in range(2):  # one step of iterative refinement
        coefficients += np.column_stack([factor.solve(column) for column in (y - X @ weight - l2 * coefficients).T])
        weight = X.T @ coefficients
    return weight


def _solve_by_svd(X: Array, y: Array, l2: float) -> Array:
    row_count, width = X.shape
    if l2 and width > row_count:  # the solution is in the row space
        basis, upper = linalg.qr(X.T)
        return np.asarray(basis @ _solve_by_svd(upper.T, y, l2))
    if l2:  # the penalty is one more squared residual for each weight
        X, y = np.vstack([X, np.sqrt(l2) * np.eye(width)]), np.vstack([y, np.zeros((width, y.shape[1]))])
    scales = np.abs(X).max(0)  # unscaled, a feature in small units would be truncated as rounding error
    scales[scales == 0] = 1
    scaled_weight, _, rank, _ = linalg.lstsq(X / scales, y, rcond=1e-13)
    weight: Array = scaled_weight / scales[:, None]
    if rank < width:  # the norm must be minimal in the original units
        minimum_norm_weight: Array = linalg.lstsq(X, X @ weight, rcond=1e-13)[0]
        if np.abs(X @ (minimum_norm_weight - weight)).max() <= 1e-9 * np.abs(y).max():
            return minimum_norm_weight
    return weight


def _solve_by_lsqr(X: Data, row_scales: Array, mean: Array, y: Array, l2: float) -> Array:
    """Solve for a large sparse `X`, which is centered implicitly so that it stays sparse."""
    transposed = X.T
    centered = LinearOperator(
        X.shape,
        matvec=lambda weight: row_scales * (X @ weight - mean @ weight),
        rmatvec=lambda residuals: transposed @ (row_scales * residuals) - mean * (row_scales @ residuals),
        dtype=float,
    )
    max_iter = 20 * min(X.shape) + 1000
    results = [lsqr(centered, column, np.sqrt(l2), 1e-10, 1e-10, 1e14, max_iter) for column in y.T]
    if any(iteration_count >= max_iter for _, _, iteration_count, *_ in results):
        message = f"LSQR did not converge in {max_iter} iterations. Scale the columns of X, or make it dense."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return np.column_stack([weight for weight, *_ in results])
