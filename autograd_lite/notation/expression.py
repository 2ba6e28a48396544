"""A formula as an expression tree, which is simplified and then printed."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

import numpy as np

from autograd_lite.array_types import Array, Shape
from autograd_lite.notation.formatting import Formula


class Kind(StrEnum):
    """The type of an expression."""

    NUMBER = auto()
    SYMBOL = auto()
    ADD = auto()
    NEG = auto()
    MUL = auto()
    DIV = auto()
    POW = auto()
    SQRT = auto()
    MATMUL = auto()
    TRANSPOSE = auto()
    INDEX = auto()
    BROADCAST = auto()
    CALL = auto()


ELEMENTWISE_KINDS = {Kind.ADD, Kind.NEG, Kind.MUL, Kind.DIV, Kind.POW, Kind.SQRT}


@dataclass(frozen=True, slots=True)
class CallFormat:
    """How a call is printed: by a template with a {placeholder} for each argument, or else as name(arguments)."""

    name: str
    options: tuple[Formula, ...] = ()  # printed after the arguments: dim=1
    template: Formula | None = None
    parameters: tuple[str, ...] = ()  # the placeholders of the first arguments; any others follow the template
    is_elementwise: bool = False
    is_custom: bool = False
    is_reduction: bool = False  # a sum or a mean, which a long formula abbreviates
    is_logarithm: bool = False  # the natural one, which needs no parentheses around a constant: ln 2
    evaluate: Callable[[Sequence[Any]], Array | float] = lambda args: math.nan  # the value for scalar arguments

    def make_call(self, args: Iterable[Expression], shape: Shape = ()) -> Expression:
        return Expression(Kind.CALL, tuple(args), shape, call=self)


@dataclass(eq=False, slots=True)  # `frozen` would make it three times slower to create
class Expression:
    """A number, a symbol, or an operation on `args`. It is never modified."""

    kind: Kind
    args: tuple[Expression, ...] = ()
    shape: Shape = ()
    value: Any = None  # a number's float, or a symbol's array if it is known
    label: Formula = Formula("", "")  # a symbol's name, or the subscript of an index  # noqa: RUF009
    call: CallFormat = CallFormat("")

    @property
    def is_array(self) -> bool:
        return math.prod(self.shape) != 1

    @property
    def is_matrix(self) -> bool:
        """Whether a power or a function of this shape could be read as a matrix function."""
        return len(self.shape) > 1 and self.is_array

    @property
    def is_elementwise(self) -> bool:
        return self.kind in ELEMENTWISE_KINDS or self.call.is_elementwise

    def is_number(self, value: float) -> bool:
        return self.kind is Kind.NUMBER and self.value == value

    def get_symbols(self) -> Iterator[Expression]:
        """Yield each occurrence of a symbol in this tree."""
        if self.kind is Kind.SYMBOL:
            yield self
        for arg in self.args:
            yield from arg.get_symbols()

    def strip_broadcast(self) -> Expression:
        return self.args[0] if self.kind is Kind.BROADCAST else self

    def transpose(self) -> Expression:
        """Swap the last two axes. A vector is a column, so its transpose is a row."""
        shape = (*self.shape[:-2], *self.shape[:-3:-1]) if len(self.shape) > 1 else (1, *self.shape)
        return Expression(Kind.TRANSPOSE, (self,), shape)


def make_number(value: float) -> Expression:
    return Expression(Kind.NUMBER, value=value)


def make_symbol(label: Formula, value: Array | None = None) -> Expression:
    return Expression(Kind.SYMBOL, shape=getattr(value, "shape", ()), value=value, label=label)


def make_elementwise(kind: Kind, *args: Expression) -> Expression:
    return Expression(kind, args, broadcast_shapes(args))


def broadcast_shapes(args: Iterable[Expression]) -> Shape:
    shapes = {arg.shape for arg in args}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
