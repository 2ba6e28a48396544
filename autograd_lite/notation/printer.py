"""Printing an expression as text and LaTeX, with only the parentheses that it needs.

Juxtaposed arrays are a matrix product. Elementwise operations that could be read as matrix functions use
Hadamard notation: A ⊙ B, A ⊘ B, A^∘2, e^∘A and ln∘(A).
"""

import functools
import math
import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from autograd_lite.notation import formatting
from autograd_lite.notation.escaping import SUPERSCRIPT_CHARACTERS, SUPERSCRIPTS, escape_latex_upright
from autograd_lite.notation.expression import CallFormat, Expression, Kind
from autograd_lite.notation.formatting import ATOMIC_NAME, COMMA, LETTER_NAME, MAX_TERM_COUNT, Derivative, Formula

LATEX_FUNCTIONS = {"sin", "cos", "tan", "tanh", "sinh", "cosh", "exp", "max", "min"}
# These also name matrix functions. Activations, such as tanh, are elementwise by convention.
MATRIX_FUNCTION = re.compile(
    r"(?:\\text\{|\\)?(?:exp|expm1|ln|log\d*|(?:a|arc)?(?:sin|cos)h?|(?:a|arc)?tan|arctanh)\}?(?=\(|\\left\()"
)
PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")

_RELATION = r"[<>=≤≥≠]|\\[gln]eq"
_OPENING_DELIMITER = re.compile(rf"(?:^|[(\[{{|,;⌊]|{_RELATION})\s*$")
_CLOSING_DELIMITER = re.compile(rf"\s*(?:$|[)\]}}|,;⌋]|\\right|{_RELATION})")
_ARGUMENT_LIST = re.compile(r"\(((?:[^(){}]|\{\w+\})*)\)")
_TEXT_COMMAND = re.compile(r"\\(?:operatorname|text|mathrm)$")


class Precedence(IntEnum):
    """How tightly an expression binds. It is parenthesized where a higher precedence is required."""

    SUM = 1
    NEGATION = 2
    PRODUCT = 3
    FRACTION = 4  # ∂L/∂x, and any \frac in LaTeX
    PREFIX = 5  # ln 2, √x
    POWER = 6
    ATOM = 7


SUM, NEGATION, PRODUCT, FRACTION, PREFIX, POWER, ATOM = Precedence


class Printed(NamedTuple):
    text: str
    precedence: Precedence


NAMED_CONSTANTS = {
    math.pi: ("π", r"\pi ", ATOM),
    math.sqrt(math.pi): ("√π", r"\sqrt{\pi}", PREFIX),
    math.sqrt(2 * math.pi): ("√(2π)", r"\sqrt{2\pi}", PREFIX),
    math.log(2): ("ln 2", r"\ln 2", PREFIX),
    math.log(10): ("ln 10", r"\ln 10", PREFIX),
}
MAX_RADICAND = 100_000


@functools.lru_cache(maxsize=1024)
def find_named_constant(value: float) -> tuple[str, str, Precedence] | None:
    """The text, LaTeX and precedence of a constant such as π, √2 or 1/√8, if `value` is that to machine precision.

    >>> [constant and constant[0] for constant in map(find_named_constant, (2**0.5, 8**-0.5, 1.41421, 2.0))]
    ['√2', '1/√8', None, None]
    """
    if value in NAMED_CONSTANTS or not MAX_RADICAND**-0.5 <= abs(value) <= MAX_RADICAND**0.5:
        return NAMED_CONSTANTS.get(value)
    is_reciprocal = abs(value) < 1
    radicand = round(value**-2 if is_reciprocal else value**2)
    root = radicand ** (-0.5 if is_reciprocal else 0.5)
    # 1 / sqrt(n) and n ** -0.5 may differ in the last bit, and a float32 tensor rounds the constant.
    is_root = abs(abs(value) - root) <= math.ulp(root) or abs(value) == float(np.float32(root))
    if not is_root or math.isqrt(radicand) ** 2 == radicand:
        return None
    text, latex = f"√{radicand}", rf"\sqrt{{{radicand}}}"
    text, latex = (f"1/{text}", rf"\frac{{1}}{{{latex}}}") if is_reciprocal else (text, latex)
    return (f"−{text}", f"-{latex}", NEGATION) if value < 0 else (text, latex, FRACTION if is_reciprocal else PREFIX)


def typeset_expression(expression: Expression, digits: int = 0) -> Formula:
    """Print `expression`. If `digits` is given, each scalar symbol becomes its value, to that many digits."""
    return Formula(*(Printer(is_latex, digits).print_expression(expression).text for is_latex in (False, True)))


