"""Finding neurons and layers: a weighted sum or an affine map, and the activation that follows it."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from autograd_lite.graph import Node, Trait, has_trait, is_op
from autograd_lite.ops.arithmetic import add, mul
from autograd_lite.ops.convolution import conv
from autograd_lite.tracing.hierarchy.op_table import OpTable
from autograd_lite.tracing.hierarchy.spans import GroupKind, Span, enclose_spans, overlay

MAX_SEARCHED_OP_COUNT = 64
MAX_UNSPLIT_OP_COUNT = 5  # of a neuron whose weighted sum is not a group of its own


@dataclass
class AffineMap:
    """The ops from `start` to `stop`: a sum of `products`, each with a parameter, and perhaps its activation."""

    start: int
    stop: int
    products: list[Node]
    has_activation: bool = False

    @property
    def is_scalar(self) -> bool:
        return all(np.size(product.output_value) == 1 for product in self.products)

    def list_operands(self) -> list[set[Hashable]]:
        """The factors of each product. Python numbers are compared by value, and arrays by contents."""
        return [
            {node or np.asarray(value).tobytes() for node, value in zip(p.inputs[:2], p.input_values, strict=False)}
            for p in self.products
        ]


def is_searched(item: Span) -> bool:
    """Whether `item` may be part of a layer. A loop or a large module is searched only when it is opened."""
    return not item.is_sequence and item.op_count <= MAX_SEARCHED_OP_COUNT


def group_layers(table: OpTable, items: Sequence[Span]) -> list[Span]:
    """Replace the `items` that form a neuron or a layer with one span. A layer in a chain of layers is numbered."""
    boundaries = {item.start for item in items} | {items[-1].stop}
    indices = chain.from_iterable(range(item.start, item.stop) for item in items if is_searched(item))
    layers = _group_by_inputs(list(_find_affine_maps(table, indices)))
    layers = [layer for layer in layers if {layer[0].start, layer[-1].stop} <= boundaries]
    scopes = {item.start: item for item in items if item.kind is GroupKind.SCOPE}
    layers = [layer for layer in layers if not _hides_scope(layer[0].start, layer[-1].stop, scopes)]
    neuron_spans, layer_spans = [], []
    for layer, ordinal in zip(layers, _number_layers(table, layers), strict=True):
        if not (ordinal or layer[0].has_activation):
            continue
        # With no number, a lone neuron or an affine map has no label either, and is titled with its formula.
        label = f"layer {ordinal}" if ordinal else "layer" * (len(layer) > 1)
        span = Span(layer[0].start, layer[-1].stop, GroupKind.LAYER, label, ordinal=ordinal)
        if layer[0].is_scalar:
            span.subtitle = f"{len(layer):,} neuron{'s' * (len(layer) > 1)}"
            neuron_spans += _make_neuron_spans(layer)
        if label or not layer[0].is_scalar:
            layer_spans.append(span)
    items = [_separate_activation(table, item) for item in overlay(items, neuron_spans)]
    modules = {item.start: item for item in reversed(items) if item.kind is GroupKind.MODULE}
    return overlay(items, (_name_after_module(span, modules.get(span.start)) for span in layer_spans))


def _hides_scope(start: int, stop: int, scopes_by_start: dict[int, Span]) -> bool:
    """Whether a group of this range would put a scope, which the user named, one level deeper."""
    return any(scope.op_count < stop - start for scope in filter(None, map(scopes_by_start.get, range(start, stop))))


def _make_neuron_spans(layer: Sequence[AffineMap]) -> list[Span]:
    if len(layer) == 1:
        return [Span(layer[0].start, layer[0].stop, GroupKind.NEURON)]
    return [Span(m.start, m.stop, GroupKind.NEURON, f"neuron {n:,}", ordinal=n) for n, m in enumerate(layer, 1)]


def _find_affine_maps(table: OpTable, op_indices: Iterable[int]) -> Iterator[AffineMap]:
    """The largest affine maps whose ops are contiguous, in order."""
    # By last op, each tree of additions over products.
    trees: dict[Node, AffineMap] = {}
    for index in op_indices:
        node = table.ops[index]
        operands = [operand for operand in node.inputs if operand is not None and operand.op is not None]
        if _is_weighted_product(node):
            is_transposed = table.ops[index - 1] in operands and _get_weight(table.ops[index - 1]) is not None
            trees[node] = AffineMap(index - (is_transposed and table.use_counts[index - 1] == 1), index + 1, [node])
        elif operands and (is_op(node, add) or _is_activation(node)) and all(map(trees.__contains__, operands)):
            terms = sorted((trees[operand] for operand in operands), key=lambda term: term.start)
            is_contiguous = [term.stop for term in terms] == [*(term.start for term in terms[1:]), index]
            is_private = all(table.use_counts[term.stop - 1] == 1 and not term.has_activation for term in terms)
            if is_contiguous and is_private:
                trees[node] = tree = terms[0]
                tree.stop, tree.has_activation = index + 1, not is_op(node, add)
                tree.products += [product for term in terms[1:] for product in term.products]
                for operand in operands:
                    del trees[operand]
    # A lone product of scalars, as in tanh(w·x), is not a weighted sum.
    return (
        tree for tree in trees.values() if tree.stop - tree.start - tree.has_activation > is_op(tree.products[0], mul)
    )


def _get_weight(node: Node | None) -> Node | None:
    """The parameter that `node` is or rearranges, if any."""
    if node is not None and has_trait(node, Trait.SHAPE_ONLY):
        node = node.inputs[0]
    return node if node is not None and node.op is None and node.requires_grad else None


def _is_weighted_product(node: Node) -> bool:
    is_scalar_product = is_op(node, mul) and np.size(node.output_value) == 1
    is_product = is_scalar_product or has_trait(node, Trait.MATRIX_PRODUCT) or is_op(node, conv)
    return is_product and any(map(_get_weight, node.inputs[:2]))


def _is_activation(node: Node) -> bool:
    return has_trait(node, Trait.ACTIVATION)


def _group_by_inputs(maps: Sequence[AffineMap]) -> list[list[AffineMap]]:
    """Each layer is one affine map of arrays, or adjacent neurons with the same inputs and different weights."""
    layers: list[list[AffineMap]] = []
    for current in maps:
        previous = layers[-1][-1] if layers else None
        if previous and previous.stop == current.start and _are_parallel_neurons(previous, current):
            layers[-1].append(current)
        else:
            layers.append([current])
    return layers


def _are_parallel_neurons(left: AffineMap, right: AffineMap) -> bool:
    if not (left.is_scalar and right.is_scalar and len(left.products) == len(right.products)):
        return False
    pairs = zip(left.list_operands(), right.list_operands(), strict=True)
    return left.has_activation == right.has_activation and all(len(a & b) == 1 for a, b in pairs)


def _number_layers(table: OpTable, layers: Sequence[list[AffineMap]]) -> list[int | None]:
    """Number the layers if they form one chain. Otherwise none has a number."""
    has_activation = any(layer[0].has_activation for layer in layers)
    is_chain = len(layers) > 1 and has_activation and all(_feeds_layer(table, *pair) for pair in pairwise(layers))
    return [ordinal if is_chain else None for ordinal in range(1, len(layers) + 1)]


def _feeds_layer(table: OpTable, previous: list[AffineMap], layer: list[AffineMap]) -> bool:
    """Whether `layer` depends on `previous`, through pooling, dropout and the like, but through no other layer."""
    weights = [{_get_weight(node) for node in unit[0].products[0].inputs} - {None} for unit in (previous, layer)]
    if weights[0] == weights[1]:  # these are iterations of a loop
        return False
    reached = {table.ops[unit.stop - 1] for unit in previous}
    for index in range(previous[-1].stop, layer[0].stop):
        node = table.ops[index]
        if index < layer[0].start and _is_weighted_product(node):
            return False
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return table.ops[layer[0].stop - 1] in reached


def _separate_activation(table: OpTable, span: Span) -> Span:
    """Show a large neuron as the textbook's two steps: z = Σ wx + b, and a = σ(z)."""
    if span.kind is not GroupKind.NEURON or span.items is None or span.op_count <= MAX_UNSPLIT_OP_COUNT:
        return span
    *terms, activation = span.items
    if len(terms) == 1 or not _is_activation(table.ops[span.stop - 1]):
        return span
    return replace(span, items=[enclose_spans(terms, GroupKind.FORMULA, "weighted sum"), activation])


def _name_after_module(layer: Span, module: Span | None) -> Span:
    """`fc1` is a better label than "layer 1", but `net.0` is not."""
    if module is None or module.call is None:
        return layer
    if module.label.rpartition(".")[2].isdigit() and layer.ordinal:
        return replace(layer, subtitle=f"{module.label}: {module.call.class_name}", call=module.call)
    return replace(layer, label=module.label, subtitle=module.subtitle, call=module.call)
