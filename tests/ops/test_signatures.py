"""A positional argument means what it means in PyTorch, in every function, method and constructor that both have."""

import functools
import inspect
import typing
from annotationlib import Format

import pytest

import autograd_lite as al

NAMESPACES = [
    "", "Tensor", "autograd", "nn", "nn.Module", "nn.functional", "nn.init", "nn.utils", "optim",
    "optim.lr_scheduler", "utils.data",
]  # fmt: skip
# Our names for a parameter that PyTorch names differently
SYNONYMS = {
    "shape": {"size"}, "sizes": {"split_size", "split_size_or_sections"}, "low": {"from"}, "high": {"to"},
    "function": {"fn", "orig_func"}, "fn": {"func"}, "recording": {"mode"}, "dtype": {"d"},
    "modules": {"values"}, "module": {"param"}, "value": {"src"},
}  # fmt: skip
OPERAND_NAMES = {"self", "input", "tensor", "x", "y", "a", "b", "A", "output", "other", "labels", "weights"}
CPP_CLASS_NAMES = {"Variable", "Generator", "device"}  # PyTorch exposes no signature for these, or for the tensor types
EXEMPT_CALLABLES = {
    "trace",  # the step-through, not a matrix's trace
    "inference_mode",  # PyTorch's `mode` argument raises
    "Tensor.where",  # ATen's schema is that of the function, which takes the condition first
}


def get_positional_names(function):
    """The names of the positional parameters that precede any `*args`."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]


def get_pytorch_overloads(torch, name, function):
    """The positional names of each overload. An ATen argument of tensor type is called "input"."""
    if name in ("max_pool1d", "max_pool2d"):  # dispatchers of (*args, **kwargs)
        function = getattr(torch.nn.functional, f"{name}_with_indices", function)
    if function is torch.nn.RNN:  # its constructor takes *args, and declares the names in an overload
        function = next(iter(typing.get_overloads(function.__init__)))
        return [get_positional_names(function)[1:]]
    if function is torch.nn.Module.state_dict:  # its *args are these, in this order
        return [["self", "destination", "prefix", "keep_vars"]]
    if not (inspect.isbuiltin(function) or inspect.ismethoddescriptor(function)):
        return [get_positional_names(function)]
    return [
        [
            "input"
            if str(argument.type) == "Tensor" and argument.name.startswith(("mat", "vec", "exp"))
            else argument.name
            for argument in schema.arguments
            if not argument.kwarg_only
        ]
        for schema in torch._C._jit_get_schemas_for_operator(f"aten::{name}")
    ]


def have_same_meaning(actual, expected):
    return actual == expected or expected in SYNONYMS.get(actual, ()) or {actual, expected} <= OPERAND_NAMES


def matches_an_overload(names, overloads):
    """Compare with the longest overloads only: a short one such as `sum(self)` would match anything."""
    length = min(len(names), max(map(len, overloads)))
    return any(all(map(have_same_meaning, names, overload)) for overload in overloads if len(overload) >= length)


def test_positional_parameters_match_pytorch(torch):
    conflicts, compared_count = {}, 0
    for namespace in NAMESPACES:
        path = namespace.split(".") if namespace else []
        actual_parent, expected_parent = (functools.reduce(getattr, path, library) for library in (al, torch))
        for name in dir(actual_parent):
            actual, expected = getattr(actual_parent, name), getattr(expected_parent, name, None)
            qualified_name = ".".join([*path, name])
            if (
                name.startswith("_")
                or qualified_name in EXEMPT_CALLABLES
                or not (callable(actual) and callable(expected))
            ):
                continue
            if not actual.__module__.startswith("autograd_lite") or name in CPP_CLASS_NAMES or name.endswith("Tensor"):
                continue
            if overloads := get_pytorch_overloads(torch, name, expected):
                compared_count += 1
                if not matches_an_overload(names := get_positional_names(actual), overloads):
                    conflicts[qualified_name] = (names, overloads)
    assert conflicts == {}
    assert compared_count >= 390


def test_size_average_is_not_read_as_ignore_index():
    with pytest.raises(TypeError, match="positional"):
        al.nn.functional.cross_entropy(al.zeros(2, 3), al.tensor([0, 1]), None, False)
