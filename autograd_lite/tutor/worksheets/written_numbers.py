"""The number in one blank of a sheet, and the values that could have been written as it."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from autograd_lite.expressions.interpreter import parse_value
from autograd_lite.tutor.number_parsing import MAX_NUMBER_LENGTH, AnswerParseError, parse_answer

MIN_DECIMAL_COUNT = 2  # a sheet with fewer decimals holds exact numbers, not roundings
MAX_SHORT_DIGIT_COUNT = 6  # an expression with a value this short is unfinished arithmetic, not a closed form


class WrittenNumber(NamedTuple):
    value: float
    radius: float = 0  # half a unit in its last digit
    coarse_radius: float = 0  # the same, if the trailing zeros of an integer are not significant
    is_decimal: bool = False  # as opposed to a fraction or a closed form

    def is_rounding_of(self, exact: float, decimal_count: int) -> bool:
        """Whether `exact` rounds to this number, at its own digits or at the sheet's `decimal_count`."""
        radius = self.radius if exact.is_integer() else self.coarse_radius
        if self.is_decimal:
            radius = max(radius, 0.5 * 10.0**-decimal_count)
        return abs(self.value - exact) <= radius + 1e-9 * abs(exact) + 1e-14


def count_sheet_decimals(numbers: Iterable[WrittenNumber]) -> int:
    """The most decimals in any answer. A spreadsheet or a float drops trailing zeros, so one answer cannot tell."""
    decimals = (Decimal(repr(number.value)).normalize() for number in numbers if number.is_decimal)
    count = max((-int(decimal.as_tuple().exponent) for decimal in decimals), default=0)
    return count if count >= MIN_DECIMAL_COUNT else MIN_DECIMAL_COUNT + 1


def parse_answers(answers: list[Any]) -> list[WrittenNumber]:
    """The interpretations of the answer to one blank. If it was answered more than once, the answers must agree."""
    first, *others = map(_parse_answer, answers)
    if any(other[0].value != first[0].value for other in others):
        raise AnswerParseError("There are two different answers to this blank.")
    return first


def _parse_answer(answer: Any) -> list[WrittenNumber]:
    try:
        parsed = parse_answer(answer, ())
        if parsed[0].values.shape:  # with spaces, the closed form 1/3 + 1 also parses as two numbers
            raise AnswerParseError("This blank takes one number.")
    except AnswerParseError:
        if closed_form := _parse_closed_form(answer):
            return [closed_form]
        raise
    if not all(math.isfinite(number.values) for number in parsed):
        raise AnswerParseError("This blank takes a finite number.")
    return [
        WrittenNumber(
            float(number.values),
            float(number.radius),
            float(number.coarse_radius),
            is_decimal=bool(number.radius or not number.values or not number.has_explicit_digits),
        )
        for number in parsed
    ]


def _parse_closed_form(answer: Any) -> WrittenNumber | None:
    """An exact answer that no short decimal equals, such as 1/(1+e^2). The text is parsed, never run as Python."""
    if not isinstance(answer, str) or len(text := re.split("[=≈]", answer)[-1]) > MAX_NUMBER_LENGTH:
        return None
    try:
        value = parse_value(text.strip())
    except ValueError:
        return None
    if value.shape or math.isclose(value, float(f"{value:.{MAX_SHORT_DIGIT_COUNT}g}"), rel_tol=1e-13):
        return None
    return WrittenNumber(float(value))
