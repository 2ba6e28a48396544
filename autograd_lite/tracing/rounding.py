"""The range of results that a correct method gives when its intermediate numbers are rounded.

A written number stands for the interval of values that round to it. A later answer is correct if it follows from any
of them, with the result of each operation in between either exact or rounded. Worksheets, `check_gradient`, the lessons
and the page's Predict mode all take their ranges from `Calculation`.
"""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.graph import Array, Leaf, Node, TensorBase
from autograd_lite.graph.backward import backpropagate, unbroadcast_gradient
from autograd_lite.graph.dtypes import is_float
from autograd_lite.graph.higher_order import run_rule_on_tensors
from autograd_lite.notation.style import get_style
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.tensor import wrap_array
from autograd_lite.tracing.forward_mode import make_basis_array

MAX_OPERATION_COUNT = 24  # nearest to the result; the operands beyond them are rounded once
MAX_ELEMENT_COUNT = 64  # in an array that is computed by hand
DISPLAYED_DIGIT_COUNT = 4
# By digit count. Cancellation can magnify a rounding error without limit, and the result is then incorrect.
MAX_RELATIVE_ERROR = {4: 0.5, 3: 0.05, 2: 0.05}


class Interval[T](NamedTuple):
    """A closed interval. Its ends are floats, or arrays for one interval per element."""

    low: T
    high: T


class Rounding(NamedTuple):
    """The ways in which a number may be rounded: to each count of significant digits, and to each count of decimals."""

    digit_counts: tuple[int, ...] = ()
    decimal_counts: tuple[int, ...] = ()

    @functools.lru_cache(maxsize=4096)  # noqa: B019 (the steps of a page round the same operands many times)
    def round_toward(self, value: float, upward: bool) -> float:
        """The largest of `value` and its roundings if `upward`, else the smallest. Integers are exact.

        >>> Rounding((2, 3)).round_toward(0.6826, True), Rounding((2, 3)).round_toward(0.6826, False)
        (0.683, 0.68)
        """
        if not math.isfinite(value) or value.is_integer():
            return value
        exponent = math.floor(math.log10(abs(value)))
        tie_broken = value + (1e-12 if upward else -1e-12) * abs(value)
        candidates = [round(tie_broken, count - 1 - exponent) for count in self.digit_counts]
        candidates += [round(tie_broken, count) for count in self.decimal_counts]
        return max([value, *candidates]) if upward else min([value, *candidates])


DISPLAY_ROUNDING = Rounding((DISPLAYED_DIGIT_COUNT,))


def make_leaf(value: Array | float) -> Tensor:
    """A tracked tensor that holds `value`, to start a calculation from."""
    return wrap_array(np.asarray(value, np.float64)[()], Leaf(requires_grad=True))


def record_contribution(node: Node, input_index: int, upstream: TensorBase) -> Tensor:
    """Run one backward rule on tensors, so that the graph of the result holds the rule's own operations."""
    gradient = run_rule_on_tensors(node, input_index, upstream)
    contribution = None if gradient is None else unbroadcast_gradient(gradient, node, input_index)
    assert isinstance(contribution, Tensor)
    return contribution


