"""A tree as a Graphviz picture: each node's split, impurity and class distribution."""

import graphviz
import numpy as np

import autograd_lite as al
from autograd_lite_models.trees.explain import LabeledTree
from autograd_lite_models.trees.tree import LEAF, Tree
from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.explanation import PreciseFloat, format_value
from autograd_lite_models.utils.validation import check_number

DEFAULT_MAX_NODES, MAX_NODES, MAX_PATH_LENGTH = 23, 511, 30
MAX_LISTED_ROWS = 5  # classes or features in one node label
FONT = {"fontname": "Arial", "fontsize": "11"}
TEXT_COLOR, SECONDARY_COLOR, PATH_COLOR, HEADER_COLOR = "#1f2933", "#66717e", "#c2410c", "#f1f3f5"
CLASS_COLORS = "#8ec5ec #f5c26b #86d3b4 #e3a9cb #f0e67a #b7aee8 #f2a488 #b9d97c #9fdde3 #cdbba4".split()  # noqa: SIM905


def draw_tree(labeled: LabeledTree, x: Array | None, max_depth: int | None, gains: bool) -> al.Picture:
    tree = labeled.tree
    path = [] if x is None else tree.find_decision_path(x)
    expanded = _select_expanded_nodes(tree, max_depth, path)
    graph = graphviz.Digraph(
        graph_attr={**FONT, "nodesep": "0.2", "ranksep": "0.35", "pad": "0.15"},
        node_attr={**FONT, "fontcolor": TEXT_COLOR, "shape": "plain"},
        edge_attr={**FONT, "arrowsize": "0.6"},
    )
    graph.attr(ordering="out")
    descendant_counts = _count_descendants(tree)
    for node in [0, *(child for parent in expanded for child in tree.children_left[parent] + np.arange(2))]:
        hidden_count = 0 if node in expanded else descendant_counts[node]
        graph.node(f"n{node}", _format_node_label(labeled, node, x if node in path else None, gains, hidden_count))
    for parent in expanded:
        for child, answer in enumerate(["yes", "no"], start=tree.children_left[parent]):
            style = {"color": SECONDARY_COLOR, "fontcolor": SECONDARY_COLOR, "label": f"  {answer} "}
            if x is not None and child in path:
                value = PreciseFloat(x[tree.feature[parent]], tree.threshold[parent])
                label = f"   {answer}: it is {_format_number(value)} "
                style = {"color": PATH_COLOR, "fontcolor": PATH_COLOR, "label": label, "penwidth": "2.5"}
            graph.edge(f"n{parent}", f"n{child}", **style)
    if (visible_count := 1 + 2 * len(expanded)) < tree.node_count:
        graph.attr(label=f"Showing {visible_count} of {tree.node_count:,} nodes. The tree is {tree.max_depth:,} deep.")
    return al.Picture(graph.source)


def _select_expanded_nodes(tree: Tree, max_depth: int | None, path: list[int]) -> list[int]:
    """The nodes whose children are drawn: all complete levels within the node limit, and those on `path`."""
    if max_depth is not None:
        check_number("max_depth", max_depth, 0, integer=True)
    max_nodes = DEFAULT_MAX_NODES if max_depth is None else MAX_NODES
    depth = tree.max_depth if tree.node_count <= max_nodes else tree.depth[max_nodes] - 1
    splits = tree.splits
    levels = splits[tree.depth[splits] < (depth if max_depth is None else min(depth, max_depth))]
    return sorted({*levels.tolist(), *path[:-1][:MAX_PATH_LENGTH]})


def _count_descendants(tree: Tree) -> Array:
    descendant_counts = np.zeros(tree.node_count, dtype=np.intp)
    for nodes in reversed(tree.group_splits_by_level()):
        left = tree.children_left[nodes]
        descendant_counts[nodes] = 2 + descendant_counts[left] + descendant_counts[left + 1]
    return descendant_counts


def _format_number(value: float | None) -> str:
    return format_value(value).replace("-", "−")


def _format_row(text: str, color: str = "white") -> str:
    return f'<TR><TD BGCOLOR="{color}">{text}</TD></TR>'


def _format_table(rows: str) -> str:
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{rows}</TABLE>'


