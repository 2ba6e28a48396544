"""The intuition printed beside a backward step applies to that step."""

import pytest

import autograd_lite as al
from autograd_lite.graph.traversal import sort_topologically
from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.tracing.recording import record_pass
from tests.tracing.test_options import draw_examples

F = al.nn.functional


def test_intuition_does_not_mention_omitted_inputs():
    checked = set()
    for op_info, arrays, options in draw_examples():
        for node in sort_topologically([op_info.run_example(arrays, options)[0]._node]):
            if node.op is None or node.op.is_variadic or not (intuition := node.op.intuition):
                continue
            sentences = intuition if isinstance(intuition, tuple) else [intuition] * len(node.input_values)
            operands = list(zip(node.op.input_names, node.input_values, sentences, strict=True))
            text = " ".join(sentence for _, value, sentence in operands if value is not None)
            for name in (name for name, value, _ in operands if value is None):
                assert name not in text, node.op
                checked.add((node.op.name, name))
    assert checked >= {("conv", "bias"), ("batch_norm", "weight"), ("layer_norm", "bias")}


@pytest.mark.parametrize(
    ("function", "word"),
    [
        (lambda x: x**2, "logarithm"),
        (lambda x: 2**x, "comes down"),
        (lambda x: x - 1, "negated"),
        (lambda x: x / -2, "grows"),
        (lambda x: al.nn.Linear(2, 2, bias=False)(x), "bias"),
        (lambda x: F.conv1d(x, al.ones(1, 2, 1)), "pixel"),
        (lambda x: F.layer_norm(x, (2,)), "shifted"),
        (lambda x: F.leaky_relu(x, 2.0), "a little"),
        (lambda x: x.norm(p=1), "along the vector"),
        (lambda x: F.cross_entropy(al.ones(2, 2), x), "minus target"),
        (lambda x: F.binary_cross_entropy(al.ones(2, 2) / 2, x), "wrong prediction"),
        (lambda x: F.binary_cross_entropy_with_logits(al.ones(2, 2), x), "minus target"),
    ],
)
def test_intuition_is_specific_to_input_and_options(function, word):
    x = al.variable([[0.2, 0.8], [0.6, 0.4]])
    (edge,) = record_pass(function(x).sum()).get_vertex(x).uses
    assert word not in get_formulas(edge).intuition


def test_exponent_intuition_mentions_logarithm():
    x = al.variable(3.0)
    assert "logarithm" in al.trace(2**x).backward[0].to_text()
