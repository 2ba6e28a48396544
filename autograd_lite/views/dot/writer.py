"""Writing a `Diagram` as DOT.

Graphviz puts an edge's label beside the edge, where it can touch another edge or seem to belong to it. So a label is
written as a small node that its edge runs through.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from autograd_lite.views.dot.diagram import MAX_THICKNESS, MIN_THICKNESS, Diagram, DiagramEdge, DiagramNode
from autograd_lite.views.dot.labels import Label, format_attributes, format_cell, format_table, make_spacer
from autograd_lite.views.dot.svg import CELL_ANCHOR_TITLE, Annotation

PORT_PITCH = 70
# The range of thicknesses spans between this many powers of ten. The upper limit stops one vanishing gradient from
# making all the others look equal.
MIN_DECADES, MAX_DECADES = 4, 16


def write_dot(diagram: Diagram, footer: Label | None = None) -> str:
    """Return the DOT source. Without a `footer` the background is transparent, for embedding in a page."""
    out_degrees = Counter(edge.tail for edge in diagram.edges)
    incoming_edges: dict[DiagramNode, list[DiagramEdge]] = defaultdict(list)
    for edge in diagram.edges:
        incoming_edges[edge.head].append(edge)
    names = _assign_names(diagram.nodes)

    settings = _format_settings(diagram, is_tree=max(out_degrees.values(), default=0) == 1)
    settings += f" label=<{footer.html}>" if footer else ' bgcolor="transparent"'
    lines = ["digraph {", f"graph [{settings}]", 'node [shape=plain fontname="Arial"]']
    for node in sorted(diagram.nodes, key=lambda node: -node.row):  # rows are stacked from the bottom up
        position = node.position and f"{node.position[0]:g},{-node.position[1]:g}"
        css_classes = f"diagram-node {node.role} {node.css_class}" if node.role else node.css_class
        if diagram.has_routes:
            label = format_table([format_cell(node.label)])
        else:
            label = _add_ports(node.label, len(incoming_edges[node]))
        attributes = format_attributes(id=names[node], class_=css_classes, pos=position)
        lines.append(f"{names[node]} [{attributes} label=<{label}>]")

    for index, (edge, thickness) in enumerate(zip(diagram.edges, compute_thicknesses(diagram.edges), strict=True)):
        tail, head = f"{names[edge.tail]}:out:e", names[edge.head]
        # Two edges with formulas aim at the node's center, in whichever order avoids a crossing. Others need ports.
        if not diagram.has_formulas or len(incoming_edges[edge.head]) > 2:
            head += f":in{incoming_edges[edge.head].index(edge)}:w"
        style = _format_edge_style(edge, thickness, edge.has_arrow) + format_attributes(id=f"head{index}")
        if edge.route:
            lines.append(f"{names[edge.tail]} -> {names[edge.head]} [{style}{_format_route(edge)}]")
            continue
        if not edge.label_width:  # as long as a labeled edge, so that nodes stay in their columns
            min_length = 2 if diagram.has_formulas and edge.has_arrow else None
            lines.append(f"{tail} -> {head} [{style}{format_attributes(minlen=min_length)}]")
            continue
        # Graphviz keeps the segment with the higher weight straight. At a fork, that cannot be the first.
        tail_style = _format_edge_style(edge, thickness, has_arrow=False) + format_attributes(id=f"tail{index}")
        label = _format_edge_label(edge, thickness, line_id=f"line{index}")
        name, css_classes = f"label{index}", f"edge-label diagram-edge {edge.css_class}"
        lines += [
            f'{name} [id={name} class="{css_classes}" label=<{label}>]',
            f"{tail} -> {name}:p:w [{tail_style} weight={4 if out_degrees[edge.tail] == 1 else 1} headclip=false]",
            f"{name}:p:e -> {head} [{style} weight={1 if edge.step is None else 3} tailclip=false]",
        ]
    return "\n".join([*lines, "}\n"])


def annotate_diagram(diagram: Diagram) -> dict[str, Annotation]:
    """Return the SVG attributes that the page needs on each node and edge, by the ids that `write_dot` assigns."""
    annotations = {}
    for node, name in _assign_names(diagram.nodes).items():
        details = {"data-details": f"details-{node.vertex.id}"} if node.vertex else {}
        annotations[name] = Annotation({"class": " ".join(item.id for item in node.items), **details})
    for index, edge in enumerate(diagram.edges):
        annotations[f"line{index}"] = Annotation({"class": "edge-line"})
        reached = {"data-reached": str(edge.step)} if edge.step is not None and edge.step > 0 else {}
        annotation = Annotation({"class": " ".join(item.id for item in edge.items), **reached})
        annotations |= {f"{segment}{index}": annotation for segment in ("tail", "label", "head")}
    return annotations


def compute_thicknesses(edges: Sequence[DiagramEdge]) -> list[int]:
    """Return the thickness of each edge, which is linear in the logarithm of its magnitude."""
    logs = {edge: math.log10(edge.magnitude) for edge in edges if edge.magnitude and math.isfinite(edge.magnitude)}
    high = max(logs.values(), default=0)
    low = max(min(logs.values(), default=0), high - MAX_DECADES)
    per_decade = (MAX_THICKNESS - MIN_THICKNESS) / max(high - low, MIN_DECADES)
    base = 2 if high - low < MIN_DECADES / 2 else MIN_THICKNESS
    return [
        base + round(max(logs[edge] - low, 0) * per_decade) if edge in logs and not edge.is_pending else MIN_THICKNESS
        for edge in edges
    ]


def _assign_names(nodes: list[DiagramNode]) -> dict[DiagramNode, str]:
    """Return a unique DOT name for each node: its CSS class, with a suffix for a duplicate."""
    names, counts = {}, Counter[str]()
    for node in nodes:
        names[node] = node.css_class + (f"_again{counts[node.css_class]}" if counts[node.css_class] else "")
        counts[node.css_class] += 1
    return names


def _format_settings(diagram: Diagram, is_tree: bool) -> str:
    settings = format_attributes(fontname="Arial", pad=0.2, outputorder="edgesfirst")
    if diagram.is_positioned:
        settings += format_attributes(layout="nop2" if diagram.has_routes else "nop", splines="line")
    else:
        settings += format_attributes(rankdir="LR", ranksep=round(diagram.column_gap / 72, 2), nodesep=0.22)
    if is_tree:  # operands can then keep their order without crossing
        settings += format_attributes(ordering="in")
    if any(node.row for node in diagram.nodes) and not diagram.is_positioned:  # each row is a connected component
        settings += format_attributes(pack=30, packmode="array_ict1")
    return settings


def _add_ports(label: Label, input_count: int) -> str:
    """Return the HTML of `label` with a port on its left for each incoming edge, and one output port on its right."""

    def format_ports(ports: list[str]) -> str:
        pitch = min(PORT_PITCH, label.height // len(ports))
        margin = label.height - pitch * len(ports)
        top = margin // 2
        cells = [f'<td port="{port}" height="{pitch}"></td>' for port in ports]
        return format_table([f'<td height="{top}"></td>', *cells, f'<td height="{margin - top}"></td>'])

    input_ports = format_ports([f"in{index}" for index in range(input_count or 1)])
    return format_table([f"<td>{input_ports}</td>{format_cell(label)}<td>{format_ports(['out'])}</td>"])


def _format_route(edge: DiagramEdge) -> str:
    """Return the attributes that fix the edge's spline, and put its label above the end of the spline."""
    *points, tip = (f"{x:g},{-y:g}" for x, y in edge.route)
    attributes = format_attributes(pos=" ".join([f"e,{tip}"] * edge.has_arrow + points))
    if (label := edge.label_above) is None:
        return attributes
    x, y = edge.route[-2]
    return (
        f'{attributes} fontname="Arial" lp="{x - label.width / 2:g},{label.height / 2 + 2 - y:g}" label=<{label.html}>'
    )


