"""The backward pass for one gradient, recorded so that it can be run again with faults injected."""

from collections.abc import Callable, Mapping, Set
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node, find_nodes_on_paths, is_op, sort_topologically
from autograd_lite.graph.backward import backpropagate, run_rule_on_arrays, unbroadcast_gradient
from autograd_lite.ops.activations import sigmoid, tanh

type Fault = Callable[[Node, int, Any], Any]  # replaces `run_rule_on_arrays`; returning None skips the edge

MAX_SEARCH_COST = 1_000_000  # iterations of the backward loop, over all the replays of one gradient
ELEMENTS_PER_ITERATION = 2000  # arithmetic on this many elements costs about as much as one iteration


class SearchLimitError(Exception):
    """The replays have exceeded `MAX_SEARCH_COST`."""


class EdgeGradient(NamedTuple):
    """The gradients on one edge in the correct backward pass."""

    node: Node
    input_index: int
    input_node: Node
    upstream: Array
    unreduced: Array  # the rule's result, before broadcasting is undone
    contribution: Array

    @property
    def other_value(self) -> Any:
        """The other one of the op's first two operands."""
        return self.node.input_values[1 - self.input_index]


class Replay:
    """The edges of a backward pass that lie on a path from `root` to `target`.

    `selected_edges` restricts it to some of those paths, such as the one edge of a step.
    """

    def __init__(
        self,
        root: Node,
        seed: Array,
        target: Node,
        target_value: Array,
        selected_edges: Set[tuple[Node, int]] | None = None,
    ) -> None:
        self.root, self.seed, self.target, self.target_value = root, seed, target, target_value
        self.selected_edges = selected_edges
        if selected_edges is None:
            self.path_nodes = find_nodes_on_paths(sort_topologically([root], since=target.sequence_number), [target])
        else:
            self.path_nodes = {target, *(node for node, _ in selected_edges)}
        self.edges: list[EdgeGradient] = []  # from the root to the target
        self.uses: dict[Node, list[EdgeGradient]] = {}  # by input node
        self.cost = 0  # of the replays so far
        self._unit_gradients: dict[Node, Array] = {}
        self.gradient = self._get_target_gradient(backpropagate({root: seed}, self.make_runner({}), self._add_edge))
        costs = accumulate(1 + edge.unreduced.size // ELEMENTS_PER_ITERATION for edge in reversed(self.edges))
        self._costs_by_start = dict(zip((edge.node for edge in reversed(self.edges)), costs, strict=True))

    def _add_edge(self, node: Node, index: int, upstream: Array, unreduced: Array, contribution: Array, _: Any) -> None:
        input_node = node.inputs[index]
        assert input_node is not None
        self.edges.append(EdgeGradient(node, index, input_node, upstream, unreduced, contribution))
        self.uses.setdefault(input_node, []).append(self.edges[-1])

    def make_runner(self, faults: Mapping[tuple[Node, int], Fault], default: Fault = run_rule_on_arrays) -> Fault:
        """A rule runner that skips the edges off the paths, and runs `default` on those that are not in `faults`."""

        def run_rule(node: Node, input_index: int, upstream: Any) -> Any:
            is_selected = self.selected_edges is None or (node, input_index) in self.selected_edges
            if not is_selected or node.inputs[input_index] not in self.path_nodes:
                return None
            return faults.get((node, input_index), default)(node, input_index, upstream)

        return run_rule

    def _get_target_gradient(self, gradients: dict[Node, Array]) -> Array:
        gradient = gradients.get(self.target)
        return np.zeros(self.target_value.shape) if gradient is None else np.asarray(gradient, np.float64)

    def _run_from(self, start: Node, gradient: Array, faults: Mapping[tuple[Node, int], Fault]) -> Array:
        self.cost += self._costs_by_start.get(start, 1)
        if self.is_exhausted:
            raise SearchLimitError
        return self._get_target_gradient(backpropagate({start: gradient}, self.make_runner(faults)))

    @property
    def is_exhausted(self) -> bool:
        return self.cost > MAX_SEARCH_COST

    def inject_faults(self, faults: Mapping[tuple[Node, int], Fault]) -> Array:
        """The target's gradient when each (node, input index) in `faults` runs its fault instead of its rule."""
        return self._run_from(self.root, self.seed, faults)

    def inject_result(self, edge: EdgeGradient, unreduced: Array) -> Array:
        """The target's gradient when the rule of `edge` returns `unreduced`. Only the change is propagated."""
        change = unbroadcast_gradient(unreduced, edge.node, edge.input_index) - edge.contribution
        return self.gradient + self.propagate(edge.input_node, change) if change.any() else self.gradient

    def propagate(self, node: Node, gradient: Array) -> Array:
        """The target's gradient when the backward pass starts from `gradient` at `node`."""
        if node is self.target:
            return np.asarray(gradient, np.float64)
        if np.ndim(gradient):
            return self._run_from(node, gradient, {})
        if node not in self._unit_gradients:  # the pass is linear, so one run serves every scalar `gradient`
            self._unit_gradients[node] = self._run_from(node, node.output_value.dtype.type(1), {})
        return self._unit_gradients[node] * gradient

    @cached_property
    @np.errstate(all="ignore")
    def roundoff(self) -> Array:
        """A bound on the floating-point error of each element, which tells 0.1 + 0.2 − 0.3 from a true 1e-17.

        Both passes are run again with every number perturbed by a few units in the last place.
        """
        nodes = [node for node in sort_topologically([self.root]) if node.op is not None]
        dtypes = {self.target_value.dtype, *(node.output_value.dtype for node in nodes)}
        epsilon = max(float(np.finfo(dtype).eps) for dtype in dtypes)
        spread = np.zeros_like(self.gradient)
        for seed in (0, 1) if self.edges else ():
            spread = np.fmax(spread, np.abs(self._run_perturbed(nodes, 32 * epsilon, seed) - self.gradient))
        magnitudes = [np.abs(array).max(initial=0) for edge in self.edges for array in (edge.upstream, edge.unreduced)]
        spread = np.where(spread <= 1000 * epsilon * max(magnitudes, default=0), spread, 0)  # more means a kink
        return np.asarray(2 * spread + 32 * epsilon * np.abs(np.nan_to_num(self.gradient, posinf=0, neginf=0)))

    def _run_perturbed(self, nodes: list[Node], relative_size: float, seed: int) -> Array | float:
        rng = np.random.default_rng(seed)

        def perturb_value(value: Array) -> Array:  # always toward 0, so that a probability stays in [0, 1]
            return (value * (1 - relative_size * rng.random(value.shape))).astype(value.dtype)

        copies: dict[Node | None, Node] = {}
        for node in nodes:
            inputs = [copies.get(input_node, input_node) for input_node in node.inputs]
            values = [
                perturb_value(copy.output_value if copy.op else value) if copy and copy.requires_grad else value
                for copy, value in zip(inputs, node.input_values, strict=True)
            ]
            assert node.op is not None
            output = node.op.forward(*values, **node.options)
            if is_op(node, sigmoid, tanh):  # close to 1, their derivative depends on the output's last digits
                output = perturb_value(output)
            copies[node] = Node(node.op, inputs, values, node.options, output)
        gradients = backpropagate(
            {copies[self.root]: self.seed}, lambda node, index, g: run_rule_on_arrays(node, index, perturb_value(g))
        )
        return gradients.get(copies.get(self.target, self.target), 0.0)
