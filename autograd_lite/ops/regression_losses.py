"""Losses on the difference between a prediction and a target of the same shape. Each is a single node."""

import numpy as np

from autograd_lite.graph import Array, Operand, TensorOrArray
from autograd_lite.graph.dispatch import op
from autograd_lite.kernels.elementwise import minimum
from autograd_lite.kernels.precision import compute_float16_in_float32
from autograd_lite.ops.arithmetic import clamp, sign
from autograd_lite.ops.loss_reduction import check_same_shape, reduce_losses, unreduce_gradient


@op(
    lambda g, out, input, target, reduction: unreduce_gradient(g, input, reduction) * 2 * (input - target),
    lambda g, out, input, target, reduction: unreduce_gradient(g, input, reduction) * 2 * (target - input),
    text="MSE({input}, {target})",
    latex=r"\operatorname{MSE}({input}, {target})",
    intuition="the gradient is proportional to the error",
)
@compute_float16_in_float32
def mse_loss_op(input: Array, target: Array, reduction: str = "mean") -> Array:
    check_same_shape("mse_loss", input, target)
    error = input - target
    return reduce_losses(error * error, reduction)


def mse_loss[T: TensorOrArray](input: T, target: Operand, *, reduction: str = "mean") -> T:
    """The mean of (input − target)², with no ½.

    >>> al.nn.functional.mse_loss(al.tensor([1.0, 2.0]), al.tensor([1.0, 4.0])).item()
    2.0
    """
    return mse_loss_op(input, target, reduction)


@op(
    lambda g, out, input, target, reduction: unreduce_gradient(g, input, reduction) * sign(input - target),
    lambda g, out, input, target, reduction: unreduce_gradient(g, input, reduction) * sign(target - input),
    text="MAE({input}, {target})",
    latex=r"\operatorname{MAE}({input}, {target})",
    intuition="only the error's direction counts, so an outlier pulls no harder than any other point",
)
def l1_loss_op(input: Array, target: Array, reduction: str = "mean") -> Array:
    check_same_shape("l1_loss", input, target)
    return reduce_losses(np.abs(input - target), reduction)


def l1_loss[T: TensorOrArray](input: T, target: Operand, *, reduction: str = "mean") -> T:
    """The mean of |input − target|.

    >>> al.nn.functional.l1_loss(al.tensor([1.0, 2.0]), al.tensor([1.0, 5.0])).item()
    1.5
    """
    return l1_loss_op(input, target, reduction)


@op(
    lambda g, out, input, target, reduction, delta: (
        unreduce_gradient(g, input, reduction) * clamp(input - target, -delta, delta)
    ),
    lambda g, out, input, target, reduction, delta: (
        unreduce_gradient(g, input, reduction) * clamp(target - input, -delta, delta)
    ),
    text="Huber({input}, {target})",
    latex=r"\operatorname{Huber}({input}, {target})",
    intuition="the gradient is proportional to the error, capped at ±delta",
)
def huber_loss(input: Array, target: Array, reduction: str = "mean", delta: float = 1.0) -> Array:
    """The mean of ½e² for errors e within ±δ, and of δ(|e| − ½δ) beyond.

    >>> al.nn.functional.huber_loss(al.tensor([3.0]), al.tensor([0.0])).item()
    2.5
    """
    check_same_shape("huber_loss", input, target)
    if not delta > 0:
        raise ValueError(f"huber_loss needs a positive delta, not {delta}.")
    distance = np.abs(input - target)
    clipped = minimum(distance, delta)
    return reduce_losses(clipped * (distance - clipped / 2), reduction)


def smooth_l1_loss[T: TensorOrArray](input: T, target: Operand, *, reduction: str = "mean", beta: float = 1.0) -> T:
    """`huber_loss` divided by its δ, here called β, so that its derivative is ±1 for large errors.

    >>> al.nn.functional.smooth_l1_loss(al.tensor([3.0]), al.tensor([0.0]), beta=2).item()
    2.0
    """
    if beta == 0:
        return l1_loss_op(input, target, reduction)
    loss = huber_loss(input, target, reduction, beta)
    return loss if beta == 1 else loss / beta
