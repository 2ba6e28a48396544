"""Kinks that a graph is evaluated exactly on, and the true derivative where they cancel.

At a kink each op's rule picks one derivative by convention. The chain rule does not hold for those: relu(x) − relu(−x)
is x, yet its backward pass gives 0 at x = 0. At a nearby point, no convention is needed.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node, Shape, Trait, has_trait, sort_topologically
from autograd_lite.graph.backward import backpropagate, run_rule_on_arrays
from autograd_lite.mistakes.replay import Replay
from autograd_lite.tracing.forward_mode import is_differentiable_edge, make_basis_array
from autograd_lite.tutor.finite_differences import suppress_nonfinite_warnings

DIRECTION_COUNT = 4  # random directions, each tried with both signs
MAX_VERIFIED_ELEMENT_COUNT = 64  # each costs two passes
MIN_GAP_RATIO = 100  # of the gap to backward's gradient, to the spread of the nearby gradients


class TrueGradient(NamedTuple):
    value: Array
    tolerance: Array
    kinks: list[Node]


def _get_step_size(value: Array) -> float:
    """A relative step that survives roundoff, and is too short for curvature to matter."""
    return float(np.finfo(value.dtype).eps ** (2 / 3))


def _draw_direction(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.uniform(0.5, 1, shape) * rng.choice([-1, 1], shape)


def _copy_perturbed(nodes: list[Node], directions: Mapping[Node | None, Array]) -> dict[Node | None, Node]:
    """Recompute `nodes` (oldest first), with the value of each node of `directions` perturbed in that direction."""
    copies: dict[Node | None, Node] = {}
    for node in nodes:
        if node.op is None or node in directions:
            continue
        values = list(node.input_values)
        for input_index, (input_node, value) in enumerate(zip(node.inputs, node.input_values, strict=True)):
            if input_node in copies:
                values[input_index] = copies[input_node].output_value
            elif input_node in directions:
                step = _get_step_size(value) * np.where(value == 0, 1, np.abs(value))
                values[input_index] = (value + step * directions[input_node]).astype(value.dtype)[()]
        inputs = [input_node if input_node in directions else copies.get(input_node) for input_node in node.inputs]
        output = node.op.forward(*values, **node.options)
        copies[node] = Node(node.op, inputs, tuple(values), node.options, output)
    return copies


@suppress_nonfinite_warnings()
def find_kinks(roots: list[Node], shapes: Mapping[Node | None, Shape]) -> list[Node]:
    """The ancestors of `roots` whose derivative jumps when the nodes in `shapes` pass through their present values."""
    nodes = [node for node in sort_topologically(roots) if node.requires_grad]
    rng = np.random.default_rng(0)
    directions = {node: _draw_direction(rng, shape) for node, shape in shapes.items()}
    try:
        above = _copy_perturbed(nodes, directions)
        below = _copy_perturbed(nodes, {node: -direction for node, direction in directions.items()})
    except ValueError:  # outside an op's domain
        return []
    return [node for node in nodes if node in below and _has_derivative_jump(below[node], above[node])]


def _has_derivative_jump(below: Node, above: Node) -> bool:
    upstream = np.random.default_rng(0).uniform(1, 2, below.output_value.shape).astype(below.output_value.dtype)[()]
    tolerance = np.sqrt(_get_step_size(below.output_value))
    for input_index in range(len(below.inputs)):
        if is_differentiable_edge(below, input_index):
            left, right = (run_rule_on_arrays(copy, input_index, upstream) for copy in (below, above))
            if not np.allclose(left, right, rtol=tolerance, atol=tolerance, equal_nan=True):
                return True
    return False


def _compute_nearby_gradient(replay: Replay, direction: Array) -> Array:
    """The gradient a short step away from the point; NaN if that is outside an op's domain."""
    nodes = sorted(replay.path_nodes, key=lambda node: node.sequence_number)
    try:
        copies = _copy_perturbed(nodes, {replay.target: direction})
    except Exception:  # a custom op may raise anything there
        return np.full(replay.gradient.shape, np.nan)
    gradients = backpropagate(
        {copies[replay.root]: replay.seed},
        lambda node, input_index, g: None if node is replay.target else run_rule_on_arrays(node, input_index, g),
    )
    return np.asarray(gradients.get(replay.target, np.nan), np.float64)


@suppress_nonfinite_warnings()
def find_true_gradient(replay: Replay) -> TrueGradient | None:
    """The gradient, if it differs from the backward pass's in an element that has one limit from every direction."""
    if all(has_trait(edge.node, Trait.LINEAR | Trait.PRODUCT) for edge in replay.edges):  # which have no kinks
        return None
    rng, shape, samples = np.random.default_rng(0), replay.gradient.shape, []
    min_gap = np.sqrt(_get_step_size(replay.target_value)) * np.abs(replay.gradient)
    for _ in range(DIRECTION_COUNT):
        direction = _draw_direction(rng, shape)
        for sign in -1, 1:
            samples.append(_compute_nearby_gradient(replay, sign * direction))
            limit: Array = np.mean(samples, axis=0)
            spread = np.ptp(samples, axis=0)
            gap = np.abs(limit - replay.gradient)
            differs = np.array(gap > MIN_GAP_RATIO * spread + min_gap)
            if not differs.any():
                return None
    differs &= gap > replay.roundoff
    if np.max(spread) * MIN_GAP_RATIO > np.max(gap * differs):
        # Some kink does not cancel. Random directions can miss an element's part in it, as in a maximum of many ties.
        for count, index in enumerate(map(tuple, np.argwhere(differs).tolist())):
            if count == MAX_VERIFIED_ELEMENT_COUNT:
                return None
            sides = [_compute_nearby_gradient(replay, sign * make_basis_array(index, limit))[index] for sign in (-1, 1)]
            differs[index] = all(abs(side - limit[index]) * MIN_GAP_RATIO < gap[index] for side in sides)
    if not differs.any() or not (kinks := find_kinks([replay.root], {replay.target: shape})):
        return None
    return TrueGradient(np.where(differs, limit, replay.gradient), replay.roundoff + differs * spread, kinks)
