"""An expression evaluates to what the same formula does in Python, and an error reports its column."""

import inspect
from math import cos, e, exp, log, pi, sin, sinh, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_lite as al
from autograd_lite.expressions.interpreter import parse, parse_value, parse_values
from autograd_lite.expressions.lexer import ExpressionError

x, y, z, w1, x1 = 0.7, -1.3, 2.5, 0.4, 1.9
W, u, v = np.array([[1.0, 2.0], [3.0, -4.0]]), np.array([2.0, 1.0]), np.array([0.5, -1.0])
VALUES = {"x": x, "y": y, "z": z, "w1": w1, "x1": x1, "W": W, "u": u, "v": v, "lr": 0.1, "ŷ": 0.2}


def evaluate_expression(text, **values):
    values = values or VALUES
    return parse(text, values, strict=True)(**{name: al.variable(value) for name, value in values.items()})


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["(x + y) * z", "(x+y)z", "z(x+y)", "(x+y)×z", "(x+y)·z", "[x + y]z", "{x+y} z", "（x＋y）z"], (x + y) * z),
        (
            [
                "q = x+y; f = q*z",
                "q=x+y\nf=qz\n",
                "q = x+y, f = q z",
                "f(x, y, z) = (x+y)z",
                "q=x+y;;qz;",
                "(x +\n y) *\n z",
            ],
            (x + y) * z,
        ),
        (["x^2", "x**2", "x²", "x^{2}", "xx", "x ^ 2", "pow(x, 2)", "𝑥²", "x\u200b^2", "x.^2"], x**2),
        (["-x^2", "−x²", "–x**2", "-(x^2)", "-x x", "+-x^2"], -(x**2)),
        (["x^-1", "x⁻¹", "1/x", "1÷x", r"\frac{1}{x}", r"$\left(1\right)/x$"], 1 / x),
        (["z^x^2", "z^(x²)"], z ** (x**2)),
        (["2x", "2 x", "2.x", "2.0*x", "20e-1x", "x/½", r"2\cdot x"], 2 * x),
        (["xy^2", "x y²", "y^2x", "y²x"], x * y**2),
        (["x-y-z", "x − (y + z)"], x - y - z),
        (["x/y/z", "x/(yz)", "x/y*1/z"], x / y / z),
        (["w1x1", "w₁x₁", "w_1 x_1", "w_{1}x_{1}", "w1*x₁"], w1 * x1),
        (["e^x", "eˣ", "exp(x)", "exp x", "e^{x}", "np.exp(x)", "x.exp()", "e**x"], exp(x)),
        (["2e^x", "2 e^x"], 2 * exp(x)),
        (["2e-x"], 2 * e - x),
        (["σ(x)", "sigmoid x", "Sigmoid(x)", r"\sigma(x)", "1/(1+e^-x)", "1/(1 + e⁻ˣ)"], 1 / (1 + exp(-x))),
        (["ln x", "log(x)", "lnx", "ln|x|", "log2(x) ln 2", "log₁₀(x) ln(10)"], log(x)),
        (["sin 2x", "sin(2x)", "2 sin x cos x", "2sinxcosx"], sin(2 * x)),
        (["sin^2 x", "sin²x", "sin(x)^2", "sin^2(x)", "1 - cos² x"], sin(x) ** 2),
        (["sin x^2", "sin x²"], sin(x**2)),
        (["sin x / x", "sin(x)/x"], sin(x) / x),
        (["x cos πy", "xcos(pi y)"], x * cos(pi * y)),
        (["sinh x"], sinh(x)),
        (["√z", "sqrt(z)", "z^(1/2)", "z^0.5", r"\sqrt{z}", "2√z/2"], sqrt(z)),
        (["|y|", "abs(y)", "||y||", "max(y, -y)", "||y| - |x|| + x", "|x||y|/x"], abs(y)),
        (["½(y − x)²", "(1/2)(y-x)^2", "0.5(y-x)(y-x)"], (y - x) ** 2 / 2),
        (["lr ŷ", "lr*y\u0302"], 0.02),
        (["h = x*x; h = h*x", "a = 3; x^a", "f = x^3; g = f"], x**3),
        (["u·v", "u@v", "uᵀv", "u^T v", "u.T v", "dot(u, v)", "sum(u*v)", "Σ(u⊙v)"], u @ v),
        (["uᵀWv", "u·(Wv)", "u @ W @ v", "(Wᵀu)ᵀv", "sum(W * (u vᵀ))", "u.T @ W.T.T @ v"], u @ W @ v),
        (["‖u‖", "||u||", "norm(u)", "sqrt(u[0]^2 + u[-1]^2)"], sqrt(5)),
        (["W[1, 0]", "W[1][0]", "max(W)"], 3),
        (["[x, y]·u", "([[x, y], [0, 0]]u)[0]", "([x, y; 0, 0] u).sum()"], 2 * x + y),
        (["cross_entropy(u, 1)", "-ln softmax(u)[1]", "cross_entropy(u, [0, 1])"], log(1 + e)),
    ],
)
def test_each_spelling_matches_python_value(spellings, expected):
    for text in spellings:
        assert evaluate_expression(text).item() == pytest.approx(expected), text


