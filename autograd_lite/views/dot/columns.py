"""Positioning a diagram of groups in columns, so that its size is known exactly before Graphviz draws it.

This is a layered layout: assign columns, order each column by its neighbors, and route each long edge through a lane
in every column that it crosses. Unlike `dot`, it is never taller than its tallest column, and it keeps parallel nodes
in order. All sizes are in points, and y grows downward.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from operator import attrgetter
from statistics import fmean

from autograd_lite.views.dot.diagram import DiagramEdge, DiagramNode, Point

COLUMN_GAP, MAX_COLUMN_GAP, NODE_GAP, ROW_GAP = 22, 64, 10, 18
TITLE_OFFSET = 18  # from the top of a node to where its edges attach
LANE_HEIGHT, ARRIVAL_PITCH, ARROW_LENGTH = 6, 12, 9
MIN_STRETCHED_FRACTION = 0.7  # of its column's width. A narrower input keeps its own width.
MARGIN = 15  # which Graphviz adds on each side


@dataclass(eq=False)
class _Box:
    """A node, or with no node the lane through which one node's edges cross a column."""

    node: DiagramNode | None
    height: float = LANE_HEIGHT
    port_offset: float = LANE_HEIGHT / 2
    predecessors: list[_Box] = field(default_factory=list)
    successors: list[_Box] = field(default_factory=list)
    left: float = 0
    right: float = 0
    top: float = 0
    label_left: float = 0  # from here to `left`, incoming edges are straight, so that they cross no label

    @property
    def port(self) -> float:
        return self.top + self.port_offset


def position_nodes(nodes: list[DiagramNode], edges: list[DiagramEdge], viewport_size: tuple[float, float]) -> float:
    """Assign a position to each node and a route to each edge. Return the scale at which they fit the viewport."""
    max_width, max_height = viewport_size
    width = top = 0.0
    for row, row_nodes in groupby(sorted(nodes, key=attrgetter("row")), attrgetter("row")):
        row_edges = [edge for edge in edges if edge.head.row == row]
        row_width, row_height = _position_row(list(row_nodes), row_edges, top, max_width - 2 * MARGIN)
        width, top = max(width, row_width), top + row_height + ROW_GAP
    return min(max_width / (width + 2 * MARGIN), max_height / (top - ROW_GAP + 2 * MARGIN))


def _position_row(nodes: list[DiagramNode], edges: list[DiagramEdge], top: float, max_width: float) -> Point:
    """Position one row below `top`, and return its size."""
    indices = _assign_columns(nodes, edges)
    columns: list[list[_Box]] = [[] for _ in range(max(indices.values()) + 1)]
    boxes: dict[tuple[DiagramNode, int], _Box] = {}  # by column: a node's own box, and its lanes
    ends = ((edge.tail, edge.head) for edge in edges if edge.tail.has_centered_ports or edge.head.has_centered_ports)
    centered_nodes = set(chain.from_iterable(ends))
    for node in nodes:
        port_offset = node.label.height / 2 if node in centered_nodes else TITLE_OFFSET
        boxes[node, indices[node]] = _Box(node, node.label.height, port_offset)
        for index in range(indices[node] + 1, max((indices[e.head] for e in edges if e.tail is node), default=0)):
            boxes[node, index] = _Box(None)
    for (_, index), box in boxes.items():
        columns[index].append(box)
    paths = {}
    for edge in edges:
        first, last = indices[edge.tail], indices[edge.head]
        paths[edge] = [*(boxes[edge.tail, index] for index in range(first, last)), boxes[edge.head, last]]
        for left, right in pairwise(paths[edge]):
            left.successors.append(right)
            right.predecessors.append(left)

    _order_columns(columns)
    height = _assign_vertical_positions(columns, top)
    width = _assign_horizontal_positions(columns, paths, max_width)
    for box in boxes.values():
        if box.node is not None:
            if box.predecessors or box.node.label.width >= MIN_STRETCHED_FRACTION * (box.right - box.left):
                box.node.label = box.node.label._replace(width=round(box.right - box.left))
            box.left = box.right - box.node.label.width
            box.node.position = ((box.left + box.right) / 2, box.top + box.height / 2)
    for head, incoming in groupby(sorted(edges, key=lambda edge: id(edge.head)), lambda edge: paths[edge][-1]):
        sorted_edges = sorted(incoming, key=lambda edge: paths[edge][-2].port)
        pitch = max(ARRIVAL_PITCH, *(edge.label_height for edge in sorted_edges))
        arrivals = _spread_arrivals(head, [paths[edge][-2].port for edge in sorted_edges], pitch)
        for edge, arrival in zip(sorted_edges, arrivals, strict=True):
            edge.route = _make_route(paths[edge], arrival, edge.has_arrow)
    return width, height


