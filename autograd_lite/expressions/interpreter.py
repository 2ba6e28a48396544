"""An expression as a function on tensors.

>>> program = parse("q = x + y; f = qz", names=["x", "y", "z"])
>>> program(x=al.variable(-2), y=al.variable(5), z=al.variable(-4))
tensor(-12., grad_fn=<MulBackward0>, name='f')
"""

import inspect
import itertools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.expressions import syntax_tree as ast
from autograd_lite.expressions.lexer import ExpressionError, Token, is_separate_number, normalize_name, tokenize
from autograd_lite.expressions.parser import Parser, find_first_name
from autograd_lite.expressions.syntax_tree import SyntaxNode, iterate_postorder
from autograd_lite.graph import Array, Operand, get_array, is_tracked
from autograd_lite.ops import arithmetic, linalg, shapes
from autograd_lite.tensor.creation import variable
from autograd_lite.tensor.tensor import Tensor, wrap_array

MAX_AXIS_LENGTH = 1_000
MAX_ELEMENT_COUNT = 2_000_000  # of all results together


class Value(NamedTuple):
    """The value of a syntax node. A vector has one axis, so only `is_row` distinguishes xᵀy from xyᵀ."""

    data: Any  # a tensor, or a constant: an array or a Python scalar
    is_row: bool = False


