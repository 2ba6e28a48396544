"""The formulas of a group of ops: its forward pass as a few equations, and the combined rule of its backward pass.

An op whose result has no symbol of its own, such as a transpose or a product inside a sum, is merged into the
equation that uses it. The backward rules are those of the ops, run symbolically and substituted into one another.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from autograd_lite.graph import Trait, has_trait
from autograd_lite.notation import formatting
from autograd_lite.notation.expression import CallFormat, Expression, Kind, make_elementwise, make_number, make_symbol
from autograd_lite.notation.formatting import COMMA, DOTS, MAX_TERM_COUNT, Derivative, Formula, typeset_equation
from autograd_lite.notation.printer import typeset_expression
from autograd_lite.notation.simplify import simplify_expression, simplify_matrix_products
from autograd_lite.tracing.expression_builder import Definition, ExpressionBuilder, build_broadcast_sum
from autograd_lite.tracing.hierarchy import Group, GroupKind
from autograd_lite.tracing.recording import Edge, Role, Vertex
from autograd_lite.tracing.symbolic import Argument, get_rule_graph

MAX_OP_COUNT = 80  # of a group that has formulas
MAX_DATA_SEARCH_OP_COUNT = 5_000  # of a group whose call lists its data
MAX_EQUATION_COUNT = 12
MAX_RULE_COUNT = 8  # without those of parameters
MAX_MERGED_SIZE = 8  # symbols and numbers in an operand that is merged into its consumer, unless both are sums
MAX_RULE_LENGTH, MAX_TITLE_LENGTH = 110, 64  # characters
MAX_LIST_LENGTH = 4
FUNCTION_NAMES = {
    GroupKind.EXAMPLE: "network", GroupKind.LAYER: "layer", GroupKind.NEURON: "neuron", GroupKind.TIME_STEP: "cell",
}  # fmt: skip
NAMED_KINDS = (GroupKind.MODULE, GroupKind.SCOPE, GroupKind.FUNCTION)


class Equation(NamedTuple):
    """vertex = expression."""

    vertex: Vertex
    expression: Expression

    def typeset(self, max_term_count: int = MAX_TERM_COUNT) -> Formula:
        return typeset_equation(self.vertex.symbol, typeset_expression(elide_terms(self.expression, max_term_count)))


class Rule(NamedTuple):
    """What a group adds to the gradient of `vertex`."""

    vertex: Vertex
    expression: Expression
    alias: Formula | None = None  # δ, by which later rules refer to this gradient
    abbreviation: Expression | None = None  # `expression`, with an activation's derivative written as σ′(z)


def get_group_formulas(group: Group) -> GroupFormulas:
    """The formulas of `group`, each of which is derived once, on first use."""
    formulas: GroupFormulas = vars(group).get("formula_cache") or GroupFormulas(group)
    vars(group)["formula_cache"] = formulas
    return formulas


def typeset_group(group: Group, max_length: int = MAX_TITLE_LENGTH) -> Formula:
    """The group in one line, or as a call of an unnamed function if that would be longer than `max_length`.

    >>> from autograd_lite.tracing import record_pass
    >>> from autograd_lite.tracing.hierarchy import get_hierarchy
    >>> Q, K = al.ones(3, 2, requires_grad=True), al.ones(3, 2, requires_grad=True)
    >>> L = (Q @ K.T / 2**0.5).sum()
    >>> print(typeset_group(get_hierarchy(record_pass(L))))
    L = sum(Q Kᵀ/√2)
    """
    if (equation := get_group_formulas(group).merged_equation) is not None:
        for max_term_count in MAX_TERM_COUNT, 3:
            if len((formula := equation.typeset(max_term_count)).text) <= max_length:
                return formula
    return typeset_call(group)


def typeset_call(group: Group) -> Formula:
    """The group as a function of its inputs and of its parameters, θ: "x₂ = blocks.0(x₀; θ)"."""
    names = group.recording.names
    is_named = group.kind in NAMED_KINDS and group.label.replace(".", "").isidentifier()
    function = names.make_unique_symbol(group.label if is_named else FUNCTION_NAMES.get(group.kind, "f"))
    nodes = (node for node in group.inputs.sorted_nodes if node.op is not None or not node.requires_grad)
    inputs = list(map(group.recording.get_vertex, nodes))
    if any(vertex.op for vertex in inputs):  # a module may then create its own data, such as a mask
        lists_data = group.op_count <= MAX_OP_COUNT and not is_named
    else:
        lists_data = group.op_count <= MAX_DATA_SEARCH_OP_COUNT
    if lists_data:
        inputs += group.data
    arguments = [typeset_symbols(inputs)] if inputs else []
    if parameters := group.parameters:
        arguments.append(typeset_symbols(parameters) if len(parameters) <= 3 else names.make_unique_symbol("θ"))
    call = function + formatting.join_formulas(Formula("; ", r";\, "), arguments).parenthesize()
    return typeset_symbols(list(group.outputs)) + formatting.EQUALS + call


def typeset_symbols(vertices: Sequence[Vertex]) -> Formula:
    """A list such as "a₁, a₂, …, a₉"."""
    if len(vertices) <= MAX_LIST_LENGTH:
        return formatting.join_formulas(COMMA, (vertex.symbol for vertex in vertices))
    return formatting.join_formulas(COMMA, [vertices[0].symbol, vertices[1].symbol, DOTS, vertices[-1].symbol])


def elide_terms(expression: Expression, max_term_count: int = MAX_TERM_COUNT) -> Expression:
    """Replace the middle terms of each sum that has more than `max_term_count` with an ellipsis."""
    args = expression.args
    if expression.kind is Kind.ADD and len(args) > max_term_count:
        args = (*args[: min(3, max_term_count - 1)], CallFormat("", template=DOTS).make_call(()), args[-1])
    return replace(expression, args=tuple(elide_terms(arg, max_term_count) for arg in args)) if args else expression


class ForwardEquations:
    """The ops of a group as equations. One that `may_merge` accepts is substituted into the only op that uses it."""

    def __init__(self, group: Group, may_merge: Callable[[Vertex, Vertex], bool]) -> None:
        recording = group.recording
        self.builder = ExpressionBuilder(recording.names, recording.versions, in_rule=False)
        self.merged: dict[Vertex, Expression] = {}
        use_counts = Counter(edge.input for vertex in group.members for edge in vertex.inputs)
        expressions: dict[Vertex, Expression] = {}
        for vertex in group.members:
            assert vertex.node is not None
            args = [self.builder.build_operand(vertex.node, index) for index in range(len(vertex.node.inputs))]
            for edge in vertex.inputs:
                operand = edge.input
                is_private = operand in expressions and use_counts[operand] == 1 and operand not in group.outputs
                if is_private and edge.operand is operand and may_merge(operand, vertex):
                    expression = expressions[operand]
                    if expression.kind is Kind.ADD or _count_leaves(expression) <= MAX_MERGED_SIZE:
                        args[edge.input_index] = self.merged[operand] = expressions.pop(operand)
            expressions[vertex] = _flatten_sum(self.builder.build_operation(vertex.node, args))
        self.equations = [Equation(vertex, simplify_matrix_products(tree)) for vertex, tree in expressions.items()]


class GroupFormulas:
    """A group that is too large for formulas has no `equations` and no `rules`."""

    def __init__(self, group: Group) -> None:
        self.group = group

    @cached_property
    def _forward(self) -> ForwardEquations | None:
        """Each tensor that has a symbol has an equation, as does the weighted sum before an activation."""

        def may_merge(operand: Vertex, consumer: Vertex) -> bool:
            is_preactivation = has_trait(consumer.node, Trait.ACTIVATION) and operand.op and len(operand.inputs) > 1
            return operand.has_generated_symbol and not is_preactivation

        return ForwardEquations(self.group, may_merge) if 0 < self.group.op_count <= MAX_OP_COUNT else None

    @cached_property
    def _compact_forward(self) -> ForwardEquations | None:
        """If there are many equations, as in an LSTM, each activation shares one with its weighted sum."""
        if self._forward is None or len(self._forward.equations) <= MAX_TERM_COUNT:
            return self._forward

        def may_merge(operand: Vertex, consumer: Vertex) -> bool:
            return operand.has_generated_symbol or has_trait(consumer.node, Trait.ACTIVATION)

        forward = ForwardEquations(self.group, may_merge)
        return forward if len(forward.equations) <= MAX_EQUATION_COUNT else None

    @property
    def equations(self) -> list[Equation]:
        """The forward pass: "z₁ = X W₁ᵀ + b₁", "a₁ = ReLU(z₁)"."""
        return self._compact_forward.equations if self._compact_forward else []

    @property
    def definitions(self) -> dict[str, Definition]:
        """The auxiliary symbols in `equations`, by name."""
        return self._compact_forward.builder.definitions if self._compact_forward else {}

    @cached_property
    def merged_equation(self) -> Equation | None:
        """The forward pass as one equation, if it can be written as one."""
        if not 0 < self.group.op_count <= MAX_OP_COUNT or len(self.group.outputs) > 1:
            return None
        if any(vertex.use_count > 1 for vertex in self.group.members if vertex is not self.group.last):
            return None
        equations = ForwardEquations(self.group, lambda operand, consumer: True).equations
        return equations[0] if len(equations) == 1 else None

    @cached_property
    def backward(self) -> BackwardRules | None:
        if self._forward is None:
            return None
        computed_input_count = sum(vertex.op is not None for vertex in self.group.inputs)
        if len(self._forward.equations) - len(self.group.outputs) + computed_input_count > MAX_RULE_COUNT:
            return None
        backward = BackwardRules(self.group, self._forward)
        return backward if backward.rules else None


class BackwardRules:
    """The rule of each tensor in a group's equations, in the order of the backward pass. None if one is too long."""

    def __init__(self, group: Group, forward: ForwardEquations) -> None:
        self._recording, self._merged = group.recording, forward.merged
        self._builder = ExpressionBuilder(group.recording.names, group.recording.versions, in_rule=True)
        self._builder.definitions |= forward.builder.definitions
        self._terms: dict[Vertex, list[Expression]] = defaultdict(list)  # of each gradient
        self._abbreviations: dict[Vertex, Expression] = {}
        self.rules = self._derive_rules(group)

    @property
    def definitions(self) -> dict[str, Definition]:
        """The auxiliary symbols in `rules`, by name."""
        return self._builder.definitions

    def _derive_rules(self, group: Group) -> list[Rule]:
        rules: list[Rule] = []
        for vertex in reversed(list(group.members)):
            if vertex.gradient is None:
                continue
            if vertex in self._merged:
                (upstream,) = self._terms[vertex]
            elif vertex.role is Role.OUTPUT and self._recording.seed_is_one:
                upstream = make_number(1)
            elif vertex.use_count == 1 and (constant := self._find_constant_gradient(vertex)):
                upstream = constant
            else:
                alias = self._make_alias(vertex, [rule.alias for rule in rules])
                rules += [self._make_rule(vertex, alias)] if vertex in self._terms else []
                upstream = make_symbol(alias or vertex.gradient_symbol, vertex.gradient)
            for edge in vertex.inputs:
                if edge.carries_gradient:
                    if (term := self._build_term(edge, upstream)) is None:
                        return []
                    self._terms[edge.input].append(term)
        rules += [self._make_rule(vertex) for vertex in list_gradient_targets(group) if vertex in self._terms]
        is_short = all(len(typeset_expression(elide_terms(rule.expression)).text) <= MAX_RULE_LENGTH for rule in rules)
        return rules if is_short else []

    def _find_constant_gradient(self, vertex: Vertex) -> Expression | None:
        """The gradient of a term of the loss is 1, which needs no rule of its own."""
        return next((term for term in self._terms.get(vertex, ()) if term.kind is Kind.NUMBER), None)

    def _make_alias(self, vertex: Vertex, used_aliases: list[Formula | None]) -> Formula | None:
        """δ₂ for the gradient of z₂, if an activation in this group gives it."""
        if vertex not in self._abbreviations or vertex.use_count > 1:
            return None
        match = formatting.LETTER_NAME.fullmatch(vertex.symbol.text)
        alias = self._recording.names.make_unique_symbol("δ" + (match[0][1:] if match and match[1] == "z" else ""))
        return None if alias in used_aliases else alias

    def _make_rule(self, vertex: Vertex, alias: Formula | None = None) -> Rule:
        terms = [term.strip_broadcast() for term in self._terms[vertex]]
        total = terms[0] if len(terms) == 1 else simplify_expression(make_elementwise(Kind.ADD, *terms))
        expression = self._builder.abbreviate_reductions(_factor_out_divisor(simplify_matrix_products(total)))
        return Rule(vertex, expression, alias, self._abbreviations.get(vertex) if len(terms) == 1 else None)

    def _build_term(self, edge: Edge, upstream: Expression) -> Expression | None:
        """The edge's rule, with `upstream` and the merged operands in place of their symbols."""
        node, graph = edge.node, get_rule_graph(edge.node, edge.input_index, edge.upstream)

        def build_argument(argument: Argument | int) -> Expression:
            if argument is Argument.UPSTREAM:
                return upstream
            if not isinstance(argument, int):
                return self._merged.get(edge.output) or make_symbol(edge.output.symbol, node.output_value)
            operand = self._recording.get_operand(node, argument)
            return (operand and self._merged.get(operand)) or self._builder.build_operand(node, argument)

        rule = self._builder.build_rule(graph, graph.result, build_argument)
        if rule is None or graph.result is None:
            return None
        if has_trait(node, Trait.ACTIVATION) and len(node.inputs) == 1 and edge.input not in self._merged:
            derivative = _build_activation_derivative(edge.output)
            product = simplify_expression(make_elementwise(Kind.MUL, upstream, derivative)).strip_broadcast()
            self._abbreviations[edge.input] = _move_to_front(simplify_matrix_products(product), upstream)
        return build_broadcast_sum(_move_to_front(rule, upstream), graph.result.shape, edge.input.shape)


