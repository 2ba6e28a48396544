"""Finding the writes that the graph did not record, such as `h.clamp_(max=1)` under `no_grad`.

Such a write replaces a tensor's array and keeps its node. Ops then read different values from one node, while all
their gradients still reach it. Each of those values gets its own name, so that no formula is false.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from autograd_lite.graph import Array, Node
from autograd_lite.notation.formatting import Formula, format_subscript, parenthesize_name, typeset_array, typeset_text
from autograd_lite.tracing.naming import Names


class Version(NamedTuple):
    """A value that an op read from a node, other than the value shown under the node's own name."""

    symbol: Formula
    value: Array
    definition: Formula  # "1 (h after an unrecorded write)"


class Versions:
    """A computed node's own name means what its op returned, and later values are `h_new`.

    A leaf's own name means the last value that was read, which an update starts from. Earlier ones are `w_old`.
    """

    def __init__(self, nodes: Sequence[Node], leaf_values: dict[Node, Array], names: Names) -> None:
        self._nodes, self._leaf_values, self._names = nodes, leaf_values, names
        self._versions: dict[Node, dict[Hashable, Version]] = {}

    def _get_own_value(self, node: Node) -> Array:
        return self._leaf_values[node] if node.op is None else node.output_value

    def find_version(self, node: Node, input_index: int) -> Version | None:
        """The version that `node` read in `input_index`, or None if it read its input's own value."""
        input_node, value = node.inputs[input_index], node.input_values[input_index]
        if input_node is None or value is self._get_own_value(input_node):
            return None
        return self.get_versions(input_node).get(_make_content_key(value))

    @cached_property
    def _other_arrays(self) -> dict[Node, dict[int, Array]]:
        """For each node, by id, the arrays read from it that are not its own array."""
        arrays: dict[Node, dict[int, Array]] = {}
        for node in self._nodes:
            for input_node, value in zip(node.inputs, node.input_values):  # noqa: B905 (`strict` is slow)
                if input_node is None or value is input_node.output_value or value is self._leaf_values.get(input_node):
                    continue
                arrays.setdefault(input_node, {})[id(value)] = value
        return arrays

    def get_versions(self, node: Node) -> dict[Hashable, Version]:
        """The versions of `node`, keyed by contents, in order of first use."""
        if node not in self._other_arrays:
            return {}
        if node not in self._versions:
            own_value, arrays = self._get_own_value(node), self._other_arrays[node].values()
            values = {_make_content_key(array): array for array in arrays if not _have_equal_contents(array, own_value)}
            self._versions[node] = {
                key: self._make_version(node, value, format_subscript(ordinal) if len(values) > 1 else "")
                for ordinal, (key, value) in enumerate(values.items(), 1)
            }
        return self._versions[node]

    def _make_version(self, node: Node, value: Array, ordinal: str) -> Version:
        name = parenthesize_name(self._names.get_symbol(node))
        suffix, relation = (f"old{ordinal}", "before") if node.op is None else (f"new{ordinal}", "after")
        while self._names.is_used(f"{name}_{suffix}"):
            suffix += "′"
        symbol = Formula(f"{name}_{suffix}", f"{{{{{name.latex}}}_{{{typeset_text(suffix).latex}}}}}")
        note = typeset_text(" (") + name + typeset_text(f" {relation} an unrecorded write)")
        return Version(symbol, value, typeset_array(value) + note)


def _make_content_key(value: Array) -> Hashable:
    return value.shape, value.dtype, value.tobytes()


@np.errstate(all="ignore")
def _have_equal_contents(first: Array, second: Array) -> bool:
    """Whether the arrays are equal but for type promotion, which may round one of them to a narrower float."""
    float_dtypes = [array.dtype for array in (first, second) if array.dtype.kind == "f"]
    if float_dtypes:
        dtype = min(float_dtypes, key=lambda dtype: dtype.itemsize)
        first, second = first.astype(dtype, copy=False), second.astype(dtype, copy=False)
    return bool(np.array_equal(first, second, equal_nan=True))