def _format_edge_style(edge: DiagramEdge, thickness: int, has_arrow: bool) -> str:
    return format_attributes(
        class_=f"diagram-edge {edge.css_class}",
        color=edge.color,
        penwidth=thickness,
        style="dashed" if edge.is_dashed else None,
        dir="forward" if has_arrow else "none",
        arrowsize=0.8 if thickness < 3 else 0.6,
    )


def _format_edge_label(edge: DiagramEdge, thickness: int, line_id: str) -> str:
    """Return the HTML of the edge's two labels, with the middle segment of the edge between them."""
    above, below = ((label or make_spacer()).add_box(6, 2) for label in (edge.label_above, edge.label_below))
    # The port is shorter than the line, so that the segments overlap and no gap shows between them.
    port = format_table([f'<td width="2"></td><td port="p" width="{edge.label_width - 4}"></td><td width="2"></td>'])
    anchor = format_attributes(id=line_id, title=CELL_ANCHOR_TITLE)
    if edge.is_dashed:  # only a border can be dashed
        border = format_attributes(border=1, sides="B", style="dashed", color=edge.color, height=2)
        line, thickness = [f"<td{anchor}{border}></td>", f"<td>{port}</td>"], 2
    else:
        line = [f"<td{anchor}{format_attributes(height=thickness, bgcolor=edge.color)}>{port}</td>"]
    margin = MAX_THICKNESS - thickness  # keeps the total height independent of the thickness
    top = format_cell(above, height=above.height + margin // 2)
    return format_table([top, *line, format_cell(below, height=below.height + (margin + 1) // 2)])
