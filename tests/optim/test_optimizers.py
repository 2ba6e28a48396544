import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn, optim

SHAPES = [(), (3,), (2, 3), (0,), (2, 1, 2)]
METHODS = {"SGD": {"momentum": 0.9, "dampening": 0.2}, "RMSprop": {"momentum": 0.5}, "Adam": {}, "AdamW": {}}


def run_step(optimizer, params, rng, lib=al):
    optimizer.zero_grad()
    sum(((p - lib.tensor(rng.normal(size=p.shape))) ** 2).sum() for p in params).backward()
    optimizer.step()


def train_with_mutations(lib, method, actions):
    """Train, and between the steps mutate the parameters and the optimizer."""
    rng = np.random.default_rng(0)
    params = [lib.tensor(rng.normal(size=shape), requires_grad=True) for shape in SHAPES]
    unmodified = lib.tensor(np.ones(2), requires_grad=True)
    groups = [{"params": params[:2], "lr": 0.05}, {"params": [*params[2:], unmodified]}]
    optimizer = getattr(lib.optim, method)(groups, lr=0.01, **METHODS[method])
    for action, index in actions:
        p = params[index]
        if action == "replace":
            p.data = lib.tensor(rng.normal(size=p.shape))
        elif action == "scale":
            p.data.mul_(0.5)
        elif action == "toggle requires_grad":
            p.requires_grad_(not p.requires_grad)
        elif action == "pop state":
            optimizer.state.pop(p, None)
        elif action == "edit state":
            for name, value in optimizer.state[p].items():
                if name != "step":
                    value.mul_(0.5)
        elif action == "rate":
            optimizer.param_groups[index % 2]["lr"] *= 2
        elif action == "only decay differs":
            for group in optimizer.param_groups:
                group["lr"] = 0.02
            optimizer.param_groups[index % 2]["weight_decay"] = 0.1 * index
        elif action == "reload":
            optimizer.load_state_dict(optimizer.state_dict())
        elif action == "add":
            params.append(lib.tensor(np.ones(2), requires_grad=True))
            optimizer.add_param_group({"params": params[-1]})
        run_step(optimizer, [unmodified, *(q for q in params if q is not p or action != "no gradient")], rng, lib)
    return np.concatenate([p.detach().numpy().ravel() for p in [unmodified, *params]])


ACTIONS = [
    "nothing",
    "replace",
    "scale",
    "toggle requires_grad",
    "pop state",
    "edit state",
    "rate",
    "only decay differs",
    "reload",
    "add",
    "no gradient",
]


@pytest.mark.parametrize("method", METHODS)
@given(actions=st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 4)), min_size=12, max_size=12))
def test_mutations_between_steps_match_pytorch(torch, method, actions):
    assert_allclose(
        train_with_mutations(al, method, actions), train_with_mutations(torch, method, actions), rtol=1e-10, atol=1e-12
    )


@pytest.mark.parametrize("method", METHODS)
def test_step_writes_to_no_existing_array(method):
    params, rng = [al.variable(np.ones(shape)) for shape in [*SHAPES, (40_000,)]], np.random.default_rng(0)
    optimizer, snapshots = getattr(optim, method)(params, **METHODS[method]), []
    for iteration in range(6):
        run_step(optimizer, params, rng)
        tensors = [*params, *(p.grad for p in params)]
        if iteration % 2:
            tensors += [v for s in optimizer.state_dict()["state"].values() for k, v in s.items() if k != "step"]
        snapshots += [(tensor.numpy(), tensor.numpy().copy()) for tensor in tensors]
        optimizer.step()
    assert all(np.array_equal(array, expected) for array, expected in snapshots)


def test_reference_to_state_stays_current():
    w = al.variable(1.0)
    optimizer = optim.SGD([w], momentum=0.5)
    state, w.grad = optimizer.state[w], 1.0
    for expected in 1, 1.5, 1.75:
        optimizer.step()
        assert state["momentum_buffer"].item() == expected


def make_momentum_optimizer():
    """A parameter whose gradient is always 1, so its momentum buffer is 1, 1.5, 1.75, ... after each step."""
    w = al.variable(1.0)
    w.grad = 1.0
    return w, optim.SGD([w], momentum=0.5)


