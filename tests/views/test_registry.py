"""A view that is added to the registry works everywhere that accepts a view's name."""

from types import SimpleNamespace

import pytest

import autograd_lite as al
from autograd_lite import nn
from autograd_lite.cli import main
from autograd_lite.views.diagrams.node_labels import make_vertex_node
from autograd_lite.views.diagrams.registry import VIEWS
from autograd_lite.views.dot.diagram import Diagram
from tests.views.svg_reading import draw_steppable, join_texts, read_nodes

NOTE = "Only the output is drawn."


def build_output_diagram(context, is_default):
    return Diagram([make_vertex_node(context, context.recording.output)], notes=[NOTE])


@pytest.fixture
def view(monkeypatch):
    view = SimpleNamespace(is_preferred=lambda context: False, build_diagram=build_output_diagram)
    monkeypatch.setitem(VIEWS, "output", view)
    return view


def test_registered_view_works_in_pictures_and_page(view):
    f = (al.variable(3.0, "x") + 1).named("f")
    assert read_nodes(al.draw(f, "output")) == {"f = x + 1": ["4", "∂f/∂f = 1"]}
    assert read_nodes(al.trace(f).draw(0, "output")) == {"f = x + 1": ["4", "∂f/∂f = ?"]}
    assert NOTE in al.trace(f, view="output").to_html()


@pytest.mark.parametrize("arguments", [["trace", "x^2", "x=3"], ["run", "--no-open", "train.py"]])
def test_registered_view_works_in_commands(arguments, view, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("import autograd_lite as al\n(al.variable(3.0) ** 2).backward()\n")
    assert main([arguments[0], "--view", "output", "-o", "page.html", *arguments[1:]]) == 0
    assert NOTE in (tmp_path / "page.html").read_text()


def test_default_view_is_first_preferred_view(view):
    f = al.variable(3.0) + 1
    assert NOTE not in join_texts(al.draw(f))
    view.is_preferred = lambda context: True
    assert NOTE in join_texts(al.draw(f))


@pytest.mark.parametrize(("example_count", "is_neurons"), [(1, True), (2, False)])
def test_only_page_prefers_neurons_for_tiny_network_on_one_example(example_count, is_neurons):
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1))
    loss = model(al.ones(example_count, 2)).sum()
    assert ("× weights" in draw_steppable(al.trace(loss)).svg) == is_neurons
    assert "× weights" not in al.draw(loss).source
