"""Typesetting lines of text and answer boxes as a PDF, with ReportLab. Lengths are in points."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reportlab.pdfgen.canvas import Canvas

from autograd_lite.views.pdf.fonts import SANS, SANS_BOLD, draw_text, measure_text

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595, 792, 58  # fits both A4 and US Letter
BOX_WIDTH, BOX_HEIGHT, BOX_INDENT = 100, 24, 26
LINE_SPACING = 1.35
GENERATOR_COMMENT = b"ReportLab Generated PDF document"  # in the second line of the file


class Paragraph(NamedTuple):
    text: str
    font_size: float
    space_above: float  # from the previous baseline
    is_bold: bool = False
    number: int | None = None  # of a blank, which has a box
    answer: str = ""


def render_pdf(documents: Iterable[tuple[str, Iterable[Paragraph]]], title: str, comment: str = "") -> bytes:
    """Typeset each (running header, paragraphs) from a new page. `comment` goes in the first bytes of the file."""
    buffer = io.BytesIO()
    canvas = Canvas(buffer, (PAGE_WIDTH, PAGE_HEIGHT), invariant=True)
    canvas.setTitle(title)
    for running_header, paragraphs in documents:
        y = _start_page(canvas, running_header)
        for text, font_size, space_above, is_bold, number, answer in paragraphs:
            indent, box_space = (0, 0) if number is None else (BOX_INDENT, BOX_WIDTH + 10)
            font = SANS_BOLD if is_bold else SANS
            lines = _wrap_text(text, font_size, font, PAGE_WIDTH - 2 * MARGIN - indent - box_space)
            for line_index, line in enumerate(lines):
                advance = font_size * LINE_SPACING if line_index else space_above
                if y - advance < MARGIN + 50 * is_bold:  # a heading never ends a page
                    canvas.showPage()
                    y = _start_page(canvas, running_header)
                y -= advance
                if number is not None and line_index == 0:
                    draw_text(canvas, MARGIN, y, f"{number}.", font_size)
                draw_text(canvas, MARGIN + indent, y, line, font_size, font)
            if number is not None:
                canvas.rect(PAGE_WIDTH - MARGIN - BOX_WIDTH, y - 8, BOX_WIDTH, BOX_HEIGHT)
                draw_text(canvas, PAGE_WIDTH - MARGIN - BOX_WIDTH + 7, y, answer, font_size)
        canvas.showPage()
    canvas.save()
    # The length must not change, because the cross-reference table holds byte offsets.
    replacement = comment.encode().ljust(len(GENERATOR_COMMENT)) if comment else GENERATOR_COMMENT
    return buffer.getvalue().replace(GENERATOR_COMMENT, replacement, 1)


def _start_page(canvas: Canvas, running_header: str) -> float:
    canvas.setLineWidth(0.6)
    x = PAGE_WIDTH - MARGIN - measure_text(running_header, 10)
    draw_text(canvas, x, PAGE_HEIGHT - 40, running_header, 10)
    return PAGE_HEIGHT - MARGIN + 14


def _wrap_text(text: str, font_size: float, font: str, max_width: float) -> Iterator[str]:
    """Break `text` at spaces, and inside a word that is wider than `max_width`."""
    while measure_text(text, font_size, font) > max_width:
        widths = itertools.accumulate(measure_text(character, font_size, font) for character in text)
        end = max(1, sum(1 for _ in itertools.takewhile(lambda width: width <= max_width, widths)))
        end = text.rfind(" ", 0, end + 1) if " " in text[1 : end + 1] else end
        yield text[:end]
        text = text[end:].lstrip(" ")
    yield text
