"""Pooling layers. By default the windows do not overlap."""

from collections.abc import Callable
from typing import Any

from autograd_lite.nn.module import Module
from autograd_lite.ops.adaptive_pooling import adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_max_pool2d
from autograd_lite.ops.pooling import avg_pool1d, avg_pool2d, max_pool1d, max_pool2d
from autograd_lite.ops.windows import Sizes
from autograd_lite.tensor import Tensor


class MaxPool(Module):
    """The base class of `MaxPool1d` and `MaxPool2d`."""

    _pool: Callable[..., Any]

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0, dilation: Sizes = 1,
        return_indices: bool = False, ceil_mode: bool = False,
    ) -> None:  # fmt: skip
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation, self.ceil_mode = padding, dilation, ceil_mode
        self.return_indices = return_indices

    def forward(self, input: Tensor) -> Any:
        options = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        return self._pool(input, *options)


class MaxPool1d(MaxPool):
    """The maximum of each window along a signal.

    >>> al.nn.MaxPool1d(2)(al.tensor([[1, 3, 5, 2]])).tolist()
    [[3, 5]]
    """

    _pool = staticmethod(max_pool1d)


class MaxPool2d(MaxPool):
    """The maximum of each window of an image.

    >>> al.nn.MaxPool2d(2)(al.ones(2, 5, 80, 80)).shape
    (2, 5, 40, 40)
    """

    _pool = staticmethod(max_pool2d)


class AvgPool(Module):
    """The base class of `AvgPool1d` and `AvgPool2d`."""

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0, ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:  # fmt: skip
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode, self.count_include_pad = padding, ceil_mode, count_include_pad


class AvgPool1d(AvgPool):
    """The mean of each window along a signal.

    >>> al.nn.AvgPool1d(2)(al.tensor([[1.0, 3.0, 5.0, 2.0]])).tolist()
    [[2.0, 3.5]]
    """

    def forward(self, input: Tensor) -> Tensor:
        return avg_pool1d(input, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class AvgPool2d(AvgPool):
    """The mean of each window of an image.

    >>> al.nn.AvgPool2d(2)(al.ones(2, 5, 80, 80)).shape
    (2, 5, 40, 40)
    """

    def __init__(
        self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0, ceil_mode: bool = False,
        count_include_pad: bool = True, divisor_override: int | None = None,
    ) -> None:  # fmt: skip
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        options = self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad
        return avg_pool2d(input, *options, self.divisor_override)


class AdaptiveAvgPool1d(Module):
    """Average pooling to a given length, whatever the length of the signal.

    >>> al.nn.AdaptiveAvgPool1d(1)(al.ones(2, 5, 7)).shape
    (2, 5, 1)
    """

    def __init__(self, output_size: Sizes) -> None:
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(Module):
    """Average pooling to a given size, whatever the size of the image.

    >>> al.nn.AdaptiveAvgPool2d(1)(al.ones(2, 5, 7, 9)).shape
    (2, 5, 1, 1)
    """

    def __init__(self, output_size: Sizes) -> None:
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_avg_pool2d(input, self.output_size)


class AdaptiveMaxPool2d(Module):
    """Max pooling to a given size, whatever the size of the image.

    >>> al.nn.AdaptiveMaxPool2d(2)(al.ones(2, 5, 7, 9)).shape
    (2, 5, 2, 2)
    """

    def __init__(self, output_size: Sizes, return_indices: bool = False) -> None:
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Any:
        return adaptive_max_pool2d(input, self.output_size, self.return_indices)
