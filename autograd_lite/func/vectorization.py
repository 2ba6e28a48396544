"""`vmap`, as a Python loop. It gives PyTorch's results, but not its speed."""

from collections.abc import Callable
from typing import Any

from autograd_lite.func.pytree import align_leaves, list_leaves, map_tree, replace_leaves
from autograd_lite.graph import ShapeError
from autograd_lite.ops.shapes import stack
from autograd_lite.tensor import Tensor


def vmap(
    func: Callable[..., Any], in_dims: Any = 0, out_dims: Any = 0, randomness: str = "different"
) -> Callable[..., Any]:
    """The function that calls `func` on each slice along `in_dims`, and stacks the results along `out_dims`.

    Each is one axis, or a container with an axis for each argument or output. An argument with None is not sliced.
    """
    if randomness != "different":
        raise ValueError(f"randomness={randomness!r} is not supported. Draw random numbers outside func, or omit it.")

    def call_on_slices(*args: Any, **keywords: Any) -> Any:
        leaves = list(zip(list_leaves(args), _list_dims(in_dims, args), strict=True))
        sizes = {_get_batch_size(leaf, dim) for leaf, dim in leaves if dim is not None}
        if len(sizes) != 1 or 0 in sizes:
            raise ShapeError(f"in_dims={in_dims} selects axes of sizes {sorted(sizes)}. Select one positive size.")
        (size,) = sizes
        columns = [[leaf] * size if dim is None else leaf.unbind(dim) for leaf, dim in leaves]
        results = [func(*replace_leaves(args, row), **keywords) for row in zip(*columns, strict=True)]
        outputs = zip(*(align_leaves(results[0], result) for result in results), strict=True)
        dims = _list_dims(out_dims, results[0])
        stacked = [slices[0] if dim is None else stack(slices, dim) for slices, dim in zip(outputs, dims, strict=True)]
        return replace_leaves(results[0], stacked)

    return call_on_slices


def _list_dims(dims: Any, tree: Any) -> list[int | None]:
    """The axis of each leaf of `tree`. An item of `dims` applies to every leaf below its position."""
    return list_leaves(map_tree(lambda dim, subtree: [dim] * len(list_leaves(subtree)), dims, tree))


def _get_batch_size(leaf: object, dim: int) -> int:
    if not (isinstance(leaf, Tensor) and -leaf.ndim <= dim < leaf.ndim):
        raise ValueError(f"vmap cannot slice {leaf!r:.60} along axis {dim}. Give it None in in_dims.")
    return leaf.shape[dim]
