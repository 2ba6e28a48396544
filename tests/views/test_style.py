"""`digits`, `show_numbers`, and pictures of several outputs."""

import json
import math
import re

import pytest

import autograd_lite as al
from autograd_lite.notation.formatting import format_number
from tests.networks import record_network
from tests.tracing.formula_parser import assert_arithmetic_is_correct
from tests.views.svg_reading import join_texts, read_nodes


def build_output():
    x = al.variable(0.7, "x")
    return (x.exp().named("q") * x).named("f")


@pytest.mark.parametrize(("digits", "expected"), [(2, "3.4"), (7, "3.42338")])
def test_digits_apply_to_every_format_but_json(digits, expected):
    steps = al.trace(build_output(), digits=digits)
    picture_text = join_texts(al.draw(build_output(), digits=digits))
    documents = steps.to_text(), steps.to_markdown(), steps.to_latex(), str(steps[-1]), join_texts(steps.draw())
    for text in (*documents, picture_text):
        assert re.search(rf"{expected}(?!\d)", text)
        assert not re.search(r"3\.423(?!\d)", text)
    assert json.loads(steps.to_json())["vertices"][0]["gradient"] == pytest.approx(1.7 * math.exp(0.7), rel=1e-6)
    assert format_number(math.pi) == "3.142"


def test_arithmetic_holds_with_more_digits():
    lines = [line.formula.text for step in al.trace(build_output(), lr=0.1, digits=6) for line in step.lines]
    assert sum(map(assert_arithmetic_is_correct, lines)) >= 5


@pytest.mark.parametrize("name", ["sequential", "attention", "recurrent", "cnn"])
def test_hidden_numbers_appear_in_no_text_or_picture(name):
    recording = record_network(name)
    steps = al.trace(recording, lr=1, show_numbers=False)
    for text in steps.to_text(), al.draw(recording, show_numbers=False).source:
        assert "∂" in text or "digraph" in text
        assert not re.search(r"\d\.\d{3}|passes \d|\?", text)


@pytest.mark.parametrize(("options", "expected"), [({"digits": 6}, {"3.42338"}), ({"show_numbers": False}, set())])
def test_page_follows_style(options, expected):
    page = al.trace(build_output(), lr=0.5, **options).to_html()
    assert set(re.findall(r"(?<=<mn>)3\.42\d{0,3}(?=<)", page)) == expected
    assert ("3.42" in page) == bool(expected)


def test_hidden_numbers_leave_formulas():
    steps = al.trace(build_output(), show_numbers=False)
    assert [line.formula.text for line in steps[-1].lines] == ["∂q/∂x = eˣ", "∂f/∂x += ∂f/∂q × ∂q/∂x"]
    assert "∂f/∂q = x" in join_texts(al.draw(build_output(), show_numbers=False))


@pytest.mark.parametrize("function", [al.draw, al.trace])
@pytest.mark.parametrize(
    "options", [{"digits": 0}, {"digits": 13}, {"digits": 2.5}, {"show_numbers": "no"}, {"notation": "latex"}]
)
def test_invalid_style_is_rejected(function, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}="):
        function(build_output(), **options)


@pytest.mark.parametrize("container", [list, tuple])
def test_draw_differentiates_sum_of_outputs(container):
    x = al.variable(3.0)
    a, b = x * x, 2 * x
    nodes = read_nodes(al.draw(container([a, b])))
    assert nodes["sum = a + b"][0] == "15"
    assert nodes["x"][-1].endswith("= 8")
    assert x.grad is None


def test_dict_keys_name_outputs():
    x = al.variable([1.0, 2.0])
    outputs = {"energy": x @ x, "shifted": x + 1}
    assert {"energy = xᵀ x", "shifted = x + 1"} <= read_nodes(al.draw(dict(outputs))).keys()
    assert outputs["energy"].name is None


@pytest.mark.parametrize(("outputs", "error"), [([], ValueError), ([1.0, 2.0], TypeError)])
def test_draw_rejects_invalid_outputs(outputs, error):
    with pytest.raises(error, match="tensor"):
        al.draw(outputs)
