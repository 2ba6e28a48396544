"""A student's answers: the `TODO` placeholder, and comparison with the expected value."""

import dis
import inspect
from contextlib import suppress
from typing import Any

import numpy as np

from autograd_lite.graph import Array, no_grad
from autograd_lite.notation.formatting import format_number
from autograd_lite.tensor import Tensor
from autograd_lite.tutor.check_gradient import check_gradient
from autograd_lite.tutor.number_parsing import AnswerParseError, parse_answer

# Marks each value that the student must write.
TODO: Any = sentinel("TODO")


def contains_todo(answer: object) -> bool:
    """Whether a value, a list, a dict, a function or a class contains `TODO`.

    >>> def double(x):
    ...     return TODO * x
    >>> contains_todo(double), contains_todo([1, TODO]), contains_todo(lambda x: 2 * x)
    (True, True, False)
    """
    stack = [answer]
    while stack:
        item = stack.pop()
        if item is TODO:
            return True
        if isinstance(item, (list, tuple)):
            stack += item
        elif isinstance(item, dict):
            stack += item.values()
        elif inspect.isclass(item):
            stack += filter(inspect.isfunction, vars(item).values())
        elif inspect.isfunction(item):
            stack.append(item.__code__)
        elif inspect.iscode(item):
            stack += item.co_consts  # includes the code of nested functions
            stack += [TODO for instruction in dis.get_instructions(item) if instruction.argval == "TODO"]
    return False


@no_grad()
def _to_array(value: Any) -> Array:
    try:
        return np.asarray(value)
    except ValueError:  # rows of different lengths
        return np.array(value, dtype=object)


def _interpret_answer(actual: Any, expected: Array) -> Array:
    """An answer as an array. If `expected` is numeric, text such as "−3/4" is parsed as a number."""
    if isinstance(actual, str) and expected.dtype.kind in "iuf":
        with suppress(AnswerParseError):
            return parse_answer(actual, expected.shape)[0].values
    return _to_array(actual)


def format_answer(value: Any) -> str:
    """A number or an array to four digits, and anything else as Python prints it."""
    array = _to_array(value)
    if array.dtype.kind != "f" or isinstance(value, tuple):
        return str(value if isinstance(value, tuple) or array.size > 20 else array.tolist())
    return np.array2string(array, separator=", ", threshold=20, formatter={"float_kind": format_number})


def is_equivalent(actual: Any, expected: Any, rtol: float, atol: float) -> bool:
    """Compare numbers to a tolerance, and text ignoring case and surrounding whitespace."""
    expected = _to_array(expected)
    actual = _interpret_answer(actual, expected)
    if actual.shape != expected.shape:
        return False
    if actual.dtype.kind in "biuf" and expected.dtype.kind in "biuf":
        return bool(np.allclose(actual, expected, rtol, atol))
    return all(
        str(actual_element).strip().casefold() == str(expected_element).strip().casefold()
        for actual_element, expected_element in zip(actual.flat, expected.flat, strict=True)
    )


def expect(actual: Any, expected: Any, hint: str, *, rtol: float = 1e-6, atol: float = 1e-12) -> None:
    """Fail a check, with a hint and without revealing `expected`, unless `actual` agrees with it.

    >>> expect([0.1 + 0.2], [0.3], "Add them.")
    >>> expect(5, 6, "Multiply, do not add.")
    Traceback (most recent call last):
    AssertionError: Yours gives 5. Multiply, do not add.
    """
    if actual is None:
        raise AssertionError("Yours gives None. Is a `return` missing?")
    shape = _interpret_answer(actual, _to_array(expected)).shape
    if shape != np.shape(expected):
        raise AssertionError(f"Yours has shape {shape}, and should have shape {np.shape(expected)}. {hint}")
    if not is_equivalent(actual, expected, rtol, atol):
        raise AssertionError(f"Yours gives {format_answer(actual)}. {hint}")


def expect_gradient(out: Tensor, wrt: Tensor, actual: Any) -> None:
    """Fail a check, naming the mistake, unless `actual` is ∂out/∂wrt.

    >>> x = al.variable(3.0)
    >>> expect_gradient(x * x, x, 6)
    """
    verdict = check_gradient(out, wrt, actual)
    if not verdict:
        raise AssertionError(verdict.reason)
