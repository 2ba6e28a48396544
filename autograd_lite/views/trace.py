"""`al.trace`: the public facade over a sequence of steps and its renderers."""

# Printing a trace does not need the page.
__lazy_modules__ = ["autograd_lite.views.page.document", "autograd_lite.views.page.notebook"]

import functools
import math
import numbers
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from autograd_lite.files import write_file
from autograd_lite.graph import Operand, TensorBase
from autograd_lite.notation.escaping import ConsoleText, make_printable
from autograd_lite.notation.style import DEFAULT_DIGITS, Notation, Style, use_style
from autograd_lite.tracing import Mode, Recording, Step, StepSequence, record_pass
from autograd_lite.tracing.axis_labels import LabelsLike, set_axis_labels
from autograd_lite.tracing.recording import VertexLike
from autograd_lite.tracing.step_sequence import MAX_STEP_COUNT, ForwardStepSequence
from autograd_lite.views.diagrams.registry import DEFAULT_VIEW
from autograd_lite.views.dot.picture import Picture
from autograd_lite.views.draw import draw_step
from autograd_lite.views.exporters.json import export_json
from autograd_lite.views.exporters.latex import export_latex
from autograd_lite.views.exporters.markdown import export_markdown
from autograd_lite.views.exporters.text import export_text
from autograd_lite.views.page.document import render_page
from autograd_lite.views.page.notebook import render_iframe, render_notebook_html


def trace(
    out: TensorBase | Recording,
    mode: Literal["reverse", "forward"] = "reverse",
    wrt: VertexLike | None = None,
    lr: float | None = None,
    *,
    direction: Operand | None = None,
    view: str = DEFAULT_VIEW,
    digits: int = DEFAULT_DIGITS,
    show_numbers: bool = True,
    notation: Notation = "textbook",
    labels: LabelsLike | None = None,
    example: int | None = None,
) -> Trace:
    """Every step of computing `out` and its gradients. No `.grad` and no parameter is modified.

    `wrt` keeps only the backward steps that lead to that tensor. With a learning rate `lr`, the trace ends with
    the update of each parameter. `mode="forward"` propagates the tangent of `wrt` forward instead; if `wrt` is an
    array, `direction` is that tangent, and defaults to 1 at the first element and 0 elsewhere.
    The options from `view` on are those of `al.draw`.

    >>> x, y, z = al.variable(-2), al.variable(5), al.variable(-4)
    >>> q = x + y
    >>> f = q * z
    >>> print(al.trace(f).backward[-1])
    Backward 4 of 4: q → y                         forward was: q = x + y
    Upstream   ∂f/∂q = −4                          from backward step 1
    Local      ∂q/∂y = 1                           a sum passes the gradient on unchanged
    Multiply   ∂f/∂q × ∂q/∂y = −4 × 1 = −4
    Total      ∂f/∂y = −4                          path 1 of 1, complete
    """
    if mode not in list(Mode):
        raise ValueError(f"mode must be 'reverse' or 'forward', not {mode!r}.")
    if lr is not None and not (isinstance(lr, numbers.Real) and 0 <= lr < math.inf):
        raise ValueError(f"lr must be a number that is finite and non-negative, such as 0.1, not {lr!r}.")
    style = Style(digits, show_numbers, notation)
    if mode == "reverse":
        if direction is not None:
            raise ValueError("direction has no meaning in reverse mode. Omit it, or pass mode='forward'.")
        steps = Trace(record_pass(out, style=style), wrt, None if lr is None else float(lr))
    else:
        if lr is not None:
            raise ValueError(f"lr={lr} needs every gradient, which mode='forward' does not compute. Omit lr or mode.")
        # `out` may be an array, and the seed of the backward pass is not displayed.
        seed = np.ones_like(out._array) if isinstance(out, TensorBase) else None
        steps = ForwardTrace(record_pass(out, seed, style=style), wrt, direction)
    set_axis_labels(steps.recording, labels)
    steps.view, steps.example = view, example
    return steps


class Trace(StepSequence):
    """A sequence of steps: `forward`, then `seed`, `backward` and `updates`. Create one with `al.trace`.

    >>> w = al.variable(3.0)
    >>> steps = al.trace(w * w, lr=0.25)
    >>> [step.kind for step in steps]
    ['forward', 'seed', 'backward', 'backward', 'update']
    >>> [float(step.total) for step in steps.backward], float(steps[-1].new_value)
    ([3.0, 6.0], 1.5)
    """

    view: str = DEFAULT_VIEW

    def _render[T, R](self, renderer: Callable[[StepSequence, T], R], option: T) -> R:
        with use_style(self.recording.style):
            return renderer(self, option)

    def to_text(self, most: int | None = MAX_STEP_COUNT) -> str:
        """The steps as Unicode text. `most=None` writes every step, however many."""
        return ConsoleText(self._render(export_text, most))

    def to_markdown(self, most: int | None = MAX_STEP_COUNT) -> str:
        """The steps as Markdown, with formulas between dollar signs."""
        return ConsoleText(self._render(export_markdown, most))

    def to_latex(self, most: int | None = MAX_STEP_COUNT) -> str:
        """The steps as a complete LaTeX document."""
        return ConsoleText(self._render(export_latex, most))

    def to_json(self) -> str:
        """Every tensor and step, with numbers in full precision."""
        return export_json(self)

    def to_html(self, view: str | None = None) -> str:
        """The step-through page, as one file that works offline."""
        return self._render(render_page, view or self.view)

    def to_pdf(self, depth: int | None = None) -> bytes:
        """Slides, with one step on each page.

        A group that is `depth` levels below the whole graph is one step. The default is the greatest depth that gives
        at most 60 pages, so a small graph has a page for each step of this trace.
        """
        from autograd_lite.views.pdf.slides import render_slides  # ReportLab is slow to import

        return self._render(functools.partial(render_slides, view=self.view), depth)

    def save(self, path: str | os.PathLike[str], *, depth: int | None = None) -> Path:
        """Write the trace in the format that the suffix of `path` selects: html, pdf, md, tex, json or txt.

        `depth` is that of `to_pdf`.
        """
        path = Path(path).expanduser()
        if path.suffix.lower() == ".pdf":
            return write_file(path, self.to_pdf(depth))
        if depth is not None:
            raise ValueError(f"depth={depth} applies only to a PDF, not to {path.name!r}. Omit it.")
        formats: dict[str, Callable[[], str]] = {
            ".html": self.to_html, ".md": self.to_markdown, ".tex": self.to_latex, ".json": self.to_json,
            ".txt": self.to_text,
        }  # fmt: skip
        if path.suffix.lower() not in formats:
            raise ValueError(
                f"path={path.name!r} has an unsupported suffix. Use one of .pdf, {', '.join(formats)}, or for a "
                "picture al.draw(...).save(...)."
            )
        return write_file(path, formats[path.suffix.lower()]().encode())

    def draw(self, step: Step | int | None = None, view: str | None = None) -> Picture:
        """The graph at `step`, which is a step or its index in the trace. The default is the end."""
        return draw_step(self, step if step is None or isinstance(step, Step) else self[step], view or self.view)

    def __str__(self) -> str:
        return make_printable(self.to_text().rstrip())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._render(render_notebook_html, self.view)

    def _mime_(self) -> tuple[str, str]:
        """Return marimo's output: the iframe alone, since marimo would also show the fallback image."""
        return "text/html", self._render(render_iframe, self.view)


class ForwardTrace(ForwardStepSequence, Trace):
    """A trace in forward mode."""
