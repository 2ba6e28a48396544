"""Searches over a recorded graph, and tests of which op a node records. None of the searches recurses."""

from collections.abc import Iterable
from operator import attrgetter

from autograd_lite.graph.node import Node, make_released_error
from autograd_lite.graph.op import Trait
from autograd_lite.graph.tensor_base import OpFunction


def sort_topologically(roots: Iterable[Node], since: int = 0) -> list[Node]:
    """`roots` and the nodes that they depend on, inputs first. Sequence numbers below `since` are not visited."""
    visited = set(roots)
    stack = list(visited)
    while stack:
        node = stack.pop()
        if not node.inputs and node.sequence_number > since and node.is_released:
            raise make_released_error(node)
        for input_node in node.inputs:
            if input_node is not None and input_node not in visited and input_node.sequence_number >= since:
                visited.add(input_node)
                stack.append(input_node)
    return sorted(visited, key=attrgetter("sequence_number"))


def find_nodes_on_paths(sorted_nodes: Iterable[Node], targets: Iterable[Node]) -> set[Node]:
    """`targets`, and those of the topologically sorted `sorted_nodes` that depend on a target."""
    on_paths = set(targets)
    for node in sorted_nodes:
        if not on_paths.isdisjoint(node.inputs):
            on_paths.add(node)
    return on_paths


def has_trait(node: Node | None, traits: Trait) -> bool:
    """Whether `node` records an op that has any of `traits`."""
    # `Flag.__and__` is over ten times slower than this, and the tutor's search calls it often.
    return node is not None and node.op is not None and bool(node.op.traits._value_ & traits._value_)


def is_op(node: Node | None, *functions: OpFunction) -> bool:
    """Whether `node` records one of the ops in `functions`, as in `is_op(node, relu, clamp)`."""
    return node is not None and node.op in [function.op for function in functions]


def skip_shape_ops(node: Node | None, *other_ops: OpFunction) -> Node | None:
    """The node that computed the elements of `node`, before any shape-only ops and any of `other_ops`."""
    while node is not None and (has_trait(node, Trait.SHAPE_ONLY) or is_op(node, *other_ops)):
        node = node.inputs[0]
    return node
