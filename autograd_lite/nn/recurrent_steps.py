"""One time step of each recurrent network. The cells and the layers of recurrent.py share these functions.

Every gate is a recorded node with its textbook name. A picture numbers the nodes of one name in the order in which
they were computed, so f₃ is the forget gate of the third step.
"""

from typing import NamedTuple

from autograd_lite.ops.activations import relu, sigmoid, tanh
from autograd_lite.ops.indexing import select
from autograd_lite.ops.linalg import linear
from autograd_lite.tensor import Tensor

type State = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c)


class Weights(NamedTuple):
    """The parameters of one layer in one direction. As in PyTorch, each stacks the rows of all the gates."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None
    weight_hr: Tensor | None  # an LSTM's optional projection of h


def _split_gates(z: Tensor, gate_count: int) -> list[Tensor]:
    size = z.shape[-1] // gate_count
    return [select(z, (..., slice(index * size, (index + 1) * size))) for index in range(gate_count)]


def compute_rnn_step(x: Tensor, state: State, weights: Weights, nonlinearity: str) -> State:
    """h′ = tanh(x W_ihᵀ + b_ih + h W_hhᵀ + b_hh), or the same with ReLU."""
    z = linear(x, weights.weight_ih, weights.bias_ih) + linear(state[0], weights.weight_hh, weights.bias_hh)
    return (tanh(z) if nonlinearity == "tanh" else relu(z),)


def compute_lstm_step(x: Tensor, state: State, weights: Weights, suffix: str) -> State:
    h, c = state
    z = linear(x, weights.weight_ih, weights.bias_ih) + linear(h, weights.weight_hh, weights.bias_hh)
    z_i, z_f, z_g, z_o = _split_gates(z, 4)
    i = sigmoid(z_i).named("i" + suffix)
    f = sigmoid(z_f).named("f" + suffix)
    g = tanh(z_g).named("g" + suffix)
    o = sigmoid(z_o).named("o" + suffix)
    c = f * c + i * g
    h = o * tanh(c)
    return h if weights.weight_hr is None else linear(h, weights.weight_hr), c


def compute_gru_step(x: Tensor, state: State, weights: Weights, suffix: str) -> State:
    (h,) = state
    x_r, x_z, x_n = _split_gates(linear(x, weights.weight_ih, weights.bias_ih), 3)
    h_r, h_z, h_n = _split_gates(linear(h, weights.weight_hh, weights.bias_hh), 3)
    r = sigmoid(x_r + h_r).named("r" + suffix)
    z = sigmoid(x_z + h_z).named("z" + suffix)
    n = tanh(x_n + r * h_n).named("n" + suffix)
    return (n + z * (h - n),)
