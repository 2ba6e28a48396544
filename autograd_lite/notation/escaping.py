"""Converting Unicode text to LaTeX, and to ASCII for a console that cannot encode it."""

import functools
import itertools
import re
import sys
import unicodedata
from typing import IO, Any

SUBSCRIPTS = dict(zip("0123456789", "₀₁₂₃₄₅₆₇₈₉", strict=True))
SUPERSCRIPTS = dict(zip("0123456789−abcdefghijklmnoprstuvwxyz", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ", strict=True))
SUBSCRIPT_CHARACTERS = "".join(SUBSCRIPTS.values()) + "ᵢⱼₖ"
SUPERSCRIPT_CHARACTERS = "".join(SUPERSCRIPTS.values()) + "ᵀ"

_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon varphi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_NAMES.split(), strict=True))

# character: (in LaTeX's math mode, in ASCII)
SYMBOLS = {
    "∂": (r"\partial ", "d"), "−": ("-", "-"), "×": (r"\times ", "x"), "·": (r"\cdot ", "*"),
    "⊙": (r"\odot ", ".*"), "→": (r"\to ", "->"), "←": (r"\leftarrow ", "<-"), "≥": (r"\geq ", ">="),
    "≤": (r"\leq ", "<="), "≠": (r"\neq ", "!="), "≈": (r"\approx ", "~"), "∞": (r"\infty ", "inf"),
    "√": (r"\surd ", "sqrt"), "…": (r"\ldots ", "..."), "⋯": (r"\cdots ", "..."), "′": ("'", "'"),
    "⌊": (r"\lfloor ", "floor("), "⌋": (r"\rfloor ", ")"), "‖": (r"\| ", "||"), "∗": (r"\ast ", "*"),
    "⋆": (r"\star ", "*"), "∇": (r"\nabla ", "grad "), "±": (r"\pm ", "+-"), "ŷ": (r"\hat{y}", "y_hat"),
    "⊘": (r"\oslash ", "./"), "∘": (r"\circ ", "."), "½": (r"\frac{1}{2}", "1/2"), "¼": (r"\frac{1}{4}", "1/4"),
} | {letter: (f"\\{name} ", name.removeprefix("var")) for letter, name in GREEK.items()}  # fmt: skip

# combining character: its LaTeX command, which is also its ASCII suffix, as in theta_hat
ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "overline",
    "\u0306": "breve", "\u0307": "dot", "\u0308": "ddot", "\u030a": "mathring", "\u030c": "check",
    "\u0332": "underline", "\u20d7": "vec",
}  # fmt: skip
COMBINING = "\u0300-\u036f\u20d7"  # for a regular expression's character class

_MATH_ESCAPES = {
    "\\": r"\backslash ", "{": r"\{", "}": r"\}", "_": r"\_", "&": r"\&", "%": r"\%", "#": r"\#", "$": r"\$",
    "^": r"\hat{\ }", "~": r"\sim ", "<": "<", ">": ">", "|": "|", "`": r"\grave{\ }",
}  # fmt: skip
_TEXT_ESCAPES = {
    "\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "_": r"\_", "&": r"\&", "%": r"\%", "#": r"\#", "$": r"\$",
    "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "<": r"\textless{}", ">": r"\textgreater{}",
    "|": r"\textbar{}", "`": r"\textasciigrave{}", "-": "{-}", "[": "{[}", "]": "{]}", "*": "{*}",
}  # fmt: skip
_SCRIPT = re.compile(f"([{SUBSCRIPT_CHARACTERS}]+)|([{SUPERSCRIPT_CHARACTERS}]+)")
_TOKEN = re.compile(f"[{SUBSCRIPT_CHARACTERS}]+|[{SUPERSCRIPT_CHARACTERS}]+|.[{COMBINING}]{{0,4}}", re.DOTALL)
_COMBINING = re.compile(f"[{COMBINING}]")


def _normalize_script(script: str) -> str:
    """Replace superscript and subscript characters with ordinary ones."""
    return unicodedata.normalize("NFKC", script).replace("−", "-")


def add_accents(latex: str, accents: str) -> str:
    """Apply the combining characters in `accents` to `latex`. One with no LaTeX command appears as its code."""
    for accent in accents:
        latex = rf"\{ACCENTS[accent]}{{{latex}}}" if accent in ACCENTS else rf"{latex}\text{{[U+{ord(accent):04X}]}}"
    return latex


