"""Softmax and its logarithms. Subtracting the maximum from x leaves softmax unchanged, and prevents overflow."""

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.dispatch import op
from autograd_lite.kernels.precision import compute_float16_in_float32
from autograd_lite.kernels.reductions import compute_float_max, sum_over_axes
from autograd_lite.ops.reductions import Dim, normalize_axes, spread, sum


@op(
    lambda g, out, x, dim: out * (g - sum(g * out, dim, keepdim=True)),
    text="softmax({x})",
    latex=r"\operatorname{softmax}({x})",
    intuition="the probabilities sum to 1, so raising one lowers the others",
)
@compute_float16_in_float32
def softmax(x: Array, dim: Dim = -1) -> Array:
    """eˣ / Σeˣ: scores as probabilities.

    >>> al.tensor([0.0, 0.0]).softmax(dim=0).tolist()
    [0.5, 0.5]
    """
    axes = normalize_axes(dim, np.ndim(x))
    exponentials = np.exp(x - compute_float_max(x, axes))
    return exponentials / sum_over_axes(exponentials, axes, keepdim=True)


@op(
    lambda g, out, x, dim: g - softmax(x, dim) * sum(g, dim, keepdim=True),
    intuition="a score gains its own gradient, and loses its probability's share of the total",
)
@compute_float16_in_float32
def log_softmax(x: Array, dim: Dim = -1) -> Array:
    """x − ln Σeˣ: the logarithm of `softmax`, accurate even where that underflows to 0.

    >>> al.tensor([1000.0, 0.0]).log_softmax(dim=0).tolist()
    [0.0, -1000.0]
    """
    axes = normalize_axes(dim, np.ndim(x))
    shifted = x - compute_float_max(x, axes)
    return shifted - np.log(sum_over_axes(np.exp(shifted), axes, keepdim=True)) if shifted.size else shifted


@op(
    lambda g, out, x, dim, keepdim: spread(g, x.shape, dim) * softmax(x, dim),
    intuition="a smooth maximum: the gradient is shared out by softmax",
)
@np.errstate(divide="ignore", invalid="ignore")
@compute_float16_in_float32
def logsumexp(x: Array, dim: Dim = None, keepdim: bool = False) -> Array:
    """ln Σeˣ, without overflow.

    >>> al.tensor([1000.0, 0.0]).logsumexp(dim=0).item()
    1000.0
    """
    axes = normalize_axes(dim, np.ndim(x))
    largest = compute_float_max(x, axes)
    result = largest + np.log(sum_over_axes(np.exp(x - largest), axes, keepdim=True))
    result = np.where(np.isinf(largest), largest, result)  # ∞ − ∞ is NaN
    return (result if keepdim else result.squeeze(axes))[()]
