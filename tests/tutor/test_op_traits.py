"""The tutor recognizes an op by its traits or its identity, and never by its name."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.graph.dispatch import op
from autograd_lite.graph.op import Trait

X = np.random.default_rng(0).normal(size=(16, 8))


def make_softsign(traits):
    @op(lambda g, out, x, scale: g * scale / (1 + abs(x)) ** 2, None, traits=traits)
    def softsign(x, scale):
        return scale * x / (1 + abs(x))

    return softsign


@pytest.mark.parametrize(("traits", "expected"), [(Trait.ACTIVATION, "activation"), (Trait.NONE, None)])
def test_check_gradient_identifies_omitted_derivative_of_new_activation(traits, expected):
    x = al.variable([0.3, -1.2, 2.0])
    out = make_softsign(traits)(x, 1.0).sin().sum()
    assert al.check_gradient(out, x, np.cos(x.numpy() / (1 + np.abs(x.numpy())))).mistake == expected


def test_check_gradient_injects_one_fault_into_new_and_existing_activations_together():
    x = al.variable([0.3, -1.2, 2.0])
    a = make_softsign(Trait.ACTIVATION)(x.tanh(), 1.0)
    verdict = al.check_gradient(a.sin().sum(), x, np.cos(a.numpy()))
    assert (verdict.mistake, "other steps" in verdict.message) == ("activation", True)


@pytest.mark.parametrize(("traits", "expected"), [(Trait.ACTIVATION, "softsign"), (Trait.NONE, None)])
def test_diagnose_finds_layers_of_new_activation(traits, expected):
    softsign, h = make_softsign(traits), al.tensor(X)
    for _ in range(6):
        h = softsign(h @ al.variable(0.01 * al.randn(8, 8)), 1.0)
    report = al.diagnose(h.sum())
    assert [layer.activation for layer in report.layers] == [expected] * 6
    assert report.kinds == ["vanishing"]


@pytest.mark.parametrize("name", ["linear", "conv", "matmul", "mul", "div", "pow", "softmax", "cross_entropy", "relu"])
def test_custom_op_with_built_in_name_is_not_confused_with_it(name):
    triple = al.op(lambda g, out, x: 3 * g, name=name)(lambda x: 3 * x)
    x = al.variable(-np.abs(X))
    loss = triple(triple(x)).sum()
    assert al.check_gradient(loss, x, np.full(X.shape, 9)).correct
    assert al.check_gradient(loss, x, np.exp(X)).mistake is None
    report = al.diagnose(loss)
    assert (report.layers, report.findings) == ([], [])
