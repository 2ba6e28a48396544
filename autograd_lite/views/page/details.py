"""The details that a click on a node opens."""

from collections import defaultdict
from string.templatelib import Template

import numpy as np

from autograd_lite.graph import Array, GraphError
from autograd_lite.notation.formatting import Formula, format_shape, typeset_equation, typeset_number
from autograd_lite.notation.style import get_style
from autograd_lite.tracing import Mode, Role, Vertex, get_formulas
from autograd_lite.tracing.explanation import explain
from autograd_lite.tracing.steps import BackwardStep
from autograd_lite.views.diagrams.palette import ROLE_STYLES
from autograd_lite.views.page.array_data import find_largest_index
from autograd_lite.views.page.context import PageContext, render_line, render_step_link
from autograd_lite.views.page.mathml import render_formula

MAX_CONTRIBUTION_COUNT, MAX_PATH_COUNT = 8, 4
# The paths of each leaf cost one search of the graph, so the page of a large graph lists none.
MAX_NODES_FOR_PATHS, MAX_ELEMENTS_FOR_PATHS, MAX_LEAVES_WITH_PATHS = 100, 4_000, 40


class NodeDetails:
    def __init__(self, context: PageContext, vertices: list[Vertex]) -> None:
        self.context, self.steps = context, context.steps
        self.backward_steps: dict[Vertex, list[BackwardStep]] = defaultdict(list)
        for step in context.visible_steps:
            if isinstance(step, BackwardStep):
                self.backward_steps[step.vertex].append(step)
        recording = self.steps.recording
        is_small = recording.node_count <= MAX_NODES_FOR_PATHS  # if not, `vertices` would create one for every node
        is_small = is_small and sum(np.size(v.value) for v in recording.vertices if v.op) <= MAX_ELEMENTS_FOR_PATHS
        parameters = [vertex for vertex in vertices if vertex.role == Role.PARAMETER]
        self.vertices_with_paths = set(parameters[:MAX_LEAVES_WITH_PATHS] if is_small and recording.seed_is_one else [])

    def render_details(self, vertex: Vertex) -> Template:
        """Render `vertex` in full. Predict mode hides an element with data-from until that step."""
        steps = self.steps
        arrays = [self._render_array(vertex, "Value", vertex.symbol, vertex.value, steps.get_value_step(vertex))]
        final_index, derivative = steps.get_gradient_step(vertex), steps.get_derivative(vertex)
        paths, shows_numbers = None, get_style().shows_numbers
        if final_index is not None and derivative is not None:
            label, symbol = steps.derivative_name.capitalize(), steps.get_derivative_symbol(vertex)
            # A parameter is opened for its gradient, and its value may fill the screen.
            position = 0 if vertex.role == Role.PARAMETER else 1
            arrays.insert(position, self._render_array(vertex, label, symbol, derivative, final_index))
            if steps.mode == Mode.REVERSE and vertex.role == Role.PARAMETER and vertex.value.size and shows_numbers:
                paths = self._render_paths(vertex, derivative, final_index)
        note = ROLE_STYLES[vertex.role].legend_text + (f", in {vertex.module}" if vertex.module else "")
        if vertex.code_name:
            note = f"{vertex.code_name}: {ROLE_STYLES[vertex.role].legend_text}"
        return (
            t'<template class="details" id="details-{vertex.id}" '
            t'data-node-classes="{self.context.get_css_classes([vertex])}"><div class="step-heading">'
            t'<h2>{render_formula(vertex.title)}</h2><span class="note">{note}</span></div>'
            t'<div class="array-list">{arrays}</div>{self._render_contributions(vertex)}{paths}</template>'
        )

    def _render_array(self, vertex: Vertex, label: str, symbol: Formula, array: Array, step_index: int) -> Template:
        css_class = "value" if symbol is vertex.symbol else "gradient"
        if not get_style().shows_numbers:
            return t'<dl class="lines {css_class}">{render_line(label, symbol, note=format_shape(array.shape))}</dl>'
        content = self.context.array_store.render_figure(label, symbol, array, vertex, css_class, form="numeric-table")
        if np.size(array) == 1:
            number = typeset_number(array, 7 if array.dtype.itemsize < 8 else 10)
            content = t'<dl class="lines {css_class}">{render_line(label, typeset_equation(symbol, number))}</dl>'
        return t'<div data-from="{step_index}">{content}</div>'

    def _render_contributions(self, vertex: Vertex) -> Template | None:
        items = []
        for step in self.backward_steps[vertex][:MAX_CONTRIBUTION_COUNT]:
            formulas, link = get_formulas(step.edge), render_step_link(step.index, f"from {step.edge.output}")
            formula = render_formula((formulas.product if get_style().shows_numbers else None) or formulas.rule)
            items.append(t'<li data-from="{step.index}"><span>{formula}</span>{link}</li>')
        count = f": {len(items)} of {vertex.use_count:,}" if len(items) < vertex.use_count else ""
        return t"<h3>Contributions{count}</h3><ul>{items}</ul>" if items else None

    def _render_paths(self, vertex: Vertex, gradient: Array, step_index: int) -> Template | None:
        """Render a leaf's gradient, or its largest element, as a sum over paths."""
        if vertex not in self.vertices_with_paths:
            return t'<h3>Paths</h3><p class="note">This graph is too large to list them here. al.explain does.</p>'
        try:
            explanation = explain(self.steps.recording, vertex, find_largest_index(gradient), MAX_PATH_COUNT)
        except GraphError:  # a rule that works only on arrays cannot be traced element by element
            return None
        total = typeset_equation(explanation.symbol, typeset_number(explanation.total))
        lines = explanation.lines[1:] if len(explanation.lines) > 2 else [*explanation.lines[1:], total]
        attributes = [
            t' data-path="{self.context.get_css_classes(path.edges)}" tabindex="0"' for path in explanation.paths
        ]
        attributes += [t""] * (len(lines) - len(attributes) - 1) + [t' class="sum"']
        items = [t"<li{attributes[index]}><span>{render_formula(line)}</span></li>" for index, line in enumerate(lines)]
        heading = t'<h3>Paths <span class="note">{total.text}, {explanation.summary}</span></h3>'
        return t'<div data-from="{step_index}">{heading}<ul>{items}</ul></div>'
