"""The backward pass. `backward()`, `al.grad`, the traces, the pictures and the tutor all use this one loop."""

from collections.abc import Callable, Mapping
from heapq import heapify_max, heappop_max, heappush_max
from typing import Any

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.broadcast import cast, is_broadcastable, sum_to
from autograd_lite.graph.errors import ShapeError
from autograd_lite.graph.node import Node, make_released_error
from autograd_lite.graph.tensor_base import TensorBase

type RuleRunner[G] = Callable[[Node, int, G], G | None]
type EdgeHook[G] = Callable[[Node, int, G, G, G, G], None]


def run_rule_on_arrays(node: Node, input_index: int, upstream: Any) -> Any:
    """Run the rule of one input on the values that the forward pass saved."""
    assert node.op is not None
    return node.op.run_rule(input_index, upstream, node.output_value, node.input_values, node.options)


@np.errstate(all="ignore")  # anomaly.py reports a NaN once, with the op that produced it
def backpropagate[G: (Array, TensorBase)](
    seeds: Mapping[Node, G], run_rule: RuleRunner[G] = run_rule_on_arrays, on_edge: EdgeHook[G] | None = None
) -> dict[Node, G]:
    """Return the gradient of every node that the nodes in `seeds` depend on. No node is modified.

    Nodes are visited newest first, which is a reverse topological order: every use of a node has added its
    contribution before that node's rules run. `run_rule` may return None to skip an edge. `on_edge` is called after
    each edge, with the arguments shown in the last lines of the loop.
    """
    gradients = dict(seeds)
    heap = [(node.sequence_number, node) for node in seeds if node.op is not None]
    heapify_max(heap)
    while heap:
        _, node = heappop_max(heap)
        if not node.inputs:
            raise make_released_error(node)
        upstream = gradients[node]
        for input_index, input_node in enumerate(node.inputs):
            if input_node is None or not input_node.requires_grad:
                continue
            unreduced_gradient = run_rule(node, input_index, upstream)  # the chain rule, for one edge
            if unreduced_gradient is None:
                continue
            contribution = unbroadcast_gradient(unreduced_gradient, node, input_index)

            if input_node in gradients:  # a fork: the contributions of all uses add
                gradients[input_node] = gradients[input_node] + contribution  # += would write to a shared array
            else:
                gradients[input_node] = contribution
                if input_node.op is not None:
                    heappush_max(heap, (input_node.sequence_number, input_node))
            if on_edge is not None:
                on_edge(node, input_index, upstream, unreduced_gradient, contribution, gradients[input_node])
    return gradients


def unbroadcast_gradient[G: (Array, TensorBase)](gradient: G, node: Node, input_index: int) -> G:
    """Give a rule's result the shape and dtype of its input. An input that was broadcast gets the sum of its copies."""
    value = node.input_values[input_index]
    if gradient.shape != value.shape:
        assert node.op is not None
        may_be_broadcast = len(node.inputs) > 1 or gradient.shape == node.output_value.shape
        if not (may_be_broadcast and is_broadcastable(value.shape, gradient.shape)):
            input_name = node.op.get_input_name(input_index)
            raise ShapeError(
                f"The rule of {node.op.name} for {input_name} returned shape {gradient.shape}, but {input_name} has "
                f"shape {value.shape}. Return one element of gradient for each element of the input."
            )
        gradient = sum_to(gradient, value.shape)
    return gradient if gradient.dtype == value.dtype else cast(gradient, value.dtype)
