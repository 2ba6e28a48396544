"""A write that the graph did not record is shown, and each value has its own name."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing.formulas import get_formulas, typeset_evaluation
from autograd_lite.tracing.recording import record_pass
from tests.tracing.test_printed_formulas import assert_evaluates_to, get_evaluation_context


def clamp_under_no_grad(h):
    with al.no_grad():
        h.clamp_(max=1)


def clamp_through_data(h):
    h.data.clamp_(max=1)


def assign_data(h):
    h.data = al.tensor(1.0)


@pytest.mark.parametrize("write", [clamp_under_no_grad, clamp_through_data, assign_data])
def test_overwritten_computed_tensor_gets_new_symbol(write):
    x = al.variable(2.0)
    h = x * 3
    write(h)
    f = h * h
    trace = al.trace(f)
    definition = "h_new = 1 (h after an unrecorded write)"
    assert [[line.formula.text for line in step.lines] for step in trace.forward] == [
        ["h = 3x = 3 × 2 = 6"],
        [definition, "f = h_new·h_new = 1 × 1 = 1"],
    ]
    assert (trace.backward[0].formula, get_formulas(trace.backward[0].edge).where.text) == (
        "∂f/∂h (this use) = h_new = 1",
        definition,
    )
    assert all("unrecorded" in al.draw(f, view=view).svg for view in ("graph", "layers"))
    assert "<dt>Inputs</dt>" not in trace.to_html().split('data-index="1"')[1].split("</template>")[0]
    assert trace.backward[-1].total == 6


def test_overwritten_leaf_gets_one_symbol_per_value():
    w, terms = al.variable(2.0), []
    for _ in range(3):
        terms.append(w.sin() + w.cos())
        w.data += 1
    recording = record_pass(sum(terms))
    sines = [vertex for vertex in recording.vertices if vertex.op and vertex.op.name == "sin"]
    assert [vertex.formula.text for vertex in sines] == ["sin(w_old₁)", "sin(w_old₂)", "sin(w)"]
    assert [typeset_evaluation(vertex).text.split(" = ")[2] for vertex in sines] == ["sin(2)", "sin(3)", "sin(4)"]
    assert [version.value for version in recording.get_vertex(w).versions] == [2, 3]
    assert recording.get_vertex(w).value == 4


@pytest.mark.parametrize("function", [al.exp, al.sqrt, al.log, lambda H: H @ H, lambda H: H + 1])
def test_the_rules_of_arrays_use_and_define_the_written_value(function):
    X = al.variable([[1.0, 2.0], [3.0, 4.0]])
    H = X * 3
    H.data[0, 0] = 7
    out = function(H)
    for edge in record_pass(out.sum()).get_vertex(H).uses:
        assert get_formulas(edge).where.text == "H_new = [[7, 6], [9, 12]] (H after an unrecorded write)"
        assert_evaluates_to(get_formulas(edge).rule, edge.contribution, *get_evaluation_context(edge))


def test_a_version_does_not_take_the_name_of_a_tensor():
    w, w_old = al.variable(2.0), al.variable(5.0)
    product = w * w_old
    w.data += 1
    assert record_pass(product + w).get_vertex(product).formula.text == "w_old′·w_old"


def test_equal_contents_are_not_a_write():
    x, data = al.variable([np.nan, 2.0]), al.tensor([1, 2], name="data")
    h = x * data
    h.data.clamp_(max=100)
    out = h * data + x.float() * data
    x.data += 1  # after its last use
    assert not any(vertex.versions for vertex in record_pass(out.sum()).vertices)
