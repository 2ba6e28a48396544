"""Whether an answer that is not the exact gradient follows from rounded intermediate results."""

from collections.abc import Mapping

import numpy as np

from autograd_lite.graph import Array, Node, enable_grad
from autograd_lite.graph.higher_order import backpropagate_on_tensors, run_rule_on_tensors
from autograd_lite.graph.node import next_sequence_number
from autograd_lite.mistakes.replay import Replay
from autograd_lite.tensor import Tensor
from autograd_lite.tracing import rounding
from autograd_lite.tracing.rounding import Calculation, Interval, make_leaf, record_contribution
from autograd_lite.tutor.finite_differences import suppress_nonfinite_warnings
from autograd_lite.tutor.number_parsing import ParsedAnswer

MAX_DIGIT_COUNT = 6  # a longer answer was computed by a program, which does not round
MAX_TOTAL_ELEMENT_COUNT = 2000  # over all the edges of a backward pass that is worked by hand


@suppress_nonfinite_warnings()
@enable_grad()
def follows_from_rounding(
    replay: Replay, answer: ParsedAnswer, earlier_gradients: Mapping[Node, Interval[Array]]
) -> bool:
    """`earlier_gradients` holds, by node, the intervals of the answers that were accepted before this one."""
    exact = replay.gradient
    if (
        answer.values.shape != exact.shape
        or not np.isfinite(answer.values).all()
        or answer.digit_count > MAX_DIGIT_COUNT
        or exact.size > rounding.MAX_ELEMENT_COUNT
        or not 0 < sum(np.size(edge.unreduced) for edge in replay.edges) <= MAX_TOTAL_ELEMENT_COUNT
    ):
        return False
    max_error = max(rounding.MAX_RELATIVE_ERROR.values()) * np.abs(exact) + replay.roundoff
    if np.any(np.abs(answer.values - exact) > 1.001 * (max_error + answer.coarse_radius)):
        return False  # beyond any rounding, as most wrong answers are, so the calculation need not be repeated
    try:
        run_rule = replay.make_runner({}, run_rule_on_tensors)
        gradients = backpropagate_on_tensors({replay.root: make_leaf(replay.seed)}, run_rule)
        step_start = next_sequence_number()
        uses = replay.uses[replay.target]
        first, *others = (record_contribution(edge.node, edge.input_index, gradients[edge.node]) for edge in uses)
    except Exception:  # a custom rule may work on arrays only
        return False
    result: Tensor = sum(others, first)
    intervals = {
        gradients[node]._node: interval
        for node, interval in earlier_gradients.items()
        if node in gradients and node is not replay.target
    }
    digit_count = int(np.clip(answer.digit_count, 2, rounding.DISPLAYED_DIGIT_COUNT))
    is_correct = np.array(answer.is_rounding_of(exact))
    for index in map(tuple, np.argwhere(~is_correct).tolist()):
        for known_intervals in ({}, intervals) if intervals else ({},):
            calculation = Calculation(result, index, known_intervals, step_start)
            low, high = calculation.compute_ranges_by_digit_count()[digit_count]
            nearest = np.clip(answer.values, low, high)
            is_correct[index] |= answer.is_rounding_of(nearest, 1e-9 * np.abs(answer.values))[index]
        if not is_correct[index]:
            return False
    return True
