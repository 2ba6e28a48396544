"""What the sections of a page have in common: their data, and the markup of a line and of a link to a step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from string.templatelib import Template

from autograd_lite.notation.formatting import Formula
from autograd_lite.tracing import Edge, Step, StepSequence, Vertex
from autograd_lite.tracing.steps import BackwardStep
from autograd_lite.views.dot.svg import SUBSCRIPT
from autograd_lite.views.markup import Content, render_attributes
from autograd_lite.views.page.array_data import ArrayStore
from autograd_lite.views.page.mathml import render_formula


@dataclass
class PageContext:
    steps: StepSequence
    visible_steps: list[Step]  # all of `steps`, unless there are too many. It has no group's step
    array_store: ArrayStore = field(default_factory=ArrayStore)

    def get_css_classes(self, items: Iterable[Vertex | Edge]) -> str:
        """Return the space-separated classes of the SVG elements that represent `items`, in any picture."""
        return " ".join(item.id for item in items)


def render_subscripts(text: str) -> list[Content]:
    """Render the Q of W_Q as a subscript, as the graph does."""
    return [t"<sub>{part}</sub>" if index % 2 else part for index, part in enumerate(SUBSCRIPT.split(text))]


def render_step_link(index: int, text: str) -> Template:
    """Return a link to the step at `index`. The page's counter and URL count from 1."""
    return t'<a href="#step={index + 1}" data-step-index="{index}">{text}</a>'


def render_upstream_note(steps: StepSequence, step: Step) -> Template:
    """The text export counts backward steps. The page links to the step by the number on its own counter."""
    assert isinstance(step, BackwardStep)
    link = render_step_link(step.upstream_index, f"step {step.upstream_index + 1}")
    return t"from {link}, the seed" if step.upstream_index == steps.seed.index else t"from {link}"


def render_line(label: str, formula: Formula, css_class: str = "", note: Content = None) -> Template:
    return (
        t"<div{render_attributes({'class': css_class})}><dt>{label}</dt><dd>{_render_entry(formula, note)}</dd></div>"
    )


def render_line_run(label: str, lines: Sequence[tuple[Formula, str, Content]]) -> Template:
    """Render the formula, CSS class and note of each of `lines` under one label, side by side where they fit."""
    if len(lines) == 1:
        return render_line(label, *lines[0])
    entries = [t'<span class="{css_class}">{_render_entry(formula, note)}</span>' for formula, css_class, note in lines]
    shared_classes = set.intersection(*(set(css_class.split()) for _, css_class, _ in lines))
    return t'<div class="{" ".join(sorted(shared_classes))}"><dt>{label}</dt><dd class="run">{entries}</dd></div>'


def _render_entry(formula: Formula, note: Content) -> Template:
    note = t'<span class="note">{note}</span>' if note else None
    return t'<span class="formula">{render_formula(formula)}</span>{note}'
