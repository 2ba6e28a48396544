"""The arrays of a step: its figures and its receptive field."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from string.templatelib import Template

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.mistakes.questions import displays_operands
from autograd_lite.notation.formatting import Formula, typeset_array, typeset_equation
from autograd_lite.notation.style import get_style
from autograd_lite.tracing import Edge, LineKind, Role, Step, StepKind, Vertex, get_formulas
from autograd_lite.tracing.group_steps import GroupResult, GroupStep
from autograd_lite.tracing.steps import BackwardStep, ForwardStep, TangentStep, UpdateStep
from autograd_lite.views.diagrams.receptive_field import draw_window
from autograd_lite.views.dot.picture import render_svgs
from autograd_lite.views.dot.svg import postprocess_svg
from autograd_lite.views.markup import Content, Html
from autograd_lite.views.page.array_data import MAX_ELEMENTS_PER_ARRAY, Form
from autograd_lite.views.page.context import PageContext, render_upstream_note
from autograd_lite.views.page.mathml import render_formula

MAX_OPERAND_FIGURES, MAX_RECEPTIVE_FIELDS = 3, 12
MAX_GROUP_UPSTREAM_COUNT, MAX_GROUP_RESULT_COUNT = 2, 3  # that have a figure
MAX_GROUP_COLUMN_COUNT = 9  # of all of a group's tables, which must fit in one row
# The CSS classes of figures. See `questions.get_line_class`.
VALUE_RESULT, GRADIENT_RESULT, TOTAL = "value after-answer", "gradient after-answer", "gradient after-answer total"

type KeyedFigure = tuple[LineKind | Vertex | None, Content]  # after the line that it replaces, or its operand


class StepArrays:
    def __init__(self, context: PageContext) -> None:
        self.context = context
        self.window_sources: list[str] = []  # in DOT
        self.window_svgs: list[bytes] = []

    def render_arrays(self, step: Step, index: tuple[int, ...]) -> tuple[Content, set[LineKind]]:
        """Return the markup that follows the step's lines, and the kinds of line that it replaces."""
        if not get_style().shows_numbers:
            return None, set()
        if isinstance(step, GroupStep):
            return self._render_group_arrays(step)
        # A figure replaces the line that lists its array. A receptive field replaces figures that would be heat maps.
        receptive_field = self._render_receptive_field(step)
        if receptive_field and not displays_operands(step):
            omitted = {LineKind.UPSTREAM, LineKind.ELEMENT}
            return receptive_field, omitted | ({LineKind.TOTAL} if step.vertex.use_count == 1 else set())
        figures = {key: figure for key, figure in self._render_figures(step, index) if figure}
        arrays = t'<div class="array-list">{figures.values()}</div>' if figures else None
        return [arrays, receptive_field], {key for key in figures if isinstance(key, LineKind)}

    def _render_group_arrays(self, step: GroupStep) -> tuple[Content, set[LineKind]]:
        """Return figures of the group's first few operands and results. They replace the lines that list those."""
        operands, results = _select_group_operands(step), _select_group_results(step)
        if all(item.array.size <= 1 for item in [*operands, *results]):
            return None, set()
        if step.kind == StepKind.BACKWARD:
            styles = [("Upstream", "gradient")] * len(operands)
            styles += [("Gradient" if item.total is None else "Contribution", TOTAL) for item in results]
        else:
            styles = [("Input", "value")] * len(operands) + [("Output", VALUE_RESULT)] * len(results)
        column_count = sum(item.array.shape[-1] if item.array.ndim > 1 else 1 for item in [*operands, *results])
        form: Form | None = "heat-map" if column_count > MAX_GROUP_COLUMN_COUNT else None
        figures, categories = [], set()
        for (label, css_class), (vertex, _, array, _, note) in zip(styles, [*operands, *results], strict=True):
            category = css_class, vertex.op is None
            css_class += " optional" * (category in categories)  # layout.js hides these first
            categories.add(category)
            symbol = vertex.gradient_symbol if step.kind == StepKind.BACKWARD else vertex.symbol
            note = "" if css_class.startswith(TOTAL) else note  # a result's label says whether it is complete
            figure = self.context.array_store.render_figure(label, symbol, array, vertex, css_class, note, form=form)
            figures.append(figure or _render_scalar_figure(label, symbol, array, css_class))
        array_count = len(step.upstreams or operands) + len(step.results)
        omitted = {LineKind.UPSTREAM, LineKind.VALUE, LineKind.TOTAL, LineKind.CONTRIBUTION}
        return t'<div class="array-list" data-array-count="{array_count}">{figures}<small></small></div>', omitted

    def _render_figures(self, step: Step, index: tuple[int, ...]) -> Iterator[KeyedFigure]:
        vertex, render_figure = step.vertex, self.context.array_store.render_figure
        if step.edge and step.edge.is_scalar:
            return
        notes: dict[LineKind, Content] = {line.kind: line.note for line in step.lines}

        def replace_line(
            kind: LineKind, symbol: Formula, array: Array, css_class: str, outlined: Sequence[tuple[int, ...]] = ()
        ) -> KeyedFigure:
            owner = step.edge.output if step.edge and kind == LineKind.UPSTREAM else vertex
            return kind, render_figure(kind, symbol, array, owner, css_class, notes[kind], outlined)

        if isinstance(step, BackwardStep):
            edge, notes[LineKind.UPSTREAM] = step.edge, render_upstream_note(self.context.steps, step)
            outlined = _find_outlined_indices(edge, index)
            yield replace_line(LineKind.UPSTREAM, edge.output.gradient_symbol, edge.upstream, "gradient", outlined)
            for operand in get_formulas(edge).operands[:MAX_OPERAND_FIGURES]:
                yield operand, render_figure("Value", operand.symbol, operand.value, operand, "value")
            if edge.use_number > 1:
                symbol, array = step.question, edge.contribution
                yield None, render_figure("Contribution", symbol, array, vertex, GRADIENT_RESULT, None, [index])
            outlined = [index] if edge.use_number == 1 else []
            yield replace_line(LineKind.TOTAL, vertex.gradient_symbol, edge.total, TOTAL, outlined)
        elif isinstance(step, UpdateStep):
            yield replace_line(LineKind.OLD_VALUE, vertex.symbol, vertex.value, "value")
            yield replace_line(LineKind.GRADIENT, vertex.gradient_symbol, step.gradient, "gradient")
            yield replace_line(LineKind.NEW_VALUE, vertex.symbol, step.new_value, VALUE_RESULT)
        elif isinstance(step, ForwardStep):
            for edge in vertex.inputs[:MAX_OPERAND_FIGURES]:
                yield edge.input, render_figure("Input", edge.operand.symbol, edge.operand.value, edge.input, "value")
            css_class = "value" if isinstance(step, TangentStep) else VALUE_RESULT
            yield LineKind.VALUE, render_figure("Output", vertex.symbol, vertex.value, vertex, css_class)
            if isinstance(step, TangentStep):
                yield replace_line(LineKind.TANGENT, step.question, step.answer, GRADIENT_RESULT)
        else:
            yield replace_line(LineKind.SEED, step.question, step.answer, GRADIENT_RESULT)

    def _render_receptive_field(self, step: Step) -> Template | None:
        picture = step.edge and len(self.window_sources) < MAX_RECEPTIVE_FIELDS and draw_window(step.edge)
        if not picture:
            return None
        self.window_sources.append(picture.source)
        label, svg = "One window, and what flows back through it", self._generate_svg(len(self.window_sources) - 1)
        return t'<div class="receptive-field after-answer" role="img" aria-label="{label}">{svg}</div>'

    def _generate_svg(self, index: int) -> Iterator[Html]:
        """A generator runs only when its template is rendered, so one Graphviz process lays out all the windows."""
        if index >= len(self.window_svgs):
            self.window_svgs += render_svgs(self.window_sources[len(self.window_svgs) :])
        yield Html(postprocess_svg(self.window_svgs[index]))


