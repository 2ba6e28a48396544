"""The syntax tree of an expression."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from autograd_lite.expressions.lexer import Token
from autograd_lite.graph import Operand


@dataclass
class SyntaxNode:
    token: Token  # where an error in this node is reported
    operands: Sequence[SyntaxNode]


@dataclass
class Number(SyntaxNode):
    value: float


class Name(SyntaxNode):
    """The value of the name `token`."""


class Assignment(SyntaxNode):
    """Gives its operand the name `token`."""


class Transpose(SyntaxNode):
    """`W.T` or `W^T`."""


@dataclass
class Call(SyntaxNode):
    function: Callable[..., Operand]  # a named function, or an elementwise operator


@dataclass
class Product(SyntaxNode):
    operator: str  # "@", "·", "×", or "" for adjacent factors. Its meaning depends on the operands' shapes.


@dataclass
class Subscript(SyntaxNode):
    index: tuple[int, ...]


@dataclass
class ArrayLiteral(SyntaxNode):
    row_count: int


def iterate_postorder(trees: Sequence[SyntaxNode]) -> Iterator[SyntaxNode]:
    """Return each node after its operands. This does not recurse, because a sum of n terms has depth n."""
    stack, nodes = list(trees), []
    while stack:
        nodes.append(stack.pop())
        stack += nodes[-1].operands
    return reversed(nodes)
