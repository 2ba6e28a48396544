"""The edges of a graph as integer arrays, so that a million ops can be grouped without a Python loop over them."""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from autograd_lite.graph import Node
from autograd_lite.tracing.recording import Recording

type Indices = NDArray[np.int64]

NO_INDEX = -1


def make_indices(values: Iterable[int]) -> Indices:
    return np.fromiter(values, np.int64)


class OpTable:
    """An op index refers to `ops`, and a node index to `nodes`, which also has the leaves.

    `consumers` (op indices), `sources` (node indices) and `producers` (op indices, or NO_INDEX for a leaf) have one
    element for each operand that has a node, in order of consumer.
    """

    def __init__(self, recording: Recording) -> None:
        self.nodes, self.ops = recording.nodes, recording.op_nodes
        self._named_nodes = recording.variables.nodes
        op_count, get_sequence_number = len(self.ops), attrgetter("sequence_number")
        node_numbers = make_indices(map(get_sequence_number, self.nodes))
        self.sequence_numbers = make_indices(map(get_sequence_number, self.ops))
        self._op_indices = np.full(len(self.nodes), NO_INDEX)
        self._op_indices[node_numbers.searchsorted(self.sequence_numbers)] = np.arange(op_count)

        inputs = list(map(attrgetter("inputs"), self.ops))
        operands = chain.from_iterable(inputs)
        operand_numbers = make_indices(map(getattr, operands, repeat("sequence_number"), repeat(NO_INDEX)))
        has_node = operand_numbers != NO_INDEX
        self.consumers: Indices = np.repeat(np.arange(op_count), make_indices(map(len, inputs)))[has_node]
        self.sources: Indices = node_numbers.searchsorted(operand_numbers[has_node])
        self.producers: Indices = self._op_indices[self.sources]

        is_computed = self.producers != NO_INDEX
        self.use_counts = np.bincount(self.producers[is_computed], minlength=op_count)
        self.last_uses = np.zeros(op_count, np.int64)  # the op index of each op's last consumer
        np.maximum.at(self.last_uses, self.producers[is_computed], self.consumers[is_computed])
        self.last_uses[-1:] = op_count  # the root is used outside every range

    def get_edge_slice(self, start: int, stop: int) -> slice:
        """The elements of the edge arrays that belong to the ops from `start` to `stop`."""
        return slice(*self.consumers.searchsorted([start, stop]))

    def find_op_index(self, node: Node) -> int:
        return int(self.sequence_numbers.searchsorted(node.sequence_number))

    def find_inputs(self, start: int, stop: int) -> list[Node]:
        """The nodes outside a range of ops that it uses, oldest first."""
        edges = self.get_edge_slice(start, stop)
        return list(map(self.nodes.__getitem__, np.unique(self.sources[edges][self.producers[edges] < start]).tolist()))

    def find_outputs(self, start: int, stop: int) -> list[Node]:
        """The ops of a range that are used outside it, oldest first."""
        return list(map(self.ops.__getitem__, (start + np.flatnonzero(self.last_uses[start:stop] >= stop)).tolist()))

    @cached_property
    def cut_widths(self) -> Indices:
        """For each op index, how many earlier ops are used there or later."""
        op_count = len(self.ops)
        return np.arange(op_count + 1) - np.bincount(self.last_uses + 1, minlength=op_count + 2).cumsum()[:-1]

    @cached_property
    def is_parameter(self) -> NDArray[np.bool]:
        """By node index."""
        result: NDArray[np.bool] = self._op_indices == NO_INDEX
        result[result] = [self.nodes[index].requires_grad for index in np.flatnonzero(result).tolist()]
        return result

    def is_temporary(self, op_index: int) -> bool:
        """Whether an op's result has one use and no name, as a subexpression does."""
        node = self.ops[op_index]
        location = node.metadata.source_location
        is_named = node.name or node in self._named_nodes or (location and location.variable)
        return self.use_counts[op_index] == 1 and not is_named
