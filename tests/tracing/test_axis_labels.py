"""Labels follow an axis through the graph, and never reach another axis that only has the same length."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.tracing import record_pass
from autograd_lite.tracing.axis_labels import get_axis_labels, set_axis_labels
from tests.networks import build_attention_head, build_transformer

WORDS = ["the", "cat", "sat"]


def find_labeled_axes(loss, labels, *tensors):
    recording = record_pass(loss)
    set_axis_labels(recording, labels)
    return [sorted(get_axis_labels(recording.get_vertex(tensor))) for tensor in tensors]


def test_tokens_label_rows_of_activations_and_both_axes_of_attention():
    variables = build_attention_head()
    tensors = [variables[name] for name in ("X", "Wq", "K", "S", "A", "Y", "target")]
    assert find_labeled_axes(variables["loss"], [*WORDS, "down"], *tensors) == [[0], [], [0], [0, 1], [0, 1], [0], [0]]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda X, W: X @ W, [0]),
        (lambda X, W: W @ X, []),
        (lambda X, W: nn.functional.linear(X, W), [0]),
        (lambda X, W: X.T, [1]),
        (lambda X, W: X @ X.T, [0, 1]),
        (lambda X, W: X.T @ X, []),
        (lambda X, W: X.flip(0), []),
        (lambda X, W: X[[2, 0, 1]], []),
        (lambda X, W: X[:, [2, 0, 1]], [0]),
        (lambda X, W: X.sum(0), []),
        (lambda X, W: X.sum(1), [0]),
        (lambda X, W: X.reshape(1, 3, 3), [1]),
        (lambda X, W: X.softmax(0).tanh(), [0]),
        (lambda X, W: nn.functional.layer_norm(X, (3,)), [0]),
        (lambda X, W: al.outer(W[0], X[:, 0]), [1]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_square_matrix_keeps_labels_on_the_right_axis(function, expected, dtype):
    X, W = (al.variable(al.randn(3, 3).numpy().astype(dtype)) for _ in range(2))
    result = function(X, W)
    assert find_labeled_axes(result.sum(), {X: WORDS}, result) == [expected]


def test_feature_labels_reach_the_weights_that_multiply_them():
    X, W, V = al.randn(3, 3), al.variable(al.randn(3, 3)), al.variable(al.randn(3, 3))
    loss = (X @ W).sum() + nn.functional.linear(X, V).sum()
    assert find_labeled_axes(loss, {(X, -1): WORDS}, X, W, V) == [[1], [0], [1]]


@pytest.mark.parametrize("is_keyed_by_token_ids", [False, True])
def test_each_example_has_its_own_tokens(is_keyed_by_token_ids):
    variables, sentences = build_transformer(), [list("abcdef"), list("uvwxyz")]
    recording = record_pass(variables["loss"])
    set_axis_labels(recording, {variables["tokens"]: sentences} if is_keyed_by_token_ids else sentences)
    scores = [get_axis_labels(vertex) for vertex in recording.vertices if vertex.shape == (2, 2, 6, 6)]
    assert len(scores) == 8
    for labels in scores:  # the two heads must not be taken for the two examples
        assert [labels[axis].get_texts((1, 0)) for axis in labels] == [sentences[1]] * 2


def test_conflicting_labels_stay_on_their_own_tensors():
    x, y = al.variable(al.ones(3)), al.variable(al.ones(3))
    total = x + y
    assert find_labeled_axes(total.sum(), {x: WORDS, y: [1, 2, 3]}, x, y, total) == [[0], [0], []]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (WORDS, r"3 unrelated axes .* labels=\{\('X', 0\): labels\}"),
        (["a", "b"], "labels has 2 items, and no axis"),
        ({"X": ["a", "b"]}, r"2 items for X, whose shape is \(3, 3\)"),
        ({("X", 2): WORDS}, "axis 2 of X, which has 2 axes"),
        ("cat", "not a list of labels"),
        ([["a"], ["b", "c"]], "not a list of labels"),
        ([], "not a list of labels"),
    ],
)
def test_invalid_labels_are_rejected(labels, message):
    loss = (al.tensor(np.eye(3) + 1, name="X") @ al.variable(al.randn(3, 3))).sum()
    with pytest.raises(ValueError, match=message):
        set_axis_labels(record_pass(loss), labels)
