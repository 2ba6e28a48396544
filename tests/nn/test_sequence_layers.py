"""Recurrent layers, attention and transformers: PyTorch's values and gradients, and graphs that show every gate."""

import collections
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.graph.backward import backpropagate
from autograd_lite.nn.scaled_dot_product import scaled_dot_product_attention
from autograd_lite.ops.random import get_generator, set_default_generator
from autograd_lite.torch_replacement.generator import TorchGenerator


def flatten_tensors(output):
    if isinstance(output, (tuple, list)):
        return [tensor for member in output for tensor in flatten_tensors(member)]
    return [] if output is None else [output]


def compute_results(lib, module, call):
    """The outputs of `call(lib, module, draw_input)`, then the gradients of its inputs and of the parameters."""
    rng, inputs = np.random.default_rng(0), []

    def draw_input(*shape):
        inputs.append(lib.tensor(rng.normal(size=shape), requires_grad=True))
        return inputs[-1]

    outputs = flatten_tensors(call(lib, module, draw_input))
    sum((out * lib.tensor(rng.normal(size=out.shape))).sum() for out in outputs if out.requires_grad).backward()
    return [tensor.detach().numpy() for tensor in [*outputs, *(leaf.grad for leaf in [*inputs, *module.parameters()])]]


def assert_matches_pytorch(torch, build_module, call):
    module, torch_module = build_module(nn), build_module(torch.nn).double()
    assert list(module.state_dict()) == list(torch_module.state_dict())
    for parameter in module.parameters():
        nn.init.uniform_(parameter, -0.5, 0.5)  # some biases start at 0
    torch_module.load_state_dict({name: torch.tensor(value.numpy()) for name, value in module.state_dict().items()})
    results = compute_results(al, module, call), compute_results(torch, torch_module, call)
    for actual, expected in zip(*results, strict=True):
        assert_allclose(actual, expected, rtol=1e-9, atol=1e-10, equal_nan=False, strict=True)


@pytest.fixture
def torch_stream():
    previous = get_generator()
    set_default_generator(TorchGenerator())
    yield
    set_default_generator(previous)


# Recurrent layers


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM", "projected LSTM"])
@pytest.mark.parametrize("layout", ["steps first", "batch first", "unbatched", "packed", "long"])
@pytest.mark.parametrize("is_deep", [False, True])
def test_recurrent_layer_matches_pytorch(torch, kind, layout, is_deep):
    options = {"num_layers": 2, "bidirectional": True} if is_deep else {"bias": False}
    options |= {"batch_first": layout == "batch first"} | ({"proj_size": 2} if kind == "projected LSTM" else {})

    def call(lib, module, draw_input):
        batch_shape = () if layout == "unbatched" else (3,)
        x = (
            draw_input(3, 5, 6)
            if layout == "batch first"
            else draw_input(70 if layout == "long" else 5, *batch_shape, 6)
        )
        if layout == "packed":
            x = lib.nn.utils.rnn.pack_padded_sequence(draw_input(40, 3, 6) + x[0], [2, 40, 35], enforce_sorted=False)
        if not is_deep:
            return module(x)
        h = draw_input(4, *batch_shape, options.get("proj_size", 4))
        return module(x, (h, draw_input(4, *batch_shape, 4)) if "LSTM" in kind else h)

    assert_matches_pytorch(torch, lambda nn: getattr(nn, kind.split()[-1])(6, 4, **options), call)


@pytest.mark.parametrize("kind", ["RNNCell", "GRUCell", "LSTMCell"])
@pytest.mark.parametrize("shape", [(2, 3), (3,)])
def test_cell_matches_pytorch(torch, kind, shape):
    def call(lib, cell, draw_input):
        return cell(draw_input(*shape), cell(draw_input(*shape)))

    assert_matches_pytorch(torch, lambda nn: getattr(nn, kind)(3, 4), call)


@pytest.mark.parametrize("batch_first", [False, True])
def test_padding_and_packing_match_pytorch(torch, batch_first):
    def call(lib, module, draw_input):
        rnn, sequences = lib.nn.utils.rnn, [draw_input(length, 2) for length in (2, 4, 1)]
        packed = rnn.pack_sequence(sequences, enforce_sorted=False)
        padded = [rnn.pad_sequence(sequences, batch_first, -1.0, side) for side in ("left", "right")]
        return padded, packed, rnn.pad_packed_sequence(packed, batch_first, 7.0, total_length=5)

    assert_matches_pytorch(torch, lambda nn: nn.Identity(), call)


