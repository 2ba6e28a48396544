"""Finding the largest paths without enumerating them, since there may be 2³⁰⁰.

The k largest paths to an element extend the k largest paths to its inputs. So one forward sweep, which keeps k paths
at each element, finds them.
"""

import math
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node
from autograd_lite.tracing.forward_mode import EdgeJvp, compute_local_derivative, is_differentiable_edge
from autograd_lite.tracing.recording import Vertex, unravel_index

# The budget is in array elements, not seconds, so that the result is the same on any machine.
SEARCH_BUDGET = 1_000_000_000
CALL_COST = 10_000  # of following one element along one edge, in addition to the size of the edge's arrays
MAX_LINK_COUNT = 2_000_000  # from the elements of an op's inputs to the elements of its output


class PartialPath(NamedTuple):
    """A path from the start to one element of `node`, as a linked list. Paths share their prefixes."""

    value: float
    node: Node
    flat_index: int
    input_index: int = 0  # of the last edge
    local_derivative: float = 1.0  # of the last edge
    previous: PartialPath | None = None


class TopPaths(NamedTuple):
    """The number of paths to one element, and the largest of them."""

    path_count: int
    paths: list[PartialPath]


class Column(NamedTuple):
    """The paths to one element of an input, and the nonzero part of that element's column of the Jacobian."""

    input_index: int
    top_paths: TopPaths
    flat_indices: Array
    derivatives: Array


class PathSearch:
    """A beam search from element `index` of `wrt` to the output. `result` has up to `max_path_count` paths."""

    def __init__(self, wrt: Vertex, index: tuple[int, ...], max_path_count: int) -> None:
        recording = wrt.recording
        start, *nodes = recording.find_path_vertices(wrt).sorted_nodes
        array_nodes = (node for node in nodes if node.output_value.ndim)
        cost = sum(CALL_COST + node.output_value.size + sum(map(np.size, node.input_values)) for node in array_nodes)
        self._beam_width = max(2, SEARCH_BUDGET // (cost or 1))  # elements of each array
        self._max_path_count = max_path_count
        self._ignore_nan = wrt.gradient is None or math.isfinite(wrt.gradient[index])
        # Between scalars every edge is a path. In an array, a derivative of 0 looks the same as no dependency.
        self.includes_zeros = wrt.value.size == 1 and all(node.output_value.size == 1 for node in nodes)
        self.is_exhaustive = True

        flat_index = int(np.ravel_multi_index(index, wrt.shape)) if index else 0
        self._top_paths: dict[Node | None, dict[int, TopPaths]] = {}  # by node and flat index
        self._top_paths[start] = {flat_index: TopPaths(1, [PartialPath(1.0, start, flat_index)])}
        for node in nodes:
            self._visit_node(node, recording.gradients[node])
        self.result = self._top_paths.get(recording.root, {}).get(0, TopPaths(0, []))

    def _visit_node(self, node: Node, gradient: Array) -> None:
        links: dict[int, list[tuple[int, float, TopPaths]]] = {}  # by flat index of the output
        columns = []
        for input_index, input_node in enumerate(node.inputs):
            if not (self._top_paths.get(input_node) and is_differentiable_edge(node, input_index)):
                continue
            if node.output_value.size == 1 == node.input_values[input_index].size:
                if (derivative := compute_local_derivative(node, input_index)) or self.includes_zeros:
                    links.setdefault(0, []).append((input_index, derivative, self._top_paths[input_node][0]))
                continue
            jvp, shape = EdgeJvp(node, input_index), node.input_values[input_index].shape
            for flat_index, top_paths in self._top_paths[input_node].items():
                column = jvp.compute_column(unravel_index(flat_index, shape), self._ignore_nan)
                columns.append(Column(input_index, top_paths, *column))

        if columns:
            is_in_beam = self._select_beam(columns, gradient)
            for input_index, top_paths, flat_indices, derivatives in columns:
                mask = is_in_beam[flat_indices]
                for flat_index, derivative in zip(flat_indices[mask].tolist(), derivatives[mask].tolist(), strict=True):
                    links.setdefault(flat_index, []).append((input_index, float(derivative), top_paths))
        self._top_paths[node] = {index: self._extend_paths(node, index, links[index]) for index in links}

    @np.errstate(all="ignore")
    def _select_beam(self, columns: list[Column], gradient: Array) -> Array:
        """A mask of the elements to follow: all if they are few, else those whose best path adds most to the total."""
        best_values = np.full(gradient.size, -1.0)
        for _, top_paths, flat_indices, derivatives in columns:
            values = np.nan_to_num(np.abs(top_paths.paths[0].value * derivatives), nan=np.inf)
            best_values[flat_indices] = np.fmax(best_values[flat_indices], values)
        is_in_beam = best_values >= 0
        element_count, link_count = int(is_in_beam.sum()), sum(len(column.flat_indices) for column in columns)
        width = min(self._beam_width, max(2, MAX_LINK_COUNT * element_count // (link_count or 1)))
        if element_count > width:
            self.is_exhaustive = False
            scores = np.where(is_in_beam, np.nan_to_num(best_values * np.abs(np.ravel(gradient))), -1)
            is_in_beam[np.argpartition(-scores, width)[width:]] = False
        return is_in_beam

    def _extend_paths(self, node: Node, flat_index: int, links: list[tuple[int, float, TopPaths]]) -> TopPaths:
        """Extend the paths in `links`, each an (input index, local derivative, paths to an input element)."""
        path_count, limit = sum(top_paths.path_count for _, _, top_paths in links), self._max_path_count
        links.sort(key=lambda link: link[0])  # so that ties are listed in input order
        if len(links) > limit:
            links = sorted(links, key=lambda link: _rank_value(link[1] * link[2].paths[0].value))[:limit]
        paths = [
            PartialPath(derivative * path.value, node, flat_index, input_index, derivative, path)
            for input_index, derivative, top_paths in links
            for path in top_paths.paths
        ]
        if len(links) > 1:
            paths = sorted(paths, key=lambda path: _rank_value(path.value))[:limit]
        return TopPaths(path_count, paths)


def _rank_value(value: float) -> float:
    """The sort key for largest magnitude first. A NaN precedes all, since it is what the user is looking for."""
    return -math.inf if math.isnan(value) else -abs(value)
