"""Recurrent layers: a loop over the time steps of recurrent_steps.py.

Every step uses the same weights, so backpropagation through time is the ordinary backward pass. A weight has one edge
for each step, and its gradient is the sum of their contributions.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from autograd_lite.graph import ShapeError
from autograd_lite.nn.recurrent_cells import Recurrent, RNNCell, check_nonlinearity
from autograd_lite.nn.recurrent_steps import State, Weights, compute_gru_step, compute_lstm_step, compute_rnn_step
from autograd_lite.nn.utils.rnn import PackedSequence
from autograd_lite.ops.dropout import apply_dropout, check_probability
from autograd_lite.ops.indexing import select
from autograd_lite.ops.shapes import cat, stack, transpose
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import as_tensor

__all__ = ["RNN", "LSTM", "GRU", "RNNCell"]  # a pickled RNNCell names this module

MAX_UNSPLIT_STEP_COUNT = 32


class RNNBase(Recurrent):
    """Stacked layers that each run over a sequence, in one direction or in both.

    The input has shape (steps, batch, input_size), or (batch, steps, input_size) with `batch_first`, or
    (steps, input_size), or is a `PackedSequence`. The result is the top layer's h at every step, and the last state of
    every layer and direction.
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, bias: bool = True, batch_first: bool = False,
        dropout: float = 0.0, bidirectional: bool = False, proj_size: int = 0, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(input_size, hidden_size, bias)
        check_probability(dropout)
        for name, size in {"input_size": input_size, "hidden_size": hidden_size, "num_layers": num_layers}.items():
            if size < 1:
                raise ValueError(f"{name} must be 1 or more, not {size}.")
        for name, flag in {"bias": bias, "batch_first": batch_first, "bidirectional": bidirectional}.items():
            if flag not in (True, False):
                raise TypeError(f"{name} must be True or False, not {flag!r}. Pass the options by keyword.")
        if proj_size and not isinstance(self, LSTM):
            raise ValueError(f"{type(self).__name__} got proj_size={proj_size}, which only LSTM has. Leave it out.")
        if not 0 <= proj_size < hidden_size:
            raise ValueError(f"proj_size must be at least 0 and below hidden_size={hidden_size}, not {proj_size}.")
        self.num_layers, self.batch_first, self.proj_size = num_layers, batch_first, proj_size
        self.dropout, self.bidirectional = dropout, bidirectional
        self._directions = ("", "_reverse") if bidirectional else ("",)
        output_size = (proj_size or hidden_size) * len(self._directions)
        for layer, direction in itertools.product(range(num_layers), self._directions):
            self._add_weights(f"_l{layer}{direction}", output_size if layer else input_size, device=device, dtype=dtype)
        self.reset_parameters()

    def _compute_step(self, x: Tensor, state: State, weights: Weights, suffix: str) -> State:
        """The next state. `suffix` ends the name of each gate."""
        raise NotImplementedError

    @property
    def _flat_weights_names(self) -> list[str]:
        """The name of each parameter. It is private in PyTorch too, but courses read it."""
        return list(self._parameters)

    def flatten_parameters(self) -> None:
        """PyTorch needs this to lay out the weights for a GPU. Here it has no effect."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        output: Tensor | PackedSequence
        if isinstance(input, PackedSequence):
            output, state = self._run_packed(input, hx)
        else:
            is_transposed = self.batch_first and input.ndim == 3
            x = as_tensor(transpose(input, 0, 1) if is_transposed else input)
            if x.ndim not in (2, 3) or x.shape[-1] != self.input_size or not len(x):
                axes = "batch, steps" if self.batch_first else "steps, batch"
                raise ShapeError(
                    f"{type(self).__name__} needs one or more steps, in shape ({axes}, {self.input_size}), "
                    f"not {input.shape}."
                )
            output, state = self._run_layers(x, self._make_state(hx, (self._state_count, *x.shape[1:-1])))
            output = transpose(output, 0, 1) if is_transposed else output
        return output, state if len(state) > 1 else state[0]

    @property
    def _state_count(self) -> int:
        return self.num_layers * len(self._directions)

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        batch_sizes = input.batch_sizes.tolist()
        if input.data.shape[1:] != (self.input_size,):
            raise ShapeError(f"The packed data must have shape (rows, {self.input_size}), not {input.data.shape}.")
        state = self._make_state(hx, (self._state_count, batch_sizes[0]))
        if input.sorted_indices is not None:
            state = tuple(tensor[:, input.sorted_indices] for tensor in state)
        data, state = self._run_layers(input.data, state, batch_sizes)
        if input.unsorted_indices is not None:
            state = tuple(tensor[:, input.unsorted_indices] for tensor in state)
        return input._replace(data=data), state

    def _run_layers(
        self, x: Tensor, initial_state: State, batch_sizes: list[int] | None = None
    ) -> tuple[Tensor, State]:
        """`batch_sizes` has the number of rows of each step, if `x` is packed."""
        last_states: list[State] = []
        for layer in range(self.num_layers):
            x, outputs = apply_dropout(x, x.shape, self.dropout, self.training and layer > 0), []
            for direction in self._directions:
                order = -1 if direction else 1
                state = tuple(tensor[len(last_states)] for tensor in initial_state)
                inputs = (select(block, index) for block, index in _locate_steps(x, batch_sizes)[::order])
                steps, state = self._run_direction(inputs, state, layer, direction)
                outputs.append(cat(steps[::order]) if batch_sizes else stack(steps[::order]))
                last_states.append(state)
            x = cat(outputs, -1) if self.bidirectional else outputs[0]
        return x, tuple(map(stack, zip(*last_states, strict=True)))

    def _run_direction(
        self, inputs: Iterable[Tensor], state: State, layer: int, direction: str
    ) -> tuple[list[Tensor], State]:
        """The h of each step, and the last state."""
        weights, outputs = self._get_weights(f"_l{layer}{direction}"), []
        suffix = (f"_l{layer}" if layer else "") + direction
        for tensor, name in zip(state, self._state_names, strict=True):
            tensor.name = f"{name}0{suffix}"
        for x in inputs:
            # In a packed sequence, the examples that have no element at this step are the last rows, and are skipped.
            row_count = len(x) if x.ndim == 2 and len(x) < len(state[0]) else None
            active = state if row_count is None else tuple(tensor[:row_count] for tensor in state)
            active = self._compute_step(x, active, weights, suffix)
            for tensor, name in zip(active, self._state_names, strict=True):
                tensor.name = name + suffix
            outputs.append(active[0])
            if row_count is not None:
                active = tuple(cat([new, old[row_count:]]) for new, old in zip(active, state, strict=True))
            state = active
        return outputs, state


def _locate_steps(x: Tensor, batch_sizes: Sequence[int] | None) -> list[tuple[Tensor, tuple[int | slice]]]:
    """For each step, a block of `x` and the index of that step in the block.

    The gradient of x[t] has the size of x, so indexing all T steps would make the backward pass take time T². A long
    sequence is therefore split into a few blocks, and those again, until each is short.
    """
    step_count = len(batch_sizes or x)
    offsets = [0, *itertools.accumulate(batch_sizes or [1] * step_count)]
    if step_count <= MAX_UNSPLIT_STEP_COUNT or not x.requires_grad:
        return [(x, (slice(start, stop) if batch_sizes else start,)) for start, stop in itertools.pairwise(offsets)]
    locations = []
    for start, stop in itertools.pairwise(step_count * index // 4 for index in range(5)):
        locations += _locate_steps(x[offsets[start] : offsets[stop]], batch_sizes and batch_sizes[start:stop])
    return locations


class RNN(RNNBase):
    """The plain recurrent network: hₜ = tanh(xₜ W_ihᵀ + b_ih + hₜ₋₁ W_hhᵀ + b_hh).

    >>> states, last_states = al.nn.RNN(3, 4, batch_first=True)(al.randn(2, 6, 3))
    >>> states.shape, last_states.shape
    ((2, 6, 4), (1, 2, 4))
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh", bias: bool = True,
        batch_first: bool = False, dropout: float = 0.0, bidirectional: bool = False,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        check_nonlinearity(nonlinearity)
        super().__init__(
            input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional, device=device, dtype=dtype
        )
        self.nonlinearity = nonlinearity

    def _compute_step(self, x: Tensor, state: State, weights: Weights, suffix: str) -> State:
        return compute_rnn_step(x, state, weights, self.nonlinearity)


class LSTM(RNNBase):
    """Long short-term memory. Its state is the pair (h, c), and `proj_size` gives h fewer elements than c.

    >>> states, (h, c) = al.nn.LSTM(3, 4, num_layers=2)(al.randn(6, 5, 3))
    >>> states.shape, h.shape, c.shape
    ((6, 5, 4), (2, 5, 4), (2, 5, 4))
    """

    _gate_count, _state_names = 4, ("h", "c")
    _compute_step = staticmethod(compute_lstm_step)


class GRU(RNNBase):
    """The gated recurrent unit, which has one gate fewer than an LSTM and no separate c.

    >>> states, h = al.nn.GRU(3, 4, bidirectional=True)(al.randn(6, 5, 3))
    >>> states.shape, h.shape
    ((6, 5, 8), (2, 5, 4))
    """

    _gate_count = 3
    _compute_step = staticmethod(compute_gru_step)
