"""Parses and evaluates a printed formula. It shares no code with the printer.

Products and quotients are left-associative. Juxtaposed arrays are a matrix product, and a vector is a
column. Notation that would mean a matrix function, such as A² or ln(A), is rejected.
"""

import ast
import math
import re
import unicodedata
from decimal import Decimal

import numpy as np
from scipy import special

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"
NAME = r"[A-Za-zΑ-Ωα-ω][A-Za-z_]*\u0302?[₀-₉]*′*"
POOLING = ("unpool", "pick", "avgpool", "avgpoolᵀ")
RELATIONS = {">": np.greater, "<": np.less, "≥": np.greater_equal, "≤": np.less_equal, "=": np.equal, "≠": np.not_equal}


def evaluate_formula(text, values, options=None):
    """`values` gives each name's number, and `options` the shapes that a rule omits."""
    parser = Parser(text, {"e": math.e, "π": math.pi, **values}, options or {})
    with np.errstate(all="ignore"):
        value = parser.parse_sum()
    assert parser.position == len(text), f"cannot parse {text[parser.position :]!r} in {text!r}"
    return value


def assert_arithmetic_is_correct(equation):
    """Assert that each side of `equation` that holds only numbers rounds to its last side. Returns their count."""
    *sides, result = re.split(r" \+?= (?![^\[]*\])", equation)
    if not re.fullmatch(r"−?[\d.]+(e−?\d+)?", result):
        return 0
    expected = Decimal(result.replace("−", "-"))
    digits = max(4, len(expected.as_tuple().digits))
    tolerance = 0.500001 * 10.0 ** (expected.adjusted() + 1 - digits) if expected else 1e-15
    numeric = [side for side in sides if not _has_symbols(side)]
    for side in numeric:
        assert abs(evaluate_formula(side, {}).item() - float(expected)) <= tolerance, equation
    return len(numeric)


def _has_symbols(text):
    without_functions = re.sub(r"(?<=\d)e(?=−?\d)|\w+\(|ln |π|e(?=[\^⁰¹²³⁴⁵⁶⁷⁸⁹⁻])", "", text)
    return any(character.isalpha() or character in "∂…" for character in without_functions)


def convert_latex_to_text(latex):
    """LaTeX in the notation of the text, with each group that LaTeX implies parenthesized."""
    latex = re.sub(r"\{\{(\w)\}_\{\\text\{(old|new)\}\}\}", r"{\1_\2}", latex)
    latex = re.sub(r"\\times 10\^\{(-?\d+)\}", r"e\1", latex).replace(" e-", "e-").replace(r"\hat{x}", "x\u0302")
    latex = latex.replace(r"^{\circ}", "∘").replace(r"^{\circ ", "^∘{").replace(r" \oslash ", " ⊘ ")
    latex = re.sub(r"\{\{\}(_\{\d+\})\}", r"\1", latex)
    text = re.sub(r"_\{(\d+)\}", lambda match: "".join(chr(ord("₀") + int(digit)) for digit in match[1]), latex)
    text = text.replace(r"{\_}", "_").replace(r"^{\top}", "ᵀ").replace(r"{\times }", "×").replace("{>}", ">")
    text = re.sub(r"\\(?:text|operatorname)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\{([A-Za-z_]+[₀-₉]*)('*)\}(?<!\^\{.\})", lambda m: f"⟨{m[1]}{'′' * len(m[2])}⟩", text)
    text = re.sub(r"\\frac\{\\partial ⟨?([^{}⟩]*)⟩?\}\{\\partial ⟨?([^{}⟩]*)⟩?\}", r"(∂\1/∂\2)", text)
    text = text.replace("⟨", "{").replace("⟩", "}")
    for command, operator in {
        r"\left": "", r"\right": "", r" \odot ": " ⊙ ", r" \cdot ": "·", r",\, ": ", ", r"\, ": " ", r"\geq": "≥",
        r"\leq": "≤", r"\neq": "≠", r"\neg": "not", r"\sigma": "σ", r"\Phi": "Φ",
        r"\varphi": "φ", r"\pi": "π", r"\varepsilon": "ε",
        r"\lfloor ": "⌊", r" \rfloor": "⌋", r"\prod": "Π", r"\sqrt": "√", r"\ldots ": "…", "{-}": "-", r"\frac": "÷",
        "{…}": "…", "\\": "", "-": "−",
    }.items():  # fmt: skip
        text = text.replace(command, operator)
    text = re.sub(r"others in +", "others in ", text)
    text = re.sub(r"(?<![\^∘÷}√])\{([A-Za-z_]+[₀-₉]*′*)\}", r"\1", text)
    while (expanded := _expand_innermost_groups(text)) != text:
        text = expanded
    return text


