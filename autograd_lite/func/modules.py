"""Calling a module as a function of its parameters."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autograd_lite.graph import Leaf
from autograd_lite.graph.aliasing import share_storage
from autograd_lite.nn.module import Module
from autograd_lite.nn.parameter import Parameter
from autograd_lite.nn.traversal import walk_modules
from autograd_lite.tensor import Tensor


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Any:
    """`module(*args, **kwargs)`, with the named parameters and buffers replaced during the call.

    A shared parameter is replaced everywhere. With `strict`, every parameter and buffer must be named.
    """
    dicts = (
        [parameter_and_buffer_dicts] if isinstance(parameter_and_buffer_dicts, Mapping) else parameter_and_buffer_dicts
    )
    values = {name: value for mapping in dicts for name, value in mapping.items()}
    slots = {name: (container, key) for name, container, key in _iterate_slots(module)}
    originals = {name: container[key] for name, (container, key) in slots.items()}
    if unknown_names := [name for name in values if name not in slots]:
        raise ValueError(f"{type(module).__name__} has no {unknown_names}. Use the names from named_parameters().")
    replacements = {id(originals[name]): _make_replacement(originals[name], values[name], name) for name in values}
    if strict and (missing_names := [name for name in slots if id(originals[name]) not in replacements]):
        raise ValueError(f"strict=True needs a value for each of {missing_names}. Add them, or pass strict=False.")
    with contextlib.ExitStack() as restoration:
        for name, (container, key) in slots.items():
            if (replacement := replacements.get(id(originals[name]))) is not None:
                container[key] = replacement
                restoration.callback(container.__setitem__, key, originals[name])
        return module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))


def _iterate_slots(root: Module) -> Iterator[tuple[str, Any, str | int]]:
    """The dotted name of each parameter and buffer, the dict or list that holds it, and its key there."""
    for path, module, parameters in walk_modules(root):
        for name, _ in (*parameters, *module._get_own_buffers()):
            container: Any = None
            member: Any = vars(module)
            for segment in name.split("."):
                container = member
                key = segment if isinstance(container, dict) and segment in container else int(segment)
                member = container[key]
            yield path + name, container, key


def _make_replacement(original: Tensor, value: object, name: str) -> Tensor:
    """`value` or, in place of a parameter, a `Parameter` on the same node, so that `parameters()` still finds it."""
    if not isinstance(value, Tensor):
        raise TypeError(f"The value for {name} is a {type(value).__name__}. Pass a tensor.")
    if not isinstance(original, Parameter) or isinstance(value, Parameter):
        return value
    parameter = Parameter.__new__(Parameter)
    share_storage(parameter, value)
    parameter._node = value._node or Leaf(requires_grad=False)
    return parameter
