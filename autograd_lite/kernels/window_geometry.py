"""The geometry of a sliding window, and the memory layout that convolution and pooling share.

Users see images as (batch, channels, height, width). The kernels use the row-major layout (height, channels, width,
batch), and their results stay that way in memory. Each window element is then a long contiguous run, on which NumPy
is fast. A 1-d signal is an image of height 1.
"""

import functools
from typing import NamedTuple

from autograd_lite.array_types import Array, Shape
from autograd_lite.kernels.buffers import Workspace, get_workspace

type SlicePair = tuple[slice, slice]


class Window(NamedTuple):
    """The geometry of one convolution or pooling. Each field has one element for each spatial axis."""

    size: Shape  # of the input
    kernel: Shape
    stride: Shape
    padding: tuple[tuple[int, int], ...]  # before and after
    dilation: Shape

    @property
    def output_size(self) -> Shape:
        return tuple(axis.output_size for axis in get_window_axes(self)[-len(self.size) :])


class WindowAxis(NamedTuple):
    """One axis of a window. At output index p, kernel index k reads input index p·stride − padding + k·dilation."""

    size: int
    output_size: int
    kernel: int
    stride: int
    padding: int  # before the first element
    dilation: int
    span: int  # from the first element that a window reads to the last
    reads_padding: bool
    is_partition: bool  # whether every input element is read exactly once


@functools.lru_cache(maxsize=1024)
def get_window_axes(window: Window) -> tuple[WindowAxis, WindowAxis]:
    """The height axis and the width axis."""
    axes = [WindowAxis(1, 1, 1, 1, 0, 1, 1, False, True)]  # the height axis of a 1-d signal
    for size, kernel, stride, (before, after), dilation in zip(*window, strict=True):
        span = (kernel - 1) * dilation + 1
        output_size = (before + size + after - span) // stride + 1
        reads_padding = before > 0 or (output_size - 1) * stride + span > size
        is_partition = kernel == stride == span and output_size * stride - before >= size
        axes.append(WindowAxis(size, output_size, kernel, stride, before, dilation, span, reads_padding, is_partition))
    return axes[-2], axes[-1]


@functools.lru_cache(maxsize=4096)
def clip_range(first: int, step: int, count: int, size: int) -> SlicePair:
    """The part of the `count` indices first, first + step, ... that is in `range(size)`.

    Returns its slice of that sequence of indices, and its slice of `range(size)`.
    """
    start = min(max(-(first // step), 0), count)
    stop = max(min((size - 1 - first) // step + 1, count), start)
    if start == stop:
        return slice(start, stop), slice(0, 0)
    return slice(start, stop), slice(first + start * step, first + (stop - 1) * step + 1, step)


@functools.lru_cache(maxsize=4096)
def get_kernel_slices(axis: WindowAxis, start: int, stop: int) -> tuple[SlicePair, ...]:
    """For each kernel index: the outputs from `start` to `stop` at which it reads no padding, and the inputs read."""
    first_indices = (start * axis.stride - axis.padding + k * axis.dilation for k in range(axis.kernel))
    return tuple(clip_range(first, axis.stride, stop - start, axis.size) for first in first_indices)


def to_row_major(x: Array, key: Workspace) -> Array:
    """(batch, channels, height, width) as a contiguous (height, channels, width, batch), in a workspace if copied."""
    transposed = (x if x.ndim == 4 else x[:, :, None]).transpose(2, 1, 3, 0)
    if transposed.flags.c_contiguous:
        return transposed
    copy = get_workspace(key, transposed.shape, x.dtype)
    copy[...] = transposed
    return copy


def to_batch_major(x: Array, window: Window) -> Array:
    """The inverse of `to_row_major`, as a view."""
    return x.transpose(3, 1, 0, 2) if len(window.size) == 2 else x[0].transpose(2, 0, 1)
