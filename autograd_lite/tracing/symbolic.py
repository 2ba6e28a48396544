"""Running a backward rule on symbolic tensors. The small graph that this records is the rule's formula."""

import contextlib
import functools
import warnings
from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import numpy as np

from autograd_lite.graph import Array, Leaf, Node, Op, TensorBase, enable_grad, is_op, mode, sort_topologically
from autograd_lite.graph.node import next_sequence_number
from autograd_lite.ops.activations import relu, sigmoid, tanh
from autograd_lite.ops.arithmetic import add, div, mul, neg, sub
from autograd_lite.tensor.tensor import wrap_array

MAX_FORMULA_NODE_COUNT = 120  # a longer rule is printed as a call of `name_backward`
# The ops that scalar networks repeat. Their rules record the same graph whatever their inputs' values are.
VALUE_INDEPENDENT_OPS = add, sub, mul, div, neg, tanh, sigmoid, relu


class Argument(Enum):
    """An argument of a rule. Its other arguments are the op's inputs, which are identified by input index."""

    UPSTREAM = auto()
    OUTPUT = auto()
    TANGENT = auto()  # in forward mode


@contextlib.contextmanager
def symbolic_mode() -> Iterator[None]:
    """Record every op, even a non-differentiable one. The real pass has already issued any warning."""
    was_symbolic, mode.is_symbolic = mode.is_symbolic, True
    try:
        with enable_grad(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        mode.is_symbolic = was_symbolic


class RuleGraph:
    """The graph that the backward rule of one input records."""

    def __init__(self, node: Node, input_index: int, upstream: Array) -> None:
        assert node.op is not None
        self.arguments: dict[Node, Argument | int] = {}  # by leaf
        self.values: dict[Node, Array] = {}
        self._first_sequence_number = next_sequence_number()
        g = self.make_symbolic_input(Argument.UPSTREAM, upstream)
        out = self.make_symbolic_input(Argument.OUTPUT, node.output_value)
        inputs = list(node.input_values)
        # Otherwise each of the n edges of a large `stack` would create n symbols, too many for any formula.
        for index in range(len(inputs)) if len(inputs) <= MAX_FORMULA_NODE_COUNT else [input_index]:
            inputs[index] = self.make_symbolic_input(index, inputs[index])
        result = None
        with contextlib.suppress(Exception), symbolic_mode():  # a custom rule that needs arrays has no formula
            result = node.op.run_rule(input_index, g, out, inputs, node.options)
        self.upstream_node: Node = g._node
        self.result = result if isinstance(result, TensorBase) and result._node is not None else None

    def make_symbolic_input(self, argument: Argument | int, value: Any) -> Any:
        """A leaf tensor that represents `argument`. A `value` that is not an array is returned unchanged."""
        if not hasattr(value, "dtype"):
            return value
        leaf = Leaf(requires_grad=True)
        self.arguments[leaf], self.values[leaf] = argument, value
        return wrap_array(value, leaf)

    def sort_nodes(self, result: TensorBase | None) -> list[Node]:
        """The nodes of this graph that `result` depends on, inputs first."""
        if result is None or result._node is None:
            return []
        return sort_topologically([result._node], since=self._first_sequence_number)

    def is_printable(self, nodes: list[Node]) -> bool:
        """Whether the sorted `nodes` use the incoming derivative, and expand to a tree that is small enough."""
        tree_sizes: dict[Node | None, int] = {}
        for node in nodes:
            tree_sizes[node] = 1 + sum(tree_sizes.get(input_node, 0) for input_node in node.inputs)
        uses_derivative = any(self.arguments.get(node) in (Argument.UPSTREAM, Argument.TANGENT) for node in nodes)
        return uses_derivative and tree_sizes[nodes[-1]] <= MAX_FORMULA_NODE_COUNT

    def is_mask(self) -> bool:
        """Whether the rule only passes or blocks each element of the gradient, as those of ReLU and max do."""
        stack = self.sort_nodes(self.result)[-1:]
        while stack:
            node = stack.pop()
            if is_op(node, add, mul, div):
                stack += filter(None, node.inputs)
            elif node.op is None or node.op.is_variadic or node.op.rules[0] is None or node.op.rules[-1] is not None:
                return False  # a masking op takes the gradient first, and a non-differentiable selector last
        return True


def get_rule_graph(node: Node, input_index: int, upstream: Array) -> RuleGraph:
    """The graph of a rule, for printing only: scalar nodes of the same op share one, which has other values."""
    if node.output_value.ndim or not is_op(node, *VALUE_INDEPENDENT_OPS):
        return RuleGraph(node, input_index, upstream)
    constants = tuple(None if hasattr(value, "dtype") else value for value in node.input_values)
    return _record_scalar_rule(node.op, input_index, constants)


@functools.lru_cache(maxsize=1024)
def _record_scalar_rule(op: Op, input_index: int, constants: tuple[float | None, ...]) -> RuleGraph:
    one: Any = np.float64(1)
    values = [one if constant is None else constant for constant in constants]
    return RuleGraph(Node(op, [None] * len(values), values, {}, one), input_index, one)
