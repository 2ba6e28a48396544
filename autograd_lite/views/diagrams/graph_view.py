"""The graph view: a node for each value, and an edge for each use. A large graph is drawn as its groups."""

from autograd_lite.tracing.hierarchy import GroupKind, get_hierarchy
from autograd_lite.views.diagrams import detail
from autograd_lite.views.diagrams.builder import build_group_diagram
from autograd_lite.views.diagrams.context import RenderContext
from autograd_lite.views.diagrams.level_view import build_overview_diagram
from autograd_lite.views.dot.diagram import Diagram

MAX_OP_COUNT, MAX_DEFAULT_OP_COUNT = 300, 60  # of a graph that is drawn in full
# Where groups would only hide ops, a graph is drawn in full if it fits a screen of 1920×1080.
UNSTRUCTURED_KINDS = {GroupKind.GRAPH, GroupKind.RUN, GroupKind.FORMULA, GroupKind.LINE, GroupKind.OP}
MIN_UNSTRUCTURED_SCALE, MAX_SMALL_OP_COUNT = 2 / 3, 8


def is_preferred(context: RenderContext) -> bool:
    return False  # it is used when no view is preferred


def build_diagram(context: RenderContext, is_default: bool) -> Diagram:
    root = get_hierarchy(context.recording)
    if root.op_count > (MAX_DEFAULT_OP_COUNT if is_default else MAX_OP_COUNT):
        return build_overview_diagram(context)
    diagram = build_group_diagram(context, root.split_into_ops(), detail.FULL)
    if not is_default or (root.kind is GroupKind.GRAPH and all(child.kind is GroupKind.OP for child in root.children)):
        return diagram
    kinds = {group.kind for group in root.walk()}
    is_small = root.op_count <= MAX_SMALL_OP_COUNT and not context.recording.calls
    min_scale = MIN_UNSTRUCTURED_SCALE if is_small or kinds <= UNSTRUCTURED_KINDS else 1
    return diagram if diagram.scale >= min_scale and GroupKind.SCOPE not in kinds else build_overview_diagram(context)


def build_fallback_diagram(context: RenderContext) -> Diagram:
    """Return the diagram that replaces one whose layout timed out."""
    diagram = build_overview_diagram(context)
    diagram.notes.append("The full picture took too long to lay out, so this simpler one takes its place.")
    return diagram
