"""The functions and constants that an expression may use, and how a word such as `xy` or `sinx` splits into them."""

import difflib
import functools
import itertools
import math
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from autograd_lite.expressions.lexer import ExpressionError, Token, normalize_name
from autograd_lite.graph import Operand, TensorBase, get_array
from autograd_lite.ops import activations, arithmetic, composites, linalg, reductions, softmax
from autograd_lite.ops.classification_losses import binary_cross_entropy
from autograd_lite.ops.cross_entropy import cross_entropy
from autograd_lite.ops.regression_losses import mse_loss

MAX_SPLIT_WORD_LENGTH = 60


class Function(NamedTuple):
    run: Callable[..., Operand]
    argument_counts: Sequence[int] = (1,)


def _make_extremum(reduction: Callable[..., Operand], elementwise: Callable[..., Operand]) -> Function:
    """Return max or min: a reduction if it has one argument, and elementwise if it has several."""
    return Function(
        lambda x, *others: functools.reduce(elementwise, others, x) if others else reduction(x), range(1, 11)
    )


def _compute_cross_entropy(scores: TensorBase, target: Operand) -> TensorBase:
    """Every typed number is a float, so a `target` of another shape than `scores` is converted to class indices."""
    if np.shape(get_array(target)) == np.shape(get_array(scores)):
        return cross_entropy(scores, target)
    labels = np.asarray(get_array(target))
    if np.any(labels % 1):
        raise ValueError("the target must be integer class indices, or one probability for each score.")
    return cross_entropy(scores, labels.astype(np.int64))


_FUNCTIONS_BY_ALIASES = {
    "exp": Function(arithmetic.exp),
    "ln log": Function(arithmetic.log),
    "log2": Function(composites.log2),
    "log10": Function(composites.log10),
    "log1p": Function(arithmetic.log1p),
    "sqrt √": Function(arithmetic.sqrt),
    "square": Function(arithmetic.square),
    "pow": Function(arithmetic.pow, (2,)),
    "abs": Function(arithmetic.abs),
    "sin": Function(arithmetic.sin),
    "cos": Function(arithmetic.cos),
    "tan": Function(arithmetic.tan),
    "sinh": Function(lambda x: (arithmetic.exp(x) - arithmetic.exp(-x)) / 2),
    "cosh": Function(lambda x: (arithmetic.exp(x) + arithmetic.exp(-x)) / 2),
    "tanh": Function(activations.tanh),
    "sigmoid sigma σ logistic": Function(activations.sigmoid),
    "relu": Function(activations.relu),
    "leaky_relu": Function(activations.leaky_relu),
    "softplus": Function(activations.softplus),
    "softmax": Function(softmax.softmax),
    "log_softmax": Function(softmax.log_softmax),
    "logsumexp": Function(softmax.logsumexp),
    "max maximum": _make_extremum(reductions.amax, arithmetic.maximum),
    "min minimum": _make_extremum(reductions.amin, arithmetic.minimum),
    "clamp clip": Function(arithmetic.clamp, (3,)),
    "sum Σ ∑": Function(reductions.sum),
    "mean": Function(reductions.mean),
    "prod": Function(reductions.prod),
    "norm": Function(reductions.norm),
    "dot": Function(linalg.dot, (2,)),
    "outer": Function(linalg.outer, (2,)),
    "matmul": Function(linalg.matmul, (2,)),
    "mse mse_loss": Function(mse_loss, (2,)),
    "bce binary_cross_entropy": Function(binary_cross_entropy, (2,)),
    "cross_entropy": Function(_compute_cross_entropy, (2,)),
    "frac": Function(arithmetic.div, (2,)),
}
FUNCTIONS = {name: function for aliases, function in _FUNCTIONS_BY_ALIASES.items() for name in aliases.split()}
OPERATORS = {"+": arithmetic.add, "-": arithmetic.sub, "*": arithmetic.mul, "/": arithmetic.div, "^": arithmetic.pow}
CONSTANTS = {"e": math.e, "pi": math.pi, "π": math.pi}
# These are never split: asin(x) would be read as a·sin(x) if `a` had a value.
_UNSUPPORTED_FUNCTIONS = {
    prefix + name for prefix in ("a", "arc") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
}


def find_function(word: str) -> Function | None:
    """Return the function named `word`. Case is ignored in ASCII only: ReLU is relu, but Σ is not σ."""
    name = normalize_name(word)
    return FUNCTIONS.get(name.lower() if name.isascii() else name)


def split_word(word: Token, names: Collection[str], is_called: bool, strict: bool) -> list[Token]:
    """Split `word` into the only sequence of normalized `names`, functions and constants that spells it.

    If there is none, `word` is an error if it `is_called` or parsing is `strict`, and otherwise a new name.
    """
    text = word.text

    def is_known(substring: str) -> bool:
        return normalize_name(substring) in names or substring in CONSTANTS or find_function(substring) is not None

    if is_known(text):
        return [word]
    if len(text) <= MAX_SPLIT_WORD_LENGTH and text not in _UNSUPPORTED_FUNCTIONS:
        splits: list[list[tuple[str, ...]]] = [[()]]  # splits[i] holds up to two ways to split text[:i]
        for end in range(1, len(text) + 1):
            starts = [start for start in range(end) if splits[start] and is_known(text[start:end])]
            splits.append([(*split, text[start:end]) for start in starts for split in splits[start]][:2])
        match splits[-1]:
            case [first, second]:
                options = f'"{" ".join(first)}" or "{" ".join(second)}"'
                raise ExpressionError(word, f"{text} could be {options}. Put a space or * between the names.")
            case [split]:
                offsets = itertools.accumulate(map(len, split), initial=word.offset)
                return [
                    word._replace(text=name, offset=offset, follows_space=word.follows_space and offset == word.offset)
                    for name, offset in zip(split, offsets, strict=False)
                ]
    name = unicodedata.normalize("NFC", text[:30])
    if is_called and len(normalize_name(text).rstrip("0123456789")) > 1:
        matches = difflib.get_close_matches(name.lower(), FUNCTIONS, n=1, cutoff=0.7)
        hint = f"Did you mean {matches[0]}?" if matches and text not in _UNSUPPORTED_FUNCTIONS else "--help lists them."
        raise ExpressionError(word, f"there is no function called {name}. {hint}")
    if strict:
        raise ExpressionError(word, f"{name} has no value. Give it one, as in {name}=2.")
    return [word]
