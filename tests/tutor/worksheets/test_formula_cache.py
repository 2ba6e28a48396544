"""Sheets are the same whether their formulas are derived or reused."""

import inspect

import pytest

import autograd_lite as al
from autograd_lite.ops import activations, arithmetic
from autograd_lite.tutor.worksheets import make_worksheets
from autograd_lite.tutor.worksheets.formula_cache import FormulaCache
from autograd_lite.tutor.worksheets.schema import STORED_OPS

leaky = al.op(lambda g, out, x: g if x > 0 else 0.1 * g, name="leaky")(lambda x: x if x > 0 else 0.1 * x)


def make_exercise(function):
    parameters = inspect.signature(function.op.forward).parameters.values()
    operand_count = sum(parameter.default is parameter.empty for parameter in parameters) or 1
    return lambda x, y, z: function(*(x, y)[:operand_count]) * y * z


EXERCISES = {
    "cross entropy": lambda w, x, y=1: al.nn.functional.binary_cross_entropy(al.sigmoid(w * x), y),
    "branch": lambda x, y: x * y if x > 0 else x / y,
    "where": lambda x, y: al.where(x > y, x * y, x / y),
    "computed constant": lambda x, y: x ** round(abs(y.item())) * y,
    "user op": lambda x, y: leaky(x) * y,
} | {
    name: make_exercise(function)
    for module in (activations, arithmetic)
    for name, function in vars(module).items()
    if name in STORED_OPS and hasattr(function, "op") and name not in ("where", "spread", "zero_as_one")
}


@pytest.mark.parametrize("name", EXERCISES)
def test_cached_formulas_equal_derived_ones(monkeypatch, name):
    actual = make_worksheets(EXERCISES[name], list("abcde"))
    monkeypatch.setattr(FormulaCache, "copy_formulas_to", lambda self, recording: None)
    assert actual == make_worksheets(EXERCISES[name], list("abcde"))
