"""Giving `Tensor` a method for each exported op, and an in-place variant where PyTorch has one."""

import inspect

from autograd_lite.ops import exports
from autograd_lite.tensor.inplace import make_inplace
from autograd_lite.tensor.keywords import accept_pytorch_keywords

NON_METHODS = (
    "cat", "concat", "concatenate", "stack", "hstack", "vstack", "column_stack", "einsum", "meshgrid", "cdist",
    "std_mean", "var_mean",
)  # fmt: skip
INPLACE_METHODS = (
    "add", "sub", "mul", "div", "abs", "neg", "pow", "exp", "log", "sqrt", "rsqrt", "square", "reciprocal", "sin",
    "cos", "tanh", "sigmoid", "relu", "sign", "floor", "ceil", "round", "clamp", "clip", "lerp", "addcmul", "addcdiv",
    "nan_to_num", "tril", "triu", "masked_fill", "scatter", "scatter_add", "index_add",
)  # fmt: skip


def bind_exported_ops(tensor_class: type) -> None:
    """Add the methods that `tensor_class` does not define itself, and let them all take PyTorch's keywords."""
    for name, function in vars(exports).items():
        if not (name.startswith("_") or name in NON_METHODS):
            method = getattr(tensor_class, name, function)
            has_arguments = inspect.unwrap(method).__code__.co_argcount > 1  # x.exp() is faster without a wrapper
            setattr(tensor_class, name, accept_pytorch_keywords(name, method) if has_arguments else method)
    for name in INPLACE_METHODS:
        setattr(tensor_class, f"{name}_", make_inplace(getattr(tensor_class, name)))
