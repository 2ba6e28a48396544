"""Every printed line of arithmetic holds when independent code evaluates the digits that it shows."""

import ast
import re

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing.formulas import get_formulas, typeset_evaluation, typeset_gradient
from autograd_lite.tracing.recording import record_pass
from tests.tracing.formula_parser import assert_arithmetic_is_correct

FUNCTIONS = [
    lambda w, x: (w * x).tanh() + w,
    lambda w, x: (w * x).sigmoid() * x - w / x,
    lambda w, x: (w.exp() - x.exp()) ** 2 + (w * w + x * x).sqrt(),
    lambda w, x: (w * w).log() * (x / 3).sin() + (w * 40).cos() - 2**x,
    lambda w, x: (x * x + 1) ** w - w * 0.9999999 + w,
]


def test_a_saturated_tanh_shows_enough_digits():
    w, x = al.variable(1.5), al.variable(2.0)
    assert "1 − 0.995055² = 0.009866" in al.trace((w * x).tanh() + w).to_text()


@pytest.mark.parametrize("dtype", [al.float64, al.float32])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_scalar_trace_arithmetic_evaluates_to_printed_results(function, dtype):
    for values in np.random.default_rng(0).normal(size=(6, 2)) * 2:
        w, x = (al.tensor(value, True, dtype=dtype) for value in values)
        f = function(w, x)
        trace = al.trace(f, lr=1 / 3)
        lines = [line.formula for step in (*trace, *al.trace(f, "forward", w)) for line in step.lines]
        lines += [typeset_gradient(vertex) for vertex in trace.recording.vertices]
        lines += [*al.explain(f, w).lines, *al.explain(f, w, most=1).lines]
        # At least each op's value in both modes, and each edge's product, is worked out.
        expected_count = 2 * len(trace.forward) + len(trace.backward)
        assert sum(assert_arithmetic_is_correct(line.text) for line in lines) >= expected_count


def test_array_total_equals_sum_of_printed_addends():
    for values in np.random.default_rng(0).normal(size=(10, 3)):
        x = al.variable(values)
        total = al.trace((x.sin() - x).sum()).backward[-1].lines[-1].formula.text
        first, second, expected = (ast.literal_eval(side.replace("−", "-")) for side in re.findall(r"\[.*?\]", total))
        assert [float(f"{element:.4g}") for element in np.add(first, second)] == expected


def test_operands_keep_four_digits_where_those_suffice():
    x = al.variable(1 / 3)
    assert typeset_evaluation(record_pass(x * 2 + 5).output).text == "v₂ = v₁ + 5 = 0.6667 + 5 = 5.667"


def test_irreproducible_arithmetic_is_omitted():
    x, y, p = al.variable(0.1 + 0.2), al.variable(0.3), al.variable(1.0)
    assert typeset_evaluation(record_pass(x - y).output).text == "v₁ = x − y = 5.551e−17"
    target = al.tensor(1.0)
    (edge,) = record_pass(al.nn.functional.binary_cross_entropy(p, target)).edges  # the formula has 0/0 here
    assert (get_formulas(edge).substituted_local, edge.local_derivative) == (None, -1)


def test_a_product_of_one_element_arrays_has_a_multiplication_sign():
    w, x = al.variable([2.0]), al.variable([-3.0])
    assert typeset_evaluation(record_pass(w @ x).output).text == "v₁ = wᵀ x = 2 × (−3) = −6"


def test_parser_rejects_arithmetic_with_too_few_digits():
    with pytest.raises(AssertionError):
        assert_arithmetic_is_correct("∂a/∂z = 1 − a² = 1 − 0.9951² = 0.009866")
