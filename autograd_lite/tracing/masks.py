"""Which −∞ elements are a deliberate mask, as before a softmax, and which are errors.

A mask starts in a constant, and stays a mask through ops that would have given a finite number without it. So an
overflow, or the logarithm of a computed 0, is an error even in an array that also has masked elements.
"""

from weakref import WeakKeyDictionary

import numpy as np

from autograd_lite.graph import Array, Node, Trait, has_trait, is_op
from autograd_lite.graph.anomaly import is_finite
from autograd_lite.ops.reductions import mean, sum
from autograd_lite.tracing.naming import get_sequence_number
from autograd_lite.tracing.recording import Recording, Role, Vertex

_masks: WeakKeyDictionary[Recording, dict[Node, Array]] = WeakKeyDictionary()


def find_mask(vertex: Vertex) -> Array | None:
    """Which elements of the value of `vertex` are masked, or None if none is.

    >>> from autograd_lite.tracing import record_pass
    >>> scores = al.variable([1.0, 2.0]) + al.tensor([0, -np.inf])
    >>> find_mask(record_pass(scores.softmax(0)[0]).get_vertex(scores)).tolist()
    [False, True]
    """
    recording, node = vertex.recording, vertex.node
    if not _has_negative_infinity(vertex.value) or vertex.role is Role.PARAMETER:
        return None
    if node is None or node.op is None:
        mask = _find_constant_mask(recording, vertex.value)
    else:
        masks = _masks.setdefault(recording, {})
        for ancestor in _find_infinite_ancestors(node, masks):
            masks[ancestor] = _propagate_masks(recording, ancestor, masks)
        mask = masks[node]
    return mask if mask.any() else None


def _has_negative_infinity(value: Array | float | None) -> bool:
    return value is not None and not is_finite(value) and bool(np.isneginf(value).any())


def _find_constant_mask(recording: Recording, value: Array) -> Array:
    """Data that has other nonzero elements may be corrupt, so its −∞ is a mask only if the output is finite."""
    is_infinite = np.asarray(np.isneginf(value))
    is_mask = not np.where(is_infinite, 0, value).any() or is_finite(recording.output.value)
    return is_infinite & is_mask


def _find_infinite_ancestors(node: Node, masks: dict[Node, Array]) -> list[Node]:
    """`node` and the ops through which a −∞ reached it, oldest first, except those that are in `masks`."""
    visited, stack = set[Node](), [node]
    while stack:
        if (node := stack.pop()) not in visited and node not in masks:
            visited.add(node)
            stack += [other for other in node.inputs if other and _has_negative_infinity(other.output_value)]
    return sorted(visited, key=get_sequence_number)


@np.errstate(all="ignore")
def _propagate_masks(recording: Recording, node: Node, masks: dict[Node, Array]) -> Array:
    """The −∞ elements of the output of `node` that become finite when its masked inputs do."""
    assert node.op is not None
    no_mask = np.zeros(np.shape(node.output_value), bool)
    if node is recording.root or is_op(node, sum, mean) or has_trait(node, Trait.MATRIX_PRODUCT):
        return no_mask  # here a mask has absorbed the elements that it was meant to leave
    values = list(node.input_values)
    for index, (input_node, value) in enumerate(zip(node.inputs, node.input_values, strict=True)):
        if not _has_negative_infinity(value):
            continue
        if input_node is None or not input_node.requires_grad:
            values[index] = np.where(_find_constant_mask(recording, value), -1, value)
        elif input_node in masks:
            values[index] = np.where(masks[input_node], -1, value)
    try:
        return np.asarray(np.isneginf(node.output_value) & np.isfinite(node.op.forward(*values, **node.options)))
    except Exception:  # a custom op may reject the replaced elements
        return no_mask
