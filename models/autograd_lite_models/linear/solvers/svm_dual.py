"""Exact solvers for the support vector machine, whose hinge loss is not differentiable.

Each row gets a Lagrange multiplier 0 ≤ α ≤ c, since c·max(0, 1 − yz) is the maximum of α(1 − yz). The Lagrangian
½‖θ‖² + Σ α(1 − yz) is smooth, and both solvers use its gradients. For the squared hinge, α has no upper bound, and
the Lagrangian has the further term −Σ α²/4c.
"""

from dataclasses import replace

import numpy as np

import autograd_lite as al
from autograd_lite_models.linear.solvers.design_matrix import MAX_FACTORED_SIZE, MAX_FACTORIZATION_COST, DesignMatrix
from autograd_lite_models.linear.solvers.newton import minimize_newton
from autograd_lite_models.linear.solvers.problem import Callback, Problem
from autograd_lite_models.linear.solvers.quadratic import CholeskyFactor, LowRankPreconditioner, solve_box_qp
from autograd_lite_models.utils.arrays import Array, to_dense

MAX_PRECONDITIONER_RANK = 32
MAX_ROW_SPACE_SIZE = 30_000_000  # elements of the largest X that gets a QR factorization
MAX_INNER_ITER = 100
MIN_TARGET_WEIGHT = 1e-12  # the solvers divide by each multiplier's upper bound


class Lagrangian:
    """The Lagrangian of `problem` divided by `scale`, which makes the penalty ½‖θ‖². Arrays are outputs × rows."""

    def __init__(self, problem: Problem, target_weights: Array | float, is_squared: bool) -> None:
        self.design, self.y, self.scale, self.is_squared = problem.design, problem.y, 2 * problem.l2[0], is_squared
        self.signs = np.ascontiguousarray(problem.y.numpy().T)
        weights = np.maximum(target_weights, MIN_TARGET_WEIGHT).T
        weights = weights if problem.weights is None else weights * problem.weights.numpy()
        self.costs = np.ones(self.signs.shape) * weights / (problem.row_count * self.scale)  # c

    def evaluate_primal(self, theta: Array) -> Array:
        """Record the graph at θ for the other two methods, and return each output's primal objective."""
        self.theta = al.variable(theta)
        self.violations = 1 - self.y * self.design.compute_scores(self.theta)
        self.penalty = np.vecdot(theta, theta) / 2
        losses = np.maximum(self.violations.numpy().T, 0)
        return np.asarray(self.penalty + np.vecdot(self.costs, losses**2 if self.is_squared else losses))

    def compute_theta_gradient(self, multipliers: Array) -> Array:
        self.theta.grad = None
        self.violations.backward(multipliers.T)
        return np.asarray(self.theta.numpy() + np.asarray(self.theta.grad))  # θ is the gradient of the penalty

    def evaluate_dual(self, multipliers: Array) -> tuple[Array, Array]:
        """Return each output's Lagrangian, and its gradient with respect to the multipliers."""
        alpha = al.variable(multipliers)
        terms = alpha * self.violations.numpy().T
        if self.is_squared:
            terms = terms - alpha.square() / (4 * self.costs)
        terms.sum().backward()
        return self.penalty + terms.numpy().sum(1), np.asarray(alpha.grad)


def minimize_hinge_loss(
    problem: Problem, target_weights: Array | float, callback: Callback, max_iter: int, tol: float, is_squared: bool
) -> bool:
    """Minimize the mean hinge loss or its square, plus an L2 penalty, and return whether the method converged.

    `target_weights` multiplies the loss of each element of `problem.y`.

    With many features the dual is much cheaper, but it converges slowly on ill-conditioned data. Once it has cost as
    much as a second-order method would, that method restarts from θ = 0.
    """
    row_count, width = problem.design.matrix.shape
    tol = max(tol, 1e-11)
    is_wide = width > max(200, row_count) and row_count <= MAX_FACTORED_SIZE and row_count * width <= MAX_ROW_SPACE_SIZE
    cost = problem.design.estimate_factorization_cost(row_count if is_wide else width)
    if (is_wide or cost > MAX_FACTORIZATION_COST) and (not is_squared or width > row_count / 4):
        has_fallback = is_squared or is_wide or width <= MAX_FACTORED_SIZE
        max_products = min(100 + 7 * cost, 3000) if has_fallback else np.inf
        lagrangian = Lagrangian(problem, target_weights, is_squared)
        converged, iteration_count = _maximize_dual(lagrangian, callback, max_iter, tol, max_products)
        if converged or not (max_iter := max_iter - iteration_count):
            return converged
    if is_wide:
        problem, callback = _project_onto_row_space(problem, callback)
    if is_squared:
        return minimize_newton(problem, callback, max_iter, tol, always_factor=is_wide)
    return _minimize_by_interior_point(Lagrangian(problem, target_weights, is_squared), callback, max_iter, tol)


