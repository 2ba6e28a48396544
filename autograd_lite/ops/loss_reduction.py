"""The `reduction` argument that every loss has, and its derivative."""

import numpy as np

from autograd_lite.graph import Array, ShapeError, TensorOrArray
from autograd_lite.ops.reductions import count, mean, sum


def reduce_losses[T: TensorOrArray](losses: T, reduction: str) -> T:
    """The mean or the sum of `losses` or, for reduction="none", `losses` itself."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    return mean(losses) if reduction == "mean" else sum(losses) if reduction == "sum" else losses


def unreduce_gradient[T: TensorOrArray](g: T, prediction: T, reduction: str) -> T:
    """The gradient of each element's loss, given the gradient `g` of the reduced loss."""
    return g / count(prediction) if reduction == "mean" else g


def check_same_shape(loss_name: str, prediction: Array, target: Array) -> None:
    """Reject broadcasting: (n, 1) against (n,) would compare every prediction with every target."""
    shape, target_shape = getattr(prediction, "shape", ()), getattr(target, "shape", ())
    if shape != target_shape and target_shape != () and not np.size(prediction) == np.size(target) == 1:
        is_same_size = np.size(prediction) == np.size(target)
        remedy = f"Write target.reshape{shape}." if is_same_size else "Pass one target for each prediction."
        raise ShapeError(f"{loss_name} got predictions of shape {shape} and targets of shape {target_shape}. {remedy}")
