"""Elementwise arithmetic and elementary functions."""

from types import NoneType

import numpy as np

from autograd_lite.graph import Array, Operand, TensorBase, TensorOrArray, Trait
from autograd_lite.graph.dispatch import op
from autograd_lite.graph.dtypes import bool_, int64
from autograd_lite.kernels import elementwise
from autograd_lite.ops.comparison import apply_mask, zero_as_one


@op(
    lambda g, out, x, y: g,
    lambda g, out, x, y: g,
    traits=Trait.LINEAR,
    intuition="a sum passes the gradient on unchanged",
)
def add(x: Array, y: Array) -> Array:
    """x + y."""
    return x + y


@op(
    lambda g, out, x, y: g,
    lambda g, out, x, y: -g,
    traits=Trait.LINEAR,
    intuition=(
        "a difference passes the gradient to its first term unchanged",
        "what is subtracted gets the gradient negated",
    ),
)
def sub(x: Array, y: Array) -> Array:
    """x − y."""
    return x - y


@op(
    lambda g, out, x, y: g * y,
    lambda g, out, x, y: g * x,
    traits=Trait.PRODUCT,
    intuition="each factor is scaled by the other one",
)
def mul(x: Array, y: Array) -> Array:
    """x · y."""
    return x * y


@op(
    lambda g, out, x, y: g / y,
    lambda g, out, x, y: -g * (x / y / y),  # dividing twice, because y² can overflow
    traits=Trait.PRODUCT,
    intuition=(
        "the numerator gets the gradient divided by the denominator",
        "the further the denominator is from 0, the closer the quotient is to 0",
    ),
    advice="Keep the divisor away from 0, for instance by adding 1e-8.",
)
def div(x: Array, y: Array) -> Array:
    """x / y."""
    return x / y


@op(lambda g, out, x: -g, traits=Trait.LINEAR, intuition="negation flips the gradient's sign")
def neg(x: Array) -> Array:
    """−x."""
    return -x


def _compute_base_gradient[T: (TensorBase, Array)](g: T, out: T, x: T, y: Operand) -> T:
    if type(y) in (int, float) and y != 0:  # a constant exponent needs no mask, which would add nodes
        return g * y * (x if y == 2 else pow(x, y - 1))
    return g * y * pow(zero_as_one(x, y == 0), y - 1)  # the derivative of x⁰ is 0, even at x = 0


@op(
    _compute_base_gradient,
    lambda g, out, x, y: g * out * log(zero_as_one(x, y >= 0)),
    intuition=(
        "the exponent comes down as a factor",
        "the exponent's slope is the power itself times the base's logarithm",
    ),
    advice="A negative base needs a whole, constant exponent, and a base of 0 an exponent of 1 or more.",
)
def pow(x: Array, y: Array) -> Array:
    """x to the power y."""
    return elementwise.power(x, y)


@op(
    lambda g, out, x: g * out,
    intuition="the exponential is its own slope",
    advice="exp overflows on large inputs. Use softmax, log_softmax, logsumexp, sigmoid or softplus.",
)
def exp(x: Array) -> Array:
    """eˣ."""
    return np.exp(x)


@op(
    lambda g, out, x: g / x,
    text="ln({x})",
    latex=r"\ln({x})",
    intuition="the logarithm is steep near 0 and flat far from it",
    advice="log needs a positive input. For log(softmax(z)) use log_softmax(z), and for log(sigmoid(z)) "
    "use -softplus(-z).",
)
def log(x: Array) -> Array:
    """The natural logarithm."""
    return np.log(x)


@op(lambda g, out, x: g / (1 + x), text="ln(1 + {x})", latex=r"\ln(1 + {x})", advice="log1p needs x > −1.")
def log1p(x: Array) -> Array:
    """ln(1 + x), accurate for tiny x."""
    return np.log1p(x)


@op(
    lambda g, out, x: g / (2 * out),
    text="√({x})",
    latex=r"\sqrt{{x}}",
    intuition="the square root is steep near 0",
    advice="sqrt is undefined below 0 and infinitely steep at 0, even in the branch that where() does not "
    "choose. Use sqrt(x.clamp(min=1e-12)), or norm().",
)
def sqrt(x: Array) -> Array:
    """√x."""
    return np.sqrt(x)


@op(lambda g, out, x: g * 2 * x, intuition="the exponent comes down as a factor")
def square(x: Array) -> Array:
    """x²."""
    return x * x if getattr(x, "dtype", None) is not bool_ else x.astype(int64)


@op(lambda g, out, x: g * sign(x), text="|{x}|", latex="|{x}|", intuition="only the sign of the input matters")
def abs(x: Array) -> Array:
    """|x|. Its derivative at 0 is taken to be 0."""
    return np.abs(x)


