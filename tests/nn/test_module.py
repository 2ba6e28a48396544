import copy
import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn


def make_network():
    return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 1))


def get_parameter_names(module):
    return [name for name, _ in module.named_parameters()]


def get_state_values(module):
    return {name: value.tolist() for name, value in module.state_dict().items()}


def train_model(model, steps=3):
    optimizer = al.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        model(al.randn(5, 3)).square().mean().backward()
        optimizer.step()


def test_members_of_builtin_containers_are_found_and_saved():
    model = nn.Module()
    model.layers = [nn.Linear(1, 1, bias=False)]
    model.heads = {"a": (nn.Parameter(1.0), [nn.Dropout()]), "note": "text"}
    model.layers.append(nn.Linear(1, 1, bias=False))
    assert get_parameter_names(model) == list(model.state_dict()) == ["heads.a.0", "layers.0.weight", "layers.1.weight"]
    assert not model.eval().heads["a"][1][0].training


def test_list_of_existing_members_adds_no_names(torch):
    def build_model(nn):
        model = nn.Module()
        model.layers = [nn.Linear(1, 1), nn.BatchNorm1d(1)]
        model.net = nn.Sequential(*model.layers)
        model.decayed = [model.layers[0].weight]
        return model

    assert list(build_model(nn).state_dict()) == list(build_model(torch.nn).state_dict())
    assert get_parameter_names(build_model(nn)) == get_parameter_names(build_model(torch.nn))


def test_leaf_attribute_that_is_not_a_parameter_warns():
    class Line(nn.Module):
        def __init__(self):
            self.slope = al.variable(1.0)

    with pytest.warns(UserWarning, match=r"slope requires grad.*nn\.Parameter"):
        model = Line()
    model.last_input = al.variable(1.0)


def test_inplace_write_to_state_dict_raises():
    model = nn.Linear(1, 1)
    with pytest.raises(al.GraphError):
        model.state_dict()["weight"].zero_()
    assert copy.deepcopy(model.state_dict())["weight"].zero_().item() == 0


def test_layers_in_a_set_raise():
    model = nn.Module()
    model.layers = {nn.ReLU()}
    with pytest.raises(TypeError, match="layers is a set"):
        list(model.parameters())


def test_shared_parameter_is_listed_once_and_saved_under_each_name():
    layer = nn.Linear(2, 2, bias=False)
    model = nn.Sequential(layer, nn.Tanh(), layer)
    assert get_parameter_names(model) == ["0.weight"]
    assert list(model.state_dict()) == ["0.weight", "2.weight"]


def test_submodule_may_refer_to_its_parent():
    model = make_network()
    model[0].owner = [model]
    model[0].owner.append(model[0].owner)
    assert get_parameter_names(model) == get_parameter_names(make_network())
    assert not any(module.training for module in model.eval().modules())
    assert "..." in repr(model)


def test_subclass_can_keep_a_submodule_in_eval_mode():
    class FrozenNorm(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[0].eval()
            return self

    model = nn.Sequential(FrozenNorm(nn.BatchNorm1d(2))).train()
    assert [module.training for module in model.modules()] == [True, True, False]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copy_after_forward_pass_trains_independently(duplicate):
    model = make_network()
    train_model(model)
    model.last_output = model(al.randn(5, 3))
    before, model_copy = get_state_values(model), duplicate(model)
    assert get_state_values(model_copy) == before
    train_model(model_copy)
    assert get_state_values(model) == before
    assert all(get_state_values(model_copy)[name] != before[name] for name in ("0.weight", "1.running_mean", "3.bias"))


def test_inplace_subtraction_updates_parameters():
    model = nn.Linear(2, 1)
    before = model.weight.numpy()
    with al.no_grad():
        for p in model.parameters():
            p -= 0.5
        model.weight -= 0.5
    assert np.allclose(model.weight.numpy(), before - 1)


def test_assigning_a_tensor_over_a_parameter_raises():
    model = nn.Linear(2, 1)
    with pytest.raises(TypeError, match=r"weight is a parameter.*\.data"):
        model.weight = model.weight - 0.1
    assert get_parameter_names(model) == ["weight", "bias"]


def test_memory_is_bounded_without_the_cycle_collector():
    model, losses = make_network(), []
    optimizer, x = al.optim.Adam(model.parameters()), al.randn(50, 3)

    def run_steps(steps):
        for _ in range(steps):
            model.zero_grad()
            losses.append(nn.MSELoss()(model(x), x[:, :1]))
            losses[-1].backward()
            optimizer.step()
        return tracemalloc.get_traced_memory()[0]

    gc.disable()
    tracemalloc.start()
    try:
        before = run_steps(50)
        assert (run_steps(2000) - before) / 2000 < 1000
        model_ref = weakref.ref(model)
        model = None
        assert model_ref() is None
    finally:
        tracemalloc.stop()
        gc.enable()


def test_module_call_is_recorded_on_the_output_node():
    model, x = nn.Sequential(nn.Identity(), nn.Linear(3, 2), nn.ReLU()), al.variable([1.0, 2.0, 3.0]) * 2
    node = model(x)._node
    module, class_name, first, (inner, inner_class_name, inner_first, innermost) = node.metadata.module_call
    assert (module(), class_name, inner(), inner_class_name, innermost) == (model, "Sequential", model[2], "ReLU", None)
    assert x._node.sequence_number < first < node.inputs[0].sequence_number < inner_first < node.sequence_number
    assert x._node.metadata.module_call is None
    assert [result._node.metadata.module_call.class_name for result in nn.RNN(1, 1)(al.ones(2, 1))] == ["RNN", "RNN"]


def test_forward_hook_receives_and_may_replace_the_output():
    layer, outputs = nn.ReLU(), []
    handle = layer.register_forward_hook(lambda module, inputs, output: outputs.append(output.item()) or output * 10)
    assert layer(al.tensor(2.0)).item() == 20
    handle.remove()
    assert (layer(al.tensor(3.0)).item(), outputs) == (3, [2])


def test_apply_visits_inner_modules_first():
    model, order = nn.Sequential(nn.Sequential(nn.ReLU(), nn.Tanh()), nn.Sigmoid()), []
    model.apply(order.append)
    assert order == [model[0][0], model[0][1], model[0], model[1], model]


def test_training_preserves_float32():
    model = make_network().float()
    optimizer = al.optim.AdamW(model.parameters(), lr=np.float64(0.1))
    for _ in range(2):
        model(al.randn(5, 3).float()).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), np.float64(0.1))
        optimizer.step()
    assert {str(value.dtype) for value in model.state_dict().values()} == {"float32", "int64"}
    assert {p.grad.dtype for p in model.parameters()} == {al.float32}


