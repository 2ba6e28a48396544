"""A backward pass that is itself recorded, so that its gradients can be differentiated again."""

from collections.abc import Mapping

import numpy as np

from autograd_lite.graph.backward import EdgeHook, RuleRunner, backpropagate, unbroadcast_gradient
from autograd_lite.graph.grad_mode import enable_grad
from autograd_lite.graph.node import Node, next_sequence_number
from autograd_lite.graph.tensor_base import TensorBase


def run_rule_on_tensors(node: Node, input_index: int, upstream: TensorBase) -> TensorBase | None:
    """Run the rule of one input on tensors that are attached to the forward graph."""
    assert node.op is not None
    operands = (
        upstream._wrap(value, input_node) if isinstance(value, (np.ndarray, np.generic)) else value  # type: ignore[arg-type]
        for value, input_node in zip(node.input_values, node.inputs, strict=True)
    )
    gradient = node.op.run_rule(input_index, upstream, upstream._wrap(node.output_value, node), operands, node.options)
    if gradient is None or isinstance(gradient, TensorBase):
        return gradient
    return upstream._wrap(unbroadcast_gradient(gradient, node, input_index), None)


def backpropagate_on_tensors(
    seeds: Mapping[Node, TensorBase],
    run_rule: RuleRunner[TensorBase] = run_rule_on_tensors,
    on_edge: EdgeHook[TensorBase] | None = None,
) -> dict[Node, TensorBase]:
    """`backpropagate` with recording enabled. Each new gradient is annotated, so that pictures can name it ∂f/∂x."""
    first_sequence_number = next_sequence_number()
    with enable_grad():
        gradients = backpropagate(seeds, run_rule, on_edge)
    if len(seeds) == 1:
        (root,) = seeds
        for node, gradient in gradients.items():
            if gradient._node is not None and gradient._node.sequence_number > first_sequence_number:
                gradient._node.metadata = gradient._node.metadata._replace(gradient_of=(root, node))
    return gradients
