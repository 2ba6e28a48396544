"""Recognizing the layers and neurons of a graph.

Only the arithmetic is examined, so a layer is found whether it is a module, a matrix product or a loop over scalars.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autograd_lite.graph import Node, Trait, has_trait, is_op
from autograd_lite.graph.traversal import skip_shape_ops
from autograd_lite.ops.arithmetic import add, mul
from autograd_lite.ops.convolution import conv, conv_transpose
from autograd_lite.ops.linalg import matmul

WEIGHT_NAME = re.compile(r"(?:^|[.'_])[wWθ][^.]*$")


@dataclass(eq=False)
class WeightedSum:
    """z = Σ weight · input + bias, and a = activation(z) if there is one: a layer of arrays, or a scalar neuron."""

    z: Node
    weights: list[Node]
    inputs: list[tuple[Node, int]]  # for each weight, the product and the index of its other operand
    biases: list[Node] = field(default_factory=list)
    a: Node | None = None

    @property
    def output(self) -> Node:
        return self.a or self.z

    @property
    def is_scalar(self) -> bool:
        return is_op(self.inputs[0][0], mul)

    def list_input_nodes(self) -> list[Node | None]:
        return [product.inputs[index] for product, index in self.inputs]


def find_parameter(node: Node | None) -> Node | None:
    """The leaf that `node` is, apart from transposes and reshapes, if that leaf requires grad."""
    node = skip_shape_ops(node)
    return node if node is not None and node.op is None and node.requires_grad else None


class Structure:
    """The weighted sums among `nodes`, in order of creation."""

    def __init__(self, nodes: Sequence[Node], get_name: Callable[[Node], str]) -> None:
        self.nodes, self._get_name = nodes, get_name
        self.consumers: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in nodes:
            for input_node in filter(None, node.inputs):
                self.consumers[input_node].append(node)

    def _find_only_consumer(self, node: Node) -> Node | None:
        return self.consumers[node][0] if len(self.consumers[node]) == 1 else None

    @cached_property
    def weighted_sums(self) -> list[WeightedSum]:
        sums: dict[Node | None, WeightedSum] = {}  # by z
        for node in self.nodes:
            if weighted_sum := self._match_product(node) or self._match_addition(node, sums):
                sums[node] = weighted_sum
        for weighted_sum in sums.values():
            consumer = self._find_only_consumer(weighted_sum.z)
            if consumer and has_trait(consumer, Trait.NORMALIZATION):
                consumer = self._find_only_consumer(consumer)
            if has_trait(consumer, Trait.ACTIVATION):
                weighted_sum.a = consumer
        return list(sums.values())

    def _match_product(self, node: Node) -> WeightedSum | None:
        is_scalar_product = is_op(node, mul) and not node.output_value.shape
        if not (is_scalar_product or has_trait(node, Trait.MATRIX_PRODUCT) or is_op(node, conv, conv_transpose)):
            return None
        parameters = list(map(find_parameter, node.inputs))
        if is_scalar_product or is_op(node, matmul):
            candidates = {index: leaf for index, leaf in enumerate(parameters) if leaf and parameters.count(leaf) == 1}
        else:  # the weight is the second input, even if it is frozen
            weight = skip_shape_ops(node.inputs[1])
            candidates = {1: weight} if weight and weight.op is None else {}
            parameters[2:] = (bias for bias in node.inputs[2:] if bias and bias.op is None)
        if not candidates:
            return None

        def score_as_weight(index: int) -> tuple[bool, int]:
            return bool(WEIGHT_NAME.search(self._get_name(candidates[index]))), node.input_values[index].ndim

        index = max(candidates, key=score_as_weight) if len(candidates) > 1 else min(candidates)
        return WeightedSum(node, [candidates[index]], [(node, 1 - index)], list(filter(None, parameters[2:])))

    def _match_addition(self, node: Node, sums: dict[Node | None, WeightedSum]) -> WeightedSum | None:
        """If `node` adds a bias, a constant or another weighted sum to one of `sums`, remove that and extend it."""
        if not is_op(node, add):
            return None
        terms = [term for term in node.inputs if term in sums and term and self._find_only_consumer(term)]
        others = [term for term in node.inputs if term is not None and term not in terms]
        has_data = any(np.ndim(node.input_values[index]) for index, term in enumerate(node.inputs) if term is None)
        if not terms or has_data or not all(map(find_parameter, others)):
            return None
        first, *rest = map(sums.pop, terms)
        for other in rest:
            first.weights += other.weights
            first.inputs += other.inputs
            first.biases += other.biases
        first.z = node
        first.biases += filter(None, map(find_parameter, others))
        return first

    @cached_property
    def shared_sums(self) -> list[list[WeightedSum]]:
        """The weighted sums, grouped by their weights. A scalar one counts only if it is part of a network."""
        activations = {weighted_sum.a for weighted_sum in self.weighted_sums if weighted_sum.a}
        uses: dict[tuple[Node, ...], list[WeightedSum]] = defaultdict(list)
        for weighted_sum in self.weighted_sums:
            reads_neurons = activations.issuperset(weighted_sum.list_input_nodes())
            if weighted_sum.a or reads_neurons or not weighted_sum.is_scalar:
                uses[tuple(weighted_sum.weights)].append(weighted_sum)
        return list(uses.values())