class Calculation:
    """The operations behind element `index` of `result`, ready to be repeated with rounded operands.

    `intervals` holds the numbers that were written down, by node. Nodes from sequence number `step_start` on belong to
    the last step. A backward pass gives the direction in which each operand raises the result, so the range is exact
    wherever the result is monotonic in its operands.

    >>> a = make_leaf(0.12)
    >>> low, high = Calculation(1 - a, intervals={a._node: Interval(0.115, 0.125)}).compute_range(Rounding())
    >>> low, high
    (0.875, 0.885)
    """

    def __init__(
        self,
        result: Tensor,
        index: tuple[int, ...] = (),
        intervals: Mapping[Node | None, Interval[Any]] | None = None,
        step_start: int = 0,
    ) -> None:
        self.index, self.intervals, self.step_start = index, intervals or {}, step_start
        self.value = float(result._array[index])
        self.root = result._node
        self.nodes = self._find_operations(self.root)
        self.directions: dict[Node, list[tuple[int, Array | float]]] = {node: [] for node in self.nodes}
        if self.nodes:
            with contextlib.suppress(Exception):  # a custom op may have no second derivative: its operands stay exact
                self._find_directions()

    def _find_operations(self, root: Node | None) -> list[Node]:
        """The small operations nearest to `root`, oldest first."""
        nodes: list[Node] = []
        queue = [root]
        for node in queue:
            if node is None or not node.inputs or node in self.intervals or node in nodes:
                continue
            if len(nodes) < MAX_OPERATION_COUNT and all(
                getattr(value, "size", 1) <= MAX_ELEMENT_COUNT for value in (node.output_value, *node.input_values)
            ):
                nodes.append(node)
                queue += node.inputs
        return sorted(nodes, key=attrgetter("sequence_number"))

    def _find_directions(self) -> None:
        """Differentiate a copy of the operations in which every float operand is tracked, data included."""
        copies: dict[Node | None, Node] = {}
        originals = {}
        for node in self.nodes:
            inputs = [
                (copies.get(input_node) or Leaf(True)) if is_float(value) else None
                for input_node, value in zip(node.inputs, node.input_values, strict=True)
            ]
            copies[node] = Node(node.op, inputs, node.input_values, node.options, node.output_value)
            originals[copies[node]] = node

        def store_direction(copy: Node, input_index: int, _: Any, __: Any, contribution: Array, ___: Any) -> None:
            direction = contribution if contribution.shape else float(contribution)  # a float compares faster
            self.directions[originals[copy]].append((input_index, direction))

        root = self.nodes[-1]
        backpropagate({copies[root]: make_basis_array(self.index, root.output_value)}, on_edge=store_direction)

    def compute_range(self, rounding: Rounding, step_rounding: Rounding | None = None) -> Interval[float]:
        """The minimum and maximum result. `step_rounding` replaces `rounding` for the operands of the last step."""
        if self.root in self.intervals:  # a rule such as that of a sum returns its operand
            return Interval(*(float(np.asarray(end)[self.index]) for end in self.intervals[self.root]))
        results = [self.value]
        for sign in (-1, 1) if self.nodes else ():
            with contextlib.suppress(Exception):  # outside its domain, a custom op may raise anything
                results.append(self._compute_extreme(sign, rounding, step_rounding or rounding))
        results = [result for result in results if math.isfinite(result)] or [self.value]
        return Interval(min(results), max(results))

    @np.errstate(all="ignore")
    def _compute_extreme(self, sign: int, rounding: Rounding, step_rounding: Rounding) -> float:
        results: dict[Node | None, Array] = {}
        for node, directions in self.directions.items():
            operands = list(node.input_values)
            for input_index, direction in directions:
                input_node, upward = node.inputs[input_index], sign * direction > 0
                operand = results.get(input_node, operands[input_index])
                if input_node in self.intervals:
                    low, high = self.intervals[input_node]
                    operands[input_index] = np.where(upward, high, low)[()]
                elif input_node is None or input_node.op is None:  # an input is used as it is displayed
                    operands[input_index] = _round_operand(operand, upward, DISPLAY_ROUNDING)
                else:
                    enters_step = input_node.sequence_number < self.step_start <= node.sequence_number
                    operands[input_index] = _round_operand(operand, upward, step_rounding if enters_step else rounding)
            assert node.op is not None
            results[node] = node.op.forward(*operands, **node.options)
        return float(np.asarray(results[self.nodes[-1]])[self.index])

    def compute_ranges_by_digit_count(self) -> dict[int, Interval[float]]:
        """The range for a calculation to 4, 3 or 2 significant digits. Each contains the one before.

        Two digits apply only to the operands of the last step. Over several steps, they would allow almost anything.
        """
        ranges, low, high = {}, self.value, self.value
        for digit_count, max_relative_error in MAX_RELATIVE_ERROR.items():
            interval = self.compute_range(Rounding((max(digit_count, 3),)), Rounding((digit_count,)))
            max_error = max_relative_error * abs(self.value)
            low = min(low, max(interval.low, self.value - max_error))
            high = max(high, min(interval.high, self.value + max_error))
            ranges[digit_count] = Interval(low, high)
        return ranges


def estimate_ranges(value: float, factors: Sequence[tuple[float, float]]) -> dict[int, Interval[float]]:
    """The ranges of `value`, to first order, when each operand is rounded. `factors` has each with its derivative.

    >>> estimate_ranges(1.5, [(0.75, 2)])[2]
    Interval(low=1.49, high=1.51)
    """
    error = sum(
        abs(float(derivative)) * 10.0 ** math.floor(math.log10(abs(operand)))
        for operand, derivative in factors
        if derivative and math.isfinite(operand * derivative) and operand % 1
    )
    # A result may always follow from the numbers as they are displayed.
    max_displayed_error = MAX_RELATIVE_ERROR[DISPLAYED_DIGIT_COUNT] * abs(value)
    ranges, radius = {}, min(5 * error / 10 ** get_style().digits, max_displayed_error)
    for digit_count, max_relative_error in MAX_RELATIVE_ERROR.items():
        radius = max(radius, min(5 * error / 10**digit_count, max_relative_error * abs(value)))
        ranges[digit_count] = Interval(value - radius, value + radius)
    return ranges


def _round_operand(operand: Array, upward: Array | bool, rounding: Rounding) -> Array | np.float64:
    if not operand.shape:
        return np.float64(rounding.round_toward(float(operand), bool(upward)))
    elements = map(rounding.round_toward, operand.ravel().tolist(), np.ravel(upward).tolist())
    return np.array(list(elements)).reshape(operand.shape)
