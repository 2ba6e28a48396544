"""Elementwise notation, accented names, and consoles that cannot encode Unicode."""

import contextlib
import io
import re
import unicodedata

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.notation.escaping import escape_latex_text
from autograd_lite.notation.formatting import typeset_name
from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.tracing.recording import record_pass
from autograd_lite.views.page.mathml import render_formula
from tests.tracing.formula_parser import evaluate_formula


def format_expression(function, shape):
    A, B = al.variable(np.full(shape, 2.0)), al.variable(np.full(shape, 3.0))
    return record_pass(function(A, B), np.ones(shape), {"A": A, "B": B}).output.formula


@pytest.mark.parametrize(
    ("function", "scalar_text", "text", "latex"),
    [
        (lambda A, B: A**-1, "A⁻¹", "A^∘(−1)", r"A^{\circ (-1)}"),
        (lambda A, B: A**2, "A²", "A^∘2", r"A^{\circ 2}"),
        (lambda A, B: A.square(), "A²", "A^∘2", r"A^{\circ 2}"),
        (lambda A, B: A**B, "A^B", "A^∘B", r"A^{\circ B}"),
        (lambda A, B: 2**A, "2^A", "2^∘A", r"2^{\circ A}"),
        (lambda A, B: A.exp(), "e^A", "e^∘A", r"e^{\circ A}"),
        (lambda A, B: A.sqrt(), "√A", "A^∘(1/2)", r"A^{\circ (1/2)}"),
        (lambda A, B: A / B, "A/B", "A ⊘ B", r"A \oslash B"),
        (lambda A, B: A.reciprocal(), "1/A", "1 ⊘ A", r"1 \oslash A"),
        (lambda A, B: A // B, "⌊A/B⌋", "⌊A ⊘ B⌋", r"\lfloor {A} \oslash {B} \rfloor"),
        (lambda A, B: A.log(), "ln(A)", "ln∘(A)", r"\ln^{\circ}(A)"),
        (lambda A, B: A.log1p(), "ln(1 + A)", "ln∘(1 + A)", r"\ln^{\circ}(1 + {A})"),
        (lambda A, B: A.sin(), "sin(A)", "sin∘(A)", r"\sin^{\circ}(A)"),
    ],
)
def test_elementwise_ops_on_matrices_use_hadamard_notation(function, scalar_text, text, latex):
    expression = format_expression(function, (2, 2))
    assert (expression.text, expression.latex) == (text, latex)
    assert ("⊘" if "⊘" in text else "∘") in render_formula(expression)
    assert format_expression(function, ()).text == format_expression(function, (2,)).text == scalar_text


@pytest.mark.parametrize(("shape", "expected"), [((), "|A|"), ((2,), "abs(A)"), ((2, 2), "abs(A)")])
def test_abs_does_not_read_as_a_norm_or_a_determinant(shape, expected):
    assert format_expression(lambda A, B: abs(A), shape).text == expected


@pytest.mark.parametrize("text", ["A⁻¹", "A²", "e^A", "√A", "1/A", "ln(A)", "|A|"])
def test_parser_rejects_matrix_functions(text):
    with pytest.raises(AssertionError, match="reads as a"):
        evaluate_formula(text, {"A": np.ones((2, 2))})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("θ̂", r"\hat{\theta }"),
        ("x̄₁", r"\bar{x}_{1}"),
        ("ẋ", r"\dot{x}"),
        ("v⃗", r"\vec{v}"),
        ("θ̂_old", r"{{\hat{{\theta }}}{\_}\text{old}}"),
    ],
)
def test_a_combining_accent_becomes_a_latex_accent(name, expected):
    assert typeset_name(name).latex == expected


@pytest.mark.parametrize("base", ["", "x", "θ", "loss", "_", "x₁", "权"])
def test_latex_contains_no_combining_character(base):
    """KaTeX cannot parse one that follows a brace, or one that it has no accent for."""
    for code in range(0x300, 0x370):
        name = base + chr(code) * (1 + code % 6)
        assert not any(map(unicodedata.combining, typeset_name(name).latex + escape_latex_text(name))), ascii(name)


def test_an_explanation_typesets_an_accented_name():
    theta = al.variable(2.0, name="θ̂")
    latex = al.explain(theta * theta, theta).latex
    assert latex.isascii()
    assert r"\partial \hat{\theta }" in latex


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_trace_attributes_print_on_legacy_console(encoding):
    theta = al.variable([[1.0, 2.0], [3.0, 4.0]], name="θ̂")
    loss = (theta**2 / theta.log1p()).sum()
    trace, explanation = al.trace(loss, lr=0.1), al.explain(loss, theta, (0, 1))
    console = io.TextIOWrapper(io.BytesIO(), encoding)
    with contextlib.redirect_stdout(console):
        print(trace, trace.backward, explanation, explanation.paths, explanation.paths[0].route)
        for step in (*trace, *al.trace(loss, "forward", theta)):
            print(step, step.to_text(), step.heading, step.formula, repr(step.vertex), repr(step.edge))
        assert "∂" in trace.to_json() or r"\u2202" in trace.to_json()
        print(explanation.to_text(), trace.backward[-1].input, trace.backward[0].output)
        assert "→ θ̂" in trace.to_text()
        assert "→ θ̂[0, 1]" in explanation.to_text()
    console.seek(0)
    printed = console.read()
    assert "v_1 = theta_hat.^2" in printed
    assert "v_1 ./ v_2" in printed
    assert not re.search(r"\\u[0-9a-f]{4}", printed)


def test_factor_named_backslash_is_parenthesized():
    x = al.variable(3.0, name="\\")
    assert get_formulas(record_pass(x**2).edges[0]).local.text == "2(\\)"
