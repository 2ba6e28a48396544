"""The steps of a recording in order, and the index of the step that computes each number."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node, Operand
from autograd_lite.graph.accumulation import make_seed_gradient
from autograd_lite.notation import formatting
from autograd_lite.notation.formatting import Formula, typeset_derivative, typeset_equation
from autograd_lite.tensor.tensor import wrap_array
from autograd_lite.tracing.formulas import typeset_gradient
from autograd_lite.tracing.forward_mode import make_basis_array, propagate_tangents
from autograd_lite.tracing.hierarchy import Group
from autograd_lite.tracing.lazy_sequence import LazySequence
from autograd_lite.tracing.naming import get_sequence_number
from autograd_lite.tracing.recording import Edge, Recording, Role, Vertex, VertexLike
from autograd_lite.tracing.steps import BackwardStep, ForwardStep, SeedStep, Step, TangentStep, UpdateStep

START = -1  # the step index of an input, which is known before the first step
MAX_STEP_COUNT = 1000  # exported by default


class Mode(StrEnum):
    REVERSE = auto()
    FORWARD = auto()

    __repr__ = str.__repr__


class VertexState(NamedTuple):
    """What is known about a vertex after some step. Unless `is_complete`, `derivative` is a running total or None."""

    value: Array | None
    derivative: Array | None
    is_complete: bool


class StepSequence(LazySequence[Step]):
    """Reverse mode: the steps in `forward`, then `seed`, then those in `backward` and `updates`."""

    mode, derivative_name = Mode.REVERSE, "gradient"
    example: int | None = None  # the index of the example that the neurons view shows

    def __init__(self, recording: Recording, wrt: VertexLike | None = None, lr: float | None = None) -> None:
        recording.retain()
        self.recording, self.lr = recording, lr
        self.wrt = None if wrt is None else recording.get_target(wrt)

        is_reverse = self.mode is Mode.REVERSE
        self._edge_indices, self._parameters = self._select_backward_work() if is_reverse else ([], [])
        self._forward_start, self._seed_index = (0, recording.op_count) if is_reverse else (1, 0)
        self._backward_start = recording.op_count + 1
        self._update_start = self._backward_start + len(self._edge_indices)
        self.forward = LazySequence(range(recording.op_count), functools.cache(self._make_forward_step))
        self.backward = LazySequence(range(len(self._edge_indices)), functools.cache(self._make_backward_step))
        self.updates = LazySequence(range(len(self._parameters)), functools.cache(self._make_update_step))
        super().__init__(range(self._update_start + len(self._parameters)), self._get_step)

    def _select_backward_work(self) -> tuple[Sequence[int], list[Node]]:
        """The indices in `recording.edges` of the edges that have a step, and the parameters to update."""
        recording = self.recording
        nodes = recording.find_path_vertices(self.wrt).sorted_nodes if self.wrt else recording.nodes
        edge_indices = recording.find_use_indices(nodes) if self.wrt else range(len(recording.edges))
        return edge_indices, [] if self.lr is None else [n for n in nodes if n.op is None and n in recording.gradients]

    def _get_step(self, index: int) -> Step:
        if index >= self._update_start:
            return self.updates[index - self._update_start]
        if index >= self._backward_start:
            return self.backward[index - self._backward_start]
        return self.seed if index == self._seed_index else self.forward[index - self._forward_start]

    @functools.cached_property
    def seed(self) -> SeedStep:
        output = self.recording.output
        return SeedStep(self._seed_index, output, output.gradient_symbol, self.recording.seed)

    @functools.cached_property
    def updates_by_vertex(self) -> dict[Vertex, UpdateStep]:
        return {step.vertex: step for step in self.updates}

    def _make_forward_step(self, offset: int) -> ForwardStep:
        vertex = self.recording.get_vertex(self.recording.op_nodes[offset])
        return ForwardStep(offset, _format_phase("Forward", offset, self.forward), vertex)

    def _make_backward_step(self, offset: int) -> BackwardStep:
        edge = self.recording.get_edge_at(self._edge_indices[offset])
        phase, upstream_index = _format_phase("Backward", offset, self.backward), self.get_gradient_step(edge.output)
        assert upstream_index is not None
        return BackwardStep(self._backward_start + offset, phase, edge, upstream_index, self._seed_index)

    def _make_update_step(self, offset: int) -> UpdateStep:
        assert self.lr is not None
        vertex = self.recording.get_vertex(self._parameters[offset])
        return UpdateStep(self._update_start + offset, _format_phase("Update", offset, self.updates), vertex, self.lr)

    def abridged(self, most: int | None = MAX_STEP_COUNT) -> Iterator[Step | int]:
        """At most about `most` steps, from both ends of each phase. An integer is a count of omitted steps."""
        phases: list[Sequence[Step]] = [self.forward, self.backward, self.updates]
        phases.insert(1 if self._seed_index else 0, [self.seed])
        end_length = len(self)
        if most is not None and len(self) > most:
            end_length = max(1, most // (2 * max(1, sum(len(phase) > 1 for phase in phases))))
        for phase in phases:
            if (omitted_count := len(phase) - 2 * end_length) > 0:
                yield from phase[:end_length]
                yield omitted_count
                yield from phase[-end_length:]
            else:
                yield from phase

    def get_value_step(self, vertex: Vertex) -> int:
        """The index of the step that computes the value of `vertex`."""
        if vertex.op is None:
            return START
        offset = bisect_left(self.recording.op_nodes, vertex.sequence_number, key=get_sequence_number)
        return self._forward_start + offset

    def get_forward_range(self, group: Group) -> range:
        """The indices of the steps that compute the values of `group`."""
        return range(self._forward_start + group.start, self._forward_start + group.stop)

    def get_backward_range(self, group: Group) -> range:
        """The indices of the backward steps along the edges into the ops of `group`."""
        edge_indices = group.edge_indices if self._edge_indices else range(0)
        first, end = (bisect_left(self._edge_indices, index) for index in (edge_indices.start, edge_indices.stop))
        return range(self._backward_start + first, self._backward_start + end)

    def get_edge_step(self, edge: Edge) -> int | None:
        """The index of the step that propagates a derivative along `edge`, or None if there is none."""
        return self._find_backward_step(edge.index) if edge.carries_gradient else None

    def get_gradient_step(self, vertex: Vertex) -> int | None:
        """The index of the step that completes the derivative of `vertex`, or None if there is none."""
        if vertex.node is self.recording.root:
            return self._seed_index
        return self._find_backward_step(vertex.use_indices[-1]) if vertex.use_count else None

    def _find_backward_step(self, edge_index: int) -> int | None:
        offset = bisect_left(self._edge_indices, edge_index)
        return self._backward_start + offset if edge_index in self._edge_indices[offset : offset + 1] else None

    def get_derivative(self, vertex: Vertex) -> Array | None:
        return vertex.gradient

    def get_derivative_symbol(self, vertex: Vertex) -> Formula:
        return vertex.gradient_symbol

    def typeset_derivative_equation(self, vertex: Vertex) -> Formula:
        """The derivative of `vertex`, with the sum that gives it."""
        return typeset_gradient(vertex)

    def get_state(self, vertex: Vertex, step_index: int) -> VertexState:
        """What is known about `vertex` after the step at `step_index`."""
        value = vertex.value if self.get_value_step(vertex) <= step_index else None
        gradient_step = self.get_gradient_step(vertex)
        if gradient_step is not None and gradient_step <= step_index:
            return VertexState(value, self.get_derivative(vertex), True)
        if gradient_step is None or step_index < self._backward_start:
            return VertexState(value, None, False)
        use_count = bisect_right(vertex.use_indices, self._edge_indices[step_index - self._backward_start])
        return VertexState(value, vertex.get_running_total(use_count) if use_count else None, False)


class ForwardStepSequence(StepSequence):
    """Forward mode: `seed`, and then the steps in `forward`, each of which computes a value and its tangent."""

    mode, derivative_name = Mode.FORWARD, "tangent"
    wrt: Vertex

    def __init__(self, recording: Recording, wrt: VertexLike | None, direction: Operand | None) -> None:
        if wrt is None:
            leaves = [node for node in recording.nodes if node.op is None and node.requires_grad]
            if len(leaves) != 1:
                raise ValueError(
                    f"mode='forward' differentiates with respect to one input, and this graph has {len(leaves)}. "
                    f"Select one, as in wrt={recording.get_vertex(leaves[0]) if leaves else 'x'}."
                )
            wrt = leaves[0]
        recording.require_linear_rules("Forward mode")
        super().__init__(recording, wrt)
        node, value = self.wrt.node, self.wrt.value
        assert node is not None
        if direction is None and value.size > 1:
            direction = make_basis_array((0,) * value.ndim, value)
        self._direction = direction = make_seed_gradient(wrap_array(value), direction)
        self.tangents = propagate_tangents(node, direction, recording.nodes)
        if np.count_nonzero(direction) == 1 and direction.sum() == 1:
            self._variable = formatting.typeset_element(
                self.wrt.symbol, np.argwhere(direction)[0].tolist(), value.shape
            )
        else:  # a directional derivative, along the line wrt + t·direction
            self._variable = recording.names.make_unique_symbol("t")

    @functools.cached_property
    def seed(self) -> SeedStep:
        return SeedStep(self._seed_index, self.wrt, self.get_derivative_symbol(self.wrt), self._direction)

    def _make_forward_step(self, offset: int) -> TangentStep:
        vertex = self.recording.get_vertex(self.recording.op_nodes[offset])
        phase = _format_phase("Forward", offset, self.forward)
        return TangentStep(self._forward_start + offset, phase, vertex, self._variable, self.tangents)

    def get_edge_step(self, edge: Edge) -> int | None:
        return self.get_value_step(edge.output) if edge.carries_gradient else None

    def get_gradient_step(self, vertex: Vertex) -> int | None:
        if vertex.role is Role.DATA:
            return None
        return self._seed_index if vertex is self.wrt else self.get_value_step(vertex)

    def get_derivative(self, vertex: Vertex) -> Array | None:
        if vertex.node is None or vertex.role is Role.DATA:
            return None
        return self.tangents[vertex.node] if vertex.node in self.tangents else np.zeros_like(vertex.value)

    def get_derivative_symbol(self, vertex: Vertex) -> Formula:
        return typeset_derivative(vertex.symbol, self._variable)

    def typeset_derivative_equation(self, vertex: Vertex) -> Formula:
        if vertex.op is None or vertex is self.wrt:
            tangent = formatting.typeset_array(self.get_derivative(vertex))
            return typeset_equation(self.get_derivative_symbol(vertex), tangent)
        return self[self.get_value_step(vertex)].lines[-1].formula


def _format_phase(name: str, offset: int, steps: Sequence[Step]) -> str:
    return f"{name} {offset + 1:,} of {len(steps):,}"
