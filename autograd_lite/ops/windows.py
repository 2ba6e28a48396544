"""Checks of the arguments that convolution and pooling share, and the `Window` that those arguments describe."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from autograd_lite.graph import Shape, ShapeError
from autograd_lite.kernels.window_geometry import Window

type Sizes = int | Sequence[int]  # one number for all spatial axes, or one for each


def expand_sizes(name: str, value: Any, axis_count: int, minimum: int = 1) -> Shape:
    """An argument such as `stride=2` or `stride=(2, 1)`, as one integer for each spatial axis."""
    sizes = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if len(sizes) not in (1, axis_count) or not all(hasattr(size, "__index__") and size >= minimum for size in sizes):
        raise ValueError(f"{name} must be an integer of at least {minimum}, or {axis_count} of them, not {value!r}.")
    return tuple(map(operator.index, sizes)) * (axis_count // len(sizes))


def make_window(
    size: Shape, kernel: Sizes, stride: Sizes, padding: Sizes | str, dilation: Sizes, ceil_mode: bool = False
) -> Window:
    """Validate PyTorch's arguments. With `ceil_mode`, the last window may extend past the padding."""
    arguments = [tuple(value) if type(value) is list else value for value in (kernel, stride, padding, dilation)]
    return _make_cached_window(size, ceil_mode, *arguments)


@functools.lru_cache(maxsize=1024, typed=True)
def _make_cached_window(size: Shape, ceil_mode: bool, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Window:
    kernel, stride = expand_sizes("kernel_size", kernel, len(size)), expand_sizes("stride", stride, len(size))
    dilation = expand_sizes("dilation", dilation, len(size))
    spans = tuple((k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True))
    if padding == "same":
        if max(stride) > 1:
            raise ValueError(f'padding="same" needs stride 1, not {stride}. Give the padding as a number.')
        paddings = [((span - 1) // 2, span // 2) for span in spans]
    else:
        paddings = [(p, p) for p in expand_sizes("padding", 0 if padding == "valid" else padding, len(size), minimum=0)]
    for axis, (before, after) in enumerate(paddings if ceil_mode else ()):
        max_start = before + size[axis] + after - spans[axis]
        extra_padding = -max_start % stride[axis]
        if max_start + extra_padding < before + size[axis]:  # no window may start in the trailing padding
            paddings[axis] = before, after + extra_padding
    window = Window(size, kernel, stride, tuple(paddings), dilation)
    if min(window.output_size) < 1 or min(size) < 1:
        raise ShapeError(
            f"A window of size {spans} does not fit an input of size {size} with padding {padding!r}. "
            "Use a smaller kernel, more padding, or less downsampling in the earlier layers."
        )
    return window


def check_image_shape(function_name: str, shape: Shape, axis_count: int) -> None:
    """An input has `axis_count` spatial axes, a channel axis, and optionally a batch axis."""
    if len(shape) not in (axis_count + 1, axis_count + 2):
        expected = "(batch, channels, length)" if axis_count == 1 else "(batch, channels, height, width)"
        raise ShapeError(f"{function_name} needs an input of shape {expected}, not {shape}. Use reshape or unsqueeze.")
