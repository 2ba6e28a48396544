"""Formulas use textbook notation."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.notation.formatting import format_number
from autograd_lite.tracing.formulas import get_formulas, typeset_gradient
from autograd_lite.tracing.recording import record_pass

F = al.nn.functional


def record_first_edge(function, *, to="x"):
    x, y = al.variable(0.7), al.variable(1.3)
    a = function(x, y)
    return record_pass(a, variables={"x": x, "y": y, "a": a}).get_vertex(to).uses[0]


@pytest.mark.parametrize(
    ("function", "to", "title", "local", "latex"),
    [
        (lambda x, y: x.sigmoid(), "x", "a = σ(x)", "a(1 − a)", "a(1 - a)"),
        (lambda x, y: x.tanh(), "x", "a = tanh(x)", "1 − a²", "1 - a^{2}"),
        (lambda x, y: x**2, "x", "a = x²", "2x", "2x"),
        (lambda x, y: x**3, "x", "a = x³", "3x²", "3x^{2}"),
        (lambda x, y: x**y, "x", "a = xʸ", "y·x^(y − 1)", r"y \cdot x^{y - 1}"),
        (lambda x, y: 2**x, "x", "a = 2ˣ", "2ˣ ln 2", r"2^{x}\, \ln 2"),
        (lambda x, y: x / y, "y", "a = x/y", "−x/y²", r"-\frac{x}{y^{2}}"),
        (lambda x, y: x / y, "x", "a = x/y", "1/y", r"\frac{1}{y}"),
        (lambda x, y: x * y, "x", "a = x·y", "y", "y"),
        (lambda x, y: x - y, "y", "a = x − y", "−1", "-1"),
        (lambda x, y: x * 3, "x", "a = 3x", "3", "3"),
        (lambda x, y: x * -1, "x", "a = x·(−1)", "−1", "-1"),
        (lambda x, y: x.sqrt(), "x", "a = √x", "1/(2√x)", r"\frac{1}{2\sqrt{x}}"),
        (lambda x, y: x.exp(), "x", "a = eˣ", "eˣ", "e^{x}"),
        (lambda x, y: x.cos(), "x", "a = cos(x)", "−sin(x)", r"-\sin(x)"),
        (lambda x, y: x.relu(), "x", "a = ReLU(x)", "[x > 0]", "[x > 0]"),
        (lambda x, y: F.mse_loss(x, y), "x", "a = MSE(x, y)", "2(x − y)", "2(x - y)"),
    ],
)
def test_scalar_formulas_match_textbook_notation(function, to, title, local, latex):
    edge = record_first_edge(function, to=to)
    assert (edge.output.title.text, get_formulas(edge).local.text, get_formulas(edge).local.latex) == (
        title,
        local,
        latex,
    )


@pytest.mark.parametrize(("loss", "abbreviation"), [(F.cross_entropy, "CE"), (F.nll_loss, "NLL")])
def test_weighted_loss_prints_its_weights(loss, abbreviation):
    Z, y = al.variable([[1.0, 2.0], [0.0, 1.0]]), al.tensor([0, 1])
    L = loss(Z, y, al.tensor([1.0, 3.0]))
    text = str(al.trace(L))
    assert f"L = {abbreviation}(Z, y, c₁)" in text
    assert "c₁ = [0.5, 1.5]" in text


def test_softmax_classifier_formulas_match_textbook_notation():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(16, 8)), rng.integers(0, 3, 16)
    W, b = al.variable(rng.normal(size=(8, 3))), al.variable(np.zeros(3))
    S = X @ W
    Z = S + b
    L = F.cross_entropy(Z, y)
    to_scores, _, to_bias, to_weights = record_pass(L).edges
    assert get_formulas(to_scores).equation.text == "∂L/∂Z = (softmax(Z) − Y)/n"
    assert get_formulas(to_scores).where.text == "Y = one_hot(y), n = 16"
    assert get_formulas(to_bias).equation.text == "∂L/∂b = sum(∂L/∂Z, dim=0)"
    assert get_formulas(to_bias).broadcast_summary == "summed over 16 rows: 16×3 → 3"
    assert get_formulas(to_weights).equation.text == "∂L/∂W = Xᵀ ∂L/∂S"
    assert get_formulas(to_weights).rule.latex == r"X^{\top}\, \frac{\partial L}{\partial S}"
    assert get_formulas(to_weights).shape_summary == "(8×16)(16×3) → 8×3"
    assert get_formulas(to_weights).broadcast_summary is None


def test_element_line_shows_its_arithmetic():
    X, W = np.array([[1.0, 2], [3, -4]]), al.variable([[1.0], [0.0]])
    Z = X @ W
    L = (Z**2).mean()
    _, square, product = record_pass(L).edges
    assert get_formulas(product).typeset_element((1, 0)).text == "∂L/∂W[1, 0] = 1 × 2 + 3 × (−4) = −10"
    assert get_formulas(square).typeset_element().text == "∂L/∂Z[1, 0] = 2 × 0.5 × 3 = 3"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (al.relu, "passes 3 of 4"),
        (al.amax, "passes 2 of 4"),
        (lambda x: F.max_pool2d(x, 2), "passes 1 of 4"),
        (lambda x: al.maximum(x, 2.0), "passes 2 of 4"),
        (al.leaky_relu, None),
        (lambda x: x * np.array([0.0, 1]), None),
    ],
)
def test_mask_summary_counts_passed_elements(function, expected):
    x = al.variable([[[[-1.0, 3], [3, 1]]]])
    assert get_formulas(record_pass(function(x).sum()).get_vertex(x).uses[0]).mask_summary == expected


def test_auxiliary_symbols_avoid_tensor_names():
    Y, n, e = np.array([0, 1]), al.variable(np.ones((2, 2))), al.variable(1.0)
    assert get_formulas(record_pass(F.cross_entropy(n, Y)).edges[0]).rule.text == "(softmax(n) − Y′)/n′"
    assert record_pass(e.exp()).output.formula.text == "exp(e)"


def test_partial_contribution_is_distinguished_from_total():
    x, W = al.variable(3.0), al.variable([1.0, 2.0])
    y = x * x
    assert [get_formulas(edge).equation.text for edge in record_pass(y).edges] == ["∂y/∂x (this use) = x = 3"] * 2
    assert typeset_gradient(record_pass(y).get_vertex(x)).text == "∂y/∂x = 3 + 3 = 6"
    L = W @ W
    assert get_formulas(record_pass(L).edges[0]).equation.text == "∂L/∂W += W"


def test_custom_op_is_printed_like_builtin_op():
    cube = al.op(lambda g, out, x: g * 3 * x**2, name="cube", text="{x}³")(lambda x: x**3)
    edge = record_first_edge(lambda x, y: cube(x))
    assert (edge.output.title.text, get_formulas(edge).equation.text) == ("a = x³", "∂a/∂x = 3x² = 1.47")
    uses_cube = al.op(lambda g, out, x, k: g * k * cube(1 - x), name="mine")(lambda x, k=1: x)
    edge = record_first_edge(lambda x, y: uses_cube(x, k=5))
    assert (edge.output.title.text, get_formulas(edge).local.text) == ("a = mine(x, k=5)", "5(1 − x)³")


def apply_long_rule(g, out, x):
    for _ in range(2000):
        g = (g + g) / 2
    return 2 * g


@pytest.mark.parametrize("rule", [lambda g, out, x: 2 * np.asarray(g), lambda g, out, x: 2 * g.copy(), apply_long_rule])
def test_unprintable_rule_still_reports_values(rule):
    x = al.variable([1.0, 2.0])
    a = al.op(rule, name="twice")(lambda x: 2 * x)(x)
    L = (a * a).sum()
    step = al.trace(L).backward[-1]
    assert step.formula == "∂L/∂x = twice_backward(∂L/∂a, x)"
    assert "∂L/∂x[1] = 8 × 2 = 16" in step.to_text()
    assert al.trace(L, "forward", x, direction=[0, 1])[-1].tangent == 16


@pytest.mark.parametrize(
    ("value", "text"),
    [(1e-300, "1e−300"), (9999.6, "10000"), (999999.9, "1000000"), (-1.5e8, "−1.5e8"), (np.inf, "∞"), (np.nan, "NaN")],
)
def test_format_number_handles_extreme_values(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda X, y: X + 1, []),
        (lambda X, y: X.tanh(), ["Z"]),
        (lambda X, y: X.exp(), ["X"]),
        (lambda X, y: F.cross_entropy(X, y, reduction="none"), ["X", "y"]),  # y appears only in Y = one_hot(y)
    ],
)
def test_operands_are_the_vertices_that_the_rule_mentions(function, expected):
    X, y = al.variable(np.eye(2)), al.tensor([0, 1])
    Z = function(X, y)
    (edge,) = record_pass(Z.sum()).get_vertex(X).uses
    assert [vertex.name for vertex in get_formulas(edge).operands] == expected


@pytest.mark.parametrize("name", ["log", "sum", "spread", "scatter", "max_pool"])
def test_custom_op_is_not_treated_as_the_builtin_of_its_name(name):
    custom = al.op(lambda g, out, x, shape: g * custom(x, shape), name=name)(lambda x, shape: x)
    x = al.variable([1.0, 2.0])
    assert get_formulas(record_pass(custom(x, 3).sum()).edges[-1]).local.text == f"{name}(x, shape=3)"
