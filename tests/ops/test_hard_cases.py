"""Inputs that are common sources of autodiff bugs: kinks, extreme values and mismatched shapes."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.nn import functional as F

GRADIENT_CASES = {
    "a fork behind a fork": (lambda x: (h := 3 * x) * h + h, 2, 39),
    "a column times a matrix": (lambda x: x * np.ones((2, 3)), [[1], [2]], [[3], [3]]),
    "a column in where": (lambda x: al.where(np.ones((2, 3), bool), x, 0), [[1], [2]], [[3], [3]]),
    "a column in a batched matmul": (lambda x: np.ones((3, 1, 2)) @ x, [[1], [2]], [[3], [3]]),
    "a column in einsum": (lambda x: al.einsum("ij,ij->", x, np.ones((2, 3))), [[1], [2]], [[3], [3]]),
    "a repeated index": (lambda x: x[[0, 0, 2]], [1, 2, 3], [2, 0, 1]),
    "max shares a tie": (lambda x: x.max(), [1, 3, 3], [0, 0.5, 0.5]),
    "amax shares a tie": (lambda x: x.amax(0), [1, 3, 3], [0, 0.5, 0.5]),
    "max along an axis picks the first": (lambda x: x.max(0).values, [1, 3, 3], [0, 1, 0]),
    "min along an axis picks the first": (lambda x: x.min(-1).values, [1, 1, 3], [1, 0, 0]),
    "maximum at a tie": (lambda x: al.maximum(x, 1), 1, 0.5),
    "minimum at a tie": (lambda x: al.minimum(1, x), 1, 0.5),
    "relu at 0": (al.relu, 0, 0),
    "abs at 0": (al.abs, 0, 0),
    "clamp at its bounds": (lambda x: x.clamp(0, 1), [-1, 0, 0.5, 1, 2], [0, 0, 1, 0, 0]),
    "x to the 0 at 0": (lambda x: x**0, 0, 0),
    "x to a tensor 0 at 0": (lambda x: x ** al.tensor([0.0, 1.0, 2.0]), [0, 0, 0], [0, 1, 0]),
    "0 to the y": (lambda y: 0**y, 3, 0),
    "a product with a zero": (al.prod, [2, 0, 3], [0, 6, 0]),
    "a product with two zeros": (al.prod, [0, 0, 3], [0, 0, 0]),
    "the norm of zeros": (al.norm, [0, 0], [0, 0]),
    "the 3-norm of zeros": (lambda x: x.norm(3), [0, 0], [0, 0]),
    "std of equal elements": (al.std, [0.1, 0.1, 0.1], [0, 0, 0]),
    "softplus at 0": (F.softplus, 0, 0.5),
    "a logit of 0": (lambda z: F.binary_cross_entropy_with_logits(z, 1.0), 0, -0.5),
    "dividing an integer": (lambda x: x / 2, 7, 0.5),
    "sigmoid saturated": (al.sigmoid, [-1000, 1000], [0, 0]),
    "tanh saturated": (al.tanh, [-1000, 1000], [0, 0]),
    "softplus saturated": (F.softplus, [-1000, 1000], [0, 1]),
    "an inactive relu before an infinite derivative": (lambda x: x.relu().sqrt(), [-1, 4], [0, 0.25]),
    "a tiny divisor": (lambda x: 2.0**-600 / x, 2.0**-600, -(2.0**600)),
    "a masked score": (
        lambda z: F.cross_entropy(z + np.array([0, 0, -np.inf]), [1.0, 0, 0]),
        [0, 0, 0],
        [-0.5, 0.5, 0],
    ),
}


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(("function", "point", "expected"), GRADIENT_CASES.values(), ids=GRADIENT_CASES)
def test_gradient_at_edge_case(function, point, expected, create_graph):
    x = al.variable(point)
    function(x).sum().backward(create_graph=create_graph)
    assert x.grad.tolist() == expected


def test_polynomial_has_second_derivative_at_zero():
    assert al.hessian(lambda x: sum((k + 1) * x**k for k in range(4)), 0.0).item() == 6


def test_only_last_write_to_repeated_index_gets_gradient():
    values, out = al.variable([1, 2]), al.zeros(2)
    out[[0, 0]] = values
    out.sum().backward()
    assert (out.tolist(), values.grad.tolist()) == ([2, 0], [0, 1])


@pytest.mark.parametrize(("score", "loss", "gradient"), [(-60, 60, -1), (60, 0, 0)])
def test_binary_cross_entropy_of_saturated_sigmoid(score, loss, gradient):
    z = al.variable(score)
    out = F.binary_cross_entropy(al.sigmoid(z), al.tensor(1.0))
    out.backward()
    assert (out.item(), z.grad.item()) == pytest.approx((loss, gradient))


def test_infinite_binary_cross_entropy_warning_recommends_logits():
    z = al.variable(60)
    with pytest.warns(al.NonFiniteWarning, match="with_logits"):
        loss = F.binary_cross_entropy(al.sigmoid(z), al.tensor(0.0))
    with pytest.warns(al.NonFiniteWarning, match="with_logits"):
        loss.backward()
    assert loss.item() == np.inf
    stable = F.binary_cross_entropy_with_logits(z, al.tensor(0.0))
    assert (stable.item(), al.grad(stable, z)[0].item()) == (60, 1)


def test_log_softmax_does_not_underflow_in_float32():
    assert al.tensor([120, 0], dtype=al.float32).log_softmax(0).tolist() == [0, -120]


@pytest.mark.parametrize("loss", [F.mse_loss, F.binary_cross_entropy, F.binary_cross_entropy_with_logits])
def test_loss_rejects_column_against_vector(loss):
    with pytest.raises(al.ShapeError, match=r"\(3, 1\).*\(3,\).*reshape\(3, 1\)"):
        loss(al.rand(3, 1), al.rand(3))


@pytest.mark.parametrize("options", [{}, {"label_smoothing": 0.1}])
@pytest.mark.parametrize("label", [-1, 3])
def test_cross_entropy_rejects_label_out_of_range(label, options):
    with pytest.raises(IndexError, match=f"label {label}.*0 to 2"):
        F.cross_entropy(al.zeros(2, 3), al.tensor([0, label]), **options)


INVALID_CALLS = {
    "inner sizes 3 and 2": lambda: al.ones(2, 3) @ al.ones(2, 3),
    r"add of w \(2,\) and \(3,\)": lambda: al.ones(2, name="w") + al.ones(3),
    r"\(2, 3\).*\(2, 1\)": lambda: F.cross_entropy(al.ones(2, 3), al.tensor([[0], [1]])),
    r"\.long\(\)": lambda: F.cross_entropy(al.ones(2, 3), al.tensor([0.0, 1.0])),
    "with_logits": lambda: F.binary_cross_entropy(al.tensor([2.0]), al.tensor([1.0])),
    "classes 0 and 1": lambda: F.binary_cross_entropy_with_logits(al.tensor([2.0]), al.tensor([-1.0])),
    "labels of −1 and": lambda: F.hinge_loss(al.ones(2), al.tensor([0, 1])),
    "label 3 for 3 classes": lambda: F.one_hot(al.tensor([3]), 3),
    "label 2 for 2 classes": lambda: F.nll_loss(al.zeros(1, 2), al.tensor([2])),
    r"bias of shape \(4, 2\)": lambda: F.linear(al.ones(1, 3), al.ones(2, 3), al.ones(4, 2)),
    "Join them with": lambda: F.binary_cross_entropy([al.variable(0.5)], al.ones(1)),
    "reduction must be": lambda: F.mse_loss(al.ones(1), al.ones(1), reduction="average"),
    "out of bounds": lambda: al.ones(2, 2).sum(2),
    "al.stack": lambda: al.ones(2) * [al.variable(1), al.variable(2)],
    "same length": lambda: al.tensor([[1], [2, 3]]),
    "real numbers": lambda: al.tensor(["1"]),
    "integers or booleans": lambda: al.ones(3)[al.tensor([1.0])],
    r"\.sum\(\) or \.mean\(\)": lambda: al.variable([1, 2]).backward(),
    "al.variable": lambda: (al.tensor(1.0) * 2).backward(),
    "only on the CPU": lambda: al.ones(1).to("cuda"),
}


@pytest.mark.parametrize(("message", "call"), INVALID_CALLS.items(), ids=INVALID_CALLS)
def test_error_message_names_cause(message, call):
    with pytest.raises((ValueError, TypeError, IndexError, RuntimeError), match=message):
        call()


def test_contiguous_copy_has_row_major_layout_and_passes_gradient():
    x = al.variable([[1, 2, 3], [4, 5, 6]])
    copy = x.T.contiguous()
    (copy * np.arange(6).reshape(3, 2)).sum().backward()
    assert copy.detach().numpy().flags.c_contiguous
    assert (copy.tolist(), x.grad.tolist()) == ([[1, 4], [2, 5], [3, 6]], [[0, 2, 4], [1, 3, 5]])


@pytest.mark.parametrize(("loss_name", "expected"), [("mse_loss", 4), ("l1_loss", 1), ("huber_loss", 1)])
def test_loss_accepts_python_number_as_input(loss_name, expected):
    target = al.variable(3.0)
    getattr(al.nn.functional, loss_name)(1.0, target).backward()
    assert target.grad.item() == expected