def _project_onto_row_space(problem: Problem, callback: Callback) -> tuple[Problem, Callback]:
    """The optimal θ is a combination of the rows of X, so the problem needs only one variable for each row."""
    basis, upper = np.linalg.qr(to_dense(problem.design.matrix).T)
    design, width = DesignMatrix(upper.T, None, center=False), len(upper)
    reduced_problem = replace(problem, design=design, l2=problem.l2[:width], l1=problem.l1[:width])
    return reduced_problem, lambda theta, objective: callback(theta @ basis.T, objective)


def _minimize_by_interior_point(lagrangian: Lagrangian, callback: Callback, max_iter: int, tol: float) -> bool:
    """Mehrotra's predictor-corrector method.

    Write 1 − yz = ξ − s with slacks s, ξ ≥ 0, whose multipliers are α and c − α. At the optimum each slack times its
    multiplier is 0. Newton steps follow the central path, on which all these products equal μ, as μ decreases to 0.
    """
    design, y = lagrangian.design, lagrangian.signs
    theta, identity = np.zeros((len(y), design.matrix.shape[1])), np.eye(design.matrix.shape[1])
    # state is [[s, ξ], [α, c − α]]
    state = np.array([[np.ones(y.shape), np.full(y.shape, 2.0)], [0.1 * lagrangian.costs, 0.9 * lagrangian.costs]])
    factors: dict[int, CholeskyFactor] = {}
    is_unconverged = np.ones(len(y), bool)

    def compute_newton_step(residuals: Array) -> tuple[Array, Array, Array]:
        """Return the steps in θ and `state` for these complementarity residuals, and the largest feasible step size."""
        signed_residual = signed_weights * (residuals[0] - residuals[1])
        right_sides = signed_residual @ design.matrix - gradient
        theta_step = np.array([factors[output].solve(row) for output, row in enumerate(right_sides)])
        alpha_step = y * signed_residual - signed_weights * (theta_step @ design.matrix.T)
        state_step = np.empty(state.shape)
        state_step[1, 0], state_step[1, 1] = alpha_step, -alpha_step
        state_step[0] = residuals - ratios * state_step[1]
        max_relative_decrease = -(state_step / state).min((0, 1, 3))
        return theta_step, state_step, (is_unconverged / np.maximum(1, max_relative_decrease))[:, None]

    objectives, gaps = lagrangian.evaluate_primal(theta), _compute_duality_gaps(state)
    for _ in range(max_iter):
        slacks, multipliers = state
        ratios, gradient = slacks / multipliers, lagrangian.compute_theta_gradient(multipliers[0])
        row_weights = 1 / (ratios[0] + ratios[1])
        signed_weights = y * row_weights
        for output in np.flatnonzero(is_unconverged).tolist():
            factors[output] = CholeskyFactor(identity + design.compute_gram(row_weights[output]))
        _, state_step, step_size = compute_newton_step(-slacks)  # the predictor, for μ = 0
        mu = (_compute_duality_gaps(state + step_size * state_step) / gaps) ** 3 * gaps / (2 * y.shape[1])
        corrected_residuals = (mu[:, None] - state_step[0] * state_step[1]) / multipliers - slacks
        theta_step, state_step, step_size = compute_newton_step(corrected_residuals)
        step_size *= 1 - (gaps / objectives).clip(1e-6, 0.005)[:, None]  # stay strictly feasible
        theta, state = theta + step_size * theta_step, state + step_size * state_step
        objectives, gaps = lagrangian.evaluate_primal(theta), _compute_duality_gaps(state)
        callback(theta, objectives.sum() * lagrangian.scale)
        is_unconverged &= gaps + np.vecdot(theta_step, theta_step) > tol * objectives
        if not is_unconverged.any():
            return True
    return False


