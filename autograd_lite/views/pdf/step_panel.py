"""Fitting the lines of a step into a rectangle of a slide, in columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reportlab.pdfgen.canvas import Canvas

from autograd_lite.tracing.steps import Line
from autograd_lite.views.diagrams import palette
from autograd_lite.views.pdf.fonts import HELVETICA
from autograd_lite.views.pdf.math_layout import Box, join_boxes, layout_formula, layout_text, overlay_boxes

# In order of preference: the font size, whether there may be several columns, and whether the notes are shown.
LAYOUTS = [
    *((font_size, False, True) for font_size in (18, 16, 14)),
    *((font_size, True, True) for font_size in (16, 14, 13, 12)),
    *((font_size, True, False) for font_size in (14, 12, 11, 10)),
]
# These are fractions of the font size.
LABEL_SCALE, LABEL_WIDTH, ROW_GAP, COLUMN_GAP = 0.75, 3.9, 0.45, 1.6


class Row(NamedTuple):
    """One line of a step, which may be wrapped. Its label and its note are drawn in a lighter color."""

    formula: Box
    annotations: Box
    extent: Box  # of both


class StepPanel:
    """The lines at the largest font size at which they fit. If they never do, the last ones are omitted."""

    def __init__(self, lines: Sequence[Line], width: float, height: float) -> None:
        segments = [layout_formula(line.formula) for line in lines]
        for font_size, has_columns, has_notes in LAYOUTS:
            rows = _layout_rows(lines, segments, width / font_size, has_notes)
            self._font_size, self._columns = font_size, _fill_columns(rows, height / font_size)
            fits = self._measure_width() <= width and self._measure_height() <= height
            if fits and (has_columns or len(self._columns) <= 1):
                break
        while len(self._columns) > 1 and self._measure_width() > width:
            self._columns.pop()
            self._columns[-1][-1] = Row(Box(), ellipsis := layout_text("…"), ellipsis)

    def _measure_width(self) -> float:
        return self._font_size * (sum(_measure_column(column) for column in self._columns) - COLUMN_GAP)

    def _measure_height(self) -> float:
        return self._font_size * max((row.extent.height for column in self._columns for row in column), default=0)

    def draw(self, canvas: Canvas, left: float, top: float) -> None:
        for column in self._columns:
            y = top
            for row in column:
                y -= row.extent.ascent * self._font_size
                row.annotations.draw(canvas, left, y, self._font_size, palette.SECONDARY_TEXT)
                row.formula.draw(canvas, left, y, self._font_size, palette.TEXT)
                y -= (row.extent.descent + ROW_GAP) * self._font_size
            left += _measure_column(column) * self._font_size


def _measure_column(rows: list[Row]) -> float:
    return max(row.extent.width for row in rows) + COLUMN_GAP


def _layout_rows(lines: Sequence[Line], segments: list[list[Box]], width: float, has_notes: bool) -> Iterator[Row]:
    for index, line in enumerate(lines):
        formula = _wrap_segments(segments[index], width - LABEL_WIDTH).shift(LABEL_WIDTH, 0)
        is_repeated = index > 0 and lines[index - 1].kind is line.kind
        annotations = [Box() if is_repeated else layout_text(line.kind, HELVETICA).scale(LABEL_SCALE)]
        if has_notes and line.note:
            annotations.append(layout_text(line.note, HELVETICA).scale(LABEL_SCALE).shift(formula.width + 0.9, 0))
        yield Row(formula, overlay_boxes(annotations), overlay_boxes([formula, *annotations]))


def _wrap_segments(segments: list[Box], max_width: float) -> Box:
    """Continuation lines are indented."""
    rows = [Box()]
    for segment in segments:
        if rows[-1].marks and rows[-1].width + segment.width > max_width:
            rows.append(Box(1))
        rows[-1] = join_boxes([rows[-1], segment])
    paragraph = rows[0]
    for row in rows[1:]:
        paragraph = overlay_boxes([paragraph, row.shift(0, -paragraph.descent - ROW_GAP / 2 - row.ascent)])
    return paragraph


def _fill_columns(rows: Iterator[Row], max_height: float) -> list[list[Row]]:
    columns: list[list[Row]] = []
    height = max_height
    for row in rows:
        if height + row.extent.height > max_height:
            columns.append([])
            height = 0
        columns[-1].append(row)
        height += row.extent.height + ROW_GAP
    return columns
