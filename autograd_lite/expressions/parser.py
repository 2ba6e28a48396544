"""The grammar of expressions: tokens in, a syntax tree out. No text is ever evaluated as Python.

From lowest precedence to highest: `+ −`; `× ÷ @` and adjacent factors; a sign; a power; brackets, calls and indices.
Input on which textbooks and calculators disagree, such as `1/2x`, is an error whose message shows both meanings.
"""

import math
from collections.abc import Iterable

from autograd_lite.expressions import syntax_tree as ast
from autograd_lite.expressions.functions import CONSTANTS, FUNCTIONS, OPERATORS, find_function, split_word
from autograd_lite.expressions.lexer import ExpressionError, Token, normalize_name
from autograd_lite.expressions.syntax_tree import SyntaxNode, iterate_postorder
from autograd_lite.ops.arithmetic import neg

MAX_DEPTH = 100
CLOSERS = {"(": ")", "[": "]", "{": "}", "|": "|", "‖": "‖"}
DECIMAL_COMMA_MESSAGE = "write a decimal with a point, as in 0.75, and a vector as [1, 2]."


class Parser:
    """A recursive-descent parser with one method for each level of precedence."""

    def __init__(self, tokens: list[Token], names: Iterable[str], strict: bool) -> None:
        self.remaining_tokens = tokens[::-1]  # the next token is last
        self.previous_token = tokens[0]
        self.names = set(map(normalize_name, names))
        self.strict = strict
        self.open_brackets: list[str] = []
        self.depth = 0

    # Tokens

    def peek_token(self) -> Token:
        """Return the next token. A word such as `xy` is split here, so that the power in `xy^2` applies only to y."""
        if self.peek_kinds(1) == ["word"]:
            word, following = self.remaining_tokens.pop(), self.remaining_tokens[-1]
            is_called = following.kind == "(" and not following.follows_space
            self.remaining_tokens += split_word(word, self.names, is_called, self.strict)[::-1]
        return self.remaining_tokens[-1]

    def peek_kinds(self, count: int) -> list[str]:
        return [token.kind for token in self.remaining_tokens[: -count - 1 : -1]]

    def peek_texts(self, count: int) -> list[str]:
        return [token.text for token in self.remaining_tokens[: -count - 1 : -1]]

    def consume_tokens(self, count: int = 1) -> Token:
        """Consume `count` tokens, and return the first."""
        first, self.previous_token = self.remaining_tokens[-1], self.remaining_tokens[-count]
        del self.remaining_tokens[-count:]
        return first

    def accept_token(self, *kinds: str) -> Token | None:
        return self.consume_tokens() if self.remaining_tokens[-1].kind in kinds else None

    def is_function(self, token: Token) -> bool:
        return token.kind == "word" and normalize_name(token.text) not in self.names and bool(find_function(token.text))

    def is_factor_next(self) -> bool:
        kind = self.peek_token().kind
        is_closing_bar = kind in ("|", "‖") and self.open_brackets[-1:] == [kind]
        return kind in ("word", "number", *CLOSERS) and not is_closing_bar

    def make_unexpected_token_error(self) -> ExpressionError:
        token = self.peek_token()
        reasons = {
            **dict.fromkeys(")]}", f'this "{token.text}" has no opening bracket.'),
            ",": DECIMAL_COMMA_MESSAGE,
            "=": 'only a name can come before "=". Put ";" between assignments.',
        }
        return ExpressionError(token, reasons.get(token.kind, f'"{token.text}" cannot come here.'))

    # Grammar

    def parse_statements(self) -> list[SyntaxNode]:
        """Parse assignments separated by `;` or `,`. The last statement may be an expression without a name."""
        statements = []
        while self.accept_token(";"):
            pass
        while True:
            start, target = self.remaining_tokens[-1], self.parse_target()
            value = self.parse_sum()
            statements.append(ast.Assignment(target, [value]) if target else value)
            if target:
                self.names.add(normalize_name(target.text))
            has_separator = self.peek_kinds(3) == [",", "word", "="] and bool(self.accept_token(","))
            while self.accept_token(";"):
                has_separator = True
            if self.peek_kinds(1) == ["end"]:
                return statements
            if not has_separator:
                raise self.make_unexpected_token_error()
            if not target:
                raise ExpressionError(start, "nothing uses this result. Name it, as in q = x + y; f = q * z.")

    def parse_target(self) -> Token | None:
        """Parse `f =` or `f(x, y) =`, if that comes next, and return the token of `f`."""
        length = 1
        if self.peek_kinds(2) == ["word", "("]:
            length = 2
            while self.remaining_tokens[-length - 1].kind in ("word", ","):
                length += 1
            length = length + 1 if self.remaining_tokens[-length - 1].kind == ")" else 1
        is_target = self.peek_kinds(1) == ["word"] and self.remaining_tokens[-length - 1].kind == "="
        return self.consume_tokens(length + 1) if is_target else None

    def parse_sum(self) -> SyntaxNode:
        tree = self.parse_product()
        while operator := self.accept_token("+", "-"):
            tree = ast.Call(operator, [tree, self.parse_product()], OPERATORS[operator.kind])
        return tree

    def parse_product(self) -> SyntaxNode:
        tree, follows_division = self.parse_signed(), False
        while True:
            if operator := self.accept_token("*", "/"):
                tree = ast.Call(operator, [tree, self.parse_signed()], OPERATORS[operator.kind])
            elif operator := self.accept_token("@", "·", "×"):
                tree = ast.Product(operator, [tree, self.parse_signed()], operator.kind)
            elif not self.is_factor_next():
                return tree
            else:
                tree = self.parse_adjacent_factor(tree, follows_division)
            follows_division = operator is not None and operator.kind == "/"

    def parse_adjacent_factor(self, left: SyntaxNode, follows_division: bool = False) -> ast.Product:
        token = self.peek_token()
        if token.kind == "number":
            raise ExpressionError(token, "an operator is missing before this number, such as * or ^.")
        if follows_division:
            raise ExpressionError(token, "is this in the numerator or the denominator? Write (a/b)c or a/(bc).")
        return ast.Product(token, [left, self.parse_signed()], "")

    def parse_signed(self) -> SyntaxNode:
        """Every kind of nesting recurses through this method, so it enforces MAX_DEPTH."""
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:
            reason = f"the limit is {MAX_DEPTH} levels of nesting. Assign names to the inner expressions."
            raise ExpressionError(self.peek_token(), reason)
        sign = self.accept_token("+", "-")
        tree = self.parse_signed() if sign else self.parse_power()
        self.depth -= 1
        return ast.Call(sign, [tree], neg) if sign and sign.kind == "-" else tree

    def parse_power(self) -> SyntaxNode:
        base = self.parse_suffixes(self.parse_atom())
        if not (caret := self.accept_token("^")):
            return base
        exponent = self.parse_signed()
        last, following = self.previous_token, self.peek_token()
        # x^2y is the polynomial x²y, but in e^2x and x^1/2 the exponent is probably more than the first token.
        may_be_product = following.kind == "word" and (isinstance(base, ast.Number) or last.kind == "word")
        may_be_fraction = following.kind == "/" and last.text == "1"
        if last.kind in ("number", "word") and not following.follows_space and (may_be_product or may_be_fraction):
            raise ExpressionError(following, "is this in the exponent? Write a^(bc) or (a^b)c.")
        if isinstance(base, ast.Number) and base.token.text == "e":
            return ast.Call(base.token, [exponent], FUNCTIONS["exp"].run)
        return ast.Call(caret, [base, exponent], OPERATORS["^"])

    def parse_suffixes(self, tree: SyntaxNode) -> SyntaxNode:
        """Parse any number of `.T`, `^T`, `.sum()` and `[0]` after `tree`."""
        while True:
            is_adjacent = not self.remaining_tokens[-1].follows_space and self.previous_token.kind != "number"
            match self.peek_texts(8):
                case [("." | "^") as symbol, "T", *_] if symbol == "." or "T" not in self.names:
                    tree = ast.Transpose(self.consume_tokens(2), [tree])
                case ["^", "(", "T", ")", *_] | ["^", "{", "T", "}", *_] if "T" not in self.names:
                    tree = ast.Transpose(self.consume_tokens(4), [tree])
                case [".", name, "(", ")", *_] if (function := find_function(name)) and 1 in function.argument_counts:
                    tree = ast.Call(self.consume_tokens(4), [tree], function.run)
                case ["[", *texts] if is_adjacent and (index := _parse_index(texts)):
                    tree = ast.Subscript(self.consume_tokens(texts.index("]") + 2), [tree], index)
                case _:
                    return tree

    def parse_atom(self) -> SyntaxNode:
        token = self.peek_token()
        if self.is_function(token):
            return self.parse_call()
        if self.accept_token("number"):
            value = float(token.text)
            if math.isinf(value) or (value == 0 and token.text.lower().partition("e")[0].strip("0.")):
                raise ExpressionError(token, "this number is out of range. Magnitudes run from 1e-308 to 1e308.")
            return ast.Number(token, [], value)
        if self.accept_token("word"):
            is_constant = token.text in CONSTANTS and normalize_name(token.text) not in self.names
            return ast.Number(token, [], CONSTANTS[token.text]) if is_constant else ast.Name(token, [])
        if token.kind in CLOSERS:
            return self.parse_bars() if token.kind in ("|", "‖") else self.parse_brackets()
        actual = "the end" if token.kind == "end" else f'"{token.text}"'
        raise ExpressionError(token, f"a number, a name or a bracket must come here, not {actual}.")

    def parse_rows(self) -> list[list[SyntaxNode]]:
        """Parse from an opening bracket to its closing one. `,` separates items, and in `[]`, `;` separates rows."""
        opener = self.consume_tokens()
        closer = CLOSERS[opener.kind]
        self.open_brackets.append(opener.kind)
        rows = [[self.parse_sum()]]
        while True:
            if opener.kind == "[" and self.accept_token(";"):
                rows.append([])
            elif opener.kind in ("|", "‖") or not self.accept_token(",") or self.peek_kinds(1) == [closer]:
                break
            rows[-1].append(self.parse_sum())
        if not self.accept_token(closer):
            if self.peek_token().kind in ("end", ";"):
                raise ExpressionError(opener, f'this "{opener.text}" is never closed.')
            raise ExpressionError(self.peek_token(), f'"{closer}" must come here, to close the "{opener.text}".')
        self.open_brackets.pop()
        return rows

    def parse_brackets(self) -> SyntaxNode:
        """Parse a group, a vector or a matrix: `(x + y)`, `[x + y]`, `[1, 2]`, `[1 2; 3 4]`."""
        opener = self.peek_token()
        starts_item = self.open_brackets[-1:] == ["["] and self.previous_token.kind in ("[", ",")
        rows = self.parse_rows()
        if len(set(map(len, rows))) > 1:
            raise ExpressionError(opener, "the rows of this matrix differ in length.")
        match items := [item for row in rows for item in row]:
            case [ast.Number(), ast.Number(token)] if opener.kind != "[" and not token.follows_space:
                raise ExpressionError(opener, DECIMAL_COMMA_MESSAGE)
            case [item]:
                is_row = starts_item and self.peek_kinds(1) in ([","], ["]"])
                is_literal = isinstance(item, ast.ArrayLiteral) or not find_first_name(item)
                if opener.kind != "[" or not (is_row or is_literal):
                    return item
        return ast.ArrayLiteral(opener, items, len(rows))

    def parse_bars(self) -> ast.Call:
        """Parse `|x|`, which is an absolute value, or `‖x‖` or `||x||`, which are a norm."""
        opener = self.peek_token()
        [[item]] = self.parse_rows()
        if isinstance(item, ast.Call) and item.token.kind == "|" and item.token.offset == opener.offset + 1:
            return ast.Call(opener, item.operands, FUNCTIONS["norm"].run)
        return ast.Call(opener, [item], FUNCTIONS["norm" if opener.kind == "‖" else "abs"].run)

    def parse_call(self) -> ast.Call:
        """Parse `sin(x)`, `max(x, y)`, `sin 2x`, `sin² x` or `\\frac{x}{y}`."""
        name = self.consume_tokens()
        function = find_function(name.text)
        assert function is not None
        if caret := self.accept_token("^"):
            match self.peek_kinds(3):
                case ["number", *_] | ["(", "number", ")"] | ["{", "number", "}"]:
                    exponent = self.parse_atom()
                case _:
                    reason = f"this could be an inverse or a power. Write {name.text}(x)^n for a power."
                    raise ExpressionError(caret, reason)
        has_brackets = self.peek_kinds(1) in (["("], ["{"])
        arguments = self.parse_rows()[0] if has_brackets else [self.parse_bare_argument(name)]
        if has_brackets and name.text == "frac" and self.peek_kinds(1) == ["{"]:
            arguments += self.parse_rows()[0]
        if len(arguments) not in (counts := function.argument_counts):
            expected = f"{'up to ' * (len(counts) > 1)}{counts[-1]} argument{'s' * (counts[-1] > 1)}"
            raise ExpressionError(name, f"{name.text} takes {expected}, not {len(arguments)}.")
        call = ast.Call(name, arguments, function.run)
        return ast.Call(caret, [call, exponent], OPERATORS["^"]) if caret else call

    def parse_bare_argument(self, name: Token) -> SyntaxNode:
        """As in textbooks, `sin 2x` is sin(2x) and `sin x cos x` is a product of two functions."""
        if not self.is_factor_next() and self.peek_token().kind != "-":
            raise ExpressionError(name, f"{name.text} is a function, so it needs an argument: {name.text}(x).")
        ambiguity_message = f"is this inside {name.text} or after it? Put its argument in brackets."
        argument = self.parse_signed()
        while self.is_factor_next() and not self.is_function(token := self.peek_token()):
            continues_term = token.kind == "word" or self.previous_token.kind == "number"
            if token.follows_space or name.text == "√" or not continues_term:
                raise ExpressionError(token, ambiguity_message)
            argument = self.parse_adjacent_factor(argument)
        if (token := self.peek_token()).kind in ("/", "*") and not token.follows_space and name.text != "√":
            raise ExpressionError(token, ambiguity_message)
        return argument


def find_first_name(tree: SyntaxNode) -> ast.Name | None:
    return next((node for node in iterate_postorder([tree]) if isinstance(node, ast.Name)), None)


def _parse_index(texts: list[str]) -> tuple[int, ...]:
    """Return the integers of `[0]` or `[0, -1]`, given the texts after `[`. For any other content, return ()."""
    numbers = "".join(texts[: texts.index("]")] if "]" in texts else []).split(",")
    is_index = all(number.removeprefix("-").isdecimal() and len(number) < 10 for number in numbers)
    return tuple(map(int, numbers)) if is_index else ()