def test_baydin_example_matches_published_gradient():
    first, second = al.variable(2), al.variable(5)
    parse("ln x₁ + x₁x₂ − sin x₂", ["x1", "x2"])(x1=first, x2=second).backward()
    assert (first.grad.item(), second.grad.item()) == pytest.approx((5.5, 1.7163378145))


def test_defined_name_shadows_constant_function_and_product():
    assert evaluate_expression("c = a + b; d = b + 1; e = cd; e^2", a=2, b=1).item() == 36
    assert evaluate_expression("σ(x + 1)", σ=3, x=1).item() == 6
    assert evaluate_expression("xy + x + y", xy=10, x=2, y=3).item() == 15
    assert evaluate_expression("x^T", x=2, T=3).item() == 8


def test_program_signature_lists_its_inputs():
    program = parse("q = x + y; f = q * z")
    assert list(inspect.signature(program).parameters) == program.inputs == ["x", "y", "z"]
    assert program(*map(al.variable, (-2, 5, -4))).name == "f"


def test_assignment_does_not_rename_input():
    leaf = al.variable(2, "x")
    assert (parse("f = x")(x=leaf).name, leaf.name) == ("f", "x")


@pytest.mark.parametrize(
    ("text_with_marker", "reason"),
    [
        ("▶", "not the end"),
        ("x + ▶* y", 'not "*"'),
        ("▶(x + y * z", "never closed"),
        ("x + y▶) * z", "no opening bracket"),
        ("(x + y▶] * z", '")" must come here'),
        ("▶|x", "never closed"),
        ("x + ▶k", "k has no value"),
        ("▶x2", "x2 has no value"),
        ("x ▶2", "operator is missing"),
        ("1/2▶x", "denominator"),
        ("x/y▶(z + 1)", "denominator"),
        ("e^2▶x", "in the exponent"),
        ("z^x▶y", "in the exponent"),
        ("z^1▶/2", "in the exponent"),
        ("sin x ▶y", "inside sin"),
        ("ln x▶/2", "inside ln"),
        ("√2▶x", "inside √"),
        ("sin▶^-1 x", "inverse"),
        ("▶sin + x", "needs an argument"),
        ("▶sin(x, y)", "takes 1 argument, not 2"),
        ("▶sigmod(x)", "Did you mean sigmoid?"),
        ("▶asin(x)", "no function called asin"),
        ("0▶,5 x", "decimal with a point"),
        ("x▶(0,5)", "decimal with a point"),
        ("x ▶% 2", "no meaning"),
        ("W▶'u", "transpose"),
        ("x + y ▶= z", "only a name"),
        ("▶x + y; z", "nothing uses"),
        ("sum(u▶v)", "which product"),
        ("u ▶× v", "which product"),
        ("W ▶@ [1, 2, 3]", "inner sizes"),
        ("u ▶+ [1, 2, 3]", "(2,)"),
        ("u▶[5]", "out of bounds"),
        ("x▶[0]", "too few"),
        ("▶[[1, 2], [3]]", "differ in length"),
        ("▶[W, W]", "two axes"),
        ("▶ln y", "not a real number, from -1.3"),
        ("x▶/0", "infinite"),
        ("x + 9▶^9^9^1", "infinite"),
        ("▶1e999 x", "out of range"),
        ("▶1e-999 x", "out of range"),
        ("▶__import__('os')", "no meaning"),
        ("x▶.real", "cannot come here"),
    ],
)
def test_error_message_reports_column_and_reason(text_with_marker, reason):
    with pytest.raises(ExpressionError) as error_info:
        evaluate_expression(text_with_marker.replace("▶", ""))
    assert str(error_info.value).startswith(f'column {text_with_marker.index("▶") + 1} of "{text_with_marker}": ')
    assert reason in str(error_info.value)


