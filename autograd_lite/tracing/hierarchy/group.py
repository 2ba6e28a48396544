"""The tree of groups. A group's children are found when they are first read."""

import functools
import operator
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import cast

import numpy as np

from autograd_lite.graph import Array, Node
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span
from autograd_lite.tracing.hierarchy.splitter import Splitter, make_fragment
from autograd_lite.tracing.lazy_sequence import LazySequence
from autograd_lite.tracing.recording import MAX_STORED_SIZE, Edge, Recording, Vertex, VertexSet
from autograd_lite.tracing.statistics import compute_rms


def get_hierarchy(recording: Recording) -> Group:
    """The group of all the ops of `recording`.

    >>> from autograd_lite.tracing import record_pass
    >>> w, b, h = al.variable(0.5), al.variable(0.1), 0.0
    >>> for x in (1.0, 2.0, 3.0):
    ...     h = al.tanh(w * h + x + b)
    >>> [group.label for group in get_hierarchy(record_pass(h)).children]
    ['t = 1', 't = 2', 't = 3']
    """
    if recording.hierarchy_cache is None:
        splitter = Splitter(recording)
        span = splitter.add_declared_label(Span(0, recording.op_count, GroupKind.GRAPH, "graph"))
        span.kind = GroupKind.SCOPE if span.kind is GroupKind.SCOPE else GroupKind.GRAPH
        recording.hierarchy_cache = Group(recording, splitter, span, None)
    root: Group = recording.hierarchy_cache
    return root