def _format_node_label(labeled: LabeledTree, node: int, x: Array | None, gains: bool, hidden_count: int) -> str:
    """`x` is the row whose decision path includes this node, or None."""
    tree, is_on_path = labeled.tree, x is not None
    summary = f"{labeled.impurity_name} {_format_number(tree.impurity[node])}"
    prediction = al.escape_label(labeled.format_prediction(node))
    if tree.feature[node] == LEAF:
        color = CLASS_COLORS[tree.value[node].argmax() % len(CLASS_COLORS)]
        rows = [_format_row(f"<B>{prediction or ' '}</B>", color)]
    else:
        feature = al.escape_label(labeled.feature_names[tree.feature[node]])
        threshold = PreciseFloat(tree.threshold[node], None if x is None else x[tree.feature[node]])
        rows = [_format_row(f"<B>{feature} ≤ {_format_number(threshold)}</B>", HEADER_COLOR)]
        summary += f" · gain {_format_number(tree.gain[node])}"
    rows.append(_format_row(f'<FONT COLOR="{SECONDARY_COLOR}">node {node} · {labeled.format_size(node)}</FONT>'))
    rows.append(_format_row(f" {summary} "))
    if labeled.class_names is not None:
        bars = _format_class_bars(labeled.class_names, tree.value[node], tree.weighted_n_node_samples[node])
        rows.append(_format_row(bars))
    elif tree.feature[node] != LEAF:
        rows.append(_format_row(f"mean {prediction}"))
    if gains and labeled.list_candidates(node):
        rows.append(_format_row(_format_candidates(labeled, node), HEADER_COLOR))
    if hidden_count:
        rows.append(_format_row(f"<I>{hidden_count:,} more nodes below</I>"))
    border = f'BORDER="{3 if is_on_path else 1}" COLOR="{PATH_COLOR if is_on_path else SECONDARY_COLOR}"'
    return f'<<TABLE {border} CELLBORDER="0" CELLSPACING="0" CELLPADDING="3">{"".join(rows)}</TABLE>>'


def _format_class_bars(names: list[str], proportions: Array, weight: float) -> str:
    """The name, a bar and the weighted count of each of a node's largest classes."""
    present = np.flatnonzero(proportions)
    listed = np.sort(present[np.argsort(-proportions[present], kind="stable")[:MAX_LISTED_ROWS]])
    rows = ""
    for k in listed:
        size = f'WIDTH="{max(2, round(50 * proportions[k]))}" HEIGHT="10" FIXEDSIZE="TRUE"'
        cell = f'<TR><TD {size} BGCOLOR="{CLASS_COLORS[k % len(CLASS_COLORS)]}"></TD></TR>'
        bar = f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="0" ALIGN="LEFT" {size}>{cell}</TABLE>'
        rows += (
            f'<TR><TD ALIGN="RIGHT">{al.escape_label(names[k])}</TD><TD ALIGN="LEFT">{bar}</TD>'
            f'<TD ALIGN="RIGHT">{_format_number(proportions[k] * weight)}</TD></TR>'
        )
    return _format_table(rows + _format_omitted_count(len(present) - len(listed)))


def _format_candidates(labeled: LabeledTree, node: int) -> str:
    candidates = [candidate for candidate in labeled.list_candidates(node) if candidate[2] is not None]
    rows = "".join(
        f'<TR><TD ALIGN="LEFT">{al.escape_label(name)} ≤ {_format_number(threshold)}</TD>'
        f'<TD ALIGN="RIGHT">   {_format_number(gain)}</TD></TR>'
        for name, threshold, gain in candidates[:MAX_LISTED_ROWS]
    )
    heading = '<TR><TD ALIGN="LEFT"><I>tried</I></TD><TD ALIGN="RIGHT"><I>gain</I></TD></TR>'
    return _format_table(heading + rows + _format_omitted_count(len(candidates) - MAX_LISTED_ROWS))


def _format_omitted_count(count: int) -> str:
    return f'<TR><TD COLSPAN="2"><FONT COLOR="{SECONDARY_COLOR}">and {count} more</FONT></TD></TR>' if count > 0 else ""
