"""A network as units and the weights between them, for one example, whether it was written with arrays or scalars."""

import operator
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from autograd_lite.graph import Array
from autograd_lite.notation.formatting import Formula, typeset_element
from autograd_lite.tracing.layer_detection import DenseLayer, find_dense_layers
from autograd_lite.tracing.recording import Edge, Recording, Vertex, unravel_index

type Index = tuple[int, ...]


class Element(NamedTuple):
    """One number of a vertex. An input that is a Python number has no vertex."""

    symbol: Formula
    value: Array | float
    vertex: Vertex | None = None
    indices: Index = ()

    @classmethod
    def from_vertex(cls, vertex: Vertex, flat_index: int = 0) -> Element:
        index = unravel_index(flat_index, vertex.shape) if vertex.shape else ()
        return cls(typeset_element(vertex.symbol, index, vertex.shape), vertex.value[index], vertex, index)

    @property
    def gradient(self) -> Array | None:
        return None if self.vertex is None or self.vertex.gradient is None else self.vertex.gradient[self.indices]


class Unit(NamedTuple):
    """The weighted sum z and, if there is an activation, a. `members` has the ops that compute them."""

    elements: list[Element]
    members: Container[Vertex]


class Connection(NamedTuple):
    """A weight or a bias. `gradient` is on its way from the unit, and `input_gradient` on the way on to the input."""

    weight: Element
    edges: Sequence[Edge]
    gradient: Array | None
    input_edges: Sequence[Edge] = ()
    input_gradient: Array | None = None


class Layer(Protocol):
    unit_count: int
    input_count: int
    mixes_units: bool  # whether the activation of one unit depends on the z of another
    weights_heading: str
    units_heading: str

    def get_input(self, input_unit: int) -> Element: ...
    def get_unit(self, unit: int) -> Unit: ...
    def get_weight(self, unit: int, input_unit: int) -> Connection: ...
    def get_bias(self, unit: int) -> Connection | None: ...


@dataclass
class Network:
    """Column 0 holds the inputs, and column n the units of layer n."""

    layers: Sequence[Layer]
    example: int
    example_count: int
    wrt_units: dict[int, int] = field(default_factory=dict)  # by column, the unit that the highlighted element is in
    shared_parameters: Sequence[Vertex] = ()  # those whose gradient also has sources outside their layer
    omitted_ops: Sequence[Vertex] = ()


def validate_example(example: int, example_count: int) -> int:
    """`example` as a non-negative index."""
    if not hasattr(example, "__index__") or not -example_count <= example < example_count:
        raise ValueError(
            f"example={example!r} is not the index of an example, and this pass has {example_count:,}. "
            f"Pass an integer from 0 to {example_count - 1}."
        )
    return operator.index(example) % example_count


def count_dense_examples(layers: Sequence[DenseLayer]) -> int:
    return int(layers[0].input.value.size // layers[0].shape[1])


def find_dense_network(
    recording: Recording, example: int | None, wrt: Vertex | None, wrt_index: Index | None
) -> Network | None:
    """The default `example` is that of element `wrt_index` of `wrt`, or else the first."""
    if not (layers := find_dense_layers(recording)):
        return None
    example_count = count_dense_examples(layers)
    wrt_example, wrt_units = (0, {}) if wrt is None or wrt_index is None else _locate_element(layers, wrt, wrt_index)
    example = wrt_example if example is None else validate_example(example, example_count)
    drawn = {recording.output}
    for layer in layers:
        drawn |= {layer.z, layer.output, layer.input_edge.output, layer.weight_edge.input, layer.input}
    return Network(
        [_ArrayLayer(layer, example) for layer in layers],
        example,
        example_count,
        wrt_units,
        list(dict.fromkeys(vertex for layer in layers for vertex in layer.shared_parameters)),
        [vertex for vertex in recording.vertices if vertex.op and vertex not in drawn],
    )


def _locate_element(layers: list[DenseLayer], vertex: Vertex, index: Index) -> tuple[int, dict[int, int]]:
    """The example, and the unit in each column, that element `index` of `vertex` belongs to."""
    mask = np.zeros(vertex.shape, bool)
    mask[index] = True
    for column, layer in enumerate(layers, start=1):
        if vertex in (layer.input, layer.z, layer.a):
            is_input = vertex is layer.input
            example, unit = np.argwhere(layer.arrange_by_example(mask, layer.shape[is_input]))[0]
            return int(example), {column - is_input: int(unit)}
        if vertex is layer.weight:
            unit, input_unit = np.argwhere(layer.arrange_by_unit(mask))[0]
            return 0, {column - 1: int(input_unit), column: int(unit)}
        if layer.bias_edge is not None and vertex is layer.bias_edge.input:
            return 0, {column: int(mask.argmax())}
    return 0, {}


def _make_flat_indices(vertex: Vertex) -> Array:
    """An array of the shape of `vertex` whose elements are their own flat indices."""
    return np.arange(np.size(vertex.value)).reshape(vertex.shape)


class _ArrayLayer:
    """The `Layer` of one example of a dense layer."""

    def __init__(self, layer: DenseLayer, example: int) -> None:
        self.layer, self.example, self.mixes_units = layer, example, layer.mixes_units
        self.unit_count, self.input_count = layer.shape
        bias = f"\n+ bias {layer.bias_edge.input}" if layer.bias_edge else ""
        self.weights_heading = f"× weights {layer.weight}{bias}"
        self.units_heading = "weighted sum" if layer.a is None else f"sum z  |  activation a\n{layer.a.title}"

    def _get_element(self, vertex: Vertex, width: int, unit: int) -> Element:
        flat_indices = self.layer.arrange_by_example(_make_flat_indices(vertex), width)
        return Element.from_vertex(vertex, flat_indices[self.example, unit])

    def get_input(self, input_unit: int) -> Element:
        return self._get_element(self.layer.input, self.input_count, input_unit)

    def get_unit(self, unit: int) -> Unit:
        vertices = list(filter(None, [self.layer.z, self.layer.a]))
        elements = [self._get_element(vertex, self.unit_count, unit) for vertex in vertices]
        return Unit(elements, {self.layer.input_edge.output, *vertices})

    def get_weight(self, unit: int, input_unit: int) -> Connection:
        layer, input_edge, input_gradient = self.layer, self.layer.input_edge, None
        if input_edge.carries_gradient:
            index = self._get_element(input_edge.output, self.unit_count, unit).indices
            contribution = input_edge.compute_element_contribution(index)
            input_gradient = layer.arrange_by_example(contribution, self.input_count)[self.example, input_unit]
        flat_index = layer.arrange_by_unit(_make_flat_indices(layer.weight))[unit, input_unit]
        weight, z = Element.from_vertex(layer.weight, flat_index), self._get_element(layer.z, self.unit_count, unit)
        return Connection(weight, [layer.weight_edge, input_edge], z.gradient, [input_edge], input_gradient)

    def get_bias(self, unit: int) -> Connection | None:
        if (edge := self.layer.bias_edge) is None:
            return None
        gradient = None
        if edge.carries_gradient:  # that of the whole batch, which its node shows
            gradient = self.layer.arrange_by_example(edge.upstream, self.unit_count)[:, unit].sum()
        return Connection(Element.from_vertex(edge.input, unit % np.size(edge.input.value)), [edge], gradient)
