import copy

import pytest
from numpy.testing import assert_array_equal

import autograd_lite as al
from autograd_lite import nn


def build_lazy_network():
    return nn.Sequential(nn.LazyConv2d(4, 3, groups=2), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(2))


def build_network():
    return nn.Sequential(nn.Conv2d(6, 4, 3, groups=2), nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(36, 2))


@pytest.mark.parametrize("dtype", [al.float32, al.float64])
def test_optimizer_built_before_the_first_call_trains_as_with_explicit_sizes(dtype):
    x = al.randn(3, 6, 5, 5, dtype=dtype)

    def train_network(build):
        al.manual_seed(1)
        model = copy.deepcopy(build().to("cpu", dtype))
        optimizer = al.optim.Adam(model.parameters())
        for _ in range(2):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            optimizer.step()
        return model

    actual, expected = train_network(build_lazy_network), train_network(build_network)
    assert repr(actual) == repr(expected)
    for name, tensor in expected.state_dict().items():
        assert_array_equal(actual.state_dict()[name].numpy(), tensor.numpy(), strict=True)


@pytest.mark.parametrize(
    "use_weight", [nn.init.normal_, nn.init.zeros_, nn.init.xavier_uniform_, lambda weight: weight.numel()]
)
def test_weight_cannot_be_used_before_the_first_call(use_weight):
    with pytest.raises(ValueError, match="Call the model on a batch first"):
        use_weight(nn.LazyLinear(2).weight)


def test_write_to_data_before_the_first_call_has_no_effect():
    layer = nn.LazyLinear(2)
    layer.weight.data.normal_(0, 0.01)
    layer.bias.data.fill_(0)
    assert layer(al.zeros(3)).all()


def test_lazy_layer_prints_before_the_first_call():
    layer = nn.LazyLinear(2, bias=False)
    assert repr(layer) == "LazyLinear(in_features=0, out_features=2, bias=False)"
    assert repr(layer.weight) == "<UninitializedParameter>"


def test_weights_loaded_before_the_first_call_are_kept():
    x, source, model = al.randn(3, 6, 5, 5), build_network(), build_lazy_network()
    source(x)  # changes the running statistics
    model.load_state_dict(source.state_dict())
    assert_array_equal(model.eval()(x).numpy(), source.eval()(x).numpy())
    assert repr(model) == repr(source)


def test_data_parallel_calls_its_module():
    layer, x = nn.LazyLinear(2), al.randn(3, 4)
    assert al.equal(nn.DataParallel(layer)(x), layer(x))
