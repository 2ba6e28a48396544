"""Substituting numbers into a formula, with enough digits that the printed line holds on a calculator.

Operands rounded to the digits of the result may give another result: to four digits, 1 − 0.9951² is 0.009776, and
not 0.009866. So each line is evaluated on its rounded operands, and they gain digits until it gives the result.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_lite.notation import formatting
from autograd_lite.notation.expression import Expression, Kind
from autograd_lite.notation.formatting import TIMES, Formula, round_number
from autograd_lite.notation.printer import find_named_constant, typeset_expression
from autograd_lite.notation.style import MAX_DIGITS, get_style

SCALAR_OPERATORS: dict[Kind, Callable[..., Any]] = {
    Kind.ADD: lambda *terms: sum(terms), Kind.MUL: lambda *factors: math.prod(factors), Kind.MATMUL: np.multiply,
    Kind.NEG: np.negative, Kind.DIV: np.divide, Kind.POW: np.power, Kind.SQRT: np.sqrt, Kind.TRANSPOSE: np.positive,
}  # fmt: skip


@np.errstate(all="ignore")
def find_digit_count(
    evaluate: Callable[[int], ArrayLike], result: ArrayLike, result_digits: int | None = None
) -> int | None:
    """The smallest `digits` for which `evaluate(digits)` prints as `result` does, or None if there is none.

    There is none where `result` is floating-point error, as in 0.1 + 0.2 − 0.3. An element of `result` that is not
    finite is not compared, because float32 overflows where a calculator does not. With numbers hidden there is none.
    """
    if not get_style().shows_numbers:
        return None
    result_digits = result_digits or get_style().digits
    expected = _round_elements(result, result_digits)
    for digits in range(result_digits, MAX_DIGITS + 1):
        actual = _round_elements(evaluate(digits), result_digits)
        matches = (a == e or not math.isfinite(e) for a, e in zip(actual, expected, strict=True))
        if len(actual) == len(expected) and all(matches):
            return digits
    return None


def _round_elements(value: ArrayLike, digits: int) -> list[float]:
    elements = [value] if isinstance(value, (float, np.floating)) else np.ravel(value).tolist()
    return [round_number(element, digits) for element in elements]


def substitute_values(expression: Expression, result: ArrayLike) -> Formula | None:
    """`expression` with each scalar's value in place of its name, or None if that would not evaluate to `result`."""
    digits = find_digit_count(lambda digits: _evaluate_expression(expression, digits), result)
    return None if digits is None else typeset_expression(expression, digits)


def typeset_product(factors: Sequence[ArrayLike], digits: int) -> Formula:
    """a × (−b) × c."""
    later_factors = [formatting.typeset_factor(factor, digits) for factor in factors[1:]]
    return formatting.join_formulas(TIMES, [formatting.typeset_number(factors[0], digits), *later_factors])


def multiply_rounded(factors: Sequence[ArrayLike], digits: int) -> float:
    """The product of scalar `factors`, each rounded to `digits` significant digits."""
    return math.prod(round_number(factor, digits) for factor in factors)


def typeset_sum_of_products(
    products: Sequence[Sequence[ArrayLike]], result: ArrayLike, omitted_count: int = 0
) -> Formula | None:
    """a × b + c × d, or None if that would not evaluate to `result`. With omitted terms it cannot be evaluated.

    >>> print(typeset_sum_of_products([(1 / 3, 3.0), (-3.0,)], -2.0))
    0.3333 × 3 − 3
    >>> print(typeset_sum_of_products([(1 / 3, 3.0)], 1.0))
    0.33333 × 3
    """
    digits = get_style().digits if get_style().shows_numbers else None
    if not omitted_count:
        digits = find_digit_count(lambda digits: sum(multiply_rounded(row, digits) for row in products), result)
    if digits is None:
        return None
    return formatting.typeset_sum([typeset_product(row, digits) for row in products], omitted_count)


def _evaluate_expression(expression: Expression, digits: int) -> Any:
    """The value of `typeset_expression(expression, digits)`, or NaN if that is not arithmetic on scalars."""
    kind, value = expression.kind, expression.value
    if expression.is_array or kind in (Kind.INDEX, Kind.BROADCAST):
        return math.nan
    if kind is Kind.NUMBER:
        constant_digits = max(digits, formatting.count_constant_digits(value))
        return value if find_named_constant(value) else round_number(value, constant_digits)
    if kind is Kind.SYMBOL:
        if value is None:
            return math.e if expression.label.text == "e" else math.nan
        return round_number(value, digits)
    args = [_evaluate_expression(arg, digits) for arg in expression.args]
    return expression.call.evaluate(args) if kind is Kind.CALL else SCALAR_OPERATORS[kind](*args)
