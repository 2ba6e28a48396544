"""Layers that take their input size from their first input."""

import copy
from typing import Any

from autograd_lite.graph import ShapeError
from autograd_lite.nn.convolution import Conv1d, Conv2d
from autograd_lite.nn.layers import Linear
from autograd_lite.nn.module import Module
from autograd_lite.nn.normalization import BatchNorm1d, BatchNorm2d
from autograd_lite.nn.parameter import Parameter
from autograd_lite.nn.uninitialized import UninitializedParameter, UninitializedTensor
from autograd_lite.tensor import Tensor


class LazyModule(Module):
    """Takes the arguments of the layer `cls_to_become` except the first, and becomes that layer at its first call.

    The layer is built with an input size of 0, so the axes of length 0 in its tensors are the ones to infer.
    """

    cls_to_become: type[Module]
    _size_name: str  # the attribute that holds the input size
    _input_axis: int  # the axis of the input that has this size

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(0, *args, **options)  # type: ignore[call-arg]
        self._lazy_shapes = {}
        for name, tensor in self.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                self._lazy_shapes[name] = tensor.shape
                placeholder = UninitializedParameter() if isinstance(tensor, Parameter) else UninitializedTensor()
                placeholder.data = placeholder.data.to(tensor.dtype)
                setattr(self, name, placeholder)

    def reset_parameters(self) -> None:
        """There are no values to draw until the first call."""

    def has_uninitialized_params(self) -> bool:
        """Whether the tensors still have no shapes. `load_state_dict` also sets them."""
        return any(isinstance(getattr(self, name), UninitializedTensor) for name in self._lazy_shapes)

    def forward(self, input: Tensor) -> Any:
        if not -input.ndim <= self._input_axis < input.ndim:
            raise ShapeError(
                f"{type(self).__name__} reads {self._size_name} from axis {self._input_axis} of its input, which has "
                f"shape {input.shape}. Pass an input with more axes."
            )
        size, groups = input.shape[self._input_axis], getattr(self, "groups", 1)
        if size % groups:
            raise ValueError(f"The input has {size} channels. Pass a multiple of groups={groups}.")
        needs_values = self.has_uninitialized_params()
        for name, shape in self._lazy_shapes.items():
            if isinstance(tensor := getattr(self, name), UninitializedTensor):
                tensor.materialize([length or size // groups for length in shape])
        del self._lazy_shapes
        setattr(self, self._size_name, size)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]
        if needs_values:
            self.reset_parameters()
        return self.forward(input)

    def extra_repr(self) -> str:
        layer = copy.copy(self)
        layer.__class__ = self.cls_to_become  # type: ignore[assignment]
        return layer.extra_repr()


class LazyLinear(LazyModule, Linear):
    """`Linear` without `in_features`.

    >>> layer = al.nn.LazyLinear(2)
    >>> layer(al.ones(5, 3)).shape, layer
    ((5, 2), Linear(in_features=3, out_features=2))
    """

    cls_to_become, _size_name, _input_axis = Linear, "in_features", -1


class LazyConv1d(LazyModule, Conv1d):
    """`Conv1d` without `in_channels`.

    >>> al.nn.LazyConv1d(4, kernel_size=3)(al.ones(5, 2, 10)).shape
    (5, 4, 8)
    """

    cls_to_become, _size_name, _input_axis = Conv1d, "in_channels", -2


class LazyConv2d(LazyModule, Conv2d):
    """`Conv2d` without `in_channels`.

    >>> al.nn.LazyConv2d(4, kernel_size=3)(al.ones(5, 2, 10, 10)).shape
    (5, 4, 8, 8)
    """

    cls_to_become, _size_name, _input_axis = Conv2d, "in_channels", -3


class LazyBatchNorm1d(LazyModule, BatchNorm1d):
    """`BatchNorm1d` without `num_features`.

    >>> al.nn.LazyBatchNorm1d()(al.randn(5, 3)).shape
    (5, 3)
    """

    cls_to_become, _size_name, _input_axis = BatchNorm1d, "num_features", 1


class LazyBatchNorm2d(LazyModule, BatchNorm2d):
    """`BatchNorm2d` without `num_features`.

    >>> al.nn.LazyBatchNorm2d()(al.randn(5, 3, 8, 8)).shape
    (5, 3, 8, 8)
    """

    cls_to_become, _size_name, _input_axis = BatchNorm2d, "num_features", 1
