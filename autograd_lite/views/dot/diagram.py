"""A diagram is the data that a view produces: labeled nodes, and the edges between them."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from autograd_lite.tracing import Edge, Vertex
from autograd_lite.tracing.hierarchy import Group
from autograd_lite.views.diagrams import palette
from autograd_lite.views.dot.labels import Label

MIN_THICKNESS, MAX_THICKNESS = 1, 5  # of an edge
MAX_SMALL_NODE_COUNT = 24  # Graphviz lays out any diagram of this size quickly

type Point = tuple[float, float]


@dataclass(eq=False)
class DiagramNode:
    css_class: str  # unique, but shared with its duplicates
    label: Label
    role: str | None = None  # a key of `palette.ROLE_STYLES`; None for bare text, such as a heading
    vertex: Vertex | None = None  # the vertex whose details a click opens
    duplicate_label: Label | None = None  # a smaller label, for drawing the node again near a later use
    items: Sequence[Vertex | Edge] = ()  # the parts of the recording that it represents
    members: Container[Vertex] = ()  # the ops that it contains; it represents those that nothing else does
    group: Group | None = None  # the group that it represents
    is_highlighted: bool = False  # in the neurons view: whether it is on a path from the element of `wrt`
    row: int = 0  # in a wrapped diagram
    position: Point | None = None  # its center, in a diagram that Graphviz does not lay out
    has_centered_ports: bool = False  # whether its edges' routes end at the middle of a side, and not beside a title


@dataclass(eq=False)
class DiagramEdge:
    css_class: str
    tail: DiagramNode
    head: DiagramNode
    label_above: Label | None = None
    label_below: Label | None = None
    items: Sequence[Edge] = ()  # the edges of the recording that it represents
    magnitude: float | None = None  # the RMS of the derivative that it carries
    step: int | None = None  # the index of the step at which it carries that derivative
    is_pending: bool = False  # whether that step is still to come
    color: str = palette.EDGE
    has_arrow: bool = True
    route: Sequence[Point] = ()  # in a positioned diagram: the control points of a spline, and the tip of the arrow

    @property
    def is_dashed(self) -> bool:
        return self.magnitude == 0 and not self.is_pending

    @property
    def label_width(self) -> int:
        return max((label.width + 12 for label in (self.label_above, self.label_below) if label), default=0)

    @property
    def label_height(self) -> int:
        return sum(label.height + 4 for label in (self.label_above, self.label_below) if label) + MAX_THICKNESS


@dataclass
class Diagram:
    nodes: list[DiagramNode] = field(default_factory=list)
    edges: list[DiagramEdge] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # sentences on what is collapsed or omitted
    has_formulas: bool = False  # whether edges are labeled with rules, and gradients with their full names
    has_op_nodes: bool = True  # if False, a caption numbers the paths instead of naming the ops along them
    # What the legend must explain; see RenderContext.
    has_shaded_arrays: bool = False
    has_sliced_thumbnails: bool = False
    has_contributions: bool = False
    scale: float = 1  # the estimated scale at which it fits its viewport

    @property
    def roles(self) -> list[str]:
        """The roles of the nodes, in the order of the legend."""
        return [role for role in palette.ROLE_STYLES if any(node.role == role for node in self.nodes)]

    @property
    def is_positioned(self) -> bool:
        return self.nodes[0].position is not None

    @property
    def has_routes(self) -> bool:
        return any(edge.route for edge in self.edges)

    @property
    def may_be_slow(self) -> bool:
        """Whether a late layout is the diagram's fault. Otherwise the cause is a busy machine or a cold font cache."""
        return len(self.nodes) > MAX_SMALL_NODE_COUNT and not self.is_positioned

    @property
    def column_gap(self) -> int:
        """The distance between a node and an edge label. Edges need more to bend in when many meet at one node."""
        max_in_degree = max(Counter(edge.head for edge in self.edges).values(), default=0)
        return 42 + 12 * min(max(max_in_degree - 3, 0), 6)
