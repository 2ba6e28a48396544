"""Parsing numbers as people type them, with the rounding error that their digits allow."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.array_types import Array, Shape
from autograd_lite.graph.dtypes import unwrap_tensors

MAX_TEXT_LENGTH = 100_000
MAX_NUMBER_LENGTH = 100

_SIGNS = str.maketrans(dict.fromkeys("−–—‐‑‒", "-") | dict.fromkeys("⁄∕÷", "/") | dict.fromkeys("×·⋅", "*"))
_NUMBER = re.compile(r"[+-]?(?:(?P<integer>\d*)(?:\.(?P<decimals>\d*))?(?:e(?P<exponent>[+-]?\d{1,3}))?|inf)")
_DECIMAL = re.compile(r"-?[0-9]{1,20}(?:\.[0-9]{1,20})?")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_GROUPED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([, .'’])\d{3}(?:\1\d{3})*(?!\d|\1)")
_MIXED_FRACTION = re.compile(r"(?<![\d./])(\d{1,9}) (\d{1,9})/(\d{1,9})")


class AnswerParseError(ValueError):
    """An answer is not a number or an array of numbers."""


class ParsedAnswer(NamedTuple):
    """Numbers, each with its largest distance from a value that rounds to it."""

    values: Array
    radius: Array  # half a unit in the last digit
    coarse_radius: Array  # the same, if the trailing zeros of an integer such as 1200 are not significant
    has_explicit_digits: bool = False  # false for a float, which has lost its trailing zeros

    @classmethod
    def from_exact(cls, values: Array) -> ParsedAnswer:
        return cls(values, np.zeros_like(values), np.zeros_like(values))

    @np.errstate(invalid="ignore")
    def is_rounding_of(self, exact: Array, tolerance: Array | float = 0.0) -> Array:
        """For each element, whether it is `exact` correctly rounded. `tolerance` is the error in `exact` itself."""
        radius = np.where(exact % 1 == 0, self.radius, self.coarse_radius) + tolerance
        return np.asarray((np.abs(self.values - exact) <= radius) | (self.values == exact))

    @property
    @np.errstate(all="ignore")
    def digit_count(self) -> float:
        """The most significant digits in any element. A fraction or a computed float has infinitely many."""
        magnitudes = np.abs(self.values)
        counts = np.floor(np.log10(magnitudes)) + np.log10(5 / self.coarse_radius)
        return float(np.round(np.max(counts, initial=0, where=(magnitudes > 0) & np.isfinite(magnitudes))))

    def reshape(self, shape: Shape) -> ParsedAnswer:
        values, radius, coarse_radius = (array.reshape(shape) for array in self[:3])
        return ParsedAnswer(values, radius, coarse_radius, self.has_explicit_digits)


def parse_answer(answer: Any, shape: Shape) -> list[ParsedAnswer]:
    """The interpretations of `answer`: those of the expected `shape`, if there are any. "1,234" has two.

    >>> [[float(parsed.values) for parsed in parse_answer(text, ())] for text in ("−3/4", "0,75", "1,234")]
    [[-0.75], [0.75], [1.234, 1234.0]]
    """
    if not isinstance(answer, str):
        parsed = _parse_array(answer)
        return [parsed.reshape(shape) if parsed.values.size == 1 == math.prod(shape) else parsed]
    if len(answer) > MAX_TEXT_LENGTH:
        raise AnswerParseError(f"The answer is longer than {MAX_TEXT_LENGTH:,} characters. Pass an array instead.")
    if shape == () and _DECIMAL.fullmatch(answer):  # nearly every answer of a class, and ten times as fast
        value, radius, coarse_radius = np.array(_parse_number(answer))
        return [ParsedAnswer(value, radius, max(radius, coarse_radius), has_explicit_digits=True)]
    text = _normalize_text(answer)
    variants = [  # a comma may separate elements, be a decimal point, or group thousands
        text,
        _DECIMAL_COMMA.sub(".", text),
        _DECIMAL_COMMA.sub(".", _GROUPED_THOUSANDS.sub(_remove_separators, text)),
        _MIXED_FRACTION.sub(_make_improper_fraction, text),
    ]
    candidates = [parsed for variant in dict.fromkeys(variants) for parsed in _parse_text(variant, shape)]
    if not candidates:
        raise AnswerParseError(f"{answer!r:.60} could not be read as a number. Write it like −4, 0.75, 3/4 or 7.5e-1.")
    return [parsed for parsed in candidates if parsed.values.shape == shape] or candidates[:1]


def _normalize_text(text: str) -> str:
    """Convert `text` to ASCII notation, and keep only the last side of an equation such as `−4 × 1 = −4`."""
    text = re.sub("[⁺⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
    text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text)  # so that 1½ does not become 11/2
    text = re.split("[=≈~]", unicodedata.normalize("NFKC", text))[-1].translate(_SIGNS).lower()
    text = re.sub(r"[^\S\n]+", " ", text.replace("∞", "inf")).strip("\n '\"`$").removesuffix(".")
    text = re.sub(r" ?[*x] ?10 ?(?:\^|\*\*) ?[({]?([+-]?\d+)[)}]?", r"e\1", text)
    text = re.sub(r"\(([+-]?[\d.]+)\)(?= ?/)|(?<=/) ?\(([+-]?[\d.]+)\)", r"\1\2", text)
    return re.sub(r"(?<=[/+-]) | (?=/)", "", re.sub(r"^(?:np\.)?(?:array|tensor)", "", text))


def _remove_separators(match: re.Match[str]) -> str:
    is_decimal_point = match[1] == "." and not match.string.startswith(",", match.end())  # 1.234 is never 1234
    return match[0] if is_decimal_point else match[0].replace(match[1], "")


def _make_improper_fraction(match: re.Match[str]) -> str:
    integer, numerator, denominator = map(int, match.groups())
    return f"{integer * denominator + numerator}/{denominator}" if numerator < denominator else match[0]


def _parse_text(text: str, shape: Shape) -> Iterator[ParsedAnswer]:
    """Yield the numbers in `text`, if it holds nothing else. A row ends at a bracket, a semicolon or a newline."""
    rows = [tokens for row in re.split(r"[\])\n;]", text) if (tokens := re.findall(r"[^\s,\[(]+", row))]
    try:
        table = [list(map(_parse_number, row)) for row in rows]
    except AnswerParseError:
        return
    if len(set(map(len, table))) == 1:
        parsed = _make_answer(np.array(table), has_explicit_digits=True)
        is_flat = 1 in parsed.values.shape and (len(shape) != 2 or "[[" not in text)
        if parsed.values.size == math.prod(shape) and (is_flat or len(shape) > 2):
            yield parsed.reshape(shape)
        else:
            yield parsed.reshape((-1,)) if is_flat else parsed


def _parse_array(answer: Any) -> ParsedAnswer:
    try:
        array = np.asarray(unwrap_tensors(answer, []))
        if array.dtype.kind in "UO":
            rows = [[field.item() for field in parse_answer(str(item), ())[0][:3]] for item in array.flat]
            return _make_answer(np.reshape(rows, (*array.shape, 3)), has_explicit_digits=True)
    except ValueError, RecursionError:
        array = np.array(None)
    if array.dtype.kind not in "fiu":
        raise AnswerParseError("The answer is not a number, or an array of numbers with rows of one length.")
    values, is_float, is_short = array.astype(np.float64), array.dtype.kind == "f", _has_few_digits(array)
    table = np.stack([values, *[np.zeros_like(values)] * 2], -1)
    distinct_values, indices = np.unique(array[is_short], return_inverse=True)
    tokens = [str(value).removesuffix(".0") if abs(value) >= 100 else str(value) for value in distinct_values]
    table[is_short] = np.reshape([_parse_number(token, 2 if is_float else 3) for token in tokens], (-1, 3))[indices]
    if is_float and array.dtype.itemsize < 8:
        table[..., 1:] += (max(np.finfo(array.dtype).eps, 1e-5) * np.abs(values))[..., None]
    return _make_answer(table, has_explicit_digits=not is_float)


@np.errstate(all="ignore")
def _has_few_digits(array: Array) -> Array:
    """Which elements look rounded. The others were computed, and converting each of them to text would be slow."""
    values = array.astype(np.float64)
    digit_count, tolerance = (6, 1e-7) if array.dtype.itemsize == 8 else (5, 0.01)
    scaled = values * 10.0 ** (digit_count - 1 - np.floor(np.log10(np.abs(values))))
    return np.asarray(np.abs(scaled - np.round(scaled)) < tolerance)


def _parse_number(token: str, implied_digit_count: int = 3) -> tuple[float, float, float]:
    """Return (value, radius, coarse radius). A single digit is not taken as a rounding: 4 means 4.00.

    Such a number is marked by a negative coarse radius, whose magnitude is the radius of its one digit.
    """
    numerator, slash, denominator = token.partition("/")
    if slash and "/" not in denominator and (divisor := _parse_number(denominator)[0]):
        return _parse_number(numerator)[0] / divisor, 0, 0
    match = _NUMBER.fullmatch(token) if len(token) <= MAX_NUMBER_LENGTH else None
    if match is None or not (match["integer"] or match["decimals"] or token.endswith("inf")):
        raise AnswerParseError(token)
    value = float(token)
    if value == 0 or math.isinf(value):
        return value, 0, 0
    decimals = match["decimals"] or ""
    digits = (match["integer"] + decimals).lstrip("0")
    radius = float(f"0.5e{int(match['exponent'] or 0) - len(decimals)}")
    if len(digits) == 1:
        return value, radius / 10 ** (implied_digit_count - 1), -radius
    zero_count = len(digits) - len(digits.rstrip("0"))
    return value, radius, radius * 10.0**zero_count if not decimals and len(digits) - zero_count >= 2 else radius


def _make_answer(table: Array, has_explicit_digits: bool) -> ParsedAnswer:
    """`table` holds results of `_parse_number`. In an array such as [0.725, 0.004], a single digit is a rounding."""
    values, radius, coarse_radius = table[..., 0], table[..., 1], table[..., 2]
    is_single_digit, has_decimals = coarse_radius < 0, (coarse_radius > 0) & (radius < 0.5)
    if has_decimals.any():
        is_rounded_alike = is_single_digit & (-coarse_radius <= radius[has_decimals].min() * 1.001)
        radius = np.where(is_rounded_alike, -coarse_radius, radius)
    return ParsedAnswer(values, radius, np.where(is_single_digit, radius, coarse_radius), has_explicit_digits)