class Printer:
    """A recursive printer for one notation. An expression is one op or one rule, so it is never deep."""

    def __init__(self, is_latex: bool, digits: int) -> None:
        self.is_latex, self.digits = is_latex, digits

    def print_expression(self, expression: Expression) -> Printed:
        args = expression.args
        match expression.kind:
            case Kind.NUMBER:
                return self._print_constant(expression.value)
            case Kind.SYMBOL:
                return self._print_symbol(expression)
            case Kind.ADD:
                return Printed(self._format_operand(args[0]) + "".join(map(self._format_addend, args[1:])), SUM)
            case Kind.NEG:
                return Printed(self._select_text("−", "-") + self._format_operand(args[0], PRODUCT), NEGATION)
            case Kind.MUL:
                return self._print_product(args)
            case Kind.DIV:
                return self._print_quotient(*args, is_matrix=expression.is_matrix)
            case Kind.POW:
                return self._print_power(*args, is_matrix=expression.is_matrix)
            case Kind.SQRT:
                return self._print_square_root(args[0], expression.is_matrix)
            case Kind.TRANSPOSE:
                if self.digits and not expression.is_array:
                    return self.print_expression(args[0])
                return Printed(self._format_operand(args[0], ATOM) + self._select_text("ᵀ", r"^{\top}"), POWER)
            case Kind.MATMUL:
                if self.digits and not (args[0].is_array or args[1].is_array):
                    return self._print_product(args)
                left = self._format_operand(args[0], FRACTION if self.is_latex else POWER)
                return Printed(left + self._select_text(" ", r"\, ") + self._format_operand(args[1], FRACTION), PRODUCT)
            case Kind.INDEX:
                operand = self._format_operand(args[0], POWER if _is_letter(args[0]) else ATOM)
                return Printed(operand + self._get_text(expression.label), ATOM)
            case Kind.BROADCAST:
                call = CallFormat("broadcast", (formatting.typeset_text(formatting.format_shape(expression.shape)),))
                return self.print_expression(call.make_call(args))
            case Kind.CALL:
                text, precedence = self._print_call(expression.call, args)
                if expression.is_matrix and not expression.call.is_custom and (name := MATRIX_FUNCTION.match(text)):
                    text = name[0] + self._select_text("∘", r"^{\circ}") + text[name.end() :]
                return Printed(text, precedence)

    def _format_operand(self, expression: Expression, min_precedence: Precedence = SUM) -> str:
        text, precedence = self.print_expression(expression)
        return text if precedence >= min_precedence else self._parenthesize(text)

    def _parenthesize(self, text: str) -> str:
        return self._get_text(Formula(text, text).parenthesize())

    def _select_text(self, text: str, latex: str) -> str:
        return latex if self.is_latex else text

    def _get_text(self, formula: Formula) -> str:
        return formula.latex if self.is_latex else formula.text

    def _print_number(self, value: float, digits: int) -> Printed:
        number = formatting.typeset_number(value, digits)
        precedence = NEGATION if number.text[0] == "−" else PRODUCT if "e" in number.text else ATOM
        return Printed(self._get_text(number), precedence)

    def _print_constant(self, value: float) -> Printed:
        if constant := find_named_constant(value):
            text, latex, precedence = constant
            return Printed(self._select_text(text, latex), precedence)
        return self._print_number(value, max(self.digits, formatting.count_constant_digits(value)))

    def _print_symbol(self, symbol: Expression) -> Printed:
        if self.digits and symbol.value is not None and not symbol.is_array:
            return self._print_number(symbol.value, self.digits)
        label = symbol.label
        if not ATOMIC_NAME.fullmatch(label.text):
            return Printed(self._get_text(label), FRACTION if isinstance(label, Derivative) else SUM)
        return Printed(self._get_text(label), POWER if label.text[-1] in SUPERSCRIPT_CHARACTERS + "⁾" else ATOM)

    def _format_addend(self, addend: Expression) -> str:
        if addend.kind is Kind.NEG:
            return self._select_text(" − ", " - ") + self._format_operand(addend.args[0], PRODUCT)
        if addend.kind is Kind.MUL:
            return " + " + self._print_product(addend.args, follows_operator=True).text
        return " + " + self._format_operand(addend, PRODUCT)

    def _print_product(self, factors: tuple[Expression, ...], follows_operator: bool = False) -> Printed:
        has_hadamard_product = sum(factor.is_array for factor in factors) > 1
        text, result_precedence, follows_array, follows_parenthesis = "", PRODUCT, False, False
        for index, factor in enumerate(factors):
            factor_text, precedence = self.print_expression(factor)
            is_ambiguous = factor.kind in (Kind.DIV, Kind.CALL) or (factor.kind is Kind.MATMUL and has_hadamard_product)
            # In text, "ln 2·x" could be read as the logarithm of 2·x.
            could_absorb_next = index + 1 < len(factors) and not (factor.is_array and has_hadamard_product)
            needs_parentheses = (
                precedence < PRODUCT
                or (precedence is PRODUCT and is_ambiguous)
                or (precedence in (FRACTION, PREFIX) and could_absorb_next and not self.is_latex)
            )
            is_leading = index == 0 and not follows_operator
            if is_leading and precedence is NEGATION and factor.kind in (Kind.NUMBER, Kind.SYMBOL):
                result_precedence, needs_parentheses = NEGATION, False
            factor_text = self._parenthesize(factor_text) if needs_parentheses else factor_text
            if follows_array and factor.is_array:
                text += self._select_text(" ⊙ ", r" \odot ")
            elif index:
                text += self._get_product_sign(factors[index - 1], follows_parenthesis, factor, factor_text)
            text += factor_text
            follows_array, follows_parenthesis = follows_array or factor.is_array, needs_parentheses
        return Printed(text, result_precedence)

    def _get_product_sign(self, left: Expression, follows_parenthesis: bool, right: Expression, right_text: str) -> str:
        """The operator between two factors, which is omitted where a textbook omits it."""
        if self.digits:
            return self._select_text(" × ", r" \times ")
        is_coefficient = left.kind is Kind.NUMBER and abs(left.value) not in (0, 1)
        is_coefficient = is_coefficient and self._format_operand(left).lstrip("-−").replace(".", "").isdigit()
        first_character = right_text.removeprefix(r"\left").lstrip("\\")[:1]
        if first_character == "(":
            follows_letter = _is_letter(left) and left.label.text != "σ"  # σ(1 − x) would be a sigmoid
            if right.kind is not Kind.NUMBER and (is_coefficient or follows_parenthesis or follows_letter):
                return ""
        elif right.kind is Kind.CALL and not right.is_array and first_character.isalpha():
            return self._select_text(" ", r"\, ")
        elif is_coefficient and (
            (right.kind is Kind.SQRT and not right.is_matrix)
            or _is_letter(right.args[0] if right.kind in (Kind.POW, Kind.SQRT) else right)
        ):
            return ""
        return self._select_text("·", r" \cdot ")

    def _print_quotient(self, numerator: Expression, denominator: Expression, *, is_matrix: bool) -> Printed:
        if is_matrix and denominator.is_array:  # A/B would be A B⁻¹
            left = self._format_operand(numerator, FRACTION if numerator.kind is Kind.MATMUL else PRODUCT)
            right = self._format_operand(denominator, PREFIX)
            return Printed(left + self._select_text(" ⊘ ", r" \oslash ") + right, PRODUCT)
        left, precedence = self.print_expression(numerator)
        if self.is_latex:
            return Printed(rf"\frac{{{left}}}{{{self._format_operand(denominator)}}}", FRACTION)
        last_factor = numerator.args[-1] if numerator.kind in (Kind.MUL, Kind.MATMUL) else numerator
        if precedence is SUM or self.print_expression(last_factor).precedence in (FRACTION, PREFIX):
            left, precedence = self._parenthesize(left), PRODUCT
        return Printed(f"{left}/{self._format_operand(denominator, PREFIX)}", min(precedence, PRODUCT))

    def _print_power(self, base: Expression, exponent: Expression, *, is_matrix: bool) -> Printed:
        base_text, (exponent_text, precedence) = self._format_operand(base, ATOM), self.print_expression(exponent)
        if self.is_latex:
            exponent_text = rf"\circ {self._format_operand(exponent, FRACTION)}" if is_matrix else exponent_text
            return Printed(f"{base_text}^{{{exponent_text}}}", POWER)
        if not is_matrix and re.fullmatch("−?([0-9]+|[a-pr-z])", exponent_text):
            return Printed(base_text + "".join(SUPERSCRIPTS[character] for character in exponent_text), POWER)
        operator = "^∘" if is_matrix else "^"
        if precedence is ATOM and exponent.kind in (Kind.SYMBOL, Kind.NUMBER):
            return Printed(base_text + operator + exponent_text, PREFIX)
        return Printed(f"{base_text}{operator}({exponent_text})", POWER)

    def _print_square_root(self, radicand: Expression, is_matrix: bool) -> Printed:
        if is_matrix:
            exponent = self._select_text("^∘(1/2)", r"^{\circ (1/2)}")
            return Printed(self._format_operand(radicand, ATOM) + exponent, POWER)
        if self.is_latex:
            return Printed(rf"\sqrt{{{self._format_operand(radicand)}}}", POWER)
        return Printed("√" + self._format_operand(radicand, ATOM), PREFIX)

    def _print_call(self, call: CallFormat, args: tuple[Expression, ...]) -> Printed:
        if call.is_logarithm and args[0].kind is Kind.NUMBER and args[0].value > 0:
            return Printed(self._select_text("ln ", r"\ln ") + self._format_operand(args[0], ATOM), PREFIX)
        extra_args = args[len(call.parameters) :]
        if len(extra_args) <= MAX_TERM_COUNT:
            items = list(map(self._format_operand, extra_args))
        else:
            items = list(map(self._format_operand, (*extra_args[: MAX_TERM_COUNT - 2], extra_args[-1])))
            items.insert(-1, self._select_text("…", r"\ldots "))
        items += map(self._get_text, call.options)
        comma = self._get_text(COMMA)
        if call.template is None:
            latex_name = f"\\{call.name}" if call.name in LATEX_FUNCTIONS else escape_latex_upright(call.name)
            return Printed(self._select_text(call.name, latex_name) + self._parenthesize(comma.join(items)), ATOM)

        template = self._get_text(call.template)
        if self.is_latex and r"\left" not in template and any(r"\frac" in self._format_operand(arg) for arg in args):
            template = _ARGUMENT_LIST.sub(r"\\left(\1\\right)", template)
        text = self._fill_template(template, dict(zip(call.parameters, args, strict=False)))
        if items:
            closing = r"\right)" if text.endswith(r"\right)") else ")"
            text = comma.join([text.removesuffix(closing), *items]) + closing
        return Printed(text, _get_template_precedence(call.template.text))

    def _fill_template(self, template: str, args: dict[str, Expression]) -> str:
        """Substitute `args` for their placeholders. One that is not between delimiters may need parentheses."""

        def format_argument(match: re.Match[str]) -> str:
            before, after = template[: match.start()], template[match.end() :]
            if match[1] not in args or (self.is_latex and _TEXT_COMMAND.search(before)):
                return match[0]
            is_opened, is_closed = _OPENING_DELIMITER.search(before), _CLOSING_DELIMITER.match(after)
            if is_opened and is_closed:
                return self._format_operand(args[match[1]])
            is_addend = (is_opened or re.search("[-−+] $", before)) and (is_closed or re.match(" [-−+] ", after))
            text = self._format_operand(args[match[1]], PRODUCT if is_addend else ATOM)
            if self.is_latex:
                return f"{{{text}}}"
            is_juxtaposed = re.search(r"[\w}]$", before) and not is_addend  # "2{x}" must not merge with a digit
            if is_juxtaposed and (text[0].isdigit() or (before[-1].isalpha() and text[0].isalpha())):
                return self._parenthesize(text)
            return text

        return PLACEHOLDER.sub(format_argument, template)