def _expand_innermost_groups(text):
    text = re.sub(r"÷\{([^{}]*)\}\{([^{}]*)\}", r"((\1)/(\2))", text)
    return re.sub(r"(?<![÷}])\{([^{}]*)\}", r"(\1)", text)


class Parser:
    def __init__(self, text, values, options):
        self.text, self.values, self.options, self.position = text, values, options, 0

    def match_token(self, pattern):
        match = re.compile(pattern).match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def expect_token(self, pattern):
        match = self.match_token(pattern)
        assert match, f"expected {pattern} at {self.text[self.position :]!r} in {self.text!r}"
        return match

    def parse_sum(self):
        value = -self.parse_product() if self.match_token("−") else self.parse_product()
        while operator := self.match_token(" ([+−]) "):
            value = value + self.parse_product() if operator[1] == "+" else value - self.parse_product()
        return value

    def parse_product(self):
        value = self.parse_power()
        while operator := self.match_token(r"·|/| [⊙⊘] | × | (?=[\w(∂√])|(?=[\w(√])"):
            right = self.parse_power()
            if operator[0] in ("/", " ⊘ "):
                value = value / (right if operator[0] == " ⊘ " else self.reject_matrix(right))
            elif value.size == 1 or right.size == 1 or operator[0] == " ⊙ ":
                value = value * right
            else:
                assert operator[0] == " ", f"two arrays are joined by {operator[0]!r} in {self.text!r}"
                value = (value[:, None] if value.ndim == 1 else value) @ right
        return value

    def parse_power(self):
        value = np.asarray(self.parse_atom(), float)
        while True:
            if self.match_token("ᵀ"):
                value = value[None] if value.ndim == 1 else np.swapaxes(value, -1, -2)
            elif superscript := self.match_token(f"[{SUPERSCRIPTS}]+"):
                value = self.reject_matrix(value) ** evaluate_formula(
                    unicodedata.normalize("NFKC", superscript[0]), self.values
                )
            elif self.match_token(r"\^∘"):
                value = value ** self.parse_atom()
            elif self.match_token(r"\^"):
                value = self.reject_matrix(value) ** self.reject_matrix(self.parse_atom())
            elif self.text.startswith("[", self.position):
                value = value[self.parse_index()]
            else:
                return np.asarray(value)

    def reject_matrix(self, value):
        assert sum(size > 1 for size in np.shape(value)) < 2, f"{self.text!r} reads as a matrix function"
        return value

    def parse_atom(self):
        if self.match_token(r"\("):
            value = self.parse_sum()
            self.expect_token(r"\)")
            return value
        if self.match_token("√"):
            return np.sqrt(self.reject_matrix(self.parse_atom()))
        if self.match_token("ln "):
            return np.log(self.parse_atom())
        for opening, closing, function in ((r"\|", r"\|", np.abs), ("⌊", "⌋", np.floor)):
            if self.match_token(opening):
                value = self.parse_sum()
                self.expect_token(closing)
                assert function is np.floor or value.size == 1, f"{self.text!r} reads as a norm or a determinant"
                return function(value)
        if self.match_token(r"\["):
            if self.match_token("not "):
                value = self.parse_sum() == 0
            else:
                value = self.parse_sum()
                value = RELATIONS[self.expect_token(" (.) ")[1]](value, self.parse_sum())
            self.expect_token(r"\]")
            return value * 1.0
        if number := self.match_token(r"\d+(\.\d+)?(e−?\d+)?"):
            return float(number[0].replace("−", "-"))
        if self.match_token(r"first(?=\[)"):
            return _keep_first(np.asarray(self.parse_atom()), None)
        if (call := re.compile(f"({NAME}[ᵀ∘]?)\\(").match(self.text, self.position)) and call[1] not in self.values:
            self.position = call.end()
            return self.parse_call(call[1])
        return np.asarray(self.values[self.expect_token(f"∂{NAME}/∂{NAME}|{NAME}")[0]], float)

    def read_balanced_text(self, stops):
        """The text up to the next of `stops` that is outside all brackets."""
        start, depth = self.position, 0
        while depth or self.text[self.position] not in stops:
            depth += (self.text[self.position] in "([") - (self.text[self.position] in ")]")
            self.position += 1
        return self.text[start : self.position]

    def parse_index(self):
        self.expect_token(r"\[")
        inside = self.read_balanced_text("]").replace("−", "-").replace("…", "...").replace("′", "_")
        self.expect_token(r"\]")
        names = {unicodedata.normalize("NFKC", name.replace("′", "_")): value for name, value in self.values.items()}
        return eval(f"s_[{unicodedata.normalize('NFKC', inside) or '()'}]", {"s_": np.s_}, names)

    def parse_call(self, name):
        self.match_token("others in ")
        arguments = [self.read_balanced_text(",)")]
        while self.match_token(", "):
            if self.match_token("'"):
                arguments.append("'" + self.expect_token("[^']*'")[0])
            else:
                arguments.append(self.read_balanced_text(",)"))
        self.expect_token(r"\)")
        args, keywords = [], {}
        for argument in arguments[::-1]:
            if option := re.fullmatch(r"(\w+)=(.*)", argument):
                is_letter = option[2] in self.values
                keywords[option[1]] = (
                    self.values[option[2]] if is_letter else ast.literal_eval(option[2].replace("−", "-"))
                )
            elif argument.startswith("'"):
                keywords["equation"] = argument.strip("'").replace("−", "-")
            elif name in POOLING and "kernel" not in keywords:
                keywords["kernel"] = tuple(map(int, argument.split("×")))
            elif name in ("reshape", "broadcast", "broadcast_to", "sum_to") and "shape" not in keywords:
                keywords["shape"] = () if argument == "scalar" else tuple(map(int, argument.split("×")))
            elif name in ("scatter", "put") and "index" not in keywords:
                keywords["index"] = Parser(argument, self.values, {}).parse_index()
            else:
                args.insert(0, np.asarray(evaluate_formula(argument, self.values, self.options)))
        if name in ("exp", "ln", "sin", "cos", "tan", "sinh", "cosh"):
            self.reject_matrix(args[0])
        options = self.options
        if name in (*POOLING, "conv", "convᵀ", "corr"):
            divisor = keywords.pop("divisor", math.prod(keywords.get("kernel", ())))
            options, keywords = {"window": _make_window(options["window"], **keywords), "divisor": divisor}, {}
        return FUNCTIONS[name.removesuffix("∘")](options, *args, **keywords)


