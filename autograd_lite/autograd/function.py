"""`Function`: PyTorch's class for a custom op. Each call is recorded as one node, as a call of an `@al.op` is."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd_lite.autograd.context import FunctionCtx, OutputLayout
from autograd_lite.graph import Array, GraphError, Op, get_array, is_tracked, mode, no_grad, to_array, unwrap_tensors
from autograd_lite.graph.dispatch import record_node
from autograd_lite.graph.errors import LeftGraphError
from autograd_lite.ops.random import fork_rng
from autograd_lite.tensor.custom_op import block_second_derivative, copy_tensor, forbid_conversions
from autograd_lite.tensor.inplace import assign_inplace
from autograd_lite.tensor.tensor import Tensor, wrap_array

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class Function:
    """A custom op. Define the static methods `forward` and `backward` in a subclass, and call `apply`.

    `forward(ctx, *args)` is not recorded. If the class defines `setup_context(ctx, inputs, output)`, `forward` takes
    no `ctx`. `backward(ctx, *grad_outputs)` returns one gradient, or None, for each argument of `forward`.

    >>> class Cube(al.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...     @staticmethod
    ...     def backward(ctx, grad_output):
    ...         (x,) = ctx.saved_tensors
    ...         return grad_output * 3 * x**2
    >>> x = al.variable(2.0)
    >>> Cube.apply(x).backward()
    >>> x.grad.item()
    12.0
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    setup_context: Callable[..., None] | None = None

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        name = type(self).__name__
        raise TypeError(f"An instance of {name} cannot be called. Write {name}.apply(...).")

    @classmethod
    def apply(cls, *args: Any, **keywords: Any) -> Any:
        """Run `forward`, and record the call if a tensor argument requires grad."""
        names, args = _bind_arguments(cls, args, keywords)
        tensors = {name: arg for name, arg in zip(names, args, strict=True) if isinstance(arg, Tensor)}
        options = {name: arg for name, arg in zip(names, args, strict=True) if name not in tensors}
        nested_tensors: list[Any] = []
        unwrap_tensors(list(options.values()), nested_tensors)
        if mode.is_recording and any(map(is_tracked, nested_tensors)):
            raise TypeError(
                f"{cls.__name__}.apply got a list that holds a tensor with requires_grad=True, so its gradient would "
                "be lost. Pass each tensor as its own argument."
            )
        # `forward` may write to its arguments, so their nodes and arrays are read first.
        input_nodes = tuple(tensor._node for tensor in tensors.values())
        call = FunctionCall(cls, args, tuple(map(is_tracked, args)))
        result, outputs = call.run_forward(args)

        outputs = [
            output.detach() if is_tracked(output) and not call.is_dirty(output) else output for output in outputs
        ]
        if mode.is_recording and any(call.ctx.needs_input_grad) and call.layout.differentiable_indices:
            op = _make_op(cls, tuple(tensors), tuple(options))  # type: ignore[arg-type]  # a class is hashable
            packed = call.layout.pack(outputs)
            node = record_node(op, input_nodes, call.input_arrays, options | {"ctx": call}, packed)
            for index in call.layout.differentiable_indices:
                recorded = call.layout.unpack(wrap_array(packed, node), index)
                assert recorded is not None
                outputs[index] = assign_inplace(outputs[index], recorded) if call.is_dirty(outputs[index]) else recorded
        return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def once_differentiable[**P, R](backward: Callable[P, R]) -> Callable[P, R]:
    """Decorate a `backward` whose result must not be differentiated again. An attempt to do so raises."""

    @functools.wraps(backward)
    def call_backward(*args: P.args, **keywords: P.kwargs) -> R:
        if mode.rule_arrays and not mode.is_symbolic:
            raise LeftGraphError  # `FunctionCall.run_backward` then runs it unrecorded
        return backward(*args, **keywords)

    return call_backward


@functools.lru_cache(maxsize=256)
def _get_signature(function: type[Function]) -> inspect.Signature:
    """The signature of `forward`, without `ctx`."""
    for method_name in "forward", "backward":
        if not hasattr(function, method_name):
            raise NotImplementedError(f"{function.__name__} has no {method_name}. Define it as a @staticmethod.")
    forward = function.forward if function.setup_context else functools.partial(function.forward, None)
    return inspect.signature(forward, annotation_format=Format.FORWARDREF)


def _bind_arguments(
    function: type[Function], args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[list[str], tuple[Any, ...]]:
    """The arguments of `forward` in positional order, and a name for each."""
    signature = _get_signature(function)  # type: ignore[arg-type]  # a class is hashable
    if keywords or function.setup_context:
        bound = signature.bind(*args, **keywords)
        bound.apply_defaults()
        if bound.kwargs:
            raise TypeError(
                f"{function.__name__}.forward takes {list(bound.kwargs)} only by keyword. Make it positional."
            )
        args = bound.args
    names = [name for name, parameter in signature.parameters.items() if parameter.kind < parameter.VAR_POSITIONAL]
    return [names[index] if index < len(names) else f"input_{index}" for index in range(len(args))], args


@functools.lru_cache(maxsize=256)
def _make_op(function: type[Function], input_names: tuple[str, ...], option_names: tuple[str, ...]) -> Op:
    """The op for calls with tensors as `input_names`. Each node has its `FunctionCall` as the option `ctx`."""
    rules = [functools.partial(_run_rule, input_index) for input_index in range(len(input_names))]
    return Op(
        function.__name__, _recompute_output, rules, list(input_names), [*option_names, "ctx"], defaults={},
        is_variadic=False, is_differentiable=True, hidden_parameters=("ctx",), is_custom=True,
    )  # fmt: skip


def _recompute_output(*arrays: Array, ctx: FunctionCall, **options: Any) -> Array:
    return ctx.repeat_forward(arrays)[1]


def _run_rule(input_index: int, g: Any, out: Any, /, *inputs: Any, ctx: FunctionCall, **options: Any) -> Any:
    """One input's gradient. In a user's pass, the rules of a node share one call of `backward`."""
    cache = {} if mode.pass_cache is None else mode.pass_cache
    if (key := (ctx, id(g))) not in cache:
        is_recorded_call = all(get_array(x) is array for x, array in zip(inputs, ctx.input_arrays, strict=True))
        call = ctx if is_recorded_call else ctx.repeat_forward(list(map(get_array, inputs)))[0]
        cache[key] = g, call.run_backward(g, out, inputs)  # `g` is kept, so that its id is not reused
    gradient = cache[key][1][input_index]
    if gradient is None and mode.pass_cache is None:  # traces and the tutor need a number on every edge
        return np.zeros_like(ctx.input_arrays[input_index])[()]
    return gradient


class FunctionCall:
    """One call of a `Function`. It refers to no tensor of the graph, so it makes no reference cycle."""

    def __init__(self, function: type[Function], args: Sequence[Any], needs_input_grad: tuple[bool, ...]) -> None:
        self.function, self.ctx = function, FunctionCtx(needs_input_grad)
        self.input_positions = [position for position, arg in enumerate(args) if isinstance(arg, Tensor)]
        self.input_arrays = tuple(args[position]._array for position in self.input_positions)
        self.other_args = [None if isinstance(arg, Tensor) else arg for arg in args]
        # Where `ctx` holds an input or an output: its index in `saved_tensors`, or the name of its attribute.
        self.saved_inputs: dict[int | str, int] = {}
        self.saved_outputs: dict[int | str, int] = {}

    def is_dirty(self, output: object) -> bool:
        return id(output) in self.ctx._dirty_ids

    def run_forward(self, args: Sequence[Any]) -> tuple[Any, list[Any]]:
        """The result of `forward`, and the list of its outputs."""
        function = self.function
        with no_grad(), forbid_conversions(()):  # this may be a call inside another function's `backward`
            if function.setup_context is None:
                result = function.forward(self.ctx, *args)
            else:
                result = function.forward(*args)
                function.setup_context(self.ctx, tuple(args), result)
        outputs = list(result) if isinstance(result, tuple) else [result]
        if not any(isinstance(output, Tensor) for output in outputs):
            raise TypeError(
                f"{function.__name__}.forward must return a tensor or a tuple of tensors, not {result!r:.60}. "
                "Convert an array with al.tensor(...)."
            )
        if not self.ctx._dirty_ids <= set(map(id, outputs)):
            raise GraphError(f"{function.__name__}.forward marked a tensor as dirty. Return that tensor as an output.")
        self.layout = OutputLayout(outputs, self.ctx)
        self._find_saved_tensors([args[position] for position in self.input_positions], outputs)
        return result, outputs

    def _find_saved_tensors(self, inputs: Sequence[Tensor], outputs: Sequence[Any]) -> None:
        """Note which tensors in `ctx` are inputs and outputs, and replace each with a snapshot of its values."""
        input_indices = {id(x): index for index, x in enumerate(inputs) if x._array is self.input_arrays[index]}
        output_indices = {id(outputs[index]): index for index in self.layout.differentiable_indices}
        snapshots: dict[int | str, Tensor | None] = {}
        members: list[tuple[int | str, Any]] = [*enumerate(self.ctx.saved_tensors), *vars(self.ctx).items()]
        for key, value in members:
            if id(value) in input_indices:
                self.saved_inputs[key] = input_indices[id(value)]
            elif id(value) in output_indices:
                self.saved_outputs[key] = output_indices[id(value)]
            elif isinstance(key, str) or value is None:
                continue  # an attribute may be state that `backward` updates in place
            snapshots[key] = wrap_array(value._array)
        self._store_in_ctx(snapshots)

    def _store_in_ctx(self, tensors: dict[int | str, Tensor | None]) -> None:
        self.ctx.saved_tensors = tuple(tensors.get(index, saved) for index, saved in enumerate(self.ctx.saved_tensors))
        vars(self.ctx).update({key: tensor for key, tensor in tensors.items() if isinstance(key, str)})

    def repeat_forward(self, arrays: Sequence[Array]) -> tuple[FunctionCall, Array]:
        """A new call on other `arrays`, and its packed outputs. The tutor needs this for finite differences."""
        args = self.other_args.copy()
        for position, array in zip(self.input_positions, arrays, strict=True):
            args[position] = wrap_array(array)
        call = FunctionCall(self.function, args, self.ctx.needs_input_grad)
        with fork_rng(0):
            _, outputs = call.run_forward(args)
        return call, call.layout.pack(outputs)

    def run_backward(self, g: Any, out: Any, inputs: Sequence[Any]) -> list[Any]:
        """The gradient of each tensor input. As with any rule, the arguments are all arrays or all tensors."""
        if not isinstance(g, Tensor):
            with no_grad():
                return list(map(get_array, self._call_backward(*map(wrap_array, (g, out, *inputs)))))
        try:
            return self._call_backward(*map(copy_tensor, (g, out, *inputs)))
        except LeftGraphError:
            if mode.is_symbolic:
                raise
        gradients = self.run_backward(g._array, out._array, list(map(get_array, inputs)))
        return [
            None
            if array is None
            else block_second_derivative(wrap_array(array), g, *inputs, op_name=self.function.__name__)
            for array in gradients
        ]

    def _call_backward(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        # `ctx` gets the rule's own arguments, so that a recorded `backward` depends on the inputs and the outputs.
        saved_tensors = self.ctx.saved_tensors
        replacements: dict[int | str, Tensor | None] = dict(enumerate(map(copy_tensor, saved_tensors)))
        replacements |= {key: inputs[index] for key, index in self.saved_inputs.items()}
        replacements |= {key: self.layout.unpack(out, index) for key, index in self.saved_outputs.items()}
        attributes = {key: vars(self.ctx).get(key) for key in replacements if isinstance(key, str)}
        grad_outputs = [self.layout.unpack(g, index) for index in range(len(self.layout.specs))]
        self._store_in_ctx(replacements)
        try:
            with forbid_conversions([g, out, *inputs, *grad_outputs, *replacements.values()]):
                return self._validate_gradients(self.function.backward(self.ctx, *grad_outputs))
        finally:
            vars(self.ctx).update(attributes, saved_tensors=saved_tensors)

    def _validate_gradients(self, result: Any) -> list[Tensor | None]:
        """The gradients of the tensor inputs in `result`, which has one item for each argument of `forward`."""
        name, arg_count = f"{self.function.__name__}.backward", len(self.other_args)
        gradients = result if isinstance(result, tuple) else (result,)
        if len(gradients) < arg_count or any(extra is not None for extra in gradients[arg_count:]):
            raise GraphError(
                f"{name} returned {len(gradients)} gradients, but forward got {arg_count} arguments. "
                "Return one for each argument, with None for any that needs no gradient."
            )
        for position, gradient in enumerate(gradients):
            if gradient is not None and position not in self.input_positions:
                raise GraphError(
                    f"{name} returned a gradient for argument {position}, which is not a tensor. Return None for it."
                )
            if not isinstance(gradient, Tensor | np.ndarray | np.generic | None):
                raise TypeError(f"{name} returned {gradient!r:.60} for argument {position}. Return a tensor or None.")
        selected = (gradients[position] for position in self.input_positions)
        return [g if isinstance(g, Tensor | None) else wrap_array(to_array(g)) for g in selected]