def _select_group_operands(step: GroupStep) -> list[GroupResult]:
    """Return the first upstream gradients of a backward step, or the first input of another that is not a parameter."""
    if step.kind == StepKind.BACKWARD:
        return sorted(step.upstreams, key=lambda item: item.array.size == 1)[:MAX_GROUP_UPSTREAM_COUNT]
    inputs = (vertex for vertex in chain(step.group.inputs, step.group.data) if vertex.role != Role.PARAMETER)
    return [GroupResult(vertex, vertex.symbol, vertex.value) for vertex in islice(inputs, 1)]


def _select_group_results(step: GroupStep) -> list[GroupResult]:
    """Return the first results, with arrays before scalars. If any is of a parameter, at least one such is included."""
    results = sorted(step.results, key=lambda item: item.array.size == 1)
    parameters = [item for item in results if item.vertex.op is None]
    others = [item for item in results if item.vertex.op is not None]
    return [*others[: MAX_GROUP_RESULT_COUNT - bool(parameters)], *parameters][:MAX_GROUP_RESULT_COUNT]


def _render_scalar_figure(label: str, symbol: Formula, array: Array, css_class: str) -> Template:
    equation = render_formula(typeset_equation(symbol, typeset_array(array)))
    return t'<figure class="{css_class}"><figcaption><b>{label}</b><span>{equation}</span></figcaption></figure>'


def _find_outlined_indices(edge: Edge, index: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Return the elements of the upstream gradient that element `index` of the contribution is computed from."""
    if not (1 < np.size(edge.upstream) <= MAX_ELEMENTS_PER_ARRAY and edge.input.value.size):
        return []
    is_elementwise = get_formulas(edge).local is not None and edge.input.shape == edge.output.shape
    return [index] if is_elementwise else edge.find_upstream_indices(index)
