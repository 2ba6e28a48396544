"""Whether the iterations of a loop are time steps: each reads a new input, and they do not read those in reverse."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node
from autograd_lite.tracing.hierarchy.op_table import Indices

MAX_COMPARED_ITERATION_COUNT = 8

type Position = tuple[int, ...]  # orders the elements of one sequence. Empty if their order is unknown


class Operand(NamedTuple):
    """A tensor or a constant that an iteration reads from outside its loop."""

    key: Hashable
    consumer: Hashable  # equal for the corresponding operands of other iterations
    position: Position


def has_time_order(ops: Sequence[Node], boundaries: Indices) -> bool:
    """Whether iteration n may be labelled t = n. `boundaries` are indices in `ops`."""
    start, stop = int(boundaries[0]), int(boundaries[-1])
    # The forward direction of a bidirectional network gives the order of inputs that are separate arrays.
    earlier_ops = ops[max(start - 2 * (stop - start), 0) : start]
    earlier_reads = {id(value): node.sequence_number for node in reversed(earlier_ops) for value in node.input_values}
    iterations = [
        list(_iterate_operands(ops[first:end], ops[start].sequence_number, earlier_reads))
        for first, end in pairwise(boundaries[: MAX_COMPARED_ITERATION_COUNT + 1].tolist())
    ]
    is_descending = []
    for previous, current in pairwise(iterations):
        if (new := next(_subtract_operands(current, previous), None)) is not None:
            old = (operand for operand in _subtract_operands(previous, current) if operand.consumer == new.consumer)
            is_descending.append(any(() < new.position < operand.position for operand in old))
    return not all(is_descending)  # False too if no iteration has a new input


def _subtract_operands(operands: list[Operand], others: list[Operand]) -> Iterator[Operand]:
    keys = {operand.key for operand in others}
    return (operand for operand in operands if operand.key not in keys)


def _iterate_operands(nodes: Sequence[Node], loop_start: int, earlier_reads: dict[int, int]) -> Iterator[Operand]:
    """`loop_start` is a sequence number, and `earlier_reads` has one for the id of each array."""
    for node in nodes:
        for input_index, (source, value) in enumerate(zip(node.inputs, node.input_values, strict=True)):
            consumer = node.op, input_index
            if source is None and not isinstance(value, np.ndarray):
                yield Operand(repr(value), consumer, ())
            elif source is None and value.dtype == bool:  # a mask, such as dropout's, is not an input
                continue
            elif source is None:
                yield Operand(id(value), consumer, _locate_array(value, earlier_reads))
            elif source.op is None or source.sequence_number < loop_start:
                index = node.options.get("index", ())
                array_ids = tuple(id(item) for item in index if isinstance(item, np.ndarray))
                offsets = (item.start if isinstance(item, slice) else item for item in index)
                position = (source.sequence_number, *(item for item in offsets if isinstance(item, int)))
                yield Operand((position, array_ids), consumer, position)


def _locate_array(array: Array, earlier_reads: dict[int, int]) -> Position:
    """The address of a slice, such as xs[t], or else the sequence number of an earlier op that read `array`."""
    if isinstance(array.base, np.ndarray) and array.base.size > array.size:
        return (array.ctypes.data,)
    return (earlier_reads[id(array)],) if id(array) in earlier_reads else ()
