"""`grad`, `jacobian`, `hessian` and `jvp`."""

import math

import numpy as np
import pytest

import autograd_lite as al


def test_grad_computes_derivatives_of_any_order():
    x = al.variable(2)
    y, derivatives = x**3, []
    for _ in range(5):
        (y,) = al.grad(y, x, create_graph=True)
        derivatives.append(y.item())
    assert derivatives == [12, 12, 6, 0, 0]
    assert x.grad is None


def test_constant_gradient_has_zero_derivative():
    x = al.variable(2)
    assert al.grad(al.grad(3 * x, x, create_graph=True)[0], x)[0].item() == 0


def test_backward_can_be_recorded():
    x = al.variable(1)
    al.sin(x).backward(create_graph=True)
    assert al.grad(x.grad, x)[0].item() == pytest.approx(-math.sin(1))


def test_grad_accepts_several_outputs_and_nonleaf_inputs():
    x = al.variable([1, 2])
    h = x * x
    dh, dx = al.grad([h.sum(), 3 * h], [h, x], [None, al.tensor([1.0, 10.0])])
    assert (dh.tolist(), dx.tolist()) == ([4, 31], [8, 124])


def test_unused_input_raises_unless_allowed():
    x, unused = al.variable(1), al.variable(1, name="b")
    with pytest.raises(al.GraphError, match=r"depend on b.*allow_unused"):
        al.grad(x * 2, [x, unused])
    assert al.grad(x * 2, [x, unused], allow_unused=True)[1] is None


def test_jacobian_treats_captured_tensor_as_constant():
    x = al.variable(3)
    assert al.jacobian(lambda v: v * x, x).item() == al.jacobian(lambda v: v * x, x, create_graph=True).item() == 3


def flatten_blocks(blocks):
    return [array for block in blocks for array in flatten_blocks(block)] if isinstance(blocks, tuple) else [blocks]


@pytest.mark.parametrize("transform", ["jacobian", "hessian", "jvp"])
def test_transform_matches_pytorch(torch, transform):
    rng = np.random.default_rng(0)
    point, direction = [[rng.normal(size=shape) for shape in [(2, 3), (3,), ()]] for _ in range(2)]

    def function(w, x, unused):
        h = (w @ x).tanh()
        return (h.softmax(0) * h).sum() if transform == "hessian" else (h, x * x)

    def run_transform(lib):
        arguments = [
            tuple(map(lib.tensor, arrays)) for arrays in ([point, direction] if transform == "jvp" else [point])
        ]
        with lib.no_grad():
            return flatten_blocks(getattr(lib.autograd.functional, transform)(function, *arguments))

    for actual, expected in zip(run_transform(al), run_transform(torch), strict=True):
        assert not actual.requires_grad
        np.testing.assert_allclose(actual.numpy(), expected.numpy(), atol=1e-12, strict=True)
