"""Merging ops into formulas. An op joins its consumer only if its result has one use and no name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from autograd_lite.graph import Node, Trait, has_trait, is_op
from autograd_lite.ops.arithmetic import div, mul, neg
from autograd_lite.ops.indexing import select
from autograd_lite.tracing.hierarchy.op_table import OpTable
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span, enclose_spans

MAX_FORMULA_OP_COUNT = 5


def merge_trivial_ops(table: OpTable, items: Sequence[Span]) -> list[Span]:
    """Merge a transpose or a reshape into its consumer, and a scaling into its producer, or else vice versa."""

    def is_trivial(span: Span) -> bool:
        return span.is_expression and all(map(_is_trivial, table.ops[span.start : span.stop]))

    def accepts_trivial_ops(span: Span) -> bool:
        is_small_module = span.kind is GroupKind.MODULE and span.op_count == 1
        return span.is_expression or is_small_module or (span.kind is GroupKind.LAYER and span.items is not None)

    def has_trivial_operand(operand: Span, consumer: Span) -> bool:
        return is_trivial(operand) and accepts_trivial_ops(consumer) and _is_short(operand, consumer)

    def has_reshaped_operand(operand: Span, consumer: Span) -> bool:
        return has_trait(table.ops[operand.stop - 1], Trait.SHAPE_ONLY) and has_trivial_operand(operand, consumer)

    def has_trivial_consumer(operand: Span, consumer: Span) -> bool:
        return is_trivial(consumer) and accepts_trivial_ops(operand) and _is_short(operand, consumer)

    merged_items = list(items)
    for can_merge in has_reshaped_operand, has_trivial_consumer, has_trivial_operand:
        merged_items = _merge_operands(table, merged_items, can_merge)
    return merged_items


def merge_expressions(table: OpTable, items: Sequence[Span]) -> list[Span]:
    """Merge each small tree of ops into one formula."""

    def can_merge(operand: Span, consumer: Span) -> bool:
        has_no_label = all(span.is_expression and not span.label for span in (operand, consumer))
        return has_no_label and _is_short(operand, consumer)

    return _merge_operands(table, items, can_merge)


def merge_slices(table: OpTable, items: Sequence[Span]) -> list[Span]:
    """Merge adjacent slices of one tensor, such as the gates of an LSTM."""

    def get_source(item: Span) -> Node | None:
        node = table.ops[item.start]
        return node.inputs[0] if item.kind is GroupKind.OP and is_op(node, select) else None

    result: list[Span] = []
    for source, group in groupby(items, get_source):
        slices = list(group)
        result += [enclose_spans(slices, GroupKind.RUN, "slices")] if source and len(slices) > 1 else slices
    return result


def _is_short(operand: Span, consumer: Span) -> bool:
    return operand.op_count + consumer.op_count <= MAX_FORMULA_OP_COUNT


def _is_trivial(node: Node) -> bool:
    if has_trait(node, Trait.SHAPE_ONLY) or is_op(node, neg):
        return True
    factor_indices = (0, 1) if is_op(node, mul) else (1,) if is_op(node, div) else ()
    is_scaling = any(node.inputs[index] is None and not np.ndim(node.input_values[index]) for index in factor_indices)
    return is_scaling and any(operand and operand.op for operand in node.inputs)  # in w·2, the number is an input


def _merge_operands(table: OpTable, items: Sequence[Span], can_merge: Callable[[Span, Span], bool]) -> list[Span]:
    """Merge each item with the items just before it, while those are its temporary operands and `can_merge`."""
    stack: list[Span] = []
    for item in items:
        while stack and table.last_uses[item.start - 1] < item.stop and table.is_temporary(item.start - 1):
            if not can_merge(stack[-1], item):
                break
            item = _join_spans(stack.pop(), item)
        stack.append(item)
    return stack


def _join_spans(left: Span, right: Span) -> Span:
    """A layer stays a layer. Anything else becomes a formula, which keeps the label of a module in it."""
    items = [item for span in (left, right) for item in span.items or [span]]
    labeled = left if left.label or left.kind is GroupKind.LAYER else right
    kind = GroupKind.LAYER if labeled.kind is GroupKind.LAYER else GroupKind.FORMULA
    return replace(labeled, start=left.start, stop=right.stop, kind=kind, items=items)
