"""Faults that no gradient check detects: repeated passes, shared arrays and very deep graphs."""

import copy
import pickle

import numpy as np
import pytest

import autograd_lite as al


def test_second_backward_accumulates_only_in_leaves():
    x = al.variable(1)
    h = 2 * x
    y = h * 3
    y.backward()
    y.backward()
    assert (x.grad.item(), h.grad.item()) == (12, 3)


def test_two_losses_through_one_node_accumulate():
    x = al.variable(1)
    h = 2 * x
    (3 * h).backward()
    (5 * h).backward()
    assert x.grad.item() == 16


def test_input_arrays_and_indices_are_copied():
    w, c, index = al.variable([1, 1]), np.array([2.0, 3.0]), np.array([0, 0])
    shared = al.from_numpy(c)
    loss = (w * c).sum() + w[index].sum() + (w * shared).sum()
    c[:], index[:] = 100, 1
    loss.backward()
    assert w.grad.tolist() == [6, 6]


@pytest.mark.parametrize("create_graph", [False, True])
def test_leaves_do_not_share_a_gradient(create_graph):
    a, b = al.variable([1]), al.variable([1])
    (a + b).backward(create_graph=create_graph)
    a.grad.zero_()
    assert (a.grad.item(), b.grad.item()) == (0, 1)


def test_backward_uses_values_saved_by_forward_pass():
    w = al.variable(3)
    loss = w * w
    w.data -= 1
    loss.backward()
    assert (w.item(), w.grad.item()) == (2, 6)


def test_deep_graph_needs_no_recursion():
    x = y = al.variable(1)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert x.grad.item() == al.grad(y, x)[0].item() == 1
    assert pickle.loads(pickle.dumps(y)).item() == copy.deepcopy(y).item() == 100_001
    del y


@pytest.mark.parametrize("join", [al.stack, al.cat])
@pytest.mark.parametrize("create_graph", [False, True])
def test_join_rule_takes_constant_argument_count(join, create_graph, monkeypatch):
    """Passing all n inputs to each of n rules makes the backward pass quadratic."""
    inputs, argument_counts = [al.variable([index]) for index in range(50)], set()
    joined = join(inputs)
    rule = joined.grad_fn.op.rules.rule

    def count_arguments(*args, **options):
        argument_counts.add(len(args))
        return rule(*args, **options)

    monkeypatch.setattr(joined.grad_fn.op.rules, "rule", count_arguments)
    (joined * joined).sum().backward(create_graph=create_graph)
    assert (argument_counts, inputs[7].grad.item()) == ({3}, 14)
