"""Running a module's hooks around its `forward`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from autograd_lite.graph import Array, is_tracked, mode
from autograd_lite.graph.gradient_hooks import Gradients, register_joint_hook
from autograd_lite.graph.hooks import RemovableHandle, add_hook, check_hook
from autograd_lite.ops.shapes import clone
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import zeros_like

type Hook = Callable[..., Any]


class KeywordHook(functools.partial[Any]):
    """A hook that was registered with `with_kwargs=True`."""


class HookedModule:
    """The part of `Module` that stores hooks. Each `register_` method returns a handle with a `remove()` method."""

    forward: Callable[..., Any]
    _forward_pre_hooks: tuple[Hook, ...] = ()
    _forward_hooks: tuple[Hook, ...] = ()
    _backward_pre_hooks: tuple[Hook, ...] = ()
    _backward_hooks: tuple[Hook, ...] = ()

    def _add_hook(self, attribute: str, hook: Hook, prepend: bool, with_kwargs: bool = False) -> RemovableHandle:
        check_hook(hook)
        wrapper = KeywordHook(hook) if with_kwargs else functools.partial(hook)  # distinct for each registration
        return add_hook(self, attribute, wrapper, prepend)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before each forward pass. A result other than None replaces `args`.

        With `with_kwargs`, the call is `hook(module, args, kwargs)`, and the result is a pair.
        """
        return self._add_hook("_forward_pre_hooks", hook, prepend, with_kwargs)

    def register_forward_hook(self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False) -> RemovableHandle:
        """Call `hook(module, args, output)` after each forward pass. A result other than None replaces `output`.

        With `with_kwargs`, the call is `hook(module, args, kwargs, output)`.
        """
        return self._add_hook("_forward_hooks", hook, prepend, with_kwargs)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` before this module's backward pass. It may return a new `grad_output`."""
        return self._add_hook("_backward_pre_hooks", hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` after this module's backward pass.

        Both are tuples, with one item for each positional input or output. The hook may return a new `grad_input`.
        """
        return self._add_hook("_backward_hooks", hook, prepend)

    register_backward_hook = register_full_backward_hook

    def _call_with_hooks(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        for hook in self._forward_pre_hooks:
            if isinstance(hook, KeywordHook):
                inputs, options = hook(self, inputs, options) or (inputs, options)
            elif (replacement := hook(self, inputs)) is not None:
                inputs = _as_tuple(replacement)
        has_backward_hooks = mode.is_recording and (self._backward_hooks or self._backward_pre_hooks)
        backward_call = BackwardHookCall(self) if has_backward_hooks else None
        if backward_call:
            inputs = backward_call.attach_to_inputs(inputs)
        output = self.forward(*inputs, **options)
        for hook in self._forward_hooks:
            arguments = (inputs, options) if isinstance(hook, KeywordHook) else (inputs,)
            if (replacement := hook(self, *arguments, output)) is not None:
                output = replacement
        return backward_call.attach_to_output(output) if backward_call else output


class BackwardHookCall:
    """The backward hooks of one call of a module.

    The inputs and outputs are cloned, so that the gradient of each clone is the part that flows through this call.
    """

    def __init__(self, module: HookedModule) -> None:
        self.module, self.pre_hooks, self.hooks = module, module._backward_pre_hooks, module._backward_hooks
        self.input_arrays: list[Array | None] = []  # None for an input that is not a tensor
        self.has_tracked_input = False
        self.grad_output: Gradients | None = None

    def attach_to_inputs(self, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        self.input_arrays = [value._array if isinstance(value, Tensor) else None for value in inputs]
        self.has_tracked_input = any(map(is_tracked, inputs))
        return _clone_with_hook(inputs, self.call_hooks) if self.hooks else inputs

    def attach_to_output(self, output: Any) -> Any:
        if isinstance(output, (list, dict)):
            raise TypeError(
                f"{type(self.module).__name__} has a backward hook, but returned a {type(output).__name__}. "
                "Return a tensor or a tuple, or call register_hook on a tensor."
            )
        outputs = _clone_with_hook(_as_tuple(output), self.call_pre_hooks)
        return getattr(output, "_make", tuple)(outputs) if isinstance(output, tuple) else outputs[0]

    def call_pre_hooks(self, grad_output: Gradients) -> Gradients:
        for hook in self.pre_hooks:
            grad_output = _apply_result(hook(self.module, grad_output), grad_output, "grad_output")
        self.grad_output = grad_output
        if not self.has_tracked_input:
            self.call_hooks((None,) * len(self.input_arrays))
        return grad_output

    def call_hooks(self, grad_input: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is None:  # the pass started from a tensor inside the module
            return grad_input
        if self.has_tracked_input:  # then PyTorch gives zeros to each tensor that has no gradient
            pairs = zip(grad_input, self.input_arrays, strict=True)
            grad_input = tuple(zeros_like(array) if g is None and array is not None else g for g, array in pairs)
        for hook in self.hooks:
            grad_input = _apply_result(hook(self.module, grad_input, grad_output), grad_input, "grad_input")
        return grad_input


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _clone_with_hook(values: Sequence[Any], function: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    clones = tuple(clone(value) if is_tracked(value) else value for value in values)
    register_joint_hook([value if is_tracked(value) else None for value in clones], function)
    return clones


def _apply_result(result: object, gradients: Gradients, name: str) -> Gradients:
    if result is None:
        return gradients
    if not isinstance(result, (tuple, list)) or len(result) != len(gradients):
        raise TypeError(
            f"A backward hook returned {result!r:.60} as {name}. Return a tuple of length {len(gradients)}, or nothing."
        )
    return tuple(result)
