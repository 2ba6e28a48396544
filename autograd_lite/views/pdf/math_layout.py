"""Typesetting a formula in a PDF, from the MathML that the page also uses. Lengths are fractions of the font size."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from reportlab.pdfgen.canvas import Canvas

from autograd_lite.notation.formatting import Formula
from autograd_lite.views.page.mathml import render_formula
from autograd_lite.views.pdf.fonts import SERIF, SERIF_ITALIC, draw_text, measure_text

ASCENT, DESCENT = 0.72, 0.22  # of a line of text
AXIS_HEIGHT = 0.26  # of a minus sign, on which fractions and matrices are centered
SCRIPT_SCALE, RULE_THICKNESS, MIN_STRETCHED_HEIGHT = 0.72, 0.05, 1.6
OPERATOR_SPACES = dict.fromkeys(["=", "+=", "←", "<", ">", "≤", "≥", "≠"], 0.28) | dict.fromkeys("+−×⊙⊘·⋅", 0.2)
PRIMES = {"′", "″", "‴"}
SPACING_ACCENTS = {"^": "ˆ", "~": "˜"}


class Glyphs(NamedTuple):
    text: str
    font: str
    stretch: float = 1  # vertical, for a tall delimiter


class Stroke(NamedTuple):
    x: float
    y: float
    width: float
    height: float = 0


class Transform(NamedTuple):
    """Marks that are scaled, and then moved."""

    x: float
    y: float
    scale: float
    marks: Sequence[Mark]


type Mark = Glyphs | Stroke | Transform


class Box(NamedTuple):
    """Marks, relative to the left end of their baseline."""

    width: float = 0
    ascent: float = 0
    descent: float = 0
    marks: Sequence[Mark] = ()

    @property
    def height(self) -> float:
        return self.ascent + self.descent

    def shift(self, x: float, y: float) -> Box:
        return Box(self.width + x, self.ascent + y, self.descent - y, [Transform(x, y, 1, self.marks)])

    def scale(self, factor: float) -> Box:
        marks = [Transform(0, 0, factor, self.marks)]
        return Box(self.width * factor, self.ascent * factor, self.descent * factor, marks)

    def draw(self, canvas: Canvas, x: float, y: float, font_size: float, color: str) -> None:
        canvas.setFillColor(color)
        canvas.setStrokeColor(color)
        canvas.setLineWidth(RULE_THICKNESS * font_size)
        _draw_marks(canvas, self.marks, x, y, font_size)


def _draw_marks(canvas: Canvas, marks: Sequence[Mark], x: float, y: float, size: float) -> None:
    for mark in marks:
        if isinstance(mark, Transform):
            _draw_marks(canvas, mark.marks, x + size * mark.x, y + size * mark.y, size * mark.scale)
        elif isinstance(mark, Stroke):
            start_x, start_y = x + size * mark.x, y + size * mark.y
            canvas.line(start_x, start_y, start_x + size * mark.width, start_y + size * mark.height)
        elif mark.stretch == 1:
            draw_text(canvas, x, y, mark.text, size, mark.font)
        else:
            canvas.saveState()
            canvas.transform(1, 0, 0, mark.stretch, x, y)
            draw_text(canvas, 0, 0, mark.text, size, mark.font)
            canvas.restoreState()


def layout_formula(formula: Formula) -> list[Box]:
    """Return the segments of `formula`, between which a line may break."""
    return list(map(_layout_element, ElementTree.fromstring(f"<p>{render_formula(formula)}</p>")))


def layout_text(text: str, font: str = SERIF) -> Box:
    return Box(measure_text(text, 1, font), ASCENT, DESCENT, [Glyphs(text, font)])


def overlay_boxes(boxes: Iterable[Box]) -> Box:
    widths, ascents, descents, marks = zip(Box(), *boxes, strict=True)
    return Box(max(widths), max(ascents), max(descents), list(itertools.chain(*marks)))


def join_boxes(boxes: Iterable[Box]) -> Box:
    """Set `boxes` side by side on one baseline."""
    shifted: list[Box] = []
    for box in boxes:
        shifted.append(box.shift(shifted[-1].width if shifted else 0, 0))
    return overlay_boxes(shifted)


def _layout_element(element: ElementTree.Element) -> Box:
    text = element.text or ""
    if not len(element):
        if element.tag == "mspace":
            return Box(0.2)
        is_italic = element.tag == "mi" and len(text) == 1 and element.get("mathvariant") != "normal"
        box = layout_text(text, SERIF_ITALIC if is_italic else SERIF)
        space = OPERATOR_SPACES.get(text, 0) if element.tag == "mo" and element.get("form") != "prefix" else 0
        return join_boxes([Box(space), box, Box(space + 0.04 * is_italic)])
    if element.tag == "mtable":
        return _layout_table([list(map(_layout_element, row)) for row in element])
    boxes = list(map(_layout_element, element))
    match element.tag:
        case "mfrac":
            return _layout_fraction(*boxes)
        case "msup" | "msubsup" if element[-1].text in PRIMES:  # the glyph is already small and raised
            base, *subscript, prime = boxes
            return overlay_boxes([_attach_scripts(base, *subscript), join_boxes([Box(base.width), prime, Box(0.06)])])
        case "msub" | "msubsup":
            return _attach_scripts(*boxes)
        case "msup":
            return _attach_scripts(boxes[0], None, boxes[1])
        case "mover" | "munder":
            accent = layout_text(SPACING_ACCENTS.get(mark := element[1].text or "", mark))
            rise = 0.22 if "".join(element[0].itertext()).isupper() else 0
            return overlay_boxes([boxes[0], accent.shift((boxes[0].width - accent.width) / 2 + 0.06, rise)])
        case "msqrt":
            return _layout_root(join_boxes(boxes))
    row = join_boxes(boxes)
    for index, child in enumerate(element):
        if child.tag == "mtable" and 0 < index < len(boxes) - 1:  # a matrix, between its brackets
            boxes[index - 1], boxes[index + 1] = (_layout_bracket(boxes[index], side) for side in (1, -1))
        elif child.get("stretchy") == "true" and row.height > MIN_STRETCHED_HEIGHT:
            boxes[index] = _stretch_delimiter(child.text or "", row)
    return join_boxes(boxes)


def _attach_scripts(base: Box, subscript: Box | None = None, superscript: Box | None = None) -> Box:
    scripts = [subscript.scale(SCRIPT_SCALE).shift(0, -0.24 if superscript else -0.18)] if subscript else []
    if superscript:
        scripts.append(superscript.scale(SCRIPT_SCALE).shift(0, base.ascent - 0.32))
    return join_boxes([base, overlay_boxes(scripts), Box(0.04)])


def _layout_fraction(numerator: Box, denominator: Box) -> Box:
    width, gap = max(numerator.width, denominator.width) + 0.2, 0.1
    top = numerator.shift((width - numerator.width) / 2, AXIS_HEIGHT + gap + numerator.descent)
    bottom = denominator.shift((width - denominator.width) / 2, AXIS_HEIGHT - gap - denominator.ascent)
    return overlay_boxes([top, bottom, Box(width + 0.1, marks=[Stroke(0, AXIS_HEIGHT, width)])]).shift(0.1, 0)


def _layout_root(radicand: Box) -> Box:
    top, bottom = radicand.ascent + 0.1, -radicand.descent / 2
    strokes = [
        Stroke(0.05, bottom + 0.4, 0.2, -0.4),
        Stroke(0.25, bottom, 0.25, top - bottom),
        Stroke(0.5, top, radicand.width + 0.1),
    ]
    return overlay_boxes([radicand.shift(0.55, 0), Box(radicand.width + 0.65, top, marks=strokes)])


def _layout_table(rows: list[list[Box]]) -> Box:
    """Cells are aligned on the right, since they are numbers."""
    widths = [max(cell.width for cell in column) for column in zip(*rows, strict=False)]
    row_height = max(cell.height for row in rows for cell in row) + 0.15
    first_baseline = row_height * (len(rows) - 1) / 2
    return overlay_boxes(
        cell.shift(sum(widths[: column + 1]) + 0.7 * column - cell.width, first_baseline - row_height * row_index)
        for row_index, row in enumerate(rows)
        for column, cell in enumerate(row)
    )


def _layout_bracket(table: Box, direction: int) -> Box:
    """A square bracket whose ends point in `direction`. A stretched glyph would have thick ends."""
    x, width, bottom = 0.17 - 0.05 * direction, 0.2 * direction, -table.descent
    strokes = [Stroke(x, bottom, 0, table.height), Stroke(x, bottom, width), Stroke(x, table.ascent, width)]
    return Box(0.34, table.ascent, table.descent, strokes)


def _stretch_delimiter(delimiter: str, row: Box) -> Box:
    stretch = row.height / (ASCENT + DESCENT)
    glyph = Transform(0, DESCENT * stretch - row.descent, 1, [Glyphs(delimiter, SERIF, stretch)])
    return Box(measure_text(delimiter, 1, SERIF), row.ascent, row.descent, [glyph])
