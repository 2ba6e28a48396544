"""Newton's method with a backtracking line search: θ ← θ − t·H⁻¹g.

The step is invariant to the units of the features, so they need no scaling. If H is expensive to factor, conjugate
gradients approximate the step, which is the Newton-CG method.
"""

from collections.abc import Sequence

import numpy as np

from autograd_lite_models.linear.solvers.design_matrix import MAX_FACTORED_SIZE, MAX_FACTORIZATION_COST
from autograd_lite_models.linear.solvers.l1 import ProximalNewtonStepSolver
from autograd_lite_models.linear.solvers.problem import Callback, Iterate, Problem
from autograd_lite_models.linear.solvers.quadratic import CholeskyFactor, LowRankPreconditioner, solve_by_cg
from autograd_lite_models.utils.arrays import Array

MAX_BLOCK_ELEMENTS = 20_000_000  # in a block-diagonal preconditioner; above it, all outputs share one block
MAX_DIRECT_MULTINOMIAL_SIZE = 100  # the most weights of a multinomial model for which CG is not tried


class SingularHessianError(ArithmeticError):
    """The features are too nearly collinear for the normal equations."""


def minimize_newton(problem: Problem, callback: Callback, max_iter: int, tol: float, always_factor: bool) -> bool:
    """Minimize from θ = 0, and return whether the method converged."""
    iterate = Iterate(problem)
    initial_objective = iterate.objective
    step_solver = (ProximalNewtonStepSolver if problem.has_l1 else NewtonStepSolver)(problem, always_factor)
    for _ in range(max_iter):
        step = np.concatenate([step_solver.compute_step(iterate, group) for group in problem.groups])
        decrease = -float(np.vdot(iterate.gradient, step))  # to first order; the squared Newton decrement
        if problem.has_l1:
            decrease += ((np.abs(iterate.theta) - np.abs(iterate.theta + step)) @ problem.l1).sum()

        # On a piecewise loss, such as the squared hinge, a tiny step may lead to a piece that decreases further.
        is_piecewise = not (problem.is_multinomial or iterate.curvatures.all())
        decrease_tol = min(tol, 1e-14) if is_piecewise else tol
        is_small = is_negligible(decrease, iterate.objective, initial_objective, decrease_tol)
        if is_small and (step_solver.is_exact or iterate.is_near_optimal(100 * max(tol, 1e-15))):
            callback(iterate.theta + step, iterate.objective - max(0, min(decrease / 2, iterate.objective)))
            return True
        if (next_iterate := _search_line(iterate, step, decrease)) is None:
            callback(iterate.theta, iterate.objective)
            return is_negligible(decrease, iterate.objective, initial_objective, 1e-6)
        iterate = next_iterate
        callback(iterate.theta, iterate.objective)
    return False


def is_negligible(decrease: float, objective: float, initial_objective: float, tol: float) -> bool:
    """Test a predicted `decrease` against the relative tolerance. The second term covers an optimum of 0."""
    return decrease <= max(tol, 1e-15) * (objective + 1e-4 * initial_objective)


def _search_line(iterate: Iterate, step: Array, decrease: float) -> Iterate | None:
    """Halve the step until it meets the Armijo condition. Return None if rounding error prevents that.

    The quadratic model predicts `decrease` / 2. If the full step gains clearly more, longer steps are tried.
    """
    problem, step_size = iterate.problem, 1.0
    best = Iterate(problem, iterate.theta + step)
    if iterate.objective - best.objective > 0.58 * decrease and not problem.has_l1:
        for factor in 2, 4:
            if not (candidate := Iterate(problem, iterate.theta + factor * step)).objective < best.objective:
                break
            best = candidate
    while not best.objective < iterate.objective - 1e-4 * step_size * decrease:
        if (step_size := step_size / 2) < 1e-12:
            return None
        best = Iterate(problem, iterate.theta + step_size * step)
    return best


