"""Long sums in float16 and float32, against PyTorch's float64 result for the same inputs.

The terms are positive, so the rounding errors of a sequential sum add up: it is wrong in the third digit in float32,
and stops growing at 2048 in float16.
"""

import numpy as np
import pytest

import autograd_lite as al

# The float16 length keeps each true result below the largest float16, 65504.
LENGTHS = {"float16": 20_000, "float32": 200_000}
TOLERANCES = {"float16": 1e-2, "float32": 2e-5}


def make_labels(library, length):
    return library.tensor(np.arange(length) % 2)


# Each case takes the library, its `nn.functional`, x of shape (n, 2) and w of shape (2,).
CASES = {
    "gather": lambda library, F, x, w: w[None].gather(1, make_labels(library, len(x))[None]) * x[:, 0],
    "sum": lambda library, F, x, w: x.sum(),
    "sum over rows": lambda library, F, x, w: x.sum(0),
    "sum over a transposed axis": lambda library, F, x, w: x.T.sum(1),
    "sum over a strided axis": lambda library, F, x, w: x[::2].sum(0),
    "sum of a strided matrix": lambda library, F, x, w: x[::2].sum(),
    "mean of a strided matrix": lambda library, F, x, w: x[::2].mean(),
    "mean": lambda library, F, x, w: (x * 100).mean(),
    "mean over rows": lambda library, F, x, w: (x * 100).mean(0),
    "mean of more than 65504 elements": lambda library, F, x, w: x.repeat(1, 2).mean() * 1000,
    "var": lambda library, F, x, w: (x * 100).var(0),
    "var of all elements": lambda library, F, x, w: (x * 100).repeat(1, 2).var(),
    "std": lambda library, F, x, w: (x * 1000).std(0),
    "2-norm": lambda library, F, x, w: (x * 100).norm(dim=0),
    "3-norm": lambda library, F, x, w: (x * 100).norm(3, dim=0),
    "cumsum": lambda library, F, x, w: x.cumsum(0),
    "softmax": lambda library, F, x, w: (x * 10).softmax(0) * x * 100,
    "log_softmax": lambda library, F, x, w: x.log_softmax(0) * x,
    "logsumexp": lambda library, F, x, w: x.logsumexp(0),
    "amax with ties": lambda library, F, x, w: x.amax(0),
    "broadcast": lambda library, F, x, w: x * w,
    "expand": lambda library, F, x, w: w.expand(len(x), 2),
    "matmul": lambda library, F, x, w: x.T @ x,
    "matrix-vector product": lambda library, F, x, w: x @ w,
    "vector-matrix product": lambda library, F, x, w: w @ x.T,
    "linear with one output": lambda library, F, x, w: F.linear(x, w[None]),
    "dot": lambda library, F, x, w: x[:, 0].dot(x[:, 1]),
    "einsum sum": lambda library, F, x, w: library.einsum("ij->j", x),
    "einsum product": lambda library, F, x, w: library.einsum("ij,ij->j", x, x),
    "linear": lambda library, F, x, w: F.linear(x, w.repeat(2, 1), w),
    "embedding": lambda library, F, x, w: F.embedding(make_labels(library, len(x)), w.repeat(2, 1)) * x,
    "index": lambda library, F, x, w: w[make_labels(library, len(x))] * x[:, 0],
    "index_add": lambda library, F, x, w: w.index_add(0, make_labels(library, len(x)), x[:, 0]),
    "mse_loss": lambda library, F, x, w: F.mse_loss(x * 100, -x),
    "mse_loss of more than 65504 elements": lambda library, F, x, w: F.mse_loss(x.repeat(1, 2) * 100, -x.repeat(1, 2)),
    "l1_loss": lambda library, F, x, w: F.l1_loss(x * 100, -x),
    "huber_loss": lambda library, F, x, w: F.huber_loss(x * 100, -x),
    "binary_cross_entropy_with_logits": lambda library, F, x, w: F.binary_cross_entropy_with_logits(
        x * 100, x.detach()
    ),
    "cross_entropy": lambda library, F, x, w: F.cross_entropy(x * 100, make_labels(library, len(x))),
    "weighted cross_entropy": lambda library, F, x, w: F.cross_entropy(
        x * 100, make_labels(library, len(x)), w.detach() * 100
    ),
    "smoothed cross_entropy": lambda library, F, x, w: F.cross_entropy(
        x * 100, make_labels(library, len(x)), w.detach() * 100, label_smoothing=0.1
    ),
    "nll_loss": lambda library, F, x, w: F.nll_loss(x * 100, make_labels(library, len(x))),
    "batch_norm": lambda library, F, x, w: F.batch_norm(x * 100, None, None, w, w, True) * x,
    "layer_norm": lambda library, F, x, w: F.layer_norm(x.T * 100, [len(x)]) * x.T,
    "layer_norm parameters": lambda library, F, x, w: F.layer_norm(x.detach(), [2], w, w) * x,
    "avg_pool1d": lambda library, F, x, w: F.avg_pool1d(x.T[:, :4000] * 100, 4000),
    "adaptive_avg_pool2d": lambda library, F, x, w: F.adaptive_avg_pool2d(x[None] * 100, (2, 2)),
    "conv1d over a long signal": lambda library, F, x, w: F.conv1d(x.T, w.repeat(2, 1)[..., None], w) * x.T,
    "conv2d over a tall image": lambda library, F, x, w: F.conv2d(x[None], w[:, None, None, None], w) * x,
}


def compute_results(library, function, arrays):
    """The output, and the gradient of its sum for each input."""
    inputs = [library.tensor(array, requires_grad=True) for array in arrays]
    output = function(library, library.nn.functional, *inputs)
    output.backward(library.ones_like(output))
    return [output.detach().numpy(), *(tensor.grad.numpy() for tensor in inputs if tensor.grad is not None)]


@pytest.mark.parametrize("dtype", LENGTHS)
@pytest.mark.parametrize("function", CASES.values(), ids=CASES)
def test_long_sum_is_accurate(torch, function, dtype):
    x = np.random.default_rng(0).choice([0.1, 0.3, 0.7], (LENGTHS[dtype], 2)).astype(dtype)
    w = np.array([0.3, 0.7], dtype)
    expected_results = compute_results(torch, function, [x.astype(float), w.astype(float)])
    for actual, expected in zip(compute_results(al, function, [x, w]), expected_results, strict=True):
        assert actual.dtype == dtype
        max_error = TOLERANCES[dtype] * np.abs(expected).max() + np.finfo(dtype).smallest_subnormal
        np.testing.assert_allclose(actual, expected, rtol=0, atol=max_error)


def test_float16_mean_over_rows():
    assert al.ones(5000, 2, dtype=al.float16).mean(0).tolist() == [1, 1]


def test_float32_bias_gradient_of_a_mean():
    bias = al.zeros(2, dtype=al.float32, requires_grad=True)
    (al.ones(1_000_000, 2, dtype=al.float32) + bias).mean().backward()
    assert bias.grad.tolist() == pytest.approx([0.5, 0.5], rel=1e-5)
