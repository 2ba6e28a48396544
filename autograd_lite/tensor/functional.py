"""Derivatives as return values: gradients of any order, Jacobians, Hessians and forward mode. No `.grad` is set."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autograd_lite.graph import GraphError, Node, Operand, ShapeError, enable_grad, get_array, is_tracked
from autograd_lite.graph.accumulation import (
    accumulate_gradients,
    get_root_node,
    make_seed_gradient,
    make_seed_tensor,
    validate_inputs,
)
from autograd_lite.graph.dtypes import unwrap_tensors
from autograd_lite.graph.passes import find_path_nodes, run_pass
from autograd_lite.graph.retention import mark_pass, release_by_structure
from autograd_lite.ops.arithmetic import constant_in
from autograd_lite.ops.shapes import clone, reshape, stack
from autograd_lite.tensor.creation import variable, zeros_like
from autograd_lite.tensor.tensor import Tensor, wrap_array


def _as_tuple(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, (tuple, list)) else (items,)


def _make_seeds(outputs: Sequence[Tensor], gradients: Sequence[Operand | None], create_graph: bool) -> dict[Node, Any]:
    """The seed of each output that requires grad, by node. Those of a repeated output add."""
    seeds: dict[Node, Any] = {}
    for output, gradient in zip(outputs, gradients, strict=True):
        seed = make_seed_tensor(output, gradient) if create_graph else make_seed_gradient(output, gradient)
        if (root := output._node) is not None and root.requires_grad:
            seeds[root] = seeds[root] + seed if root in seeds else seed
    return seeds


def make_vjp(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], create_graph: bool, retain_graph: bool = True
) -> Callable[[Sequence[Operand | None]], list[Tensor | None]]:
    """The function from gradients of `outputs` to gradients of `inputs`. It runs only the rules between the two."""
    input_nodes = [get_root_node(tensor) for tensor in inputs]
    roots = [get_root_node(output) for output in outputs if output.requires_grad]
    path_nodes = find_path_nodes(roots, input_nodes)
    op_nodes = list(itertools.filterfalse(set(input_nodes).__contains__, path_nodes))
    latest_pass = mark_pass(op_nodes)
    if not retain_graph:
        release_by_structure(latest_pass, op_nodes, [tensor.shape for tensor in inputs])

    def compute_vjp(output_gradients: Sequence[Operand | None]) -> list[Tensor | None]:
        all_seeds = _make_seeds(outputs, output_gradients, create_graph)
        seeds = {root: seed for root, seed in all_seeds.items() if root in path_nodes}
        gradients = run_pass(inputs[0], seeds, create_graph, path_nodes)
        return [
            None if gradient is None else wrap_array(get_array(gradient), getattr(gradient, "_node", None))
            for gradient in map(gradients.get, input_nodes)
        ]

    return compute_vjp


@enable_grad()
def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` with respect to each input, as a tuple.

    With `create_graph`, the gradients can be differentiated in turn. An input that the outputs do not depend on
    is an error or, with `allow_unused`, gets None or, with `materialize_grads`, zeros. With `is_grads_batched`, each
    row of `grad_outputs` gets its own pass. A loop's old graphs are released unless `retain_graph` is set.

    >>> x = al.variable(2.0)
    >>> (first,) = al.grad(x**3, x, create_graph=True)
    >>> (second,) = al.grad(first, x)
    >>> first.item(), second.item()
    (12.0, 12.0)
    """
    if not only_inputs:
        raise ValueError("only_inputs=False is not supported. To store gradients in .grad, call backward().")
    outputs, inputs = _as_tuple(outputs), validate_inputs(inputs)
    for output in outputs:
        get_root_node(output)  # raises for an output that does not require grad
    grad_outputs = _match_gradients(outputs, grad_outputs, "grad_outputs")
    compute_vjp = make_vjp(outputs, inputs, create_graph, bool(retain_graph or create_graph))
    if is_grads_batched:
        if any(batch is None for batch in grad_outputs):
            raise ValueError("is_grads_batched=True needs a batch of gradients in grad_outputs for each output.")
        columns = zip(*map(compute_vjp, zip(*grad_outputs, strict=True)), strict=True)
        gradients = [None if column[0] is None else stack(column) for column in columns]
    else:
        gradients = compute_vjp(grad_outputs)
    for index, (tensor, gradient) in enumerate(zip(inputs, gradients, strict=True)):
        if gradient is None and materialize_grads:
            gradient = gradients[index] = zeros_like(tensor)
        if gradient is None and not allow_unused:
            raise GraphError(
                f"The output does not depend on {tensor.name or f'input {index}'}. If that is expected, pass "
                "allow_unused=True to get None for it."
            )
        if gradient is not None and create_graph and not gradient.requires_grad:
            gradients[index] = constant_in(tensor, gradient)
    return tuple(gradients)


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """`Tensor.backward` from several outputs, in one pass. This is the only function here that sets `.grad`."""
    if outputs := _as_tuple(tensors):
        gradients = _match_gradients(outputs, grad_tensors, "grad_tensors")
        for output in outputs:
            get_root_node(output)  # raises for an output that does not require grad
        seeds = _make_seeds(outputs, gradients, create_graph)
        accumulate_gradients(seeds, outputs[0], gradients[0], retain_graph, create_graph, inputs)


