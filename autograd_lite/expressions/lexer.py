"""The lexer of typed or pasted mathematics. Each token keeps its offset, so that an error can point at it."""

import itertools
import re
import unicodedata
from typing import NamedTuple

MAX_TEXT_LENGTH = 10_000

# Alternative spellings, and the symbol that the parser reads for each. One that maps to "" is skipped.
SYMBOL_ALIASES = {
    "**": "^", "ˆ": "^", "−": "-", "–": "-", "—": "-", "‐": "-", "÷": "/", "∕": "/", "⁄": "/", "∗": "*", "⊙": "*",
    "⋅": "·", "∙": "·", "•": "·", "✕": "×", "⨯": "×", "∣": "|", "∥": "‖", "\n": ";", ":=": "=", ".*": "*", "./": "/",
    ".^": "^", r"\cdot": "·", r"\times": "×", r"\odot": "*", r"\div": "/", r"\|": "‖", r"\left": "", r"\right": "",
    r"\,": "", "$": "",
}  # fmt: skip
SYMBOLS = set("+-*/^@·×()[]{}|‖,;=.")
CONTINUATION_SYMBOLS = set("+-*/^@·×([{,;=")  # a line that ends in one of these continues on the next
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+(?:\.(?![*/^])[0-9]*)?|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)"
    rf"|(?P<alias>{'|'.join(map(re.escape, SYMBOL_ALIASES))})"
    r"|(?:\\|(?:np|numpy|math|torch|al|F)\.(?=[a-z]))?(?P<word>[√∑]|[^\W\d_](?:_\{\w+\}|[\w\u0300-\u036f])*)"
    r"|(?P<other>.)",
)


class Token(NamedTuple):
    kind: str  # "number", "word", "end", or the symbol itself
    text: str
    offset: int  # in `full_text`
    follows_space: bool  # the only difference between `sin x y` and `sin xy`
    full_text: str


class ExpressionError(ValueError):
    """An error in an expression. Its message is one line, with ▶ before `token`."""

    def __init__(self, token: Token, reason: str) -> None:
        text, offset = token.full_text, token.offset
        before = ("…" if offset > 30 else "") + text[max(offset - 30, 0) : offset]
        after = text[offset : offset + 30] + ("…" if len(text) > offset + 30 else "")
        excerpt = "".join(char if char.isprintable() else " " for char in f"{before}▶{after}")
        super().__init__(f'column {offset + 1} of "{excerpt}": {reason}')


def normalize_name(name: str) -> str:
    """Return the form that all spellings of `name` have in common.

    >>> {normalize_name(name) for name in ["x1", "x₁", "x_1", "x_{1}"]}
    {'x1'}
    """
    return re.sub(r"_(?=\d)", "", re.sub(r"\{(\w+)\}", r"\1", unicodedata.normalize("NFKC", name)))


def tokenize(text: str) -> list[Token]:
    """Return the tokens of `text`, ending with one of kind "end".

    >>> [token.text for token in tokenize("2x² − 1")]
    ['2', 'x', '^', '(', '2', ')', '-', '1', '']
    """
    end = Token("end", "", min(len(text), MAX_TEXT_LENGTH), False, text)
    if len(text) > MAX_TEXT_LENGTH:
        raise ExpressionError(end, f"the limit is {MAX_TEXT_LENGTH:,} characters. Write anything longer in Python.")
    tokens: list[Token] = []
    offset = 0
    for tag, characters in itertools.groupby(text, _get_decomposition_tag):
        chunk = "".join(map(_normalize_character, characters))
        location = offset, text[offset - 1 : offset].isspace(), text
        if tag == "<super>":  # x⁻¹ is x^(-1)
            caret, opener, closer = (Token(symbol, symbol, *location) for symbol in "^()")
            tokens += [caret, opener, *_scan_chunk(chunk, offset, text), closer]
        elif tag == "<fraction>":
            tokens += [Token("number", repr(unicodedata.numeric(char)), *location) for char in chunk]
        else:
            tokens += _scan_chunk(chunk, offset, text)
        offset += len(chunk)
    tokens[1:] = [
        token
        for previous, token in itertools.pairwise(tokens)
        if not (previous.kind in CONTINUATION_SYMBOLS and text[token.offset] == "\n")
    ]
    return _insert_commas([*tokens, end])


def _get_decomposition_tag(char: str) -> str:
    tag = unicodedata.decomposition(char).partition(" ")[0]
    return tag if tag in ("<super>", "<fraction>") else ""


def _normalize_character(char: str) -> str:
    """Convert a mathematical italic or full-width character to the ordinary one. A subscript, part of a name, stays."""
    normalized = unicodedata.normalize("NFKC", char)
    return normalized if len(normalized) == 1 and not unicodedata.decomposition(char).startswith("<sub>") else char


def _scan_chunk(chunk: str, chunk_offset: int, full_text: str) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(chunk):
        kind, offset = str(match.lastgroup), chunk_offset + match.start()
        text = SYMBOL_ALIASES[match[kind]] if kind == "alias" else match[kind].replace("−", "-")
        token = Token(kind, text, offset, full_text[offset - 1 : offset].isspace(), full_text)
        if kind in ("number", "word"):
            tokens.append(token)
        elif text in SYMBOLS:
            tokens.append(token._replace(kind=text))
        elif text in ("'", "′", "’"):
            raise ExpressionError(token, "a name cannot contain a prime or a quote. For a transpose, write W.T or W^T.")
        elif text.strip() and unicodedata.category(text) != "Cf":  # Cf: invisible characters, common in pasted text
            raise ExpressionError(token, f"{text!r} has no meaning in an expression.")
    return tokens


def _insert_commas(tokens: list[Token]) -> list[Token]:
    """Insert commas in `[[1 -2] [3 4]]`, as NumPy prints it and MATLAB reads it. `[1 - 2]` stays a difference."""
    comma_indices: set[int] = set()
    depth, row_start = 0, None  # `row_start` is the index of the last "[", while only numbers have followed it
    for index, token in enumerate(tokens):
        if token.kind == ";" and depth and (tokens[index - 1].kind, tokens[index + 1].kind) == ("]", "["):
            tokens[index] = token._replace(kind=",", text=",")  # NumPy prints each row on its own line
        elif token.kind == "[":
            if depth and tokens[index - 1].kind == "]" and token.follows_space:
                comma_indices.add(index)
            depth, row_start = depth + 1, index
        elif token.kind == "]":
            row_indices = range(index if row_start is None else row_start + 1, index)
            comma_indices.update(i for i in row_indices if is_separate_number(*tokens[i - 1 : i + 2]))
            depth, row_start = depth - 1, None
        elif token.kind not in ("number", "+", "-", "/", ";"):
            row_start = None
    for index in sorted(comma_indices, reverse=True):
        tokens.insert(index, tokens[index]._replace(kind=",", text=","))
    return tokens


def is_separate_number(previous: Token, token: Token, following: Token) -> bool:
    """Return whether `token` starts a second number after a space, as in `1 2` and `1 -2` but not `1 - 2`."""
    is_sign = token.kind in ("+", "-") and not following.follows_space
    return previous.kind == "number" and token.follows_space and (is_sign or token.kind == "number")
