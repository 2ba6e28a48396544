"""Drawing and measuring text in a PDF. A character that a font lacks is taken from another one."""

import contextlib
import functools
import itertools
from pathlib import Path

import matplotlib
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFError, TTFont
from reportlab.pdfgen.canvas import Canvas

# The files that matplotlib ships
SANS, SANS_BOLD, SERIF, SERIF_ITALIC = "DejaVuSans", "DejaVuSans-Bold", "STIXGeneral", "STIXGeneralItalic"
# Every PDF viewer has these. They have the widths of Arial, with which Graphviz lays out a picture.
HELVETICA, HELVETICA_BOLD = "Helvetica", "Helvetica-Bold"
FALLBACKS = {SERIF_ITALIC: SERIF, SERIF: SANS, HELVETICA: SANS, HELVETICA_BOLD: SANS_BOLD}


def draw_text(canvas: Canvas, x: float, y: float, text: str, font_size: float, font: str = SANS) -> None:
    if text:
        text_object = canvas.beginText(x, y)
        for font_name, run in _split_font_runs(text, font):
            text_object.setFont(font_name, font_size)
            text_object.textOut(run)
        canvas.drawText(text_object)


def measure_text(text: str, font_size: float, font: str = SANS) -> float:
    return sum(pdfmetrics.stringWidth(run, font_name, font_size) for font_name, run in _split_font_runs(text, font))


@functools.lru_cache(maxsize=4096)
def _split_font_runs(text: str, font: str) -> list[tuple[str, str]]:
    """Split `text` into runs of characters that one font can draw, each after that font's registered name."""

    def choose_font(character: str) -> str:
        if (font_name := _find_font(character, font)) is None:
            raise ValueError(
                f"No installed TrueType font has {character!r} (U+{ord(character):04X}), in {text!r:.80}. Install one "
                "that does, or use the html format. For Chinese, Japanese and Korean, install WenQuanYi Zen Hei "
                "(apt install fonts-wqy-zenhei)."
            )
        return font_name

    return [(font_name, "".join(run)) for font_name, run in itertools.groupby(text, choose_font)]


@functools.lru_cache(maxsize=4096)
def _find_font(character: str, font: str) -> str | None:
    """Return the registered name of `font` or, if that lacks `character`, of the nearest font that has it."""
    if font in (HELVETICA, HELVETICA_BOLD):
        if character.isprintable() and character <= "ÿ":
            return font
    else:
        path = str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"))
        if ord(character) in _load_font(path).face.charToGlyph:
            return path
    return _find_font(character, FALLBACKS[font]) if font in FALLBACKS else _find_system_font(character)


@functools.cache
def _load_font(path: str) -> TTFont:
    font = TTFont(path, path, asciiReadable=False)  # embeds only the glyphs that are used
    pdfmetrics.registerFont(font)
    return font


def _find_system_font(character: str) -> str | None:
    for path, code_points in _list_system_fonts().items():
        if ord(character) in code_points:
            with contextlib.suppress(TTFError):  # PostScript outlines, or a licence that forbids embedding
                return str(_load_font(path).fontName)
    return None


@functools.cache
def _list_system_fonts() -> dict[str, frozenset[int]]:
    """Return the code points of each installed font, the most complete font first."""
    from matplotlib.font_manager import findSystemFonts
    from matplotlib.ft2font import FT2Font

    fonts = {}
    for path in sorted(findSystemFonts()):
        if path.lower().endswith((".ttf", ".ttc")) and "lastresort" not in path.lower():  # which draws only boxes
            with contextlib.suppress(OSError, RuntimeError):
                fonts[path] = frozenset(FT2Font(path).get_charmap())
    return dict(sorted(fonts.items(), key=lambda item: -len(item[1])))
