"""The diagram of each level: it fits, nothing overlaps, and its numbers are those of the backward pass."""

import itertools

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.tracing import record_pass
from autograd_lite.tracing.hierarchy import get_hierarchy
from autograd_lite.views.diagrams.context import RenderContext
from autograd_lite.views.diagrams.level_view import build_level_diagram
from autograd_lite.views.page.level_pictures import GRAPH_AREA
from tests.networks import NETWORKS, build_recurrent_loop, build_scalar_network, record_network
from tests.tracing.random_graphs import RandomProgram
from tests.views.svg_reading import get_size, join_texts, list_texts, parse_last_number, read_nodes


def list_distinct_levels(recording):
    groups = get_hierarchy(recording).walk()
    return {(group.kind, group.op_count, len(group.ancestors)): group for group in groups if group.children}.values()


def get_box(node):
    (x, y), width, height = node.position, node.label.width, node.label.height
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def check_layout(diagram, level):
    assert list(dict.fromkeys(node.group for node in diagram.nodes if node.group)) == level.children
    if not diagram.is_positioned:
        return
    for (left, top, right, bottom), other in itertools.combinations(map(get_box, diagram.nodes), 2):
        assert right <= other[0] or other[2] <= left or bottom <= other[1] or other[3] <= top
    for edge in diagram.edges:
        assert edge.route[0][0] == pytest.approx(get_box(edge.tail)[2])
        assert edge.route[-1][0] == pytest.approx(get_box(edge.head)[0])
        for (x, y), (left, top, right, bottom) in itertools.product(edge.route, map(get_box, diagram.nodes)):
            assert not (left + 1 < x < right - 1 and top < y < bottom)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_level_of_a_network_fits_the_page(name):
    steps = al.trace(record_network(name))
    for level in list_distinct_levels(steps.recording):
        diagram = build_level_diagram(RenderContext(steps.recording, steps), level, GRAPH_AREA)
        assert diagram.scale >= 1, level
        check_layout(diagram, level)


@pytest.mark.parametrize("module_type", [al.nn.LSTM, al.nn.GRU])
def test_every_level_of_a_recurrent_module_fits_the_page(module_type):
    recording = record_pass(module_type(3, 4)(al.randn(5, 2, 3))[0].sum())
    for level in list_distinct_levels(recording):
        assert build_level_diagram(RenderContext(recording), level, GRAPH_AREA).scale >= 1, level


@pytest.mark.parametrize("name", NETWORKS)
def test_still_picture_of_a_network_fits_a_slide(name):
    width, height = get_size(al.draw(record_network(name)))
    assert width <= 1366
    assert height <= 768


@pytest.mark.parametrize("seed", range(4))
def test_levels_of_random_graphs_have_no_overlaps(seed):
    recording = record_pass(RandomProgram(seed).run())
    for level in list_distinct_levels(recording):
        check_layout(build_level_diagram(RenderContext(recording), level, GRAPH_AREA), level)


def test_examples_show_their_own_contributions_and_the_bundle_their_sum():
    variables = build_scalar_network()
    weight = variables["model"].layers[0].neurons[0].w[0]
    nodes = read_nodes(al.draw(record_pass(variables["loss"], variables=variables)))
    losses = [(prediction - y) ** 2 for prediction, y in zip(variables["ypred"], variables["ys"], strict=True)]
    expected = [al.grad(loss, weight, retain_graph=True)[0].item() for loss in losses]
    actual = [next(line for line in nodes[f"example {n}"] if line.startswith("∂ +=")) for n in range(1, 5)]
    assert list(map(parse_last_number, actual)) == pytest.approx(expected, rel=1e-3)
    assert parse_last_number(nodes["41 shared parameters"][1]) == pytest.approx(sum(expected), rel=1e-3)


def test_time_steps_show_the_gradients_of_untied_copies():
    variables = build_recurrent_loop()
    nodes = read_nodes(al.draw(record_pass(variables["loss"], variables=variables)))
    copies, h = [al.variable(variables["U"].numpy()) for _ in variables["xs"]], al.zeros(3)
    for U, x in zip(copies, variables["xs"], strict=True):
        h = al.tanh(variables["W"] @ h + U @ x + variables["b"])
    ((h - variables["y"]) ** 2).sum().backward()
    for t, copy in enumerate(copies, 1):
        lines = nodes[f"t = {t}"]
        expected = np.sqrt(np.mean(copy.grad.numpy() ** 2))
        assert parse_last_number(lines[lines.index("U") + 1]) == pytest.approx(expected, rel=1e-3)


def test_summary_of_many_parameters_has_the_rms_of_all_their_elements():
    variables = NETWORKS["transformer"]()
    lines = read_nodes(al.draw(record_pass(variables["loss"], variables=variables)))["blocks.1"]
    variables["loss"].backward()
    elements = np.concatenate([p.grad.numpy() for p in variables["model"].blocks[1].parameters()], axis=None)
    assert lines[-2] == "16 parameters"
    assert parse_last_number(lines[-1]) == pytest.approx(np.sqrt(np.mean(elements**2)), rel=1e-3)


def test_still_picture_opens_a_group_that_is_nearly_the_whole_graph():
    terms = (al.variable(0.1) * al.variable(0.2) for _ in range(12))
    nodes = read_nodes(al.draw(al.tanh(sum(terms, al.variable(0.3)))))
    assert "weighted sum" not in nodes
    assert len(nodes) > 5


def test_picture_of_a_step_shows_its_level():
    steps = al.trace(record_network("scalar"))
    assert "Inside example 1 › layer 1 › neuron 2." in join_texts(steps.draw(steps.forward[13]))


def test_hidden_numbers_leave_no_derivative():
    texts = list_texts(al.draw(build_recurrent_loop()["loss"], show_numbers=False))
    assert "t = 5" in texts
    assert not any("RMS" in text or "?" in text for text in texts)