class Program:
    """A parsed expression. Call it with a tensor for each of its `inputs`."""

    def __init__(self, statements: list[SyntaxNode]) -> None:
        self.statements = statements
        first_occurrences: dict[str, SyntaxNode] = {}
        for node in iterate_postorder(statements):
            if isinstance(node, ast.Name | ast.Assignment):
                first_occurrences.setdefault(normalize_name(node.token.text), node)
        self.names = set(first_occurrences)
        self.inputs = [_format_name(node.token) for node in first_occurrences.values() if isinstance(node, ast.Name)]

    @property
    def __signature__(self) -> inspect.Signature:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(normalize_name(name), kind) for name in self.inputs])

    def __call__(self, /, *args: Operand, **kwargs: Operand) -> Tensor:
        return self.evaluate(dict(zip(self.inputs, args, strict=False)) | kwargs)[0]

    def evaluate(self, inputs: Mapping[str, Operand]) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the result, and every named tensor by its normalized name. An unnamed result is named f."""
        scope = {normalize_name(name): Value(data) for name, data in inputs.items()}
        result = _evaluate_statements(self.statements, scope).data
        if not isinstance(self.statements[-1], ast.Assignment):
            result = _assign_name(result, next((name for name in "fLJ" if name not in scope), "result"))
        return result, {name: value.data for name, value in scope.items()}


def parse(text: str, names: Iterable[str] = (), strict: bool = False) -> Program:
    """Parse an expression, or assignments separated by `;`.

    `names` are the known inputs, so that `xy` can be x·y. If `strict`, any other input is an error.

    >>> parse("ln x₁ + x₁·x₂ − sin x₂").inputs
    ['x₁', 'x₂']
    """
    return Program(Parser(tokenize(text), names, strict).parse_statements())


def parse_value(text: str) -> Array:
    """Parse a number, vector or matrix.

    >>> parse_value("[1/2 −4]").tolist()
    [0.5, -4.0]
    """
    return _evaluate_constant(tokenize(text))


def parse_values(text: str) -> dict[str, Array]:
    """Parse `name=value` pairs, separated by spaces, commas or semicolons.

    >>> {name: value.tolist() for name, value in parse_values("x = -2, w=[1, 2]").items()}
    {'x': -2.0, 'w': [1.0, 2.0]}
    """
    tokens = tokenize(text)
    starts = [index for index, token in enumerate(tokens[:-1]) if (token.kind, tokens[index + 1].kind) == ("word", "=")]
    if tokens[0].kind != "end" and starts[:1] != [0]:
        raise ExpressionError(tokens[0], "write a value as x=2. If this is part of the expression, put that in quotes.")
    values: dict[str, Array] = {}
    normalized_names = set()
    for start, stop in itertools.pairwise([*starts, len(tokens) - 1]):
        name, value_tokens = tokens[start], tokens[start + 2 : stop]
        if normalize_name(name.text) in normalized_names:
            raise ExpressionError(name, f"{name.text} is given twice.")
        normalized_names.add(normalize_name(name.text))
        if value_tokens and value_tokens[-1].kind in (",", ";"):
            value_tokens.pop()
        values[_format_name(name)] = _evaluate_constant([*value_tokens, tokens[stop]._replace(kind="end", text="")])
    return values


def _format_name(name: Token) -> str:
    return unicodedata.normalize("NFC", name.text).replace("{", "").replace("}", "")


def _evaluate_constant(tokens: list[Token]) -> Array:
    for previous, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        # Outside brackets, `x=1 -2` is more likely a vector or a missing name than a difference.
        if token.kind == "-" and is_separate_number(previous, token, following):
            raise ExpressionError(token, "is this a second number? Write a vector as [1, -2].")
    parser = Parser(tokens, (), strict=False)
    tree = parser.parse_sum()
    if name := find_first_name(tree):
        raise ExpressionError(name.token, "a value is a number such as -4 or 1/2, or a list such as [1, 2].")
    if parser.peek_token().kind != "end":
        raise parser.make_unexpected_token_error()
    return np.asarray(_evaluate_statements([tree], {}).data, dtype=float)


def _assign_name(data: Operand, name: str) -> Tensor:
    """`x = 2` creates an input. `f = x` creates a copy, so that x keeps its name."""
    if not isinstance(data, Tensor):
        return variable(data, name)
    return (data.clone() if data.name or data.is_leaf else data).named(name)


@np.errstate(all="ignore")  # _evaluate_operation reports a result that is not finite
def _evaluate_statements(statements: list[SyntaxNode], scope: dict[str, Value]) -> Value:
    """Return the value of the last statement. Assignments are added to `scope`."""
    stack: list[Value] = []
    element_count = 0
    for node in iterate_postorder(statements):
        operands = [stack.pop() for _ in node.operands][::-1]
        match node:
            case ast.Number(value=number):
                value = Value(_to_python_scalar(number))
            case ast.Name(token) if normalize_name(token.text) not in scope:
                raise ExpressionError(token, f"{token.text} has no value. Give it one, as in {token.text}=2.")
            case ast.Name(token):
                value = scope[normalize_name(token.text)]
            case ast.Assignment(token):
                value = Value(_assign_name(operands[0].data, _format_name(token)), operands[0].is_row)
                scope[normalize_name(token.text)] = value
            case _:
                value = _evaluate_operation(node, operands)
                element_count += np.size(value.data)
        if element_count > MAX_ELEMENT_COUNT:
            raise ExpressionError(node.token, f"the results up to here exceed {MAX_ELEMENT_COUNT:,} elements in total.")
        stack.append(value)
    return stack[-1]


def _to_python_scalar(constant: Array | float) -> Array | float:
    """Convert a 0-d constant to an int if possible, so that x^2 is printed with 2 and not 2.0. An array stays."""
    if np.ndim(constant):
        return constant
    return int(constant) if float(constant).is_integer() and abs(float(constant)) < 2**31 else float(constant)


def _evaluate_operation(node: SyntaxNode, operands: list[Value]) -> Value:
    """Apply one operation, and report any failure at the token of `node`."""
    is_constant = not any(isinstance(operand.data, Tensor) for operand in operands)
    if is_constant:  # as float tensors, so that 9^9^9 overflows at once and 1/0 is reported like x/0
        operands = [Value(wrap_array(np.asarray(data, float)[()]), is_row) for data, is_row in operands]
    try:
        result, is_row = _apply_operation(node, operands)
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise ExpressionError(node.token, " ".join(str(error).split())) from None
    array = get_array(result)
    if not np.isfinite(array).all():
        scalars = " and ".join(f"{float(get_array(data)):g}" for data, _ in operands if not np.ndim(data))
        outcome = "not a real number" if np.isnan(array).any() else "infinite"
        raise ExpressionError(node.token, f"the result here is {outcome}{f', from {scalars}' if scalars else ''}.")
    return Value(_to_python_scalar(array) if is_constant else result, is_row and np.ndim(array) == 1)


def _apply_operation(node: SyntaxNode, operands: list[Value]) -> Value:
    arguments = [operand.data for operand in operands]
    first, has_row = arguments[0], any(operand.is_row for operand in operands)
    match node:
        case ast.Call(function=function):
            return Value(function(*arguments), has_row)
        case ast.Transpose():
            return Value(first.T if np.ndim(first) == 2 else first, not has_row)
        case ast.Subscript(index=index):
            if len(index) > np.ndim(first):
                raise ValueError(f"this has {np.ndim(first)} axes, too few for the index. For a product, write *.")
            return Value(first[index if len(index) > 1 else index[0]])
        case ast.ArrayLiteral(row_count=row_count):
            return Value(_build_array(arguments, row_count))
    assert isinstance(node, ast.Product)
    return _multiply_factors(node.operator, *operands)


def _build_array(items: list[Any], row_count: int) -> Tensor:
    if len({np.shape(item) for item in items}) > 1:
        raise ValueError("the rows of this matrix differ in length.")
    if np.ndim(items[0]) + (row_count > 1) > 1:
        raise ValueError("an array here has at most two axes. For more, use Python.")
    if max(row_count, len(items) // row_count) > MAX_AXIS_LENGTH:
        raise ValueError(f"the limit is {MAX_AXIS_LENGTH:,} elements per axis.")
    if any(map(is_tracked, items)):
        tensors = [item if isinstance(item, Tensor) else wrap_array(np.asarray(item, float)) for item in items]
        array = shapes.stack(tensors)
    else:
        array = wrap_array(np.array([get_array(item) for item in items], float))
    return array.reshape(row_count, -1) if row_count > 1 else array


def _multiply_factors(operator: str, left: Value, right: Value) -> Value:
    """Apply the product that `operator` denotes in a textbook, for operands of these shapes."""
    ndims = np.ndim(left.data), np.ndim(right.data)
    if operator != "@" and 0 in ndims:
        return Value(arithmetic.mul(left.data, right.data), left.is_row or right.is_row)
    if operator != "@" and ndims == (1, 1) and right.is_row and not left.is_row:
        return Value(linalg.outer(left.data, right.data))
    if ndims == (1, 1) and operator in ("×", "") and (right.is_row or not left.is_row):
        raise ValueError("which product of two vectors? Write a·b or a@b for the dot product, a*b for elementwise.")
    return Value(linalg.matmul(left.data, right.data), ndims == (1, 2))