def _match_gradients(outputs: Sequence[Tensor], gradients: Any, name: str) -> Sequence[Any]:
    """The argument `gradients`, as one item for each output."""
    if gradients is None:
        return [None] * len(outputs)
    if len(outputs) == 1 and not _is_sequence_of_one_gradient(gradients):
        return [gradients]
    if len(gradients) != len(outputs):
        raise ShapeError(f"There are {len(outputs)} outputs but {len(gradients)} {name}.")
    return list(gradients)


def _is_sequence_of_one_gradient(items: Any) -> bool:
    return isinstance(items, (tuple, list)) and len(items) == 1 and isinstance(items[0], Tensor | np.ndarray | None)


def make_inputs(x: Any, create_graph: bool) -> list[Tensor]:
    """New input tensors for a function, so that its other uses of the caller's tensors count as constants."""
    points = x if isinstance(x, tuple) else (x,)
    return [
        clone(point) if create_graph and is_tracked(point) else variable(unwrap_tensors(point, [])) for point in points
    ]


def _call_function(fn: Callable[..., Any], inputs: Sequence[Tensor]) -> Any:
    result = fn(*inputs)
    if not all(isinstance(output, Tensor) for output in _as_tuple(result)) or isinstance(result, list):
        raise TypeError(
            f"fn must return a tensor or a tuple of tensors, not {type(result).__name__}. Use only tensor operations, "
            "and join several numbers with al.stack([...])."
        )
    return result


