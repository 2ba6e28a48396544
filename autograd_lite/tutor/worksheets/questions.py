"""Turning a recorded graph into a sheet's steps and blanks, with their answers, hints and known mistakes."""

import math

import numpy as np

from autograd_lite.graph import Node
from autograd_lite.graph.backward import run_rule_on_arrays
from autograd_lite.mistakes.formatting import format_list
from autograd_lite.mistakes.messages import describe_mistake
from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing import Recording, get_formulas
from autograd_lite.tutor.finite_differences import suppress_nonfinite_warnings
from autograd_lite.tutor.worksheets.schema import STORED_OPS, KnownMistake, SheetBlank, SheetStep
from autograd_lite.tutor.worksheets.variants import find_last_step_mistakes, list_steps


@suppress_nonfinite_warnings()
def make_questions(recording: Recording) -> tuple[list[SheetStep], list[SheetBlank]]:
    """The steps, and a blank for each value of the forward pass and each gradient of the backward pass."""
    for vertex in map(recording.get_vertex, recording.nodes):
        if vertex.versions:
            raise ValueError(
                f"The function changes {vertex.name} under no_grad or through .data, which a sheet cannot show. "
                "Compute a new value instead, as in h = h.clamp(max=1)."
            )
    nodes = list_steps(recording.root)
    leaves = [node for node in recording.nodes if node.op is None and node.requires_grad]
    blanks = [_make_value_blank(recording, node) for node in nodes]
    blanks += [_make_gradient_blank(recording, node) for node in [*nodes[-2::-1], *leaves]]
    return [_make_step(recording, node) for node in nodes], blanks


def _make_step(recording: Recording, node: Node) -> SheetStep:
    assert node.op is not None
    operands: list[str | float] = [np.asarray(value).item() for value in node.input_values]
    derivatives = [0.0] * len(operands)
    for input_index, input_node in enumerate(node.inputs):
        if input_node is not None and input_node.requires_grad and node.op.rules[input_index] is not None:
            operands[input_index] = recording.get_vertex(input_node).name
            derivatives[input_index] = float(run_rule_on_arrays(node, input_index, np.float64(1)))
    op_name, options = (node.op.name, dict(node.options)) if node.op in STORED_OPS.values() else (None, {})
    return SheetStep(recording.get_vertex(node).name, op_name, operands, options, derivatives)


def _make_value_blank(recording: Recording, node: Node) -> SheetBlank:
    vertex = recording.get_vertex(node)
    assignments = (f"{edge.input} = {format_number(edge.input.value)}" for edge in vertex.inputs)
    hints = [
        f"{vertex} comes from {format_list(edge.input.name for edge in vertex.inputs)}.",
        f"Work out {vertex.formula}.",
        f"Put {format_list(assignments)} into {vertex.formula}.",
    ]
    title = vertex.title
    return SheetBlank(vertex.name, vertex.name, False, title.text, title.latex, float(vertex.value), hints)


def _make_gradient_blank(recording: Recording, node: Node) -> SheetBlank:
    vertex, (replay, mistakes) = recording.get_vertex(node), find_last_step_mistakes(recording.root, node)
    answer, symbol, uses = float(replay.gradient), vertex.gradient_symbol, vertex.uses
    local_formulas = [formulas.local or formulas.rule for formulas in map(get_formulas, uses)]
    rules = map(_format_product, [edge.output.gradient_symbol for edge in uses], local_formulas)
    products = [_format_product(format_number(edge.upstream), format_number(edge.local_derivative)) for edge in uses]
    hints = [
        f"Look at where {vertex} is used: {format_list(edge.output.title.text for edge in uses)}.",
        f"Upstream gradient times local derivative{', added over the uses' * (len(uses) > 1)}: {' + '.join(rules)}.",
        f"{symbol} = {' + '.join(products)}.",
    ]
    by_value: dict[float, KnownMistake] = {}
    for mistake in mistakes:
        value = float(mistake.gradient)
        if math.isfinite(value) and not math.isclose(value, answer) and value not in by_value:
            message = describe_mistake(recording, replay, mistake, mistake.gradient)
            by_value[value] = KnownMistake(mistake.kind, value, message)
    label = f"d{recording.output}/d{vertex}"
    return SheetBlank(label, vertex.name, True, symbol.text, symbol.latex, answer, hints, list(by_value.values()))


def _format_product(upstream: object, local: object) -> str:
    return f"{upstream} × ({local})" if set(str(local)) & set("+−") else f"{upstream} × {local}"
