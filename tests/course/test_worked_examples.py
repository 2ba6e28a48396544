"""Gradients that have been published, or worked by hand."""

import numpy as np
from pytest import approx  # noqa: PT013

import autograd_lite as al


def compute_gradients(out, *leaves):
    out.backward()
    return [leaf.grad.tolist() for leaf in leaves]


def test_cs231n_sum_and_product():
    x, y, z = al.variable(-2), al.variable(5), al.variable(-4)
    q = x + y
    f = q * z
    assert (q.item(), f.item()) == (3, -12)
    assert compute_gradients(f, x, y, z, q, f) == [-4, -4, 3, -4, 1]


def test_olah_fork():
    a, b = al.variable(2), al.variable(1)
    e = (a + b) * (b + 1)
    assert e.item() == 6
    assert compute_gradients(e, a, b) == [2, 5]


def test_cs231n_neuron():
    w, x = al.variable([2, -3, -3]), al.variable([-1, -2])
    out = al.sigmoid(w[:2] @ x + w[2])
    assert out.item() == approx(0.7310585786, abs=1e-10)
    dw, dx = compute_gradients(out, w, x)
    assert dw == approx([-0.1966119332, -0.3932238665, 0.1966119332], abs=1e-10)
    assert dx == approx([0.3932238665, -0.5898357997], abs=1e-10)


def test_baydin_in_both_modes():
    def f(x1, x2):
        return al.log(x1) + x1 * x2 - al.sin(x2)

    x1, x2 = al.variable(2), al.variable(5)
    assert compute_gradients(f(x1, x2), x1, x2) == approx([5.5, 1.7163378145], abs=1e-10)
    values, tangents = al.jvp(lambda a, b: (al.log(a), a * b, al.sin(b), f(a, b)), (x1, x2), (1, 0))
    assert values[-1].item() == approx(11.652071455, abs=1e-9)
    assert [tangent.item() for tangent in tangents] == [0.5, 5, 0, 5.5]


def test_three_two_one_network():
    x, w1 = al.variable([0.1, -0.3, 1]), al.variable([[0.2, 0.5, -0.1], [0.1, -0.2, 0.3]])
    b1, w2, b2 = al.variable([0.3, 0.6]), al.variable([0.2, 0.5]), al.variable(0.3)
    a = al.sigmoid(w1 @ x + b1)
    y = al.sigmoid(w2 @ a + b2)
    loss = al.nn.functional.binary_cross_entropy(y, al.tensor(0.0))
    assert a.tolist() == approx([0.5174929, 0.7251195], abs=1e-7)
    assert (y.item(), loss.item()) == approx((0.682667613, 1.147805515), abs=1e-9)
    y_gradients = [0.216632543, 0.112105794, 0.157084481, 0.043326509, 0.108316272, 0.010818369, 0.021589730]
    loss_gradients = [0.682667613, 0.353275614, 0.495015597, 0.136533523, 0.341333807, 0.034091601, 0.068035068]
    y_gradients += [0.004322647, 0.001091239, 0.005395082]
    loss_gradients += [0.013621827, 0.003438787, 0.017001360]
    for out, expected in (y, y_gradients), (loss, loss_gradients):
        assert np.hstack(al.grad(out, [b2, w2, a, b1, x])).tolist() == approx(expected, abs=1e-9)


def test_mazur_network_and_its_update():
    w1, w2 = al.variable([[0.15, 0.20], [0.25, 0.30]]), al.variable([[0.40, 0.45], [0.50, 0.55]])

    def forward():
        h = al.sigmoid(w1 @ [0.05, 0.10] + 0.35)
        return h, 0.5 * ([0.01, 0.99] - al.sigmoid(w2 @ h + 0.60)) ** 2

    h, errors = forward()
    assert [al.grad(error, h)[0][0].item() for error in errors] == approx([0.055399425, -0.019049118], abs=1e-9)
    assert errors.sum().item() == approx(0.298371109, abs=1e-9)
    errors.sum().backward()
    assert (w2.grad[0, 0].item(), w1.grad[0, 0].item()) == approx((0.082167041, 0.000438568), abs=1e-9)
    with al.no_grad():
        w1 -= 0.5 * w1.grad
        w2 -= 0.5 * w2.grad
    assert w2.flatten().tolist() == approx([0.358916480, 0.408666186, 0.511301270, 0.561370121], abs=1e-9)
    assert forward()[1].sum().item() == approx(0.2910277737, abs=1e-10)


def test_logistic_gradient():
    rows = np.array([[1, 0.5, 1.5], [1, -1, 0.5], [1, 2, -1], [1, 0, 1]])
    theta = al.variable([0.1, -0.2, 0.3])
    loss = al.nn.functional.binary_cross_entropy_with_logits(rows @ theta, [1, 0, 1, 0], reduction="sum")
    assert compute_gradients(loss, theta)[0] == approx([0.174310, -2.096632, 0.965622], abs=1e-6)
