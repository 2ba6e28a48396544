"""A user's own op behaves like a built-in one, and the common errors in one are reported."""

import math

import numpy as np
import pytest

import autograd_lite as al


@al.op(lambda g, out, x: g * (np.exp(x) - out))
def sinh(x):
    return math.sinh(x)


@al.op(lambda g, out, x, y, scale: g * scale * x / out, lambda g, out, x, y, scale: g * scale * y / out)
def hypot(x, y, scale=1.0):
    return np.sqrt(scale * (x * x + y * y))


def test_custom_op_has_second_derivative():
    assert al.jacobian(sinh, 1.0).item() == pytest.approx(math.cosh(1))
    assert al.hessian(sinh, 1.0).item() == pytest.approx(math.sinh(1))


def test_custom_op_accepts_options_and_broadcasts():
    x, y = al.variable([3, 0]), al.variable(4)
    hypot(x, y, 4).sum().backward()
    assert (x.grad.tolist(), y.grad.item()) == ([1.2, 0], 3.6)
    assert hypot(np.array([3.0]), 4).tolist() == [5]


def test_custom_op_accepts_variadic_inputs():
    @al.op(lambda input_index, g, out, *terms: g * (input_index + 1))
    def compute_weighted_sum(*terms):
        return sum((input_index + 1) * term for input_index, term in enumerate(terms))

    terms = [al.variable(1) for _ in range(3)]
    assert [g.item() for g in al.grad(compute_weighted_sum(*terms), terms)] == [1, 2, 3]


def double_inplace(g, *rest):
    g *= 2
    return g


@pytest.mark.parametrize(
    ("rule", "forward", "message"),
    [
        (lambda g, out, x: g, lambda x: x.sum(), r"returned shape \(\), but x has shape \(2,\)"),
        (lambda g, out, x: np.outer(g, x), lambda x: x * x, r"returned shape \(2, 2\)"),
        (lambda g, out, x: None, lambda x: x * 2, "`return` missing"),
        (double_inplace, lambda x: x * 2, "writes to one of its arguments"),
        (lambda g, out, x: g, lambda x: double_inplace(x), "writes to one of its arguments"),
        (lambda g, out, x: g, lambda x: None, "must return one NumPy array"),
    ],
)
def test_invalid_rule_or_forward_raises(rule, forward, message):
    x = al.variable([1, 2])
    with pytest.raises((TypeError, ValueError), match=message):
        al.op(rule)(forward)(x).sum().backward()
    assert x.tolist() == [1, 2]


def test_option_that_requires_grad_raises():
    with pytest.raises(TypeError, match="no rule for 'scale'"):
        hypot(al.variable(3), 4, al.variable(1))


def test_decorator_without_rules_raises():
    with pytest.raises(TypeError, match="rules in parentheses"):
        al.op(lambda x: x)(al.variable(1))


@pytest.mark.parametrize("read_number", [float, np.asarray, lambda x: x.item(), lambda x: x.tolist()])
def test_rule_that_reads_plain_numbers_has_no_formula_or_second_derivative(read_number):
    @al.op(lambda g, out, x: g * math.cos(read_number(x)))
    def sine(x):
        return np.sin(x)

    x = al.variable(0.5, name="x")
    (derivative,) = al.grad(sine(x) * x, x, create_graph=True)
    assert derivative.item() == pytest.approx(0.5 * math.cos(0.5) + math.sin(0.5))
    assert al.jvp(sine, 0.5, 2.0)[1].item() == pytest.approx(2 * math.cos(0.5))
    assert "∂v₁/∂x = sine_forward(∂x/∂x, x)" in al.trace(sine(x), mode="forward", wrt=x).to_text()
    with pytest.raises(al.GraphError, match="sine has no second derivative"):
        al.grad(derivative, x)
