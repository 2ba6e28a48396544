"""The spans that the program declares: named scopes, calls of modules and, under `watch`, functions and lines."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from autograd_lite.graph import Node
from autograd_lite.graph.node import NO_METADATA
from autograd_lite.notation.escaping import escape_control_characters
from autograd_lite.tracing.hierarchy.op_table import OpTable
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span, merge_spans
from autograd_lite.tracing.module_calls import CallSpan
from autograd_lite.tracing.scopes import Scope

MAX_LABEL_LENGTH = 60


class SpanIndex:
    """Spans that may be nested, searchable by range. Those with the same range are merged, the first as the outer."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_range: dict[tuple[int, int], Span] = {}
        for span in spans:
            outer = self.find_exact(span.start, span.stop)
            self._by_range[span.start, span.stop] = span if outer is None else merge_spans(outer, span)
        self._spans = sorted(self._by_range.values(), key=lambda span: (span.start, -span.stop))

    def find_exact(self, start: int, stop: int) -> Span | None:
        return self._by_range.get((start, stop))

    def find_outermost(self, start: int, stop: int) -> list[Span]:
        """The largest disjoint spans inside a range, other than the range itself."""
        spans, result = self._spans, []
        index = bisect_left(spans, start, key=attrgetter("start"))
        while index < len(spans) and (span := spans[index]).start < stop:
            index += 1
            if span.stop <= stop and span.op_count < stop - start:
                result.append(span)
                index = bisect_left(spans, span.stop, index, key=attrgetter("start"))
        return result


def index_declared_spans(table: OpTable, calls: Sequence[CallSpan]) -> tuple[SpanIndex, SpanIndex]:
    """The scopes, modules and functions, which are always groups, and the lines, which are groups where that helps."""
    scopes, watched = [], []
    if any(node.metadata is not NO_METADATA for node in table.ops):
        scopes = _find_scope_spans((node.metadata.scope for node in table.ops), GroupKind.SCOPE)
        watched = _find_scope_spans(map(_get_line_scope, table.ops), GroupKind.FUNCTION)
    # A function or a line of one op says less than that op's own formula.
    functions = [span for span in watched if span.kind is GroupKind.FUNCTION and span.op_count > 1]
    lines = [span for span in watched if span.kind is GroupKind.LINE and span.op_count > 1]
    return SpanIndex([*scopes, *_iterate_module_spans(table, calls), *functions]), SpanIndex(lines)


def _get_line_scope(node: Node) -> Scope | None:
    location = node.metadata.source_location
    return location.scope if location else None


def _iterate_module_spans(table: OpTable, calls: Sequence[CallSpan]) -> Iterator[Span]:
    starts = table.sequence_numbers.searchsorted([call.first for call in calls]).tolist()
    stops = table.sequence_numbers.searchsorted([call.last for call in calls], "right").tolist()
    innermost_calls = dict(zip(zip(starts, stops, strict=True), calls, strict=True))  # of those with one range
    for (start, stop), call in innermost_calls.items():
        if start < stop:
            subtitle = "" if call.path == call.class_name else call.class_name
            yield Span(start, stop, GroupKind.MODULE, _format_label(call.path), _format_label(subtitle), call=call)


def _find_scope_spans(innermost_scopes: Iterable[Scope | None], kind: GroupKind) -> list[Span]:
    """A span for each run of ops in one scope, outer scopes first. `innermost_scopes` has an item for each op."""
    spans: list[Span] = []
    open_spans: dict[Scope, Span] = {}  # a stack
    index = 0
    for scope, run in groupby(innermost_scopes):
        entered_scopes = []
        while scope is not None and scope not in open_spans:
            entered_scopes.append(scope)
            scope = scope.parent
        while open_spans and next(reversed(open_spans)) is not scope:
            open_spans.popitem()[1].stop = index
        for entered in reversed(entered_scopes):
            span = Span(index, index, kind, _format_label(entered.name))
            if entered.line_number:
                span.kind, span.label, span.subtitle = GroupKind.LINE, f"line {entered.line_number}", span.label
            open_spans[entered] = span
            spans.append(span)
        index += len(list(run))
    for span in open_spans.values():
        span.stop = index
    return spans


def _format_label(text: str) -> str:
    text = escape_control_characters(text[: MAX_LABEL_LENGTH + 1])
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"
