"""`solver="lbfgs"`: SciPy's L-BFGS, preconditioned so that it converges on unscaled features."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.optimize import minimize

from autograd_lite_models.linear.solvers.design_matrix import MAX_FACTORED_SIZE
from autograd_lite_models.linear.solvers.newton import is_negligible
from autograd_lite_models.linear.solvers.problem import Callback, Iterate, Problem
from autograd_lite_models.linear.solvers.quadratic import CholeskyFactor
from autograd_lite_models.utils.arrays import Array, Data

MIN_RESTART_INTERVAL = 12


def minimize_lbfgs(problem: Problem, callback: Callback, max_iter: int, tol: float) -> bool:
    """Minimize from θ = 0, and return whether the method converged.

    L-BFGS optimizes u in θ = θ₀ + uUᵀ, where U whitens the Hessian at θ₀. It restarts with a new θ₀ and U each time
    the iteration count doubles.
    """
    iterate = Iterate(problem)
    initial_objective, iteration_count = iterate.objective, 0

    def evaluate(u: Array) -> tuple[float, Array]:
        nonlocal iterate
        if u.any():
            iterate = Iterate(problem, origin + u.reshape(problem.shape) @ whitening.T)
        return iterate.objective, (iterate.gradient @ whitening).ravel()

    def has_converged(decrease_tol: float) -> bool:
        decrease = np.sum((iterate.gradient @ whitening) ** 2)
        is_small = is_negligible(decrease, iterate.objective, initial_objective, decrease_tol)
        return is_small and iterate.is_near_optimal(max(tol, 0.01))

    def finish_iteration(u: Array) -> None:
        callback(iterate.theta, iterate.objective)
        if has_converged(tol):
            raise StopIteration

    while iteration_count < max_iter:
        origin, whitening = iterate.theta, _make_whitening_matrix(iterate)
        interval = min(max_iter - iteration_count, max(MIN_RESTART_INTERVAL, iteration_count))
        options = {"maxiter": interval, "maxfun": np.inf, "maxls": 50, "ftol": 0, "gtol": 0}
        u = np.zeros(origin.size)
        result = minimize(evaluate, u, method="L-BFGS-B", jac=True, callback=finish_iteration, options=options)
        if not (iteration_count := iteration_count + result.nit):
            callback(origin, initial_objective)
        if result.status != 1:  # it converged, or its line search failed
            return has_converged(max(tol, 1e-6))
    return False


def _make_whitening_matrix(iterate: Iterate) -> Data:
    """Return U with UᵀHU = I, where H is the Hessian averaged over the outputs or, if that is large, its diagonal."""
    problem, design, width = iterate.problem, iterate.problem.design, iterate.problem.shape[1]
    curvatures = iterate.curvatures.mean(1)
    if width > min(MAX_FACTORED_SIZE, problem.row_count) or (design.is_sparse and width**2 > 10 * design.matrix.nnz):
        diagonal = curvatures @ design.squares + 2 * problem.l2
        return sparse.diags_array(1 / np.sqrt(np.where(diagonal > 0, diagonal, 1)))
    factor = CholeskyFactor(design.compute_gram(curvatures) + np.diag(2 * problem.l2), damping=1e-11)
    return factor.scales[:, None] * lapack.dtrtri(factor.upper)[0]
