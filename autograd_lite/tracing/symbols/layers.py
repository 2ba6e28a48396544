"""Symbols for layers, scalar neurons, normalizations, embeddings, residual connections and the loss."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from autograd_lite.graph import Node, Trait, has_trait, is_op
from autograd_lite.notation.formatting import format_scripts
from autograd_lite.ops.arithmetic import add, div, mul
from autograd_lite.ops.indexing import select
from autograd_lite.tracing.naming import get_sequence_number
from autograd_lite.tracing.symbols.structure import WeightedSum, find_parameter
from autograd_lite.tracing.symbols.table import SymbolTable

TAGGED_WEIGHT = re.compile(r"[Ww]_?([0-9]{1,3}|[a-pr-z])")  # Unicode has no superscript q


def name_layers(table: SymbolTable, shared_sums: list[list[WeightedSum]]) -> None:
    """z₁ = x W₁ᵀ + b₁, a₁ = σ(z₁), and p₁ if that is pooled. The only layer of a graph has no number."""
    layers = [uses for uses in shared_sums if _is_layer(table, uses)]
    for ordinal, uses in enumerate(layers, 1):
        # The suffix of the user's W2 or Wf identifies the layer better than its position does.
        weight = uses[0].weights[0]
        match = TAGGED_WEIGHT.fullmatch(table.symbols.get(weight) or table.names.get_name(weight).text)
        tag = match[1] if match and len(uses[0].weights) == 1 else ordinal if len(layers) > 1 else None
        name_parameters(table, uses[-1], format_scripts([tag]))
        for layer in uses:
            table.request_indexed(layer.z, "z", tag)
            table.request_indexed(layer.a, "a", tag)
            for consumer in table.structure.consumers[layer.output]:
                if has_trait(consumer, Trait.WINDOWED) and len(consumer.inputs) == 1:
                    table.request_indexed(consumer, "p", tag)
            for product, input_index in layer.inputs if ordinal == 1 else ():
                if isinstance(data := table.names.get_operand_key(product, input_index), int):
                    is_batch = np.ndim(product.input_values[input_index]) > 1 and len(uses) == 1
                    table.request_indexed(data, "X" if is_batch else "x")


def _is_layer(table: SymbolTable, uses: list[WeightedSum]) -> bool:
    """A bare matrix product is a layer only if it is recurrent, or if a module or an object holds its weight."""
    first = uses[0]
    is_recurrent = first.z in table.repetitions.indices and table.repetitions.indices[first.z].time
    return bool(first.biases or first.a or is_recurrent or table.has_path(first.weights[0]))


def name_parameters(table: SymbolTable, layer: WeightedSum, subscript: str) -> None:
    """A recurrent layer has W for its state, which is the older operand, and U for its input."""
    indices = table.repetitions.indices
    is_current = [node is None or indices.get(node) == indices.get(layer.z) for node in layer.list_input_nodes()]
    for letter, index in zip("WU", np.argsort(is_current, stable=True), strict=False):
        table.request(layer.weights[index], letter + subscript)
    for bias in layer.biases:
        table.request(bias, "b" + subscript)


def name_neurons(table: SymbolTable, neurons: list[list[WeightedSum]]) -> None:
    """The elements of Z⁽ˡ⁾ = W⁽ˡ⁾X + b⁽ˡ⁾, with a row for each neuron and a column for each example.

    The output of a network that ends in one neuron is ŷ.
    """
    if len(neurons) < 2 or not any(table.is_replaceable(uses[0].weights[0]) for uses in neurons):
        return
    depths: dict[Node | None, int] = {}  # by output
    layers: dict[int, list[list[WeightedSum]]] = defaultdict(list)
    for uses in neurons:
        depths[uses[0].output] = depth = 1 + max(depths.get(node, 0) for node in uses[0].list_input_nodes())
        layers[depth].append(uses)
    for depth, layer in layers.items():
        superscript = depth if len(layers) > 1 else None
        for row, uses in enumerate(layer, 1):
            for column, weight in enumerate(uses[0].weights, 1):
                indices = format_scripts([row, column], superscript)
                table.request(weight, "w" + (indices.replace(",", "") if max(row, column) < 10 else indices))
            for bias in uses[0].biases:
                table.request(bias, "b" + format_scripts([row], superscript))
            for ordinal, neuron in enumerate(uses, 1):
                example = ordinal if len(uses) > 1 else None
                if depth == len(layers) > 1 == len(layer):
                    table.request(neuron.output, "ŷ" + format_scripts([example]))
                table.request(neuron.z, "z" + format_scripts([row, example], superscript))
                table.request(neuron.a, "a" + format_scripts([row, example], superscript))
                if depth == 1:
                    _name_scalar_inputs(table, neuron, example)


def _name_scalar_inputs(table: SymbolTable, neuron: WeightedSum, example: int | None) -> None:
    for row, (product, input_index) in enumerate(neuron.inputs, 1):
        key = table.names.get_operand_key(product, input_index)
        if not (isinstance(key, Node) and key.op):
            table.request(key, "x" + format_scripts([row, example]))


def name_normalizations(table: SymbolTable) -> None:
    """u = γ x̂ + β."""
    nodes = (node for node in table.nodes if has_trait(node, Trait.NORMALIZATION))
    _name_parameterized_ops(table, {node: tuple(map(find_parameter, node.inputs[1:])) for node in nodes}, "u", "γβ")


def name_embeddings(table: SymbolTable) -> None:
    """e = E[tokens]."""
    nodes = (node for node in table.nodes if _is_embedding(table, node))
    _name_parameterized_ops(table, {node: tuple(node.inputs) for node in nodes}, "e", "E")


def _name_parameterized_ops(
    table: SymbolTable, parameters_by_op: dict[Node, tuple[Node | None, ...]], letter: str, parameter_letters: str
) -> None:
    """Ops that share their parameters share a number."""
    distinct_parameters = dict.fromkeys(filter(any, parameters_by_op.values()))
    ordinals = {parameters: ordinal for ordinal, parameters in enumerate(distinct_parameters, 1)}
    for node, parameters in parameters_by_op.items():
        if parameters in ordinals:
            ordinal = ordinals[parameters] if len(ordinals) > 1 else None
            table.request_indexed(node, letter, ordinal)
            for parameter_letter, parameter in zip(parameter_letters, parameters, strict=False):
                table.request(parameter, parameter_letter + format_scripts([ordinal]))


def _is_embedding(table: SymbolTable, node: Node) -> bool:
    """Whether `node` selects rows of a module's parameter with an index array."""
    weight = node.inputs[0] if is_op(node, select) else None
    if weight is None or weight.op is not None or not table.has_path(weight):
        return False
    return node.input_values[0].ndim == 2 and list(map(type, node.options["index"])) == [np.ndarray]


