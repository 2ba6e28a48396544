"""Users' hooks on gradients. They wrap the backward loop's rule runner, so a pass without hooks does no extra work."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.backward import RuleRunner
from autograd_lite.graph.broadcast import convert_dtype
from autograd_lite.graph.errors import GraphError, ShapeError
from autograd_lite.graph.grad_mode import no_grad, set_grad_enabled
from autograd_lite.graph.hooks import RemovableHandle, add_hook, check_hook
from autograd_lite.graph.node import Node
from autograd_lite.graph.tensor_base import TensorBase, get_array

type Gradients = tuple[TensorBase | None, ...]

# While this is empty, no pass looks for hooks. A `WeakSet` would make that test a call of a Python method.
hooked_nodes: set[ref[Node]] = set()


@dataclass(eq=False)
class GradientHook:
    """A function from the gradients of some nodes to their replacements. A pass calls it at most once."""

    function: Callable[[Gradients], Sequence[Any]]
    node_refs: Sequence[ref[Node] | None]  # weak, since each node refers to this hook


class NodeHooks:
    """What a user has registered on one node."""

    gradient_hooks: tuple[GradientHook, ...] = ()
    accumulation_hooks: tuple[Callable[[], object], ...] = ()
    retains_grad = False


NO_HOOKS = NodeHooks()


class GradientChange(NamedTuple):
    before: Array
    after: Array


def get_hooks(node: Node | None) -> NodeHooks:
    return getattr(node, "hooks", NO_HOOKS)


def ensure_hooks(tensor: TensorBase, method_name: str) -> NodeHooks:
    """The hooks of the node of `tensor`, which are created on first use."""
    node = tensor._node
    if node is None or not node.requires_grad:
        raise GraphError(
            f"{method_name} needs a tensor with requires_grad=True, since no other gets a gradient. "
            "Test `if t.requires_grad:` first."
        )
    if get_hooks(node) is NO_HOOKS:
        node.hooks = NodeHooks()
        hooked_nodes.add(ref(node, hooked_nodes.discard))
    return get_hooks(node)


def register_hook(tensor: TensorBase, hook: Callable[[Any], Any]) -> RemovableHandle:
    """Call `hook(gradient)` once in each backward pass. A tensor that it returns replaces the gradient.

    >>> x = al.variable(3.0)
    >>> handle = x.register_hook(lambda gradient: gradient.clamp(max=1))
    >>> (x * x).backward()
    >>> x.grad.item()
    1.0
    """
    check_hook(hook)
    hooks = ensure_hooks(tensor, "register_hook")

    def call_hook(gradients: Gradients) -> Sequence[Any]:
        replacement = hook(gradients[0])
        return gradients if replacement is None else [replacement]

    return add_hook(hooks, "gradient_hooks", GradientHook(call_hook, _make_node_refs([tensor])))


def register_joint_hook(tensors: Sequence[TensorBase | None], function: Callable[[Gradients], Sequence[Any]]) -> None:
    """Register one hook on `tensors`. Their nodes must be consecutive, so that all gradients are complete together."""
    hook = GradientHook(function, _make_node_refs(tensors))
    for tensor in tensors:
        if tensor is not None:
            add_hook(ensure_hooks(tensor, "A backward hook"), "gradient_hooks", hook)


def _make_node_refs(tensors: Sequence[TensorBase | None]) -> list[ref[Node] | None]:
    return [None if tensor is None or tensor._node is None else ref(tensor._node) for tensor in tensors]


def register_post_accumulate_grad_hook(tensor: TensorBase, hook: Callable[[Any], object]) -> RemovableHandle:
    """Call `hook(tensor)` under `no_grad` each time that `backward()` has added to this leaf's `.grad`."""
    check_hook(hook)
    if tensor._node is not None and tensor._node.op is not None:
        raise GraphError("register_post_accumulate_grad_hook needs a leaf. For a computed tensor, use register_hook.")
    hooks = ensure_hooks(tensor, "register_post_accumulate_grad_hook")
    return add_hook(hooks, "accumulation_hooks", functools.partial(no_grad()(hook), tensor))


def retain_grad(tensor: TensorBase) -> None:
    """Make the `.grad` of this computed tensor accumulate over passes, instead of holding only the latest."""
    hooks, node = ensure_hooks(tensor, "retain_grad"), tensor._node
    if node is not None and node.op is not None and not hooks.retains_grad:
        hooks.retains_grad, node.grad = True, None


class HookRunner:
    """The hooks' part in one backward pass. Pass `run_rule` and `store_total` to the loop, and then call `finish`."""

    def __init__(self, seeds: Mapping[Node, Any], run_rule: RuleRunner[Any], output: TensorBase) -> None:
        self._gradients, self._run_rule, self._wrap = dict(seeds), run_rule, output._wrap
        self._called_hooks: set[GradientHook] = set()
        self.changes: dict[int, GradientChange] = {}  # by sequence number

    def store_total(self, node: Node, input_index: int, _: Any, __: Any, ___: Any, total: Any) -> None:
        input_node = node.inputs[input_index]
        assert input_node is not None
        self._gradients[input_node] = total

    def run_rule(self, node: Node, input_index: int, _: Any) -> Any:
        self._call_hooks(node)  # the loop runs a node's rules only after its gradient is complete
        return self._run_rule(node, input_index, self._gradients[node])

    def finish(self) -> dict[Node, Any]:
        """Call the hooks of the nodes that ran no rule, such as leaves, and return every gradient."""
        for node in self._gradients:
            self._call_hooks(node)
        return self._gradients

    def _call_hooks(self, node: Node) -> None:
        for hook in get_hooks(node).gradient_hooks:
            if hook not in self._called_hooks:
                self._called_hooks.add(hook)
                with set_grad_enabled(isinstance(self._gradients[node], TensorBase)):
                    self._call_hook(hook)

    def _call_hook(self, hook: GradientHook) -> None:
        nodes = [None if node_ref is None else node_ref() for node_ref in hook.node_refs]
        gradients = [None if node is None else self._gradients.get(node) for node in nodes]
        # The hook gets new tensors, so that a write to one cannot reach a gradient that other nodes share.
        arguments = tuple(g if g is None else self._wrap(get_array(g), getattr(g, "_node", None)) for g in gradients)
        for node, gradient, replacement in zip(nodes, gradients, hook.function(arguments), strict=True):
            if node is not None and gradient is not None:
                self._replace_gradient(node, gradient, replacement)

    def _replace_gradient(self, node: Node, gradient: Any, replacement: object) -> None:
        if not isinstance(replacement, TensorBase):
            raise TypeError(f"A hook replaced a gradient with {replacement!r:.60}. Return a tensor, or return nothing.")
        if replacement.shape != gradient.shape:
            raise ShapeError(
                f"A hook replaced a gradient of shape {gradient.shape} with one of shape {replacement.shape}. "
                "Return the same shape, or return nothing."
            )
        replacement = convert_dtype(replacement, gradient.dtype)
        before, after = get_array(gradient), replacement._array
        is_recorded = isinstance(gradient, TensorBase)
        self._gradients[node] = self._wrap(after, replacement._node) if is_recorded else after
        if after is not before and not np.array_equal(before, after, equal_nan=True):
            first_change = self.changes.get(node.sequence_number, GradientChange(before, after))
            self.changes[node.sequence_number] = first_change._replace(after=after)
