"""Every printed formula, evaluated by independent code, gives the gradient."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from latex2mathml.converter import convert

import autograd_lite as al
from autograd_lite.notation.formatting import format_number, typeset_name
from autograd_lite.notation.printer import typeset_expression
from autograd_lite.tracing.expression_builder import ExpressionBuilder
from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.tracing.forward_mode import compute_jvp
from autograd_lite.tracing.recording import record_pass
from tests.ops.op_infos.core import DIFFERENTIABLE_OP_INFOS
from tests.tracing.formula_parser import assert_arithmetic_is_correct, convert_latex_to_text, evaluate_formula


def assert_evaluates_to(formula, expected, values, options=None):
    for text in formula.text, convert_latex_to_text(formula.latex):
        actual = evaluate_formula(text, values, options)
        actual = actual.reshape(np.shape(expected)) if actual.size == np.size(expected) else actual
        # Constants are printed to six digits.
        np.testing.assert_allclose(np.broadcast_to(actual, np.shape(expected)), expected, 2e-5, 2e-5, err_msg=text)


def get_evaluation_context(edge):
    values = dict(edge.recording.variables.arrays.values())  # an index has a name, but no vertex
    values |= {vertex.name: vertex.value for vertex in edge.recording.vertices}
    values |= {name: definition.symbol.value for name, definition in get_formulas(edge).definitions.items()}
    values[edge.output.gradient_symbol.text] = edge.upstream
    ndim = max(len(edge.input.shape), len(edge.output.shape))
    options = {**edge.node.options, "input": edge.input.shape, "ndim": ndim}
    for name, definition in get_formulas(edge).definitions.items():
        if definition.symbol.value is None:  # an abbreviation, which only its definition gives
            values[name] = evaluate_formula(definition.meaning.text, values, options)
    return values, options


@pytest.mark.parametrize("op_info", DIFFERENTIABLE_OP_INFOS, ids=lambda op_info: op_info.name)
def test_each_rule_evaluates_to_its_contribution(op_info):
    @settings(max_examples=8)
    @given(op_info.make_example_strategy())
    def check_example(example):
        arrays, options, rng = example
        out, tensors = op_info.run_example(arrays, options)
        seed = rng.normal(size=out.shape) if rng.random() < 0.7 else np.ones(out.shape)
        recording = record_pass(out, seed, dict(zip("xyzwuh", tensors, strict=False), a=out))
        for edge in recording.edges:
            assert "_backward" not in get_formulas(edge).rule.text
            if edge.contribution.size and edge.upstream.size:
                assert_evaluates_to(get_formulas(edge).rule, edge.contribution, *get_evaluation_context(edge))
                for name in {"V", "x̂"} & set(get_formulas(edge).definitions):
                    assert_evaluates_to(
                        get_formulas(edge).definitions[name].meaning,
                        get_formulas(edge).definitions[name].symbol.value,
                        *get_evaluation_context(edge),
                    )
            if edge.is_scalar and get_formulas(edge).local:
                assert_evaluates_to(get_formulas(edge).local, edge.local_derivative, *get_evaluation_context(edge))
            if entry := get_formulas(edge).typeset_element():
                assert_arithmetic_is_correct(entry.text)
        inputs = [tensor for tensor in tensors if tensor.requires_grad]
        for tensor, gradient in zip(inputs, al.grad(out, inputs, seed, allow_unused=True), strict=True):
            if gradient is not None:
                np.testing.assert_allclose(
                    sum(e.contribution for e in recording.get_vertex(tensor).uses), gradient.numpy()
                )

    check_example()


def assert_jvp_formula_evaluates_to_tangent(trace, step):
    vertex, builder = step.vertex, ExpressionBuilder(trace.recording.names, trace.recording.versions, in_rule=True)
    if vertex.op.name == "product_of_others":
        return  # its formula spreads to more axes than the op's operands have, which the parser cannot infer
    for edge in vertex.inputs:
        if edge.carries_gradient and edge.input.node in trace.tangents and edge.input.value.size and vertex.value.size:
            tangent = trace.tangents[edge.input.node]
            formula = typeset_expression(
                get_formulas(edge).build_jvp_expression(typeset_name("T"), tangent, builder).strip_broadcast()
            )
            values, options = get_evaluation_context(edge)
            values |= {name: definition.symbol.value for name, definition in builder.definitions.items()}
            expected = compute_jvp(edge.node, edge.input_index, tangent)
            assert_evaluates_to(formula, expected, {**values, "T": tangent}, {**options, "input": vertex.shape})


@pytest.mark.parametrize("op_info", DIFFERENTIABLE_OP_INFOS, ids=lambda op_info: op_info.name)
def test_each_op_can_be_traced_both_ways_and_explained(op_info):
    @settings(max_examples=2, phases=[Phase.generate])
    @given(op_info.make_example_strategy())
    def check_example(example):
        arrays, options, rng = example
        out, tensors = op_info.run_example(arrays, options)
        x = next(tensor for tensor in tensors if tensor.requires_grad)
        loss = (out * rng.normal(size=out.shape)).sum()
        for step in al.trace(loss):
            assert all("<math" in convert(line.formula.latex) for line in step.lines)
        (gradient,) = al.grad(loss, x, allow_unused=True)
        if gradient is None or not x.numel():
            return
        direction = rng.normal(size=x.shape)
        recording = record_pass(loss, variables=dict(zip("xyzwuh", tensors, strict=False), a=out))
        forward = al.trace(recording, "forward", x, direction=direction)
        assert forward[-1].tangent == pytest.approx(np.sum(gradient.numpy() * direction))
        assert "_forward" not in str(forward)
        for step in forward.forward:
            assert_jvp_formula_evaluates_to_tangent(forward, step)
        index = tuple(rng.integers(x.shape)) if x.ndim else None
        explanation = al.explain(loss, x, index, most=10_000)
        assert sum(path.value for path in explanation.paths) == pytest.approx(gradient.numpy()[index or ()], abs=1e-9)

    check_example()


UNARY = [lambda a: -a, lambda a: a**2, lambda a: a**-1, al.sin, al.exp, lambda a: al.sqrt(abs(a)), lambda a: 2**a]
BINARY = [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / b, lambda a, b: abs(a) ** b]
EXPRESSIONS = st.recursive(
    st.sampled_from([lambda x, y: x, lambda x, y: y, lambda x, y: x * -2, lambda x, y: 3 / y, lambda x, y: 1 - x]),
    lambda inner: st.one_of(
        st.builds(lambda f, a: lambda x, y: f(a(x, y)), st.sampled_from(UNARY), inner),
        st.builds(lambda f, a, b: lambda x, y: f(a(x, y), b(x, y)), st.sampled_from(BINARY), inner, inner),
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(EXPRESSIONS, st.sampled_from([((), ()), ((3,), ()), ((2, 3), (3,))]))
def test_random_custom_rules_are_correctly_parenthesized(expression, shapes):
    @al.op(lambda g, out, x, y: g * expression(x, y), lambda g, out, x, y: expression(y, x) * g)
    def custom_op(x, y):
        return x + y

    rng = np.random.default_rng(0)
    x, y = (al.variable(rng.uniform(0.6, 0.9, shape) * sign) for shape, sign in zip(shapes, (-1, 1), strict=True))
    out = custom_op(x, y)
    for edge in record_pass(out, rng.normal(size=out.shape), {"x": x, "y": y, "a": out}).edges:
        if np.isfinite(edge.contribution).all() and np.abs(edge.contribution).max() < 1e6:
            assert_evaluates_to(get_formulas(edge).rule, edge.contribution, *get_evaluation_context(edge))
            if edge.is_scalar and abs(edge.local_derivative) > 1e-6:
                assert (
                    assert_arithmetic_is_correct(
                        f"{get_formulas(edge).substituted_local} = {format_number(edge.local_derivative)}"
                    )
                    == 1
                )


MATRIX_EXPRESSIONS = st.recursive(
    st.sampled_from([lambda g, x: g, lambda g, x: g @ x, lambda g, x: x * g]),
    lambda inner: st.one_of(
        st.builds(lambda a: lambda g, x: a(g, x).T, inner),
        st.builds(lambda a: lambda g, x: -a(g, x) / 3, inner),
        st.builds(lambda a: lambda g, x: a(g, x) * x.sum(), inner),
        st.builds(
            lambda f, a, b: lambda g, x: f(a(g, x), b(x, x)), st.sampled_from([al.matmul, al.mul, al.div]), inner, inner
        ),
        st.builds(
            lambda f, a, b: lambda g, x: f(b(x, x), a(g, x)), st.sampled_from([al.matmul, al.mul, al.sub]), inner, inner
        ),
    ),
    max_leaves=5,
)


@settings(max_examples=200)
@given(MATRIX_EXPRESSIONS)
def test_matrix_and_elementwise_products_are_distinguished(expression):
    custom_op = al.op(lambda g, out, x: expression(g, x), name="anything")(lambda x: x)
    rng = np.random.default_rng(0)
    x = al.variable(rng.uniform(0.5, 2, (3, 3)))
    out = custom_op(x)
    (edge,) = record_pass(out, rng.normal(size=(3, 3)), {"x": x, "a": out}).edges
    assert_evaluates_to(get_formulas(edge).rule, edge.contribution, *get_evaluation_context(edge))


def test_parser_distinguishes_different_formulas():
    values = {"x": 2.0, "y": 3.0, "A": np.array([[1.0, 2], [3, 4]])}
    assert evaluate_formula("x/y·x", values) != evaluate_formula("x/(y·x)", values)
    assert (evaluate_formula("A A", values) != evaluate_formula("A ⊙ A", values)).all()
    assert evaluate_formula(convert_latex_to_text(r"\frac{x}{y + \frac{1}{x}}"), values) == 2 / 3.5
