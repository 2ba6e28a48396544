"""The computation graph that a forward pass records.

A `Node` is the record of one call of an op. A tensor holds an array and the node that computed it. The two are
separate, so `h += y` can point `h` at a new node while every earlier use of `h` keeps the old one. References run only
from a tensor to its node and from a node to its inputs, so the graph has no cycles.
"""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from autograd_lite.graph.errors import GraphError
from autograd_lite.graph.op import Op

next_sequence_number = itertools.count(step=2).__next__  # the odd numbers are for hook_nodes.py


class NodeMetadata(NamedTuple):
    """Annotations for traces and pictures. The backward pass never reads them."""

    source_location: Any = None  # the line of code and the variable name, under `al.watch`
    module_call: Any = None  # the outermost call of a module that returned this node
    gradient_of: tuple[Node, Node] | None = None  # (f, x), if this node is ∂f/∂x
    scope: Any = None  # the innermost `al.named_scope` in which this node was recorded
    hook_changes: Any = None  # the gradients that hooks changed in the latest pass from this node


NO_METADATA = NodeMetadata()


class Node:
    """One recorded call of an op."""

    __slots__ = (
        "op", "inputs", "input_values", "options", "output_value", "sequence_number",
        "requires_grad", "grad", "name", "last_pass", "metadata", "hooks", "__weakref__",
    )  # fmt: skip

    hooks: Any  # unset unless a user registers one; see gradient_hooks.py

    def __init__(
        self,
        op: Op | None,
        inputs: Sequence[Node | None],
        input_values: Sequence[Any],
        options: dict[str, Any],
        output_value: Any,
    ) -> None:
        self.op = op  # None for a leaf
        self.inputs = inputs  # the node of each operand; None for an unnamed constant
        self.input_values = input_values  # the array or Python number that the op received for each operand
        self.options = options  # keywords such as `dim`
        self.output_value = output_value  # None for a leaf, whose value can change between uses
        self.sequence_number = next_sequence_number()  # higher than that of every input
        self.requires_grad = True
        self.grad: Any = None  # an array, or a tensor once `.grad` has been read
        self.name: str | None = None
        self.last_pass: float = 0  # see retention.py
        self.metadata = NO_METADATA

    @property
    def is_released(self) -> bool:
        """Whether this node has dropped its inputs to free their memory. See retention.py."""
        return self.op is not None and not self.inputs


class Leaf(Node):
    """The node of a tensor that no recorded op computed, such as a parameter or a named input."""

    __slots__ = ("passes", "has_accumulated_grad", "trainable_leaf", "tensor_ref")

    def __init__(self, requires_grad: bool, name: str | None = None, tensor: object = None) -> None:
        super().__init__(None, (), (), {}, None)
        self.requires_grad, self.name = requires_grad, name
        self.passes: list[Any] = []  # see retention.py
        self.has_accumulated_grad = False  # whether the latest pass was added to the gradient of an earlier one
        self.trainable_leaf: Leaf | None = None  # for a frozen tensor, the leaf that unfreezing restores
        self.tensor_ref = None if tensor is None else weakref.ref(tensor)  # for `AccumulateGrad.variable`


def make_released_error(node: Node) -> GraphError:
    subject = node.name or f"this {node.op.name if node.op else 'tensor'}"
    return GraphError(
        f"The graph behind {subject} was released, because several later backward passes went through the same leaves "
        "or an identical graph. Compute it again, or pass retain_graph=True to backward() or al.grad()."
    )
