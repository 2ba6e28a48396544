"""Every entry of the table of ops, against finite differences and against PyTorch."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.graph.grad_mode import mode
from autograd_lite.graph.op import Op
from autograd_lite.graph.traversal import sort_topologically
from tests.ops.op_infos.core import DIFFERENTIABLE_OP_INFOS, OP_INFOS

STEP = 1e-6
TOLERANCES = {"rtol": 2e-5, "atol": 2e-6}


def parametrize_op_infos(infos):
    return pytest.mark.parametrize("info", infos, ids=lambda info: info.name)


def is_float(array):
    return array.dtype.kind == "f"


def compute_central_difference(function, arrays, directions):
    """Central differences along one direction in all the inputs at once."""

    def evaluate_at(step):
        return function([a + step * d if is_float(a) else a for a, d in zip(arrays, directions, strict=True)])

    return (evaluate_at(STEP) - evaluate_at(-STEP)) / (2 * STEP)


def compute_gradients(lib, out, tensors, upstream, create_graph=False):
    targets = [tensor for tensor in tensors if tensor.requires_grad]
    results = lib.autograd.grad(out, targets, lib.tensor(upstream), create_graph=create_graph, allow_unused=True)
    return [lib.zeros_like(tensor) if g is None else g for tensor, g in zip(targets, results, strict=True)]


@parametrize_op_infos(DIFFERENTIABLE_OP_INFOS)
@given(st.data())
def test_derivatives_match_finite_differences(info, data):
    arrays, options, rng = data.draw(info.make_example_strategy())
    out, tensors = info.run_example(arrays, options)
    upstream = rng.normal(size=out.shape)
    directions = [rng.normal(size=array.shape) for array in arrays]
    float_indices = [input_index for input_index, array in enumerate(arrays) if is_float(array)]

    def compute_output(point):
        return info.run_example(point, options)[0].numpy()

    # Reverse mode, one input at a time
    out.backward(upstream)
    for input_index in float_indices:
        input_directions = [direction * (other == input_index) for other, direction in enumerate(directions)]
        assert tensors[input_index].grad.shape == arrays[input_index].shape
        actual = np.sum(tensors[input_index].grad.numpy() * directions[input_index])
        assert_allclose(
            actual,
            np.sum(upstream * compute_central_difference(compute_output, arrays, input_directions)),
            **TOLERANCES,
        )

    # Forward mode
    def call_with_floats(*float_inputs):
        replacements = dict(zip(float_indices, float_inputs, strict=True))
        return info.call(
            al, *[replacements.get(input_index, tensor) for input_index, tensor in enumerate(tensors)], **options
        )

    _, tangent = al.jvp(
        call_with_floats, tuple(tensors[i] for i in float_indices), tuple(directions[i] for i in float_indices)
    )
    assert_allclose(tangent.numpy(), compute_central_difference(compute_output, arrays, directions), **TOLERANCES)

    # The second derivative, as a Hessian-vector product
    def compute_flat_gradient(point):
        return np.concatenate(
            [g.numpy().ravel() for g in compute_gradients(al, *info.run_example(point, options), upstream)]
        )

    first = compute_gradients(al, out, tensors, upstream, create_graph=True)
    directional_derivative = sum(
        (g * directions[input_index]).sum() for g, input_index in zip(first, float_indices, strict=True)
    )
    second = np.concatenate([g.numpy().ravel() for g in compute_gradients(al, directional_derivative, tensors, 1.0)])
    assert_allclose(second, compute_central_difference(compute_flat_gradient, arrays, directions), **TOLERANCES)


@parametrize_op_infos(OP_INFOS)
@given(data=st.data())
def test_values_and_gradients_match_pytorch(torch, info, data):
    arrays, options, rng = data.draw(info.make_example_strategy())
    out, tensors = info.run_example(arrays, options)
    expected_tensors = [torch.tensor(array, requires_grad=is_float(array)) for array in arrays]
    expected_out = (info.oracle or info.call)(torch, *expected_tensors, **options)
    assert_allclose(out.numpy(), expected_out.detach().numpy(), rtol=1e-11, atol=1e-12, strict=True)
    assert out.requires_grad == info.differentiable
    if info.differentiable:
        upstream = rng.normal(size=out.shape)
        expected_gradients = compute_gradients(torch, expected_out, expected_tensors, upstream)
        for actual, expected in zip(compute_gradients(al, out, tensors, upstream), expected_gradients, strict=True):
            assert_allclose(actual.numpy(), expected.numpy(), rtol=1e-9, atol=1e-11, strict=True)


@parametrize_op_infos(DIFFERENTIABLE_OP_INFOS)
@settings(max_examples=5)
@given(st.data())
def test_float32_stays_float32(info, data):
    arrays, options, rng = data.draw(info.make_example_strategy())
    out, tensors = info.run_example(
        [array.astype(np.float32) if is_float(array) else array for array in arrays], options
    )
    assert out.dtype == al.float32
    assert_allclose(out.numpy(), info.run_example(arrays, options)[0].numpy(), rtol=2e-3, atol=1e-4)
    for create_graph in False, True:
        assert {g.dtype for g in compute_gradients(al, out, tensors, rng.normal(size=out.shape), create_graph)} == {
            al.float32
        }


def find_declared_ops():
    ops = set()
    for package in "autograd_lite.graph", "autograd_lite.ops", "autograd_lite.nn":
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, package + "."):
            members = vars(importlib.import_module(module.name)).values()
            ops |= {member.op for member in members if isinstance(getattr(member, "op", None), Op)}
    return ops


def test_no_op_is_missing_from_the_table(monkeypatch):
    recorded = set()
    for info in OP_INFOS:
        monkeypatch.setattr(mode, "is_symbolic", not info.differentiable)

        @settings(max_examples=6)
        @given(info.make_example_strategy())
        def record_ops(example):
            out, _ = info.run_example(*example[:2])  # noqa: B023
            recorded.update(node.op for node in sort_topologically([out._node]))

        record_ops()
    assert find_declared_ops() - recorded == set()
