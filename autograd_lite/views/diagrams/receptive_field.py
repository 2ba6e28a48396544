"""One window of a convolution or a pooling, and the gradient that flows back through it."""

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.kernels.window_geometry import WindowAxis, get_window_axes
from autograd_lite.notation.formatting import format_index, format_number, format_shape
from autograd_lite.tracing import Edge
from autograd_lite.views.diagrams import array_labels, palette
from autograd_lite.views.diagrams.array_labels import MAX_HEAT_MAP_SIDE
from autograd_lite.views.dot.labels import Font, Label, make_column, make_note, make_row, make_spacer, make_text
from autograd_lite.views.dot.picture import Picture

MAX_TABLE_SIDE = 5  # of a window whose elements are written out

type Panel = tuple[str, Label]  # a heading, and the content below it


def draw_window(edge: Edge) -> Picture | None:
    """Return the window of `edge` as a picture of its own, or None if it has no window."""
    if (label := make_window_label(edge)) is None:
        return None
    return Picture(f'digraph {{ bgcolor=transparent window [shape=plain fontname="Arial" label=<{label.html}>] }}')


@np.errstate(all="ignore")
def make_window_label(edge: Edge) -> Label | None:
    """Return the window with the largest upstream gradient: its location, its values and its contribution."""
    if edge.window is None or edge.input_index > 1 or not edge.carries_gradient or not edge.upstream.size:
        return None  # input 2 is a bias, which has no window
    inputs = edge.output.inputs
    is_conv, is_to_filter = len(inputs) > 1, edge.input_index == 1
    index = tuple(map(int, np.unravel_index(np.abs(edge.upstream).argmax(), edge.upstream.shape)))
    example, output_channel = index[:2]
    gradient = _as_images(edge.compute_element_contribution(index))[output_channel if is_to_filter else example]
    channel = int(np.abs(gradient).sum((1, 2)).argmax()) if is_conv else output_channel

    height_axis, width_axis = get_window_axes(edge.window)
    rows, columns = _list_indices(height_axis, index[2] if len(index) == 4 else 0), _list_indices(width_axis, index[-1])
    is_padding = ~np.outer((rows >= 0) & (rows < height_axis.size), (columns >= 0) & (columns < width_axis.size))
    window_index = np.ix_(rows.clip(0, height_axis.size - 1), columns.clip(0, width_axis.size - 1))
    image = _as_images(inputs[0].operand.value)[example, channel]

    window = "the window", _make_matrix(image[window_index], palette.VALUE, is_padding)
    upstream = "upstream", _make_matrix(np.full((1, 1), edge.upstream[index]), palette.GRADIENT)
    filter_name = f"{inputs[is_conv].input}[{output_channel}, {channel}]"
    if is_to_filter:
        result = f"flows back to {filter_name}", _make_matrix(gradient[channel], palette.GRADIENT)
    else:
        result = "flows back to the window", _make_matrix(gradient[channel][window_index], palette.GRADIENT, is_padding)
    panels = [(f"{inputs[0].input}[{example}, {channel}]", _make_image_crop(image, rows, columns)), _make_sign("  ")]
    if is_conv:
        weights = _as_images(inputs[1].operand.value)[output_channel, channel]
        kernel = f"filter {filter_name}", _make_matrix(weights, palette.VALUE)
        operand, factor = (kernel, window) if is_to_filter else (window, kernel)
        panels += [operand, _make_sign("  "), upstream, _make_sign("×"), factor, _make_sign("="), result]
    else:
        panels += [window, _make_sign("  "), upstream, _make_sign("→"), result]
    caption = f"The window behind {edge.output}{format_index(index)}, one of {edge.upstream.size:,}."
    caption += " What they send back adds up."
    if is_conv and len(gradient) > 1:
        caption += f" This is one of its {len(gradient):,} channels."
    return _arrange_panels(panels, caption)


def _arrange_panels(panels: list[Panel], caption: str) -> Label:
    """Return a frame with `panels` in a row, centered vertically, above `caption`."""
    columns = []
    for text, content in panels:
        heading = make_text(text, palette.SECONDARY_TEXT, Font.SMALL, bold=True, line_length=28)
        columns.append(make_column([heading, content.pad_to(heading.width)]))
    height = max(column.height for column in columns)
    columns = [make_column([make_spacer(height=(height - column.height) // 2), column]) for column in columns]
    row = make_row((column.pad_to(height=height) for column in columns), gap=6)
    footer = make_note(caption, Font.SMALL, line_length=110)
    content = make_column([row.pad_to(footer.width), make_spacer(height=4), footer])
    return content.add_box(12, 8, 1, bgcolor=palette.BACKGROUND, color=palette.FADED, style="rounded")


def _as_images(array: Array) -> Array:
    """Treat a batch of 1-D signals as a batch of images of height 1."""
    return array if array.ndim == 4 else array[:, :, None]


def _list_indices(axis: WindowAxis, position: int) -> Array:
    """Return the indices along `axis` that the window at `position` reads. Those out of range are padding."""
    return position * axis.stride - axis.padding + np.arange(axis.kernel) * axis.dilation


def _make_sign(sign: str) -> Panel:
    return "", make_text(sign, size=Font.HUGE)


def _make_matrix(array: Array, color: str, is_padding: Array | bool = False) -> Label:
    shade = palette.VALUE_SHADE if color == palette.VALUE else palette.POSITIVE_SHADE
    array = np.where(is_padding, 0, array)  # indices in the padding were clipped, so they read the nearest element
    if max(array.shape) <= MAX_TABLE_SIDE:
        return array_labels.make_element_table(array, color, shade, is_padding=is_padding)
    crop = array[:MAX_HEAT_MAP_SIDE, :MAX_HEAT_MAP_SIDE]
    value_range = make_text(f"{format_number(crop.min())} to {format_number(crop.max())}", color, Font.TINY)
    heat_map = array_labels.make_heat_map(array_labels.compute_shades(crop, shade))
    return make_column([heat_map, value_range, *_describe_crop(crop, array, color)])


def _make_image_crop(image: Array, rows: Array, columns: Array) -> Label:
    """Return the region of `image` around the window, with the window's elements outlined."""
    crop_rows, crop_columns = (
        np.arange(min(size, MAX_HEAT_MAP_SIDE))
        + np.clip(indices[len(indices) // 2] - MAX_HEAT_MAP_SIDE // 2, 0, max(size - MAX_HEAT_MAP_SIDE, 0))
        for size, indices in zip(image.shape, (rows, columns), strict=True)
    )
    crop = image[np.ix_(crop_rows, crop_columns)]
    is_in_window = np.outer(np.isin(crop_rows, rows), np.isin(crop_columns, columns))
    if max(crop.shape) <= MAX_TABLE_SIDE:
        return array_labels.make_element_table(crop, palette.VALUE, palette.VALUE_SHADE, is_outlined=is_in_window)
    shades = array_labels.compute_shades(crop, palette.VALUE_SHADE, max_opacity=0.7)
    heat_map = array_labels.make_heat_map(shades, cell_size=18, is_outlined=is_in_window)
    return make_column([heat_map, *_describe_crop(crop, image, palette.SECONDARY_TEXT)])


def _describe_crop(crop: Array, array: Array, color: str) -> list[Label]:
    text = f"{format_shape(crop.shape)} of {format_shape(array.shape)}"
    return [] if crop.shape == array.shape else [make_text(text, color, Font.TINY)]
