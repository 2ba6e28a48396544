import contextlib

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.tracing import record_pass
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.context import RenderContext
from autograd_lite.views.diagrams.registry import build_diagram
from autograd_lite.views.dot.picture import Picture
from autograd_lite.views.dot.writer import write_dot
from tests.networks import build_scalar_network
from tests.views.svg_reading import (
    SVG,
    find_groups,
    get_bounds,
    get_size,
    join_texts,
    list_texts,
    parse_last_number,
    parse_svg,
)

X, W1, B1, W2, B2 = [0.1, -0.3, 1], [[0.2, 0.5, -0.1], [0.1, -0.2, 0.3]], [0.3, 0.6], [[0.2, 0.5]], [0.3]
LAYER_FORMS = {
    "W @ x + b": ((3,), lambda x, W, b: al.variable(W) @ x + al.variable(b)),
    "b + W @ X, in columns": ((3, 1), lambda x, W, b: al.variable(np.c_[b]) + al.variable(W) @ x),
    "X @ W + b": ((1, 3), lambda x, W, b: x @ al.variable(np.transpose(W)) + al.variable(b)),
    "x @ W.T + b": ((3,), lambda x, W, b: x @ al.variable(W).T + al.variable(b)),
    "linear": ((1, 3), lambda x, W, b: nn.functional.linear(x, al.variable(W), al.variable(b))),
}


def read_numbers_by_column(picture):
    """Return the numbers of each node, column by column and from the top down."""
    nodes = sorted(
        find_groups(picture, "diagram-node"),
        key=lambda node: (round((get_bounds(node)[0] + get_bounds(node)[2]) / 40), get_bounds(node)[1]),
    )
    return [[parse_last_number(line) for line in list_texts(node) if line[0] in "∂−0123456789"] for node in nodes]


@pytest.mark.parametrize("form", LAYER_FORMS)
def test_3_2_1_network_matches_published_gradients_in_every_form(form):
    shape, layer = LAYER_FORMS[form]
    x = al.variable(np.reshape(X, shape))
    picture = al.draw(al.sigmoid(layer(al.sigmoid(layer(x, W1, B1)), W2, B2)), view="neurons")
    first, second = 0.010818369, 0.021589730  # the published gradients of the hidden biases
    expected = [
        [0.1, 0.004322647], [-0.3, 0.001091239], [1, 0.005395082],
        [0.2, 0.1 * first], [0.5, -0.3 * first], [-0.1, first], [0.3, first],
        [0.1, 0.1 * second], [-0.2, -0.3 * second], [0.3, second], [0.6, second],
        [0.07, first, 0.5174929, 0.043326509], [0.97, second, 0.7251195, 0.108316272],
        [0.2, 0.112105794], [0.5, 0.157084481], [0.3, 0.216632543],
        [0.76605833, 0.216632543, 0.682667613, 1],
    ]  # fmt: skip
    assert read_numbers_by_column(picture) == [pytest.approx(numbers, rel=6e-4) for numbers in expected]


def test_paths_from_one_input_are_highlighted():
    x = al.variable(X)
    layer = LAYER_FORMS["W @ x + b"][1]
    picture = al.draw(al.sigmoid(layer(al.sigmoid(layer(x, W1, B1)), W2, B2)), view="neurons", wrt=x, index=1)
    weights = [node for node in find_groups(picture, "parameter") if list_texts(node)[0] in "×+"]
    highlighted = [node for node in weights if node.find(f".//{SVG}text[@fill='{palette.VALUE}']") is not None]
    assert [list_texts(node)[1] for node in highlighted] == ["0.5", "−0.2", "0.2", "0.5"]
    highlighted_edges = [
        edge for edge in find_groups(picture, "edge") if edge.find(f"{SVG}path").get("stroke") == palette.PATH
    ]
    assert len(highlighted_edges) == 8  # 2 paths × 2 weights × 2 edges
    assert "0.005409 − 0.004318" in join_texts(picture)


