import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.graph.tensor_base import get_array
from autograd_lite.nn import functional as F
from autograd_lite.ops import normalization


@pytest.mark.parametrize(
    "make_layer",
    [
        lambda nn: nn.Linear(200, 300),
        lambda nn: nn.Conv1d(20, 300, 5),
        lambda nn: nn.Conv2d(20, 300, (3, 2), groups=2),
        lambda nn: nn.Embedding(300, 20),
        lambda nn: nn.RNN(20, 300),
        lambda nn: nn.RNNCell(20, 300),
        lambda nn: nn.BatchNorm1d(3),
        lambda nn: nn.LayerNorm(3),
        lambda nn: nn.PReLU(),
    ],
)
def test_initial_weight_distribution_matches_pytorch(torch, make_layer):
    torch.manual_seed(0)
    for actual, expected in zip(make_layer(nn).parameters(), make_layer(torch.nn).parameters(), strict=True):
        assert_same_distribution(actual, expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xavier_uniform_", {}),
        ("xavier_normal_", {"gain": 2}),
        ("kaiming_uniform_", {"a": 2}),
        ("kaiming_normal_", {}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("orthogonal_", {"gain": 3}),
        ("uniform_", {"a": 1, "b": 3}),
        ("normal_", {"mean": 1, "std": 3}),
        ("ones_", {}),
    ],
)
def test_initializer_distribution_matches_pytorch(torch, name, options):
    torch.manual_seed(0)
    actual, expected = (getattr(lib.nn.init, name)(lib.nn.Conv2d(20, 90, 3).weight, **options) for lib in (al, torch))
    assert actual.requires_grad
    assert_same_distribution(actual, expected)


def assert_same_distribution(actual, expected):
    actual, expected = actual.numpy(), expected.detach().numpy()
    quantiles, tolerance = [0.02, 0.25, 0.5, 0.75, 0.98], 12 * expected.std() / np.sqrt(expected.size)
    assert actual.shape == expected.shape
    assert_allclose(np.quantile(actual, quantiles), np.quantile(expected, quantiles), atol=tolerance + 1e-9)


def test_initializer_writes_through_views():
    layer = nn.Linear(2, 2)
    nn.init.eye_(layer.weight.data)
    assert layer.weight.tolist() == [[1, 0], [0, 1]]
    nn.init.zeros_(layer.weight[0])
    assert layer.weight.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("p", [0, 0.2, 0.9, 1])
def test_dropout_zeroes_fraction_p_and_reuses_its_mask_in_backward(p):
    x = al.ones(20_000, requires_grad=True)
    out = nn.Dropout(p)(x)
    out.sum().backward()
    assert (out == 0).double().mean().item() == pytest.approx(p, abs=0.01)
    assert out.mean().item() == pytest.approx(float(p < 1), abs=0.06)
    assert al.equal(x.grad, out)


@pytest.mark.parametrize("function", [F.relu, F.leaky_relu, F.elu, F.silu, F.dropout])
def test_inplace_makes_the_input_the_result(function):
    x = al.variable([-1.0, 2.0])
    h = x * 1
    assert function(h, inplace=True) is h
    assert h.tolist() != x.tolist()
    assert h.grad_fn.op.name == function.__name__


def test_seed_determines_weights_and_masks():
    def run_forward():
        al.manual_seed(3)
        return nn.Sequential(nn.Linear(4, 9), nn.Dropout())(al.ones(4)).tolist()

    assert run_forward() == run_forward()


def test_pretrained_embedding_is_frozen_by_default():
    table = np.eye(3, dtype=np.float32)
    assert not nn.Embedding.from_pretrained(table)([2]).requires_grad
    rows = nn.Embedding.from_pretrained(table, freeze=False)([2])
    assert (rows.tolist(), rows.dtype, rows.requires_grad) == ([[0, 0, 1]], al.float32, True)


def test_sparse_mm_gradient_ignores_later_writes_to_the_matrix():
    matrix, x = csr_array([[0.0, 2.0], [3.0, 0.0]]), al.variable([1.0, 1.0])
    out = F.sparse_mm(matrix, x)
    matrix.data[:], matrix.indices[:] = 9, 0
    out.sum().backward()
    assert x.grad.tolist() == [3, 2]


