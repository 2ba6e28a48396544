"""Convolution and its two gradients, as matrix products.

With every patch laid out as a column (im2col), a convolution is (filters as rows) @ (patches as columns). Here the
image is copied only once for each column of the filter. In the row-major layout, the patches of one output row are
then a contiguous slice of that copy, and those of the next row are the same slice moved down by the stride.
"""

# isort: skip_file
from collections.abc import Iterator

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.kernels.buffers import (
    Workspace, allocate_pooled, fill_zeros, get_workspace, split_row_blocks, use_small_ufunc_buffer,
)  # fmt: skip
from autograd_lite.kernels.window_geometry import (
    Window, WindowAxis, clip_range, get_kernel_slices, get_window_axes, to_batch_major, to_row_major,
)  # fmt: skip


@use_small_ufunc_buffer
def compute_conv_output(x: Array, weight: Array, bias: Array | None, window: Window) -> Array:
    """filters @ patches + bias."""
    x, weight = _promote_dtypes(x, weight)
    height, width = get_window_axes(window)
    filter_count, patch_size = len(weight), height.span * x.shape[1] * width.kernel
    filters = _dilate_rows(weight, height).transpose(0, 2, 1, 3).reshape(filter_count, patch_size)
    out = allocate_pooled((height.output_size, filter_count, width.output_size * len(x)), x.dtype)
    for block, patches in _iterate_patches(x, height, width):
        rows = np.matmul(filters, patches, out[block])
        if bias is not None:
            rows += bias[:, None]
    return to_batch_major(out.reshape(height.output_size, filter_count, width.output_size, len(x)), window)


def compute_conv_weight_grad(x: Array, y: Array, window: Window) -> Array:
    """patches @ yᵀ."""
    x, y = _promote_dtypes(x, y)
    height, width = get_window_axes(window)
    filter_count, channel_count = y.shape[1], x.shape[1]
    y = to_row_major(y, Workspace.GRADIENT).reshape(height.output_size, filter_count, width.output_size * len(x))
    total = np.zeros((height.span * channel_count * width.kernel, filter_count), x.dtype)
    for block, patches in _iterate_patches(x, height, width, total.nbytes):
        products = get_workspace(Workspace.PRODUCTS, (len(patches), *total.shape), x.dtype)
        total += np.add.reduce(np.matmul(patches, y[block].mT, products))
    total = total.reshape(height.span, channel_count, width.kernel, filter_count)[:: height.dilation]
    return total.transpose(3, 1, 0, 2).reshape(filter_count, channel_count, *window.kernel).copy()


@use_small_ufunc_buffer
def compute_conv_input_grad(y: Array, weight: Array, window: Window) -> Array:
    """filtersᵀ @ y, with each resulting patch added to the image at that patch's position (col2im)."""
    y, weight = _promote_dtypes(y, weight)
    height, width = get_window_axes(window)
    y = to_row_major(y, Workspace.GRADIENT)
    (_, filter_count, output_width, batch_size), channel_count = y.shape, weight.shape[1]
    # Each image row sums `height.span` rows of the stride-expanded `y`, weighted by the kernel rows in reverse order.
    filters = _dilate_rows(weight, height)[:, :, ::-1].transpose(3, 1, 2, 0)
    filters = filters.reshape(width.kernel * channel_count, height.span * filter_count)
    out = allocate_pooled((height.size, channel_count, width.size, batch_size), y.dtype)
    column_count = output_width * batch_size
    for block in split_row_blocks(height.size, (len(filters) + filter_count) * column_count * y.itemsize, height.span):
        row_count = block.stop - block.start
        expanded = get_workspace(Workspace.PATCHES, (row_count + height.span - 1, *y.shape[1:]), y.dtype)
        first_row = height.span - 1 - height.padding - block.start
        y_rows, expanded_rows = clip_range(first_row, height.stride, height.output_size, len(expanded))
        if y_rows.stop - y_rows.start < len(expanded):
            fill_zeros(expanded)
        expanded[expanded_rows] = y[y_rows]
        patches = get_workspace(Workspace.PRODUCTS, (row_count, len(filters), column_count), y.dtype)
        np.matmul(filters, _view_sliding_rows(expanded, row_count, height.span, 1), patches)
        patches, rows = patches.reshape(row_count, width.kernel, channel_count, output_width, batch_size), out[block]
        fill_zeros(rows)
        for k, (output_columns, input_columns) in enumerate(get_kernel_slices(width, 0, output_width)):
            columns = rows[:, :, input_columns]
            columns += patches[:, k, :, output_columns]
    return to_batch_major(out, window)


def _iterate_patches(
    x: Array, height: WindowAxis, width: WindowAxis, extra_row_bytes: int = 0
) -> Iterator[tuple[slice, Array]]:
    """Blocks of output rows, with a matrix for each row: (kernel row, channel, kernel column) by (column, batch)."""
    x = to_row_major(x, Workspace.IMAGE)
    (_, channel_count, _, batch_size), output_width = x.shape, width.output_size
    row_bytes = height.stride * channel_count * width.kernel * output_width * batch_size * x.itemsize
    for block in split_row_blocks(height.output_size, row_bytes + extra_row_bytes, height.span):
        row_count = block.stop - block.start
        copy_height = (row_count - 1) * height.stride + height.span
        shape = (copy_height, channel_count, width.kernel, output_width, batch_size)
        copies = get_workspace(Workspace.PATCHES, shape, x.dtype)
        copy_rows, input_rows = clip_range(block.start * height.stride - height.padding, 1, copy_height, height.size)
        if height.reads_padding or width.reads_padding:
            fill_zeros(copies)
        for k, (output_columns, input_columns) in enumerate(get_kernel_slices(width, 0, output_width)):
            copies[copy_rows, :, k, output_columns] = x[input_rows, :, input_columns]
        copies = copies.reshape(copy_height, channel_count * width.kernel, output_width, batch_size)
        yield block, _view_sliding_rows(copies, row_count, height.span, height.stride)


def _view_sliding_rows(rows: Array, count: int, span: int, stride: int) -> Array:
    """A view of `count` matrices. Each stacks `span` of the `rows`, and starts `stride` rows after the previous one."""
    _, depth, width, batch_size = rows.shape
    line_bytes = width * batch_size * rows.itemsize
    strides = (stride * depth * line_bytes, line_bytes, rows.itemsize)
    return np.ndarray((count, span * depth, width * batch_size), rows.dtype, rows, 0, strides)


def _dilate_rows(weight: Array, height: WindowAxis) -> Array:
    """`weight` with four axes, and with zeros in the rows that dilation skips."""
    weight = weight if weight.ndim == 4 else weight[:, :, None]
    if height.dilation == 1:
        return weight
    dilated = np.zeros((*weight.shape[:2], height.span, weight.shape[3]), weight.dtype)
    dilated[:, :, :: height.dilation] = weight
    return dilated


def _promote_dtypes(a: Array, b: Array) -> tuple[Array, Array]:
    if a.dtype is b.dtype:
        return a, b
    dtype = np.promote_types(a.dtype, b.dtype)
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)
