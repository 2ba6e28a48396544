"""The network of a graph of scalars, as in micrograd, read from the neurons and examples of its hierarchy."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from autograd_lite.graph import Trait, has_trait, is_op
from autograd_lite.notation.formatting import format_subscript, typeset_name
from autograd_lite.ops.arithmetic import add, mul
from autograd_lite.tracing.hierarchy import Group, GroupKind, get_hierarchy
from autograd_lite.tracing.neurons import Connection, Element, Network, Unit, validate_example
from autograd_lite.tracing.recording import Edge, Recording, Role, Vertex

MAX_SEARCHED_OP_COUNT = 20_000  # of one example


def list_examples(recording: Recording) -> list[Group]:
    """The groups of the examples or, if there is only one example, the root."""
    root = get_hierarchy(recording)
    examples, stack = [], [root]
    while stack:
        if (group := stack.pop()).kind is GroupKind.EXAMPLE:
            examples.append(group)
        elif group.kind not in (GroupKind.LAYER, GroupKind.NEURON, GroupKind.TIME_STEP):
            stack += reversed(group.children)
    return examples or [root]


def find_scalar_network(
    recording: Recording, example: int | None, wrt: Vertex | None, focus: Vertex | None
) -> Network | None:
    """The default `example` is that of the op `focus`, or else that of `wrt`, or else the first."""
    examples = list_examples(recording)
    if example is None:
        matches = (index for vertex in (focus, wrt) for index, group in enumerate(examples) if vertex in group)
        example = next(matches, 0)
    example = validate_example(example, len(examples))
    if examples[example].op_count > MAX_SEARCHED_OP_COUNT or not (layers := _chain_layers(examples[example])):
        return None
    weights = [edge.input for layer in layers for neuron in layer.neurons for edge in neuron.parameter_edges]
    shared = [weight for weight in dict.fromkeys(weights) if weight.use_count > len(examples)]
    return Network(layers, example, len(examples), _locate_vertex(layers, wrt), shared)


@dataclass
class _Neuron:
    group: Group
    vertices: list[Vertex]  # z, and a if there is an activation
    weight_edges: dict[Hashable, Edge]  # by the input that the weight multiplies: a vertex, or a position and a number
    bias_edge: Edge | None

    @property
    def parameter_edges(self) -> list[Edge]:
        return [*self.weight_edges.values(), *filter(None, [self.bias_edge])]


def _find_neurons(example: Group) -> Iterator[_Neuron]:
    stack = [example]
    while stack:
        group = stack.pop()
        if group.kind in (GroupKind.NEURON, GroupKind.LAYER) and (neuron := _parse_neuron(group)):
            yield neuron
        else:
            stack += reversed(group.children)


def _parse_neuron(group: Group) -> _Neuron | None:
    """The neuron of a group that is one sum of weighted scalars and at most one bias, with at most one activation."""
    *terms, last = members = list(group.members)
    has_activation = has_trait(last.node, Trait.ACTIVATION)
    weight_edges: dict[Hashable, Edge] = {}
    bias_edges = []
    for vertex in terms if has_activation else members:
        assert vertex.node is not None
        outside_edges = [edge for edge in vertex.inputs if edge.input not in group]
        if vertex.value.size != 1:
            return None
        if is_op(vertex.node, add) and not any(map(np.any, _list_constants(vertex))):  # sum() starts from 0
            bias_edges += outside_edges
        elif is_op(vertex.node, mul) and outside_edges == vertex.inputs and (edge := _select_weight_edge(vertex)):
            operand = vertex.recording.get_operand(vertex.node, 1 - edge.input_index)
            key = operand or (len(weight_edges), float(_list_constants(vertex)[0]))
            if weight_edges.setdefault(key, edge) is not edge:
                return None
        else:
            return None
    if not weight_edges or len(bias_edges) > 1 or len(group.outputs) > 1:
        return None
    return _Neuron(group, members[-1 - has_activation :], weight_edges, next(iter(bias_edges), None))


def _list_constants(vertex: Vertex) -> list[float]:
    assert vertex.node is not None
    indices = {edge.input_index for edge in vertex.inputs}
    return [value for index, value in enumerate(vertex.node.input_values) if index not in indices]


def _select_weight_edge(product: Vertex) -> Edge | None:
    """Where the input is a parameter too, the weight is the one that is named w, or else the first."""
    edges = [edge for edge in product.inputs if edge.input.role is Role.PARAMETER]
    return min(edges, key=lambda edge: str(edge.input)[:1] not in "wWθ", default=None)


def _chain_layers(example: Group) -> list[_ScalarLayer]:
    """The longest chain of layers in which each has the outputs of the one before as its inputs."""
    neurons_by_inputs: dict[frozenset[Hashable], list[_Neuron]] = {}
    for neuron in _find_neurons(example):
        neurons_by_inputs.setdefault(frozenset(neuron.weight_edges), []).append(neuron)
    chains: dict[frozenset[Hashable], list[_ScalarLayer]] = {}  # by their outputs
    for inputs, neurons in neurons_by_inputs.items():
        chain = chains.get(inputs, [])
        layer = _ScalarLayer(neurons, chain[-1].outputs if chain else list(neurons[0].weight_edges), len(chain) + 1)
        chains[frozenset(layer.outputs)] = [*chain, layer]
    return max(chains.values(), key=len, default=[])


def _locate_vertex(layers: list[_ScalarLayer], vertex: Vertex | None) -> dict[int, int]:
    """The unit in each column that `vertex` belongs to."""
    if vertex in layers[0].inputs:
        return {0: layers[0].inputs.index(vertex)}
    for column, layer in enumerate(layers, start=1):
        for unit, neuron in enumerate(layer.neurons):
            for input_unit, key in enumerate(layer.inputs):
                if neuron.weight_edges[key].input is vertex:
                    return {column - 1: input_unit, column: unit}
            if vertex in neuron.group or (neuron.bias_edge and neuron.bias_edge.input is vertex):
                return {column: unit}
    return {}


class _ScalarLayer:
    """The `Layer` of neurons that have the same `inputs`."""

    mixes_units = False

    def __init__(self, neurons: list[_Neuron], inputs: list[Hashable], ordinal: int) -> None:
        self.neurons, self.inputs = neurons, inputs
        self.outputs: list[Hashable] = [neuron.vertices[-1] for neuron in neurons]
        self.unit_count, self.input_count = len(neurons), len(inputs)
        self.weights_heading = "× weights" + ", + bias" * any(neuron.bias_edge for neuron in neurons)
        activations = {vertex.op.name for neuron in neurons for vertex in neuron.vertices[1:] if vertex.op}
        self.units_heading = f"layer {ordinal}" + f": {', '.join(sorted(activations))}" * bool(activations)

    def get_input(self, input_unit: int) -> Element:
        match self.inputs[input_unit]:
            case (_, float(value)):
                return Element(typeset_name(f"x{format_subscript(input_unit + 1)}"), value)
            case vertex:
                assert isinstance(vertex, Vertex)
                return Element.from_vertex(vertex)

    def get_unit(self, unit: int) -> Unit:
        neuron = self.neurons[unit]
        return Unit(list(map(Element.from_vertex, neuron.vertices)), neuron.group)

    def get_weight(self, unit: int, input_unit: int) -> Connection:
        edge = self.neurons[unit].weight_edges[self.inputs[input_unit]]
        input_edges = [other for other in edge.output.inputs if other is not edge]
        input_gradient = next((other.contribution for other in input_edges if other.carries_gradient), None)
        return Connection(Element.from_vertex(edge.input), [edge], edge.output.gradient, input_edges, input_gradient)

    def get_bias(self, unit: int) -> Connection | None:
        edge = self.neurons[unit].bias_edge
        return None if edge is None else Connection(Element.from_vertex(edge.input), [edge], edge.output.gradient)
