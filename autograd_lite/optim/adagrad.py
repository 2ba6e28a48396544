"""Adagrad: a learning rate for each element, which shrinks as that element's squared gradients add up."""

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.optim.elementwise import ElementwiseOptimizer
from autograd_lite.optim.optimizer import Params, State


def compute_adagrad_update(
    w: Array, g: Array, state: State, lr: float, lr_decay: float, initial_accumulator_value: float, eps: float
) -> tuple[Array, State]:
    s = state.get("sum", initial_accumulator_value) + g**2
    decayed_lr = lr / (1 + (state["step"] - 1) * lr_decay)
    return w - decayed_lr * g / (np.sqrt(s) + eps), {"sum": s}


class Adagrad(ElementwiseOptimizer):
    """w ← w − lr · g / (√s + ε), where s is the sum of all the squared gradients so far.

    >>> w = al.variable(1.0)
    >>> (w * w).backward()
    >>> al.optim.Adagrad([w], lr=0.1).step()
    >>> f"{w:.4f}"
    '0.9000'
    """

    _compute_update = staticmethod(compute_adagrad_update)
    _required_state = ("step", "sum")

    def __init__(
        self, params: Params, lr: float = 1e-2, lr_decay: float = 0, weight_decay: float = 0,
        initial_accumulator_value: float = 0, eps: float = 1e-10, foreach: bool | None = None, *,
        maximize: bool = False, fused: bool | None = None,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "lr_decay": lr_decay, "initial_accumulator_value": initial_accumulator_value, "eps": eps}
        super().__init__(params, {**defaults, "weight_decay": weight_decay, "maximize": maximize})
