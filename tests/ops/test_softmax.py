"""Softmax and cross-entropy at extreme scores, against PyTorch in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_lite as al


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("size", [1, 34.9, 35.1, 339.9, 340.1, 1e4])
@pytest.mark.parametrize(("rows", "classes"), [(6, 2), (6, 31), (6, 40), (5000, 3)])
def test_cross_entropy_is_accurate_at_any_score_magnitude(torch, dtype, reduction, size, rows, classes):
    rng = np.random.default_rng(0)
    scores, labels = rng.uniform(-size, size, (rows, classes)).astype(dtype), rng.integers(classes, size=rows)
    scores[:3], scores[0, labels[0]], scores[1, labels[1]], scores[2] = size, -size, size, -size
    actual_scores, expected_scores = al.variable(scores), torch.tensor(scores, dtype=torch.float64, requires_grad=True)
    loss = al.nn.functional.cross_entropy(actual_scores, labels, reduction=reduction)
    expected = torch.nn.functional.cross_entropy(expected_scores, torch.tensor(labels), reduction=reduction)
    loss.sum().backward()
    expected.sum().backward()
    tolerance = 20 * np.finfo(dtype).eps
    assert loss.dtype == actual_scores.grad.dtype == dtype
    assert not np.signbit(loss.numpy()).any()
    assert_allclose(loss.numpy(), expected.detach().numpy(), rtol=tolerance, atol=tolerance)
    assert_allclose(actual_scores.grad.numpy(), expected_scores.grad.numpy(), atol=tolerance)


def test_cross_entropy_accepts_negative_infinite_score():
    scores = al.variable([[0.0, -np.inf, 0.0]])
    loss = al.nn.functional.cross_entropy(scores, [0])
    loss.backward()
    assert (loss.item(), scores.grad.tolist()) == (pytest.approx(np.log(2)), [[-0.5, 0, 0.5]])


def test_cross_entropy_rejects_invalid_label_beside_ignored_label():
    with pytest.raises(IndexError, match="label 7"):
        al.nn.functional.cross_entropy(al.zeros(2, 3), [-100, 7])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", [1, 34.9, 35.1, 339.9, 340.1])
@pytest.mark.parametrize(("shape", "dim"), [((6, 3), 1), ((6, 3), 0), ((3, 5000), -1), ((2, 3, 4), 1), ((4,), 0)])
def test_softmax_is_accurate_at_any_score_magnitude(torch, dtype, size, shape, dim):
    x = np.random.default_rng(0).choice([size, -size, size / 3], shape).astype(dtype)
    expected, float_info = torch.tensor(x, dtype=torch.float64), np.finfo(dtype)
    shift_error = float_info.eps * (60 + size)  # subtracting the largest element rounds the exponent
    assert_allclose(al.softmax(x, dim), expected.softmax(dim), rtol=shift_error, atol=float_info.tiny)
    assert_allclose(
        al.log_softmax(x, dim), expected.log_softmax(dim), rtol=20 * float_info.eps, atol=20 * float_info.eps
    )
    assert (al.log_softmax(x, dim) <= 0).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint32", "int64"])
def test_integer_scores_do_not_wrap_around(dtype):
    scores, odds = al.tensor(np.array([[1, 3]], dtype)), np.exp(2)
    assert_allclose(scores.softmax(1).numpy(), [[1 / (1 + odds), odds / (1 + odds)]])
    assert al.nn.functional.cross_entropy(scores, [0], [2, 1]).item() == pytest.approx(np.log(1 + odds))
    assert scores.clamp(-1, 300).tolist() == [[1, 3]]
