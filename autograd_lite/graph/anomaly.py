"""Finding the op that produced a NaN or an infinity. The search runs only after one has been detected."""

import math
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.backward import backpropagate
from autograd_lite.graph.node import Node


def is_finite(value: Array | float | None) -> bool:
    """Whether `value` contains no NaN and no infinity."""
    if type(value) is not np.ndarray:
        return value is None or math.isfinite(value)
    flat = value if value.flags.c_contiguous else value.ravel("K")
    # One dot product is the fastest test of every element. It can overflow, so a failure is checked exactly.
    return math.isfinite(np.vdot(flat, flat)) or bool(np.isfinite(value).all())


class NonFiniteSource(NamedTuple):
    """Where a non-finite number first appears: in an input or the output of `node`, or in the gradient of an input."""

    node: Node
    kind: Literal["input", "output", "gradient"]
    input_index: int | None
    values: Array

    @property
    def element_index(self) -> tuple[int, ...]:
        """The index of the first non-finite element of `values`."""
        return tuple(np.argwhere(~np.isfinite(np.asarray(self.values)))[0].tolist())

    @property
    def element(self) -> float:
        return float(np.asarray(self.values)[self.element_index])

    def __str__(self) -> str:
        op = self.node.op
        assert op is not None
        element = f"{self.element}" + (f" at index {list(self.element_index)}" if self.element_index else "")
        location = op.name + (f" (computing {self.node.name})" if self.node.name else "")
        if self.input_index is None:
            return f"The first op to fail was {location}, which returned {element}. {op.advice or ''}".strip()
        input_node = self.node.inputs[self.input_index]
        input_name = (input_node and input_node.name) or op.get_input_name(self.input_index)
        if self.kind == "input":
            return f"It entered through {location}: {input_name} already contained {element}."
        return (
            f"The first op to fail was {location}, whose rule returned {element} as the gradient of {input_name}. "
            f"{op.advice or ''}"
        ).strip()


def find_nonfinite_value(node: Node) -> NonFiniteSource:
    """Follow the non-finite output of `node` back to its source, always through the oldest non-finite input."""
    while indices := [index for index, value in enumerate(node.input_values) if not is_finite(value)]:
        computed_inputs = [input_node for index in indices if (input_node := node.inputs[index]) and input_node.op]
        if not computed_inputs:
            return NonFiniteSource(node, "input", indices[0], node.input_values[indices[0]])
        node = min(computed_inputs, key=attrgetter("sequence_number"))
    return NonFiniteSource(node, "output", None, node.output_value)


def find_nonfinite_gradient(root: Node, seed: Array) -> NonFiniteSource | None:
    """Rerun the backward pass, and find the first edge after which an accumulated gradient is not finite."""
    sources: list[NonFiniteSource] = []

    def check_edge(node: Node, input_index: int, upstream: Array, _: Array, __: Array, total: Array) -> None:
        if sources or not is_finite(upstream) or is_finite(total):
            return
        if all(map(is_finite, node.input_values)):
            sources.append(NonFiniteSource(node, "gradient", input_index, total))
        else:
            sources.append(find_nonfinite_value(node))

    backpropagate({root: seed}, on_edge=check_edge)
    return sources[0] if sources else None
