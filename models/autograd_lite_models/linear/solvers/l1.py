"""The proximal Newton step for an L1 penalty: minimize the quadratic model plus Σ l1·|θ| over a working set.

A weight leaves 0 only if its derivative exceeds l1 in magnitude, and no weight changes sign within a step. In one
orthant Σ|θ| is linear, so the subproblem is a quadratic program with bounds, whose solution has exact zeros.
"""

import numpy as np
from scipy.linalg.blas import dtrsv  # solves an upper triangular system
from scipy.optimize import nnls

from autograd_lite_models.linear.solvers.design_matrix import MAX_FACTORED_SIZE, MAX_FACTORIZATION_COST
from autograd_lite_models.linear.solvers.problem import Iterate, Problem
from autograd_lite_models.linear.solvers.quadratic import CholeskyFactor, LowRankPreconditioner, solve_box_qp
from autograd_lite_models.utils.arrays import Array

MAX_LOGIT_CHANGE = 8  # the trust region of one weight in an iterative solve


class ProximalNewtonStepSolver:
    """Solves the subproblem iteratively if the Hessian is expensive to factor, until that has cost more."""

    def __init__(self, problem: Problem, always_factor: bool) -> None:
        self.problem, self.always_factor = problem, always_factor
        self.is_group_exact = [True] * problem.output_count

    @property
    def is_exact(self) -> bool:
        """Whether the last steps came from a factorization, on working sets that omitted no violating weight."""
        return all(self.is_group_exact)

    def compute_step(self, iterate: Iterate, group: slice) -> Array:
        """Return the proximal Newton step for θ[group]."""
        theta, gradient = iterate.theta[group], iterate.gradient[group]
        l1, step = self.problem.l1[None].repeat(len(theta), 0), np.zeros(theta.shape)
        working_set = self._select_working_set(theta, gradient, l1, group)
        if not working_set.any():
            return step

        x, gradient, l1 = theta[working_set], gradient[working_set], l1[working_set]
        signs = np.where(x != 0, np.sign(x), np.where(gradient > 0, -1.0, 1.0))
        gradient, is_bounded = gradient + l1 * signs, l1 > 0
        cost = self.problem.design.estimate_factorization_cost(int(working_set.any(0).sum())) * len(theta)
        if not self.always_factor and cost > MAX_FACTORIZATION_COST:
            max_iter, bound_signs = min(1000, int(200 + 4 * cost)), signs * is_bounded
            new_x, converged = self._solve_iteratively(iterate, group, working_set, gradient, bound_signs, max_iter)
            if converged or len(x) > MAX_FACTORED_SIZE:
                step[working_set], self.is_group_exact[group.start] = new_x - x, False
                return step
            self.always_factor = True
        hessian = iterate.compute_hessian(group, working_set) * signs * signs[:, None]
        step[working_set] = signs * _solve_nonnegative_qp(hessian, gradient * signs, np.abs(x), is_bounded)
        return step

    def _select_working_set(self, theta: Array, gradient: Array, l1: Array, group: slice) -> Array:
        """Return a mask of the nonzero weights, and of the zero ones that most violate |gradient| ≤ l1."""
        is_active = (theta != 0) | (l1 == 0)
        violations = np.where(is_active, 0, np.abs(gradient) - l1 * (1 + 1e-10))
        candidates = violations[violations > 0]
        active_count, score_count = int(is_active.sum()), self.problem.row_count * len(theta)
        growth = 1 if self.always_factor or self.is_group_exact[group.start] else 3
        max_new_count = max(128, min(growth * active_count, max(score_count, active_count) // 2))
        threshold = np.partition(candidates, -max_new_count)[-max_new_count] if len(candidates) > max_new_count else 0
        if active_count > score_count:  # the Hessian is singular, so let the active weights converge first
            threshold = max(threshold, np.abs(gradient + l1 * np.sign(theta))[is_active].max())
        self.is_group_exact[group.start] = not threshold or not len(candidates)
        return np.asarray(is_active | ((violations > 0) & (violations >= threshold)))

    def _solve_iteratively(
        self, iterate: Iterate, group: slice, working_set: Array, gradient: Array, signs: Array, max_iter: int
    ) -> tuple[Array, bool]:
        """Return the new weights of the working set, and whether they converged. A sign of 0 means no bound."""
        design, x, column_mask = self.problem.design, iterate.theta[group][working_set], np.asarray(working_set.any(0))
        X, l2, mask = design.select_columns(column_mask), self.problem.l2[column_mask], working_set[:, column_mask]
        full_hvp, (outputs, columns) = iterate.make_hvp(group, X, l2), mask.nonzero()

        def compute_hvp(vector: Array) -> Array:
            full_vector = np.zeros(mask.shape)
            full_vector[mask] = vector
            return full_hvp(full_vector)[mask]

        # A saturated sigmoid has almost no curvature, so without a trust region a rare feature's weight would diverge.
        max_abs = design.column_max_abs[column_mask][columns]
        radius = np.inf if self.problem.is_quadratic else np.abs(x) + MAX_LOGIT_CHANGE / np.where(max_abs, max_abs, 1)
        bounds = np.where(signs > 0, 0, x - radius), np.where(signs < 0, 0, x + radius)
        diagonal, mean = iterate.approximate_hessian(group, X, X**2)
        diagonal = np.maximum((diagonal + 2 * l2)[columns], np.abs(gradient) / radius)
        preconditioner = LowRankPreconditioner(diagonal, mean[columns] * (outputs == np.arange(len(mask))[:, None]))
        return solve_box_qp(compute_hvp, preconditioner, x, gradient, bounds, 0.1, max_iter)


def _solve_nonnegative_qp(hessian: Array, gradient: Array, x: Array, is_bounded: Array) -> Array:
    """Return the d that minimizes gradient·d + ½dᵀHd, subject to x + d ≥ 0 where `is_bounded`.

    With H = RᵀR this is the least-squares problem ‖Rd + R⁻ᵀgradient‖². The free variables are ordered first, so the
    lower right block of R gives a nonnegative least-squares problem in the bounded ones alone.
    """
    order, free_count = np.argsort(is_bounded, kind="stable"), np.count_nonzero(~is_bounded)
    free, bounded = slice(free_count), slice(free_count, None)
    factor = CholeskyFactor(hessian.take(order, 0).take(order, 1), damping=1e-11)
    R, scaled_x = factor.upper, x[order] / factor.scales
    target = -dtrsv(R, gradient[order] * factor.scales, trans=1)
    step = dtrsv(R, target)  # the unconstrained Newton step
    if (scaled_x + step)[bounded].min(initial=0) < 0:
        block = R[bounded, bounded]
        solution = nnls(block, target[bounded] + block @ scaled_x[bounded], maxiter=30 * len(block))[0]
        step[bounded] = solution - scaled_x[bounded]
        if free_count:
            step[free] = dtrsv(R[free, free], target[free] - R[free, bounded] @ step[bounded])
    is_zeroed = (step == -scaled_x) & is_bounded[order]  # unscaling must not round these off 0
    return np.where(is_zeroed, -x[order], step * factor.scales)[np.argsort(order)]
