"""Modules that compute one time step, for a loop that you write yourself."""

import math
from typing import Any

from autograd_lite.graph import Shape, ShapeError
from autograd_lite.nn import init
from autograd_lite.nn.layers import make_parameter
from autograd_lite.nn.module import Module
from autograd_lite.nn.recurrent_steps import State, Weights, compute_gru_step, compute_lstm_step, compute_rnn_step
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import as_tensor, zeros


def check_nonlinearity(nonlinearity: str) -> None:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}.")


class Recurrent(Module):
    """The parameters and the state of a cell, or of a layer that runs a whole sequence."""

    _gate_count = 1
    _state_names: tuple[str, ...] = ("h",)
    proj_size = 0

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _add_weights(self, suffix: str, input_size: int, **factory_options: Any) -> None:
        row_count = self._gate_count * self.hidden_size
        shapes: dict[str, Shape | None] = {
            "weight_ih": (row_count, input_size),
            "weight_hh": (row_count, self.proj_size or self.hidden_size),
            "bias_ih": (row_count,) if self.bias else None,
            "bias_hh": (row_count,) if self.bias else None,
        }
        if self.proj_size:
            shapes["weight_hr"] = (self.proj_size, self.hidden_size)
        for name, shape in shapes.items():
            setattr(self, name + suffix, None if shape is None else make_parameter(*shape, **factory_options))

    def _get_weights(self, suffix: str = "") -> Weights:
        return Weights._make(getattr(self, name + suffix, None) for name in Weights._fields)

    def reset_parameters(self) -> None:
        """Draw new initial values, uniform within ±1/√hidden_size."""
        bound = 1 / math.sqrt(self.hidden_size or 1)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def _make_state(self, hx: Any, leading_shape: Shape) -> State:
        """The argument `hx` as a checked tuple of tensors. None gives zeros."""
        sizes = (self.proj_size or self.hidden_size, self.hidden_size)
        shapes = {name: (*leading_shape, size) for name, size in zip(self._state_names, sizes, strict=False)}
        if hx is None:
            dtype = next(value.dtype for value in vars(self).values() if isinstance(value, Tensor))
            return tuple(zeros(shape, dtype=dtype) for shape in shapes.values())
        state = tuple(map(as_tensor, hx if isinstance(hx, (tuple, list)) else [hx]))
        if len(state) != len(shapes):
            expected = "one tensor, h" if len(shapes) == 1 else "a pair of tensors, (h, c)"
            raise TypeError(f"{type(self).__name__} got {len(state)} tensors as hx. Pass {expected}.")
        for tensor, (name, shape) in zip(state, shapes.items(), strict=True):
            if tensor.shape != shape:
                raise ShapeError(f"For this input, the state {name} must have shape {shape}, not {tensor.shape}.")
        return state


class RNNCellBase(Recurrent):
    """A cell takes an input of shape (batch, input_size) or (input_size,), and the previous state."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", input_size, device=device, dtype=dtype)
        self.reset_parameters()

    def _make_state_for_input(self, input: Tensor, hx: Any) -> State:
        if input.shape[-1:] != (self.input_size,):
            raise ShapeError(
                f"{type(self).__name__} needs an input of shape (batch, {self.input_size}), not {input.shape}."
            )
        return self._make_state(hx, input.shape[:-1])


class RNNCell(RNNCellBase):
    """One step of `RNN`.

    >>> cell, h = al.nn.RNNCell(3, 4), None
    >>> for x in al.randn(6, 2, 3):
    ...     h = cell(x, h)
    >>> h.shape
    (2, 4)
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh",
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        check_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        state = self._make_state_for_input(input, hx)
        return compute_rnn_step(input, state, self._get_weights(), self.nonlinearity)[0]


class LSTMCell(RNNCellBase):
    """One step of `LSTM`. The state is the pair (h, c).

    >>> h, c = al.nn.LSTMCell(3, 4)(al.randn(2, 3))
    >>> h.shape, c.shape
    ((2, 4), (2, 4))
    """

    _gate_count, _state_names = 4, ("h", "c")

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> State:
        return compute_lstm_step(input, self._make_state_for_input(input, hx), self._get_weights(), "")


class GRUCell(RNNCellBase):
    """One step of `GRU`.

    >>> al.nn.GRUCell(3, 4)(al.randn(2, 3)).shape
    (2, 4)
    """

    _gate_count = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return compute_gru_step(input, self._make_state_for_input(input, hx), self._get_weights(), "")[0]