def test_steps_after_a_read_of_state_reuse_one_flat_buffer():
    w, optimizer = make_momentum_optimizer()
    state = optimizer.state[w]
    optimizer.step()
    ((_, buffer),) = optimizer._flat_buffers.buffers
    optimizer.step()
    assert optimizer._flat_buffers.buffers[0][1] is buffer
    assert state["momentum_buffer"].item() == 1.5


@pytest.mark.parametrize("duplicate", [dict, copy.copy, copy.deepcopy, lambda s: s.copy(), lambda s: s | {}])
def test_copy_of_state_is_a_current_snapshot(duplicate):
    w, optimizer = make_momentum_optimizer()
    state = optimizer.state[w]
    optimizer.step()
    snapshot = duplicate(state)
    optimizer.step()
    assert (snapshot["momentum_buffer"].item(), state["momentum_buffer"].item()) == (1, 1.5)


def test_writes_through_an_earlier_reference_to_state_reach_the_next_step():
    w, optimizer = make_momentum_optimizer()
    states, state = optimizer.state, optimizer.state[w]
    optimizer.step()
    state |= {"momentum_buffer": al.tensor(4.0)}
    optimizer.step()
    assert state["momentum_buffer"].item() == 3
    optimizer.step()
    states.clear()
    optimizer.step()
    assert states[w]["momentum_buffer"].item() == 1


def test_state_can_move_to_a_replacement_parameter():
    (old, optimizer), (new, _) = make_momentum_optimizer(), make_momentum_optimizer()
    optimizer.step()
    optimizer.param_groups[0]["params"] = [new]
    optimizer.state[new] = optimizer.state.pop(old)
    optimizer.step()
    optimizer.step()
    assert optimizer.state_dict()["state"][0]["momentum_buffer"].item() == 1.75


def test_inplace_write_to_a_tensor_lr_reaches_the_next_step():
    w, lr = al.variable(1.0), al.tensor(0.5)
    optimizer, w.grad = optim.SGD([w], lr=lr), 1.0
    optimizer.step()
    lr.fill_(0.25)
    optimizer.step()
    assert w.item() == 0.25


def test_dtype_may_change_between_steps():
    model, rng = nn.Linear(2, 2), np.random.default_rng(0)
    optimizer = optim.Adam(model.parameters())
    run_step(optimizer, list(model.parameters()), rng)
    run_step(optimizer, list(model.float().parameters()), rng)
    state = optimizer.state[model.weight]
    assert (model.weight.dtype, state["exp_avg"].dtype, state["step"]) == (al.float32, al.float32, 2)


def test_shape_change_between_steps_raises():
    w = al.variable(np.ones((2, 3)))
    optimizer = optim.Adam([w])
    run_step(optimizer, [w], np.random.default_rng(0))
    w.data = al.ones(3, 2)
    with pytest.raises(nn.StateError, match=r"exp_avg has shape \(2, 3\)"):
        run_step(optimizer, [w], np.random.default_rng(0))


def test_denormal_state_is_flushed_to_zero():
    w = al.ones(2, dtype=al.float32, requires_grad=True)
    optimizer = optim.Adam([w])
    for iteration in range(1100):
        w.grad = [iteration == 0, 1]
        optimizer.step()
    assert optimizer.state[w]["exp_avg"].tolist() == [0, pytest.approx(1)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda pair: pickle.loads(pickle.dumps(pair))])
def test_model_and_optimizer_can_be_copied_together(duplicate):
    params = list(nn.Linear(2, 2).parameters())
    optimizer = optim.Adam(params)
    run_step(optimizer, params, np.random.default_rng(0))
    pairs = (optimizer, params), duplicate((optimizer, params))
    for pair in pairs:
        run_step(*pair, np.random.default_rng(1))
    assert pairs[0][1][0].tolist() == pairs[1][1][0].tolist()


