"""Splitting a long sequence of spans into a few runs, so that the depth of the tree is logarithmic."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from autograd_lite.tracing.hierarchy.merging import MAX_FORMULA_OP_COUNT
from autograd_lite.tracing.hierarchy.op_table import Indices, OpTable
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span, enclose_spans
from autograd_lite.tracing.lazy_sequence import LazySequence

MIN_SEQUENCE_LENGTH = 6
PLURAL_LABELS = {
    GroupKind.TIME_STEP: "t =", GroupKind.EXAMPLE: "examples", GroupKind.RUN: "iterations",
    GroupKind.LAYER: "layers", GroupKind.NEURON: "neurons",
}  # fmt: skip


def make_run(table: OpTable, items: Sequence[Span]) -> Span:
    """One span for adjacent `items`. If it is short or has a module, its label names both ends: "linear2 to add"."""
    first, last = items[0], items[-1]
    if len(items) == 1:
        return first
    first_name, last_name = (_get_name(table, span) for span in (first, last))
    is_declared = any(span.call or span.kind is GroupKind.SCOPE for span in items)
    is_named = (is_declared or last.stop - first.start <= MAX_FORMULA_OP_COUNT) and first_name != last_name
    if is_named and GroupKind.RUN not in (first.kind, last.kind):
        return enclose_spans(items, GroupKind.RUN, f"{first_name} to {last_name}")
    return enclose_spans(items, GroupKind.RUN, format_op_range(first.start, last.stop))


def _get_name(table: OpTable, span: Span) -> str:
    """The label of `span`, or else the name of its last op."""
    op = table.ops[span.stop - 1].op
    assert op is not None
    return span.label or op.name


def _make_sequence(items: Sequence[Span]) -> Span:
    """One span for consecutively numbered `items`, with a label that states their range."""
    first, last = items[0], items[-1]
    if len(items) == 1:
        return first
    span = enclose_spans(items, GroupKind.RUN, f"{PLURAL_LABELS[first.kind]} {first.ordinal:,} to {last.ordinal:,}")
    span.is_sequence, span.is_iteration = True, first.is_iteration
    return span


def format_op_range(start: int, stop: int) -> str:
    """Ops count from 1, as forward steps do."""
    return f"operations {start + 1:,} to {stop:,}"


def find_sequences(items: Sequence[Span]) -> Iterator[Span]:
    """A span for each long stretch of consecutive neurons or layers."""

    def get_key(entry: tuple[int, Span]) -> tuple[GroupKind, int] | None:
        index, item = entry
        is_numbered = item.kind in (GroupKind.LAYER, GroupKind.NEURON)
        return (item.kind, item.ordinal - index) if item.ordinal and is_numbered else None

    for key, entries in itertools.groupby(enumerate(items), get_key):
        if len(stretch := [item for _, item in entries]) >= MIN_SEQUENCE_LENGTH and key:
            yield _make_sequence(stretch)


def split_evenly(items: Sequence[Span], max_count: int) -> list[Span]:
    """Split a numbered sequence into at most `max_count` runs, whose length is a round number."""
    lengths = (digit * 10**exponent for exponent in itertools.count() for digit in (1, 2, 5))
    length = next(length for length in lengths if length * max_count >= len(items))
    indices = range(len(items))
    return [_make_sequence(LazySequence(indices[i : i + length], items.__getitem__)) for i in indices[::length]]


def choose_cuts(table: OpTable, boundaries: Indices, run_count: int) -> list[int]:
    """Indices into `boundaries`, with both ends, that give `run_count` runs of similar size and cut few edges."""
    cuts = [0, len(boundaries) - 1]
    while len(cuts) <= run_count:
        divisible_runs = [(first, last) for first, last in itertools.pairwise(cuts) if last - first > 1]
        first, last = max(divisible_runs, key=lambda run: boundaries[run[1]] - boundaries[run[0]])
        candidates, length = boundaries[first + 1 : last], boundaries[last] - boundaries[first]
        imbalances = np.abs(2 * candidates - boundaries[first] - boundaries[last]) / length
        # Within the middle half the narrowest cut wins, and balance only breaks ties.
        costs = np.where(imbalances <= 0.5, table.cut_widths[candidates], len(table.ops)) + imbalances
        cuts = sorted([*cuts, first + 1 + int(np.argmin(costs))])
    return cuts
