"""In-place operations.

The array of a tensor is never written. An in-place op computes a new array and replaces the old one, so the graph keeps
the values of the forward pass, and gradients and pictures stay correct after an optimizer step.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_lite.graph import GraphError, Operand, ShapeError, TensorBase, mode, to_operand
from autograd_lite.graph.aliasing import get_base, set_array, set_node, share_storage, write_view
from autograd_lite.graph.broadcast import convert_dtype
from autograd_lite.graph.gradient_hooks import get_hooks, retain_grad
from autograd_lite.ops.indexing import apply_integer_indices, normalize_index, put
from autograd_lite.ops.shapes import reshape


def assign_inplace[T: TensorBase](tensor: T, result: TensorBase) -> T:
    """Give `tensor` the values of `result` and, while recording, its node. A view passes both on to its base."""
    base, steps = (tensor._alias and get_base(tensor)) or (tensor, [])
    if mode.is_recording and (node := base._node) is not None and node.requires_grad and node.op is None:
        raise GraphError(
            f"{node.name or 'This leaf'} has requires_grad=True, so a write to it or to a view of it cannot be "
            "recorded. Write inside `with al.no_grad():`, or through .data, as in w.data -= lr * w.grad."
        )
    old_array, new_array = tensor._array, result._array
    if new_array.shape != old_array.shape:
        raise ShapeError(f"Cannot write a result of shape {result.shape} into a tensor of shape {tensor.shape}.")
    if new_array.dtype != old_array.dtype:
        if not np.can_cast(result.dtype, tensor.dtype, "same_kind"):
            raise TypeError(
                f"Cannot write {result.dtype} values into an {tensor.dtype} tensor. Call .double() on it first."
            )
        result = convert_dtype(result, tensor.dtype)

    if result._node is None:
        set_array(tensor, result._array)
        return tensor
    retains_grad = get_hooks(tensor._node).retains_grad
    base_result = write_view(base, steps, result)
    set_array(base, base_result._array)
    set_node(base, base_result._node)
    set_node(tensor, result._node)
    if retains_grad:
        retain_grad(tensor)
    return tensor


def make_inplace(function: Callable[..., Any]) -> Callable[..., Any]:
    """The variant of `function` that writes its result into its first operand, such as `add_` or `+=`."""

    def apply_inplace(tensor: TensorBase, *args: Any, **options: Any) -> TensorBase:
        return assign_inplace(tensor, function(tensor, *args, **options))

    return apply_inplace


def make_inplace_view(function: Callable[..., Any]) -> Callable[..., Any]:
    """The variant of `function` that turns a tensor into the view that `function` returns, such as `unsqueeze_`."""

    def apply_inplace(tensor: TensorBase, *args: Any, **options: Any) -> TensorBase:
        if (
            (node := tensor._node)
            and node.requires_grad
            and (node.op is None or tensor._alias or not mode.is_recording)
        ):
            name = function.__name__
            raise GraphError(f"{name}_ cannot reshape this tensor, which requires grad. Write x = x.{name}(...).")
        source = tensor._wrap(tensor._array, tensor._node)
        share_storage(source, tensor)
        view = function(source, *args, **options)
        share_storage(tensor, view)
        set_node(tensor, view._node)
        return tensor

    return apply_inplace


def setitem(tensor: TensorBase, index: Any, values: Operand) -> None:
    """`tensor[index] = values`."""
    source = values if isinstance(values, TensorBase) else tensor._wrap(np.asarray(to_operand(values)), None)
    if not (source.requires_grad and mode.is_recording):
        source = convert_dtype(source, tensor.dtype)
    tensor, index = apply_integer_indices(tensor, normalize_index(index))
    extra_ndim = source.ndim - tensor._array[index].ndim if source.shape[:1] == (1,) else 0
    if extra_ndim > 0 and set(source.shape[:extra_ndim]) == {1}:  # NumPy and PyTorch drop leading axes of size 1
        source = reshape(source, source.shape[extra_ndim:])
    assign_inplace(tensor, put(tensor, source, index))


def fill_[T: TensorBase](tensor: T, value: Operand) -> T:
    """Set every element to `value`, a number or a tensor that broadcasts."""
    setitem(tensor, ..., value)
    return tensor


def zero_[T: TensorBase](tensor: T) -> T:
    """Set every element to 0.

    >>> al.ones(2).zero_().tolist()
    [0.0, 0.0]
    """
    return fill_(tensor, 0)