def name_residual_stream(table: SymbolTable) -> None:
    """x₀ for a sum of embeddings, and x₁, x₂… for each sum of a tensor and a function of it."""
    ordinal = 0
    for node in table.nodes:
        terms = [term for term in node.inputs if term and term.op] if is_op(node, add) else []
        if len(terms) != 2 or not node.output_value.ndim or node in table.repetitions.indices:
            continue
        if all(_is_embedding(table, term) for term in terms):
            table.request(node, "x₀")
        elif len(table.structure.consumers[min(terms, key=get_sequence_number)]) > 1:
            ordinal += 1
            table.request(node, "x" + format_scripts([ordinal]))


def name_loss(table: SymbolTable) -> None:
    """L for the output, and L₁, L₂… for the terms that the examples or time steps add to it."""
    root = table.nodes[-1]
    if root.op is None or root.output_value.shape:
        return
    table.request(root, "L")
    for term in _iterate_addends(root):
        if term.op and (repetition := table.repetitions.indices.get(term)):
            table.request(term, "L" + format_scripts(repetition))


def _iterate_addends(root: Node) -> Iterator[Node]:
    """The terms of the sum `root`, which a constant may scale."""
    stack, visited = [root], {root}
    while stack:
        node = stack.pop()
        operands = list(filter(None, node.inputs))
        if is_op(node, add) or (node is root and is_op(node, mul, div) and len(operands) == 1):
            stack += [operand for operand in operands if operand not in visited]
            visited.update(operands)
        else:
            yield node
