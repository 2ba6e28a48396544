"""How boosting uses the engine: the derivatives of each row's loss, and from them the value of each leaf.

A row's loss depends only on its own score, so one backward pass through the summed loss gives every row's first
derivative g, and a second pass through the sum of g gives every row's second derivative h.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import autograd_lite as al
from autograd_lite_models.utils.arrays import Array

type Loss = Callable[[al.Tensor, al.Tensor], al.Tensor]
MIN_CURVATURE = 1e-100  # in the tails of log-cosh, h is positive but negligible


class Objective:
    """A loss with fixed targets and weights, as a function of the scores (rows × columns)."""

    def __init__(self, loss: Loss, y: Array, weights: Array) -> None:
        self.loss, self.y, self.weights = loss, al.tensor(y, name="y"), weights

    def build_graph(self, scores: Array, requires_grad: bool = True) -> tuple[al.Tensor, al.Tensor]:
        """The scores as a leaf tensor (a vector, if there is one column), and the loss of each row."""
        score = al.tensor(scores[:, 0] if scores.shape[1] == 1 else scores, requires_grad=requires_grad, name="score")
        loss = self.loss(score, self.y)
        if not isinstance(loss, al.Tensor) or (requires_grad and not loss.requires_grad):
            raise ValueError("loss(score, y) must be computed from its first argument with tensor ops.")
        if loss.shape not in ((), (len(scores),)):
            raise ValueError(f"loss returned shape {loss.shape}. Return one number for each of {len(scores)} rows.")
        return score, loss

    @np.errstate(all="ignore")  # a trial step may overflow, and is then rejected
    def compute_loss(self, scores: Array) -> float:
        return self._average_loss(self.build_graph(scores, requires_grad=False)[1])

    def _average_loss(self, loss: al.Tensor) -> float:
        return float(self.weights @ loss.numpy() / self.weights.sum() if loss.ndim else loss.item())

    @al.enable_grad()
    def compute_gradient(self, scores: Array) -> Array:
        score, loss = self.build_graph(scores)
        return np.asarray(al.grad(loss.sum(), score)[0]).reshape(scores.shape)

    def compute_derivatives(self, scores: Array) -> tuple[float, Array, Array]:
        """The mean loss, and g and h (columns × rows)."""
        h = np.zeros(scores.shape[::-1])
        with al.enable_grad(), np.errstate(all="ignore"):  # non-finite values are rejected below
            score, loss = self.build_graph(scores)
            g = al.grad(loss.sum(), score, create_graph=True)[0].reshape(scores.shape)
            for k in range(scores.shape[1] if g.requires_grad else 0):
                h[k] = al.grad(g[:, k].sum(), score)[0].numpy().reshape(scores.shape)[:, k]
        if not (np.isfinite(g.numpy()).all() and np.isfinite(h).all()):
            raise ValueError(
                "loss has no finite derivative at the current scores, which start at 0 and may be any real number. "
                "Write exp(score) for a quantity that must be positive, or lower learning_rate."
            )
        return self._average_loss(loss), np.ascontiguousarray(g.numpy().T), h


@dataclass
class LeafOptimizer:
    """Finds the step to add to one column of the scores, where all rows in a leaf share one step."""

    objective: Objective
    scores: Array
    column: int
    leaf: Array  # by row
    leaf_count: int

    def _sum_by_leaf(self, row_values: Array) -> Array:
        return np.bincount(self.leaf, self.objective.weights * row_values, self.leaf_count)

    def _compute_gradient_after(self, steps: Array) -> Array:
        scores = self.scores.copy()
        scores[:, self.column] += steps.take(self.leaf)
        return self._sum_by_leaf(self.objective.compute_gradient(scores)[:, self.column])

    def compute_steps(self, g: Array, h: Array, safeguard: bool) -> Array:
        """The Newton step −Σg/Σh in each leaf where the loss is strictly convex, and a line search in the others.

        The absolute and quantile losses, and the tails of the Huber loss, are linear and need the line search.
        With `safeguard`, no step passes the leaf's minimum, as a Newton step can: for Poisson, on a very high count.
        """
        gradient, curvature = self._sum_by_leaf(g), self._sum_by_leaf(h)
        newton_steps = np.divide(-gradient, curvature, out=np.zeros(self.leaf_count), where=curvature > 1e-150)
        if h.min() > MIN_CURVATURE and not safeguard:
            return newton_steps
        is_linear = self._sum_by_leaf((h <= MIN_CURVATURE * abs(g)) & (abs(g) > 1e-12 * abs(g).max())) > 0
        line_steps = self.run_line_search(gradient * (is_linear | safeguard), 1e-3)
        return np.where(is_linear | (safeguard & (abs(line_steps) < abs(newton_steps))), line_steps, newton_steps)

    def has_overshoot(self, g: Array, steps: Array) -> bool:
        """Whether any leaf's step reverses its gradient and leaves it over half as large."""
        with np.errstate(all="ignore"):
            before, after = self._sum_by_leaf(g), self._compute_gradient_after(steps)
        is_stationary = abs(before) <= 1e-9 * self._sum_by_leaf(abs(g))
        return not np.all((after * np.sign(before) >= -abs(before) / 2) | is_stationary)

    def run_line_search(self, gradient: Array, tolerance: float) -> Array:
        """In every leaf at once, grow the step until the gradient changes sign, and then bisect."""
        direction = -np.sign(gradient)
        low, high = np.zeros(self.leaf_count), np.where(gradient == 0, 0, np.inf)
        for _ in range(100):
            if (low >= high * (1 - tolerance)).all():
                break
            trial = np.where(np.isinf(high), np.maximum(1, 4 * low), np.where(low > 0, (low + high) / 2, high / 4))
            is_descending = direction * self._compute_gradient_after(direction * trial) < -1e-12 * abs(gradient)
            low, high = np.where(is_descending, trial, low), np.where(is_descending, high, trial)
            high[high < 1e-30] = 0  # the leaf is at a kink that is already its minimum
        if np.isinf(high).any():
            raise ValueError("loss has no minimum: it decreases without bound as the scores move.")
        return np.asarray(direction * high)


def find_best_constant(objective: Objective) -> Array:
    """The single score for all rows that minimizes the loss: a line search in a tree with one leaf."""
    scores = np.zeros((len(objective.weights), 1))
    _, g, _ = objective.compute_derivatives(scores)
    optimizer = LeafOptimizer(objective, scores, 0, np.zeros(len(scores), dtype=np.intp), 1)
    return optimizer.run_line_search(g @ objective.weights, 1e-12)
