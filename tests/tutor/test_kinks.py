"""At kinks that cancel, the function has a derivative and the backward pass gives another number."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tutor.gradcheck import GradcheckError

ROWS = np.array([[1, 0.5, 1.5], [1, -1, 0.5], [1, 2, -1], [1, 0.25, 1]])
LABELS = np.array([1.0, 0, 1, 1])


def compute_logistic_loss(w):
    z = al.tensor(ROWS, dtype=w.dtype) @ w
    return (z.relu() - z * al.tensor(LABELS, dtype=w.dtype) + (1 + (-z.abs()).exp()).log()).mean()


CANCELLING_KINKS = [
    (compute_logistic_loss, [0, 0, 0], ROWS.T @ (0.5 - LABELS) / 4, ["relu", "abs"]),
    (lambda x: x.relu() - (-x).relu(), 0, 1, ["relu"]),
    (lambda x: x.clamp(min=0) + x.clamp(max=0), 0, 1, ["clamp"]),
    (lambda x: (x - 2).clamp(min=0) - (2 - x).clamp(min=0) - x, 2, 0, ["clamp"]),
    (lambda x: (x.abs() * x.sign()).exp().sum(), [0, 1], [1, np.e], ["abs"]),
    (lambda x: x[0].relu() - (-x[0]).relu() + x[1].abs(), [0, 0], [1, 0], ["relu"]),
]


@pytest.mark.parametrize("dtype", [al.float64, al.float32])
@pytest.mark.parametrize(("function", "point", "expected", "op_names"), CANCELLING_KINKS)
def test_gradcheck_fails_and_names_the_kinks(function, point, expected, op_names, dtype):
    with pytest.raises(GradcheckError) as exception_info:
        al.gradcheck(function, al.variable(point, dtype=dtype))
    assert (exception_info.value.mistake, exception_info.value.op) == ("kink", op_names[0])
    assert all(name in str(exception_info.value).splitlines()[-1].partition(". ")[0] for name in op_names)


@pytest.mark.parametrize("dtype", [al.float64, al.float32])
@pytest.mark.parametrize(("function", "point", "expected", "op_names"), CANCELLING_KINKS)
def test_check_gradient_accepts_only_the_true_derivative(function, point, expected, op_names, dtype):
    x = al.variable(point, dtype=dtype)
    out = function(x)
    assert al.check_gradient(out, x, expected).correct
    verdict = al.check_gradient(out, x, al.grad(out, x)[0])
    assert not verdict.correct
    assert "kinks" in verdict.message
    assert not al.check_gradient(out, x, np.add(expected, 0.3)).correct


def test_check_gradient_finds_the_true_derivative_of_an_inner_tensor():
    z = al.variable(2.0) * 3 - 6
    assert al.check_gradient(5 * (z.relu() - (-z).relu()), z, 5).correct


def test_gradcheck_fails_outside_the_one_sided_derivatives():
    with pytest.raises(GradcheckError, match="kinks of relu and abs"):
        al.gradcheck(lambda x: x.relu() - (-x).relu() + 0.1 * x.abs(), al.variable(0.0))


def test_gradcheck_fails_where_two_masks_both_exclude_the_point():
    with pytest.raises(GradcheckError, match="comparison"):
        al.gradcheck(lambda x: x * (x > 0) + x * (x < 0), al.variable(0.0))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (al.relu, 0, 0),
        (al.abs, 0, 0),
        (al.max, [3] * 50, [1 / 50] * 50),
        (al.norm, [0, 0], [0, 0]),
        (lambda x: x.relu() ** 2, 0, 0),
        (lambda x: x**3, 0, 0),
        (lambda x: x.relu() - (-x).relu(), 1e-13, 1),
    ],
)
def test_a_kink_that_does_not_cancel_keeps_its_convention(function, point, expected):
    x = al.variable(point)
    verdict = al.check_gradient(function(x), x, expected)
    assert verdict.correct
    assert "kink" not in verdict.message
