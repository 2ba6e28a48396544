"""The legend under a picture. It explains only what the picture uses."""

from dataclasses import replace

from autograd_lite.notation.formatting import typeset_element
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.context import RenderContext
from autograd_lite.views.dot.diagram import Diagram
from autograd_lite.views.dot.labels import Font, Label, make_note, make_row, make_spacer, make_text
from autograd_lite.views.dot.writer import compute_thicknesses


def make_legend(context: RenderContext, diagram: Diagram) -> Label:
    steps, wrt = context.steps, context.wrt
    name = steps.derivative_name if steps else "gradient"
    subject = f"along {steps.wrt}" if steps and context.is_forward_mode else f"of {context.recording.output}"
    items = [
        make_text("value", palette.VALUE, Font.TINY),
        make_text(name if diagram.has_formulas else f"∂ {name} {subject}", palette.GRADIENT, Font.TINY),
    ]
    scalar_nodes = {node for node in diagram.nodes if node.vertex and not node.vertex.shape}
    has_products = any(edge.label_below and {edge.tail, edge.head} <= scalar_nodes for edge in diagram.edges)
    if has_products and not context.is_forward_mode:
        items.append(make_text("← upstream × local derivative", palette.GRADIENT, Font.TINY))
    if diagram.has_contributions:
        items.append(make_text("∂ += its own contribution to a shared parameter", palette.GRADIENT, Font.TINY))
    for role in diagram.roles:
        if role != "collapsed":  # its title explains it
            fill, outline, text, corners = palette.ROLE_STYLES[role]
            items.append(_make_item(_make_swatch(fill, 14, 10, border=1, color=outline, style=corners), text))
    if context.has_shaded_arrays or diagram.has_shaded_arrays:
        swatches = [_make_swatch(shade + "90") for shade in (palette.VALUE_SHADE, palette.POSITIVE_SHADE)]
        items.append(_make_item(_make_swatch(palette.NEGATIVE_SHADE + "90"), "below 0"))
        items.append(_make_item(make_row(swatches, gap=2), "above 0"))
    if diagram.has_sliced_thumbnails:
        items.append(make_note("heat maps show the first nonzero slice"))
    # Pending edges count too, so that the legend is the same at every step.
    if len(set(compute_thicknesses([replace(edge, is_pending=False) for edge in diagram.edges if edge.magnitude]))) > 1:
        items.append(_make_item(_make_swatch(palette.EDGE, 18, 4), f"thicker: larger {name}"))
    if any(edge.magnitude == 0 for edge in diagram.edges):
        items.append(make_note(f"- - -  zero {name}"))
    if wrt is not None and steps is None:
        target = wrt.symbol if context.wrt_index is None else typeset_element(wrt.symbol, context.wrt_index, wrt.shape)
        items.append(_make_item(_make_swatch(palette.PATH, 18, 4), f"paths to {target}"))
    return make_row(items, gap=18)


def _make_swatch(fill: str, width: int = 11, height: int = 11, border: int = 0, **attributes: object) -> Label:
    return make_spacer(width, height).add_box(0, 0, border, bgcolor=fill, **attributes).fix_size()


def _make_item(swatch: Label, text: str) -> Label:
    return make_row([swatch, make_note(text)], gap=4)