def _keep_first(mask, dim):
    return mask * (np.cumsum(mask, dim).reshape(mask.shape) == 1)


def _make_reduction(function):
    return lambda _, x, dim=None, keepdim=False, **options: function(x, axis=dim, keepdims=keepdim, **options)


def _multiply_others(_, x, dim=None):
    def multiply_row(row):
        return np.array([np.prod(np.delete(row, index)) for index in range(len(row))])

    return (
        multiply_row(x.ravel()).reshape(x.shape)
        if dim is None or not x.size
        else np.apply_along_axis(multiply_row, dim, x)
    )


def _scatter(options, x, index):
    out = np.zeros(options["input"])
    np.add.at(out, index, x)
    return out


def _put(_, x, value, index):
    out = x.copy()
    out[index] = value
    return out


def _shift(_, x, offset, dim=0, fill_value=0):
    rows = np.moveaxis(x, dim, 0)
    shifted = [
        rows[i + offset] if 0 <= i + offset < len(rows) else np.full(rows.shape[1:], fill_value)
        for i in range(len(rows))
    ]
    return np.stack(shifted, dim)


def _sum_to(_, x, shape):
    padded = (1,) * (x.ndim - len(shape)) + shape
    return x.sum(tuple(axis for axis, size in enumerate(padded) if size == 1), keepdims=True).reshape(shape)


def _standardize(_, x, dim=0, eps=1e-5):
    return (x - x.mean(dim, keepdims=True)) / np.sqrt(x.var(dim, keepdims=True) + eps)


def _make_window(window, kernel=None, stride=None, padding=0, dilation=1):
    """The window that the printed options describe. Only the operands' sizes are taken from `window`."""
    axis_count = len(window.size)
    return window._replace(
        kernel=kernel or window.kernel,
        stride=tuple(np.broadcast_to(stride or kernel or 1, axis_count).tolist()),
        padding=tuple(map(tuple, np.broadcast_to(np.transpose(padding), (2, axis_count)).T.tolist())),
        dilation=tuple(np.broadcast_to(dilation, axis_count).tolist()),
    )


