"""Predict mode: the markup of each step's questions, and which of its lines are hidden until they are answered."""

import json
from string.templatelib import Template

import numpy as np

from autograd_lite.mistakes.questions import Question, QuestionBuilder
from autograd_lite.notation.formatting import Formula
from autograd_lite.notation.style import get_style
from autograd_lite.tracing import LineKind, Step, StepKind
from autograd_lite.tracing.group_formulas import get_group_formulas
from autograd_lite.tracing.group_steps import GroupStep
from autograd_lite.tracing.steps import Line
from autograd_lite.views.markup import Content, render_attributes
from autograd_lite.views.page.context import PageContext
from autograd_lite.views.page.mathml import render_formula

# Predict mode shows these lines before the answer.
PREMISES = {
    LineKind.UPSTREAM, LineKind.OLD_VALUE, LineKind.GRADIENT, LineKind.SHAPES, LineKind.WHERE, LineKind.BROADCAST,
}  # fmt: skip


class Questions:
    """Renders what predict.js asks, and what it compares a prediction with."""

    def __init__(self, context: PageContext) -> None:
        self.builder = QuestionBuilder(context.steps)

    def render_questions(self, step: Step, index: tuple[int, ...]) -> Content:
        """Return the questions of `step`. That of an op is about element `index` of its result."""
        questions = self.builder.list_questions(step, index) if get_style().shows_numbers else []
        if questions and isinstance(step, GroupStep) and step.kind == StepKind.FORWARD and _has_scalars(step):
            equations = get_group_formulas(step.group).equations
            questions[0].givens.insert(0, [equation.typeset() for equation in equations])
        return list(map(_render_question, questions))


def _render_question(question: Question) -> Template:
    ranges = question.ranges
    mistakes = json.dumps(question.wrong_answers, ensure_ascii=False, separators=(",", ":"))
    attributes = {
        "class": "question sum" if question.is_sum else "question",
        "data-answer": repr(question.answer),
        "data-ranges": ";".join(
            f"{count} {low:.10g} {high:.10g}" for count, (low, high) in ranges.items() if low < high
        ),
        "data-quantity": question.quantity,
        "data-operands": " ".join(question.operands),
        "data-mistakes": mistakes if question.wrong_answers else None,
    }
    rows = [t"<li>{[_render_given(given) for given in row]}</li>" for row in question.givens]
    prompt = render_formula(question.symbol + Formula(" =", "="))
    return t"<div{render_attributes(attributes)}><span>{prompt}</span><ul>{rows}</ul></div>"


def _render_given(given: Formula | str) -> Template:
    return t"<span>{given if isinstance(given, str) else render_formula(given)}</span>"


def _has_scalars(step: GroupStep) -> bool:
    """Return whether the formulas of `step` must be hidden, because that of a scalar ends in its number."""
    if step.kind == StepKind.BACKWARD:
        return any(result.array.size == 1 for result in step.results)
    return any(equation.vertex.value.size == 1 for equation in get_group_formulas(step.group).equations)


def get_line_class(step: Step, line: Line) -> str:
    """Return the CSS classes of `line`. Predict mode hides "after-answer" during the question on the step's result,
    and "total" during the question on the sum at a fork."""
    if isinstance(step, GroupStep):
        is_formula = line.kind in (LineKind.RULE, LineKind.COMPUTE) and not _has_scalars(step)
        return "" if line.kind in PREMISES or is_formula else "after-answer total"
    is_array = np.size(step.answer) != 1 or (step.edge is not None and not step.edge.is_scalar)
    premises = PREMISES | ({LineKind.RULE} if is_array or step.kind == StepKind.UPDATE else set())
    premises |= {LineKind.COMPUTE, LineKind.VALUE} if is_array or step.kind == StepKind.TANGENT else set()
    if line is step.lines[-1]:
        return "after-answer result total"
    return "after-answer result" if line.kind == LineKind.ELEMENT else "" if line.kind in premises else "after-answer"
