"""The title and the sections that the text, Markdown and LaTeX documents have in common."""

from collections.abc import Iterator
from typing import NamedTuple

from autograd_lite.notation.formatting import Formula, typeset_array, typeset_equation
from autograd_lite.tracing import Mode, Step, StepSequence, Vertex
from autograd_lite.tracing.formulas import typeset_gradient

MAX_INPUT_COUNT = 50  # in the lists of inputs and of gradients of an abridged document


class Row(NamedTuple):
    label: str
    formula: Formula
    note: str = ""


class Section(NamedTuple):
    heading: str
    rows: list[Row]
    step: Step | None = None


def format_title(steps: StepSequence) -> str:
    if steps.mode is Mode.FORWARD:
        return f"Forward mode, from {steps.wrt} to {steps.recording.output}"
    return f"Backpropagation from {steps.recording.output}"


def _make_input_row(vertex: Vertex) -> Row:
    notes = filter(None, [vertex.code_name, "data" * (vertex.role == "data")])
    return Row("", typeset_equation(vertex.symbol, typeset_array(vertex.value)), ", ".join(notes))


def iterate_sections(steps: StepSequence, max_step_count: int | None) -> Iterator[Section]:
    """Yield the inputs, each step, and the gradients. With `max_step_count=None`, nothing is omitted."""
    inputs = steps.recording.list_inputs(None if max_step_count is None else MAX_INPUT_COUNT + 1)
    ellipsis = []
    if max_step_count is not None and len(inputs) > MAX_INPUT_COUNT:
        inputs, ellipsis = inputs[:MAX_INPUT_COUNT], [Row("", Formula("…", r"\ldots"), "and more")]
    yield Section("Inputs", list(map(_make_input_row, inputs)) + ellipsis)
    for step in steps.abridged(max_step_count):
        if isinstance(step, int):
            yield Section(f"… {step:,} steps are left out here. Pass most=None to write them all.", [])
        else:
            yield Section(step.heading, [Row(*line) for line in step.lines], step)
    if steps.mode is Mode.REVERSE and steps.lr is None and steps.recording.style.shows_numbers:
        targets = [steps.wrt] if steps.wrt else [leaf for leaf in inputs if leaf.gradient is not None]
        rows = [Row("", typeset_gradient(target)) for target in targets]
        yield Section("Gradients", rows if steps.wrt else rows + ellipsis)
