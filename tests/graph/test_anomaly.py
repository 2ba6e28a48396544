"""The warning about NaNs and infinities."""

import numpy as np
import pytest

import autograd_lite as al


@pytest.mark.parametrize(
    ("function", "point", "message"),
    [
        (lambda z: al.log(z.exp() / z.exp().sum()), [1000, -1000], "loss is not finite.*exp.*inf at index .0.*softmax"),
        (lambda x: al.where(x > 0, al.sqrt(x), 0), [-1], "gradient of x is not finite.*sqrt.*clamp"),
        (lambda x: x.sqrt(), [0], "sqrt, whose rule returned inf"),
        (lambda x: x * np.array([np.nan]), [1], "entered through mul.*already contained nan"),
    ],
)
def test_backward_warning_names_first_nonfinite_op(function, point, message):
    with np.errstate(all="ignore"):
        loss = function(al.variable(point, name="x")).sum()
    with pytest.warns(al.NonFiniteWarning, match=message) as caught:
        loss.backward()
    assert [warning.filename for warning in caught] == [__file__]


def test_large_finite_gradient_does_not_warn():
    x = al.variable([1, 1])
    (x * 1e200).sum().backward()
    assert x.grad.tolist() == [1e200, 1e200]