def list_edges(loss):
    """The input node of each edge of the backward pass, with the gradient along that edge."""
    edges = []

    def record_edge(node, input_index, upstream, unreduced, contribution, total):
        edges.append((node.inputs[input_index], contribution))

    backpropagate({loss._node: np.float64(1)}, on_edge=record_edge)
    return edges


@pytest.mark.parametrize(("kind", "names"), [("RNN", "h"), ("GRU", "rznh"), ("LSTM", "ifgoch")])
def test_every_gate_and_every_use_of_the_recurrent_weight_is_recorded(kind, names):
    layer = getattr(nn, kind)(3, 4)
    edges = list_edges(layer(al.randn(5, 2, 3))[0].sum())
    assert sum(node is layer.weight_hh_l0._node for node, _ in edges) == 5
    assert collections.Counter(node.name for node in dict(edges) if node.name) == dict.fromkeys(names, 5)


def test_backward_pass_is_nearly_linear_in_the_sequence_length():
    def count_gradient_elements(step_count):
        states, _ = nn.RNN(4, 4, num_layers=2)(al.randn(step_count, 2, 4, requires_grad=True))
        return sum(gradient.size for _, gradient in list_edges(states.sum()))

    assert count_gradient_elements(1024) < 10 * count_gradient_elements(128)


def test_input_and_state_may_be_arrays():
    layer, x, h = nn.RNN(3, 4), al.randn(5, 2, 3), al.randn(1, 2, 4)
    assert al.equal(layer(x.numpy(), h.numpy())[0], layer(x, h)[0])


def test_pickled_cell_opens_from_the_module_that_first_defined_it():
    assert pickle.loads(b"cautograd_lite.nn.recurrent\nRNNCell\n.") is nn.RNNCell


# Attention


def make_mask(lib, draw_input, kind, *shape):
    """A boolean mask, which is false for the first key, or a float mask that requires grad."""
    if kind == "float":
        return draw_input(*shape)
    return lib.tensor((np.random.default_rng(1).random(shape) < 0.4) & (np.arange(shape[-1]) > 0))


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_first": True, "bias": False}, {"kdim": 3, "vdim": 2, "add_bias_kv": True, "add_zero_attn": True}],
    ids=str,
)
@pytest.mark.parametrize("mask_kind", ["boolean", "float"])
@pytest.mark.parametrize("batch_size", [None, 3])
def test_multihead_attention_matches_pytorch(torch, options, mask_kind, batch_size):
    batch_shape = (batch_size,) if batch_size else ()

    def call(lib, attention, draw_input):
        query, key, value = (
            draw_input(*batch_shape, length, width)
            if attention.batch_first
            else draw_input(length, *batch_shape, width)
            for length, width in [(4, 6), (5, attention.kdim), (5, attention.vdim)]
        )
        padding, shared, per_head = (
            make_mask(lib, draw_input, mask_kind, *shape)
            for shape in [(*batch_shape, 5), (4, 5), (2 * (batch_size or 1), 4, 5)]
        )
        causal = lib.tensor(~np.tri(4, 5, dtype=bool))
        return [
            attention(query, key, value),
            attention(query, key, value, padding, attn_mask=shared, average_attn_weights=False),
            attention(query, key, value, padding, need_weights=False, attn_mask=per_head),
            attention(query, key, value, need_weights=False, attn_mask=causal, is_causal=True),
        ]

    assert_matches_pytorch(torch, lambda nn: nn.MultiheadAttention(6, 2, **options), call)


def test_scaled_dot_product_attention_matches_pytorch(torch):
    def call(lib, module, draw_input):
        attend = scaled_dot_product_attention if lib is al else torch.nn.functional.scaled_dot_product_attention
        q, k, v = draw_input(2, 4, 3, 5), draw_input(2, 4, 6, 5), draw_input(2, 4, 6, 2)
        has_empty_row = lib.tensor(np.tri(3, 6, -1, dtype=bool))
        return [
            attend(q, k, v, is_causal=True),
            attend(q, k, v, draw_input(4, 1, 6), scale=0.3),
            attend(q, k, v, has_empty_row),
            attend(q, k, v, draw_input(3, 6).masked_fill(~has_empty_row, -np.inf)),
            attend(q, k[:, :2], v[:, :2], enable_gqa=True),
        ]

    assert_matches_pytorch(torch, lambda nn: nn.Identity(), call)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("need_weights", [False, True])
