"""Drawing the SVG that Graphviz writes on a PDF page, as vectors. It has only polygons, ellipses, paths and text."""

import functools
import itertools
import re
from xml.etree import ElementTree

from reportlab.lib import colors
from reportlab.pdfgen.canvas import Canvas

from autograd_lite.views.dot.svg import postprocess_svg
from autograd_lite.views.pdf.fonts import HELVETICA, HELVETICA_BOLD, draw_text, measure_text

ANCHOR_FRACTIONS = {"start": 0.0, "middle": 0.5, "end": 1.0}

_parse_color = functools.lru_cache(maxsize=1024)(colors.toColor)  # a heat map has hundreds of cells


class SvgDrawing:
    def __init__(self, svg: bytes) -> None:
        self._root = ElementTree.fromstring(postprocess_svg(svg))
        _, _, self.width, self.height = _parse_numbers(self._root.attrib["viewBox"])

    def draw(self, canvas: Canvas, left: float, top: float, scale: float) -> None:
        *_, offset_x, offset_y = _parse_numbers(self._root[0].attrib["transform"])
        canvas.saveState()
        canvas.transform(scale, 0, 0, scale, left + scale * offset_x, top - scale * offset_y)
        for element in self._root.iter():
            match element.tag.rpartition("}")[2]:
                case "text":
                    _draw_text(canvas, element)
                case "polygon" | "polyline" | "path" | "ellipse" as tag:
                    _draw_shape(canvas, element, tag)
        canvas.restoreState()


def _parse_numbers(text: str) -> list[float]:
    return list(map(float, re.findall(r"-?\d*\.?\d+", text)))


def _parse_points(text: str) -> list[tuple[float, float]]:
    """The y axis of SVG points down, and that of PDF up."""
    return [(x, -y) for x, y in itertools.batched(_parse_numbers(text), 2, strict=True)]


def _draw_text(canvas: Canvas, element: ElementTree.Element) -> None:
    text, font_size = element.text or "", float(element.attrib["font-size"])
    font = HELVETICA_BOLD if element.get("font-weight") == "bold" else HELVETICA
    offset = ANCHOR_FRACTIONS[element.get("text-anchor", "start")] * measure_text(text, font_size, font)
    canvas.setFillColor(_parse_color(element.get("fill", "black")), alpha=1)
    draw_text(canvas, float(element.attrib["x"]) - offset, -float(element.attrib["y"]), text, font_size, font)


def _draw_shape(canvas: Canvas, element: ElementTree.Element, tag: str) -> None:
    path = canvas.beginPath()
    if tag == "ellipse":
        x, y, radius_x, radius_y = (float(element.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        path.ellipse(x - radius_x, -y - radius_y, 2 * radius_x, 2 * radius_y)
    else:
        commands = element.get("d") or f"M{element.attrib['points']}"
        for command, arguments in re.findall(r"([MLC])([^MLC]*)", commands):
            points = _parse_points(arguments)
            if command == "M":
                path.moveTo(*points.pop(0))
            for segment in itertools.batched(points, 3 if command == "C" else 1, strict=True):
                (path.curveTo if command == "C" else path.lineTo)(*itertools.chain(*segment))
        if tag == "polygon":
            path.close()

    fill, stroke = element.get("fill", "none"), element.get("stroke", "none")
    has_fill, has_stroke = (color not in ("none", "transparent") for color in (fill, stroke))
    if has_fill:
        canvas.setFillColor(_parse_color(fill), alpha=float(element.get("fill-opacity", 1)))
    if has_stroke:
        canvas.setStrokeColor(_parse_color(stroke))
        canvas.setLineWidth(float(element.get("stroke-width", 1)))
        canvas.setDash(_parse_numbers(element.get("stroke-dasharray", "")))
    canvas.drawPath(path, stroke=has_stroke, fill=has_fill)
