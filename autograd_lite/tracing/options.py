"""Which of an op's options a formula shows: each that affects the result, unless it has its default value."""

import math
from typing import Any

import numpy as np

from autograd_lite.graph import Node, is_op
from autograd_lite.kernels.window_geometry import Window
from autograd_lite.notation.formatting import format_shape, typeset_text
from autograd_lite.ops.convolution import conv, conv_transpose, conv_weight
from autograd_lite.ops.indexing import scatter
from autograd_lite.ops.normalization import batch_norm_op, layer_norm_op
from autograd_lite.ops.reductions import spread

# The defaults of public functions, for the private ops behind them, whose own parameters have none.
PUBLIC_DEFAULTS = {
    "keepdim": False, "reduction": "mean", "nonlinearity": "tanh", "eps": 1e-5, "padding": 0, "dilation": 1,
}  # fmt: skip


def get_visible_options(node: Node, in_rule: bool) -> dict[str, Any]:
    """The options to print for `node`, under PyTorch's keywords.

    A backward rule returns its input's shape, so `in_rule` also hides the options that only state that shape.
    """
    op, values = node.op, node.options
    assert op is not None
    options = {key: values[key] for key in op.option_names if key in values} | values  # in the signature's order
    for key in op.hidden_parameters:
        options.pop(key, None)
    if op.is_custom:
        return {key: value for key, value in options.items() if not _is_default(key, value, op.defaults)}

    defaults = PUBLIC_DEFAULTS | op.defaults
    if isinstance(options.get("window"), Window):
        expanded, implied = _expand_window(node, options.pop("window"), in_rule)
        options, defaults = expanded | options, defaults | implied
    if is_op(node, batch_norm_op, layer_norm_op):
        batch_axes = _collapse_equal((0, *range(2, np.ndim(node.output_value))))
        defaults["dim"] = batch_axes if is_op(node, batch_norm_op) else -1

    ndim = max(np.ndim(node.input_values[0]), np.ndim(node.output_value))
    if "dim" in options:
        if isinstance(options["dim"], (tuple, list)) and len(options["dim"]) == 1:
            (options["dim"],) = options["dim"]
        if ndim <= 1 or (defaults.get("dim") == -1 and options["dim"] == ndim - 1):
            del options["dim"]
    if in_rule and np.size(node.output_value) == 1:
        options.pop("keepdim", None)
    if in_rule and is_op(node, spread, scatter):
        del options["shape"]
    if "shape" in options:
        options["shape"] = typeset_text(format_shape(np.shape(node.output_value)))  # with any −1 resolved
    return {key: value for key, value in options.items() if not _is_default(key, value, defaults)}


def _is_default(key: str, value: Any, defaults: dict[str, Any]) -> bool:
    default = defaults.get(key)
    return value is default or (isinstance(value, (int, float, str, tuple, np.generic)) and bool(value == default))


def _collapse_equal(values: tuple[Any, ...]) -> Any:
    """(2, 2) as 2, which is how PyTorch lets it be written."""
    return values[0] if len(set(values)) == 1 else values


def _expand_window(node: Node, window: Window, in_rule: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that `window` stands for, and their defaults."""
    assert node.op is not None
    is_pooling = not is_op(node, conv, conv_transpose, conv_weight)
    padding = tuple(map(_collapse_equal, window.padding))
    is_symmetric = all(before == after for before, after in window.padding)
    options: dict[str, Any] = {}
    if is_pooling or not (in_rule or "weight" in node.op.input_names):
        options["kernel"] = typeset_text(format_shape(window.kernel))
    options |= {
        "stride": _collapse_equal(window.stride),
        "padding": _collapse_equal(padding) if is_symmetric else window.padding,
        "dilation": _collapse_equal(window.dilation),
    }
    if not in_rule and "x" not in node.op.input_names:  # the transposed ops, whose output size is ambiguous
        options["size"] = typeset_text(format_shape(window.size))
    stride = _collapse_equal(window.kernel) if is_pooling else 1
    return options, {"stride": stride, "divisor": math.prod(window.kernel)}
