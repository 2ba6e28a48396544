"""Algebraic simplification. With g = 1, it turns the backward rule `-g * (x / y / y)` into −x/y²."""

import math
from collections import Counter
from dataclasses import replace

from autograd_lite.notation.expression import Expression, Kind, broadcast_shapes, make_elementwise, make_number
from autograd_lite.notation.formatting import Derivative


def simplify_expression(expression: Expression) -> Expression:
    """Simplify the root of `expression`. Its arguments must be simplified already."""
    args = expression.args
    if expression.is_elementwise:
        # Broadcasting is implicit, so it moves to the root, where it stays only if the shape requires it.
        args = tuple(arg.strip_broadcast() for arg in args)
        simplified = _simplify_elementwise(replace(expression, args=args, shape=broadcast_shapes(args)))
        return _broadcast_like(simplified, expression)
    match expression.kind:
        case Kind.BROADCAST:
            return _broadcast_like(args[0].strip_broadcast(), expression)
        case Kind.TRANSPOSE:
            return args[0].args[0] if args[0].kind is Kind.TRANSPOSE else expression if args[0].is_array else args[0]
        case Kind.MATMUL:
            left, right = (simplify_expression(arg) if arg.kind is Kind.TRANSPOSE else arg for arg in args)
            if left.is_array and right.is_array:
                return replace(expression, args=(left, right))
            return replace(_simplify_product(make_elementwise(Kind.MUL, left, right)), shape=expression.shape)
    return expression


def simplify_matrix_products(expression: Expression) -> Expression:
    """Throughout `expression`, cancel transposes and move constant factors out of products: (Aᵀ (B/2))ᵀ is Bᵀ A/2."""
    if not expression.args:
        return expression
    expression = replace(expression, args=tuple(map(simplify_matrix_products, expression.args)))
    if expression.kind not in (Kind.TRANSPOSE, Kind.MATMUL):
        return expression
    for index, arg in enumerate(expression.args):
        is_quotient = arg.kind is Kind.DIV and arg.args[1].kind is Kind.NUMBER
        if is_quotient or (arg.kind is Kind.MUL and len(arg.args) == 2 and arg.args[0].kind is Kind.NUMBER):
            operand, constant = arg.args if is_quotient else arg.args[::-1]
            args = (*expression.args[:index], operand, *expression.args[index + 1 :])
            product = simplify_matrix_products(replace(expression, args=args))
            return Expression(arg.kind, (product, constant) if is_quotient else (constant, product), expression.shape)
    if expression.kind is Kind.TRANSPOSE and (operand := expression.args[0]).kind is Kind.TRANSPOSE:
        return operand.args[0]
    if expression.kind is Kind.TRANSPOSE and operand.kind is Kind.MATMUL and len(operand.args[1].shape) > 1:
        left, right = (simplify_matrix_products(factor.transpose()) for factor in reversed(operand.args))
        return Expression(Kind.MATMUL, (left, right), expression.shape)
    return expression


def _broadcast_like(expression: Expression, target: Expression) -> Expression:
    is_same_size = math.prod(expression.shape) == math.prod(target.shape)
    return expression if is_same_size else Expression(Kind.BROADCAST, (expression,), target.shape)


def _simplify_elementwise(expression: Expression) -> Expression:
    match expression.kind:
        case Kind.ADD:
            return _simplify_sum(expression)
        case Kind.MUL | Kind.DIV | Kind.NEG:
            return _simplify_product(expression)
        case Kind.POW:
            base, exponent = expression.args
            return base if exponent.is_number(1) else make_number(1) if exponent.is_number(0) else expression
    return expression


def _simplify_sum(expression: Expression) -> Expression:
    terms = [term for arg in expression.args for term in (arg.args if arg.kind is Kind.ADD else (arg,))]
    terms = [term for term in terms if not term.is_number(0)]
    if all(term.kind is Kind.NUMBER for term in terms):
        return make_number(sum(term.value for term in terms))
    for index, term in enumerate(terms[1:], 1):
        if term.kind is Kind.NUMBER and term.value < 0:
            terms[index] = make_elementwise(Kind.NEG, make_number(-term.value))
    return terms[0] if len(terms) == 1 else make_elementwise(Kind.ADD, *terms)


def _simplify_product(expression: Expression) -> Expression:
    """Normalize nested products, quotients and negations to ±(coefficient · factors)/(coefficient · factors)."""
    sign = 1
    coefficients = [1.0, 1.0]  # side 0 is the numerator, and side 1 the denominator
    exponents = [Counter[Expression](), Counter[Expression]()]
    stack = [(expression, 0)]
    while stack:
        factor, side = stack.pop()
        match factor.kind:
            case Kind.MUL | Kind.NEG:
                sign *= -1 if factor.kind is Kind.NEG else 1
                stack += [(arg, side) for arg in reversed(factor.args)]
            case Kind.DIV:
                stack += [(factor.args[1], 1 - side), (factor.args[0], side)]
            case Kind.NUMBER:
                sign *= -1 if factor.value < 0 else 1
                coefficients[side] *= abs(factor.value)
            case _:
                exponents[side][factor] += 1

    if coefficients[0] == 0 and coefficients[1] != 0:
        return make_number(0)
    if all(coefficient.is_integer() and coefficient for coefficient in coefficients):
        divisor = math.gcd(*map(int, coefficients))
        coefficients = [coefficient / divisor for coefficient in coefficients]
    numerator, denominator = map(_make_product, coefficients, exponents)
    result = numerator if denominator.is_number(1) else make_elementwise(Kind.DIV, numerator, denominator)
    if sign > 0:
        return result
    return make_number(-result.value) if result.kind is Kind.NUMBER else make_elementwise(Kind.NEG, result)


def _make_product(coefficient: float, exponents: Counter[Expression]) -> Expression:
    factors = [base if n == 1 else make_elementwise(Kind.POW, base, make_number(n)) for base, n in exponents.items()]
    factors.sort(key=_rank_factor)
    if coefficient != 1 or not factors:
        factors.insert(0, make_number(coefficient))
    return factors[0] if len(factors) == 1 else make_elementwise(Kind.MUL, *factors)


def _rank_factor(factor: Expression) -> int:
    """The sort key of a factor: x, then cos(x), then ∂x/∂t, then arrays, then constants such as ln 2."""
    if factor.kind is Kind.CALL and factor.args and all(arg.kind is Kind.NUMBER for arg in factor.args):
        return 4
    if factor.is_array:
        return 3
    return 2 if isinstance(factor.label, Derivative) else 1 if factor.kind is Kind.CALL else 0
