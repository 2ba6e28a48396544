"""PyTorch's keywords: its names for tensors, `axis` and `keepdims`, `dtype` and `out`."""

import pickle

import numpy as np
import pytest

import autograd_lite as al

# Each is evaluated with both libraries. x and y are 3×3 matrices, and v is a vector.
CALLS = [
    "torch.sum(input=x)",
    "torch.sum(dim=0, input=x, dtype=torch.float32)",
    "torch.sub(x, other=y, alpha=2)",
    "torch.sub(other=y, input=x)",
    "torch.atan2(input=x, other=y)",
    "torch.pow(input=x, exponent=y)",
    "torch.max(x, other=y)",
    "torch.mm(input=x, mat2=y)",
    "torch.mv(x, vec=v)",
    "torch.dot(input=v, tensor=v * v)",
    "torch.outer(v, vec2=v * v)",
    "torch.where(condition=x > y, input=x, other=y)",
    "torch.cat(tensors=[x, y], axis=1)",
    "torch.stack(tensors=(x, y), axis=-1)",
    "torch.split(tensor=x, split_size_or_sections=2)[1]",
    "torch.broadcast_to(input=v, size=(2, 3))",
    "torch.gather(input=x, dim=1, index=torch.tensor([[2], [0]]))",
    "torch.ones_like(input=x)",
    "torch.linalg.norm(x, axis=1, keepdims=True)",
    "torch.linalg.vector_norm(x=x.float(), dtype=torch.float64)",
    "torch.linalg.matrix_norm(input=x.float(), ord=1, dtype=torch.float64)",
    "torch.linalg.solve(A=x, B=v)",
    "x.div(other=y)",
    "x.matmul(other=y)",
    "x.pow(exponent=2)",
    "x.min(other=y)",
    "x.split(split_size=2, dim=1)[0]",
    "x.clone().mul_(other=y)",
    "x.sum(axis=[0, 1], keepdims=True)",
    "x.std(axis=0, keepdims=True)",
    "x.max(axis=1, keepdims=True).values",
    "x.argmax(axis=1)",
    "x.cumsum(axis=0, dtype=torch.float32)",
    "x.unsqueeze(axis=1).squeeze(axis=1)",
    "x.unbind(axis=1)[2]",
    "x.count_nonzero(axis=0)",
    "(x > y).sum(dtype=torch.float64)",
    "(x > y).sum(0, dtype=torch.int32)",
    "(x > y).mean(dtype=torch.float32)",
    "x.float().softmax(0, dtype=torch.float64)",
    "F.log_softmax(input=x, dim=0, dtype=torch.float32)",
    "F.sigmoid(input=x)",
    "F.linear(input=x, weight=y, bias=v)",
    "F.cross_entropy(input=x, target=torch.tensor([0, 2, 1]))",
    "F.cosine_similarity(x1=x, x2=y, axis=0)",
    "torch.nn.Tanh()(input=x)",
]
OUT_CALLS = [
    "torch.add(x, y, out=out)",
    "torch.matmul(x, y.T, out=out)",
    "torch.mul(out, x, out=out)",
    "torch.exp(v, out=out[1])",
    "torch.sum(x, 0, out=out[:, 2])",
    "torch.max(x, 1, out=(out[0], torch.zeros(3, dtype=torch.int64))).indices",
    "torch.cat([x, y], out=torch.zeros(0, dtype=torch.float64))",
    "torch.eye(3, out=out)",
]


def make_namespace(library, requires_grad):
    rng = np.random.default_rng(0)
    shapes = {"x": (3, 3), "y": (3, 3), "v": 3, "out": (3, 3)}
    namespace = {
        name: library.tensor(rng.uniform(0.5, 2, shape), requires_grad=requires_grad) for name, shape in shapes.items()
    }
    return namespace | {"torch": library, "F": library.nn.functional}


def assert_results_are_close(actual_results, expected_results):
    for actual, expected in zip(actual_results, expected_results, strict=True):
        np.testing.assert_allclose(actual.numpy(), expected.detach().numpy(), rtol=1e-5, atol=1e-7, strict=True)


@pytest.mark.parametrize("call", CALLS)
def test_keyword_call_matches_pytorch(torch, call):
    def compute_results(library):
        namespace = make_namespace(library, requires_grad=True)
        output = eval(call, namespace)
        if output.requires_grad:
            (output**2).sum().backward()
        return [output, *(namespace[name].grad for name in "xyv" if namespace[name].grad is not None)]

    assert_results_are_close(compute_results(al), compute_results(torch))


@pytest.mark.parametrize("call", OUT_CALLS)
def test_out_matches_pytorch(torch, call):
    def compute_results(library):
        namespace = make_namespace(library, requires_grad=False)
        return [eval(call, namespace), namespace["out"]]

    assert_results_are_close(compute_results(al), compute_results(torch))


def test_out_updates_a_parameter_without_changing_the_recorded_graph():
    weight = al.variable([1.0, 2.0])
    loss = (weight**2).sum()
    with al.no_grad():
        assert al.add(weight, 10, out=weight) is weight
    loss.backward()
    assert (weight.tolist(), weight.grad.tolist()) == ([11, 12], [2, 4])


INVALID_CALLS = {
    "would drop a gradient": lambda: al.exp(al.variable(1.0), out=al.zeros(())),
    "cannot hold in a tensor of int64": lambda: al.exp(al.ones(2), out=al.arange(2)),
    "one tensor for each of its results": lambda: al.max(al.ones(2), 0, out=al.zeros(())),
    "both dim= and axis=": lambda: al.ones(2, 2).sum(dim=0, axis=1),
    "mean returns floats, but got dtype=int64": lambda: al.ones(2).mean(dtype=al.int64),
    "unexpected keyword argument 'dtype'": lambda: al.ones(2).amax(dtype=al.float32),
    "unexpected keyword argument 'other'": lambda: al.add(al.ones(2), al.ones(2), other=al.ones(2)),
}


@pytest.mark.parametrize(("message", "call"), INVALID_CALLS.items(), ids=INVALID_CALLS)
def test_invalid_keyword_raises(message, call):
    with pytest.raises((TypeError, al.GraphError), match=message):
        call()


@pytest.mark.parametrize("function", [al.tanh, al.concat, al.nn.functional.tanh, al.linalg.norm])
def test_wrapped_function_can_be_pickled(function):
    assert pickle.loads(pickle.dumps(function)) is function