def test_fully_padded_example_is_nan_only_where_it_is_in_pytorch(torch, need_weights):
    def find_nans(lib):
        x, padding = lib.ones(2, 2, 4), lib.tensor([[True, True], [False, True]])
        return lib.nn.MultiheadAttention(4, 2)(x, x, x, padding, need_weights)[0].isnan().tolist()

    assert find_nans(al) == find_nans(torch)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize(
    "options", [{}, {"norm_first": True, "batch_first": True, "activation": "gelu", "bias": False}], ids=str
)
def test_transformer_matches_pytorch(torch, options):
    def call(lib, model, draw_input):
        causal = lib.nn.Transformer.generate_square_subsequent_mask(3, dtype=lib.float64)
        masks = {
            f"{name}_{kind}": make_mask(lib, draw_input, "float", 3, 3)
            for name in ("src", "memory")
            for kind in ("mask", "key_padding_mask")
        }
        return model(draw_input(3, 3, 4), draw_input(3, 3, 4), tgt_mask=causal, tgt_is_causal=True, **masks)

    assert_matches_pytorch(torch, lambda nn: nn.Transformer(4, 2, 2, 2, 6, dropout=0.0, **options), call)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize(
    ("build_module", "input_count"),
    [
        (lambda nn: nn.LSTM(4, 5, 2, dropout=0.3, bidirectional=True, batch_first=True), 1),
        (lambda nn: nn.GRU(4, 5, 3, dropout=0.3), 1),
        (lambda nn: nn.MultiheadAttention(4, 2, 0.3, add_bias_kv=True), 3),
        (lambda nn: nn.Transformer(4, 2, 2, 1, 6), 2),
        (lambda nn: nn.Transformer(4, 2, 2, 1, 6, batch_first=True), 2),
        (lambda nn: nn.Sequential(nn.LazyConv1d(3, 2), nn.LazyBatchNorm1d(), nn.LazyLinear(2)), 1),
    ],
)
def test_seeded_weights_and_dropout_match_pytorch(torch, torch_stream, build_module, input_count):
    def compute_output(lib):
        lib.manual_seed(1)
        x = lib.tensor(np.random.default_rng(0).normal(size=(3, 5, 4)), dtype=lib.float32)
        return flatten_tensors(build_module(lib.nn)(*[x] * input_count))[0].detach().numpy()

    assert_allclose(compute_output(al), compute_output(torch), atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.LSTM(3, 2)(al.ones(5, 4, 3), al.ones(1, 4, 2)), r"pair of tensors, \(h, c\)"),
        (lambda: nn.LSTM(3, 2)(al.ones(5, 4, 3), [al.ones(1, 4, 2), al.ones(4, 2)]), r"state c .* \(1, 4, 2\)"),
        (lambda: nn.LSTM(3, 2, 2, 0.5), "bias must be True or False"),
        (lambda: nn.GRU(3, 2, proj_size=1), "only LSTM"),
        (lambda: nn.LSTM(3, 2, proj_size=2), "below hidden_size=2"),
        (lambda: nn.GRUCell(3, 2)(al.ones(4, 2)), r"\(batch, 3\)"),
        (lambda: nn.utils.rnn.pack_padded_sequence(al.ones(3, 2), [1, 3]), "enforce_sorted=False"),
        (lambda: nn.utils.rnn.pack_padded_sequence(al.ones(3, 2), [4, 3]), "from 1 to the number of steps"),
        (lambda: nn.MultiheadAttention(5, 2), "multiple of num_heads=2"),
        (lambda: nn.MultiheadAttention(4, 2)(al.ones(3, 2, 4), al.ones(3, 1, 4), al.ones(3, 1, 4)), "one batch size"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 4)(al.ones(3, 4), is_causal=True), "generate_square_subsequent_mask"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 4)(al.ones(3, 4), al.ones(1, 3)), r"\(3, 3\) or \(2, 3, 3\)"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 4)(al.ones(3, 4), al.ones(3, 3).long()), "booleans or floats"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 4)(al.ones(3, 2, 4), None, al.ones(3, 2)), r"shape \(2, 3\)"),
        (lambda: scaled_dot_product_attention(*[al.ones(3, 4)] * 3, al.ones(2, 3, 3)), "broadcasts to the scores"),
    ],
)
def test_invalid_arguments_are_rejected(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