@pytest.mark.parametrize("method", METHODS)
def test_training_resumes_from_pytorch_state(torch, method):
    torch_params = [torch.ones(shape, dtype=torch.float64, requires_grad=True) for shape in SHAPES]
    torch_optimizer = getattr(torch.optim, method)(torch_params, lr=0.1, **METHODS[method])
    run_step(torch_optimizer, torch_params, np.random.default_rng(0), torch)
    params = [al.variable(p.detach().numpy()) for p in torch_params]
    optimizer = getattr(optim, method)(params)
    optimizer.load_state_dict(torch_optimizer.state_dict())
    run_step(optimizer, params, np.random.default_rng(1))
    run_step(torch_optimizer, torch_params, np.random.default_rng(1), torch)
    for actual, expected in zip(params, torch_params, strict=True):
        assert_allclose(actual.numpy(), expected.detach().numpy(), rtol=1e-12)


@pytest.mark.parametrize(
    ("corrupt_state", "message"),
    [
        (lambda state: state.pop("state"), "has the keys"),
        (lambda state: state["param_groups"][0]["params"].pop(), r"hold \[1\] parameters"),
        (lambda state: state["param_groups"][0].pop("betas"), "another kind"),
        (lambda state: state["param_groups"][0].update(lr=-1), "lr must be"),
        (lambda state: state["state"][1].update(exp_avg=al.ones(5)), r"exp_avg of parameter 1 has shape \(5,\)"),
        (lambda state: state["state"][1].update(exp_avg="text"), "exp_avg"),
        (lambda state: state["state"][1].update(run_step=-1), "step"),
        (lambda state: state["state"][1].pop("exp_avg_sq"), "exp_avg_sq"),
    ],
)
def test_invalid_state_dict_leaves_the_optimizer_unchanged(corrupt_state, message):
    params = list(nn.Linear(2, 2).parameters())
    optimizer = optim.Adam(params)
    run_step(optimizer, params, np.random.default_rng(0))
    old = optimizer.state_dict()
    run_step(optimizer, params, np.random.default_rng(0))
    before = repr(optimizer.state_dict())
    corrupt_state(old)
    with pytest.raises(nn.StateError, match=message):
        optimizer.load_state_dict(old)
    assert repr(optimizer.state_dict()) == before


def test_closure_runs_with_grad_enabled():
    w = al.variable(1.0)

    def closure():
        (loss := w * w).backward()
        return loss

    with al.no_grad():
        assert (optim.SGD([w], lr=0.25).step(closure).item(), w.item()) == (1, 0.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: optim.SGD(w), r"Write \[w\]"),
        (lambda w: optim.SGD(nn.Linear(1, 1)), r"model\.parameters\(\)"),
        (lambda w: optim.SGD(nn.Linear(1, 1).parameters), r"model\.parameters\(\)"),
        (lambda w: optim.SGD([]), "no parameters"),
        (lambda w: optim.SGD([w * 2]), "computed by"),
        (lambda w: optim.SGD([np.ones(2)]), "not a ndarray"),
        (lambda w: optim.SGD([w, w]), "twice"),
        (lambda w: optim.SGD({w}), "not a set"),
        (lambda w: optim.SGD([w], lr=-0.1), "lr must be"),
        (lambda w: optim.SGD([w], lr="1e-3"), "lr must be"),
        (lambda w: optim.SGD([{"params": w, "lr": float("nan")}]), "lr must be"),
        (lambda w: optim.SGD([w], nesterov=True), "momentum above 0"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "betas"),
    ],
)
def test_optimizer_rejects_invalid_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(al.variable(1.0))


@pytest.mark.parametrize("shape", [(2, 3), (200, 300)])
def test_column_major_parameter_matches_pytorch(torch, shape):
    def train_parameter(lib):
        rng = np.random.default_rng(0)
        w = lib.tensor(np.asfortranarray(rng.normal(size=shape)), requires_grad=True)
        optimizer = lib.optim.Adam([w], lr=0.1)
        for _ in range(2):
            run_step(optimizer, [w], rng, lib)
            optimizer.load_state_dict(optimizer.state_dict())
            run_step(optimizer, [w], rng, lib)
            w.data = w.data + lib.ones(shape)
        return w.detach().numpy(), optimizer.state[w]["exp_avg"].numpy()

    assert_allclose(train_parameter(al), train_parameter(torch), atol=1e-12)
