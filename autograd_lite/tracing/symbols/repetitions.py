"""Which example or time step each tensor belongs to, where weights are used more than once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Node, is_op
from autograd_lite.ops.indexing import select
from autograd_lite.tracing.naming import NameKey
from autograd_lite.tracing.symbols.structure import Structure, find_parameter


class Repetition(NamedTuple):
    """Each index counts from 1, and is None if it would always be 1."""

    time: int | None
    example: int | None


ONLY_USE = Repetition(None, None)


class Repetitions:
    """Each of `sequences` has the corresponding tensor of every example or time step."""

    def __init__(self, structure: Structure, get_operand_key: Callable[[Node, int], NameKey | None]) -> None:
        self.sequences: list[Sequence[NameKey]] = []
        self.indices: dict[NameKey | None, Repetition] = {}
        self.previous_states: dict[NameKey, NameKey] = {}  # the state of the time step before
        if indices_by_count := _index_uses(structure):
            for nodes in _group_corresponding_ops(structure.nodes):
                if len(nodes) in indices_by_count:
                    self._add_sequence(nodes, indices_by_count[len(nodes)])
        for sequence in self.sequences:  # which grows
            self._add_operands([key for key in sequence if isinstance(key, Node) and key.op], get_operand_key)

    def _add_sequence(self, keys: Sequence[NameKey], indices: Sequence[Repetition]) -> None:
        self.sequences.append(keys)
        self.indices.update(zip(keys, indices, strict=True))

    def _add_operands(self, nodes: list[Node], get_operand_key: Callable[[Node, int], NameKey | None]) -> None:
        """An operand of corresponding ops is either a state from the time step before, or a sequence of its own."""
        if len(nodes) < 2 or len({(node.op, len(node.inputs)) for node in nodes}) > 1:
            return
        for input_index in range(len(nodes[0].inputs)):
            operands = [key for node in nodes if (key := get_operand_key(node, input_index)) is not None]
            if len(set(operands)) < len(nodes):
                continue
            if self.indices.keys().isdisjoint(operands):
                indices = [self.indices[node] for node in nodes]
                is_reversed = _are_reversed_slices([node.input_values[input_index] for node in nodes])
                self._add_sequence(operands, indices[::-1] if is_reversed else indices)
            elif self.indices.get(operands[1]) == self.indices[nodes[0]]:
                self.previous_states[operands[1]] = operands[0]


def _are_reversed_slices(values: Sequence[object]) -> bool:
    """Whether `values` are views of one array, last first, as the inputs of a bidirectional RNN's reverse pass are."""
    base = getattr(values[0], "base", None)
    views = [value for value in values if isinstance(value, np.ndarray) and base is not None and value.base is base]
    return len(views) == len(values) and all(a.ctypes.data > b.ctypes.data for a, b in pairwise(views))


def _index_uses(structure: Structure) -> dict[int, list[Repetition]]:
    """For each number of uses that some weights have, the indices of those uses.

    A use is the next time step if it depends on an earlier use of the same weights, and otherwise the next example.
    """
    shared_sums = [uses for uses in structure.shared_sums if len(uses) > 1]
    bits = {use.z: 1 << index for index, uses in enumerate(shared_sums) for use in uses}
    ancestor_bits: dict[Node, int] = defaultdict(int)  # of the weights that each node's inputs depend on
    for node in structure.nodes if shared_sums else ():
        for input_node in filter(None, node.inputs):
            ancestor_bits[node] |= ancestor_bits[input_node] | bits.get(input_node, 0)

    indices_by_count: dict[int, list[Repetition]] = {}
    for uses in shared_sums:
        time, example, indices = 0, 0, []
        for use in uses:
            time, example = (time + 1, example) if ancestor_bits[use.z] & bits[use.z] else (1, example + 1)
            indices.append((time, example))
        has_time, has_examples = example < len(uses), example > 1
        if has_time or len(uses) not in indices_by_count:  # an RNN's output layer is not recurrent, but follows time
            indices_by_count[len(uses)] = [
                Repetition(time if has_time else None, example if has_examples else None) for time, example in indices
            ]
    return indices_by_count


def _group_corresponding_ops(nodes: Sequence[Node]) -> list[list[Node]]:
    """Ops correspond if they apply the same op to the same parameters or, having none, to corresponding inputs.

    Only the input that is nearest to a parameter is compared, since a state's history differs between time steps.
    """
    class_ids: dict[Hashable, int] = {}
    members: dict[int, list[Node]] = defaultdict(list)
    origins: dict[Node | None, tuple[int, int]] = {}  # the newest ancestor that has a parameter, and the class id
    for node in nodes:
        if node.op is None:
            continue
        key: Hashable
        if any(parameters := tuple(map(find_parameter, node.inputs))):
            anchor, key = node.sequence_number, (node.op, parameters)
        else:
            input_origins = (origins.get(input_node, (-1, -1)) for input_node in node.inputs)
            (anchor, input_class), input_index = max((origin, index) for index, origin in enumerate(input_origins))
            index = node.options["index"] if is_op(node, select) else ()  # the gates of an LSTM are slices
            key = node.op, input_index, input_class, tuple(item for item in index if type(item) in (int, slice))
        class_id = class_ids.setdefault(key, len(class_ids))
        origins[node] = anchor, class_id
        members[class_id].append(node)
    return list(members.values())
