"""Arranging a diagram before the layout: shared nodes are duplicated, and a long diagram is wrapped into rows."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from autograd_lite.views.dot.diagram import MAX_SMALL_NODE_COUNT, Diagram, DiagramEdge, DiagramNode
from autograd_lite.views.dot.labels import make_note

MAX_CONSUMER_COUNT = 3  # of a node that is drawn only once
MAX_ROW_COUNT, MIN_COLUMN_COUNT = 16, 2
MAX_CROSSING_COUNT = 2  # of computed nodes that are used across one row break

type NodeIndices = dict[DiagramNode, int]


def duplicate_shared_nodes(diagram: Diagram) -> None:
    """Duplicate a heavily used node beside each later use. Its long edges could take Graphviz minutes to route."""
    if len(diagram.nodes) <= MAX_SMALL_NODE_COUNT:
        return
    uses: dict[DiagramNode, dict[DiagramNode, list[DiagramEdge]]] = defaultdict(lambda: defaultdict(list))
    for edge in diagram.edges:
        uses[edge.tail][edge.head].append(edge)
    shared_nodes = [node for node in uses if len(uses[node]) > (1 if node.role == "data" else MAX_CONSUMER_COUNT)]
    for node in shared_nodes:
        for edges in list(uses[node].values())[1:]:
            _duplicate_node(diagram, node, edges)
    if shared_nodes:
        diagram.notes.append("A dashed node is a shared value, drawn again beside a later use.")


def wrap_rows(diagram: Diagram, viewport_size: tuple[float, float]) -> float:
    """Break a long diagram into rows if it then fits the viewport better. Return its estimated scale there."""
    # Columns count back from 0 at the output, so that an input is next to its first use.
    columns = dict.fromkeys(diagram.nodes, 0)
    for edge in reversed(diagram.edges):  # they are sorted by head
        columns[edge.tail] = min(columns[edge.tail], columns[edge.head] - 1)
    computed_nodes = {edge.head for edge in diagram.edges}
    first_column = min(columns.values())
    crossing: dict[int, set[DiagramNode]] = defaultdict(set)  # by the column after which a row would end
    for edge in diagram.edges:
        for column in range(columns[edge.tail], columns[edge.head]) if edge.tail in computed_nodes else ():
            crossing[column].add(edge.tail)
    candidates = [column for column in range(first_column + 1, -1) if len(crossing[column]) <= MAX_CROSSING_COUNT]

    def assign_rows(breaks: list[int]) -> NodeIndices:
        """Return the row of each node. An input is in the row of its first use."""
        return {node: sum(columns[node] + (node not in computed_nodes) > end for end in breaks) for node in columns}

    def compute_scale(breaks: list[int]) -> float:
        width, height = _estimate_size(diagram, columns, assign_rows(breaks), len(breaks) + 1)
        return min(viewport_size[0] / width, viewport_size[1] / height)

    best_breaks: list[int] = []
    best_scale = compute_scale(best_breaks)
    for row_count in range(2, min(-first_column // 2, MAX_ROW_COUNT) + 1):
        if best_scale >= 1 or not candidates:
            break
        targets = [first_column - first_column * row / row_count for row in range(1, row_count)]
        breaks = sorted({min(candidates, key=lambda end: abs(end - x - 0.1) + len(crossing[end])) for x in targets})
        if min(end - start for start, end in pairwise([first_column, *breaks, 0])) < MIN_COLUMN_COUNT:
            continue
        if (scale := compute_scale(breaks)) > (1.05 if best_breaks else 1.15) * best_scale:  # a row has a cost
            best_breaks, best_scale = breaks, scale
    if best_breaks:
        _split_rows(diagram, assign_rows(best_breaks), computed_nodes)
    return best_scale


def _estimate_size(diagram: Diagram, columns: NodeIndices, rows: NodeIndices, row_count: int) -> tuple[float, float]:
    gap = diagram.column_gap
    widths: list[dict[float, float]] = [defaultdict(float) for _ in range(row_count)]  # by row and column
    heights: list[dict[float, float]] = [defaultdict(float) for _ in range(row_count)]
    boxes = [(node, 0.0, node.label.width, node.label.height) for node in diagram.nodes]
    boxes += [(edge.head, 0.5, edge.label_width, edge.label_height) for edge in diagram.edges if edge.label_width]
    for node, offset, width, height in boxes:
        row, column = rows[node], columns[node] - offset
        widths[row][column] = max(widths[row][column], width + gap)
        heights[row][column] += height + 16
    total_height = sum(1.15 * max(row_heights.values(), default=0) + 20 for row_heights in heights)
    return max(sum(row_widths.values()) for row_widths in widths) + 100 * (row_count > 1), total_height


def _split_rows(diagram: Diagram, rows: NodeIndices, computed_nodes: set[DiagramNode]) -> None:
    """Assign `rows` to the nodes, and move each edge between two rows to a duplicate of its tail."""
    for node, row in rows.items():
        node.row = row
    crossing_edges: dict[tuple[DiagramNode, int], list[DiagramEdge]] = defaultdict(list)
    for edge in diagram.edges:
        if edge.tail.row != edge.head.row:
            crossing_edges[edge.tail, edge.head.row].append(edge)
    for (node, row), edges in crossing_edges.items():
        _duplicate_node(diagram, node, edges).row = row
    for node in dict.fromkeys(node for node, _ in crossing_edges if node in computed_nodes):
        label = make_note("↵", size=22).add_box(2)
        marker = DiagramNode(f"{node.css_class}_onward", label, row=node.row)
        diagram.nodes.append(marker)
        diagram.edges.append(DiagramEdge(marker.css_class, node, marker, has_arrow=False))
    diagram.notes.append("Read the rows like lines of text: a dashed node repeats one from a row above.")


def _duplicate_node(diagram: Diagram, node: DiagramNode, edges: list[DiagramEdge]) -> DiagramNode:
    """Add a duplicate of `node`, and make it the tail of `edges`."""
    duplicate = replace(node, label=node.duplicate_label or node.label)
    diagram.nodes.append(duplicate)
    for edge in edges:
        edge.tail = duplicate
    return duplicate
