"""The table of a level's nodes, whose cells change with the step."""

import functools
import itertools
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from string.templatelib import Template
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array
from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing import Mode, Vertex, compute_rms
from autograd_lite.tracing.group_steps import GroupStep
from autograd_lite.tracing.steps import BackwardStep
from autograd_lite.views.diagrams.array_labels import format_size
from autograd_lite.views.markup import Content
from autograd_lite.views.page.context import PageContext, render_subscripts
from autograd_lite.views.page.levels import Level, get_first_index

MAX_TITLE_LENGTH = 14


class RunningTotal(NamedTuple):
    """A gradient so far, which holds while start <= the step's index < stop."""

    start: int
    stop: int
    text: str


class NodeTable:
    def __init__(self, context: PageContext) -> None:
        self.steps = context.steps
        self.running_totals: dict[Vertex, list[RunningTotal]] = defaultdict(list)
        for step in context.visible_steps:  # in this order, each total of a large array costs one addition
            if isinstance(step, BackwardStep) and not step.edge.is_last_use:
                stop = self.steps.get_edge_step(step.vertex.uses[step.edge.use_number])
                assert stop is not None
                total = RunningTotal(step.index, stop, f"{_format_summary(step.total)} so far")
                self.running_totals[step.vertex].append(total)

    def render_rows(self, level: Level, vertices: Sequence[Vertex]) -> list[Template]:
        # Predict mode shows the state before a step, until its question is answered.
        indices = sorted({index for step in level.steps for index in (get_first_index(step) - 1, step.index)})
        is_flat = not any(isinstance(step, GroupStep) for step in level.steps)
        return [
            t'<tr data-row="{vertex.id}"><td><button data-details="details-{vertex.id}">'
            t"{render_subscripts(_format_name(vertex, is_flat))}</button></td>"
            t'<td class="value">{self._render_value_cell(vertex)}</td>'
            t'<td class="gradient">{self._render_derivative_cell(vertex, indices)}</td></tr>'
            for vertex in sorted(vertices, key=attrgetter("sequence_number"))
        ]

    def _render_value_cell(self, vertex: Vertex) -> Content:
        value = vertex.value
        content = format_number(value) if np.size(value) == 1 else t"<small>{format_size(value.shape)}</small>"
        return content if vertex.op is None else _render_by_step({self.steps.get_value_step(vertex): content})

    def _render_derivative_cell(self, vertex: Vertex, indices: list[int]) -> Content:
        """Render the derivative of `vertex` as it is after each of the steps at `indices`."""
        final_index, derivative = self.steps.get_gradient_step(vertex), self.steps.get_derivative(vertex)
        if final_index is None or derivative is None:
            return None
        first_index = self.steps.get_edge_step(vertex.uses[0]) if vertex.use_count > 1 else final_index
        contents: dict[int, Content] = {}
        if self.steps.mode == Mode.REVERSE and first_index is not None:
            indices = indices[bisect_left(indices, first_index) : bisect_left(indices, final_index)]
            for text, run in itertools.groupby(indices, functools.partial(self._format_running_total, vertex)):
                contents[next(run)] = text
        return _render_by_step(contents | {final_index: _format_summary(derivative)})

    def _format_running_total(self, vertex: Vertex, index: int) -> str:
        """An abridged page lacks the step of some totals."""
        totals = self.running_totals[vertex]
        count = bisect_right(totals, index, key=attrgetter("start"))
        return totals[count - 1].text if count and index < totals[count - 1].stop else "adding up…"


def _format_name(vertex: Vertex, is_flat: bool) -> str:
    """Return the symbol, with its formula if that is short. Beside groups, it could name tensors that they hide."""
    return vertex.title.text if is_flat and len(vertex.title.text) <= MAX_TITLE_LENGTH else vertex.symbol.text


def _format_summary(derivative: Array) -> str:
    return format_number(derivative) if np.size(derivative) == 1 else f"RMS {format_number(compute_rms(derivative))}"


def _render_by_step(contents: dict[int, Content]) -> list[Template]:
    """Render a question mark, then each of `contents` from its step index until the next one's."""
    indices = list(contents)
    spans = [t'<span class="unknown" data-until="{indices[0]}" hidden>?</span>']
    for start, stop in itertools.pairwise(indices):
        spans.append(t'<span data-from="{start}" data-until="{stop}" hidden>{contents[start]}</span>')
    return [*spans, t'<span data-from="{indices[-1]}">{contents[indices[-1]]}</span>']
