"""Checks that need a real renderer: no edge crosses any text, and no text overflows its node."""

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite import nn

FIND_COLLISIONS = """() => {
    const lines = [...document.querySelectorAll("text")].filter(text => text.textContent.trim());
    const boxes = lines.map(text => [text, text.getBBox()]), collisions = new Set();
    const isInside = (x, y, box) => x > box.x && x < box.x + box.width && y > box.y + 1 && y < box.y + box.height - 1;
    for (const path of document.querySelectorAll(".edge path"))
        for (let distance = 0, length = path.getTotalLength(); distance < length; distance += 3) {
            const {x, y} = path.getPointAtLength(distance);
            for (const [text, box] of boxes) if (isInside(x, y, box)) collisions.add("crossed: " + text.textContent);
        }
    for (const [text, box] of boxes) {
        const frame = text.closest(".diagram-node")?.querySelector("path, polygon").getBBox();
        if (frame && (box.x < frame.x || box.x + box.width > frame.x + frame.width))
            collisions.add("overflows: " + text.textContent);
    }
    return [...collisions];
}"""


def draw_scalar_network():
    """Draw two inputs, two hidden units and two outputs, one multiplication at a time."""
    units = [al.variable(0.05), al.variable(0.1)]
    for layer in np.linspace(0.15, 0.55, 8).reshape(2, 2, 2):
        units = [al.sigmoid(al.variable(u) * units[0] + al.variable(v) * units[1] + 0.35) for u, v in layer]
    return al.draw((0.01 - units[0]) ** 2 + (0.99 - units[1]) ** 2)


def draw_classifier(view):
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 3))
    return al.draw(nn.functional.cross_entropy(model(al.randn(8, 3)), al.randint(0, 3, (8,))), view)


def draw_random_graph(seed):
    rng = np.random.default_rng(seed)
    tensors = [al.variable(value) for value in rng.normal(size=3)]
    for _ in range(12):
        a, b = tensors[-1 - rng.integers(2)], tensors[rng.integers(len(tensors))]
        tensors.append([a + b, a * b, al.tanh(a)][rng.integers(3)])
    return al.draw(tensors[-1])


def test_no_edge_crosses_text_and_no_text_overflows_its_node(browser):
    page = browser.new_page()
    pictures = [
        draw_scalar_network(),
        *map(draw_classifier, ["graph", "neurons", "layers"]),
        *map(draw_random_graph, range(8)),
    ]
    for picture in pictures:
        page.set_content(picture.svg)
        assert page.evaluate(FIND_COLLISIONS) == []
    page.set_content(al.Picture('digraph { layout=nop a [pos="0,0"] b [pos="99,0"] c [pos="198,0"] a -> c }').svg)
    assert page.evaluate(FIND_COLLISIONS) == ["crossed: b"]  # so the check can fail
    page.close()


def test_wide_picture_fits_notebook_width(browser):
    page = browser.new_page()
    page.set_content(f'<div style="width: 500px">{draw_scalar_network()._repr_svg_()}</div>')
    output = page.locator(".diagram-node.output").bounding_box()
    assert page.locator("svg").bounding_box()["width"] == pytest.approx(500, abs=1)
    assert output["x"] + output["width"] < 510
    page.set_content(f'<div style="width: 500px">{draw_scalar_network()._repr_html_()}</div>')
    assert page.locator("img").bounding_box()["width"] == pytest.approx(500, abs=1)
    assert page.locator("img").evaluate("image => image.naturalWidth") > 1000
    page.close()
