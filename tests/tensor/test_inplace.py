"""Each way of writing to a tensor, or to a view of it, does what it does in PyTorch or raises."""

import weakref

import numpy as np
import pytest

import autograd_lite as al

SETUP = "w = lib.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True); (w * w).sum().backward()"
WORKING = [
    "w.data -= 0.5 * w.grad",
    "w.data = w.data * 2",
    "w.data[0] = 1",
    "w.data[0, 1] += 5",
    "w.data[0] *= 2",
    "w.data[w.data > 2] = 0",
    "w.data[[0, 1], [1, 1]] -= 1",
    "w.data.zero_()",
    "w.data.add_(w.grad, alpha=-0.5).clamp_(-1, 1).mul_(3)",
    "w.data.copy_(lib.ones(2))",
    "d = w.data; w.data -= 1; d -= 1",
    "for row in w.data: row -= 1",
    "with lib.no_grad(): w -= 0.25 * w.grad",
    "with lib.no_grad(): w[0] = 1",
    "with lib.no_grad(): w[:, 1] /= 2",
    "with lib.no_grad():\n for p in [w]: p -= 1",
    "w.grad = None; w.sum().backward()",
    "w.grad.zero_()",
    "w.grad.data.zero_()",
    "w.grad[0] = 7",
    "w.grad[1] *= 2",
    "w.grad /= 4",
    "g = w.grad; w.sum().backward(); g *= 2",
    "g = w.grad; w.grad = None; w.sum().backward(); w.grad += g",
    "h = w * 2; first = h.sum(); alias = h; h += w; (alias * alias + first).sum().backward()",
    "h = w * 2; h[0] = 5; (h * w).sum().backward()",
    "h = w * 2; h[0] += w[1]; (h * h).sum().backward()",
    "h = (w * 2).view(-1); h += 1; (h * h).sum().backward()",
    "out = lib.zeros(2); out[0] = w[0, 0] * 3; out[1] = w.sum(); (out * out).sum().backward()",
    "total = lib.tensor(0.0); total += w.sum(); total.backward()",
    "m = lib.arange(4.0).reshape(2, 2); m[0, 0] = 9; (m * w).sum().backward()",
    "v = w.detach().clone(); v[0] = 0; (v * w).sum().backward()",
    "w.data[:1].zero_()",
    "w.detach().zero_()",
    "w.detach().data.zero_()",
    "w.data[0][1] = 9",
    "w.data[0][1] += 9",
    "w.data.T[0] = 9",
    "w.data.view(-1)[0] = 9",
    "w.grad[0].zero_()",
    "d = w.detach(); d -= 1",
    "with lib.no_grad(): w[0][1] = 9",
    "with lib.no_grad(): w[0].fill_(9)",
    "w.data.diagonal().zero_()",
    "w.data.diag().zero_()",
    "w.data.T.reshape(-1).zero_()",
    "w.data.T.contiguous().zero_()",
    "lib.broadcast_to(w.data, (1, 2, 2)).zero_()",
    "old = w.data; w.data = w.data * 2; w.data += old",
    "v = lib.zeros_like(w); w.data = v; v += 3",
    "p = lib.nn.Parameter(w.data); p.data += 1",
    "g = lib.ones_like(w); w.grad = g; g *= 3",
    "v = w.grad[0]; w.sum().backward(); w.data[1] = v",
    "v = w.grad[0]; lib.nn.utils.clip_grad_value_([w], 3); w.data[1] = v",
    "h = w * 2; row = h[0]; h += w; row.sum().backward()",
    "h = w * 2; flat = h.view(-1); flat[flat > 5] = 0; (h * h).sum().backward()",
    "h = lib.zeros(2, 2); h[0][1] = w.sum(); h.T[0] += w[1]; (h * h).sum().backward()",
    "p = lib.nn.Parameter(w.data); p.sum().backward(); lib.optim.SGD([w, p], lr=0.25).step()",
]


def run_statements(lib, code):
    names = {"lib": lib, "al": al}
    exec(SETUP, names)
    exec(code, names)
    return names["w"].tolist(), names["w"].grad.tolist()


@pytest.mark.parametrize("code", WORKING)
def test_write_matches_pytorch(torch, code):
    assert run_statements(al, code) == run_statements(torch, code)


