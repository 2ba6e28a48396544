"""`Picture`, which is DOT that can be displayed in a notebook or saved, and the escaping of text for its labels."""

import base64
import codecs
import html
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from autograd_lite.files import write_file
from autograd_lite.views.dot import runner
from autograd_lite.views.dot.svg import postprocess_svg

TIMEOUT, TIMEOUT_WITH_FALLBACK = 60.0, 2.5  # seconds for one layout
BATCH_SIZE = 200  # graphs that share one process and one timeout
PNG_DPI, MAX_PNG_PIXEL_COUNT, MAX_PNG_SIDE = 192, 8e6, 16_000

# A click toggles the hidden checkbox, which needs no script. Without the style, the image still fits the cell.
ENLARGEMENT_RULES = (
    ".autograd-lite-picture { display: block; overflow-x: auto } .autograd-lite-picture img { cursor: zoom-in } "
    ".autograd-lite-picture input { position: absolute; opacity: 0 } "
    ".autograd-lite-picture :focus-visible + img { outline: 2px solid; outline-offset: -2px } "
    ".autograd-lite-picture :checked + img { max-width: none !important; cursor: zoom-out }"
)

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_label(text: object, longest: int = 60) -> str:
    r"""Escape `text` for a Graphviz HTML-like label, `<...>`, so that it is displayed verbatim.

    Control characters are replaced, and text of more than `longest` characters is truncated.

    >>> print(al.escape_label(r"<w> & \theta"))
    &lt;w&gt; &amp; \\theta
    >>> al.escape_label("a" * 100, longest=5)
    'aaaa…'
    """
    text = str(text)
    if len(text) > longest:
        text = text[: longest - 1] + "…"
    escaped = html.escape(UNPRINTABLE.sub("\ufffd", text)).replace("\\", "\\\\")
    return escaped.replace("]", "&#93;")  # Graphviz's parser fails on a "]" that stands alone


def render_dot(source: str, output_format: str, has_fallback: bool) -> bytes | None:
    """Lay out the DOT `source`. If the caller `has_fallback`, a short timeout applies, and returns None."""
    try:
        return runner.layout_backend(source, output_format, TIMEOUT_WITH_FALLBACK if has_fallback else TIMEOUT)
    except TimeoutError:
        if has_fallback:
            return None
        raise


def render_svgs(sources: Sequence[str]) -> list[bytes]:
    """Lay out many small graphs. Starting Graphviz takes longer than one of them does, so they are sent in batches."""
    svgs: list[bytes] = []
    while batch := sources[len(svgs) : len(svgs) + BATCH_SIZE]:
        output = runner.layout_backend(runner.GRAPH_SEPARATOR.join(batch), "svg", TIMEOUT)
        svgs += re.split(rb"(?<=</svg>)\s*(?=<)", output)
    return svgs


class MarkupText(str):
    """DOT or SVG that `print` can write to any console. Outside UTF-8 it uses character references."""

    __slots__ = ()

    def __str__(self) -> str:
        is_utf8 = codecs.lookup(getattr(sys.stdout, "encoding", None) or "utf-8").name == "utf-8"
        return super().__str__() if is_utf8 else self.encode("ascii", "xmlcharrefreplace").decode()


class Picture:
    """A Graphviz picture. A notebook displays it, and the layout runs on first use.

    `simpler` returns the picture that replaces this one if the layout times out.

    >>> picture = al.Picture("digraph { x -> y }")
    >>> picture.svg.startswith("<svg")
    True
    """

    def __init__(self, source: str, simpler: Callable[[], Picture] | None = None) -> None:
        self.source: str = MarkupText(source)
        self._simpler = simpler

    @cached_property
    def svg(self) -> str:
        """The picture as the text of an SVG file."""
        return MarkupText(postprocess_svg(self._render("svg")))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the picture as svg, png, pdf or dot, according to the suffix of `path`."""
        path = Path(path).expanduser()
        match path.suffix.lower().removeprefix("."):
            case "dot":
                return write_file(path, self.source.encode())
            case "svg":
                return write_file(path, self.svg.encode())
            case "png" | "pdf" as output_format:
                return write_file(path, self._render(output_format))
        raise ValueError(f"path={path.name!r} has no supported suffix. Use .svg, .png, .pdf or .dot.")

    def to_graphviz(self) -> Any:
        """Return the picture as a `graphviz.Source`. That library needs Graphviz's own programs to render it."""
        import graphviz

        return graphviz.Source(self.source)

    def _render(self, output_format: str) -> bytes:
        source = self._add_png_resolution() if output_format == "png" else self.source
        output = render_dot(source, output_format, has_fallback=self._simpler is not None)
        if output is None:
            assert self._simpler is not None
            fallback = self._simpler()
            self.source, self._simpler = fallback.source, fallback._simpler
            return self._render(output_format)
        self._simpler = None  # from now on, every format shows this same picture
        return output

    def _add_png_resolution(self) -> str:
        """Return the source with `dpi` set to PNG_DPI, or lower if the bitmap would be too large."""
        width, height = (float(points) / 72 for points in re.findall(r'"([\d.]+)pt"', self.svg)[:2])
        dpi = min(PNG_DPI, (MAX_PNG_PIXEL_COUNT / (width * height)) ** 0.5, MAX_PNG_SIDE / max(width, height))
        return f"{self.source[: self.source.rindex('}')]}\ndpi={dpi:.2f}\n}}"

    def _repr_svg_(self) -> str:
        return self.svg.replace("<svg ", '<svg style="max-width:100%;height:auto" ', 1)

    def _repr_html_(self) -> str:
        """JupyterLab shows a bare SVG at its full width, and clips a wide one. An image in HTML can shrink.

        A click enlarges it to its full width.
        """
        encoded = base64.b64encode(self.svg.encode()).decode()
        return (
            f'<label class="autograd-lite-picture"><style>{ENLARGEMENT_RULES}</style>'
            '<input type="checkbox" aria-label="Enlarge the picture">'
            f'<img alt="A graph" style="max-width:100%;height:auto" src="data:image/svg+xml;base64,{encoded}"></label>'
        )

    def __repr__(self) -> str:
        return "<Picture: show it in a notebook, or write it with .save('graph.svg')>"
