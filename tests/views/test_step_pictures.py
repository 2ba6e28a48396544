import re

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.tracing.formulas import get_formulas
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.receptive_field import draw_window
from autograd_lite.views.draw import draw_step
from tests.views.svg_reading import (
    SVG,
    draw_steppable,
    find_groups,
    get_bounds,
    join_texts,
    list_texts,
    parse_last_number,
    parse_svg,
    read_edge_labels,
    read_nodes,
)


def trace_fork(**options):
    a, b = al.variable(2), al.variable(1)
    c = a + b
    d = b + 1
    e = c * d
    return al.trace(e, **options)


def trace_network():
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    return al.trace(model(al.variable([1.0, -1.0])).sum())


def test_numbers_of_later_steps_are_question_marks():
    steps = trace_fork()
    first = steps.draw(0)
    assert read_nodes(first)["c = a + b"] == ["3", "∂e/∂c = ?"]
    assert read_nodes(first)["e = c·d"] == ["?", "∂e/∂e = ?"]
    assert "←" not in "".join(line for label in read_edge_labels(first) for line in label)

    halfway = steps.draw(steps.backward[2])
    assert read_nodes(halfway)["b"] == ["1", "∂e/∂b = 3 so far"]
    assert read_nodes(halfway)["a"] == ["2", "∂e/∂a = ?"]
    current = [
        list_texts(g) for g in find_groups(halfway, "edge-label") if g.find(f".//*[@fill='{palette.PATH}']") is not None
    ]
    assert current == [["∂d/∂b = 1", "← 3 × 1 = 3"]]
    assert read_nodes(steps.draw())["b"] == ["1", "∂e/∂b = 3 + 2 = 5"]


def test_node_positions_are_constant_across_steps():
    steps = trace_fork(lr=0.1)
    bounds = [[get_bounds(node) for node in find_groups(steps.draw(step), "diagram-node")] for step in steps]
    assert np.ptp(bounds, axis=0).max() <= 3  # the current node's outline is drawn further in
    assert read_nodes(steps.draw())["b"][-1] == "updated: 0.5"


def list_visible_texts(element, step):
    if not int(element.get("data-from", -1)) <= step < int(element.get("data-until", 10**9)):
        return []
    return (
        [element.text]
        if element.tag == f"{SVG}text"
        else [line for child in element for line in list_visible_texts(child, step)]
    )


@pytest.mark.parametrize(
    ("make_trace", "view"), [(trace_fork, "graph"), (trace_network, "neurons"), (trace_network, "layers")]
)
def test_steppable_svg_matches_picture_of_each_step(make_trace, view):
    steps = make_trace()
    steppable = parse_svg(draw_steppable(steps, view))
    for step in steps:
        expected = [line for node in find_groups(draw_step(steps, step, view), "node") for line in list_texts(node)]
        assert sorted(line.replace("\xa0", " ") for line in list_visible_texts(steppable, step.index)) == sorted(
            expected
        )


@pytest.mark.parametrize("view", ["graph", "neurons", "layers"])
def test_every_item_has_svg_group_and_every_color_has_dark_theme(view):
    steps = trace_network()
    steppable = draw_steppable(steps, view)
    for item in [*steps.recording.vertices, *steps.recording.edges]:
        assert steppable.get_css_classes([item])
        assert all(find_groups(steppable, css_class) for css_class in steppable.get_css_classes([item]))
    shades = {palette.VALUE_SHADE, palette.POSITIVE_SHADE, palette.NEGATIVE_SHADE}
    assert set(re.findall('(?:fill|stroke)="([^"]*)"', steppable.svg)) <= {*palette.DARK_THEME, *shades, "none"}


def test_collapsed_step_maps_to_its_group_and_is_expanded_in_own_picture():
    h = al.variable(1.0)
    for _ in range(200):
        h = al.sin(h)
    steps = al.trace(h)
    middle, steppable = steps.backward[100], draw_steppable(steps)
    (css_class,) = steppable.get_css_classes([middle.edge])
    assert "operations 76 to 100" in join_texts(find_groups(steppable, css_class)[0])
    assert str(get_formulas(middle.edge).equation) in list_texts(steps.draw(middle))


