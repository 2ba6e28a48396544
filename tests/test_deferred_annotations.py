"""Nothing evaluates a user's annotations, whose names may be imported only under TYPE_CHECKING."""

from typing import TYPE_CHECKING

import pytest

import autograd_lite as al

if TYPE_CHECKING:
    import numpy.typing as npt

    from autograd_lite import Tensor


def compute_loss(w: Tensor, x: Tensor) -> Tensor:
    return w * x + x


def differentiate_cube(g: Tensor, out: Tensor, x: npt.NDArray) -> Tensor:
    return g * 3 * x**2


class Scale(al.nn.Module):
    cached_output: Tensor

    def __init__(self, factor: npt.ArrayLike = 1) -> None:
        super().__init__()
        self.factor, self.weight = factor, al.nn.Parameter(2.0)

    def forward(self, x: Tensor) -> Tensor:
        return self.factor * self.weight * x


@pytest.mark.parametrize("function", [compute_loss, differentiate_cube, Scale.__init__, Scale.forward])
def test_sample_annotations_cannot_be_evaluated(function):
    with pytest.raises(NameError):
        _ = function.__annotations__


def test_custom_op():
    @al.op(differentiate_cube)
    def cube(x: npt.NDArray) -> npt.NDArray:
        return x**3

    x = al.variable(2.0)
    assert al.trace(cube(x)).backward[0].total == 12
    assert al.gradcheck(cube, x)


def test_module_repr():
    assert repr(Scale(3)) == "Scale(factor=3)"


def test_gradcheck():
    assert al.gradcheck(compute_loss, (al.variable(2.0), al.variable(3.0)))
    assert al.gradcheck(Scale(3), al.variable(1.0))


def test_worksheet():
    assert {"df/dw", "df/dx"} <= set(al.worksheet(compute_loss).blanks)


def test_functional_transforms_and_decorators():
    assert al.jacobian(Scale(3).forward, 1.0).item() == 6
    assert al.no_grad()(compute_loss)(al.variable(2.0), al.variable(3.0)).item() == 9