class NewtonStepSolver:
    """Solves Hd = −g by one of three methods, and moves to the next when CG has cost more than that would.

    1. CG with a preconditioner of a diagonal plus rank one.
    2. For a multinomial loss, CG with a block-diagonal preconditioner, one block for each output.
    3. The Cholesky factorization of H.
    """

    def __init__(self, problem: Problem, always_factor: bool) -> None:
        self.problem, self.width = problem, problem.shape[1]
        self.factorization_cost = problem.design.estimate_factorization_cost(self.width)
        self.uses_blocks = self.factorization_cost <= MAX_FACTORIZATION_COST
        is_large_multinomial = problem.is_multinomial and problem.group_size * self.width > MAX_DIRECT_MULTINOMIAL_SIZE
        self.is_exact = always_factor or (self.uses_blocks and not is_large_multinomial)
        self.factor: CholeskyFactor | None = None
        self.blocks: list[CholeskyFactor] = []
        self.cg_iteration_count = 0  # since the blocks were factored

    def compute_step(self, iterate: Iterate, group: slice) -> Array:
        """Return the Newton step for θ[group]."""
        while not self.is_exact:
            block_count = self.problem.group_size if self.uses_blocks else 1  # that the next method would factor
            is_last_method = block_count * self.width > MAX_FACTORED_SIZE
            max_iter = 500 if is_last_method else int(30 + self.factorization_cost * block_count)
            step, converged = self._solve_iteratively(iterate, group, max_iter)
            if converged or is_last_method:
                return step
            self.uses_blocks, self.is_exact = True, self.uses_blocks or not self.problem.is_multinomial
        if self.factor is None or not self.problem.is_quadratic:
            self.factor = CholeskyFactor(iterate.compute_hessian(group))
            if self.problem.is_quadratic and self.factor.is_ill_conditioned():
                raise SingularHessianError
        return self.factor.solve(-iterate.gradient[group].ravel()).reshape(-1, self.width)

    def _solve_iteratively(self, iterate: Iterate, group: slice, max_iter: int) -> tuple[Array, bool]:
        problem = self.problem
        blocks: Sequence[CholeskyFactor | LowRankPreconditioner]
        blocks = self._update_blocks(iterate) if self.uses_blocks else [self._make_low_rank_block(iterate, group)]

        def precondition(residual: Array) -> Array:
            self.cg_iteration_count += 1
            step = np.array([blocks[output % len(blocks)].solve(row) for output, row in enumerate(residual)])
            return step - step.mean(0) if problem.is_multinomial else step  # a softmax ignores a common shift

        hvp, rtol = iterate.make_hvp(group, problem.design.matrix, problem.l2), 1e-4 if problem.is_quadratic else 0.05
        scales = np.array([block.scales for block in blocks])
        return solve_by_cg(hvp, precondition, scales, iterate.gradient[group], rtol, max_iter)

    def _make_low_rank_block(self, iterate: Iterate, group: slice) -> LowRankPreconditioner:
        design, l2, row_count = self.problem.design, self.problem.l2, self.problem.row_count
        diagonal, mean = iterate.approximate_hessian(group, design.matrix, design.squares)
        if self.width > row_count / 4:  # a rare feature is collinear with the rest of its row, and has its curvature
            diagonal = np.maximum(diagonal, np.minimum(diagonal.sum() / row_count, 20 * l2))
        return LowRankPreconditioner(diagonal + 2 * l2, mean[None])

    def _update_blocks(self, iterate: Iterate) -> list[CholeskyFactor]:
        """Stale blocks still precondition well, so refactor them only once CG has cost half as much as that."""
        if not self.blocks or 2 * self.cg_iteration_count > self.problem.group_size * (1 + self.factorization_cost):
            curvatures = iterate.curvatures.T
            if self.problem.group_size * self.width**2 > MAX_BLOCK_ELEMENTS:
                curvatures = curvatures.mean(0, keepdims=True)
            l2_hessian = np.diag(2 * self.problem.l2)
            self.blocks = [CholeskyFactor(self.problem.design.compute_gram(row) + l2_hessian) for row in curvatures]
            self.cg_iteration_count = 0
        return self.blocks