def _make_read_table(window):
    """[position, tap, element] is 1 where that tap of the window at that position reads that element."""
    table = np.zeros((*window.output_size, *window.kernel, *window.size))
    for position in np.ndindex(*window.output_size):
        for tap in np.ndindex(*window.kernel):
            element = np.multiply(position, window.stride) + np.multiply(tap, window.dilation)
            element -= [before for before, _ in window.padding]
            if ((element >= 0) & (element < window.size)).all():
                table[(*position, *tap, *element)] = 1
    return table.reshape(math.prod(window.output_size), math.prod(window.kernel), -1)


def _make_windowed_function(equation, result):
    def function(options, *arrays):
        window = options["window"]
        out = np.einsum(equation, _make_read_table(window), *(x.reshape(*x.shape[:2], -1) for x in arrays))
        return out.reshape(*out.shape[:2], *getattr(window, result))

    return function


def _make_argmax_mask(options, x):
    """[example, channel, position, element] is 1 at the first largest element of each window."""
    inside = _make_read_table(options["window"]).sum(1) > 0
    masked = np.where(inside, x.reshape(*x.shape[:2], 1, -1), -np.inf)
    return np.eye(inside.shape[1])[masked.argmax(-1)]


def _make_pooling_function(equation, result):
    def function(options, values, x):
        out = np.einsum(equation, _make_argmax_mask(options, x), values.reshape(*values.shape[:2], -1))
        return out.reshape(*out.shape[:2], *getattr(options["window"], result))

    return function


FUNCTIONS = {
    **{
        name: lambda _, x, function=function: function(x)
        for name, function in {
            "ln": np.log, "exp": np.exp, "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh, "abs": np.abs,
            "sign": np.sign, "sinh": np.sinh, "cosh": np.cosh,
            "σ": special.expit, "Φ": special.ndtr, "φ": lambda x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
        }.items()
    },
    "sum": _make_reduction(np.sum),
    "mean": _make_reduction(np.mean),
    "var": _make_reduction(np.var),
    "softmax": lambda _, x, dim=-1: special.softmax(x, dim if x.ndim else None) if x.size else x,
    "log_softmax": lambda _, x, dim=-1: special.log_softmax(x, dim),
    "where": lambda _, condition, x, y: np.where(condition != 0, x, y),
    "clamp": lambda _, x, min=None, max=None: np.clip(x, min, max),
    "first": lambda _, mask, dim=None: _keep_first(mask, dim),
    "spread": lambda o, x, dim: np.expand_dims(x, dim) if x.ndim + np.size(dim) == o["ndim"] else x,
    "Π": _multiply_others,
    "cumsum": lambda _, x, dim=0: np.cumsum(x, dim),
    "cumprod": lambda _, x, dim=0: np.cumprod(x, dim),
    "shift": _shift,
    "inv": lambda _, A: np.linalg.inv(A),
    "cofactors": lambda _, A: np.linalg.det(A)[..., None, None] * np.linalg.inv(A).mT,
    "det": lambda _, A: np.linalg.det(A),
    "solve": lambda _, A, B: np.linalg.solve(np.atleast_2d(A), np.atleast_2d(B)),
    "flip": lambda _, x, dims: np.flip(x, dims),
    "reshape": lambda _, x, shape: x.reshape(shape),
    "broadcast": lambda _, x, shape: np.broadcast_to(x, shape),
    "broadcast_to": lambda _, x, shape: np.broadcast_to(x, shape),
    "sum_to": _sum_to,
    "transpose": lambda _, x, dim0, dim1: x.swapaxes(int(dim0), int(dim1)),
    "permute": lambda _, x, dims: x.transpose(dims),
    "scatter": _scatter,
    "put": _put,
    "einsum": lambda _, *operands, equation: np.einsum(equation, *operands),
    "standardize": _standardize,
    "conv": _make_windowed_function("pki,nci,ock->nop", "output_size"),
    "convᵀ": _make_windowed_function("pki,nop,ock->nci", "size"),
    "corr": _make_windowed_function("pki,nci,nop->ock", "kernel"),
    "unpool": _make_pooling_function("ncpi,ncp->nci", "size"),
    "pick": _make_pooling_function("ncpi,nci->ncp", "output_size"),
    "avgpool": lambda o, x: _make_windowed_function("pki,nci->ncp", "output_size")(o, x) / o["divisor"],
    "avgpoolᵀ": lambda o, y: _make_windowed_function("pki,ncp->nci", "size")(o, y / o["divisor"]),
}  # fmt: skip
