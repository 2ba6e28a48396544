"""Pooling and its gradients, on stacks of window elements.

Slice k of a stack holds element k of every window, so it has the shape of the output. Pooling is then a maximum or a
sum over the stack's first axis, and a gradient is a stack that is scattered back to the image.
"""

# isort: skip_file
import functools
import itertools
from typing import Any

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.kernels.buffers import Workspace, allocate_pooled, fill_zeros, get_workspace, split_row_blocks
from autograd_lite.kernels.window_geometry import (
    Window, WindowAxis, get_kernel_slices, get_window_axes, to_batch_major, to_row_major,
)  # fmt: skip

type Axes = tuple[WindowAxis, WindowAxis]

_get_dtype = functools.lru_cache(maxsize=64)(np.dtype)


def reduce_windows(ufunc: np.ufunc, x: Array, window: Window) -> Array:
    """Reduce each window of `x` with `np.maximum` or `np.add`."""
    x, axes = to_row_major(x, Workspace.IMAGE), get_window_axes(window)
    out = _allocate_output(x, axes)
    for block in _split_output_rows(out, axes):
        ufunc.reduce(_gather_stack(x, block, axes, pad_with_min=ufunc is np.maximum), 0, None, out[block])
    return to_batch_major(out, window)


def scatter_to_windows(y: Array, window: Window) -> Array:
    """Add each element of `y` to every element of its window."""
    y, axes = to_row_major(y, Workspace.GRADIENT), get_window_axes(window)
    out = _allocate_image(y, axes)
    for block in _split_output_rows(y, axes):
        _scatter_stack(np.broadcast_to(y[block], (axes[0].kernel * axes[1].kernel, *y[block].shape)), out, block, axes)
    return to_batch_major(out, window)


def scatter_to_argmax(y: Array, x: Array, window: Window) -> Array:
    """Add each element of `y` at the argmax of its window of `x`."""
    x, y, axes = to_row_major(x, Workspace.IMAGE), to_row_major(y, Workspace.GRADIENT), get_window_axes(window)
    out, y_bits = _allocate_image(y, axes), y.view(f"i{y.itemsize}")
    for block in _split_output_rows(y, axes):
        mask = _compute_argmax_mask(x, block, axes)
        stack_bits = get_workspace(Workspace.PATCHES, mask.shape, y_bits.dtype)
        stack_bits[...] = mask.view(np.int8)
        stack_bits *= y_bits[block]  # as integers, so that 0 × ∞ is 0
        _scatter_stack(stack_bits.view(y.dtype), out, block, axes)
    return to_batch_major(out, window)


def gather_at_argmax(values: Array, x: Array, window: Window) -> Array:
    """The element of `values` at the argmax of each window of `x`."""
    x, values = to_row_major(x, Workspace.IMAGE), to_row_major(values, Workspace.GRADIENT)
    out = _allocate_output(values, axes := get_window_axes(window))
    for block in _split_output_rows(out, axes):
        mask = _compute_argmax_mask(x, block, axes)
        np.add.reduce(_gather_stack(values, block, axes, pad_with_min=False), axis=0, out=out[block], where=mask)
    return to_batch_major(out, window)


def _compute_argmax_mask(x: Array, block: slice, axes: Axes) -> Array:
    """A stack that is True at the first maximum of each window."""
    stack = _gather_stack(x, block, axes, pad_with_min=True)
    mask: Array = np.equal(stack, np.maximum.reduce(stack), get_workspace(Workspace.MASK, stack.shape, np.dtype(bool)))
    has_maximum = mask[0].copy()
    for is_maximum in mask[1:]:
        np.greater(is_maximum, has_maximum, is_maximum)  # clears a tie with an earlier element
        has_maximum |= is_maximum
    return mask


def _split_output_rows(out: Array, axes: Axes) -> list[slice]:
    return split_row_blocks(len(out), axes[0].kernel * axes[1].kernel * out.nbytes // len(out))


@functools.lru_cache(maxsize=1024)
def _get_stack_indices(start: int, stop: int, axes: Axes) -> tuple[tuple[Any, Any], ...]:
    """For each window element: the index of its unpadded part in the stack, and the index of that part in the image."""
    height, width = axes
    slices = itertools.product(get_kernel_slices(height, start, stop), get_kernel_slices(width, 0, width.output_size))
    return tuple(
        (np.s_[k, output_rows, :, output_columns], np.s_[input_rows, :, input_columns])
        for k, ((output_rows, input_rows), (output_columns, input_columns)) in enumerate(slices)
    )


def _gather_stack(x: Array, block: slice, axes: Axes, pad_with_min: bool) -> Array:
    height, width = axes
    shape = (height.kernel * width.kernel, block.stop - block.start, x.shape[1], width.output_size, x.shape[3])
    stack = get_workspace(Workspace.PATCHES, shape, x.dtype)
    if height.reads_padding or width.reads_padding:
        stack.fill(0 if not pad_with_min or x.dtype.kind in "bu" else -np.inf if x.dtype.kind == "f" else x.min())
    fused_stack, fused_image = _fuse_batch_axis(stack), _fuse_batch_axis(x)
    for stack_index, image_index in _get_stack_indices(block.start, block.stop, axes):
        fused_stack[stack_index] = fused_image[image_index]
    return stack


def _scatter_stack(stack: Array, image: Array, block: slice, axes: Axes) -> None:
    indices = _get_stack_indices(block.start, block.stop, axes)
    if axes[0].stride < axes[0].span or axes[1].stride < axes[1].span:  # the windows overlap
        for stack_index, image_index in indices:
            image[image_index] += stack[stack_index]
    else:
        fused_stack, fused_image = _fuse_batch_axis(stack), _fuse_batch_axis(image)
        for stack_index, image_index in indices:
            fused_image[image_index] = fused_stack[stack_index]


def _fuse_batch_axis(x: Array) -> Array:
    """A view whose elements are whole batches, so that a strided copy moves a batch at a time."""
    return x.view(_get_dtype((np.void, x.shape[-1] * x.itemsize))) if x.size else x


def _allocate_output(x: Array, axes: Axes) -> Array:
    return allocate_pooled((axes[0].output_size, x.shape[1], axes[1].output_size, x.shape[3]), x.dtype)


def _allocate_image(y: Array, axes: Axes) -> Array:
    """An image for `_scatter_stack`. It needs no zeros if the windows partition it."""
    image = allocate_pooled((axes[0].size, y.shape[1], axes[1].size, y.shape[3]), y.dtype)
    if not (axes[0].is_partition and axes[1].is_partition):
        fill_zeros(image)
    return image