def test_zero_grad_and_freezing():
    model = make_network()
    model[0].requires_grad_(False)
    model(al.randn(5, 3)).sum().backward()
    assert model[0].weight.grad is None
    model.zero_grad(set_to_none=False)
    assert model[3].bias.grad.tolist() == [0]
    model.zero_grad()
    assert model[3].bias.grad is None


def test_state_dict_is_a_snapshot_that_restores_the_model():
    model = make_network()
    best, before = model.state_dict(), get_state_values(model)
    train_model(model)
    assert get_state_values(model) != before
    assert model.load_state_dict(best) == ([], [])
    assert get_state_values(model) == before


@pytest.mark.parametrize(
    ("corrupt_state", "message"),
    [
        (lambda state: state.pop("3.bias"), "missing: 3.bias"),
        (lambda state: state.update(extra=al.ones(1)), "unexpected: extra"),
        (lambda state: state.update({"3.weight": al.ones(4, 1)}), r"3.weight has shape \(4, 1\), but shape \(1, 4\)"),
        (lambda state: state.update({"3.bias": "text"}), "3.bias is a str"),
        (lambda state: state.update(model={}), r"checkpoint\['model'\]"),
    ],
)
def test_mismatched_state_dict_leaves_the_model_unchanged(corrupt_state, message):
    model, state = make_network(), make_network().state_dict()
    before = get_state_values(model)
    corrupt_state(state)
    with pytest.raises(nn.StateError, match=message):
        model.load_state_dict(state)
    assert get_state_values(model) == before


def test_non_strict_load_reports_unmatched_keys_and_copies_arrays():
    model, weight = nn.Linear(2, 1).float(), np.ones((1, 2))
    assert model.load_state_dict({"weight": weight, "other": 1}, strict=False) == (["bias"], ["other"])
    weight[:] = 9
    assert (model.weight.tolist(), model.weight.dtype) == ([[1, 1]], al.float32)


def test_non_persistent_buffer_is_not_saved():
    model = nn.Module()
    model.register_buffer("saved", al.ones(1))
    model.register_buffer("cache", al.ones(1), persistent=False)
    assert (list(model.state_dict()), len(list(model.buffers())), list(nn.Module().buffers())) == (["saved"], 2, [])


def test_containers_behave_like_lists_and_dicts():
    a, b, c = nn.Linear(1, 1, False), nn.ReLU(), nn.Linear(1, 1, False)
    layers = nn.ModuleList([a, c]).insert(1, b)
    assert (list(layers), layers[-1], list(layers[1:])) == ([a, b, c], c, [b, c])
    assert (layers.pop(0), get_parameter_names(layers)) == (a, ["1.weight"])
    model = nn.Sequential({"first": a, "activation": b, "last": c})
    assert (model.activation, get_parameter_names(model[1:])) == (b, ["last.weight"])
    model.activation = model[0] = nn.Identity()
    assert model(al.tensor([-1.0])).item() == -c.weight.item()
    assert list(nn.Sequential(a) + nn.Sequential(b, c)) == [a, b, c]
    heads = nn.ModuleDict({"a": a})
    heads["c"] = c
    del heads["a"]
    assert (heads.items(), "c" in heads, len(heads)) == ([("c", c)], True, 1)


def test_repr_shows_non_default_arguments():
    assert repr(nn.Conv2d(1, 2, 3, padding=1, bias=False)) == (
        "Conv2d(in_channels=1, out_channels=2, kernel_size=(3, 3), padding=(1, 1), bias=False)"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Sequential([nn.ReLU()]), "Unpack it"),
        (lambda: nn.Sequential(nn.ReLU), "Add parentheses"),
        (lambda: nn.Module()(1), "no forward method"),
        (lambda: make_network().train(al.ones(3)), "does not fit the model"),
        (lambda: make_network().to("cuda"), "only on the CPU"),
        (lambda: make_network().to(al.int64), "must be floats"),
        (lambda: make_network().load_state_dict("weights.safetensors"), r"al\.load"),
    ],
)
def test_module_rejects_invalid_arguments(call, message):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        call()
