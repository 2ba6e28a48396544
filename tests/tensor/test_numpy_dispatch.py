"""`np.f(tensor)` means what NumPy means, and never silently drops a gradient."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tensor.numpy_dispatch import UFUNCS

CALLS = """
np.sum(x, axis=0, keepdims=True); np.mean(x, 1); np.prod(x, axis=(0, 1)); np.max(x, axis=1); np.min(x); np.amax(x, 0)
np.var(x); np.std(x, axis=0, ddof=1); np.linalg.norm(x); np.linalg.norm(x, 1, axis=1); np.cumsum(x); np.cumsum(x, 1)
np.clip(x, 0.7, 1.2); np.where(x > 1, x, 0); np.where(np.eye(2, 3), x, 2 * x); np.reshape(x, (3, 2)); np.ravel(x)
np.squeeze(x[:1]); np.expand_dims(x, (0, 2)); np.transpose(x); np.transpose(x, (1, 0)); np.swapaxes(x, 0, 1)
np.flip(x); np.flip(x, 1); np.broadcast_to(x, (2, 2, 3)); np.copy(x); np.concatenate([x, np.ones((1, 3))])
np.concatenate([x, x], axis=None); np.stack([x, x], axis=-1); np.vstack([x, x[0]]); np.hstack([x, x])
np.hstack([1.0, x[0]]); np.take(x, [0, 4]); np.take(x, [2, 2], axis=1); np.dot(x, x.T); np.dot(x, 2); np.outer(x, x[0])
np.einsum('ij,kj', x, x); np.ones((4, 2)) @ x; np.median(x); np.median(x, 1); np.median(x, axis=0, keepdims=True)
np.roll(x, 2); np.roll(x, -1, axis=1); np.tile(x, (2, 1, 2)); np.moveaxis(x, 0, -1); np.diagonal(x, 1); np.cumprod(x)
np.cumprod(x, 1); np.column_stack([x, [1.0, 2.0]]); np.nan_to_num(x + [0, np.inf, np.nan], posinf=7)
np.round(x + 0.01, 1); np.pad(x, 1); np.pad(x, ((0, 1), (2, 1)), constant_values=(3, 4)); np.pad(x, (2, 1), 'reflect')
np.linalg.inv(x[:, 1:]); np.linalg.det(x[:, 1:]); np.linalg.solve(x[:, 1:], x[:, 0]); np.linalg.solve(x[:, 1:], x)
np.linalg.norm(x, 1); np.linalg.norm(x, -np.inf, keepdims=True); np.linalg.norm(x[0], -1)
"""
POINT = np.array([[0.55, 1.3, 0.8], [1.7, 0.35, 1.15]])


def check_against_numpy(function):
    direction = np.arange(1.0, 7).reshape(2, 3)
    value, tangent = al.jvp(function, POINT, direction)
    np.testing.assert_allclose(value.numpy(), function(POINT), strict=True)
    if value.is_floating_point():
        finite_difference = (function(POINT + 1e-7 * direction) - function(POINT - 1e-7 * direction)) / 2e-7
        np.testing.assert_allclose(tangent.numpy(), finite_difference, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("code", [code.strip() for code in CALLS.strip().replace("\n", ";").split(";")])
def test_function_matches_numpy(code):
    check_against_numpy(lambda x: eval(code, {"np": np, "x": x}))


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufunc_matches_numpy(ufunc):
    def function(x):
        x = x + 1 if ufunc is np.arccosh else x / 2.1 if ufunc in (np.arcsin, np.arccos, np.arctanh) else x
        operands = [x, x.T if ufunc is np.matmul else np.flip(x)][: ufunc.nin]
        return ufunc(*[operand > 1 for operand in operands]) if "d" not in "".join(ufunc.types) else ufunc(*operands)

    check_against_numpy(function)


@pytest.mark.parametrize(
    "code",
    [
        "np.percentile(x, 20)", "np.cbrt(x)", "np.linalg.svd(x)", "np.linalg.norm(x, 2)", "np.add.reduce(x)",
        "np.sum(x, dtype=float)", "np.copyto(np.zeros((2, 3)), x)", "np.zeros((2, 3)).__iadd__(x)",
        "np.append([1.0], x)", "np.full_like(x, x[0, 0])",
    ],
)  # fmt: skip
def test_nondifferentiable_call_raises(code):
    with pytest.raises(TypeError, match=r"t\.numpy\(\)"):
        eval(code, {"np": np, "x": al.variable(POINT)})


def test_functions_without_float_results_run_on_arrays():
    x = al.variable(POINT)
    assert np.allclose(x, POINT)
    assert np.array_equal(POINT, x)
    assert (np.shape(x), np.ndim(x), np.size(x), np.argmax(x)) == ((2, 3), 2, 6, 3)
    assert not np.isnan(x).any()
    assert np.zeros_like(x).tolist() == np.full_like(x, 0).tolist() == [[0] * 3] * 2


def test_tensor_without_requires_grad_acts_as_array():
    assert np.median(al.tensor(POINT)) == np.median(POINT)
    with al.no_grad():
        assert np.median(al.variable(POINT)) == np.median(POINT)


@pytest.mark.parametrize(
    "convert",
    [
        np.array([[1.0, 2.0], [3.0, 4.0]]).dot,
        np.array([1.0, 2.0]).dot,
        np.asarray,
        np.array,
        lambda w: np.array([w, w]),
    ],
)
def test_implicit_conversion_of_tracked_tensor_raises(convert):
    w = al.variable([1, 1])
    with pytest.raises(al.GraphError, match=r"X @ w.*t\.numpy\(\)"):
        convert(w)
    with al.no_grad():
        assert np.array_equal(convert(w), convert(np.ones(2)))


def test_array_on_left_of_matmul_keeps_gradient():
    w = al.variable([1, 1])
    ((np.array([[1, 2], [3, 4]]) @ w).sum() + (w**2).sum()).backward()
    assert w.grad.tolist() == [6, 8]