def _assign_columns(nodes: list[DiagramNode], edges: list[DiagramEdge]) -> dict[DiagramNode, int]:
    """Put each node as early as it can be, and then move inputs and private subtrees next to their consumer."""
    columns = dict.fromkeys(nodes, 0)
    heads: dict[DiagramNode, set[DiagramNode]] = defaultdict(set)
    for edge in edges:  # they are sorted by head
        columns[edge.head] = max(columns[edge.head], columns[edge.tail] + 1)
        heads[edge.tail].add(edge.head)
    anchored = set()  # the nodes that follow a fork
    for edge in edges:
        if edge.tail in anchored or len(heads[edge.tail]) > 1:
            anchored.add(edge.head)
    for node in sorted(heads.keys() - anchored, key=columns.__getitem__, reverse=True):
        columns[node] = min(map(columns.__getitem__, heads[node])) - 1
    return columns


def _order_columns(columns: list[list[_Box]]) -> None:
    """Sort each column by the mean rank of its neighbors, to avoid crossings. A box with none keeps its rank."""

    def sort_column(column: list[_Box], adjacent: list[_Box], get_neighbors: Callable[[_Box], list[_Box]]) -> None:
        connected = sorted(
            filter(get_neighbors, column), key=lambda box: fmean(map(adjacent.index, get_neighbors(box)))
        )
        column[:] = [connected.pop(0) if get_neighbors(box) else box for box in column]

    for _ in range(2):
        for left, right in pairwise(columns):
            sort_column(right, left, attrgetter("predecessors"))
        for right, left in pairwise(reversed(columns)):
            sort_column(left, right, attrgetter("successors"))


def _assign_vertical_positions(columns: list[list[_Box]], top: float) -> float:
    """Align each box with its neighbors as far as the height of the tallest column allows. Return that height."""
    height = max(sum(box.height + NODE_GAP for box in column) for column in columns) - NODE_GAP

    def align_with(box: _Box, neighbors: list[_Box]) -> float:
        neighbors = [neighbor for neighbor in neighbors if neighbor.node] or neighbors
        return fmean(neighbor.port for neighbor in neighbors) - box.port_offset if neighbors else top

    def stack_column(column: list[_Box], desired_tops: Sequence[float]) -> None:
        upper_limit, lower_limit = top, top + height
        for box, desired_top in zip(column, desired_tops, strict=True):
            is_above_a_node = box.node is None and any(other.node for other in column[column.index(box) :])
            box.top = upper_limit if is_above_a_node else max(desired_top, upper_limit)
            upper_limit = box.top + box.height + NODE_GAP
        for box in reversed(column):
            box.top = min(box.top, lower_limit - box.height)
            lower_limit = box.top - NODE_GAP

    for column in columns:
        stack_column(column, [align_with(box, box.predecessors) for box in column])
    for column in reversed(columns):
        stack_column(column, [box.top if box.predecessors else align_with(box, box.successors) for box in column])
    return height


def _assign_horizontal_positions(
    columns: list[list[_Box]], paths: dict[DiagramEdge, list[_Box]], max_width: float
) -> float:
    """Give the nodes of a column one width. Spare width goes to the gaps, where edges bend. Return the total."""
    widths = [max((box.node.label.width for box in column if box.node), default=0) for column in columns]
    label_widths: dict[_Box, int] = defaultdict(int)  # by head
    for edge, path in paths.items():
        label_widths[path[-1]] = max(label_widths[path[-1]], edge.label_width)
    label_gaps = [max(label_widths[box] for box in column) for column in columns]
    spare_width = max_width - sum(widths) - sum(label_gaps)
    gap = min(max(spare_width // max(len(columns) - 1, 1), COLUMN_GAP), MAX_COLUMN_GAP)
    right = -gap
    for column, width, label_gap in zip(columns, widths, label_gaps, strict=True):
        left = right + gap + label_gap
        right = left + width
        for box in column:
            box.label_left, box.left, box.right = left - label_gap, left, right
    return right


def _spread_arrivals(head: _Box, departures: list[float], max_pitch: float) -> list[float]:
    """Where each edge meets `head`, from the top. The one that departs level with its port stays straight."""
    pitch = min(max_pitch, head.height / (len(departures) + 1))
    level_indices = [index for index, y in enumerate(departures) if abs(y - head.port) < 1]
    first = head.port - pitch * (level_indices[0] if level_indices else (len(departures) - 1) / 2)
    first = min(max(first, head.top + pitch / 2), head.top + head.height - pitch * (len(departures) - 0.5))
    return [first + index * pitch for index in range(len(departures))]


def _make_route(path: list[_Box], arrival: float, has_arrow: bool) -> list[Point]:
    """The control points of a cubic spline, and then the tip of the arrow. It is horizontal within each column."""
    tail, *lanes, head = path
    corners = [(tail.right, tail.port), *((x, lane.port) for lane in lanes for x in (lane.label_left, lane.right))]
    corners += [(x - ARROW_LENGTH * has_arrow, arrival) for x in dict.fromkeys([head.label_left, head.left])]
    route = corners[:1]
    for (start_x, start_y), (end_x, end_y) in pairwise(corners):
        middle_x = (start_x + end_x) / 2
        route += [(middle_x, start_y), (middle_x, end_y), (end_x, end_y)]
    return [*route, (head.left, arrival)]
