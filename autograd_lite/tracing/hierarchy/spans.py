"""A span is a labeled range of ops. Each source of groups proposes spans, and `overlay` nests them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto

from autograd_lite.tracing.module_calls import CallSpan


class GroupKind(StrEnum):
    """Where two spans have the same range, the kind that is listed first labels it."""

    SCOPE = auto()
    TIME_STEP = auto()
    EXAMPLE = auto()
    LAYER = auto()
    NEURON = auto()
    MODULE = auto()
    FUNCTION = auto()
    LINE = auto()
    FORMULA = auto()
    RUN = auto()
    GRAPH = auto()
    OP = auto()

    __repr__ = str.__repr__


KIND_RANKS = {kind: rank for rank, kind in enumerate(GroupKind)}


@dataclass(slots=True)
class Span:
    """The ops from index `start` up to, but not including, `stop`."""

    start: int
    stop: int
    kind: GroupKind = GroupKind.OP
    label: str = ""
    subtitle: str = ""
    ordinal: int | None = None
    call: CallSpan | None = None
    items: Sequence[Span] | None = None  # a partition of the range, or None if it has not been analyzed
    is_sequence: bool = False  # whether `items` are numbered consecutively, as the iterations of a loop are
    is_iteration: bool = False  # whether it is one or more iterations of a loop
    is_fragment: bool = False  # whether it is an arbitrary part of a range that was too long to analyze

    @property
    def op_count(self) -> int:
        return self.stop - self.start

    @property
    def is_expression(self) -> bool:
        """Whether it has no label of its own, and so may become part of a formula."""
        return self.kind in (GroupKind.OP, GroupKind.FORMULA)


def merge_spans(outer: Span, inner: Span) -> Span:
    """One span for two that have the same range."""
    primary, secondary = sorted((outer, inner), key=lambda span: KIND_RANKS[span.kind])
    label, other_label = primary.label or secondary.label, secondary.label
    if secondary.kind is GroupKind.SCOPE:
        label, other_label = f"{outer.label} / {inner.label}", ""
    elif other_label == label or secondary.kind in (GroupKind.RUN, GroupKind.GRAPH):
        other_label = ""
    return replace(
        primary,
        label=label,
        subtitle=primary.subtitle or other_label,
        ordinal=primary.ordinal or secondary.ordinal,
        call=primary.call or secondary.call,
        items=inner.items,
        is_sequence=inner.is_sequence,
        is_iteration=outer.is_iteration or inner.is_iteration,
    )


def enclose_spans(items: Sequence[Span], kind: GroupKind, label: str = "") -> Span:
    """The span that consists of the adjacent `items`."""
    return Span(items[0].start, items[-1].stop, kind, label, items=items)


def overlay(items: Sequence[Span], proposals: Iterable[Span]) -> list[Span]:
    """Replace the `items` that each proposal covers with that proposal.

    Both are in order. A proposal is ignored if it would cut an item, or overlaps an earlier proposal.
    """
    indices = {item.start: index for index, item in enumerate(items)} | {items[-1].stop: len(items)}
    result: list[Span] = []
    next_index = 0
    for span in proposals:
        first, end = indices.get(span.start, -1), indices.get(span.stop, -1)
        if next_index <= first < end:
            covered = items[first:end]
            result += items[next_index:first]
            result.append(merge_spans(span, covered[0]) if len(covered) == 1 else replace(span, items=covered))
            next_index = end
    return [*result, *items[next_index:]]