def test_parser_rejects_word_with_two_splits():
    with pytest.raises(ExpressionError, match=r'"a bc" or "ab c"'):
        evaluate_expression("abc", a=1, ab=2, bc=3, c=4)


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("-", ""), ("sin ", ""), ("1^", ""), ("tanh(", ")")])
def test_parser_enforces_depth_limit(opening, closing):
    assert np.isfinite(evaluate_expression(opening * 100 + "x" + closing * 100).item())
    with pytest.raises(ExpressionError, match="100 levels"):
        evaluate_expression(opening * 101 + "x" + closing * 101)


def test_lexer_enforces_length_limit():
    assert evaluate_expression("x" + "+x" * 4999).item() == pytest.approx(5000 * x)
    with pytest.raises(ExpressionError, match="10,000 characters"):
        evaluate_expression("x" + "+x" * 5000)


def test_long_suffix_chain_does_not_recurse():
    assert evaluate_expression("W" + ".T" * 4001 + "[0, 1]").item() == W[1, 0]


def test_interpreter_enforces_size_limits():
    with pytest.raises(ExpressionError, match="2,000,000 elements"):
        evaluate_expression("A = u uᵀ; sum(A + A + A + A)", u=np.ones(1000))
    with pytest.raises(ExpressionError, match="1,000 elements per axis"):
        parse_value(str([1] * 1001))


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"xyuWe2.+-*/^()[]|,;= ²ᵀ@·½", "sin", "max", "f=", "clamp", "mse", "[0]"]), max_size=9)
)
def test_random_text_returns_tensor_or_raises_expression_error(tokens):
    try:
        outcome = evaluate_expression("".join(tokens))
    except ExpressionError as error:
        outcome = str(error)
    assert isinstance(outcome, al.Tensor) or ("▶" in outcome and "\n" not in outcome)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["-4", "−4", " -4.0 ", "-4e0", "-8/2", "(-4)", "-2²"], -4),
        (["1/2", ".5", "½", "5e−1", "+0.5", "sin(pi/6)"], 0.5),
        (["[1, -2]", "[1 -2]", "(1, -2)", "[1,-2,]", "[ 1.  -2.]"], [1, -2]),
        (["[1 - 2]", "[-1]"], [-1]),
        (
            [
                "[[1, 2], [3, -4]]",
                "[1 2; 3 -4]",
                "[[1., 2.],\r\n [3., -4.]]",
                "[1, 2; 3, -4]",
                "[[1 2] [3 -4]]",
                "[[ 1.  2.]\n [ 3. -4.]]",
            ],
            W,
        ),
        (["[[1], [2]]", "[1; 2]"], [[1], [2]]),
        (["[[1, 2]]"], [[1, 2]]),
    ],
)
def test_parse_value_accepts_each_spelling(spellings, expected):
    for text in spellings:
        np.testing.assert_allclose(parse_value(text), np.array(expected, float), err_msg=text, strict=True)


@pytest.mark.parametrize("text", ["x=1 y=-2", "x = 1, y = -2", "x=1;y=−2;", "x= 1 y =-2"])
def test_parse_values_accepts_each_separator(text):
    assert parse_values(text) == {"x": 1, "y": -2}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x=0,75", "decimal with a point"),
        ("x=1 2", "operator is missing"),
        ("x=1 -2", "second number"),
        ("x=", "not the end"),
        ("x=2^ T=3", "not the end"),
        ("x=abc", "a value is a number"),
        ("x=nan", "a value is a number"),
        ("x1=1 x₁=2", "given twice"),
        ("+ y x=1", "in quotes"),
    ],
)
def test_parse_values_rejects_invalid_text(text, reason):
    with pytest.raises(ExpressionError, match=reason):
        parse_values(text)