def test_steppable_layout_timeout_uses_fallback_with_every_step(monkeypatch):
    monkeypatch.setattr("autograd_lite.views.dot.picture.TIMEOUT_WITH_FALLBACK", 0.001)
    h = al.variable(1.0)
    for _ in range(30):
        h = al.sin(h)
    steps = al.trace(h)
    steppable = draw_steppable(steps, view="graph")
    assert "took too long" in steppable.diagram.notes[-1]
    assert len(steppable.diagram.nodes) < 12
    assert all(find_groups(steppable, *steppable.get_css_classes([step.vertex])) for step in steps)
    assert "?" in list_visible_texts(parse_svg(steppable), 0)


def test_steppable_edge_segments_have_their_step():
    steps = trace_fork()
    steppable = draw_steppable(steps)
    for step in steps.backward:
        segments = find_groups(steppable, *steppable.get_css_classes([step.edge]))
        assert [segment.get("data-reached") for segment in segments] == [str(step.index)] * 3
    assert len(find_groups(steppable, "edge-line")) == 5


def test_forward_mode_shows_tangents():
    x1, x2 = al.variable(2), al.variable(5)
    log, product, sine = al.log(x1), x1 * x2, al.sin(x2)
    y = log + product - sine
    nodes = read_nodes(al.trace(y, mode="forward", wrt=x1).draw())
    tangents = {title.split()[0]: parse_last_number(lines[-1]) for title, lines in nodes.items()}
    assert tangents.items() >= {"x1": 1, "x2": 0, "log": 0.5, "product": 5, "sine": 0, "y": 5.5}.items()


def read_window_numbers(out, upstream, input_index):
    """Return the numbers in the window panels of the op that computed `out`, for the gradient `upstream`."""
    steps = al.trace((out * al.tensor(upstream).reshape(out.shape)).sum())
    picture = draw_window(steps.recording.get_edge(out._node, input_index))
    panels = list_texts(picture)
    panels = panels[next(i for i, line in enumerate(panels) if line.startswith(("the window", "filter"))) :]
    return [
        line if line == "pad" else parse_last_number(line) for line in panels if re.fullmatch(r"−?[\d.]+|pad", line)
    ]


def test_convolution_window_shows_contribution():
    X, K = al.variable(np.arange(1.0, 10).reshape(1, 1, 3, 3)), al.variable([[[[1, 2], [3, 4]]]])
    Y, upstream = nn.functional.conv2d(X, K), [1, 1, -10, 1]
    assert read_window_numbers(Y, upstream, 0) == [4, 5, 7, 8, -10, 1, 2, 3, 4, -10, -20, -30, -40]
    assert read_window_numbers(Y, upstream, 1) == [1, 2, 3, 4, -10, 4, 5, 7, 8, -40, -50, -70, -80]


def test_window_follows_padding_stride_and_dilation():
    x, k = al.variable([[[1, 2, 3, 4, 5]]]), al.variable([[[7, 8, 9]]])
    y = nn.functional.conv1d(x, k, stride=2, padding=2, dilation=2)
    assert read_window_numbers(y, [1, 1, 2], 0) == [3, 5, "pad", 2, 7, 8, 9, 14, 16, "pad"]


def test_window_heat_map_has_no_gradient_in_padding():
    x, k = al.variable(np.ones((1, 1, 4))), al.variable([[[1, 2, 3, 4, 5, 6, 7]]])
    y = nn.functional.conv1d(x, k, padding=3)
    picture = draw_window(al.trace(y.sum()).recording.get_edge(y._node, 0))
    ranges = [line for line in list_texts(picture) if re.fullmatch(r"\d to \d", line)]
    assert ranges == ["0 to 1", "1 to 7", "0 to 7"]  # the window, the filter, and the contribution 0, 0, 0, 4, 5, 6, 7


def test_pooling_window_shows_contribution():
    X = al.variable([[[[1, 5, 0, 0], [5, 2, 0, 1]]]])
    assert read_window_numbers(nn.functional.max_pool2d(X, 2), [8, 1], 0) == [1, 5, 5, 2, 8, 0, 8, 0, 0]
    assert read_window_numbers(nn.functional.avg_pool2d(X, 2), [8, 1], 0) == [1, 5, 5, 2, 8, 2, 2, 2, 2]


def test_only_windowed_edge_shows_window():
    steps = al.trace(nn.Conv2d(2, 3, 7)(al.randn(1, 2, 30, 30)).sum())
    assert ["the window" in list_texts(steps.draw(step)) for step in steps.backward] == [False, True, False]
