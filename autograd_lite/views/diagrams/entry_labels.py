"""Short labels for one vertex inside a larger node: its value, its derivative, and one group's contribution to that."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.anomaly import is_finite
from autograd_lite.notation.formatting import format_number, format_shape
from autograd_lite.tracing import Vertex, compute_rms
from autograd_lite.tracing.hierarchy import Group
from autograd_lite.tracing.masks import find_mask
from autograd_lite.views.diagrams import array_labels, palette
from autograd_lite.views.diagrams.context import RenderContext, make_unknown
from autograd_lite.views.diagrams.node_labels import get_number_colors
from autograd_lite.views.dot.labels import Font, Label, make_column, make_row, make_spacer, make_text
from autograd_lite.views.dot.svg import Placeholder

MIN_CELL_SIZE, MAX_CELL_SIZE = 3, 12  # of a thumbnail, in points
MAX_THUMBNAIL_CELL_COUNT = 400
MAX_SUMMARIZED_COUNT = 200  # of parameters whose gradients have one RMS


def make_value_label(context: RenderContext, vertex: Vertex, is_named: bool) -> Label:
    """Return the value of a scalar, or the shape of an array."""
    color, _ = get_number_colors(context.is_faded(vertex))
    step = context.get_value_step(vertex)
    if not vertex.shape:
        if not context.recording.style.shows_numbers:
            return make_text(vertex if is_named else "scalar", color, Font.SMALL, bold=True)
        prefix, font_size = (f"{vertex} = ", Font.SMALL) if is_named else ("", Font.LARGE)
        label = make_text(prefix + format_number(vertex.value), color, font_size, bold=True)
        return context.reveal_label(label, step, "value", make_unknown(f"{prefix}?"))
    text = f"{vertex} ({format_shape(vertex.shape)})" if is_named else array_labels.format_size(vertex.shape)
    label = make_text(text, color, Font.SMALL, bold=True)
    if is_finite(vertex.value):
        return label
    mask = find_mask(vertex)
    if error_count := np.count_nonzero(~np.isfinite(vertex.value if mask is None else vertex.value[~mask])):
        warning = make_text(f"{error_count:,} not finite", palette.ALERT, Font.SMALL, bold=True)
        return make_column([label, context.reveal_label(warning, step, "value")])
    return label


def make_derivative_label(
    context: RenderContext, vertex: Vertex, groups: Sequence[Group], has_symbol: bool = False
) -> Label | None:
    """Return the derivative of `vertex` and, before its step, the running total after each of `groups`."""
    if (result := context.find_derivative(vertex)) is None or not context.recording.style.shows_numbers:
        return None
    _, color = get_number_colors(context.is_faded(vertex))
    prefix = f"{context.get_derivative_symbol(vertex)} =" if has_symbol else "∂"
    placeholders = [make_unknown(f"{prefix} ?")]
    for group in reversed(groups) if context.steps and not context.is_forward_mode and vertex.use_count > 1 else ():
        uses = group.find_uses(vertex)
        if uses and not uses[-1].is_last_use and (step := context.get_edge_step(uses[-1])) is not None:
            text = _format_rms(compute_rms(uses[-1].total)) if vertex.shape else format_number(uses[-1].total)
            placeholders.append(Placeholder(step, "partial", [f"{prefix} {text} so far"], color, Font.TINY))
    rms = context.compute_derivative_rms(vertex)
    label = _make_number_label(f"{prefix} {_format_rms(rms) if vertex.shape else format_number(result[0])}", rms, color)
    return context.reveal_label(label, result[1], "gradient", *placeholders)


def make_contribution_label(context: RenderContext, group: Group, vertex: Vertex) -> Label | None:
    """Return what `group` adds to the gradient of a parameter, which is all of it unless the parameter is shared."""
    if context.is_forward_mode or len(uses := group.find_uses(vertex)) == vertex.use_count:
        return make_derivative_label(context, vertex, ())
    if not (uses and context.recording.style.shows_numbers) or (step := context.get_edge_step(uses[-1])) is None:
        return None
    _, color = get_number_colors(context.is_faded(vertex))
    context.has_contributions = True
    if vertex.shape:
        text = _format_rms(number := group.compute_contribution_rms(vertex))
    else:
        contribution = group.get_contribution(vertex)
        assert contribution is not None
        text = format_number(number := float(contribution))
    label = _make_number_label(f"∂ += {text}", number, color)
    return context.reveal_label(label, step, "gradient", make_unknown("∂ += ?"))


def make_joint_derivative_label(context: RenderContext, group: Group, parameters: Collection[Vertex]) -> Label | None:
    """Return the RMS of what `group` adds to the gradients of all `parameters`, taken as one vector."""
    if context.is_forward_mode or len(parameters) > MAX_SUMMARIZED_COUNT or not context.recording.style.shows_numbers:
        return None
    uses = {vertex: edges for vertex in parameters if (edges := group.find_uses(vertex))}
    steps = [step for edges in uses.values() if (step := context.get_edge_step(edges[-1])) is not None]
    if not steps or len(steps) < len(uses):
        return None
    is_shared = any(len(edges) < vertex.use_count for vertex, edges in uses.items())
    context.has_contributions |= is_shared
    prefix = "∂ +=" if is_shared else "∂"
    norms = (group.compute_contribution_rms(vertex) * math.sqrt(vertex.value.size) for vertex in uses)
    rms = math.hypot(*norms) / math.sqrt(sum(vertex.value.size for vertex in uses) or 1)
    _, color = get_number_colors(context.path_vertices is not None and all(map(context.is_faded, parameters)))
    label = _make_number_label(f"{prefix} {_format_rms(rms)}", rms, color)
    return context.reveal_label(label, max(steps), "gradient", make_unknown(f"{prefix} ?"))


def make_thumbnails(context: RenderContext, vertex: Vertex, max_size: tuple[int, int]) -> Label | None:
    """Return small heat maps of the first nonzero slice of an array and of its derivative, or None if too large."""
    if not (vertex.shape and vertex.value.size and context.recording.style.shows_numbers):
        return None
    slice_index, (row_count, column_count) = array_labels.find_nonzero_slice(vertex.value), (1, *vertex.shape)[-2:]
    cell_size = min(MAX_CELL_SIZE, max_size[0] // column_count, max_size[1] // row_count)
    if cell_size < MIN_CELL_SIZE or row_count * column_count > MAX_THUMBNAIL_CELL_COUNT:
        return None

    def make_heat_map(array: Array, color: str, mask: Array | None = None) -> Label:
        is_masked = False if mask is None else mask[slice_index]
        shades = array_labels.compute_shades(array[slice_index], color, is_masked=is_masked, scale_array=array)
        return array_labels.make_heat_map(shades, cell_size)

    label = make_heat_map(vertex.value, palette.VALUE_SHADE, find_mask(vertex))
    labels = [context.reveal_label(label, context.get_value_step(vertex), "value", make_unknown("?"))]
    if result := context.find_derivative(vertex):
        label = make_heat_map(result[0], palette.POSITIVE_SHADE)
        labels.append(context.reveal_label(label, result[1], "gradient", make_unknown("?")))
    context.has_shaded_arrays = True
    context.has_sliced_thumbnails |= vertex.value[slice_index].size < vertex.value.size
    return make_column([make_row(labels, gap=6), make_spacer(height=2)])


def _format_rms(rms: float) -> str:
    return f"RMS {format_number(rms)}"


def _make_number_label(text: str, number: float, color: str) -> Label:
    return make_text(text, color if math.isfinite(number) else palette.ALERT, Font.SMALL)
