"""Nodes that contain several ops: modules and collapsed groups with several outputs, and shared parameters."""

from collections import namedtuple

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.tracing.recording import record_pass
from autograd_lite.views.diagrams import palette
from tests.views.svg_reading import find_groups, join_texts, list_texts, parse_last_number, read_nodes

Pair = namedtuple("Pair", ["logits", "total"])
# name: (function that packs two tensors, function that unpacks them)
CONTAINERS = {
    "tuple": (lambda a, b: (a, b), tuple),
    "list": (lambda a, b: [a, b], tuple),
    "namedtuple": (Pair, tuple),
    "dict": (lambda a, b: {"logits": a, "total": b}, dict.values),
    "nested": (lambda a, b: (a, (b, None)), lambda output: (output[0], output[1][0])),
}


class Network(nn.Module):
    def __init__(self, pack):
        super().__init__()
        self.first, self.activation, self.second, self.pack = nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2), pack

    def forward(self, x):
        z = self.second(self.activation(self.first(x)))
        return self.pack(z, z.sum())


class Powers(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, x):
        return [(x**exponent).named(f"p{exponent}") for exponent in range(2, 2 + self.count)]


@pytest.mark.parametrize(("pack", "unpack"), CONTAINERS.values(), ids=CONTAINERS)
def test_module_with_multiple_outputs_is_drawn_as_its_layers(pack, unpack):
    network = Network(pack)
    logits, total = unpack(network(al.randn(5, 3)))
    loss = logits.mean() + total
    titles = list(read_nodes(al.draw(loss, view="layers")))
    assert [title for title in titles if ": " in title] == ["first: Linear", "activation: Tanh", "second: Linear"]
    recording = record_pass(loss)
    assert recording.get_vertex(logits).module == "second"
    assert len({call.first for call in recording.calls}) == len(recording.calls)


@pytest.mark.parametrize(("pack", "unpack"), CONTAINERS.values(), ids=CONTAINERS)
def test_module_without_children_is_one_node_for_any_container(pack, unpack):
    class Split(nn.Module):
        def forward(self, x):
            return pack((x * 2).named("a"), (x * 3).named("b"))

    a, b = unpack(Split()(al.variable(1.0)))
    assert read_nodes(al.draw(a + b, view="layers"))["Split"][::2] == ["a = 2", "b = 3"]


def test_layer_node_shows_each_output_and_edges_are_named():
    square, cube = Powers(2)(al.variable(2.0, "x"))
    picture = al.draw((5 * square + 7 * cube).named("L"), view="layers")
    assert read_nodes(picture)["Powers"] == ["p2 = 4", "∂ 5", "p3 = 8", "∂ 7"]
    assert sorted(filter(None, map(list_texts, find_groups(picture, "diagram-edge")))) == [["p2"], ["p3"]]


def test_layer_node_counts_omitted_outputs_and_keeps_wrt():
    powers = Powers(5)(al.variable(2.0))
    lines = read_nodes(al.draw(sum(powers), view="layers", wrt=powers[-1]))["Powers"]
    assert lines[::2] == ["p2 = 4", "p3 = 8", "p4 = 16", "p6 = 64", "and 1 more"]


def test_rnn_is_one_node_with_states_and_last_state():
    rnn = nn.RNN(3, 4)
    states, last = rnn(al.randn(5, 2, 3))
    lines = read_nodes(al.draw(states.sum() + last.sum(), view="layers"))["rnn: RNN"]
    assert [line for line in lines if line in ("states", "last")] == ["states", "last"]
    means = [parse_last_number(line) for line in lines if line.startswith("mean")]
    assert means == pytest.approx([np.mean(states.numpy()), np.mean(last.numpy())], rel=1e-3)


def test_inner_output_that_is_stored_stays_inside_outer_call():
    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = Powers(2)

        def forward(self, x):
            square, self.cube = self.inner(x)
            return square

    outer = Outer()
    loss = outer(al.variable(2.0)) + outer.cube
    assert [(call.path, call.depth) for call in record_pass(loss).calls] == [("outer", 0), ("inner", 1)]
    assert {"p2 = 4", "p3 = 8"} <= set(read_nodes(al.draw(loss, view="layers"))["inner: Powers"])


def test_group_shows_each_output():
    with al.named_scope("sums"):
        a, b = (al.variable(49.0) + 1).named("a"), (al.variable(59.0) + 1).named("b")
    picture = al.draw(((a * 2) ** 2 + (b * 3) ** 2).named("L"))
    # L = 4a² + 9b², so ∂L/∂a = 8a and ∂L/∂b = 18b
    assert read_nodes(picture)["sums"][:4] == ["a = 50", "∂ 400", "b = 60", "∂ 1080"]


def test_non_finite_gradient_into_collapsed_group_is_red():
    x = al.sqrt(al.variable(0.0))
    for _ in range(70):
        x = x + 1
    with np.errstate(all="ignore"):
        assert f'stroke="{palette.ALERT}"' in al.draw(x).svg


def compute_unrolled_loss(cell, head):
    state = None
    for x in al.randn(3, 1, 2):
        state = cell(x, state)
    return head(state).sum()


def test_shared_parameter_has_one_total_and_a_contribution_on_each_node():
    cell, head = nn.RNNCell(2, 3), nn.Linear(3, 1)
    picture = al.draw(compute_unrolled_loss(cell, head), view="layers")
    assert sum(text.startswith("∂ += RMS") for text in list_texts(picture)) == 3 * 4
    assert sum(line.startswith("∂ RMS") for line in read_nodes(picture)["4 shared parameters"]) == 4
    assert "its own contribution to a shared parameter" in join_texts(picture)


def test_step_into_shared_parameter_marks_only_its_own_call():
    cell, head = nn.RNNCell(2, 3), nn.Linear(3, 1)
    trace = al.trace(compute_unrolled_loss(cell, head), view="layers")
    step = next(step for step in trace.backward if step.input.endswith("weight_hh"))
    layers = [
        node
        for node in find_groups(trace.draw(step), "diagram-node")
        if len(list_texts(node)) > 1 and "RNNCell" in list_texts(node)[0]
    ]
    marked = [node for node in layers if node.find(f".//*[@stroke='{palette.PATH}']") is not None]
    assert (len(layers), len(marked)) == (3, 1)