def _get_math_command(token: str) -> str | None:
    if accent := _COMBINING.search(token):  # KaTeX rejects most combining characters
        return add_accents(escape_latex_upright(token[: accent.start()]), token[accent.start() :])
    if token[0] in SUBSCRIPT_CHARACTERS:
        return f"{{}}_{{{_normalize_script(token)}}}"
    if token[0] in SUPERSCRIPT_CHARACTERS:
        return f"{{}}^{{{_normalize_script(token)}}}"
    return SYMBOLS[token][0] if token in SYMBOLS else None


def _get_math_escape(token: str) -> str | None:
    return _MATH_ESCAPES.get(token) or _get_math_command(token)


def escape_latex_text(text: str) -> str:
    r"""Escape `text` for LaTeX's text mode.

    >>> print(escape_latex_text("50% of σ"))
    50\% of \ensuremath{\sigma }
    """
    return "".join(
        rf"\ensuremath{{{command}}}" if (command := _get_math_command(token)) else _TEXT_ESCAPES.get(token, token)
        for token in _TOKEN.findall(escape_control_characters(text))
    )


@functools.lru_cache(maxsize=4096)  # the steps of a trace repeat a few names and phrases
def escape_latex_upright(text: str) -> str:
    r"""Escape `text` for LaTeX's math mode, in an upright font.

    Only characters that need no escape go inside `\text`, because converters to MathML do not parse escapes there.

    >>> print(escape_latex_upright("y_true"))
    \text{y}{\_}\text{true}
    """
    tokens = [(token, _get_math_escape(token)) for token in _TOKEN.findall(text)]
    return "".join(
        rf"\text{{{''.join(token for token, _ in run)}}}" if is_text else "".join(f"{{{latex}}}" for _, latex in run)
        for is_text, run in itertools.groupby(tokens, lambda pair: pair[1] is None)
    )


@functools.lru_cache(maxsize=4096)
def escape_latex_math(text: str) -> str:
    r"""Convert part of a Unicode formula to LaTeX's math mode.

    >>> print(escape_latex_math("2 × erf(x)"))
    2 \times  \operatorname{erf}(x)
    """

    def escape_token(match: re.Match[str]) -> str:
        token = match[0]
        if token.isascii() and token.isalpha():
            return token if len(token) == 1 else rf"\operatorname{{{token}}}"
        if token in "^_":
            return token if token == "^" and match.string[match.end() :][:1].isalnum() else _MATH_ESCAPES[token]
        return _get_math_escape(token) or (token if token.isascii() else escape_latex_upright(token))

    return re.sub(f"[A-Za-z]+(?![{COMBINING}])|{_TOKEN.pattern}", escape_token, text)


def escape_control_characters(text: str) -> str:
    """Replace each control character with its escape sequence, so that it cannot move a cursor or corrupt a file."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def make_printable(text: str, stream: IO[Any] | None = None) -> str:
    """Return `text`, or an ASCII transliteration if `stream` (by default stdout) cannot encode it.

    >>> import io
    >>> make_printable("∂f/∂v₁ = −2 × x²", io.TextIOWrapper(io.BytesIO(), "ascii"))
    'df/dv_1 = -2 * x^2'
    """
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = re.sub(r"√([\w.]+)", r"√(\1)", text.replace(" × ", " * "))
        text = text.replace("^∘", ".^")
        text = text.translate({ord(accent): f"_{name}" for accent, name in ACCENTS.items()})
        text = _SCRIPT.sub(lambda match: ("_" if match[1] else "^") + _normalize_script(match[0]), text)
        text = text.translate({ord(symbol): fallback for symbol, (_, fallback) in SYMBOLS.items()})
        return text.encode(encoding, "backslashreplace").decode(encoding)
    return text


class ConsoleText(str):
    """A Unicode string that `print` can write to any console."""

    __slots__ = ()

    def __str__(self) -> str:
        return make_printable(super().__str__())

    def __format__(self, format_spec: str) -> str:
        """Interpolation keeps the Unicode, because the result may go to a file."""
        return format(super().__str__(), format_spec)
