"""The `ctx` of a `Function`, and the layout of its outputs in one array."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.graph import Array, GraphError, Shape
from autograd_lite.tensor import Tensor


class FunctionCtx:
    """What `forward` leaves for `backward`. Store any other value as an attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Tensor | None, ...] = ()
        self._non_differentiable_ids: set[int] = set()
        self._dirty_ids: set[int] = set()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Store tensors, which `backward` reads from `saved_tensors`."""
        for index, tensor in enumerate(tensors):
            if not (tensor is None or isinstance(tensor, Tensor)):
                raise TypeError(
                    f"Argument {index} of save_for_backward is a {type(tensor).__name__}, not a tensor. "
                    "Store it as an attribute, as in ctx.value = value."
                )
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Declare outputs that do not require grad. `backward` receives zeros for them."""
        self._non_differentiable_ids = set(map(id, outputs))

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Declare inputs that `forward` changes in place and returns."""
        self._dirty_ids = set(map(id, inputs))

    def set_materialize_grads(self, value: bool) -> None:
        """This has no effect: the gradient of an unused output is always zeros, and never None."""


class OutputSpec(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    offset: int | None  # in the packed array; None if the output has no derivative


class OutputLayout:
    """A node has one output. So several differentiable outputs are flattened and concatenated, then sliced apart."""

    def __init__(self, outputs: Sequence[Any], ctx: FunctionCtx) -> None:
        self.specs: list[OutputSpec | None] = []  # None for an output that is not a tensor
        self.differentiable_indices: list[int] = []
        size = 0
        for index, output in enumerate(outputs):
            if not isinstance(output, Tensor):
                self.specs.append(None)
            elif output.is_floating_point() and id(output) not in ctx._non_differentiable_ids:
                self.specs.append(OutputSpec(output.shape, output.dtype, size))
                self.differentiable_indices.append(index)
                size += output.numel()
            else:
                self.specs.append(OutputSpec(output.shape, output.dtype, None))

    def pack(self, outputs: Sequence[Any]) -> Array:
        arrays: list[Array] = [outputs[index]._array for index in self.differentiable_indices]
        if not arrays:
            raise GraphError("forward returned no differentiable output.")
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=None)

    def unpack(self, packed: Tensor, index: int) -> Tensor | None:
        """Output `index`, or its gradient, from the `packed` outputs or gradients. Zeros if it has no derivative."""
        if (spec := self.specs[index]) is None:
            return None
        if spec.offset is None:
            return packed.new_zeros(spec.shape, dtype=spec.dtype)
        if len(self.differentiable_indices) == 1:
            return packed
        flat = packed[spec.offset : spec.offset + math.prod(spec.shape)]
        return (flat if flat.shape == spec.shape else flat.reshape(spec.shape)).to(spec.dtype)
