"""The `View` protocol and the table of views. Everything that accepts a view's name reads this table."""

from typing import Protocol

from autograd_lite.tracing.hierarchy import Group
from autograd_lite.views.diagrams import graph_view, layers_view, neurons_view
from autograd_lite.views.diagrams.context import RenderContext, Size
from autograd_lite.views.diagrams.level_view import build_level_diagram
from autograd_lite.views.dot.diagram import Diagram

DEFAULT_VIEW = "auto"  # the first view that is preferred, or else the graph view


class View(Protocol):
    """One way to draw a recorded pass: a module with these two functions."""

    def is_preferred(self, context: RenderContext) -> bool:
        """Whether the default view should be this one."""

    def build_diagram(self, context: RenderContext, is_default: bool) -> Diagram:
        """Return the diagram, or raise ValueError. `is_default` is whether the user named no view."""


VIEWS: dict[str, View] = {
    "graph": graph_view,
    "neurons": neurons_view,
    "layers": layers_view,
}


def get_view_names() -> list[str]:
    return [DEFAULT_VIEW, *VIEWS]


def has_levels(context: RenderContext, name: str) -> bool:
    """Whether the page shows the view called `name` one level at a time, and not as one picture."""
    if name == DEFAULT_VIEW:
        return not neurons_view.is_preferred(context)
    return name == "graph" and context.recording.op_count > graph_view.MAX_OP_COUNT


def build_diagram(context: RenderContext, name: str, level: Group | None = None, size: Size | None = None) -> Diagram:
    """Return the diagram of the view called `name`: of `level` if it has levels, and to fit `size` if it can."""
    if name not in get_view_names():
        raise ValueError(f"view={name!r} is not a view. Choose from {', '.join(map(repr, get_view_names()))}.")
    context.viewport_size = size or context.viewport_size
    if level is not None and has_levels(context, name):
        return build_level_diagram(context, level)
    view = VIEWS.get(name) or next((view for view in VIEWS.values() if view.is_preferred(context)), graph_view)
    return view.build_diagram(context, is_default=name == DEFAULT_VIEW)
