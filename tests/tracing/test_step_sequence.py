"""The step indices and states of a sequence agree with a replay of its steps."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing.step_sequence import START


def trace_fork(size=(), **options):
    a, b, unused = al.variable(np.full(size, 2.0)), al.variable(np.ones(size)), al.variable(3.0)
    c, d = a + b, b * b
    e = (c * d * np.full(2, 0.5)[:, None]).sum() + unused
    return al.trace(e, **options)


@pytest.mark.parametrize("size", [(), (100,)])
@pytest.mark.parametrize("options", [{}, {"wrt": "b"}, {"lr": 0.1}])
def test_state_matches_replay_of_reverse_steps(size, options):
    steps = trace_fork(size, **options)
    vertices = steps.recording.vertices
    known_values, totals, complete = {vertex for vertex in vertices if vertex.op is None}, {}, set()
    for step in steps:
        if step.kind == "forward":
            known_values.add(step.vertex)
            assert steps.get_value_step(step.vertex) == step.index
        elif step.kind != "update":
            totals[step.vertex] = totals.get(step.vertex, 0) + step.answer
            if step.kind == "seed" or step.lines[-1].note.endswith("complete"):
                complete.add(step.vertex)
                assert steps.get_gradient_step(step.vertex) == step.index
        for vertex in vertices:
            value, derivative, is_complete = steps.get_state(vertex, step.index)
            assert (value is not None, is_complete) == (vertex in known_values, vertex in complete)
            np.testing.assert_array_equal(derivative, totals.get(vertex))
    edge_steps = {step.edge: step.index for step in steps.backward}
    assert all(steps.get_edge_step(edge) == edge_steps.get(edge) for vertex in vertices for edge in vertex.inputs)


def test_forward_mode_has_the_same_interface():
    steps = trace_fork(mode="forward", wrt="b")
    a, b, d, data = map(steps.recording.get_vertex, ["a", "b", "d", "c₁"])
    assert [steps.get_gradient_step(vertex) for vertex in (a, b, d, data)] == [START, 0, 2, None]
    assert [steps.get_derivative(vertex) for vertex in (a, b, d, data)] == [0, 1, 2, None]
    assert [steps.get_state(d, index) for index in (1, 2)] == [(None, None, False), (1, 2, True)]
    assert steps.typeset_derivative_equation(d).text == "∂d/∂b = 1 × 1 + 1 × 1 = 2"
    assert steps.typeset_derivative_equation(a).text == "∂a/∂b = 0"


def test_small_contributions_do_not_rerun_the_rule():
    upstreams = []
    double = al.op(lambda g, out, x: upstreams.append(g) or 2 * g, name="double")(lambda x: 2 * x)
    x = al.variable([1.0, 2.0])
    steps = [step for step in al.trace((double(x) + x).sum()).backward if step.input == "x"]
    assert [step.contribution.tolist() for step in steps] == [[1, 1], [2, 2]]
    assert len(upstreams) == 1


def test_single_step_can_be_abridged():
    x = al.variable(1.0)
    assert "Seed: x" in al.trace(x).to_text(most=0)
