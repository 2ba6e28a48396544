"""RMSprop: each element's gradient, divided by its recent root mean square."""

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.optim.elementwise import ElementwiseOptimizer
from autograd_lite.optim.optimizer import Params, State


def compute_rmsprop_update(
    w: Array, g: Array, state: State, lr: float, alpha: float, eps: float, momentum: float, centered: bool
) -> tuple[Array, State]:
    s = alpha * state.get("square_avg", 0) + (1 - alpha) * g**2
    new_state = {"square_avg": s}
    if centered:  # use the variance, which only rounding can make negative
        mean = new_state["grad_avg"] = alpha * state.get("grad_avg", 0) + (1 - alpha) * g
        s = np.maximum(s - mean**2, 0)
    direction = g / (np.sqrt(s) + eps)
    if momentum:
        direction = new_state["momentum_buffer"] = momentum * state.get("momentum_buffer", 0) + direction
    return w - lr * direction, new_state


class RMSprop(ElementwiseOptimizer):
    """w ← w − lr · g / (√s + ε), where s ← αs + (1 − α)g² is a moving average of the squared gradient.

    >>> w = al.variable(1.0)
    >>> (w * w).backward()
    >>> al.optim.RMSprop([w], lr=0.01).step()
    >>> f"{w:.4f}"
    '0.9000'
    """

    _compute_update = staticmethod(compute_rmsprop_update)
    _required_state = ("step", "square_avg")

    def __init__(
        self, params: Params, lr: float = 1e-2, alpha: float = 0.99, eps: float = 1e-8, weight_decay: float = 0,
        momentum: float = 0, centered: bool = False, *, foreach: bool | None = None, maximize: bool = False,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "alpha": alpha, "eps": eps, "momentum": momentum, "centered": centered}
        super().__init__(params, {**defaults, "weight_decay": weight_decay, "maximize": maximize})