@pytest.mark.parametrize("bias", [True, False])
def test_linear_accepts_sparse_input(bias):
    layer, x = nn.Linear(3, 2, bias), np.array([[0.0, 2, 0], [0, 0, 0], [-1, 0, 3]])
    out = layer(csr_array(x))
    out.sum().backward()
    assert np.allclose(out.numpy(), x @ layer.weight.numpy().T + (layer.bias.numpy() if bias else 0))
    assert layer.weight.grad.tolist() == [[-1, 2, 3]] * 2


@pytest.mark.parametrize("output_count", [2, 5])
def test_graph_conv_takes_sparse_features(output_count):
    layer, x, adjacency = nn.GraphConv(3, output_count, "mean"), np.eye(4, 3), np.tri(4)
    assert al.allclose(layer(csr_array(x), adjacency), layer(al.tensor(x), adjacency))


def test_sparse_mm_copies_a_read_only_view():
    values, matrix, x = np.array([2.0, 3.0]), csr_array([[0.0, 1], [1, 0]]), al.variable(np.ones(2))
    matrix.data = values[:]
    matrix.data.flags.writeable = False
    out = F.sparse_mm(matrix, x)
    values[:] = 9
    out.sum().backward()
    assert x.grad.tolist() == [3, 2]


def test_graph_conv_takes_a_batch_of_graphs_and_a_trained_adjacency():
    layer, x, adjacency = nn.GraphConv(3, 2, "mean"), al.randn(2, 4, 3), al.rand(2, 4, 4, requires_grad=True)
    assert al.allclose(layer(x, adjacency)[1], layer(x[1], csr_array(adjacency[1].numpy())))
    assert al.gradcheck(lambda a: layer(x, a), [adjacency])


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Conv2d(2, 2, 2), (2, 2, 3, 3)),
        (lambda: nn.MaxPool2d(2), (2, 2, 4, 4)),
        (lambda: nn.AvgPool2d(2), (2, 2, 4, 4)),
        (lambda: nn.AdaptiveAvgPool2d(1), (2, 2, 4, 4)),
        (lambda: nn.BatchNorm2d(2), (2, 2, 3, 3)),
        (lambda: nn.BatchNorm1d(2).eval(), (3, 2)),
        (lambda: nn.LayerNorm(3), (2, 3)),
        (lambda: nn.RNN(2, 3), (4, 2, 2)),
        (lambda: nn.PReLU(2), (3, 2)),
    ],
)
def test_arrays_integers_and_float32_match_float64_tensors(layer, shape):
    layer, integers = layer(), np.random.default_rng(0).integers(9, size=shape)

    def run_forward(x):
        out = layer(x)
        return np.asarray(get_array(out[0] if isinstance(out, tuple) else out))

    expected = run_forward(al.tensor(integers, dtype=al.float64))
    integers = integers.astype(np.int32 if isinstance(layer, nn.AvgPool2d) else np.int64)  # it rejects int64
    for x in (
        integers,
        integers * 1.0,
        al.tensor(integers),
        al.tensor(integers).to(al.uint8),
        al.variable(integers, dtype=al.float32),
    ):
        assert_allclose(run_forward(x), expected, rtol=1e-5, atol=1e-6)


def test_rejected_batch_leaves_running_averages_unchanged():
    layer = nn.BatchNorm1d(2)
    with pytest.raises(al.ShapeError, match=r"model\.eval\(\)"):
        layer(al.ones(1, 2))
    assert [buffer.tolist() for buffer in layer.buffers()] == [[0, 0], [1, 1], 0]


@pytest.mark.parametrize("change", [{"x": np.eye(3)}, {"dim": (0,)}, {"eps": 2.0}], ids=["x", "dim", "eps"])
def test_standardize_ignores_statistics_saved_for_other_arguments(change):
    arguments = {"x": np.arange(9.0).reshape(3, 3) ** 2, "dim": (1,), "eps": 0.5}
    saved = normalization.compute_statistics(*arguments.values())
    x, dim, eps = (arguments | change).values()
    expected = (x - x.mean(dim, keepdims=True)) / np.sqrt(x.var(dim, keepdims=True) + eps)
    assert_allclose(normalization.standardize(x, dim, eps, saved), expected)


def test_loss_reads_options_that_are_assigned_later():
    loss = nn.HuberLoss(delta=1.0)
    loss.delta, loss.reduction = 2.0, "sum"
    assert loss(al.tensor([5.0, 5.0]), al.zeros(2)).item() == 16


