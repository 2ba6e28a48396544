"""`diagnose` on recurrent networks and transformers."""

import pytest

import autograd_lite as al
from autograd_lite import nn

for_each_recurrent_layer = pytest.mark.parametrize("layer_class", [nn.RNN, nn.GRU, nn.LSTM])


def diagnose_last_state(layer, x):
    return al.diagnose(layer(x)[0][-1].sum())


@for_each_recurrent_layer
def test_gradient_that_vanishes_through_time_is_reported(layer_class):
    layer = layer_class(4, 16)
    assert diagnose_last_state(layer, al.randn(16, 8, 4)).kinds == []
    report = diagnose_last_state(layer, al.randn(70, 8, 4))
    assert report.kinds == ["vanishing"]
    assert "through time in layer" in report.findings[0].message
    assert "at step 1:" in report.findings[0].message


@for_each_recurrent_layer
def test_gradient_that_explodes_through_time_is_reported(layer_class):
    layer = layer_class(4, 16)
    nn.init.normal_(layer.weight_hh_l0, std=1 if layer_class is nn.RNN else 2.5)
    report = diagnose_last_state(layer, 0.1 * al.randn(60, 8, 4))
    assert report.kinds == ["exploding"]
    assert "through time" in report.findings[0].message


@for_each_recurrent_layer
def test_saturated_and_identical_recurrent_units_are_reported(layer_class):
    layer, head = layer_class(4, 16), nn.Linear(16, 1)
    assert al.diagnose(layer(100 * al.randn(6, 8, 4))[0].square().sum()).kinds == ["saturated"]
    for parameter in *layer.parameters(), *head.parameters():
        nn.init.constant_(parameter, 0.05)
    assert al.diagnose(head(layer(al.randn(6, 8, 4))[0]).sum()).kinds == ["symmetric"]


def test_open_forget_gate_and_one_saturated_step_are_not_faults():
    layer, x = nn.LSTM(4, 16), al.randn(70, 8, 4)
    layer.bias_hh_l0.data[16:32] += 10
    x[3] *= 1000
    assert al.diagnose(layer(x)[0].square().sum()).kinds == []


@pytest.mark.parametrize(
    "build_body",
    [
        lambda: nn.LSTM(16, 16, num_layers=3),
        lambda: nn.GRU(16, 8, num_layers=2, bidirectional=True),
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32), 4),
        lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, norm_first=True), 4),
    ],
)
def test_healthy_sequence_model_has_no_findings_during_training(build_body):
    embedding, body, head = model = nn.ModuleList([nn.Embedding(10, 16), build_body(), nn.Linear(16, 10)])
    optimizer, mask = al.optim.Adam(model.parameters(), lr=0.01), nn.Transformer.generate_square_subsequent_mask(8)
    for step in range(21):
        tokens = al.randint(10, (8, 12))
        x = embedding(tokens)
        logits = head(body(x, mask) if isinstance(body, nn.TransformerEncoder) else body(x)[0])
        loss = nn.functional.cross_entropy(logits[1:].flatten(0, 1), tokens[:-1].flatten())
        optimizer.zero_grad()
        assert step % 10 or al.diagnose(loss).kinds == []
        loss.backward()
        optimizer.step()
