"""Values and gradients share one color scale, which is centered on 0 and explained by the legend."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.views.diagrams import palette
from autograd_lite.views.diagrams.receptive_field import draw_window
from autograd_lite.views.page.array_encoding import encode_array
from tests.views.svg_reading import SVG, find_groups, list_texts, parse_svg

SHADES = {palette.NEGATIVE_SHADE: "purple", palette.VALUE_SHADE: "blue", palette.POSITIVE_SHADE: "orange"}


def get_shaded_cells(element):
    """Return the color and opacity of each shaded cell, in row-major order."""
    cells = [cell for cell in element.iter(f"{SVG}polygon") if cell.get("fill") in SHADES]
    return [(SHADES[cell.get("fill")], round(float(cell.get("fill-opacity", 1)), 2)) for cell in cells]


@pytest.mark.parametrize(
    ("values", "view", "expected"),
    [
        (
            [-4, -2, 0, 0, 1, 2, 4],
            "graph",
            [("purple", 1), ("purple", 0.5), ("blue", 0.25), ("blue", 0.5), ("blue", 1)],
        ),
        ([-4, -4, -4, -4, -4, -4, -2], "graph", [("purple", 1)] * 6 + [("purple", 0.5)]),
        ([-4, 0, 2], "graph", [("purple", 0.36), ("blue", 0.18)]),
        ([-4, 0, 2], "layers", [("purple", 0.36), ("blue", 0.18)]),
        ([1e-9, 0, 1], "graph", [("blue", 0.05), ("blue", 0.36)]),
    ],
)
def test_value_shades_are_signed_and_only_zero_is_transparent(values, view, expected):
    picture = al.draw((al.tensor(values) * al.variable(1.0)).sum(), view)
    assert get_shaded_cells(find_groups(picture, "data")[0]) == expected
    assert {"below 0", "above 0"} <= set(list_texts(picture))


def test_legend_omits_color_scale_when_nothing_is_shaded():
    assert "below 0" not in list_texts(al.draw(al.variable(al.ones(20, 20)).sum()))


@pytest.mark.parametrize("size", [3, 8])
def test_convolution_window_uses_signed_scale(size):
    image, kernel = al.variable(-al.ones(1, 1, size, size)), al.variable(al.ones(1, 1, 2, 2))
    trace = al.trace(al.nn.functional.conv2d(image, kernel).sum())
    colors = [color for color, _ in get_shaded_cells(parse_svg(draw_window(trace.backward[1].edge)))]
    # The image and its window, the upstream gradient, the filter, and the gradient of the window
    assert colors == ["purple"] * (size * size + 4) + ["orange"] + ["blue"] * 4 + ["orange"] * 4
    assert "below 0" in list_texts(trace.draw(trace.backward[1]))


def test_page_shades_cropped_array_on_scale_of_whole_array():
    array = np.ones((2, 150, 150))
    array[1, 0, 1] = -10
    encoded = encode_array(array, None, {}, 2048)
    assert set(encoded["tableShades"][0]) == set(encoded["heatMaps"][0]) == {"l"}  # level 1 of 10; "k" is 0


@pytest.mark.parametrize("length", [3, 9], ids=["table", "heat map"])
def test_mask_is_grey_and_has_no_alert(length):
    scores = al.variable(al.randn(length, length)) + np.triu(np.full((length, length), -np.inf), 1)
    picture = al.draw(scores.softmax(1)[1, 0])
    fills = [element.get("fill") for element in parse_svg(picture).iter()]
    assert fills.count(palette.MASK_SHADE[:7]) == length * (length - 1)  # in the mask, and in the scores
    assert palette.ALERT not in fills


def test_batched_array_shows_its_first_slice_with_labels():
    values = np.zeros((2, 3, 5))
    values[0, 1, 2], values[1, 0, 0] = 1, -4
    picture = al.draw(al.variable(values).sum(), labels=["<b>", "a&b", "a long token"])
    (node,) = find_groups(picture, "parameter")
    assert get_shaded_cells(node)[:2] == [("blue", 0.25), ("orange", 1)]
    assert {"<b>", "a&b", "a long …", "slice [0] of 2", "−4 to 1"} <= set(list_texts(node))
