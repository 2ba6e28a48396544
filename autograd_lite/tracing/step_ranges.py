"""The results of a step that follow from rounded operands. The page's Predict mode accepts these."""

import numpy as np

from autograd_lite.graph import Array, Node
from autograd_lite.graph.node import next_sequence_number
from autograd_lite.tensor.tensor import Tensor, wrap_array
from autograd_lite.tracing.forward_mode import make_basis_array
from autograd_lite.tracing.rounding import Calculation, Interval, make_leaf, record_contribution
from autograd_lite.tracing.step_functions import suppress_op_errors
from autograd_lite.tracing.steps import BackwardStep, Step, StepKind, TangentStep, UpdateStep


class StepRanges:
    """Records the steps of a trace on tensors, in order, so that a rounding in one step propagates to the next."""

    def __init__(self) -> None:
        self.derivatives: dict[Node | None, Tensor] = {}  # each node's running total, or its tangent

    def compute_ranges(self, step: Step, index: tuple[int, ...]) -> dict[int, Interval[float]]:
        """Return the range of element `index` of the step's answer, for each count of significant digits."""
        calculation = None
        with suppress_op_errors():
            calculation = self._record_step(step, index)
        return calculation.compute_ranges_by_digit_count() if calculation else {}

    def _get_derivative(self, node: Node | None, value: Array) -> Tensor:
        """Return the recorded tensor, or a new one if steps that were not recorded contributed to `value`."""
        recorded = self.derivatives.get(node)
        if recorded is not None and np.allclose(recorded._array, value, rtol=1e-5, atol=0):
            return recorded
        return make_leaf(value).clone()  # a leaf would be rounded as a given number

    def _record_step(self, step: Step, index: tuple[int, ...]) -> Calculation | None:
        node = step.vertex.node
        if node is None or step.kind == StepKind.SEED:
            return None
        if isinstance(step, BackwardStep):
            upstream = self._get_derivative(step.edge.node, step.upstream)
            step_start = next_sequence_number()
            result = record_contribution(step.edge.node, step.edge.input_index, upstream)
            self.derivatives[node] = self.derivatives[node] + result if node in self.derivatives else result
        elif isinstance(step, UpdateStep):
            gradient = self._get_derivative(node, step.gradient)
            step_start = next_sequence_number()
            result = make_leaf(step.value) - step.lr * gradient
        elif isinstance(step, TangentStep):
            tangents = {
                edge.input_index: self._get_derivative(edge.input.node, tangent)
                for edge, tangent in step.input_tangents.items()
            }
            if not tangents:
                return None
            step_start, basis = next_sequence_number(), make_leaf(make_basis_array(index, node.output_value))
            # One element of Jt is the dot product of t with one row of J, which the backward rule gives.
            first, *others = (
                (record_contribution(node, input_index, basis) * tangent).sum()
                for input_index, tangent in tangents.items()
            )
            result, index = sum(others, first), ()
            if not node.output_value.shape:
                self.derivatives[node] = result
        else:
            step_start, result = node.sequence_number, wrap_array(node.output_value, node)
        return Calculation(result, index, step_start=step_start)
