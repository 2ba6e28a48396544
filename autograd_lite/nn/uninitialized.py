"""The parameters and buffers of a lazy layer, before it knows their shapes."""

from typing import Any, NoReturn

import numpy as np

from autograd_lite.graph import Operand, ShapeError, get_array, get_shape
from autograd_lite.nn.parameter import Parameter
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import zeros

PLACEHOLDER_SHAPE = (0,)


class UninitializedTensor(Tensor):
    """A tensor with a dtype and no values. Assigning `.data` turns this same object into an ordinary tensor."""

    __slots__ = ()
    _initialized_class: type[Tensor] = Tensor

    def _raise_unknown_shape(self, *args: Any, **options: Any) -> NoReturn:
        raise ShapeError(
            "This tensor belongs to a lazy layer that has not been called, so it has no shape and no values yet. "
            "Call the model on a batch first."
        )

    shape = ndim = property(_raise_unknown_shape)
    numel = nelement = fill_ = zero_ = copy_ = uniform_ = normal_ = __array_function__ = _raise_unknown_shape

    def detach(self) -> Tensor:
        detached = UninitializedTensor()
        detached._array = self._array
        return detached

    @property
    def data(self) -> Tensor:
        """As in PyTorch, an ordinary empty tensor, so a write to it has no effect."""
        return self._wrap(self._array, None)

    @data.setter
    def data(self, values: Operand) -> None:
        if get_shape(values) == PLACEHOLDER_SHAPE:  # `Module.to` changes only the dtype
            self._array = get_array(values)
        else:
            self.__class__ = self._initialized_class  # type: ignore[assignment]
            self.data = values

    def materialize(self, shape: Any) -> None:
        """Become zeros of this shape."""
        self.data = np.zeros(shape, self.dtype)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensor, Parameter):
    """A parameter without a shape. An optimizer may already hold it."""

    _initialized_class = Parameter

    def __init__(self, requires_grad: bool = True, device: Any = None, dtype: Any = None) -> None:
        super().__init__(zeros(PLACEHOLDER_SHAPE, device=device, dtype=dtype).numpy(), requires_grad)
