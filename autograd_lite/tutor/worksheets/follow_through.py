"""Repeating each step of a sheet on the student's own earlier answers, each of which stands for an interval."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node, Op, sort_topologically
from autograd_lite.ops import classification_losses as losses
from autograd_lite.ops.activations import sigmoid, softplus
from autograd_lite.ops.arithmetic import div, exp, log
from autograd_lite.ops.regression_losses import mse_loss_op
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.tensor import wrap_array
from autograd_lite.tracing.rounding import Calculation, Interval, Rounding, make_leaf, record_contribution
from autograd_lite.tutor.worksheets.schema import Sheet, SheetBlank, SheetStep

type Quantity = tuple[str, bool]  # a name, and whether its gradient is meant

MAX_COMBINATION_COUNT = 16  # of the estimates that one step uses
# A local derivative such as −x/y² can be multiplied out in any order, which moves two three-digit roundings.
REORDERING_ERROR = 0.01
# A calculator has no key for these ops, so a student computes them in stages and may round each stage.
CALCULATOR_FORMS: dict[Op, Callable[..., Tensor]] = {
    sigmoid.op: lambda x: 1 / (1 + exp(-x)),
    softplus.op: lambda x: log(1 + exp(x)),
    mse_loss_op.op: lambda x, y: (x - y) ** 2,
    losses.binary_cross_entropy_op.op: lambda p, y: -(y * log(p) + (1 - y) * log(1 - p)),
    losses.binary_cross_entropy_with_logits_op.op: lambda z, y: y * log(1 + exp(-z)) + (1 - y) * log(1 + exp(z)),
}
# These ops leave the check that a probability is in [0, 1] to their public function. A student's number needs it too.
CHECKED_FORWARDS: dict[Op, Callable[..., Array]] = {
    losses.binary_cross_entropy_op.op: losses.binary_cross_entropy,
    losses.binary_cross_entropy_with_logits_op.op: losses.binary_cross_entropy_with_logits,
}


class Estimate(NamedTuple):
    """The values that a student may hold for one quantity."""

    low: float
    high: float
    is_wrong: bool = False  # whether it is a wrong answer, or follows from one


class StudentWork:
    """The estimates of each quantity so far. After a wrong answer there are several, as the error may be in copying."""

    def __init__(self, sheet: Sheet, rounding: Rounding) -> None:
        self.rounding, self.steps = rounding, {step.name: step for step in sheet.steps}
        self.key = sheet.given | {blank.variable: blank.answer for blank in sheet.questions if not blank.is_gradient}
        self.estimates = {(name, False): [Estimate(value, value)] for name, value in sheet.given.items()}
        self.estimates[sheet.steps[-1].name, True] = [Estimate(1.0, 1.0)]
        self.uses: dict[str | float, list[tuple[SheetStep, int]]] = {}
        for step in sheet.steps:
            for input_index, operand in enumerate(step.operands):
                self.uses.setdefault(operand, []).append((step, input_index))

    def get_steps(self, blank: SheetBlank) -> list[SheetStep]:
        """The step that computes a value, or the steps that a gradient comes back through."""
        if blank.is_gradient:
            return [step for step, _ in self.uses.get(blank.variable, [])]
        return [self.steps[blank.variable]]

    def get_inputs(self, blank: SheetBlank) -> dict[Quantity, list[Estimate]]:
        """The estimates that the answer to `blank` may be computed from."""
        steps = self.get_steps(blank)
        quantities = [(operand, False) for step in steps for operand in step.operands if isinstance(operand, str)]
        if blank.is_gradient:
            quantities += [(step.name, is_gradient) for step in steps for is_gradient in (False, True)]
        return {quantity: self.estimates[quantity] for quantity in quantities}

    def compute_estimates(self, blank: SheetBlank) -> Iterator[Estimate]:
        """What the correct method gives for `blank`, for each combination of the estimates of its inputs."""
        inputs = self.get_inputs(blank)
        for combination in itertools.islice(itertools.product(*inputs.values()), MAX_COMBINATION_COUNT):
            recorder = _StepRecorder(dict(zip(inputs, combination, strict=True)), self.key, self.rounding)
            if blank.is_gradient:
                results = recorder.record_gradients(self.uses.get(blank.variable, []))
            else:
                results = recorder.record_values(self.steps[blank.variable])
            with contextlib.suppress(ValueError, ArithmeticError):  # a wrong number can be outside the op's domain
                for result in results:
                    calculation = Calculation(result, intervals=recorder.intervals)
                    low, high = calculation.compute_range(self.rounding)
                    if math.isfinite(low):
                        operands = {result._node}.union(*(node.inputs for node in calculation.nodes))
                        yield Estimate(low, high, is_wrong=not operands.isdisjoint(recorder.wrong_nodes))


class _StepRecorder:
    """Records one step on tensors, with a leaf at the midpoint of each estimate."""

    def __init__(self, estimates: dict[Quantity, Estimate], key: dict[str, float], rounding: Rounding) -> None:
        self.estimates, self.key, self.rounding = estimates, key, rounding
        self.intervals: dict[Node | None, Interval[float]] = {}
        self.wrong_nodes: set[Node | None] = set()
        self.leaves = {quantity: self.add_leaf(estimate) for quantity, estimate in estimates.items()}

    def add_leaf(self, estimate: Estimate) -> Tensor:
        leaf = make_leaf(estimate.low / 2 + estimate.high / 2)
        self.set_estimate(leaf._node, estimate)
        return leaf

    def set_estimate(self, node: Node | None, estimate: Estimate) -> None:
        self.intervals[node] = Interval(estimate.low, estimate.high)
        if estimate.is_wrong:
            self.wrong_nodes.add(node)

    def get_operands(self, step: SheetStep) -> list[Tensor | float]:
        return [self.leaves[operand, False] if isinstance(operand, str) else operand for operand in step.operands]

    def make_node(self, step: SheetStep, output: Array | None = None) -> Node:
        op, operands = step.op, self.get_operands(step)
        assert op is not None
        if op in CHECKED_FORWARDS:
            op = dataclasses.replace(op, forward=CHECKED_FORWARDS[op])
        inputs = [getattr(operand, "_node", None) for operand in operands]
        values = tuple(getattr(operand, "_array", operand) for operand in operands)
        options = step.complete_options
        return Node(op, inputs, values, options, op.forward(*values, **options) if output is None else output)

    def record_values(self, step: SheetStep) -> Iterator[Tensor]:
        """The step's value, in each way that it may be computed."""
        if step.op is None:  # the key holds only its derivatives, which is enough for a rounded input
            yield make_leaf(self.key[step.name]) + sum(
                derivative * (self.leaves[name, False] - self.key[name])
                for name, derivative in zip(step.operands, step.derivatives, strict=True)
                if isinstance(name, str) and not self.estimates[name, False].is_wrong
            )
            return
        node = self.make_node(step)
        if step.op in CALCULATOR_FORMS:
            result = CALCULATOR_FORMS[step.op](*self.get_operands(step))
            if math.isclose(result.item(), node.output_value):  # not so with an option such as softplus's beta
                yield result
        yield wrap_array(np.float64(node.output_value), node)

    def record_gradients(self, uses: list[tuple[SheetStep, int]]) -> Iterator[Tensor]:
        """The sum over `uses`: first as upstream × local derivative, then in the order of each rule's own formula."""
        for record_term in (self.record_product, self.record_rule) if uses else ():
            first, *others = itertools.starmap(record_term, uses)
            yield sum(others, first)

    def record_product(self, step: SheetStep, input_index: int) -> Tensor:
        local = self.record_rule(step, input_index, make_leaf(1))
        product = self.leaves[step.name, True] * local
        nodes = sort_topologically(filter(None, [local._node]))
        operation_count = sum(node.op is not None and node not in self.intervals for node in nodes)
        if operation_count <= 2 and step.op is not None:
            return product
        error = REORDERING_ERROR
        # The rule for a denominator y divides twice, but a student rounds y², perhaps to decimals.
        if step.op is div.op and input_index == 1:
            square = self.leaves[str(step.operands[1]), False].item() ** 2
            roundings = (self.rounding.round_toward(square, upward) or square for upward in (False, True))
            error += max(abs(square / rounded - 1) for rounded in roundings)
        return product * self.add_leaf(Estimate(1 - error, 1 + error))

    def record_rule(self, step: SheetStep, input_index: int, upstream: Tensor | None = None) -> Tensor:
        upstream = self.leaves[step.name, True] if upstream is None else upstream
        if step.op is None:
            return upstream * step.derivatives[input_index]
        # A rule such as a(1 − a) reads the op's output, so the output's node stands for the student's answer.
        node = self.make_node(step, self.leaves[step.name, False]._array)
        self.set_estimate(node, self.estimates[step.name, False])
        return record_contribution(node, input_index, upstream)
