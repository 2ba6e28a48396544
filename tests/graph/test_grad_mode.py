"""`no_grad`, and when `requires_grad` is read."""

import threading

import pytest

import autograd_lite as al


def test_requires_grad_is_read_when_op_runs():
    d, w = al.variable(2), al.variable(3)
    d.requires_grad = False
    loss = d * d * w + d * w
    d.requires_grad = True
    loss.backward()
    assert (d.grad, w.grad.item()) == (None, 6)


def test_refrozen_leaf_keeps_name_gradient_and_earlier_graph():
    d = al.variable(2, name="d")
    loss = d * d
    loss.backward()
    d.requires_grad_(False)
    assert (d.name, d.grad.item()) == ("d", 4)
    d.requires_grad_(True)
    loss.backward()
    assert (d.name, d.grad.item()) == ("d", 8)


def test_no_grad_is_local_to_its_thread():
    is_inside, is_done = threading.Event(), threading.Event()

    def wait_under_no_grad():
        with al.no_grad():
            is_inside.set()
            is_done.wait(10)

    thread = threading.Thread(target=wait_under_no_grad)
    thread.start()
    is_inside.wait(10)
    recorded = (al.variable(1) * 2).requires_grad
    is_done.set()
    thread.join()
    assert recorded


def test_no_grad_decorates_and_restores_mode_after_error():
    w = al.variable(1)
    assert not al.no_grad()(lambda: w * 2)().requires_grad
    assert not al.no_grad(lambda: w * 2)().requires_grad
    with pytest.raises(ZeroDivisionError), al.no_grad():
        _ = 1 / 0
    assert (w * 2).requires_grad
