"""What traces and the tutor show of hooks and of custom functions."""

import pytest
from numpy.testing import assert_allclose

import autograd_lite as al
from autograd_lite.cli import main
from autograd_lite.tracing.hook_nodes import HookWarning
from tests.autograd.test_function import make_cube, make_function


def test_trace_shows_the_gradients_of_backward_and_calls_no_hook():
    calls = []
    w = al.variable([1.0, -2.0, 0.0])
    h = w * 3
    loss = (h * h + h).sum()
    h.register_hook(lambda g: calls.append("h") or g.clamp(-2, 2))
    w.register_hook(lambda g: g * al.tensor([1.0, 0.0, 2.0]))
    loss.register_hook(lambda g: g / 2)
    loss.backward()
    steps = al.trace(loss)
    for tensor in w, h, loss:
        assert_allclose(steps.recording.get_vertex(tensor).gradient, tensor.grad.numpy())
    assert "= hook(h)" in str(steps)
    assert "hook" in al.draw(loss).svg
    assert al.check_gradient(loss, w, w.grad)
    assert calls == ["h"]


def test_scalar_hook_is_shown_as_a_factor():
    x = al.variable(4.0)
    x.register_hook(lambda g: g.clamp(max=2))
    y = x**2
    y.backward()
    assert [str(step.formula) for step in al.trace(y).backward] == ["∂y/∂v₁ = 2v₁ = 8", "∂v₁/∂x = 0.25"]


def test_logging_hook_is_not_shown():
    x = al.variable(4.0)
    y = x**2
    expected = str(al.trace(y))
    x.register_hook(lambda g: None)
    with pytest.warns(HookWarning, match="call backward"):
        al.trace(y)
    y.backward()
    assert str(al.trace(y)) == expected


def test_trace_refuses_a_change_that_is_not_a_factor():
    x = al.variable(0.0)
    x.register_hook(lambda g: g + 1)
    y = x**2
    y.backward()
    with pytest.raises(ValueError, match="a hook replaced a 0"):
        al.trace(y)


def test_run_calls_each_hook_once(tmp_path, capsys):
    script, output_path = tmp_path / "script.py", tmp_path / "steps.txt"
    script.write_text(
        "import autograd_lite as al\nx = al.variable(4.0)\n"
        "x.register_hook(lambda g: print('called') or g / 4)\n(x**2).backward()\n"
    )
    assert main(["run", "--no-open", "-o", str(output_path), str(script)]) == 0
    assert capsys.readouterr().out == "called\n"
    assert "hook(x)" in output_path.read_text()


def test_function_is_printed_with_its_other_arguments():
    x = al.variable(2.0)
    y = make_function(al, lambda ctx, x, scale: x * scale, lambda ctx, g: (g * 3, None)).apply(x, 3)
    assert str(al.trace(y).forward[0].vertex.title) == "y = Custom(x, scale=3)"


def test_backward_that_clips_has_no_local_derivative():
    x = al.variable(2.0)
    y = make_function(al, lambda ctx, x: x, lambda ctx, g: g.clamp(max=0.5)).apply(x)
    loss = y * 4
    assert str(al.trace(loss).backward[-1].formula) == "∂loss/∂x = clamp(∂loss/∂y, max=0.5)"
    with pytest.raises(al.GraphError, match="not linear"):
        al.explain(loss, x)
    with pytest.raises(al.GraphError, match="not linear"):
        al.trace(loss, mode="forward")


def test_check_gradient_reports_a_wrong_backward():
    x = al.variable(2.0)
    assert al.check_gradient(make_cube(al).apply(x), x, 12)
    verdict = al.check_gradient(make_cube(al, factor=6).apply(x), x, 24)
    assert not verdict
    assert "The fault is in Custom's rule for x" in verdict.message