def test_view_follows_base_through_training():
    w = al.variable([[1, 2], [3, 4]])
    transposed, optimizer, losses = w.T.named("Wt"), al.optim.SGD([w], lr=0.1), []
    for _ in range(3):
        optimizer.zero_grad()
        loss = (transposed**2).sum()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses == pytest.approx([30, 19.2, 12.288])
    assert transposed.name == "Wt"


def test_views_follow_every_write_that_a_module_makes():
    module = al.nn.BatchNorm1d(2)
    mean, count, weight = module.running_mean[:1], module.num_batches_tracked.detach(), module.weight[:1]
    module(al.tensor([[10.0, 0.0], [30.0, 0.0]]))
    assert (mean.item(), count.item()) == (2, 1)
    module.load_state_dict(module.state_dict() | {"weight": al.tensor([5.0, 6.0])})
    assert weight.item() == 5


def test_write_through_view_leaves_recorded_graph_unchanged():
    w = al.variable([1, 2])
    loss = (w * w).sum()
    w.data[:1].zero_()
    loss.backward()
    assert (w.tolist(), w.grad.tolist()) == ([0, 2], [2, 4])


def test_views_outlive_their_base():
    base = al.zeros(2, 2)
    row, column = base[0], base[:, 0]
    del base
    row += 1
    assert column.tolist() == [1, 0]


def test_long_chain_of_views_needs_no_recursion():
    base = view = al.zeros(5001)
    for _ in range(5000):
        view = view[1:]
    view += 1
    base *= 2
    assert (view.tolist(), base.sum().item()) == ([2], 2)


def test_detached_tensor_does_not_hold_graph():
    output = al.variable([1, 2]) * 2
    node, detached = weakref.ref(output._node), output.detach()
    del output
    assert (node(), detached.tolist()) == (None, [2, 4])


def test_write_to_expanded_tensor_raises():
    with pytest.raises(al.GraphError, match="clone"):
        al.zeros(1).expand(3).add_(1)


@pytest.mark.parametrize("make_copy", [al.Tensor.flatten, al.Tensor.contiguous])
def test_layout_dependent_copy_raises_after_write(make_copy):
    source = al.ones(2, 3).T * 2
    copy = make_copy(source)
    with pytest.raises(al.GraphError, match="ambiguous"):
        copy += 1
    source += 1
    with pytest.raises(al.GraphError, match="ambiguous"):
        copy.sum()
    copy_of_temporary = make_copy(al.ones(2, 3).T * 2)
    copy_of_temporary += 1
    assert copy_of_temporary.sum().item() == 18


def test_values_that_cannot_be_written_can_still_be_trained():
    module = al.nn.Linear(1, 1)
    snapshot = module.state_dict()["bias"]
    for parameter in al.nn.Parameter(snapshot), al.ones(1).expand(3).requires_grad_():
        expected = parameter.numpy() - 0.5
        parameter.sum().backward()
        al.optim.SGD([parameter], lr=0.5).step()
        assert parameter.tolist() == expected.tolist()
    assert module.bias.item() == snapshot.item()


@pytest.mark.parametrize("code", ["w -= 1", "w[0] = 1", "w[0] += 1", "w.zero_()", "w.T[0].zero_()"])
def test_write_to_leaf_raises_while_recording(code):
    with pytest.raises(al.GraphError, match="no_grad"):
        run_statements(al, code)


def test_write_keeps_shape_and_dtype():
    w = al.ones(2, dtype=al.float32)
    w -= np.array([0.5, 0.5])
    assert (w.dtype, w.tolist()) == (al.float32, [0.5, 0.5])
    with pytest.raises(al.ShapeError):
        w += al.ones(2, 2)
    with pytest.raises(TypeError, match="int64"):
        al.arange(2).div_(2)


@pytest.mark.parametrize("way_out", [al.Tensor.numpy, np.asarray])
def test_arrays_are_read_only(way_out):
    with pytest.raises(ValueError, match="read-only"):
        way_out(al.tensor([1]))[0] = 2


def test_np_array_is_a_private_copy():
    w = al.variable([1])
    np.array(w.detach())[0] = 2
    assert w.item() == 1
