"""How a picture or a trace displays numbers and names.

The style in effect is a context variable, so that the many functions that print a number need no parameter for it.
"""

import contextlib
import numbers
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal, get_args

DEFAULT_DIGITS = 4  # significant digits of a computed number
MAX_DIGITS = 12  # as on a calculator

type Notation = Literal["textbook", "code"]

NOTATIONS: tuple[str, ...] = get_args(Notation.__value__)


@dataclass(frozen=True, slots=True)
class Style:
    """The display options of `al.draw` and `al.trace`."""

    digits: int = DEFAULT_DIGITS
    shows_numbers: bool = True
    notation: Notation = "textbook"

    def __post_init__(self) -> None:
        is_integer = isinstance(self.digits, numbers.Integral) and not isinstance(self.digits, bool)
        if not (is_integer and 1 <= self.digits <= MAX_DIGITS):
            raise ValueError(
                f"digits={self.digits!r} is not a count of significant digits. Pass an integer from 1 to {MAX_DIGITS}."
            )
        if self.shows_numbers not in (True, False):
            raise ValueError(f"show_numbers={self.shows_numbers!r} is not a flag. Pass True or False.")
        if self.notation not in NOTATIONS:
            raise ValueError(f"notation={self.notation!r} is unknown. Pass 'textbook' or 'code'.")


DEFAULT_STYLE = Style()
CODE_STYLE = Style(notation="code")  # for text that refers to the user's code, or that is stored

_current_style = ContextVar("style", default=DEFAULT_STYLE)
get_style = _current_style.get


@contextlib.contextmanager
def use_style(style: Style) -> Iterator[None]:
    """Within this block, a number that is printed with no explicit digit count follows `style`."""
    with _current_style.set(style):
        yield
