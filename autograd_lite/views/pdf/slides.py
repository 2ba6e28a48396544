"""A trace as slides. Each page has one step: the picture of its level above, and its formulas below."""

import io
import numbers
from collections.abc import Sequence
from typing import NamedTuple

from reportlab.pdfgen.canvas import Canvas

from autograd_lite.notation.escaping import escape_control_characters
from autograd_lite.notation.formatting import Formula, typeset_text
from autograd_lite.tracing import Mode, Step, StepSequence
from autograd_lite.tracing.group_steps import make_backward_step, make_forward_step
from autograd_lite.tracing.hierarchy import Group, get_hierarchy
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.registry import build_diagram
from autograd_lite.views.dot.picture import render_svgs
from autograd_lite.views.dot.writer import write_dot
from autograd_lite.views.draw import make_step_context
from autograd_lite.views.exporters.sections import format_title
from autograd_lite.views.pdf.fonts import HELVETICA, HELVETICA_BOLD
from autograd_lite.views.pdf.math_layout import Box, join_boxes, layout_formula, layout_text
from autograd_lite.views.pdf.step_panel import StepPanel
from autograd_lite.views.pdf.svg_drawing import SvgDrawing

DEFAULT_PAGE_COUNT, MAX_PAGE_COUNT = 60, 1000

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 960, 540, 24  # 16:9, as in PowerPoint
CONTENT_WIDTH = PAGE_WIDTH - 2 * MARGIN
HEADER_HEIGHT, FOOTER_HEIGHT, PICTURE_HEIGHT, GAP = 46, 30, 290, 10
MIN_SCALE, MAX_SCALE = 0.71, 1.15  # points for each unit of a diagram; the former gives 12 px on a 1366 px screen


class Slide(NamedTuple):
    level: Group
    step: Step


def render_slides(steps: StepSequence, depth: int | None, view: str) -> bytes:
    slides = list_slides(steps, depth)
    size = CONTENT_WIDTH / MIN_SCALE, PICTURE_HEIGHT / MIN_SCALE
    diagrams = (build_diagram(make_step_context(steps, step), view, level, size) for level, step in slides)
    svgs = render_svgs(list(map(write_dot, diagrams)))

    buffer = io.BytesIO()
    canvas = Canvas(buffer, (PAGE_WIDTH, PAGE_HEIGHT), invariant=True)
    canvas.setTitle(format_title(steps))
    for page_number, (slide, svg) in enumerate(zip(slides, svgs, strict=True), 1):
        _draw_header(canvas, slide)
        _draw_body(canvas, slide.step, SvgDrawing(svg))
        _draw_footer(canvas, slide, f"{page_number} / {len(slides)}")
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def list_slides(steps: StepSequence, depth: int | None) -> list[Slide]:
    """Return the steps of the groups at `depth`, with the seed and the updates, in the order of the trace."""
    if depth is not None and not (isinstance(depth, numbers.Integral) and depth >= 1):
        raise ValueError(f"depth={depth!r} is not a number of levels. Pass an integer of at least 1, or omit it.")
    root = get_hierarchy(steps.recording)
    groups, current_depth = root.children, 1
    while current_depth != depth and not all(group.is_op for group in groups):
        children = [child for group in groups for child in group.children or [group]]
        if depth is None and _count_pages(steps, children) > DEFAULT_PAGE_COUNT:
            break
        groups, current_depth = children, current_depth + 1
        if len(groups) > MAX_PAGE_COUNT:
            break
    if _count_pages(steps, groups) + len(steps.updates) > MAX_PAGE_COUNT:
        remedy = "Pass a smaller depth" if current_depth > 1 else "Omit lr, or select one parameter with wrt"
        raise ValueError(f"With depth={depth}, the PDF would have more than {MAX_PAGE_COUNT:,} pages. {remedy}.")

    slides = [Slide(root, step) for step in (steps.seed, *steps.updates)]
    for group in groups:
        if group.is_op:
            indices = (*steps.get_forward_range(group), *steps.get_backward_range(group))
            group_steps: Sequence[Step | None] = [steps[index] for index in indices]
        else:
            group_steps = [make_forward_step(steps, group), make_backward_step(steps, group)]
        slides += [Slide(group.parent or root, step) for step in group_steps if step]
    return sorted(slides, key=lambda slide: slide.step.index)


def _count_pages(steps: StepSequence, groups: list[Group]) -> int:
    """Return the number of pages, without the updates."""
    backward_counts = (len(steps.get_backward_range(group)) for group in groups) if steps.mode is Mode.REVERSE else ()
    pairs = zip(groups, backward_counts, strict=False)
    return 1 + len(groups) + sum(count if group.is_op else min(count, 1) for group, count in pairs)


def _draw_box(canvas: Canvas, box: Box, x: float, y: float, font_size: float, color: str, max_width: float) -> float:
    """Draw `box`, at a smaller size if it is too wide, and return its width."""
    font_size = min(font_size, max_width / (box.width or 1))
    box.draw(canvas, x, y, font_size, color)
    return box.width * font_size


def _layout_line(formula: Formula) -> Box:
    return join_boxes(layout_formula(formula))


def _draw_header(canvas: Canvas, slide: Slide) -> None:
    step, baseline = slide.step, PAGE_HEIGHT - 32
    heading = layout_text(escape_control_characters(step.heading), HELVETICA_BOLD)
    left = MARGIN + _draw_box(canvas, heading, MARGIN, baseline, 20, palette.TEXT, CONTENT_WIDTH / 2) + 2 * GAP
    if step.forward_formula:
        note = _layout_line(typeset_text("forward was  ") + step.forward_formula)
        _draw_box(canvas, note, left, baseline, 15, palette.SECONDARY_TEXT, PAGE_WIDTH - MARGIN - left)


def _draw_body(canvas: Canvas, step: Step, picture: SvgDrawing) -> None:
    """The formulas get the height that the picture does not need."""
    scale = min(MAX_SCALE, CONTENT_WIDTH / picture.width, PICTURE_HEIGHT / picture.height)
    top: float = PAGE_HEIGHT - HEADER_HEIGHT
    picture.draw(canvas, (PAGE_WIDTH - scale * picture.width) / 2, top, scale)
    top -= scale * picture.height + GAP / 2
    canvas.setStrokeColor(palette.FADED)
    canvas.setLineWidth(0.5)
    canvas.line(MARGIN, top, PAGE_WIDTH - MARGIN, top)
    StepPanel(step.lines, CONTENT_WIDTH, top - GAP - FOOTER_HEIGHT).draw(canvas, MARGIN, top - GAP)


def _draw_footer(canvas: Canvas, slide: Slide, page_label: str) -> None:
    """The path to the level, the code's names, and the page number."""
    path = " › ".join(group.label for group in [*slide.level.ancestors, slide.level][1:])
    boxes = [layout_text(escape_control_characters(f"Inside {path}"), HELVETICA), Box(3)] if path else []
    boxes += [_layout_line(slide.step.legend)] if slide.step.legend else []
    _draw_box(canvas, join_boxes(boxes), MARGIN, 12, 11, palette.SECONDARY_TEXT, CONTENT_WIDTH - 60)
    label = layout_text(page_label, HELVETICA)
    _draw_box(canvas, label, PAGE_WIDTH - MARGIN - 11 * label.width, 12, 11, palette.SECONDARY_TEXT, 60)
