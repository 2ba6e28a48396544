"""Choosing the children of one group. Declared spans come first, then loops, layers, formulas and neutral runs."""

from collections.abc import Collection, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

import numpy as np

from autograd_lite.tracing.hierarchy import runs
from autograd_lite.tracing.hierarchy.declared import index_declared_spans
from autograd_lite.tracing.hierarchy.layers import group_layers, is_searched
from autograd_lite.tracing.hierarchy.loops import find_loops
from autograd_lite.tracing.hierarchy.merging import merge_expressions, merge_slices, merge_trivial_ops
from autograd_lite.tracing.hierarchy.op_table import OpTable, make_indices
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span, enclose_spans, merge_spans, overlay
from autograd_lite.tracing.recording import Recording

MAX_CHILD_COUNT = 8
MAX_RUN_COUNT = 6  # of a level that is split into runs
MAX_ANALYZED_OP_COUNT = 60_000  # among which layers and formulas are sought
MAX_FLAT_ARRAY_SIZE = 16  # elements in any input of a graph that stays flat
MAX_ALWAYS_FLAT_OP_COUNT = 3


class Splitter:
    def __init__(self, recording: Recording) -> None:
        self.table = OpTable(recording)
        self._declared, self._lines = index_declared_spans(self.table, recording.calls)

    def add_declared_label(self, span: Span) -> Span:
        """`span`, merged with the scope, module or function that has the same range."""
        declared = self._declared.find_exact(span.start, span.stop)
        return span if declared is None else merge_spans(declared, span)

    def split(self, span: Span, enclosing_kinds: Collection[GroupKind]) -> list[Span]:
        """At most MAX_CHILD_COUNT spans that partition `span`. `enclosing_kinds` includes its own."""
        items = self._analyze(span, enclosing_kinds) if span.items is None else span.items
        is_sequence = span.is_sequence
        while len(items) == 1 and (inner := items[0]).items is not None:  # a level with one child is skipped
            items, is_sequence = inner.items, inner.is_sequence
        if not is_sequence and len(items) > MAX_CHILD_COUNT:
            items = overlay(items, runs.find_sequences(items))
            if len(items) == 1 and items[0].items is not None:
                items, is_sequence = items[0].items, True
        if is_sequence:
            return self._split_sequence(items, MAX_RUN_COUNT)
        if any(item.is_sequence for item in items):
            items = self._expand_sequences(items)
        if len(items) > MAX_CHILD_COUNT:
            items = self._merge_lines(items, may_cover_groups=True)
        for merge in merge_expressions, merge_slices:
            if len(items) > MAX_CHILD_COUNT and len(merged_items := merge(self.table, items)) > 1:
                items = merged_items
        if len(items) > MAX_CHILD_COUNT:
            boundaries = make_indices([*map(attrgetter("start"), items), span.stop])
            cuts = runs.choose_cuts(self.table, boundaries, MAX_RUN_COUNT)
            return [runs.make_run(self.table, items[first:end]) for first, end in pairwise(cuts)]
        return list(items)

    def split_by_module(self, start: int, stop: int, max_count: int) -> tuple[list[Span], bool]:
        """Open modules one depth at a time while at most `max_count` spans result. Also return whether all are open."""
        items = [self.add_declared_label(Span(start, stop, GroupKind.GRAPH))]
        result: list[Span] = []
        while True:
            # A module or a scope with none inside it stays closed.
            contents = [self._declared.find_outermost(item.start, item.stop) for item in items]
            for item, inner_spans in zip(items, contents, strict=True):
                if not inner_spans and item.kind not in (GroupKind.GRAPH, GroupKind.FUNCTION):
                    inner_spans.append(item)
            if stop - start - sum(span.op_count - 1 for spans in contents for span in spans) > max_count:
                return result, False
            result = [span for item, spans in zip(items, contents, strict=True) for span in _fill_gaps(item, spans)]
            if result == items:
                return result, True
            items = result

    def _split_sequence(self, items: Sequence[Span], max_count: int) -> list[Span]:
        spans = runs.split_evenly(items, max_count)
        return [self.add_declared_label(span) if span.is_iteration and not span.is_sequence else span for span in spans]

    def _analyze(self, span: Span, enclosing_kinds: Collection[GroupKind]) -> list[Span]:
        """Partition `span` by every source that does not depend on the length of the level."""
        declared = self._declared.find_outermost(span.start, span.stop)
        if self._is_flat(span):
            return _fill_gaps(span, [])
        if span.kind in (GroupKind.GRAPH, GroupKind.EXAMPLE):
            declared = self._open_model(span, declared)
        spans = declared
        if not span.is_fragment:
            spans = _add_loops(declared, find_loops(self.table, span.start, span.stop, enclosing_kinds))
        if span.op_count - sum(inner.op_count for inner in spans if not is_searched(inner)) > MAX_ANALYZED_OP_COUNT:
            return self._make_fragments(span, spans)
        items = _fill_gaps(span, spans)
        if not span.is_fragment:
            items = group_layers(self.table, items)
        while len(items) == 1 and items[0].items is not None and not items[0].is_sequence:
            items = list(items[0].items)
        merged_items = merge_trivial_ops(self.table, self._merge_lines(items, may_cover_groups=False))
        return merged_items if len(merged_items) > 1 else items

    def _is_flat(self, span: Span) -> bool:
        """Whether a few ops on small arrays are clearer one by one. A named scope is always shown."""
        if span.op_count > MAX_CHILD_COUNT or span.kind is not GroupKind.GRAPH:
            return False
        nodes = self.table.ops[span.start : span.stop]
        if any(node.metadata.scope for node in nodes):
            return False
        sizes = (np.size(value) for node in nodes for value in node.input_values)
        return span.op_count <= MAX_ALWAYS_FLAT_OP_COUNT or max(sizes) <= MAX_FLAT_ARRAY_SIZE

    def _open_model(self, span: Span, declared: list[Span]) -> list[Span]:
        """Replace the one call of a model with its contents. A level of only "model" and "loss" would show nothing."""
        if not declared or declared[0].kind is GroupKind.SCOPE or 2 * declared[0].op_count <= span.op_count:
            return declared
        model, *others = declared
        edge_slices = (self.table.get_edge_slice(other.start, other.stop) for other in others)
        if any(self.table.is_parameter[self.table.sources[edges]].any() for edges in edge_slices):
            return declared
        return [*self._declared.find_outermost(model.start, model.stop), *others]

    def _merge_lines(self, items: Sequence[Span], may_cover_groups: bool) -> list[Span]:
        lines = self._lines.find_outermost(items[0].start, items[-1].stop)
        if not lines:
            return list(items)
        ops = {item.start for item in items if item.kind is GroupKind.OP}
        lines = [line for line in lines if may_cover_groups or ops.issuperset(range(line.start, line.stop))]
        return overlay(items, lines)

    def _expand_sequences(self, items: Sequence[Span]) -> list[Span]:
        """Replace each sequence with its items or a few runs of them, and shorten what lies around it."""
        items = merge_expressions(self.table, items)
        lengths = [len(item.items or ()) for item in items if item.is_sequence]
        if len(items) - len(lengths) + min(sum(lengths), MAX_RUN_COUNT) >= MAX_CHILD_COUNT:
            stretches = [
                list(stretch) for _, stretch in groupby(items, lambda item: item.is_sequence and item.start + 1)
            ]
            items = list(map(self._merge_stretch, stretches))
        max_count = min(MAX_CHILD_COUNT - len(items) + 1, MAX_RUN_COUNT)
        if len(lengths) > 1:  # as in stacked recurrent layers, which are clearest side by side
            max_count = 1
        return [
            span
            for item in items
            for span in (self._split_sequence(item.items or (), max(max_count, 1)) if item.is_sequence else [item])
        ]

    def _merge_stretch(self, items: Sequence[Span]) -> Span:
        """One span for the items between loops: a formula if they are one expression, as a sum of losses is."""
        start, stop = items[0].start, items[-1].stop
        is_expression = len(items) > 1 and all(item.is_expression for item in items)
        is_tree = is_expression and all(map(self.table.is_temporary, range(start, stop - 1)))
        if is_tree and len(self.table.find_outputs(start, stop)) == 1:
            return enclose_spans(items, GroupKind.FORMULA)
        return runs.make_run(self.table, items)

    def _make_fragments(self, span: Span, spans: Sequence[Span]) -> list[Span]:
        """Cut a long range into neutral runs, without cutting any of `spans`."""
        is_boundary = np.ones(span.op_count + 1, bool)
        for inner in spans:
            is_boundary[inner.start - span.start + 1 : inner.stop - span.start] = False
        boundaries = span.start + np.flatnonzero(is_boundary)
        cuts = boundaries[runs.choose_cuts(self.table, boundaries, MAX_RUN_COUNT)].tolist()
        spans_by_range = {(inner.start, inner.stop): inner for inner in spans}
        return [spans_by_range.get((start, stop)) or make_fragment(start, stop) for start, stop in pairwise(cuts)]


