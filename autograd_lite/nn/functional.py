"""The layers, activations and losses as plain functions, usually imported as `F`.

>>> import autograd_lite.nn.functional as F
>>> F.relu(F.linear(al.ones(1, 2), al.tensor([[1.0, 2.0], [-1.0, -2.0]]))).tolist()
[[3.0, 0.0]]
"""

# isort: skip_file
import numpy as np

from autograd_lite.graph.broadcast import broadcast_to
from autograd_lite.graph import ShapeError, get_shape
from autograd_lite.nn.scaled_dot_product import scaled_dot_product_attention
from autograd_lite.ops import activations
from autograd_lite.ops import softmax as softmax_ops
from autograd_lite.ops.activations import gelu, logsigmoid, prelu, sigmoid, tanh
from autograd_lite.ops.adaptive_pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_max_pool2d
from autograd_lite.ops.arithmetic import clamp
from autograd_lite.ops.classification_losses import (
    binary_cross_entropy, binary_cross_entropy_with_logits, hinge_loss, kl_div, multi_margin_loss, nll_loss,
)  # fmt: skip
from autograd_lite.ops.comparison import where
from autograd_lite.ops.convolution import conv1d, conv2d
from autograd_lite.ops.cross_entropy import cross_entropy
from autograd_lite.ops.dropout import apply_dropout
from autograd_lite.ops.indexing import embedding
from autograd_lite.ops.labels import one_hot
from autograd_lite.ops.linalg import linear
from autograd_lite.ops.normalization import batch_norm, layer_norm
from autograd_lite.ops.pooling import avg_pool1d, avg_pool2d, max_pool1d, max_pool2d
from autograd_lite.ops.rearrangements import pad
from autograd_lite.ops.reductions import norm, sum
from autograd_lite.ops.regression_losses import huber_loss, l1_loss, mse_loss, smooth_l1_loss
from autograd_lite.ops.sparse import sparse_mm
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.inplace import assign_inplace
from autograd_lite.tensor.keywords import add_pytorch_keywords

__all__ = [
    "linear", "embedding", "dropout", "dropout2d", "one_hot", "pad", "normalize", "cosine_similarity",
    "conv1d", "conv2d", "max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d",
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool2d",
    "batch_norm", "layer_norm", "sparse_mm", "scaled_dot_product_attention",
    "sigmoid", "tanh", "relu", "leaky_relu", "prelu", "elu", "gelu", "silu", "softplus", "logsigmoid",
    "softmax", "log_softmax",
    "mse_loss", "l1_loss", "huber_loss", "smooth_l1_loss", "hinge_loss", "multi_margin_loss",
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "nll_loss", "kl_div",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0). With `inplace`, the input tensor itself becomes the result.

    >>> al.nn.functional.relu(al.tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return _assign_if_inplace(input, activations.relu(input), inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and negative_slope · x elsewhere.

    >>> al.nn.functional.leaky_relu(al.tensor([-1.0, 2.0]), 0.5).tolist()
    [-0.5, 2.0]
    """
    return _assign_if_inplace(input, activations.leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and α(eˣ − 1) elsewhere.

    >>> al.nn.functional.elu(al.tensor(-1000.0), alpha=2).item()
    -2.0
    """
    return _assign_if_inplace(input, activations.elu(input, alpha), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x σ(x).

    >>> al.nn.functional.silu(al.tensor(0.0)).item()
    0.0
    """
    return _assign_if_inplace(input, activations.silu(input), inplace)


def softplus(input: Tensor, beta: float = 1, threshold: float | None = None) -> Tensor:
    """ln(1 + exp(βx)) / β, or x itself where βx > `threshold`. It needs no threshold to avoid overflow.

    >>> al.nn.functional.softplus(al.tensor(2.0), threshold=1).item()
    2.0
    """
    output = activations.softplus(input, beta)
    return output if threshold is None else where(input * beta > threshold, input, output)


def _resolve_softmax_dim(input: Tensor, dim: int | None) -> int:
    if dim is None and np.ndim(input) > 2:  # PyTorch's implicit axis is the last one only up to a matrix
        raise ShapeError(
            f"softmax of shape {np.shape(input)} is ambiguous without dim. Pass dim=-1 for the last axis, or dim=1 "
            "for the channels."
        )
    return -1 if dim is None else dim


def softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """eˣ / Σeˣ along `dim`. For a vector or a matrix, the default is the last axis.

    >>> al.nn.functional.softmax(al.zeros(1, 2)).tolist()
    [[0.5, 0.5]]
    """
    return softmax_ops.softmax(input, _resolve_softmax_dim(input, dim))


def log_softmax(input: Tensor, dim: int | None = None) -> Tensor:
    """x − ln Σeˣ along `dim`. For a vector or a matrix, the default is the last axis.

    >>> al.nn.functional.log_softmax(al.tensor([1000.0, 0.0])).tolist()
    [0.0, -1000.0]
    """
    return softmax_ops.log_softmax(input, _resolve_softmax_dim(input, dim))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale up the rest. In a module, pass `training=self.training`.

    >>> sorted(set(al.nn.functional.dropout(al.ones(100), 0.5).tolist()))
    [0.0, 2.0]
    >>> al.nn.functional.dropout(al.ones(2), 0.5, training=False).tolist()
    [1.0, 1.0]
    """
    return _assign_if_inplace(input, apply_dropout(input, get_shape(input), p, training), inplace)


def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Dropout of whole channels, for an input of shape (batch, channels, ...).

    >>> al.nn.functional.dropout2d(al.ones(1, 1, 2, 2)).std().item()
    0.0
    """
    if input.ndim < 3:
        raise ShapeError(f"dropout2d needs shape (batch, channels, height, width), not {input.shape}. Use dropout.")
    mask_shape = input.shape[:2] + (1,) * (input.ndim - 2)
    return _assign_if_inplace(input, apply_dropout(input, mask_shape, p, training), inplace)


def _assign_if_inplace(input: Tensor, output: Tensor, inplace: bool) -> Tensor:
    return assign_inplace(input, output) if inplace and output is not input else output


def normalize(input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Tensor:
    """Scale each vector along `dim` to norm 1.

    >>> al.nn.functional.normalize(al.tensor([[3.0, 4.0]])).tolist()
    [[0.6, 0.8]]
    """
    return input / clamp(norm(input, p, dim, keepdim=True), eps)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`.

    >>> al.nn.functional.cosine_similarity(al.tensor([[3.0, 4.0]]), al.tensor([[1.0, 0.0]])).tolist()
    [0.6]
    """
    if x1.shape != x2.shape:  # the norms are those of the broadcast vectors
        shape = np.broadcast_shapes(x1.shape, x2.shape)
        x1, x2 = broadcast_to(x1, shape), broadcast_to(x2, shape)
    return sum(normalize(x1, 2, dim, eps) * normalize(x2, 2, dim, eps), dim)


# These take `dim`, or call their tensor x or labels. The others already have PyTorch's keywords.
add_pytorch_keywords(
    globals(),
    ["linear", "sigmoid", "tanh", "logsigmoid", "one_hot", "softmax", "log_softmax", "normalize", "cosine_similarity"],
)
