"""Tensor creation, dtypes and formatting."""

import math

import numpy as np
import pandas as pd
import pytest

import autograd_lite as al
from autograd_lite.ops import exports

EXPRESSIONS = """
single * 2.5; single * integers; single / integers; single * np.float64(2); single * double; single * scalar_double
scalar_single * integers; scalar_single * scalar_double; scalar_single * double; integers / 2; integers * 2.5
integers * 2
integers.exp(); mask * single; mask.sum(); mask.sigmoid(); small / 255; small.sum(); lib.where(mask, single, 0)
lib.cat([single, double]); single ** integers; 2 ** single; single.float(); integers.double(); double.long()
lib.tensor([1, 2]); lib.tensor([1, 2.0]); lib.tensor(True); lib.tensor(np.ones(2)); lib.tensor([]); lib.zeros(2, 3)
lib.arange(3); lib.arange(0, 1, 0.25); lib.full((2,), 7); lib.full((2,), 7.0); lib.linspace(0, 1, 5); lib.eye(2, 3)
lib.ones_like(integers); lib.full_like(single, 2); lib.zeros_like(single, dtype=lib.int64); lib.Tensor([1, 2])
lib.FloatTensor([1, 2]); lib.LongTensor([1, 2]); lib.where(mask)[0]; lib.Tensor(2, 3).zero_(); lib.arange(end=2)
single.max(axis=0, keepdims=True).values; single.sum(axis=0); single.var(False); lib.maximum(single, scalar_double)
"""


@pytest.mark.parametrize("default", ["float32", "float64"])
@pytest.mark.parametrize("code", [code.strip() for code in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_types_promote_as_in_pytorch(torch, code, default):
    def evaluate_code(lib):
        previous_dtype = lib.get_default_dtype()
        lib.set_default_dtype(getattr(lib, default))
        dtypes = {"single": lib.float32, "double": lib.float64, "integers": lib.int64, "small": lib.uint8}
        names = {name: lib.tensor([1, 2], dtype=dtype) for name, dtype in dtypes.items()}
        names |= {f"scalar_{name}": names[name][0] for name in ("single", "double")}
        try:
            return eval(code, {**names, "mask": lib.tensor([True, False]), "lib": lib, "np": np}).numpy()
        finally:
            lib.set_default_dtype(previous_dtype)

    np.testing.assert_allclose(evaluate_code(al), evaluate_code(torch), rtol=1e-6, strict=True)


def test_gradient_has_dtype_of_its_tensor():
    single, scalar, double = al.variable([1, 2], dtype=al.float32), al.variable(3), al.variable([1, 1])
    ((single * scalar).double() * double).sum().backward()
    assert [tensor.grad.dtype for tensor in (single, scalar, double)] == [al.float32, al.float64, al.float64]


@pytest.mark.parametrize("left", [np.float64(2), np.array([2.0, 2.0]), [2, 2], pd.Series([2, 2])], ids=type)
def test_left_operand_may_be_any_numeric_type(left):
    w = al.variable([1, 3])
    (left * w).sum().backward()
    assert w.grad.tolist() == [2, 2]


def test_conversion_that_drops_gradient_warns():
    w = al.variable(0)
    with pytest.warns(al.LeftGraphWarning, match=r"item\(\)"):
        assert math.exp(w) == 1
    with pytest.warns(al.LeftGraphWarning, match="al.stack"):
        al.tensor([w, w])
    assert float(w.detach()) == w.item() == 0


def test_repr_and_format():
    loss = al.variable(2) / 3
    assert f"{loss:.3f}" == "0.667"
    assert repr(loss) == "tensor(0.6667, grad_fn=<DivBackward0>)"
    assert repr(al.ones(2, dtype=al.float32, name="w")) == "tensor([1., 1.], dtype=float32, name='w')"


def test_random_tensors_have_their_distributions():
    assert al.randn(20_000).std().item() == pytest.approx(1, abs=0.02)
    assert al.rand(20_000).mean().item() == pytest.approx(0.5, abs=0.01)
    assert set(al.randint(2, 5, (200,)).tolist()) == {2, 3, 4}
    assert set(al.randint(2, size=(200,)).tolist()) == {0, 1}
    assert al.normal(3, 2, (20_000,)).std().item() == pytest.approx(2, abs=0.04)
    assert al.bernoulli(al.full((20_000,), 0.2)).mean().item() == pytest.approx(0.2, abs=0.01)
    assert al.multinomial(al.tensor([1.0, 3.0]), 20_000, True).double().mean().item() == pytest.approx(0.75, abs=0.01)
    assert sorted(al.randperm(5).tolist()) == [0, 1, 2, 3, 4]


def test_frozen_leaf_gets_no_gradient():
    w, v = al.variable(2).requires_grad_(False), al.variable(3)
    (w * v).backward()
    assert (w.grad, v.grad.item()) == (None, 2)


def test_constructor_refuses_tracked_tensors():
    w = al.variable(1)
    with pytest.raises(al.GraphError, match=r"al\.stack"):
        al.Tensor([w, w])
    assert al.Tensor([w.detach(), 2]).tolist() == [1, 2]


def test_every_exported_op_is_a_method():
    x = al.tensor([-7.0, 5.0])
    assert x.remainder(3).tolist() == [2, 2]  # the class body does not list this op
    assert [name for name, value in vars(exports).items() if hasattr(value, "op") and not hasattr(x, name)] == []
