"""Forward mode, derived from the backward rules.

A rule g ↦ Jᵀg is linear in g, so its own backward pass is the Jacobian-vector product (JVP) t ↦ Jt.
"""

from collections.abc import Iterable

import numpy as np

from autograd_lite.graph import Array, GraphError, Node, TensorBase
from autograd_lite.graph.backward import RuleRunner, backpropagate, run_rule_on_arrays, unbroadcast_gradient
from autograd_lite.graph.higher_order import run_rule_on_tensors
from autograd_lite.tracing.symbolic import Argument, RuleGraph, symbolic_mode

MAX_JACOBIAN_ROW_COUNT = 10_000  # of a Jacobian that must be computed one row at a time


def is_differentiable_edge(node: Node, input_index: int) -> bool:
    input_node = node.inputs[input_index]
    has_rule = node.op is not None and node.op.rules[input_index] is not None
    return has_rule and input_node is not None and input_node.requires_grad


def find_differentiable_descendants(sorted_nodes: Iterable[Node], start: Node) -> dict[Node, None]:
    """The ordered set of `start` and those of `sorted_nodes` that depend on it through differentiable edges."""
    descendants = {start: None}
    for node in sorted_nodes:
        for input_index, input_node in enumerate(node.inputs):
            if input_node in descendants and is_differentiable_edge(node, input_index):
                descendants[node] = None
    return descendants


@np.errstate(all="ignore")
def compute_contribution(node: Node, input_index: int, upstream: Array) -> Array:
    """One edge's contribution, as the backward loop computes it."""
    gradient: Array = run_rule_on_arrays(node, input_index, upstream)
    return unbroadcast_gradient(gradient, node, input_index)


def compute_local_derivative(node: Node, input_index: int) -> float:
    """∂output/∂input, where each has one element."""
    output = node.output_value
    one = np.ones_like(output) if output.ndim else output.dtype.type(1)
    return float(compute_contribution(node, input_index, one).item())


def make_basis_array(index: tuple[int, ...], like: Array) -> Array:
    """Zeros with the shape and dtype of `like`, and a 1 at `index`."""
    basis: Array = np.zeros(like.shape, like.dtype)
    basis[index] = 1
    return basis[()]


class EdgeJvp:
    """Maps the tangent of an edge's input to its contribution to the tangent of the output."""

    def __init__(self, node: Node, input_index: int) -> None:
        self.node, self.input_index = node, input_index
        self.graph = RuleGraph(node, input_index, np.zeros_like(node.output_value)[()])
        with symbolic_mode():
            result = None if self.graph.result is None else unbroadcast_gradient(self.graph.result, node, input_index)
        nodes = self.graph.sort_nodes(result)
        self._linear_nodes = find_differentiable_descendants(nodes, self.graph.upstream_node)
        self._root = nodes[-1] if nodes and nodes[-1] in self._linear_nodes else None

    def __call__(self, tangent: Array) -> Array:
        return self._apply_by_rows(tangent) if self._root is None else self._transpose_rule(tangent, run_rule_on_arrays)

    def apply_symbolically(self, tangent: Array) -> TensorBase | None:
        """Record the JVP in `graph`, so that it can be printed. None if the rule runs only on arrays."""
        if self._root is None:
            return None
        symbolic_tangent: TensorBase = self.graph.make_symbolic_input(Argument.TANGENT, tangent)
        with symbolic_mode():
            return self._transpose_rule(symbolic_tangent, run_rule_on_tensors)

    def compute_column(self, index: tuple[int, ...], ignore_nan: bool) -> tuple[Array, Array]:
        """The flat indices and values of the nonzero elements in the Jacobian's column for input element `index`.

        Another element's infinite derivative, times its tangent of 0, is a NaN that is unrelated to this element.
        Pass `ignore_nan` if this element's gradient is known to be finite.
        """
        column = np.ravel(self(make_basis_array(index, self.node.input_values[self.input_index])))
        flat_indices = np.flatnonzero(np.where(np.isnan(column), 0, column) if ignore_nan else column)
        return flat_indices, column[flat_indices]

    def _transpose_rule[G: (Array, TensorBase)](self, tangent: G, run_rule: RuleRunner[G]) -> G:
        def run_linear_rule(node: Node, input_index: int, upstream: G) -> G | None:
            return run_rule(node, input_index, upstream) if node.inputs[input_index] in self._linear_nodes else None

        assert self._root is not None
        return backpropagate({self._root: tangent}, run_linear_rule)[self.graph.upstream_node]

    def _apply_by_rows(self, tangent: Array) -> Array:
        """A custom rule that runs only on arrays still gives one row of the Jacobian for each call."""
        output = self.node.output_value
        if output.size > MAX_JACOBIAN_ROW_COUNT:
            raise GraphError(
                f"The rule of {self.node.op and self.node.op.name} runs only on NumPy arrays, so forward mode is "
                f"limited to {MAX_JACOBIAN_ROW_COUNT:,} output elements, and it has {output.size:,}. "
                "Write the rule with operators and al functions."
            )
        result: Array = np.zeros_like(output)
        for index in np.ndindex(output.shape):
            row = compute_contribution(self.node, self.input_index, make_basis_array(index, output))
            result[index] = np.sum(row * tangent)
        return result[()]


def compute_jvp(node: Node, input_index: int, tangent: Array) -> Array:
    """What the `tangent` of one input adds to the tangent of the output."""
    if node.output_value.ndim or tangent.ndim:
        return EdgeJvp(node, input_index)(tangent)
    scalar_type = node.output_value.dtype.type
    product: Array = scalar_type(compute_local_derivative(node, input_index)) * scalar_type(tangent)
    return product


@np.errstate(all="ignore")
def propagate_tangents(start: Node, direction: Array, sorted_nodes: Iterable[Node]) -> dict[Node, Array]:
    """The tangent of each of `sorted_nodes` that depends on `start`, whose own tangent is `direction`."""
    tangents = {start: direction}
    for node in sorted_nodes:
        for input_index, input_node in enumerate(node.inputs):
            if input_node in tangents and is_differentiable_edge(node, input_index):
                contribution = compute_jvp(node, input_index, tangents[input_node])
                tangents[node] = tangents[node] + contribution if node in tangents else contribution
    return tangents
