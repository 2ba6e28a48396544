"""Stochastic gradient descent, with optional momentum."""

from autograd_lite.array_types import Array
from autograd_lite.optim.elementwise import ElementwiseOptimizer
from autograd_lite.optim.optimizer import Params, State


def compute_sgd_update(
    w: Array, g: Array, state: State, lr: float, momentum: float, dampening: float, nesterov: bool
) -> tuple[Array, State]:
    if not momentum:
        return w - lr * g, {}
    v = momentum * state["momentum_buffer"] + (1 - dampening) * g if "momentum_buffer" in state else g
    direction = g + momentum * v if nesterov else v
    return w - lr * direction, {"momentum_buffer": v}


class SGD(ElementwiseOptimizer):
    """w ← w − lr · v, where v is the gradient or, with momentum β, the running sum v ← βv + g.

    >>> w = al.variable(1.0)
    >>> optimizer = al.optim.SGD([w], lr=0.25, momentum=0.5)
    >>> for _ in range(2):
    ...     optimizer.zero_grad(); (w * w).backward(); optimizer.step()
    ...     print(w.item())
    0.5
    0.0
    """

    _compute_update = staticmethod(compute_sgd_update)

    def __init__(
        self, params: Params, lr: float = 1e-3, momentum: float = 0, dampening: float = 0, weight_decay: float = 0,
        nesterov: bool = False, *, maximize: bool = False, foreach: bool | None = None, fused: bool | None = None,
    ) -> None:  # fmt: skip
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, {**defaults, "weight_decay": weight_decay, "maximize": maximize})
