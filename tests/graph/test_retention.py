"""The memory that old graphs use, and their release."""

import gc
import tracemalloc

import numpy as np
import pytest

import autograd_lite as al


@pytest.mark.parametrize("keep", ["list", "total", "inner"])
def test_training_loop_retains_under_one_kilobyte_per_step(keep):
    w, rows = al.variable(np.ones((30, 30))), al.randn(40, 30)
    losses, total, step_count = [], 0, 2000
    gc.disable()
    tracemalloc.start()
    try:
        for step in range(step_count + 10):
            if step == 10:
                initial_size = tracemalloc.get_traced_memory()[0]
            loss = (rows @ w).tanh().mean()
            (loss / 2 if keep == "inner" else loss).backward()
            w.data -= 0.01 * w.grad
            w.grad = None
            if keep == "total":
                total += loss
            else:
                losses.append(loss)
        growth = tracemalloc.get_traced_memory()[0] - initial_size
    finally:
        tracemalloc.stop()
        gc.enable()
    assert growth / step_count < 1000


def step_with_new_leaf(w, rows):
    loss = (rows @ w).tanh().mean()
    loss.backward()
    return loss, (w - 0.01 * w.grad).detach().requires_grad_()


def step_with_grad(w, rows):
    loss = (rows @ w).tanh().mean()
    w.data -= 0.01 * al.grad(loss, w)[0]
    return loss, w


@pytest.mark.parametrize("take_step", [step_with_new_leaf, step_with_grad])
def test_loop_without_shared_backward_leaves_holds_few_kilobytes_per_step(take_step):
    w, rows, losses = al.variable(np.zeros(100)), np.ones((1000, 100)), []
    tracemalloc.start()
    try:
        for step in range(60):
            if step == 10:
                initial_size = tracemalloc.get_traced_memory()[0]
            loss, w = take_step(w, rows)
            losses.append(loss)
        growth = tracemalloc.get_traced_memory()[0] - initial_size
    finally:
        tracemalloc.stop()
    assert growth / 50 < 2000


def test_small_graphs_and_final_losses_of_separate_runs_stay_usable():
    def train(size, step_count):
        w = al.variable(np.ones(size))
        for _ in range(step_count):
            loss = (w * w).sum()
            al.grad(loss, w)
        return loss, w

    for loss, w in [train(2, 1) for _ in range(50)] + [train(200_000, 10) for _ in range(4)]:
        assert al.grad(loss, w, retain_graph=True)[0][0].item() == 2


def test_old_graph_is_released_unless_retained_or_reused():
    w = al.variable(2)
    shared, old, retained = w * w, w * 3, w * 4
    old.backward()
    retained.backward(retain_graph=True)
    for _ in range(20):
        w.grad = None
        (shared * 2).backward()
    assert w.grad.item() == 8
    assert al.grad(retained, w)[0].item() == 4
    assert old.item() == 6
    for use in old.backward, (old + 1).backward, lambda: al.grad(old, w):
        with pytest.raises(al.GraphError, match="retain_graph=True"):
            use()