def test_wide_batched_network_notes_omissions_and_keeps_wrt_unit():
    model, x = nn.Sequential(nn.Linear(20, 30), nn.ReLU(), nn.Linear(30, 2)), al.variable(al.randn(8, 20))
    picture = al.draw(((model(x) - al.ones(8, 2)) ** 2).mean(), view="neurons", wrt=x, index=(6, 17))
    assert {"⋮ 15 more", "⋮ 25 more"} <= set(list_texts(picture))
    assert "example 7 of 8" in join_texts(picture)
    assert "Not drawn" in join_texts(picture)
    (wrt_lines,) = [
        list_texts(node) for node in find_groups(picture, "diagram-node") if list_texts(node)[0] == "x[6, 17]"
    ]
    assert parse_last_number(wrt_lines[1]) == pytest.approx(x[6, 17].item(), rel=1e-3)


def test_single_neuron_shows_weight_gradients():
    w, x, b = al.variable([2, -3]), al.variable([-1, -2]), al.variable(-3)
    numbers = read_numbers_by_column(al.draw(al.sigmoid(x @ w + b), view="neurons"))
    assert numbers[:5] == [[-1, 0.3932], [-2, -0.5898], [2, -0.1966], [-3, -0.3932], [-3, 0.1966]]


def test_graph_without_dense_layer_is_rejected():
    with pytest.raises(ValueError, match="view='graph'"):
        al.draw(al.variable(2.0) ** 2, view="neurons")


def test_frozen_weights_are_drawn_as_data():
    layer = nn.Linear(2, 2)
    layer.weight.requires_grad = False
    picture = al.draw(layer(al.ones(2)).sum(), view="neurons")
    assert [list_texts(node)[0] for node in find_groups(picture, "parameter")] == ["+", "+"]
    assert [list_texts(node)[0] for node in find_groups(picture, "data")].count("×") == 4


@pytest.mark.parametrize(("activation", "highlighted_count"), [(al.tanh, 1), (lambda z: z.softmax(0), 2)])
def test_path_through_softmax_reaches_every_unit(activation, highlighted_count):
    W = al.variable(W1)
    a = activation(W @ al.tensor(X))
    picture = al.draw((a * al.tensor([1.0, 2.0])).sum(), view="neurons", wrt=W, index=(0, 0))
    highlighted_values = [
        line.text for line in parse_svg(picture).iter(f"{SVG}text") if line.get("fill") == palette.VALUE
    ]
    assert sum(f"{value:.4g}".replace("-", "−") in highlighted_values for value in a.tolist()) == highlighted_count
    assert ("depends on the other units" in join_texts(picture)) == (highlighted_count == 2)


def test_bias_edge_is_dashed_only_if_batch_gradient_is_zero():
    W, b = al.variable([[1.0], [1.0]]), al.variable([0.0, -5.0])
    picture = al.draw(al.relu(nn.functional.linear(al.tensor([[-1.0], [1.0]]), W, b)).sum(), view="neurons")
    # Both units are inactive for the example shown, but the first is active for the other example: ∂/∂b = (1, 0).
    is_dashed = ["stroke-dasharray" in edge.find(f"{SVG}path").attrib for edge in find_groups(picture, "edge")]
    assert sum(is_dashed) == 3  # two weights and the second bias


def test_note_names_parameters_whose_gradient_has_other_sources():
    W, b, x = al.variable(W1), al.variable(0.35), al.tensor(X)
    assert "Shared" not in join_texts(al.draw((W @ x + al.variable(B1)).sum(), view="neurons"))
    assert "all uses: W, b." in join_texts(al.draw((W @ x + b).sum() + (W**2).sum(), view="neurons"))


def draw_scalar_network(variables, example=None, size=(1280, 667)):
    context = RenderContext(record_pass(variables["loss"], variables=variables), example=example, viewport_size=size)
    return Picture(write_dot(build_diagram(context, "neurons")))


def run_mlp_in_numpy(layers, x):
    """Return the z and a of each layer. Each has a row of weights for each unit, with its bias last."""
    results = []
    for parameters in layers:
        z = parameters @ [*x, 1]
        results.append((z, x := np.tanh(z)))
    return results


