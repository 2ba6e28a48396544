"""Symbols for attention: S = Q Kᵀ/√d, A = softmax(S) and H = A V, with the weights W_Q, W_K, W_V and W_O."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autograd_lite.graph import Node, OpFunction, is_op
from autograd_lite.graph.traversal import skip_shape_ops
from autograd_lite.notation.formatting import format_scripts
from autograd_lite.ops.arithmetic import add, div, mul
from autograd_lite.ops.comparison import where
from autograd_lite.ops.dropout import dropout_op
from autograd_lite.ops.indexing import select
from autograd_lite.ops.linalg import linear, matmul
from autograd_lite.ops.shapes import permute_op, transpose_op
from autograd_lite.ops.softmax import softmax
from autograd_lite.tracing.symbols.layers import name_parameters
from autograd_lite.tracing.symbols.structure import WeightedSum, find_parameter
from autograd_lite.tracing.symbols.table import SymbolTable

MASKING_OPS, SCALING_OPS = (where, add), (mul, div, dropout_op)


class Head(NamedTuple):
    query: Node | None
    key: Node | None
    value: Node | None
    scores: Node
    weights: Node
    output: Node


def name_heads(table: SymbolTable) -> set[WeightedSum]:
    """Returns the weighted sums that project into and out of the heads, which are not numbered as layers."""
    heads = list(_iterate_heads(table.nodes))
    sums = table.structure.weighted_sums if heads else []
    sums_by_output: dict[Node | None, WeightedSum] = {weighted_sum.z: weighted_sum for weighted_sum in sums}
    outputs_by_input = {skip_shape_ops(s.list_input_nodes()[0]): s.z for s in sums if s.a is None}
    # All examples share the number of a head.
    first_uses = {key: sequence[0] for sequence in table.repetitions.sequences for key in sequence}
    keys = [first_uses.get(head.output, head.output) for head in heads]
    ordinals = {key: ordinal for ordinal, key in enumerate(dict.fromkeys(keys), 1)}

    projections = set()
    for head, key in zip(heads, keys, strict=True):
        ordinal = ordinals[key] if len(ordinals) > 1 else None
        operands = {"Q": head.query, "K": head.key, "V": head.value, "O": outputs_by_input.get(head.output)}
        for letter, node in operands.items():
            source, subscript = skip_shape_ops(node), format_scripts([letter]) + format_scripts([ordinal])
            if projection := sums_by_output.get(source):
                projections.add(projection)
                name_parameters(table, projection, subscript)
            elif source and is_op(source, linear):
                _name_packed_parameters(table, source, subscript, ordinal)
            else:
                source = node
            table.request_indexed(source, letter, ordinal)
            table.request_indexed(node, letter, ordinal, "′")  # the projection, once it is split into heads
        for letter, node in ("S", head.scores), ("A", head.weights), ("H", head.output):
            table.request_indexed(node, letter, ordinal)
        if (masked := head.weights.inputs[0]) and masked is not head.scores:
            table.request_indexed(masked, "S", ordinal, "′")
            for input_index in range(len(masked.inputs)):
                if isinstance(mask := table.names.get_operand_key(masked, input_index), int):
                    table.request(mask, "M" + format_scripts([ordinal]))
    return projections


def _name_packed_parameters(table: SymbolTable, projection: Node, subscript: str, ordinal: int | None) -> None:
    """`nn.MultiheadAttention` stores W_Q, W_K and W_V as slices of one parameter."""
    for letter, operand in zip("Wb", projection.inputs[1:], strict=False):
        if operand and is_op(operand, select) and (parameter := find_parameter(operand.inputs[0])):
            table.request(operand, letter + subscript)
            table.request(parameter, f"{letter}_in{format_scripts([ordinal])}")


def _iterate_heads(nodes: Sequence[Node]) -> Iterator[Head]:
    for output in nodes:
        weights = _skip_constant_ops(output.inputs[0], SCALING_OPS) if is_op(output, matmul) else None
        if weights is None or not is_op(weights, softmax):
            continue
        scores = _skip_constant_ops(weights.inputs[0], MASKING_OPS)
        product = _skip_constant_ops(scores, MASKING_OPS + SCALING_OPS)
        if scores and product and is_op(product, matmul) and not any(map(find_parameter, product.inputs)):
            query, right = product.inputs
            key = right.inputs[0] if right and is_op(right, transpose_op, permute_op) else None
            yield Head(_skip_constant_ops(query, SCALING_OPS), key, output.inputs[1], scores, weights, output)


def _skip_constant_ops(node: Node | None, ops: tuple[OpFunction, ...]) -> Node | None:
    """The tensor that `node` is computed from by `ops` whose other operands do not require grad."""
    while node is not None and is_op(node, *ops):
        operands = [operand for operand in node.inputs if operand is not None and operand.requires_grad]
        if len(operands) != 1:
            break
        node = operands[0]
    return node
