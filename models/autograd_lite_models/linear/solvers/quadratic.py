"""Three ways to minimize a convex quadratic g·d + ½dᵀHd, which is the subproblem of the other solvers.

A small H is factored. A large H is never formed: the iterative methods need only products Hv and a preconditioner.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from autograd_lite_models.utils.arrays import Array

type LinearMap = Callable[[Array], Array]


def _check_finite(values: Array) -> None:
    if not math.isfinite(values.sum()):
        raise ValueError("X has values whose squares overflow. Rescale the features.")


class CholeskyFactor:
    """SHS + damping·I = RᵀR, where S = diag(`scales`) gives SHS a unit diagonal, and R is `upper`."""

    def __init__(self, hessian: Array, damping: float = 1e-13) -> None:
        diagonal = hessian.diagonal()
        self.scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        scaled = hessian * self.scales * self.scales[:, None]
        _check_finite(scaled)
        status = 1
        while status:  # collinear columns make H singular, so raise the damping until it is positive definite
            scaled.flat[:: len(scaled) + 1] = 1 + damping
            self.upper, status = lapack.dpotrf(scaled)
            damping *= 100

    def solve(self, vector: Array) -> Array:
        """Return H⁻¹ vector."""
        return np.asarray(self.scales * lapack.dpotrs(self.upper, self.scales * vector)[0])

    def is_ill_conditioned(self) -> bool:
        return bool(lapack.dpocon(self.upper, 1.0)[0] < 1e-11)


class LowRankPreconditioner:
    """An approximate Hessian M = diag(`diagonal`) + UᵀU, where U is `low_rank` and has few rows.

    >>> LowRankPreconditioner(np.array([1.0, 1.0]), np.array([[1.0, 1.0]])).solve(np.array([3.0, 3.0])).round(9)
    array([1., 1.])
    """

    def __init__(self, diagonal: Array, low_rank: Array) -> None:
        _check_finite(diagonal)
        self.diagonal, self.low_rank = np.where(diagonal > 0, diagonal, 1), np.ascontiguousarray(low_rank)
        self.scales = self.diagonal**-0.5
        self._scaled = self.low_rank / self.diagonal
        self._is_free = np.ones(len(diagonal), bool)  # the variables that the last projection left off their bounds
        self._capacitance = np.eye(len(low_rank)) + self._scaled.dot(low_rank.T)  # I + U diag(is_free / diagonal) Uᵀ
        self._inverse_capacitance = np.linalg.inv(self._capacitance)

    def solve(self, vector: Array) -> Array:
        """Return M⁻¹ vector on the free variables, by the Woodbury identity, and 0 on the others."""
        return np.asarray((vector / self.diagonal - self._solve_low_rank(vector).dot(self._scaled)) * self._is_free)

    def project_step(self, x: Array, gradient: Array, low: Array, high: Array) -> tuple[Array, Array, float]:
        """Approximately minimize gradient·d + ½dᵀMd for low ≤ x + d ≤ high. Return x + d, d and dᵀMd.

        Given the multiplier u = Ud, the problem is separable and clipping solves it. So this maximizes the dual
        function of u, by a semismooth Newton method with step halving.
        """
        unconstrained, best_dual = x - gradient / self.diagonal, -math.inf
        multiplier = update = -self._solve_low_rank(gradient)
        for _ in range(50):
            unclipped = unconstrained - multiplier.dot(self._scaled)
            point = np.minimum(np.maximum(unclipped, low), high)
            step = point - x
            low_rank_step = self.low_rank.dot(step)
            squared_norm = (step * step).dot(self.diagonal) + low_rank_step.dot(low_rank_step)
            residual = low_rank_step - multiplier
            squared_residual = residual.dot(residual)
            if (dual := gradient.dot(step) + (squared_norm - squared_residual) / 2) > best_dual:
                self._set_free_variables(point == unclipped)
                if squared_residual <= 0.01 * squared_norm:
                    break
                best_dual, update = dual, self._inverse_capacitance.dot(residual)
                multiplier = multiplier + update
            else:
                update = update / 2
                multiplier = multiplier - update
        return point, step, squared_norm

    def _solve_low_rank(self, vector: Array) -> Array:
        return np.asarray(self._inverse_capacitance.dot(self._scaled.dot(vector * self._is_free)))

    def _set_free_variables(self, is_free: Array) -> None:
        """Few variables change at a time, so the capacitance matrix gets a low-rank update."""
        if len(changed := (is_free != self._is_free).nonzero()[0]):
            signed = self._scaled.take(changed, 1) * (2.0 * is_free[changed] - 1)
            self._capacitance += signed.dot(self.low_rank.take(changed, 1).T)
            self._is_free, self._inverse_capacitance = is_free, np.linalg.inv(self._capacitance)


def solve_by_cg(
    hvp: LinearMap, precondition: LinearMap, scales: Array, gradient: Array, rtol: float, max_iter: int
) -> tuple[Array, bool]:
    """Approximate the step −H⁻¹g by preconditioned conjugate gradients. Return it, and whether CG converged.

    The variables are divided by `scales`, about diag(H)^-½, so that `rtol` does not depend on the features' units.
    """

    def make_operator(linear_map: LinearMap, factors: Array) -> LinearOperator:
        def multiply(vector: Array) -> Array:
            return np.ravel(factors * linear_map(factors * vector.reshape(gradient.shape)))

        return LinearOperator((gradient.size, gradient.size), multiply, dtype=float)

    system, preconditioner = make_operator(hvp, scales), make_operator(precondition, 1 / scales)
    solution, status = cg(system, -(scales * gradient).ravel(), rtol=rtol, maxiter=max_iter, M=preconditioner)
    step = scales * solution.reshape(gradient.shape)
    if not np.vdot(step, gradient) < 0:  # CG breaks down on a direction without curvature
        return precondition(-gradient), True
    return step, status == 0


def solve_box_qp(
    hvp: LinearMap,
    preconditioner: LowRankPreconditioner,
    x: Array,
    gradient: Array,
    bounds: tuple[Array, Array],
    rtol: float,
    max_iter: int,
) -> tuple[Array, bool]:
    """Minimize within `bounds`, starting from `x`. Return the best point, and whether the method converged.

    This is scaled gradient projection with a nonmonotone line search. The step size alternates adaptively between the
    long and the short Barzilai-Borwein rule. It has converged when the projected gradient has shrunk by `rtol`.
    """
    step_size, short_sizes, switch_ratio = 1.0, [], 0.5
    initial_squared_norm, values, best_value, best_x = 0.0, [0.0], 0.0, x
    for _ in range(max_iter):
        point, step, squared_norm = preconditioner.project_step(x, step_size * gradient, *bounds)
        initial_squared_norm = initial_squared_norm or squared_norm
        if squared_norm <= (rtol * step_size) ** 2 * initial_squared_norm and values[-1] == best_value:
            return x, True
        product = hvp(step)
        decrease, curvature = -gradient.dot(step), max(step.dot(product), 1e-10 * squared_norm)
        if not (decrease > 0 and squared_norm > 0):  # any further decrease is below the rounding error
            break

        step_size = squared_norm / curvature
        short_sizes.append(curvature / max(product.dot(preconditioner.solve(product)), curvature**2 / squared_norm))
        if short_sizes[-1] < switch_ratio * step_size:
            step_size, switch_ratio = min(short_sizes[-3:]), switch_ratio * 0.9
        else:
            switch_ratio *= 1.1

        value = values[-1] - decrease + curvature / 2
        if value >= max(values[-10:]):  # reject the full step, and minimize exactly along it
            fraction = min(1.0, decrease / curvature)
            point, product, value = x + fraction * step, fraction * product, values[-1] - fraction * decrease / 2
        x, gradient = point, gradient + product
        values.append(value)
        if value <= best_value:
            best_value, best_x = value, x
    return best_x, False
