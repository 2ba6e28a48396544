"""Derivatives as functions. `argnums` selects arguments by position, and each may be a nested container of tensors.

With `has_aux`, `func` returns a pair, whose second item is passed through.
"""

from collections.abc import Callable, Sequence
from typing import Any

from autograd_lite.func.pytree import align_leaves, list_leaves, map_tree, replace_leaves
from autograd_lite.graph import ShapeError, enable_grad, find_nodes_on_paths, is_tracked, mode, sort_topologically
from autograd_lite.graph.node import next_sequence_number
from autograd_lite.tensor import Tensor, functional
from autograd_lite.tensor.tensor import wrap_array

type Argnums = int | tuple[int, ...]
type Transformed = Callable[..., Any]


class RecordedCall:
    """One call of `func`, with new input tensors in place of the arguments at `argnums`."""

    def __init__(
        self, func: Transformed, args: Sequence[Any], keywords: dict[str, Any], argnums: Argnums, has_aux: bool
    ) -> None:
        self._was_recording, self._first_sequence_number = mode.is_recording, next_sequence_number()
        self.has_aux = has_aux
        self.selected = map_tree(lambda argnum: args[_validate_argnum(argnum, len(args))], argnums)
        points = tuple(map(_validate_input, list_leaves(self.selected)))
        with enable_grad():
            self.inputs = functional.make_inputs(points, create_graph=self._was_recording)
            new_args, positions = list(args), list_leaves(argnums)
            if len({position % len(args) for position in positions}) != len(positions) or not points:
                raise ValueError(f"argnums={argnums} must select at least one tensor, and each argument only once.")
            for position, value in zip(positions, align_leaves(argnums, self.nest_inputs(self.inputs)), strict=True):
                new_args[position] = value
            result = func(*new_args, **keywords)
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            raise TypeError(f"With has_aux=True, func must return a pair (output, aux), not {result!r:.60}.")
        self.output: Any = result[0] if has_aux else result
        self.aux: Any = result[1] if has_aux else None
        self.outputs: list[Tensor] = list_leaves(self.output)
        if not self.outputs or not all(isinstance(output, Tensor) for output in self.outputs):
            raise TypeError(f"func must return tensors, not {self.output!r:.60}. For other results, use has_aux=True.")
        self.create_graph = any(map(is_tracked, self.detach_unneeded(self.outputs)))

    def nest_inputs(self, tensors: Sequence[Tensor]) -> Any:
        """One tensor for each input, in the structure of the selected arguments."""
        return replace_leaves(self.selected, tensors)

    def detach_unneeded(self, tree: Any) -> Any:
        """`tree`, in which a tensor keeps its graph only if it depends on an older one that requires grad.

        That older tensor is the caller's, or the input of an enclosing transform.
        """
        roots = [leaf._node for leaf in list_leaves(tree) if is_tracked(leaf)]
        nodes = sort_topologically(roots, since=self._first_sequence_number) if self._was_recording else []
        older_nodes = [
            candidate
            for node in nodes
            for candidate in (node, *node.inputs)
            if candidate and candidate.requires_grad and candidate.sequence_number < self._first_sequence_number
        ]
        needed = find_nodes_on_paths(nodes, older_nodes)
        return map_tree(lambda x: wrap_array(x._array) if is_tracked(x) and x._node not in needed else x, tree)

    def append_aux(self, *results: Any) -> tuple[Any, ...]:
        detached: tuple[Any, ...] = self.detach_unneeded((*results, self.aux) if self.has_aux else results)
        return detached

    def compute_vjp(self, cotangents: Sequence[Any], create_graph: bool) -> Any:
        with enable_grad():
            gradients = functional.make_vjp(self.outputs, self.inputs, create_graph)(cotangents)
        return self.nest_inputs(functional.replace_none_with_zeros(gradients, self.inputs))


def _validate_argnum(argnum: int, arg_count: int) -> int:
    if not -arg_count <= argnum < arg_count:
        raise ValueError(f"argnums has {argnum}, but there are {arg_count} positional arguments. Pass a lower index.")
    return argnum


def _validate_input(value: object) -> Tensor:
    if not (isinstance(value, Tensor) and value.is_floating_point()):
        raise TypeError(f"Cannot differentiate with respect to {value!r:.60}. Pass a float tensor: al.tensor(2.0).")
    return value


def grad_and_value(func: Transformed, argnums: Argnums = 0, has_aux: bool = False) -> Transformed:
    """The function that returns `(gradient, value)` or, with `has_aux`, `(gradient, (value, aux))`."""

    def compute_grad_and_value(*args: Any, **keywords: Any) -> tuple[Any, Any]:
        call = RecordedCall(func, args, keywords, argnums, has_aux)
        if not isinstance(call.output, Tensor) or call.output.ndim:
            shapes = map_tree(lambda output: output.shape, call.output)
            raise ShapeError(f"grad needs func to return one number, not shape {shapes}. Use .sum(), or jacrev.")
        gradient, value, *aux = call.append_aux(call.compute_vjp([None], call.create_graph), call.output)
        return gradient, (value, *aux) if has_aux else value

    return compute_grad_and_value


def grad(func: Transformed, argnums: Argnums = 0, has_aux: bool = False) -> Transformed:
    """The function that returns the gradient of `func`, which returns one number."""

    def compute_grad(*args: Any, **keywords: Any) -> Any:
        gradient, value = grad_and_value(func, argnums, has_aux)(*args, **keywords)
        return (gradient, value[1]) if has_aux else gradient

    return compute_grad


def vjp(func: Transformed, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and the function from a gradient of that output to a tuple with the gradient of each primal."""
    call = RecordedCall(func, primals, {}, tuple(range(len(primals))), has_aux)

    def compute_vjp(cotangents: Any) -> Any:
        leaves = align_leaves(call.output, cotangents)
        create_graph = mode.is_recording and (call.create_graph or any(map(is_tracked, leaves)))
        return call.compute_vjp(leaves, create_graph)

    output, *aux = call.append_aux(call.output)
    return output, compute_vjp, *aux


def jvp(func: Transformed, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False) -> Any:
    """`func(*primals)`, and its directional derivative along `tangents`."""
    if not isinstance(primals, tuple):
        raise TypeError(f"primals must be a tuple, not a {type(primals).__name__}. Write jvp(func, (x,), (v,)).")
    directions = align_leaves(primals, tangents)
    is_direction_tracked = mode.is_recording and any(map(is_tracked, directions))
    call = RecordedCall(func, primals, {}, tuple(range(len(primals))), has_aux)
    with enable_grad():
        jvps = functional.compute_jvps(call.outputs, call.inputs, directions, call.create_graph or is_direction_tracked)
    return call.append_aux(call.output, replace_leaves(call.output, jvps))


def jacrev(func: Transformed, argnums: Argnums = 0, *, has_aux: bool = False) -> Transformed:
    """The function that returns the Jacobian of `func`, with the structure of the output and then of the inputs."""

    def compute_jacobian(*args: Any, **keywords: Any) -> Any:
        call = RecordedCall(func, args, keywords, argnums, has_aux)
        with enable_grad():
            blocks = [functional.compute_jacobians(output, call.inputs, call.create_graph) for output in call.outputs]
        results = call.append_aux(replace_leaves(call.output, map(call.nest_inputs, blocks)))
        return results if has_aux else results[0]

    return compute_jacobian


jacfwd = jacrev  # forward mode is derived from the backward rules here, so it would be no faster


def hessian(func: Transformed, argnums: Argnums = 0) -> Transformed:
    """The function that returns the second derivatives of `func`."""
    return jacrev(jacrev(func, argnums), argnums)
