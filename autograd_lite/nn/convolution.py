"""Convolution layers. Images have shape (batch, channels, height, width)."""

import functools
from collections.abc import Callable
from typing import Any

from autograd_lite.nn.layers import WeightedLayer, make_parameter
from autograd_lite.ops.convolution import conv1d, conv2d
from autograd_lite.ops.rearrangements import check_padding_mode, pad
from autograd_lite.ops.windows import Sizes, expand_sizes, make_window
from autograd_lite.tensor import Tensor


class Conv(WeightedLayer):
    """The hyperparameters and parameters of a convolution along `_axis_count` spatial axes."""

    _axis_count: int
    _convolve: Callable[..., Tensor]
    padding_mode = "zeros"  # for a layer that was pickled without one

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: Sizes, stride: Sizes = 1, padding: Sizes | str = 0,
        dilation: Sizes = 1, groups: int = 1, bias: bool = True, padding_mode: str = "zeros",
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        check_padding_mode("padding_mode", padding_mode, "zeros")
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"{in_channels=} and {out_channels=} cannot be split into {groups} equal groups.")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.padding_mode = padding_mode
        expand = functools.partial(expand_sizes, axis_count=self._axis_count)
        self.kernel_size = expand("kernel_size", kernel_size)
        self.stride, self.dilation = expand("stride", stride), expand("dilation", dilation)
        self.padding = padding if padding in ("same", "valid") else expand("padding", padding, minimum=0)
        self.weight = make_parameter(out_channels, in_channels // groups, *self.kernel_size, device=device, dtype=dtype)
        self.bias: Any = make_parameter(out_channels, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            window = make_window(
                input.shape[-self._axis_count :], self.kernel_size, self.stride, padding, self.dilation
            )
            input, padding = (
                pad(input, [width for pair in window.padding[::-1] for width in pair], self.padding_mode),
                (0,),
            )
        return self._convolve(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(Conv):
    """Filters that slide along signals of shape (batch, channels, length).

    >>> al.nn.Conv1d(2, 4, kernel_size=3)(al.ones(5, 2, 10)).shape
    (5, 4, 8)
    """

    _axis_count, _convolve = 1, staticmethod(conv1d)


class Conv2d(Conv):
    """Filters that slide over images. Each side of the output is ⌊(side + 2·padding − kernel) / stride⌋ + 1.

    >>> al.nn.Conv2d(3, 5, kernel_size=3, padding="same")(al.ones(2, 3, 80, 80)).shape
    (2, 5, 80, 80)
    """

    _axis_count, _convolve = 2, staticmethod(conv2d)
