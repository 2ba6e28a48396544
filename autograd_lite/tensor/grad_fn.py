"""`tensor.grad_fn`: a node of the graph, under PyTorch's names. It is for inspection, and the engine never uses it."""

import functools
import re
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from autograd_lite.graph import Array, Leaf, Node, Op, TensorBase, broadcast, is_op
from autograd_lite.graph.node import make_released_error
from autograd_lite.ops import arithmetic, convolution, indexing, linalg, normalization, reductions, shapes

type TensorMaker = Callable[[Array, Node], TensorBase]

# The ops that PyTorch does not name as `get_class_name` would.
CLASS_NAMES = {
    shapes.reshape_op.op: "ViewBackward0",
    broadcast.broadcast_to.op: "ExpandBackward0",
    broadcast.cast.op: "ToCopyBackward0",
    arithmetic.clamp_op.op: "ClampBackward1",
    arithmetic.square.op: "PowBackward0",
    reductions.amax.op: "MaxBackward1",
    reductions.amin.op: "MinBackward1",
    convolution.conv.op: "ConvolutionBackward0",
    normalization.layer_norm_op.op: "NativeLayerNormBackward0",
    normalization.batch_norm_op.op: "NativeBatchNormBackward0",
}
MATMUL_CLASS_NAMES = {(2, 2): "MmBackward0", (2, 1): "MvBackward0", (1, 1): "DotBackward0"}  # by the operands' ndim


class GradFn:
    """The backward function of one recorded op. A node has one of these for as long as a reference to it exists.

    >>> x = al.variable(2.0)
    >>> (x * x + 1).grad_fn.next_functions
    ((<MulBackward0>, 0), (None, 0))
    """

    def __init__(self, node: Node, value: Array, make_tensor: TensorMaker) -> None:
        self._node, self._value, self._make_tensor = node, value, make_tensor

    @property
    def op(self) -> Op | None:
        """The definition of the op, or None for a leaf."""
        return self._node.op

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[GradFn | None, int], ...]:
        """A pair for each operand: its backward function, or None if it does not require grad, and 0."""
        node = self._node
        if node.is_released:
            raise make_released_error(node)
        operands = [pair for pair in zip(node.inputs, node.input_values, strict=True) if pair[1] is not None]
        operands.sort(key=lambda pair: not hasattr(pair[1], "dtype"))  # PyTorch records 2 * x as x * 2
        return tuple(
            (get_grad_fn(input_node, value, self._make_tensor) if input_node and input_node.requires_grad else None, 0)
            for input_node, value in operands
        )

    def __repr__(self) -> str:
        return f"<{self.name()}>"


class AccumulateGrad(GradFn):
    """The backward function of a leaf, which adds to its `.grad`."""

    @property
    def variable(self) -> Any:
        """The leaf. If the original tensor no longer exists, this is a new one with the same gradient."""
        assert isinstance(self._node, Leaf)
        tensor = self._node.tensor_ref and self._node.tensor_ref()
        return self._make_tensor(self._value, self._node) if tensor is None else tensor


_grad_fns: WeakValueDictionary[Node, GradFn] = WeakValueDictionary()


def get_grad_fn(node: Node, value: Array, make_tensor: TensorMaker) -> GradFn:
    if (grad_fn := _grad_fns.get(node)) is None:
        grad_fn_class = AccumulateGrad if node.op is None else _make_class(get_class_name(node))
        grad_fn = _grad_fns[node] = grad_fn_class(node, value, make_tensor)
    return grad_fn


@functools.cache
def _make_class(name: str) -> type[GradFn]:
    return type(name, (GradFn,), {})


def get_class_name(node: Node) -> str:
    """PyTorch's name for the backward function of `node`. Where PyTorch has several, the operands select one."""
    op = node.op
    assert op is not None
    if op in CLASS_NAMES:
        return CLASS_NAMES[op]
    name = re.sub(r"(?:^|_)(.)", lambda match: match[1].upper(), op.name) + "Backward"
    if op.is_custom:
        return name
    return (None if node.is_released else _get_overload_name(node, name)) or f"{name}0"


def _get_overload_name(node: Node, name: str) -> str | None:
    values = node.input_values
    if is_op(node, reductions.sum, reductions.mean, reductions.prod) and node.options.get("dim") is not None:
        return f"{name}1"
    if is_op(node, arithmetic.pow) and hasattr(values[1], "dtype"):
        return f"{name}1" if hasattr(values[0], "dtype") else f"{name}2"
    if is_op(node, arithmetic.sub) and not hasattr(values[0], "dtype"):
        return "RsubBackward1"
    if is_op(node, linalg.matmul):
        return MATMUL_CLASS_NAMES.get((np.ndim(values[0]), np.ndim(values[1])))
    if is_op(node, linalg.linear) and np.ndim(values[0]) == 2:
        return "MmBackward0" if values[2] is None else "AddmmBackward0"
    if is_op(node, indexing.select) and not any(isinstance(index, np.ndarray) for index in node.options["index"]):
        return "SliceBackward0" if np.ndim(values[0]) == np.ndim(node.output_value) else "SelectBackward0"
    return None
