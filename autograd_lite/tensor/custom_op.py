"""`@al.op`: the engine's `op` decorator, with checks for the common errors in a user's op."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from autograd_lite.graph import Array, Operand, TensorBase, dispatch, get_array, is_tracked, mode
from autograd_lite.graph.arguments import bind_arguments
from autograd_lite.graph.dtypes import get_default_dtype, is_float, make_read_only, to_array
from autograd_lite.graph.errors import LeftGraphError
from autograd_lite.graph.op import Rule
from autograd_lite.tensor.tensor import Tensor


def op[**P](
    *rules: Rule | None,
    name: str | None = None,
    text: str | None = None,
    latex: str | None = None,
    intuition: str | None = None,
    advice: str | None = None,
) -> Callable[[Callable[P, Any]], Callable[P, Tensor]]:
    """Declare your own operation: a NumPy function, and one backward rule for each input.

    A rule takes the upstream gradient `g`, the output and the inputs, and returns that input's gradient. Write
    it with operators, `al` functions or `np` functions, and the op will draw, print its formula and
    differentiate twice. Give None for an input that has no derivative. Parameters past the inputs are options,
    and reach the rules by keyword. A function of `*inputs` has one rule, `rule(input_index, g, out, *inputs)`.

    `text` and `latex` are the op's notation, with its parameters in braces. `intuition` is shown beside its backward
    step, and `advice` when it makes a NaN.

    >>> @al.op(lambda g, out, x: g * 3 * x**2, text="{x}³")
    ... def cube(x):
    ...     return x**3
    >>> x = al.variable(2.0)
    >>> cube(x).backward()
    >>> x.grad.item()
    12.0
    """
    if not all(rule is None or callable(rule) for rule in rules):
        raise TypeError("Each rule of @al.op must be a function, such as lambda g, out, x: g * out, or None.")

    def declare(forward: Callable[P, Any]) -> Callable[P, Tensor]:
        if not callable(forward):
            raise TypeError("@al.op needs the backward rules in parentheses, as in @al.op(lambda g, out, x: g * out).")
        op_name = name or forward.__name__
        guarded_rules = [rule and _guard_rule(rule, op_name) for rule in rules]
        fields = {"text": text, "latex": latex, "intuition": intuition, "advice": advice}
        op_function = dispatch.op(*guarded_rules, name=op_name, is_custom=True, **fields)(
            _guard_forward(forward, op_name, any(rules))
        )

        @functools.wraps(op_function)
        def apply_op(*args: Any, **keywords: Any) -> Any:
            inputs, options = bind_arguments(op_function.op, args, keywords)
            for key, option in options.items():
                if is_tracked(option):
                    raise TypeError(f"{op_name} has no rule for '{key}', so its gradient would be lost. Give it one.")
                if isinstance(option, (TensorBase, np.ndarray, list)):
                    options[key] = copy.copy(get_array(option))
            return op_function(*inputs, **options)

        return apply_op

    return declare


def _call_read_only(
    function: Callable[..., Any], description: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """The graph shares its arrays, so code that wrote to one would change other nodes' values and gradients."""
    try:
        return function(*map(make_read_only, args), **options)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        raise TypeError(
            f"{description} writes to one of its arguments. Create a new array: x = x * 2, not x *= 2."
        ) from error


def _guard_forward[**P](forward: Callable[P, Any], op_name: str, is_differentiable: bool) -> Callable[P, Array]:
    @functools.wraps(forward)
    def guarded_forward(*args: Any, **options: Any) -> Array:
        result = _call_read_only(forward, op_name, args, options)
        if result is None or isinstance(result, (tuple, TensorBase)):
            raise TypeError(
                f"{op_name} must return one NumPy array or number, not {type(result).__name__}. Every tensor "
                "that it uses must be one of its inputs."
            )
        out = to_array(result)
        floats = [arg.dtype for arg in args if is_float(arg)]
        if is_differentiable and (floats or not is_float(out)):
            out = out.astype(np.result_type(*floats) if floats else get_default_dtype(), copy=False)
        return out

    return guarded_forward


def _guard_rule(rule: Rule, op_name: str) -> Rule:
    def call_rule(args: Iterable[Any], options: dict[str, Any]) -> Any:
        result = _call_read_only(rule, f"A rule of {op_name}", tuple(args), options)
        if result is None:
            raise TypeError(f"A rule of {op_name} returned None. Is its `return` missing?")
        return result

    @functools.wraps(rule)
    def guarded_rule(*args: Any, **options: Any) -> Any:
        upstream = next((arg for arg in args if isinstance(arg, TensorBase)), None)
        if upstream is None:
            return to_array(get_array(call_rule(args, options)))
        try:
            with forbid_conversions(args):
                result = call_rule(map(copy_tensor, args), options)
        except LeftGraphError:
            if mode.is_symbolic:
                raise
            # The rule may still be a recorded function of `upstream`, which is all that forward mode needs.
            with forbid_conversions([upstream]):
                result = call_rule((copy_tensor(arg) if arg is upstream else get_array(arg) for arg in args), options)
            operands = [arg for arg in args if isinstance(arg, TensorBase) and arg is not upstream]
            result = block_second_derivative(result, *operands, op_name=op_name)
        return result if isinstance(result, TensorBase) else to_array(result)

    return guarded_rule


@contextlib.contextmanager
def forbid_conversions(args: Iterable[Any]) -> Iterator[None]:
    """Within this block, converting one of `args` that requires grad to plain numbers raises LeftGraphError."""
    outer_arrays, mode.rule_arrays = mode.rule_arrays, [arg._array for arg in args if is_tracked(arg)]
    try:
        yield
    finally:
        mode.rule_arrays = outer_arrays


def copy_tensor(arg: Any) -> Any:
    """A separate tensor on the same node, so that `g *= 2` cannot reach a gradient that other rules share."""
    return arg._wrap(arg._array, arg._node) if isinstance(arg, TensorBase) else arg


def _reject_second_derivative(index: int, g: Operand, out: Operand, *inputs: Operand, op_name: str) -> Operand:
    if index == 0:
        return g
    raise LeftGraphError(
        f"{op_name} has no second derivative, because its rule converts a tensor to plain numbers or is "
        "once_differentiable. Write the rule with operators and al functions, such as al.cos(x) instead of math.cos(x)."
    )


@dispatch.op(_reject_second_derivative, name="first_derivative_only")
def block_second_derivative(*inputs: Array, op_name: str) -> Array:
    """The first input, which depends on the others in a way that was not recorded."""
    return inputs[0]
