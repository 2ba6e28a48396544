"""Labels for the indices of an axis, such as tokens, and the axes of other tensors that they also apply to.

Two axes are linked if an op maps slice i of one to slice i of the other. That is read from the backward rule: scaling
the slices of the upstream gradient along one axis then scales those of the result along the other.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from autograd_lite.graph import Array, Shape, TensorBase, Trait, get_array, has_trait, is_op
from autograd_lite.graph.origins import find_originals
from autograd_lite.notation.escaping import escape_control_characters
from autograd_lite.notation.formatting import format_shape
from autograd_lite.ops.indexing import select
from autograd_lite.ops.linalg import matmul
from autograd_lite.ops.softmax import log_softmax, softmax
from autograd_lite.tracing.forward_mode import compute_contribution
from autograd_lite.tracing.recording import Edge, Recording, Role, Vertex

MAX_LABEL_LENGTH = 40  # characters
MAX_LISTED_AXIS_COUNT = 3  # in an error message

type Axis = tuple[Vertex, int]
type LabelList = Sequence[Any] | Array | TensorBase  # one label for each index, or one such list for each example
type LabelsLike = LabelList | Mapping[Any, LabelList]


class AxisLabels(NamedTuple):
    """The labels of one axis. `rows` has one list for each index along `batch_axis`, or a single list for all."""

    rows: list[list[str]]
    batch_axis: int | None = None

    def get_texts(self, slice_index: Sequence[int]) -> list[str] | None:
        """The labels in the slice at `slice_index`, or None if that slice contains several examples."""
        if self.batch_axis is None:
            return self.rows[0]
        return self.rows[slice_index[self.batch_axis]] if self.batch_axis < len(slice_index) else None


# By vertex id, since a vertex would keep its recording alive.
_labels: WeakKeyDictionary[Recording, dict[str, dict[int, AxisLabels]]] = WeakKeyDictionary()


def get_axis_labels(vertex: Vertex) -> dict[int, AxisLabels]:
    """The labels of the value of `vertex` and of its derivative, by axis."""
    return _labels.get(vertex.recording, {}).get(vertex.id, {})


def set_axis_labels(recording: Recording, labels: LabelsLike | None) -> None:
    """Label the axes that `labels` selects, and every axis that is linked to one of them.

    >>> from autograd_lite.tracing import record_pass
    >>> X = al.variable(al.ones(2, 3))
    >>> S = X @ X.T
    >>> recording = record_pass(S.sum())
    >>> set_axis_labels(recording, ["a", "cat"])
    >>> {axis: labels.get_texts(()) for axis, labels in get_axis_labels(recording.get_vertex(S)).items()}
    {0: ['a', 'cat'], 1: ['a', 'cat']}
    """
    if labels is None:
        return
    items = labels.items() if isinstance(labels, Mapping) else [(None, labels)]
    requests = [(key, _parse_labels(texts)) for key, texts in items]
    links = AxisLinks(recording, {length for _, rows in requests for length in (len(rows), len(rows[0]))})
    selections = [(_select_axis(links, key, rows), rows) for key, rows in requests]
    labels_by_id: dict[str, dict[int, AxisLabels]] = {}
    for axis, rows in selections:
        linked_axes = links.find_linked_axes(axis)
        if any(other in linked_axes and other_rows != rows for other, other_rows in selections):
            linked_axes = {axis: None}  # as in X + Y, where neither list is true of the sum
        batch_axes = links.find_linked_axes((axis[0], axis[1] - 1)) if len(rows) > 1 else {}
        for vertex, index in linked_axes:
            batch_axis = next((other for other in range(index) if (vertex, other) in batch_axes), None)
            if len(rows) == 1 or batch_axis is not None:
                labels_by_id.setdefault(vertex.id, {})[index] = AxisLabels(rows, batch_axis)
    _labels[recording] = labels_by_id


def _parse_labels(labels: LabelList) -> list[list[str]]:
    texts = np.array(get_array(labels) if isinstance(labels, TensorBase) else labels, object)
    is_ragged = any(isinstance(text, (list, tuple, np.ndarray)) for text in texts.flat)
    if texts.ndim not in (1, 2) or not texts.size or is_ragged:
        raise ValueError(
            f"labels={labels!r:.80} is not a list of labels, or one list of the same length for each example. "
            'Write labels=["the", "cat"], or labels={X: ["the", "cat"]} to select a tensor.'
        )
    return [[escape_control_characters(str(text))[:MAX_LABEL_LENGTH] for text in row] for row in np.atleast_2d(texts)]


def _select_axis(links: AxisLinks, key: Any, rows: list[list[str]]) -> Axis:
    """The axis that `key` selects. It is None, a tensor or its name, or a pair of that and an axis."""
    shape = (len(rows), len(rows[0]))[len(rows) == 1 :]
    subject = f"labels has {format_shape(shape)} items"

    def find_matches(vertex: Vertex, axes: Sequence[int]) -> list[Axis]:
        return [(vertex, axis) for axis in axes if vertex.shape[: axis + 1][-len(shape) :] == shape]

    if key is not None:
        tensor, axis = key if isinstance(key, tuple) else (key, None)
        vertex, ndim = _find_tensor(links.recording, tensor)
        if axis is not None and axis not in range(-ndim, ndim):
            raise ValueError(f"labels selects axis {axis!r} of {vertex}, which has {ndim} axes. Count them from 0.")
        if matches := find_matches(vertex, range(ndim) if axis is None else [axis % ndim]):
            return matches[0]
        raise ValueError(f"{subject} for {vertex}, whose shape is {vertex.shape[:ndim]}. Give one for each index.")
    candidates, parameter_axes, visited = list[Axis](), list[Axis](), set[Axis]()
    for vertex in links.vertices:
        for match in find_matches(vertex, range(len(vertex.shape))):
            if match not in visited:
                visited.update(linked_axes := links.find_linked_axes(match))
                is_in_parameters = all(other.role is Role.PARAMETER for other, _ in linked_axes)
                (parameter_axes if is_in_parameters else candidates).append(match)
    candidates = candidates or parameter_axes  # the rows of a position embedding are not the tokens
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise ValueError(f"{subject}, and no axis has that length. Give one label for each index.")
    names = ", ".join(f"axis {axis} of {vertex.name}" for vertex, axis in candidates[:MAX_LISTED_AXIS_COUNT])
    vertex, axis = candidates[0]
    raise ValueError(
        f"{subject}, and {len(candidates)} unrelated axes have that length, such as {names}. "
        f"Select one, as in labels={{({vertex.name!r}, {axis}): labels}}."
    )


def _find_tensor(recording: Recording, key: Any) -> tuple[Vertex, int]:
    """The vertex of `key`, and how many of its axes are those of `key`. Token ids give the rows that they select."""
    if isinstance(key, TensorBase) and recording.find_vertex(key) is None:
        for node in recording.op_nodes:
            index = node.options["index"][0] if is_op(node, select) else None
            if isinstance(index, np.ndarray) and any(array is key._array for array in find_originals(index)):
                return recording.get_vertex(node), index.ndim
    vertex = recording.get_vertex(key)
    return vertex, len(vertex.shape)


class AxisLinks:
    """The links between those axes of a recording whose length is in `lengths`."""

    def __init__(self, recording: Recording, lengths: Collection[int]) -> None:
        self.recording, self.lengths = recording, lengths
        self.neighbors: dict[Axis, list[Axis]] = {}
        self.vertices: dict[Vertex, None] = {}  # an ordered set
        for node in recording.op_nodes:
            if any(self._list_axes(np.shape(value)) for value in (node.output_value, *node.input_values)):
                self._link_operands(recording.get_vertex(node))

    def _list_axes(self, shape: Shape) -> list[int]:
        return [axis for axis, length in enumerate(shape) if length in self.lengths]

    def _add_link(self, first: Axis, second: Axis) -> None:
        self.neighbors.setdefault(first, []).append(second)
        self.neighbors.setdefault(second, []).append(first)

    def _link_operands(self, output: Vertex) -> None:
        self.vertices |= dict.fromkeys([*(edge.input for edge in output.inputs), output])
        contracted_axes = []
        for edge in output.inputs:
            for input_axis, output_axis in self._match_axes(edge):
                self._add_link((edge.input, input_axis), (output, output_axis))
            if edge.input_index < 2 and has_trait(edge.node, Trait.MATRIX_PRODUCT):
                axis_from_end = 2 if edge.input_index == 1 and is_op(edge.node, matmul) else 1  # linear transposes
                contracted_axes.append((edge.input, max(len(edge.input.shape) - axis_from_end, 0)))
        if len(contracted_axes) == 2:
            self._add_link(*contracted_axes)
        if output.node and "reduction" in output.node.options and len(output.inputs) > 1:  # a loss and its target
            prediction, target = (edge.input for edge in output.inputs[:2])
            for axis in self._list_axes(target.shape):
                if prediction.shape == target.shape or (axis == 0 and prediction.shape[:1] == target.shape[:1]):
                    self._add_link((prediction, axis), (target, axis))

    def _match_axes(self, edge: Edge) -> Iterator[tuple[int, int]]:
        """Yield each axis of the input of `edge` that is linked to an axis of its output, and that axis."""
        node, input_shape, output_shape = edge.node, edge.input.shape, edge.output.shape
        assert node.op is not None
        offset = len(output_shape) - len(input_shape)
        # These move no slice, but their rules do not show that: they mix slices, may be all 0, or do not exist.
        is_aligned = is_op(node, softmax, log_softmax)
        is_aligned |= has_trait(node, Trait.NORMALIZATION | Trait.ACTIVATION) and not offset
        is_aligned |= node.op.rules[edge.input_index] is None and edge.input.value.dtype == bool
        for input_axis in self._list_axes(input_shape):
            matches = [axis for axis, length in enumerate(output_shape) if length == input_shape[input_axis]]
            for axis in sorted(matches, key=lambda axis: axis != input_axis + offset):
                if (axis == input_axis + offset) if is_aligned else _maps_slices(edge, input_axis, axis):
                    yield input_axis, axis
                    break

    def find_linked_axes(self, start: Axis) -> dict[Axis, None]:
        """The ordered set of `start` and the axes that links lead to."""
        visited, queue = {start: None}, [start]
        for axis in queue:
            new_axes = dict.fromkeys(other for other in self.neighbors.get(axis, ()) if other not in visited)
            visited |= new_axes
            queue += new_axes
        return visited


def _maps_slices(edge: Edge, input_axis: int, output_axis: int) -> bool:
    """Whether each slice of an input along `input_axis` affects only that slice of the output along `output_axis`."""
    node, input_index, output = edge.node, edge.input_index, edge.output.value
    upstream = np.random.default_rng(0).uniform(1, 2, output.shape).astype(output.dtype)
    scales = np.linspace(1, 2, output.shape[output_axis], dtype=output.dtype)

    def scale_slices(array: Array, axis: int) -> Array:
        return np.asarray(array * scales.reshape(-1, *[1] * (array.ndim - 1 - axis)))

    try:
        expected = scale_slices(compute_contribution(node, input_index, upstream), input_axis)
        actual = compute_contribution(node, input_index, scale_slices(upstream, output_axis))
    except Exception:  # this input has no rule, or its rule does not run on data
        return False
    magnitude = float(np.abs(expected).max(initial=0))
    tolerance = magnitude * 100 * float(np.finfo(output.dtype).eps)
    return 0 < magnitude < math.inf and bool(np.allclose(actual, expected, rtol=0, atol=tolerance))
