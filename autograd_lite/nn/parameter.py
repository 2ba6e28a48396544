"""`Parameter`: a tensor that a module exposes to an optimizer."""

from typing import Any

from autograd_lite.graph import Leaf, Node, get_default_dtype, to_array, unwrap_tensors
from autograd_lite.graph.aliasing import share_writable_storage
from autograd_lite.tensor import Tensor


class Parameter(Tensor):
    """A leaf that requires grad, and that `Module.parameters()` finds. Integers become floats.

    As in PyTorch, it shares the values of a tensor that it is made from.

    >>> al.nn.Parameter(al.zeros(2))
    Parameter([0., 0.], requires_grad=True)
    """

    _node: Node

    def __init__(self, data: Any = (), requires_grad: bool = True, name: str | None = None) -> None:
        array = data._array if isinstance(data, Tensor) else to_array(unwrap_tensors(data, []))
        self._array = array.astype(get_default_dtype()) if requires_grad and array.dtype.kind != "f" else array
        self._node = Leaf(requires_grad, data.name if name is None and isinstance(data, Tensor) else name, self)
        self._alias = None
        if isinstance(data, Tensor) and self._array is array:
            share_writable_storage(self, data)

    def __repr__(self) -> str:
        return "Parameter" + super().__repr__().removeprefix("tensor").replace("\n ", "\n    ")
