"""Dropout: a product with a random mask. The mask is an input, so the backward pass uses the same one."""

from autograd_lite.graph import Array, Shape, TensorBase
from autograd_lite.graph.dispatch import op
from autograd_lite.ops.comparison import apply_mask
from autograd_lite.ops.random import get_generator


@op(
    lambda g, out, x, kept, scale: apply_mask(g, kept) * scale,
    None,
    text="dropout({x})",
    latex=r"\operatorname{dropout}({x})",
    intuition="a dropped unit gets no gradient, and a survivor's is scaled up as its value was",
)
def dropout_op(x: Array, kept: Array, scale: float) -> Array:
    return apply_mask(x, kept) * scale


def check_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"Dropout's p is the probability of dropping a unit, from 0 to 1, not {p}.")


def apply_dropout[T: TensorBase](x: T, mask_shape: Shape, p: float, training: bool) -> T:
    """Multiply `x` by a mask that is 0 with probability p and 1/(1 − p) otherwise, which keeps the expected value."""
    check_probability(p)
    if not training or p == 0:
        return x
    return dropout_op(x, get_generator().draw_dropout_mask(mask_shape, p), 1 / (1 - float(p)) if p < 1 else 0.0)