def replace_none_with_zeros(gradients: Sequence[Tensor | None], tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(zeros_like(tensor) if g is None else g for g, tensor in zip(gradients, tensors, strict=True))


def compute_jacobians(output: Tensor, inputs: Sequence[Tensor], create_graph: bool) -> tuple[Tensor, ...]:
    """The Jacobian of `output` for each input. One backward pass for each element of `output` gives one row of each."""
    compute_vjp = make_vjp([output], inputs, create_graph)
    rows = []
    for index in np.ndindex(output.shape):
        seed = np.zeros(output.shape, output.dtype)
        seed[index] = 1
        rows.append(replace_none_with_zeros(compute_vjp([seed]), inputs))
    jacobians = []
    for input_index, tensor in enumerate(inputs):
        matrix = stack([row[input_index] for row in rows]) if rows else wrap_array(np.zeros(0, tensor.dtype))
        jacobians.append(clone(reshape(matrix, output.shape + tensor.shape)))
    return tuple(jacobians)


@enable_grad()
def jacobian(fn: Callable[..., Any], x: Any, create_graph: bool = False) -> Any:
    """∂fn(x)/∂x, with shape `fn(x).shape + x.shape`. A tuple of inputs or of outputs gives a tuple.

    >>> al.jacobian(lambda v: v * v, al.tensor([1.0, 2.0])).tolist()
    [[2.0, 0.0], [0.0, 4.0]]
    """
    inputs = make_inputs(x, create_graph)
    result = _call_function(fn, inputs)
    blocks = [compute_jacobians(output, inputs, create_graph) for output in _as_tuple(result)]
    per_output = [block if isinstance(x, tuple) else block[0] for block in blocks]
    return tuple(per_output) if isinstance(result, tuple) else per_output[0]


def hessian(fn: Callable[..., Tensor], x: Any, create_graph: bool = False) -> Any:
    """The second derivatives of a function that returns one number, with shape `x.shape + x.shape`.

    >>> al.hessian(lambda v: v[0] ** 2 * v[1], al.tensor([1.0, 3.0])).tolist()
    [[6.0, 2.0], [2.0, 0.0]]
    """

    def compute_gradient(*inputs: Tensor) -> Any:
        return vjp(fn, inputs if isinstance(x, tuple) else inputs[0], create_graph=True)[1]

    return jacobian(compute_gradient, x, create_graph)


@enable_grad()
def jvp(fn: Callable[..., Any], x: Any, v: Any, create_graph: bool = False) -> tuple[Any, Any]:
    """Forward mode: fn(x), and its directional derivative along v.

    No op has a forward-mode rule. The backward pass u ↦ Jᵀu is linear in u, so its own backward pass is v ↦ Jv.

    >>> value, tangent = al.jvp(lambda x: x**2, al.tensor(3.0), al.tensor(1.0))
    >>> value.item(), tangent.item()
    (9.0, 6.0)
    """
    inputs, directions = make_inputs(x, create_graph), v if isinstance(x, tuple) else (v,)
    if not isinstance(directions, (tuple, list)) or len(directions) != len(inputs):
        raise ShapeError(f"v must be a tuple with one direction for each of the {len(inputs)} inputs.")
    result = _call_function(fn, inputs)
    tangents = compute_jvps(_as_tuple(result), inputs, directions, create_graph)
    return _detach_result(result, create_graph), tangents if isinstance(result, tuple) else tangents[0]


def compute_jvps(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], directions: Sequence[Any], create_graph: bool
) -> tuple[Tensor, ...]:
    """The tangent of each output, given a direction for each input."""
    seeds = [
        make_seed_tensor(tensor, direction if is_tracked(direction) else unwrap_tensors(direction, []))
        for tensor, direction in zip(inputs, directions, strict=True)
    ]
    u = [variable(np.zeros(output.shape), dtype=output.dtype if output.requires_grad else None) for output in outputs]
    vjps = make_vjp(outputs, inputs, create_graph=True)(u)
    pairs = [(vjp, seed) for vjp, seed in zip(vjps, seeds, strict=True) if vjp is not None]
    jvps = make_vjp([vjp for vjp, _ in pairs], u, create_graph)([seed for _, seed in pairs])
    return replace_none_with_zeros(jvps, outputs)


@enable_grad()
def vjp(fn: Callable[..., Any], x: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """Reverse mode: fn(x), and the gradient of x when the gradient of that output is v."""
    inputs = make_inputs(x, create_graph)
    result = _call_function(fn, inputs)
    outputs = _as_tuple(result)
    gradients = make_vjp(outputs, inputs, create_graph)(_match_gradients(outputs, v, "gradients in v"))
    vjps = replace_none_with_zeros(gradients, inputs)
    return _detach_result(result, create_graph), vjps if isinstance(x, tuple) else vjps[0]


def _detach_result(result: Any, create_graph: bool) -> Any:
    outputs = tuple(output if create_graph else wrap_array(output._array) for output in _as_tuple(result))
    return outputs if isinstance(result, tuple) else outputs[0]