@op(lambda g, out, x: g * cos(x))
def sin(x: Array) -> Array:
    """The sine, of radians."""
    return np.sin(x)


@op(lambda g, out, x: -g * sin(x))
def cos(x: Array) -> Array:
    """The cosine, of radians."""
    return np.cos(x)


@op(lambda g, out, x: g * (1 + out**2))
def tan(x: Array) -> Array:
    """The tangent, of radians."""
    return np.tan(x)


STEP_INTUITION = "a step is flat on both sides, so no gradient passes"
_piecewise_constant_op = op(lambda g, out, x: 0 * g, intuition=STEP_INTUITION)


@_piecewise_constant_op
def sign(x: Array) -> Array:
    """−1, 0 or 1."""
    return np.sign(x) if getattr(x, "dtype", None) is not bool_ else x


@_piecewise_constant_op
def floor(x: Array) -> Array:
    """The largest integer not above x."""
    return np.floor(x)


@_piecewise_constant_op
def ceil(x: Array) -> Array:
    """The smallest integer not below x."""
    return np.ceil(x)


@_piecewise_constant_op
def trunc(x: Array) -> Array:
    """The nearest integer in the direction of 0."""
    return np.trunc(x)


@op(lambda g, out, x, decimals: 0 * g, intuition=STEP_INTUITION)
def round(x: Array, decimals: int = 0) -> Array:
    """The nearest number with this many decimals; halves round to even."""
    return np.round(x, decimals)


@op(lambda g, out, x, value: 0 * g, None, text="{value}", latex="{value}", intuition="a constant has no slope")
def constant_in(x: Array, value: Array) -> Array:
    """`value`, as a function of x. A constant gradient is wrapped in this, so that its own derivative is 0."""
    return value


@op(lambda g, out, x, y: 0 * g, lambda g, out, x, y: 0 * g, text="⌊{x}/{y}⌋", latex=r"\lfloor {x}/{y} \rfloor")
def floor_divide(x: Array, y: Array) -> Array:
    """x // y."""
    return x // y


@op(lambda g, out, x, y: g, lambda g, out, x, y: -g * floor_divide(x, y), text="mod({x}, {y})")
def remainder(x: Array, y: Array) -> Array:
    """x % y."""
    return x % y


def _route_gradient_to_extremum[T: TensorOrArray](g: T, is_extremum: T, is_tie: T) -> T:
    return apply_mask(g, is_extremum) + apply_mask(g, is_tie) / 2


@op(
    lambda g, out, x, y: _route_gradient_to_extremum(g, x > y, x == y),
    lambda g, out, x, y: _route_gradient_to_extremum(g, y > x, x == y),
    traits=Trait.RECTIFIER,
    text="max({x}, {y})",
    latex=r"\max({x}, {y})",
    intuition="the larger input takes the gradient, and a tie shares it",
)
def maximum(x: Array, y: Array) -> Array:
    """The larger of x and y, elementwise."""
    return np.maximum(x, y)


@op(
    lambda g, out, x, y: _route_gradient_to_extremum(g, x < y, x == y),
    lambda g, out, x, y: _route_gradient_to_extremum(g, y < x, x == y),
    text="min({x}, {y})",
    latex=r"\min({x}, {y})",
    intuition="the smaller input takes the gradient, and a tie shares it",
)
def minimum(x: Array, y: Array) -> Array:
    """The smaller of x and y, elementwise."""
    return np.minimum(x, y)


def _compute_clamp_gradient[T: TensorOrArray](g: T, out: T, x: T, min: float | None, max: float | None) -> T:
    g = g if min is None else apply_mask(g, x > min)
    return g if max is None else apply_mask(g, x < max)


@op(
    _compute_clamp_gradient,
    traits=Trait.RECTIFIER,
    intuition="the gradient passes only where x was strictly inside the bounds",
)
def clamp_op(x: Array, min: float | None, max: float | None) -> Array:
    return elementwise.clip(x, min, max)


def clamp[T: TensorOrArray](x: T, min: Operand | None = None, max: Operand | None = None) -> T:
    """`x` limited to the interval from `min` to `max`, either of which may be omitted.

    As in PyTorch, the derivative at a bound is 0 if the bounds are numbers, and ½ if they are tensors.

    >>> al.tensor([-2.0, 0.5, 2.0]).clamp(-1, 1).tolist()
    [-1.0, 0.5, 1.0]
    """
    if min is None and max is None:
        raise TypeError("clamp() needs min, max or both.")
    min, max = (bound.item() if isinstance(bound, np.generic) else bound for bound in (min, max))
    if {type(min), type(max)} <= {int, float, NoneType}:
        return clamp_op(x, min, max)
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)