@pytest.mark.parametrize("example", [0, 2, -1])
def test_scalar_network_matches_numpy_and_finite_differences(example):
    variables = build_scalar_network()
    layers = [np.array([[p.item() for p in (*n.w, n.b)] for n in layer.neurons]) for layer in variables["model"].layers]
    picture = draw_scalar_network(variables, example)

    def read_numbers(css_class):
        (node,) = find_groups(picture, "diagram-node", css_class)
        return [parse_last_number(line) for line in list_texts(node) if line[0] in "∂−0123456789"]

    def compute_loss():
        pairs = zip(variables["xs"], variables["ys"], strict=True)
        return sum((run_mlp_in_numpy(layers, x)[-1][1][0] - y) ** 2 for x, y in pairs)

    assert [read_numbers(f"unit0_{unit}")[0] for unit in range(3)] == variables["xs"][example]
    for column, (z, a) in enumerate(run_mlp_in_numpy(layers, variables["xs"][example]), 1):
        parameters = layers[column - 1]
        for unit, index in np.ndindex(parameters.shape):
            assert read_numbers(f"unit{column}_{unit}")[::2] == pytest.approx([z[unit], a[unit]], rel=6e-4)
            value, loss = parameters[unit, index], compute_loss()
            parameters[unit, index] += 1e-7
            gradient, parameters[unit, index] = (compute_loss() - loss) / 1e-7, value
            css_class = f"weight{column}_{unit}_{'bias' if index == parameters.shape[1] - 1 else index}"
            assert read_numbers(css_class) == pytest.approx([value, gradient], rel=6e-4, abs=1e-6)


def test_scalar_network_fits_page_at_full_text_size():
    picture = draw_scalar_network(build_scalar_network(), size=(1320, 380))
    width, height = get_size(picture)
    assert len(find_groups(picture, "parameter")) == 41
    assert (width <= 1366, height <= 420) == (True, True)
    assert min(float(text.get("font-size")) for text in parse_svg(picture).iter(f"{SVG}text")) >= 12


@pytest.mark.parametrize("context_manager", [contextlib.nullcontext, al.watch])
def test_scalar_neurons_may_omit_bias_and_activation(context_manager):
    x1, x2 = al.tensor(2.0, name="x1"), al.tensor(-1.0, name="x2")
    weights = [[al.variable(value) for value in row] for row in [[0.5, 0.25], [-1.0, 3.0], [4.0, 5.0]]]

    def apply_neuron(weights, inputs):
        return sum(x * w for w, x in zip(weights, inputs, strict=True))

    with context_manager():
        hidden = [apply_neuron(row, [x1, x2]).relu() for row in weights[:2]]
        y = apply_neuron(weights[2], hidden)
    picture = al.draw(y, view="neurons")
    actual = [[parse_last_number(line) for line in list_texts(node)[1:]] for node in find_groups(picture, "parameter")]
    assert actual == [[0.5, 8], [0.25, -4], [-1, 0], [3, 0], [4, 0.75], [5, 0]]


def test_paths_from_scalar_weight_are_highlighted():
    variables = build_scalar_network()
    weight = variables["model"].layers[1].neurons[2].w[1]
    picture = al.draw(record_pass(variables["loss"], variables=variables), view="neurons", wrt=weight)
    nodes = [node for node in find_groups(picture, "diagram-node") if node.get("id").startswith(("unit", "weight"))]
    highlighted = [node.get("id") for node in nodes if node.find(f".//{SVG}text[@fill='{palette.VALUE}']") is not None]
    assert sorted(highlighted) == ["unit2_2", "unit3_0", "weight2_2_1", "weight3_0_2"]


@pytest.mark.parametrize("example", [4, -5, 1.5])
def test_example_out_of_range_is_rejected(example):
    with pytest.raises(ValueError, match=f"example={example} is not the index of an example, and this pass has 4"):
        draw_scalar_network(build_scalar_network(), example)
