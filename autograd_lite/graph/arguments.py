"""Matching the arguments of a call to the inputs and options of an op, and reporting arguments that do not fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd_lite.graph.dtypes import to_operand
from autograd_lite.graph.errors import ShapeError
from autograd_lite.graph.op import Op
from autograd_lite.graph.tensor_base import TensorBase

MAX_LISTED_SHAPES = 6


def bind_arguments(op: Op, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Split a call into its inputs and a complete dict of its options."""
    input_count = len(args) if op.is_variadic else len(op.input_names)
    if not keywords and len(args) == input_count:
        if not op.option_names:
            return args, keywords
    elif not keywords and len(args) == input_count + len(op.option_names):
        return args[:input_count], dict(zip(op.option_names, args[input_count:]))  # noqa: B905 (`strict` is slow)
    options = op.defaults.copy()
    if len(args) > input_count:
        if len(args) > input_count + len(op.option_names):
            raise TypeError(f"{op.name}() got {len(args)} arguments, which is too many.")
        options.update(zip(op.option_names, args[input_count:], strict=False))
    options.update(keywords)
    for input_index, name in enumerate(op.input_names):
        if input_index >= len(args) and not op.is_variadic:
            if name not in options:
                raise TypeError(f"{op.name}() is missing its input '{name}'.")
            args += (options[name],)
        options.pop(name, None)
    return args[:input_count], options


def make_shape_error(op: Op, operands: Sequence[Any], error: ValueError) -> ValueError:
    """NumPy's `error`, with the names and shapes of the `operands` that caused it."""
    if type(error) is not ValueError:
        return error
    descriptions = []
    for operand in operands[:MAX_LISTED_SHAPES]:
        name = isinstance(operand, TensorBase) and operand._node and operand._node.name
        descriptions.append(f"{name or ''} {np.shape(to_operand(operand))}".strip())
    return ShapeError(f"{op.name} of {' and '.join(descriptions)} failed: {str(error).strip()}")