def list_gradient_targets(group: Group) -> list[Vertex]:
    """The group's parameters and then its other inputs, as a textbook lists ∂L/∂W, ∂L/∂b and ∂L/∂x."""
    return sorted(group.inputs, key=lambda vertex: vertex.op is not None)


def _build_activation_derivative(activation: Vertex) -> Expression:
    """σ′(z), for the vertex a = σ(z)."""
    assert activation.formula is not None
    text, latex = activation.formula.text, activation.formula.latex
    template = Formula(text.replace("(", "′(", 1), re.sub(r"(?:\\left)?\(", r"'\g<0>", latex, count=1))
    return CallFormat("", template=template).make_call((), activation.shape)


def _move_to_front(product: Expression, upstream: Expression) -> Expression:
    """Order a product of scalars as the chain rule is read: a coefficient, upstream, and the local derivative."""
    if product.kind is not Kind.MUL or product.is_array:
        return product
    factors = sorted(product.args, key=lambda factor: (factor.kind is not Kind.NUMBER, factor is not upstream))
    return replace(product, args=tuple(factors))


def _factor_out_divisor(expression: Expression) -> Expression:
    """G K/√2 as (1/√2) G K, in each term. A gradient is a fraction, and would be too small in a numerator."""
    if expression.kind in (Kind.ADD, Kind.NEG):
        return replace(expression, args=tuple(map(_factor_out_divisor, expression.args)))
    if expression.kind is not Kind.DIV or expression.args[1].kind is not Kind.NUMBER or not expression.is_array:
        return expression
    numerator, divisor = expression.args
    if not _contains_derivative(numerator):
        return expression
    reciprocal = make_elementwise(Kind.DIV, make_number(1), divisor)
    return Expression(Kind.MUL, (reciprocal, numerator), expression.shape)


def _contains_derivative(expression: Expression) -> bool:
    return isinstance(expression.label, Derivative) or any(map(_contains_derivative, expression.args))


def _flatten_sum(expression: Expression) -> Expression:
    """(0 + a) + b as a + b. Python's `sum` starts from 0."""
    if expression.kind is not Kind.ADD:
        return expression
    first, *others = (term for arg in expression.args for term in (arg.args if arg.kind is Kind.ADD else [arg]))
    return replace(expression, args=tuple(others) if first.is_number(0) and len(others) > 1 else (first, *others))


def _count_leaves(expression: Expression) -> int:
    return sum(map(_count_leaves, expression.args)) or 1
