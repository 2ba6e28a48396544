"""Finding the dense layers of a graph, however they were written: `linear`, `W @ x + b` or `x @ W.T`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from autograd_lite.graph import Array, Trait, has_trait, is_op
from autograd_lite.ops.arithmetic import add
from autograd_lite.ops.linalg import matmul
from autograd_lite.ops.reductions import mean, sum
from autograd_lite.ops.shapes import permute_op, transpose_op
from autograd_lite.tracing.recording import Edge, Recording, Role, Vertex

MAX_NODE_COUNT = 200


@dataclass
class DenseLayer:
    """z = weight · input + bias, and a = activation(z) if there is one."""

    input_edge: Edge
    weight_edge: Edge
    has_column_examples: bool  # as in W @ X
    z: Vertex
    weight: Vertex
    is_transposed: bool  # whether `weight` has a row for each input, not for each unit
    bias_edge: Edge | None = None
    a: Vertex | None = None

    @property
    def input(self) -> Vertex:
        return self.input_edge.input

    @property
    def output(self) -> Vertex:
        return self.a or self.z

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of units, and the number of inputs."""
        return self.arrange_by_unit(self.weight.value).shape

    @property
    def shared_parameters(self) -> list[Vertex]:
        """The weight and bias, if they are also used elsewhere. A single bias for several units is shared too."""
        shared = [self.weight] if self.weight.use_count > 1 else []
        bias = self.bias_edge.input if self.bias_edge else None
        if bias and bias.use_count and (bias.use_count > 1 or bias.value.size < self.shape[0]):
            shared.append(bias)
        return shared

    @cached_property
    def mixes_units(self) -> bool:
        """Whether the activation of one unit depends on the z of another, as in a softmax."""
        if self.a is None or not (edge := self.a.inputs[0]).carries_gradient:
            return False
        unit_count = self.shape[0]
        for unit in {0, unit_count - 1}:  # both ends, for a cumulative op
            upstream = np.zeros(self.a.shape, self.a.value.dtype)
            self.arrange_by_example(upstream, unit_count)[:, unit] = 1
            gradient = self.arrange_by_example(edge.run_rule(upstream), unit_count)
            if (np.abs(np.delete(gradient, unit, axis=1)) > 0).any():
                return True
        return False

    def arrange_by_unit(self, array: Array) -> Array:
        """The weights, or their gradient, with a row for each unit."""
        return np.atleast_2d(array.T if self.is_transposed else array)

    def arrange_by_example(self, array: Array, width: int) -> Array:
        """The layer's input or output, or its gradient, with a row of length `width` for each example."""
        return np.reshape(array, (width, -1)).T if self.has_column_examples else np.reshape(array, (-1, width))


def find_dense_layers(recording: Recording) -> list[DenseLayer]:
    """The longest chain of dense layers in which each output is the next input."""
    if recording.node_count > MAX_NODE_COUNT:
        return []
    consumers: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in recording.vertices}
    for vertex in recording.vertices:
        for edge in vertex.inputs:
            consumers[edge.input].append(vertex)

    chains: dict[Vertex, list[DenseLayer]] = {}  # by their last output
    for vertex in recording.vertices:
        if (layer := _match_product(vertex, chains)) is None:
            continue
        for consumer in consumers[vertex] if layer.bias_edge is None else ():
            other_edges = [edge for edge in consumer.inputs if edge.input is not vertex]
            is_addition = is_op(consumer.node, add) and len(other_edges) == 1 and consumer.shape == vertex.shape
            if is_addition and _is_bias(other_edges[0].input, layer):
                layer.z, layer.bias_edge = consumer, other_edges[0]
        if len(consumers[layer.z]) == 1 and _is_activation(consumers[layer.z][0], layer.z):
            layer.a = consumers[layer.z][0]
        chains[layer.output] = [*chains.get(layer.input, []), layer]
    return max(chains.values(), key=len, default=[])


def _match_product(vertex: Vertex, chains: dict[Vertex, list[DenseLayer]]) -> DenseLayer | None:
    """The layer that starts at `vertex`, if that is a product of weights and inputs."""
    edges = {edge.input_index: edge for edge in vertex.inputs}
    has_matrices = all(edge.input.value.ndim <= 2 and edge.input.value.size for edge in edges.values())
    if not (has_trait(vertex.node, Trait.MATRIX_PRODUCT) and has_matrices):
        return None

    def score_as_input(edge: Edge) -> tuple[bool, ...]:
        operand = edge.input
        is_vector = len(operand.shape) == 1 or (edge.input_index == 1 and operand.shape[1] == 1)
        return operand in chains, operand.role is Role.DATA, operand.name[:1] not in "wWθ", is_vector

    is_matmul = is_op(vertex.node, matmul)
    has_column_examples = is_matmul and score_as_input(edges[1]) > score_as_input(edges[0])
    input_edge, weight_edge = (edges[1], edges[0]) if has_column_examples else (edges[0], edges[1])
    weight, is_transposed = weight_edge.input, is_matmul and not has_column_examples
    if is_op(weight.node, transpose_op, permute_op):
        original = weight.inputs[0].input
        if np.array_equal(original.value.T, weight.value, equal_nan=True):
            weight, is_transposed = original, not is_transposed
    return DenseLayer(input_edge, weight_edge, has_column_examples, vertex, weight, is_transposed, edges.get(2))


def _is_bias(vertex: Vertex, layer: DenseLayer) -> bool:
    """Whether `vertex` is a leaf with one element for each unit, or one for all units."""
    unit_count = layer.shape[0]
    shape = (unit_count, 1) if layer.has_column_examples and len(layer.z.shape) == 2 else (unit_count,)
    return vertex.op is None and (vertex.value.size == 1 or vertex.shape in (shape, (1, *shape)))


def _is_activation(vertex: Vertex, z: Vertex) -> bool:
    """Whether `vertex` is a function of `z` alone with the same shape, which includes softmax and custom ops."""
    is_identity = has_trait(vertex.node, Trait.SHAPE_ONLY) or is_op(vertex.node, sum, mean)
    return len(vertex.inputs) == 1 and vertex.shape == z.shape and not is_identity