def _compute_duality_gaps(state: Array) -> Array:
    """Return each output's sum of slacks times multipliers."""
    return np.asarray(np.vecdot(state[0], state[1]).sum(0))


def _maximize_dual(
    lagrangian: Lagrangian, callback: Callback, max_iter: int, tol: float, max_products: float
) -> tuple[bool, int]:
    """Gradient projection on the dual, with shrinking. Return whether it converged, and its iteration count.

    At θ = Σ αyx the Lagrangian is a concave quadratic in α and a lower bound on the optimum, so the duality gap bounds
    the error. The method stops after about `max_products` Hessian-vector products for each output.
    """
    X, y, costs = lagrangian.design.matrix, lagrangian.signs, lagrangian.costs
    ridges, upper_bounds = (1 / (2 * costs), np.inf * costs) if lagrangian.is_squared else (0 * costs, costs)
    gap_power = 1 if lagrangian.is_squared else 2  # the hinge's gap is linear in the error of θ, not quadratic
    (diagonal, low_rank), product_count = _approximate_kernel(lagrangian.design), 0

    def update_multipliers(output: int, rtol: float) -> None:
        """Shrinking skips the multipliers at a bound whose gradient points well outside the box."""
        x, derivative, high = alpha[output], gradient[output], upper_bounds[output]
        outward = np.where(x <= 0, -derivative, np.where(x >= high, derivative, -np.abs(derivative)))
        indices = np.flatnonzero(outward <= -outward.min() / 5)
        rows, active_X = (slice(None), X) if len(indices) > 0.8 * len(x) else (indices, X[indices])
        transposed, ridge, signs = active_X.T, ridges[output, rows], y[output, rows]

        def compute_hvp(vector: Array) -> Array:
            nonlocal product_count
            product_count += 1
            return np.asarray(signs * (active_X @ (transposed @ (signs * vector))) + ridge * vector)

        preconditioner = LowRankPreconditioner(diagonal[rows] + ridge, low_rank[:, rows] * signs)
        bounds = np.zeros(len(signs)), high[rows]
        x[rows] = solve_box_qp(compute_hvp, preconditioner, x[rows], -derivative[rows], bounds, rtol, MAX_INNER_ITER)[0]

    alpha: Array = np.zeros(y.shape)
    errors, X_transposed = np.ones(len(y)), X.T
    lagrangian.evaluate_primal(np.zeros((len(y), X.shape[1])))
    _, gradient = lagrangian.evaluate_dual(alpha)
    for iteration_count in range(1, max_iter + 1):
        for output in np.flatnonzero(~(errors <= tol)).tolist():
            update_multipliers(output, np.clip(0.5 * (tol / errors[output]) ** 0.5, 0.03, 0.5))
        theta = (X_transposed @ (alpha * y).T).T
        objectives = lagrangian.evaluate_primal(theta)
        dual_objectives, gradient = lagrangian.evaluate_dual(alpha)
        callback(theta, objectives.sum() * lagrangian.scale)
        gaps = np.maximum(0, 1 - dual_objectives / objectives)
        if not lagrangian.is_squared:  # θ is accurate only if the gap is also small relative to the penalty
            gaps /= np.clip(3 * lagrangian.penalty / objectives, 1e-3, 1)
        errors = gaps**gap_power
        if (errors <= tol).all() or product_count / len(y) + 5 * iteration_count > max_products:
            break
    return bool((errors <= tol).all()), iteration_count


def _approximate_kernel(design: DesignMatrix) -> tuple[Array, Array]:
    """Return d and U with diag(d) + UᵀU ≈ XXᵀ. U holds the columns of largest norm, and d comes from the others."""
    row_count, width = design.matrix.shape
    squared_norms = design.squares.T @ np.ones(row_count)
    dominant = np.flatnonzero(squared_norms > max(3, row_count**0.5 / 12) * squared_norms.sum() / row_count)
    dominant = dominant[np.argsort(-squared_norms[dominant])[:MAX_PRECONDITIONER_RANK]]
    is_remaining = np.ones(width)
    is_remaining[dominant] = 0
    diagonal = design.squares @ is_remaining
    return np.maximum(diagonal, diagonal.mean() / 20), to_dense(design.matrix[:, dominant]).T
