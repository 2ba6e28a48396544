"""Activations as modules, for use in `Sequential`. With `inplace`, the input tensor itself becomes the result."""

from typing import Any

from autograd_lite.nn.functional import elu, leaky_relu, log_softmax, relu, silu, softmax, softplus
from autograd_lite.nn.init import constant_
from autograd_lite.nn.layers import make_parameter
from autograd_lite.nn.module import Module
from autograd_lite.ops.activations import gelu, logsigmoid, prelu, sigmoid, tanh
from autograd_lite.tensor import Tensor


class Sigmoid(Module):
    """σ(x) = 1 / (1 + e⁻ˣ).

    >>> al.nn.Sigmoid()(al.tensor(0.0)).item()
    0.5
    """

    def forward(self, input: Tensor) -> Tensor:
        return sigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent.

    >>> al.nn.Tanh()(al.tensor(0.0)).item()
    0.0
    """

    def forward(self, input: Tensor) -> Tensor:
        return tanh(input)


class ReLU(Module):
    """max(x, 0).

    >>> al.nn.ReLU()(al.tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return relu(input, self.inplace)


class LeakyReLU(Module):
    """x where it is positive, and negative_slope · x elsewhere.

    >>> al.nn.LeakyReLU()(al.tensor([-1.0, 2.0])).tolist()
    [-0.01, 2.0]
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = negative_slope, inplace

    def forward(self, input: Tensor) -> Tensor:
        return leaky_relu(input, self.negative_slope, self.inplace)


class ELU(Module):
    """x where it is positive, and α(eˣ − 1) elsewhere.

    >>> al.nn.ELU()(al.tensor(-1000.0)).item()
    -1.0
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = alpha, inplace

    def forward(self, input: Tensor) -> Tensor:
        return elu(input, self.alpha, self.inplace)


class GELU(Module):
    """x Φ(x), where Φ is the Gaussian's cumulative distribution.

    >>> al.nn.GELU()(al.tensor(10.0)).item()
    10.0
    """

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate)


class SiLU(Module):
    """x σ(x).

    >>> al.nn.SiLU()(al.tensor(0.0)).item()
    0.0
    """

    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return silu(input, self.inplace)


class Softplus(Module):
    """ln(1 + exp(βx)) / β.

    >>> al.nn.Softplus()(al.tensor(1000.0)).item()
    1000.0
    """

    def __init__(self, beta: float = 1.0, threshold: float | None = None) -> None:
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return softplus(input, self.beta, self.threshold)


class LogSigmoid(Module):
    """ln σ(x).

    >>> al.nn.LogSigmoid()(al.tensor(-1000.0)).item()
    -1000.0
    """

    def forward(self, input: Tensor) -> Tensor:
        return logsigmoid(input)


class PReLU(Module):
    """A leaky ReLU whose slope is trained: one for all channels, or one for each channel.

    >>> al.nn.PReLU()(al.tensor([-4.0, 2.0])).tolist()
    [-1.0, 2.0]
    """

    def __init__(self, num_parameters: int = 1, init: float = 0.25, device: Any = None, dtype: Any = None) -> None:
        self.num_parameters, self.init = num_parameters, init
        self.weight = make_parameter(num_parameters, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Restore the initial slope."""
        constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)


class Softmax(Module):
    """Scores as probabilities along `dim`, which a vector or matrix may omit. Omit it before `CrossEntropyLoss`.

    >>> al.nn.Softmax(dim=1)(al.zeros(1, 2)).tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, dim: int | None = None) -> None:
        if isinstance(dim, (bool, float, str)):
            raise TypeError(f"{type(self).__name__} got dim={dim!r}. Pass an axis, such as dim=-1.")
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim)


class LogSoftmax(Softmax):
    """The logarithm of `Softmax`, which is what `NLLLoss` takes.

    >>> al.nn.LogSoftmax(dim=0)(al.tensor([1000.0, 0.0])).tolist()
    [0.0, -1000.0]
    """

    def forward(self, input: Tensor) -> Tensor:
        return log_softmax(input, self.dim)
