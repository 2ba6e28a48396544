"""An op is one NumPy function, and one backward rule for each input.

A rule is the vector-Jacobian product: a pure function `rule(g, out, *inputs, **options)` of the upstream gradient,
the output and the inputs, which returns the gradient of one input. It is written with operators and other ops, so it
runs on arrays (an ordinary backward pass) and on tensors (higher derivatives, forward mode, and printed formulas).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import partial
from typing import Any

type Rule = Callable[..., Any]


class Trait(Flag):
    """What the views and the tutor may assume about an op. They never go by its name."""

    NONE = 0
    ACTIVATION = auto()  # the elementwise nonlinearity of a layer
    RECTIFIER = auto()  # can express max(0, x), whose gradient is masked
    SHAPE_ONLY = auto()  # keeps every element, and changes only the shape or the storage
    LINEAR = auto()  # only moves, copies, negates, adds or averages elements, so its rule has no input as a factor
    PRODUCT = auto()  # the rule of each of its first two inputs has the other as a factor
    MATRIX_PRODUCT = auto()  # its first two inputs are multiplied as matrices
    WINDOWED = auto()  # each output element depends on one window of an image
    NORMALIZATION = auto()  # standardizes its input with that input's statistics


class VariadicRules:
    """The rules of a function of `*inputs`. They are one function, `rule(input_index, g, out, *inputs)`."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def __getitem__(self, input_index: int) -> Rule:
        return partial(self.rule, input_index)


@dataclass(eq=False, repr=False, slots=True)
class Op:
    """The definition of one operation. The `op` decorator builds it, and attaches it to the function as `.op`."""

    name: str
    forward: Callable[..., Any]
    rules: Sequence[Rule | None] | VariadicRules  # by input index; None for an input that has no derivative
    input_names: list[str]  # the first parameters of `forward`, one for each rule
    option_names: list[str]  # its other parameters, such as `dim`
    defaults: dict[str, Any]
    is_variadic: bool
    is_differentiable: bool
    rules_read_inputs: bool = True  # if False, a variadic op does not pass n inputs to each of its n rules

    # The remaining fields describe the op to a learner, and do not affect any number.
    traits: Trait = Trait.NONE
    text: str | None = None  # a template, with parameter names in braces: "σ({x})"
    latex: str | None = None  # the same in LaTeX; braces that hold no parameter name belong to LaTeX
    intuition: str | tuple[str, ...] | None = None  # a sentence on what happens to the gradient, or one per input
    advice: str | None = None  # what to write instead when the op returns a NaN or an infinity
    hidden_parameters: tuple[str, ...] = ()  # those that only carry saved forward results, which formulas omit
    is_custom: bool = False  # whether a user declared it with `@al.op`

    def run_rule(self, input_index: int, g: Any, out: Any, inputs: Iterable[Any], options: dict[str, Any]) -> Any:
        """The gradient of one input, before broadcasting is undone. None if that input has no derivative."""
        rule = self.rules[input_index]
        if rule is None:
            return None
        return rule(g, out, *inputs, **options) if self.rules_read_inputs else rule(g, out, **options)

    def get_input_name(self, input_index: int) -> str:
        return f"input {input_index}" if self.is_variadic else self.input_names[input_index]

    def __repr__(self) -> str:
        return f"<{self.name}>"
