"""The MathML of a formula preserves its numbers and names."""

import html
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograd_lite.notation.formatting import (
    COMMA,
    Formula,
    join_formulas,
    typeset_derivative,
    typeset_equation,
    typeset_name,
    typeset_number,
    typeset_text,
)
from autograd_lite.views.page.mathml import render_formula


def extract_text(markup):
    return "".join(ElementTree.fromstring(f"<p>{markup}</p>").itertext()).replace("\xa0", " ")


@given(st.lists(st.floats(-999, 999).filter(lambda x: x == 0 or abs(x) > 1e-3), min_size=1, max_size=8))
def test_cached_conversion_substitutes_each_formulas_numbers(numbers):
    formula = typeset_equation(*map(typeset_number, numbers))
    assert extract_text(render_formula(formula)) == formula.text.replace(" ", "")


@pytest.mark.parametrize("latex", [r"x^{2}_{1}", r"\sqrt[3]{5} + \frac12", r"\text{a70707000} + 4", r"\mathbf{1} + 2"])
def test_number_placeholders_do_not_change_output(latex):
    from latex2mathml.converter import convert

    assert extract_text(render_formula(Formula("x", latex))) == extract_text(convert(latex))


@pytest.mark.parametrize(
    "name", ["fc:w", "<w>", "w\\", "\\theta", "a&amp;b", "{a|b}", "</script>", "权重", "y_true", "5%"]
)
def test_name_is_escaped(name):
    markup = render_formula(typeset_derivative(typeset_name("f"), typeset_name(name)))
    assert name in extract_text(markup)
    assert set(re.findall(r"<(\w+)", markup)) <= {"math", "mfrac", "mrow", "mi", "mo", "mtext"}


def test_derivative_is_fraction_and_equation_can_break():
    markup = render_formula(
        typeset_equation(typeset_derivative(typeset_name("f"), typeset_name("x1")), typeset_number(2))
    )
    assert markup.count("<math>") == 2
    assert "<mfrac><mrow><mi>∂</mi><mi>f</mi></mrow><mrow><mi>∂</mi><msub><mi>x</mi><mn>1</mn></msub>" in markup


def test_unary_minus_and_compound_assignment_are_marked_up():
    assert "<mo>+=</mo>" in render_formula(Formula("a += b", r"a \mathrel{+}= b"))
    assert re.findall("<mo[^>]*>−", render_formula(Formula("|−1| − 2", "|-1| - 2"))) == ['<mo form="prefix">−', "<mo>−"]


def test_minus_of_keyword_argument_is_sign():
    assert '<mo form="prefix">−' in render_formula(Formula("f(dim=−1)", r"f(\text{dim=}-1)"))


def test_prime_is_not_raised_twice():
    assert render_formula(Formula("S′", "S'")) == "<math><mrow><mi>S</mi><mtext>′</mtext></mrow></math>"


def test_equals_sign_inside_group_does_not_split_formula():
    markup = render_formula(Formula("y = a/b", r"y = \frac{\left[ a = 1 \right]}{b} = 2"))
    assert (markup.count("<math>"), markup.count("<mfrac>"), extract_text(markup)) == (3, 1, "y=[a=1]b=2")


def test_list_of_long_names_can_break_between_items():
    names = join_formulas(
        COMMA, [typeset_name(f"network.{layer}.weight") + typeset_text(" (5×3)") for layer in range(4)]
    )
    assert render_formula(names).count("<math>") == 4


def test_malformed_latex_falls_back_to_text():
    assert html.escape("a<b") in render_formula(Formula("a<b", r"\left( a^"))
