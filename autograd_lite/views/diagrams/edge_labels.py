"""The thickness, the color and the labels of diagram edges."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing import Edge, compute_rms, get_formulas
from autograd_lite.tracing.hierarchy import Group
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.context import RenderContext
from autograd_lite.views.dot.diagram import DiagramEdge, DiagramNode
from autograd_lite.views.dot.labels import Font, make_column, make_note, make_text

LINE_LENGTH = 44


def make_edge(
    context: RenderContext, tail: DiagramNode, head: DiagramNode, edges: Sequence[Edge], group: Group | None = None
) -> DiagramEdge:
    """Return one unlabeled diagram edge for `edges`. With `group`, they represent all its uses of their inputs."""
    diagram_edge = DiagramEdge(edges[0].id, tail, head, items=edges)
    set_step(context, diagram_edge, find_last_step(context, edges))
    if diagram_edge.step is not None and context.recording.style.shows_numbers:
        uses = [edge for edge in edges if context.get_edge_step(edge) is not None]
        inputs = dict.fromkeys(edge.input for edge in uses)
        if context.is_forward_mode:
            magnitudes = list(map(context.compute_derivative_rms, inputs))
        elif group is not None:
            magnitudes = list(map(group.compute_contribution_rms, inputs))
        else:
            magnitudes = [compute_rms(functools.reduce(np.add, (edge.contribution for edge in uses)))]
        diagram_edge.magnitude = float(np.max(magnitudes))  # unlike `max`, it keeps a NaN
    is_faded = all(context.is_faded(edge.input, edge.output) for edge in edges)
    if is_current(context, edges) or (context.wrt and not is_faded and context.steps is None):
        diagram_edge.color = palette.PATH
    elif shows_nonfinite_derivative(context, diagram_edge):
        diagram_edge.color = palette.ALERT
    elif diagram_edge.step is None or is_faded:
        diagram_edge.color = palette.FADED
    return diagram_edge


def make_labeled_edge(context: RenderContext, tail: DiagramNode, head: DiagramNode, edge: Edge) -> DiagramEdge:
    """Return the diagram edge for one use, with its rule above the line and the rule's result below."""
    diagram_edge = make_edge(context, tail, head, [edge])
    if (step := diagram_edge.step) is None:
        if not edge.carries_gradient and not context.is_forward_mode:
            diagram_edge.label_above = make_note("no gradient")
        return diagram_edge
    if context.is_forward_mode and not edge.is_scalar:  # an array's rule applies only to the backward direction
        return diagram_edge
    colors = [palette.TEXT, palette.SECONDARY_TEXT, palette.GRADIENT]
    rule_color, note_color, result_color = [palette.FADED] * 3 if context.is_faded(edge.input, edge.output) else colors
    formulas = get_formulas(edge)
    rows = []
    if context.is_forward_mode and (result := context.find_derivative(edge.input)):
        rows.append(make_text(f"tangent {format_number(np.ravel(result[0])[0])} →", result_color))
    else:
        if (product := formulas.product) is not None:
            rows.append(make_text(f"← {product}", result_color, line_length=LINE_LENGTH))
        # Where a rule is elementwise, the broadcast summary already has the shapes.
        shapes = None if formulas.broadcast_summary and formulas.local else formulas.shape_summary
        notes = [(formulas.where, note_color), (shapes, note_color)]
        notes += [(formulas.broadcast_summary, result_color), (formulas.mask_summary, result_color)]
        for text, color in notes:
            if text is not None:
                rows.append(make_text(text, color, Font.SMALL, line_length=LINE_LENGTH))
    rule = make_text(formulas.equation, rule_color, line_length=LINE_LENGTH)
    diagram_edge.label_above = context.reveal_label(rule, step, "rule")
    diagram_edge.label_below = context.reveal_label(make_column(rows), step, "contribution") if rows else None
    return diagram_edge


def find_last_step(context: RenderContext, edges: Sequence[Edge]) -> int | None:
    """Return the last step that passes a derivative along one of `edges`, or None if no step does."""
    return max((step for step in map(context.get_edge_step, edges) if step is not None), default=None)


def set_step(context: RenderContext, diagram_edge: DiagramEdge, step: int | None) -> None:
    diagram_edge.step, diagram_edge.is_pending = step, step is not None and not context.is_step_reached(step)


def is_current(context: RenderContext, edges: Sequence[Edge]) -> bool:
    """Whether the current step passes a gradient along one of `edges`, or computes a value from one."""
    if context.current_edge is not None:
        return any(edge.id == context.current_edge.id for edge in edges)
    vertex = context.current_vertex
    return any(edge.output is vertex and context.get_value_step(vertex) == context.step_index for edge in edges)


def shows_nonfinite_derivative(context: RenderContext, diagram_edge: DiagramEdge) -> bool:
    """Whether the edge has carried a NaN or an infinity. A steppable picture does not reveal that before its step."""
    return not (math.isfinite(diagram_edge.magnitude or 0) or diagram_edge.is_pending or context.is_steppable)