def _is_letter(expression: Expression) -> bool:
    return expression.kind is Kind.SYMBOL and LETTER_NAME.fullmatch(expression.label.text) is not None


def accepts_more_arguments(template: Formula) -> bool:
    """Whether `template` is one call, such as "f({x})", so that arguments can precede its last parenthesis."""
    is_call = re.fullmatch(r"[^\W\d]\w*\(.*\)", template.text) and _get_template_precedence(template.text) is ATOM
    return bool(is_call) and template.latex.endswith(")")


def _get_template_precedence(template: str) -> Precedence:
    """Classify `template` after replacing each placeholder with # and each delimited group with @."""
    skeleton, group_count = PLACEHOLDER.sub("#", template), 1
    while group_count:
        skeleton, group_count = re.subn(r"\([^()]*\)|\[[^\[\]]*\]|⌊[^⌊⌋]*⌋|\|[^|]*\||‖[^‖]*‖", "@", skeleton)
    if re.fullmatch("(?:[^\\W\\d][\\w′]*)?[@#]", skeleton):
        return ATOM
    if re.fullmatch(f"\\w*[@#][{SUPERSCRIPT_CHARACTERS}₀-₉]+", skeleton) and not skeleton[0].isdigit():
        return POWER
    if skeleton == "√@":
        return PREFIX
    return SUM if re.search("[-−+<>=≤≥≠]|[a-z] ", skeleton) else PRODUCT