def make_fragment(start: int, stop: int) -> Span:
    """A span for an arbitrary range of ops."""
    if stop - start == 1:
        return Span(start, stop)
    return Span(start, stop, GroupKind.RUN, runs.format_op_range(start, stop), is_fragment=True)


def _add_loops(declared: list[Span], loops: Sequence[Span]) -> list[Span]:
    """The outermost of `declared` and `loops`, in order. A loop is ignored if an iteration would cut another span."""
    spans = declared
    for loop in loops:
        assert loop.items is not None
        overlapping = [span for span in spans if span.start < loop.stop and loop.start < span.stop]
        if overlapping:
            boundaries = make_indices([*map(attrgetter("start"), loop.items), loop.stop])
            first_inner = boundaries.searchsorted([span.start for span in overlapping], "right")
            is_cut = first_inner != boundaries.searchsorted([span.stop for span in overlapping])
            if is_cut.any() or any(span.is_sequence for span in overlapping):
                continue
        spans = [*(s for s in spans if s.stop <= loop.start), loop, *(s for s in spans if s.start >= loop.stop)]
    return spans


def _fill_gaps(span: Span, inner_spans: Sequence[Span]) -> list[Span]:
    """`inner_spans`, and a span for each other op of `span`."""
    items: list[Span] = []
    position = span.start
    for inner in [*inner_spans, Span(span.stop, span.stop)]:
        items += [*(Span(index, index + 1) for index in range(position, inner.start)), inner]
        position = inner.stop
    return items[:-1]