class Group:
    """The ops `recording.op_nodes[start:stop]`. `id` is deterministic, and safe in any markup."""

    def __init__(self, recording: Recording, splitter: Splitter, span: Span, parent: Group | None) -> None:
        self.recording, self.parent, self._splitter, self._span = recording, parent, splitter, span
        self.start, self.stop, self.op_count = span.start, span.stop, span.op_count
        self.kind, self.subtitle, self.ordinal, self.call = span.kind, span.subtitle, span.ordinal, span.call
        self.is_iteration = span.is_iteration  # whether it is one or more iterations of a loop
        self.is_op = span.op_count == 1 and parent is not None
        self.id = self.last.id if self.is_op else f"g{self.start}_{self.stop}"
        self._contribution_rms: dict[Vertex, float] = {}

    def __repr__(self) -> str:
        return f"<{self.kind} {self.label!r} of ops {self.start} to {self.stop}>"

    @property
    def has_label(self) -> bool:
        """If False, `label` only names the result, and a formula describes the group better."""
        return bool(self._span.label)

    @property
    def label(self) -> str:
        """A module's path is relative to the enclosing module."""
        paths = [group.call.path for group in self.ancestors if group.call and group.kind is GroupKind.MODULE]
        label = self._span.label
        if paths and (self.call or self.kind is GroupKind.RUN):  # a run's label may have two paths
            label = re.sub(rf"(?:^|(?<= to )){re.escape(paths[-1])}\.(?!\d+(?: to |$))", "", label)
        return label or str(self.last)

    # The tree

    @cached_property
    def children(self) -> list[Group]:
        if self.is_op or not self.op_count:
            return []
        return self._make_subgroups(self._splitter.split(self._span, {group.kind for group in (*self.ancestors, self)}))

    def _make_subgroups(self, spans: Iterable[Span]) -> list[Group]:
        return [Group(self.recording, self._splitter, span, self) for span in spans]

    @cached_property
    def ancestors(self) -> list[Group]:
        """The root first."""
        return [*self.parent.ancestors, self.parent] if self.parent else []

    def walk(self) -> Iterator[Group]:
        """This group and its descendants, in preorder."""
        stack = [self]
        while stack:
            yield (group := stack.pop())
            stack += reversed(group.children)

    def __contains__(self, vertex: object) -> bool:
        """Whether one of this group's ops computed `vertex`."""
        if not (isinstance(vertex, Vertex) and vertex.op is not None and self.op_count):
            return False
        ops = self.recording.op_nodes
        return ops[self.start].sequence_number <= vertex.sequence_number <= ops[self.stop - 1].sequence_number

    def find_child(self, vertex: Vertex) -> Group | None:
        return next((child for child in self.children if vertex in child), None)

    def find_path(self, vertex: Vertex) -> list[Group]:
        """This group, and each descendant that contains `vertex`, down to its op."""
        path = [self]
        while (child := path[-1].find_child(vertex)) is not None:
            path.append(child)
        return path

    # Other partitions, whose groups are not in the tree

    def split_into_ops(self) -> list[Group]:
        return self._make_subgroups(Span(index, index + 1) for index in range(self.start, self.stop))

    def split_by_module(self, max_count: int) -> list[Group]:
        """The most deeply nested modules and scopes, and the ops between them, that number at most `max_count`."""
        spans, is_complete = self._splitter.split_by_module(self.start, self.stop, max_count)
        return self._make_subgroups(spans) if is_complete or len(spans) > len(self.children) else self.children

    def split_around(self, vertex: Vertex) -> list[Group]:
        """The ops before `vertex`, its own op, and the ops after it."""
        assert vertex.node is not None
        index = self._splitter.table.find_op_index(vertex.node)
        ranges = [(self.start, index), (index, index + 1), (index + 1, self.stop)]
        return self._make_subgroups(make_fragment(start, stop) for start, stop in ranges if start < stop)

    # Its contents

    @cached_property
    def nodes(self) -> list[Node]:
        return self.recording.op_nodes[self.start : self.stop]

    @cached_property
    def members(self) -> VertexSet:
        return VertexSet(self.recording, self.nodes)

    @property
    def last(self) -> Vertex:
        return self.recording.get_vertex(self.recording.op_nodes[self.stop - 1])

    def count_ops(self) -> list[tuple[str, int]]:
        """The name and count of each op, most frequent first."""
        return [(op.name, count) for op, count in Counter(map(attrgetter("op"), self.nodes)).most_common()]

    # Its boundary

    @cached_property
    def inputs(self) -> VertexSet:
        """The vertices outside it that it uses, oldest first, except `data`."""
        return VertexSet(self.recording, self._splitter.table.find_inputs(self.start, self.stop))

    @cached_property
    def data(self) -> list[Vertex]:
        """The arrays with no node that it uses, in order of first use."""
        if not self.recording.names.data:
            return []
        operands = (
            self.recording.get_operand(node, input_index)
            for node in self.nodes
            if None in node.inputs
            for input_index, input_node in enumerate(node.inputs)
            if input_node is None
        )
        return list(dict.fromkeys(filter(None, operands)))

    @cached_property
    def outputs(self) -> VertexSet:
        """Its vertices that are used outside it, and the root."""
        return VertexSet(self.recording, self._splitter.table.find_outputs(self.start, self.stop))

    @cached_property
    def parameters(self) -> list[Vertex]:
        nodes = self.inputs.sorted_nodes
        return [self.recording.get_vertex(node) for node in nodes if node.op is None and node.requires_grad]

    # Its part of the backward pass

    @cached_property
    def edge_indices(self) -> range:
        """The indices in `recording.edges` of the edges into its ops. The backward loop visits the newest op first."""
        if not self.op_count:
            return range(0)
        ops, nodes = self.recording.op_nodes, self.recording.backward_pass.nodes

        def get_order(node: Node) -> int:
            return -node.sequence_number

        first = bisect_left(nodes, get_order(ops[self.stop - 1]), key=get_order)
        return range(first, bisect_right(nodes, get_order(ops[self.start]), first, key=get_order))

    def _find_use_indices(self, vertex: Vertex) -> list[int]:
        indices, edge_indices = vertex.use_indices, self.edge_indices
        return indices[bisect_left(indices, edge_indices.start) : bisect_left(indices, edge_indices.stop)]

    def find_uses(self, vertex: Vertex) -> Sequence[Edge]:
        """The edges along which this group passes a gradient to `vertex`, in the order of the backward loop."""
        return LazySequence(self._find_use_indices(vertex), self.recording.get_edge_at)

    def find_first_use(self, vertex: Vertex) -> Edge:
        """The oldest edge from one of `inputs`: of those that carry a gradient, if there are any."""
        if uses := self.find_uses(vertex):
            return uses[-1]
        node = next(node for node in self.nodes if vertex.node in node.inputs)
        return self.recording.get_edge(node, list(node.inputs).index(vertex.node))

    @np.errstate(all="ignore")
    def get_contribution(self, vertex: Vertex) -> Array | None:
        """What this group adds to the gradient of `vertex`, or None if it passes no gradient to it."""
        indices = self._find_use_indices(vertex)
        if len(indices) in (0, vertex.use_count):
            return vertex.gradient if indices else None
        if vertex.value.size <= MAX_STORED_SIZE:  # this creates no edges, of which there may be a million
            contributions = map(cast(list[Array], self.recording.backward_pass.contributions).__getitem__, indices)
            return functools.reduce(operator.add, contributions)
        return functools.reduce(operator.add, (edge.contribution for edge in self.find_uses(vertex)))

    def compute_contribution_rms(self, vertex: Vertex) -> float:
        """The RMS of `get_contribution`. It is cached, unlike the array, which may be large."""
        if vertex not in self._contribution_rms:
            contribution = self.get_contribution(vertex)
            self._contribution_rms[vertex] = 0 if contribution is None else compute_rms(contribution)
        return self._contribution_rms[vertex]