@pytest.mark.parametrize(("norm_type", "expected"), [("-inf", 3.0), (-1, 2.0)])
def test_clip_grad_norm_with_negative_norm_type(norm_type, expected):
    a, b = al.variable([0.0]), al.variable([0.0])
    assert nn.utils.clip_grad_norm_([a, b], 1.0, norm_type).item() == 0  # no gradients yet
    a.grad, b.grad = [3.0], [6.0]
    assert_allclose(nn.utils.clip_grad_norm_([a, b], 1.0, norm_type).item(), expected)
    assert_allclose(a.grad.numpy(), [3 / expected], rtol=1e-5)


def test_clip_grad_norm_handles_float32_overflow():
    w = al.zeros(2, dtype=al.float32, requires_grad=True)
    w.grad = [3e30, 4e30]
    nn.utils.clip_grad_norm_([w], 1.0)
    assert_allclose(w.grad.numpy(), [0.6, 0.8], rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.Linear(7.5, 2), "non-negative integers"),
        (lambda: nn.Conv2d(1, 2, 3)(al.ones(5, 8, 8)), r"unsqueeze\(1\)"),
        (lambda: nn.Conv2d(3, 2, 3)(al.ones(5, 8, 8, 3)), "permute"),
        (lambda: nn.Conv2d(1, 2, 3)(al.ones(5, 64)), r"\(batch, channels, height, width\), not \(5, 64\)"),
        (lambda: nn.Conv2d(1, 2, 3)(al.ones(5, 1, 2, 2)), "does not fit"),
        (lambda: nn.Conv2d(1, 2, 3, stride=2, padding="same")(al.ones(1, 1, 5, 5)), "stride 1"),
        (lambda: nn.Conv2d(1, 2, 3, padding="full"), "padding must be"),
        (lambda: nn.Conv2d(1, 2, 3, stride=0), "stride must be"),
        (lambda: nn.Conv2d(3, 2, 3, groups=2), "equal groups"),
        (lambda: nn.MaxPool2d(2, padding=2)(al.ones(1, 4, 4)), "at most half"),
        (lambda: nn.BatchNorm1d(3)(al.ones(5, 4)), r"\(batch, 3, \.\.\.\), not \(5, 4\)"),
        (lambda: nn.BatchNorm2d(3)(al.ones(5, 3)), "height, width"),
        (lambda: nn.LayerNorm(3)(al.ones(3, 4)), r"ends in \(3,\)"),
        (lambda: nn.Embedding(3, 2)(al.tensor([-1])), "index -1"),
        (lambda: nn.Embedding(3, 2)(al.tensor([3])), "0 to 2"),
        (lambda: nn.Embedding(3, 2)(al.tensor([1.0])), r"\.long\(\)"),
        (lambda: nn.RNN(3, 2)(al.ones(5, 4, 2)), r"\(steps, batch, 3\)"),
        (lambda: nn.RNN(3, 2)(al.ones(5, 4, 3), al.ones(4, 2)), r"\(1, 4, 2\)"),
        (lambda: nn.GraphConv(3, 2)(al.ones(5, 3), al.ones(2, 7)), r"\(nodes, nodes\)"),
        (lambda: nn.Dropout(50), "from 0 to 1"),
        (lambda: nn.MSELoss(reduction="average"), "'mean', 'sum' or 'none'"),
        (lambda: nn.HingeLoss()(al.ones(2), al.tensor([0, 1])), "−1 and"),
        (lambda: nn.NLLLoss()(al.ones(2, 3), al.tensor([0, -1])), "label -1"),
        (lambda: nn.NLLLoss(al.ones(3))(al.ones(2, 3), al.tensor([0, 3])), "label 3"),
        (lambda: nn.NLLLoss()(al.ones(2, 3), al.tensor([[0], [1]])), r"\(2, 1\)"),
        (lambda: nn.MultiMarginLoss()(al.ones(2, 3), al.tensor([0, 3])), "label 3"),
        (lambda: nn.init.xavier_normal_(nn.Linear(2, 2).bias), "Is it a bias"),
    ],
)
def test_layer_rejects_invalid_arguments(call, message):
    with pytest.raises((TypeError, ValueError, IndexError), match=message):
        call()


@pytest.mark.parametrize("loss", [nn.MSELoss, nn.L1Loss, nn.HuberLoss, nn.SmoothL1Loss, nn.HingeLoss, nn.BCELoss])
def test_loss_rejects_column_against_row(loss):
    with pytest.raises(al.ShapeError, match=r"\(3, 1\).*\(3,\).*reshape"):
        loss()(al.ones(3, 1), al.ones(3))
