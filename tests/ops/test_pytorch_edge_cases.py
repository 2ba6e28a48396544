"""Kinks, ignored labels and other edge cases that PyTorch's samples do not reach, against PyTorch."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.nn import functional as F

# Each is a function of the library and x, the point, and the gradient that docs/tensors.md states or implies.
KINKS = {
    "relu": (lambda library, x: x.relu(), [0], [0]),
    "abs": (lambda library, x: x.abs(), [0], [0]),
    "maximum": (lambda library, x: library.maximum(x[0], x[1]), [1, 1], [0.5, 0.5]),
    "minimum": (lambda library, x: library.minimum(x[0], x[1]), [1, 1], [0.5, 0.5]),
    "max": (lambda library, x: x.max(), [1, 3, 3], [0, 0.5, 0.5]),
    "min": (lambda library, x: x.min(), [1, 1, 3], [0.5, 0.5, 0]),
    "amax": (lambda library, x: x.amax(0), [1, 3, 3], [0, 0.5, 0.5]),
    "max along dim": (lambda library, x: x.max(0).values, [1, 3, 3], [0, 1, 0]),
    "min along dim": (lambda library, x: x.min(0).values, [1, 1, 3], [1, 0, 0]),
    "max_pool1d": (lambda library, x: library.nn.functional.max_pool1d(x[None], 3), [1, 3, 3], [0, 1, 0]),
    "max_pool2d": (
        lambda library, x: library.nn.functional.max_pool2d(x.reshape(1, 2, 2), 2), [1, 3, 3, 3], [0, 1, 0, 0]
    ),
    "clamp": (lambda library, x: x.clamp(0, 2), [-1, 0, 1, 2, 3], [0, 0, 1, 0, 0]),
    "clamp with only min": (lambda library, x: x.clamp(min=0), [0, 1], [0, 1]),
    "clamp with only max": (lambda library, x: x.clamp(max=0), [-1, 0], [1, 0]),
    "clamp with a NumPy bound": (lambda library, x: x.clamp(min=np.float64(0)), [0, 1], [0, 1]),
    "clamp at a tensor min": (lambda library, x: x[0].clamp(x[1], x[2]), [0, 0, 1], [0.5, 0.5, 0]),
    "clamp at a tensor max": (lambda library, x: x[0].clamp(x[1], x[2]), [1, 0, 1], [0.5, 0, 0.5]),
    "2-norm": (lambda library, x: x.norm(), [0, 0], [0, 0]),
    "1-norm": (lambda library, x: x.norm(1), [0, 2], [0, 1]),
    "infinity norm": (lambda library, x: x.norm(library.inf), [-2, 2], [-0.5, 0.5]),
    "std": (lambda library, x: x.std(), [2, 2], [0, 0]),
    "leaky_relu": (lambda library, x: library.nn.functional.leaky_relu(x, 0.25), [0], [0.25]),
    "prelu": (lambda library, x: library.nn.functional.prelu(x[:1], x[1:]), [0, 0.25], [0.25, 0]),
    "elu": (lambda library, x: library.nn.functional.elu(x, 2), [0], [2]),
    "l1_loss": (lambda library, x: library.nn.functional.l1_loss(x[0], x[1]), [1, 1], [0, 0]),
    "multi_margin_loss": (
        lambda library, x: library.nn.functional.multi_margin_loss(x[None], library.tensor([0])), [1, 0], [0, 0]
    ),
}  # fmt: skip


@pytest.mark.parametrize(("function", "point", "expected"), KINKS.values(), ids=KINKS)
def test_gradient_at_kink_matches_pytorch(torch, function, point, expected):
    gradients = {}
    for library in al, torch:
        x = library.tensor(np.array(point, float), requires_grad=True)
        function(library, x).sum().backward()
        gradients[library.__name__] = x.grad.tolist()
    assert gradients == {"autograd_lite": expected, "torch": expected}


@pytest.mark.filterwarnings("ignore::autograd_lite.NonFiniteWarning")
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight", [None, [0.5, 2.0]])
@pytest.mark.parametrize("ignore_index", [1, -100])
@pytest.mark.parametrize(
    ("name", "options"), [("cross_entropy", {}), ("cross_entropy", {"label_smoothing": 0.1}), ("nll_loss", {})]
)
def test_all_ignored_labels_give_zero_gradient(torch, name, options, ignore_index, weight, reduction):
    losses = []
    for library in al, torch:
        scores = library.tensor(np.array([[1.0, 2.0]]), requires_grad=True)
        loss = getattr(library.nn.functional, name)(
            scores, library.tensor([ignore_index]), weight and library.tensor(np.array(weight)),
            ignore_index=ignore_index, reduction=reduction, **options,
        )  # fmt: skip
        loss.sum().backward()
        assert scores.grad.tolist() == [[0, 0]]
        losses.append(loss.detach().numpy())
    np.testing.assert_array_equal(*losses, strict=True)


def test_cosine_similarity_broadcasts_before_normalizing():
    assert F.cosine_similarity(al.tensor([[1.0, 1.0]]), al.tensor([[1.0]])).tolist() == pytest.approx([1])


@pytest.mark.parametrize("value", [np.uint8(0), np.int64(-3), np.float64("-inf")])
def test_max_pool_indices_exclude_padding_that_equals_the_maximum(torch, value):
    actual, expected = (
        library.nn.functional.max_pool2d(library.tensor(np.full((1, 2, 2), value)), 2, padding=1, return_indices=True)
        for library in (al, torch)
    )
    assert actual[1].tolist() == expected[1].tolist() == [[[0, 1], [2, 3]]]


def test_argsort_of_a_scalar_is_a_scalar():
    assert al.tensor(5.0).argsort().tolist() == 0


def test_arange_with_a_fractional_step_reaches_zero(torch):
    actual, expected = (library.arange(-8.0, 8.0, 0.1, dtype=library.float64).tolist() for library in (al, torch))
    assert actual[80] == 0
    assert actual == pytest.approx(expected, abs=4e-15)  # PyTorch's last bit depends on the CPU's fused multiply-add


def test_linspace_from_a_float32_endpoint_has_float64_precision(torch):
    actual, expected = (
        library.linspace(library.tensor(0.0, dtype=library.float32), 1, 4, dtype=library.float64).tolist()
        for library in (al, torch)
    )
    assert actual == pytest.approx(expected, rel=1e-15)


@pytest.mark.parametrize("name", ["ReLU", "LeakyReLU", "ELU", "SiLU", "Dropout", "Dropout2d"])
@pytest.mark.parametrize("inplace", [False, True])
def test_inplace_module_overwrites_its_input(torch, name, inplace):
    results = []
    for library in al, torch:
        x = library.tensor(np.array([[[[-1.0, 2.0]]]]), requires_grad=True)
        hidden = x * 3
        module = getattr(library.nn, name)(inplace=inplace, **({"p": 1.0} if "Dropout" in name else {}))
        output = module(hidden) + hidden
        output.sum().backward()
        results.append([output.tolist(), x.grad.tolist()])
    np.testing.assert_allclose(*results, rtol=1e-12)


INVALID_CALLS = {
    "ambiguous without dim": lambda: F.softmax(al.ones(2, 3, 4)),
    r"Pass dim=-1": lambda: nn.LogSoftmax()(al.ones(2, 3, 4, 5)),
    r"dim=\(\) is ambiguous": lambda: al.ones(2, 3).sum(()),
    "cannot store value=-inf": lambda: al.tensor([1]).masked_fill(al.tensor([True]), -al.inf),
    "PyTorch truncates": lambda: F.avg_pool1d(al.tensor([[1, 2]]), 2),
    "crop more than": lambda: F.pad(al.ones(3), (-2, -2)),
    "step=0.5 for dtype=int64": lambda: al.arange(0, 2, 0.5, dtype=al.int64),
}


@pytest.mark.parametrize(("message", "call"), INVALID_CALLS.items(), ids=INVALID_CALLS)
def test_invalid_call_raises(message, call):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
