"""Products of vectors and matrices."""

import math

import numpy as np

from autograd_lite.graph import Array, Operand, Shape, ShapeError, TensorBase, TensorOrArray, Trait, get_shape
from autograd_lite.graph.dispatch import op
from autograd_lite.kernels.linalg import multiply_matrices
from autograd_lite.ops.rearrangements import diagonal, roll
from autograd_lite.ops.reductions import sum
from autograd_lite.ops.shapes import reshape, squeeze, unsqueeze

PRODUCT_INTUITION = "each factor takes the gradient through the other one"


def _compute_left_gradient[T: (TensorBase, Array)](g: T, out: T, a: T, b: T) -> T:
    """g bᵀ. The other cases are for vectors and batches."""
    if b.ndim == 1:
        return g * b if a.ndim == 1 else outer(g, b) if a.ndim == 2 else unsqueeze(g, -1) * b
    if a.ndim == 1:
        return matmul(b, g) if b.ndim == 2 else squeeze(matmul(b, unsqueeze(g, -1)), -1)
    return matmul(g, b.mT)


def _compute_right_gradient[T: (TensorBase, Array)](g: T, out: T, a: T, b: T) -> T:
    """aᵀ g. The other cases are for vectors and batches."""
    if a.ndim == 1:
        return g * a if b.ndim == 1 else outer(a, g) if b.ndim == 2 else unsqueeze(a, -1) * unsqueeze(g, -2)
    if a.ndim > 2 >= b.ndim:  # the whole batch shares b, so a single product sums over its uses
        return matmul(_flatten_batch(a).mT, _flatten_batch(g) if b.ndim == 2 else reshape(g, -1))
    return matmul(a.mT, g)


def _flatten_batch[T: TensorOrArray](x: T) -> T:
    """`x` as a matrix, with all axes but the last merged."""
    return x if x.ndim == 2 else reshape(x, math.prod(x.shape[:-1]), x.shape[-1])


@op(
    _compute_left_gradient,
    _compute_right_gradient,
    traits=Trait.PRODUCT | Trait.MATRIX_PRODUCT,
    intuition=f"{PRODUCT_INTUITION}, transposed where the shapes need it",
)
def matmul(a: Array, b: Array) -> Array:
    """a @ b, for vectors, matrices and batches of matrices.

    >>> (al.tensor([[1, 2], [3, 4]]) @ al.tensor([1, 1])).tolist()
    [3, 7]
    """
    try:
        return multiply_matrices(a, b)
    except ValueError:
        _check_matmul_shapes(np.shape(a), np.shape(b))
        raise


def _check_matmul_shapes(left: Shape, right: Shape) -> None:
    if not left or not right:
        raise ShapeError(f"@ needs vectors or matrices, not {left} and {right}. Scale by a number with *.") from None
    if left[-1] != (inner_size := right[max(len(right) - 2, 0)]):
        raise ShapeError(
            f"Cannot multiply {left} @ {right}: the inner sizes {left[-1]} and {inner_size} differ. "
            "Check for a missing transpose (.T), or for swapped operands."
        ) from None


def dot[T: TensorOrArray](a: T, b: Operand) -> T:
    """Σ aᵢbᵢ, for two vectors.

    >>> al.dot(al.tensor([1, 2]), al.tensor([3, 4])).item()
    11
    """
    if len(get_shape(a)) != 1 or len(get_shape(b)) != 1:
        raise ShapeError(f"dot needs two vectors, not {get_shape(a)} and {get_shape(b)}. For matrices, use @.")
    return matmul(a, b)


@op(lambda g, out, a, b: g @ b, lambda g, out, a, b: g.mT @ a, traits=Trait.PRODUCT, intuition=PRODUCT_INTUITION)
def outer(a: Array, b: Array) -> Array:
    """abᵀ, for two vectors.

    >>> al.outer(al.tensor([1, 2]), al.tensor([1, 10])).tolist()
    [[1, 10], [2, 20]]
    """
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ShapeError(f"outer needs two vectors, not {np.shape(a)} and {np.shape(b)}.")
    return multiply_matrices(np.asarray(a)[:, None], np.asarray(b)[None])


@op(
    lambda g, out, x, weight, bias: matmul(weight.mT, g) if x.ndim == 1 else matmul(g, weight),
    lambda g, out, x, weight, bias: outer(g, x) if x.ndim == 1 else matmul(_flatten_batch(g).mT, _flatten_batch(x)),
    lambda g, out, x, weight, bias: g,
    traits=Trait.PRODUCT | Trait.MATRIX_PRODUCT,
    intuition=(
        "the input takes the gradient back through the weights",
        "each weight takes its output's gradient times its input",
        "the bias is only added, so the gradient reaches it unscaled",
    ),
)
def linear(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """xWᵀ + b, as one node. `weight` has one row for each output.

    >>> al.nn.functional.linear(al.ones(5, 3), al.ones(2, 3), al.zeros(2)).shape
    (5, 2)
    """
    if x.shape[-1:] != weight.shape[1:] or not x.ndim:
        raise ShapeError(
            f"linear got an input of shape {x.shape} and a weight of shape {weight.shape}. The weight must be "
            "(outputs, inputs), and the input's last axis must have that many inputs."
        )
    product = multiply_matrices(x, weight.T)
    output = product if bias is None else product + bias
    if output.shape != product.shape:
        raise ShapeError(f"linear got a bias of shape {get_shape(bias)}. Pass one of shape {weight.shape[:1]}.")
    return output


def cross[T: TensorOrArray](a: T, b: T, dim: int | None = None) -> T:
    """a × b, for vectors of length 3 along `dim`. As in PyTorch, the default is the first axis of that length.

    >>> al.cross(al.tensor([1, 0, 0]), al.tensor([0, 1, 0])).tolist()
    [0, 0, 1]
    """
    axis = a.shape.index(3) if dim is None and 3 in a.shape else dim
    if axis is None or a.ndim != b.ndim or (a.shape[axis], b.shape[axis]) != (3, 3):
        raise ShapeError(f"cross needs vectors of length 3 along dim={dim}, but got shapes {a.shape} and {b.shape}.")
    return roll(a, -1, axis) * roll(b, 1, axis) - roll(a, 1, axis) * roll(b, -1, axis)


def matrix_trace[T: TensorOrArray](x: T) -> T:
    """The sum of a matrix's diagonal.

    >>> al.eye(3).trace().item()
    3.0
    """
    if x.ndim != 2:
        raise ShapeError(f"A trace needs a matrix, not shape {x.shape}.")
    return sum(diagonal(x))
