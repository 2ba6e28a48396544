"""Initial weights. Each function refills a tensor, outside the graph, and returns it.

A layer's output is a sum of `fan_in` terms, and its input's gradient a sum of `fan_out` terms. Xavier's and He's
(Kaiming's) rules scale the weights so that those sums neither grow nor shrink from layer to layer.
"""

import math

import numpy as np

from autograd_lite.graph import Operand, ShapeError
from autograd_lite.ops.random import GeneratorLike
from autograd_lite.tensor import Tensor, random_fills


def _get_data(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"An initializer fills a tensor, such as layer.weight, not a {type(tensor).__name__}.")
    return tensor.detach()


def constant_(tensor: Tensor, val: Operand) -> Tensor:
    """One value everywhere. Hidden units that start equal stay equal, so this suits biases only.

    >>> al.nn.init.constant_(al.nn.Linear(3, 2).bias, 0.5).tolist()
    [0.5, 0.5]
    """
    _get_data(tensor).fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """All zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """All ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """The identity matrix."""
    row_count, column_count = tensor.shape
    return constant_(tensor, np.eye(row_count, column_count))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Uniform between a and b."""
    random_fills.uniform_(_get_data(tensor), a, b, generator=generator)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Gaussian."""
    random_fills.normal_(_get_data(tensor), mean, std, generator=generator)
    return tensor


def fans(weight: Tensor) -> tuple[int, int]:
    """The fan-in, which is the number of inputs to each output, and the fan-out, the number of outputs per input."""
    if len(shape := np.shape(weight)) < 2:
        raise ShapeError(f"Fan-in and fan-out need a weight with two or more axes, not shape {shape}. Is it a bias?")
    kernel_size = math.prod(shape[2:])
    return max(shape[1] * kernel_size, 1), max(shape[0] * kernel_size, 1)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that compensates for how much an activation shrinks its input.

    >>> al.nn.init.calculate_gain("relu") == 2**0.5
    True
    """
    slope = 0.01 if param is None else param
    gains = dict.fromkeys(["linear", "conv1d", "conv2d", "sigmoid"], 1.0)
    gains |= {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2)), "selu": 3 / 4}
    if nonlinearity not in gains:
        raise ValueError(f"nonlinearity must be one of {', '.join(gains)}, not {nonlinearity!r}.")
    return gains[nonlinearity]


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Gaussian with σ = gain · √(2 / (fan_in + fan_out)), for sigmoid and tanh.

    >>> weight = al.nn.init.xavier_normal_(al.zeros(100, 100))
    >>> f"{weight.std():.2f}"
    '0.10'
    """
    return normal_(tensor, 0, gain * math.sqrt(2 / sum(fans(tensor))), generator)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Uniform, with the same variance as `xavier_normal_`."""
    bound = gain * math.sqrt(6 / sum(fans(tensor)))
    return uniform_(tensor, -bound, bound, generator)


def _compute_kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    return calculate_gain(nonlinearity, a) / math.sqrt(fans(tensor)[mode == "fan_out"])


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: GeneratorLike = None,
) -> Tensor:
    """He's rule: Gaussian with σ = √(2 / fan_in), for ReLU. `a` is a leaky ReLU's slope.

    >>> weight = al.nn.init.kaiming_normal_(al.zeros(100, 50))
    >>> f"{weight.std():.2f}"
    '0.20'
    """
    return normal_(tensor, 0, _compute_kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: GeneratorLike = None,
) -> Tensor:
    """Uniform, with the same variance as `kaiming_normal_`."""
    bound = math.sqrt(3) * _compute_kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def orthogonal_(tensor: Tensor, gain: float = 1.0, generator: GeneratorLike = None) -> Tensor:
    """Random orthonormal rows (or columns, if there are fewer of them), which suits recurrent weights.

    >>> weight = al.nn.init.orthogonal_(al.zeros(3, 3))
    >>> al.allclose(weight @ weight.T, al.eye(3))
    True
    """
    column_count, row_count = fans(tensor)[0], tensor.shape[0]
    gaussian = normal_(tensor, generator=generator).numpy().reshape(row_count, column_count).astype(float)
    q, r = np.linalg.qr(gaussian.T if row_count < column_count else gaussian)
    q *= np.sign(np.diag(r))  # QR favors some signs, and this makes all rotations equally likely
    return constant_(tensor, gain * (q.T if row_count < column_count else q).reshape(tensor.shape))
