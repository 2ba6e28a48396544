"""A linear model's objective, and its first and second derivatives from the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import autograd_lite as al
from autograd_lite_models.linear.solvers.design_matrix import DesignMatrix
from autograd_lite_models.linear.solvers.quadratic import LinearMap
from autograd_lite_models.training.objective import compute_penalty
from autograd_lite_models.utils.arrays import Array, Data

type Callback = Callable[[Array, float], None]  # a solver calls it after each iteration, with θ and the objective


@dataclass
class Problem:
    """Minimize loss(Xθᵀ, y, weights) + Σ l2·θ² + Σ l1·|θ|, where `l2` and `l1` have one element for each column.

    θ has one row for each output. If `y` has a column for each output, the rows of θ are independent problems. If `y`
    holds class indices, the loss is multinomial and couples them.
    """

    design: DesignMatrix
    y: al.Tensor
    weights: al.Tensor | None
    loss: Callable[[al.Tensor, al.Tensor, al.Tensor | None], al.Tensor]
    output_count: int
    l2: Array
    l1: Array
    is_quadratic: bool = False

    def __post_init__(self) -> None:
        self.row_count, self.shape = len(self.y), (self.output_count, len(self.l2))
        self.is_multinomial, self.has_l1 = self.y.ndim == 1, bool(self.l1.any())
        self.group_size = self.output_count if self.is_multinomial else 1
        self.groups = [slice(k, k + self.group_size) for k in range(0, self.output_count, self.group_size)]
        self.l2_tensor = al.tensor(self.l2) if self.l2.any() else None
        self.constant_curvatures: Array | None = None  # of a quadratic loss, once they are known


class Iterate:
    """The objective at one θ, by default 0. Derivatives are those of the smooth part, without the L1 penalty."""

    def __init__(self, problem: Problem, theta: Array | None = None) -> None:
        self.problem, self.theta = problem, np.zeros(problem.shape) if theta is None else theta
        self._leaf = al.variable(self.theta)
        self._scores = problem.design.compute_scores(self._leaf)
        self._loss = problem.loss(self._scores, problem.y, problem.weights)
        l2_penalty = compute_penalty(self._leaf, problem.l2_tensor)
        self._smooth_objective = self._loss if l2_penalty is None else self._loss + l2_penalty
        self.objective: float = self._smooth_objective.item()
        if problem.has_l1:
            self.objective += float((np.abs(self.theta) @ problem.l1).sum())

    @cached_property
    def gradient(self) -> Array:
        self._smooth_objective.backward(retain_graph=True)
        return np.asarray(self._leaf.grad)

    @cached_property
    def _score_gradient(self) -> al.Tensor:
        gradient: al.Tensor = al.grad(self._loss, self._scores, create_graph=True)[0]
        return gradient

    def _compute_score_hvp(self, vector: Array) -> Array:
        """Multiply ∂²loss/∂z², where z is the scores, by `vector`: a backward pass through the backward pass."""
        return np.asarray(al.grad(self._score_gradient, self._scores, vector)[0].numpy())

    def _compute_mixed_curvatures(self, output: int) -> Array:
        """Return ∂²loss/∂z∂z[output] for each row. The rows' losses are independent, so one pass gives them all."""
        vector = np.zeros(self._scores.shape)
        vector[:, output] = 1
        return self._compute_score_hvp(vector)

    @cached_property
    def curvatures(self) -> Array:
        """The diagonal of ∂²loss/∂z², as rows × outputs."""
        if self.problem.constant_curvatures is not None:
            return self.problem.constant_curvatures
        if self.problem.is_multinomial:
            return np.column_stack([self._compute_mixed_curvatures(k)[:, k] for k in range(len(self.theta))])
        curvatures = self._compute_score_hvp(np.ones(self._scores.shape))
        if self.problem.is_quadratic:
            self.problem.constant_curvatures = curvatures
        return curvatures

    def compute_hessian(self, group: slice, mask: Array | None = None) -> Array:
        """Return the Hessian for the flattened θ[group], or for its elements in `mask`.

        The scores are linear in θ, so the block for each pair of outputs is Xᵀ diag(curvatures) X.
        """
        design, size = self.problem.design, self.problem.group_size
        column_mask = None if mask is None else np.asarray(mask.any(0))
        l2 = self.problem.l2 if column_mask is None else self.problem.l2[column_mask]
        if self.problem.is_multinomial:
            blocks = np.empty((size, len(l2), size, len(l2)))
            for j in range(size):
                for k, curvatures in enumerate(self._compute_mixed_curvatures(j).T[j:], j):
                    blocks[k, :, j] = blocks[j, :, k] = design.compute_gram(curvatures, column_mask)
            hessian = blocks.reshape(size * len(l2), -1)
        else:
            hessian = design.compute_gram(self.curvatures[:, group.start], column_mask)
        hessian.flat[:: len(hessian) + 1] += np.concatenate([2 * l2] * size)
        if mask is None or (selected := mask[:, column_mask].ravel()).all():
            return hessian
        return hessian[selected][:, selected]

    def make_hvp(self, group: slice, X: Data, l2: Array) -> LinearMap:
        """Return the Hessian-vector product v ↦ Hv for θ[group]. `X` and `l2` may hold a subset of the columns."""
        transposed, l2_curvature = X.T, 2 * l2
        if self.problem.is_multinomial:
            return lambda v: (transposed @ self._compute_score_hvp(X @ v.T)).T + l2_curvature * v
        curvatures = np.ascontiguousarray(self.curvatures[:, group.start])
        return lambda v: transposed @ (curvatures * (X @ v[0])) + l2_curvature * v

    def approximate_hessian(self, group: slice, X: Data, squares: Data) -> tuple[Array, Array]:
        """Return d and m with diag(d) + mmᵀ ≈ Xᵀ diag(curvatures) X, averaged over the outputs of `group`.

        They are the weighted variances and means of the columns. For counts, the mean is the dominant eigenvector.
        """
        curvatures = self.curvatures[:, group].mean(1)
        diagonal, mean = squares.T @ curvatures, X.T @ curvatures / np.sqrt(curvatures.sum() or 1)
        return np.maximum(diagonal - mean**2, 1e-4 * diagonal), mean

    def is_near_optimal(self, relative_gap: float) -> bool:
        """Test the optimality conditions of the penalized weights, which an inexact step's length cannot replace.

        With L2 alone, strong convexity bounds the gap by Σ g²/(4·l2). With L1, the subgradient must be small.
        """
        l2, l1 = self.problem.l2, self.problem.l1
        if not self.problem.has_l1:
            return bool(np.sum(self.gradient[:, l2 > 0] ** 2 / (4 * l2[l2 > 0])) <= relative_gap * self.objective)
        violations = np.abs(self.gradient + l1 * np.sign(self.theta)) - l1 * (self.theta == 0)
        return bool((violations[:, l1 > 0] / l1[l1 > 0]).max() <= relative_gap**0.5)
