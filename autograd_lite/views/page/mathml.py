"""Formulas as MathML, which browsers render natively with the page's embedded font."""

import functools
import operator
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element

from autograd_lite.notation.escaping import escape_latex_upright
from autograd_lite.notation.formatting import Formula
from autograd_lite.views.markup import Html, render_attributes, render_html

CACHE_SIZE = 8192
_NUMBER = re.compile(r"(?<![\w.^])(\d+(?:\.\d+)?)")
_PLACEHOLDER_PREFIX = "70707"  # a placeholder consists of digits, so that the converter treats it as a number
_PLACEHOLDER = re.compile(rf"{_PLACEHOLDER_PREFIX}(\d{{3}})")
_CHARACTER_REFERENCE = re.compile("&#x([0-9A-Fa-f]+);")
_BEFORE_RELATION = re.compile(r"(?= (?:\\mathrel\{\+\})?= )")
_NESTING = re.compile(r"(\{|\\left\b|\\begin\b)|(\}|\\right\b|\\end\b)|\\.")
OPENERS, CLOSERS = set("([{⌊"), set(")]}⌋")
# A line may break after each operator once it has this many numbers, identifiers and texts.
MIN_LENGTH_BEFORE_BREAK = {"+": 2, "−": 2, ",": 2, "×": 4, "⊙": 6, "⊘": 6}
ORDINARY_SYMBOLS = set("∂|‖/.∞")  # the converter marks these as operators, which a browser would pad with space


def render_formula(formula: Formula) -> Html:
    """Return `formula` as HTML. Browsers never break a line inside <math>, so each side of an equation has its own.

    >>> render_formula(Formula("x = −4", "x = -4"))
    '<math><mi>x</mi></math><math><mo>=</mo><mo form="prefix">−</mo><mn>4</mn></math>'
    """
    if not _is_plain_text(formula):
        sides = list(map(_convert_side, _split_sides(formula.latex)))
        if sides and all(sides):
            return Html("".join(sides))
    return render_html(t'<span class="plain-text">{formula.text}</span>')


def _is_plain_text(formula: Formula) -> bool:
    """The first two conditions spare most formulas the third, which is slow."""
    may_be_text = " " in formula.text and formula.latex.startswith(("\\text", "{"))
    return may_be_text and formula.latex == escape_latex_upright(formula.text)


def _split_sides(latex: str) -> list[str]:
    """Split an equation before each equals sign that is outside all groups. Sides repeat more often than equations."""
    sides: list[str] = []
    for part in _BEFORE_RELATION.split(latex):
        if sides and _has_open_group(sides[-1]):
            sides[-1] += part
        elif part:
            sides.append(part)
    return sides


@functools.lru_cache(maxsize=CACHE_SIZE)
def _has_open_group(latex: str) -> bool:
    return sum(bool(opener) - bool(closer) for opener, closer in _NESTING.findall(latex)) > 0


@functools.lru_cache(maxsize=CACHE_SIZE)
def _convert_side(latex: str) -> str:
    """Sides that differ only in their numbers share one conversion. Returns "" if `latex` is malformed."""
    parts = _NUMBER.split(latex)
    template = _make_template(tuple(parts[::2]))
    return template.format(*parts[1::2]) if template else _convert_latex(latex)


@functools.lru_cache(maxsize=CACHE_SIZE)
def _make_template(parts: tuple[str, ...]) -> str | None:
    """Return the MathML of `parts` with a number between each two, as a format string with a field for each number."""
    placeholders = [f"{_PLACEHOLDER_PREFIX}{index:03}" for index in range(len(parts) - 1)]
    mathml = _convert_latex("".join(map(operator.add, parts, [*placeholders, ""])))
    if sorted(map(int, _PLACEHOLDER.findall(mathml))) != list(range(len(placeholders))):
        return None
    return _PLACEHOLDER.sub(r"{\1}", mathml.replace("{", "{{").replace("}", "}}"))


def _convert_latex(latex: str) -> str:
    try:
        row = convert_to_element(latex.replace(r"\mathrel{+}=", r"\mathrel{+=}"))[0]
    except Exception:  # a custom op's LaTeX may be malformed, and the converter's errors have no common base class
        return ""
    segments, depth = [""], 0
    for element, markup in zip(row, _serialize_children(row), strict=True):
        text = _get_text(element)
        depth += (text in OPENERS) - (text in CLOSERS)
        if element.tag == "mo" and text in ("=", "+=", "←"):
            segments.append("")
        segments[-1] += markup
        length = sum(map(segments[-1].count, ("<mn>", "<mi>", "<mtext>")))
        if markup == f"<mo>{text}</mo>" and length >= MIN_LENGTH_BEFORE_BREAK.get(text, length + 1) and not depth:
            segments[-1] += "<mi></mi>"  # so that the operator keeps its trailing space
            segments.append("")
    return "".join(f"<math>{segment}</math>" for segment in segments if segment)


def _get_text(element: Element) -> str:
    """The converter leaves character references in its text, and may nest one operator in another."""
    text = "".join(element.itertext()) if element.tag == "mo" else element.text or ""
    return _CHARACTER_REFERENCE.sub(lambda match: chr(int(match[1], 16)), text)


def _serialize_children(parent: Element) -> list[Html]:
    """A minus that follows an operator is marked as a prefix, so that no space separates it from its operand."""
    children, bar_count, previous = [], 0, Element("mo")
    for child in parent:
        if child.tag == "mspace":
            children.append(_serialize_element(child))
            continue
        previous_text = _get_text(previous)
        bar_count += previous_text in ("|", "‖")  # an odd bar opens, and an even bar closes
        is_closing_bar = previous_text in ("|", "‖") and bar_count % 2 == 0
        follows_operator = previous.tag == "mo" and not (previous_text in {*CLOSERS, "′", "∞"} or is_closing_bar)
        follows_operator |= previous_text.endswith("=")  # a keyword argument, as in dim=−1
        is_sign = child.tag == "mo" and _get_text(child) == "−" and follows_operator and parent.tag in ("mrow", "mtd")
        children.append(Html('<mo form="prefix">−</mo>') if is_sign else _serialize_element(child))
        previous = child
    return children


def _serialize_element(element: Element) -> Html:
    """This replaces the converter's serializer, which does not escape the content of \\text{}."""
    tag, text = element.tag, _get_text(element)
    attributes = {name: value for name, value in element.attrib.items() if name not in ("href", "style", "fence")}
    if tag == "mrow" and len(element) == 1:
        (child,) = element  # as in LaTeX, an operator in braces is an ordinary symbol
        return render_html(t"<mtext>{_get_text(child)}</mtext>") if child.tag == "mo" else _serialize_element(child)
    if tag == "msup" and "".join(map(_get_text, element[1].iter())) == "′":  # the font's prime is already raised
        return render_html(t"<mrow>{_serialize_element(element[0])}<mtext>′</mtext></mrow>")
    if tag == "mo" and attributes.get("stretchy") != "true" and (text in ORDINARY_SYMBOLS or text[:1].isalpha()):
        tag, attributes = "mi" if text == "∂" else "mtext", {}
    return render_html(t"<{tag}{render_attributes(attributes)}>{text or _serialize_children(element)}</{tag}>")
