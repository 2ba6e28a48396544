"""`Module`: a function with parameters, which may be built from other modules.

Nothing is registered. A module's parameters and submodules are its attributes, and traversal.py finds them
on demand, inside plain lists and dicts too.
"""

import inspect
import reprlib
import sys
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from weakref import ref

import numpy as np

from autograd_lite.graph import Node
from autograd_lite.graph.errors import warn
from autograd_lite.graph.node import NodeMetadata, next_sequence_number
from autograd_lite.nn.hooks import HookedModule
from autograd_lite.nn.parameter import Parameter
from autograd_lite.nn.state_dict import UnmatchedKeys, load_state_dict, take_snapshot
from autograd_lite.nn.traversal import ModuleBase, deduplicate_by_identity, get_children, walk_modules
from autograd_lite.tensor import Tensor

_make_tuple = tuple.__new__  # builds a named tuple in half the time of its constructor


def _iterate_nodes(output: Any) -> Iterator[Node | None]:
    """Yield the node of each tensor in `output`, which may be nested tuples, lists and mappings."""
    if isinstance(output, Tensor):
        yield output._node
    elif isinstance(output, (tuple, list, Mapping)):
        for member in output.values() if isinstance(output, Mapping) else output:
            yield from _iterate_nodes(member)


class ModuleCall(NamedTuple):
    """One call of a module, as stored in `metadata.module_call` of each new node that the call returned."""

    module_ref: ref[Module]  # weak, so that a graph does not keep a module alive
    class_name: str
    first_sequence_number: int  # the call created the nodes from this number up to the returned node's
    inner_call: ModuleCall | None  # the call of a submodule that returned the same node


class Module(ModuleBase, HookedModule):
    """The base class of layers and networks. Store its parameters and submodules as attributes, and write `forward`.

    >>> class Line(al.nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.weight = al.nn.Parameter(2.0)
    ...     def forward(self, x):
    ...         return self.weight * x
    >>> Line()(al.tensor(3.0)).item()
    6.0
    >>> list(Line().state_dict())
    ['weight']
    """

    training = True
    _is_setting_mode = False
    _buffers: Mapping[str, bool] = MappingProxyType({})  # each buffer's name, and whether it is saved

    def _raise_missing_forward(self, *inputs: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method. Write `def forward(self, x):` in it.")

    forward: Callable[..., Any] = _raise_missing_forward

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Run `forward` and the hooks, and record this call on the result, so that pictures can collapse its nodes."""
        first_sequence_number = next_sequence_number()
        if self._forward_hooks or self._forward_pre_hooks or self._backward_hooks or self._backward_pre_hooks:
            output = self._call_with_hooks(inputs, options)
        else:
            output = self.forward(*inputs, **options)
        nodes: Iterable[Node | None] = (output._node,) if type(output) is Tensor else set(_iterate_nodes(output))
        for node in nodes:
            if node is not None and node.sequence_number > first_sequence_number:
                source_location, inner_call, gradient_of, scope, hook_changes = node.metadata
                call = _make_tuple(ModuleCall, (ref(self), type(self).__name__, first_sequence_number, inner_call))
                node.metadata = _make_tuple(NodeMetadata, (source_location, call, gradient_of, scope, hook_changes))
        return output

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(self.__dict__.get(name), Parameter) and not (value is None or isinstance(value, Parameter)):
            raise TypeError(
                f"{name} is a parameter, and a {type(value).__name__} assigned to it would not be trained. "
                f"To change its values, write .{name}.data = ...; to replace it, wrap the new one in nn.Parameter."
            )
        is_unregistered_leaf = type(value) is Tensor and value.requires_grad and value.is_leaf
        if is_unregistered_leaf and sys._getframe(1).f_code.co_name == "__init__":
            warn(f"{name} requires grad, but only an nn.Parameter is trained and saved. Wrap it in one.", UserWarning)
        super().__setattr__(name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Store a tensor that is not trained, but is saved with the weights unless `persistent` is false."""
        if not (tensor is None or isinstance(tensor, Tensor)):
            raise TypeError(f"The buffer {name} must be a tensor or None, not {type(tensor).__name__}.")
        self._buffers = {**self._buffers, name: persistent}
        setattr(self, name, tensor)

    def add_module(self, name: str, module: Module | Parameter | None) -> None:
        """The same as setting an attribute of this name."""
        if not name or "." in name:
            raise KeyError(f"A member's name cannot be empty or contain a dot, as {name!r} does.")
        setattr(self, name, module)

    register_parameter = register_module = add_module

    def _find_member[T](self, target: str, members: Iterable[tuple[str, T]], kind: str) -> T:
        for name, member in members:
            if name == target:
                return member
        raise AttributeError(f"{type(self).__name__} has no {kind} named {target!r}. named_{kind}s() lists the names.")

    def get_submodule(self, target: str) -> Module:
        """The module with a dotted name such as "encoder.0"."""
        return self._find_member(target, self.named_modules(remove_duplicate=False), "module")

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with a dotted name such as "encoder.0.weight"."""
        return self._find_member(target, self.named_parameters(remove_duplicate=False), "parameter")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with a dotted name such as "norm.running_mean"."""
        return self._find_member(target, self.named_buffers(remove_duplicate=False), "buffer")

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly inside this one, with their names."""
        return deduplicate_by_identity(get_children(self))

    def named_modules(self, *, prefix: str = "", remove_duplicate: bool = True) -> Iterator[tuple[str, Module]]:
        """This module and all those inside it, with dotted names such as "encoder.0"."""
        named = ((path[:-1], module) for path, module, _ in walk_modules(self, prefix))
        return deduplicate_by_identity(named) if remove_duplicate else named

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Every parameter, with a dotted name such as "encoder.0.weight". A shared one is listed once."""
        modules = walk_modules(self, prefix, recurse)
        named = ((path + name, p) for path, _, parameters in modules for name, p in parameters)
        return deduplicate_by_identity(named) if remove_duplicate else named

    @property
    def _parameters(self) -> Mapping[str, Parameter]:
        """This module's own parameters by name. It is private in PyTorch too, but courses read it."""
        return MappingProxyType(dict(self.named_parameters(recurse=False)))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Every buffer, with its dotted name."""
        modules = walk_modules(self, prefix, recurse)
        named = ((path + name, buffer) for path, module, _ in modules for name, buffer in module._get_own_buffers())
        return deduplicate_by_identity(named) if remove_duplicate else named

    def _get_own_buffers(self) -> list[tuple[str, Tensor]]:
        return [(name, buffer) for name in self._buffers if (buffer := vars(self).get(name)) is not None]

    def children(self) -> Iterator[Module]:
        """The modules directly inside this one."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module and all those inside it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, for an optimizer to train."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are stored but not trained, such as batch norm's running averages."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, function: Callable[[Module], object]) -> Self:
        """Call a function on every module, inner ones first: the usual way to initialize weights."""
        stack: list[Module] = [self]
        visited: dict[int, Module] = {}
        while stack:
            if id(module := stack.pop()) not in visited:
                visited[id(module)] = module
                stack.extend(module.children())
        for module in reversed(visited.values()):
            function(module)
        return self

    def train(self, mode: bool = True) -> Self:
        """Make dropout and batch norm behave as in training or, with `False`, as in evaluation."""
        if not isinstance(mode, bool):
            raise ValueError("train() only switches the mode, and takes True or False. It does not fit the model.")
        if not self._is_setting_mode:  # a submodule may refer back to its parent
            self.training, self._is_setting_mode = mode, True
            try:
                for child in self.children():
                    child.train(mode)  # its class may override train()
            finally:
                del self._is_setting_mode
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze every parameter (with `False`), or unfreeze them."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear every parameter's gradient, so that the next backward pass does not add to it."""
        for _, _, parameters in walk_modules(self):
            for _, parameter in parameters:
                if set_to_none or parameter.grad is None:
                    parameter._node.grad = None
                else:
                    parameter.grad.zero_()

    def to(self, *targets: Any, **options: Any) -> Self:
        """Convert the float parameters and buffers to another float type. The only device is the CPU."""
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.is_floating_point():
                converted = tensor.data.to(*targets, **options)
                if not converted.is_floating_point():
                    raise TypeError(f"A module's weights must be floats, not {converted.dtype}.")
                tensor.data = converted
        return self

    def cpu(self) -> Self:
        """This module, which is always on the CPU."""
        return self

    def half(self) -> Self:
        """Convert to float16."""
        return self.to(np.float16)

    def float(self) -> Self:
        """Convert to float32."""
        return self.to(np.float32)

    def double(self) -> Self:
        """Convert to float64."""
        return self.to(np.float64)

    def state_dict(self, *, keep_vars: bool = False) -> dict[str, Tensor]:
        """The parameters and buffers by name, as they are now: later training does not change the result."""
        state: dict[str, Tensor] = {}
        for path, module, parameters in walk_modules(self):
            buffers = [(name, buffer) for name, buffer in module._get_own_buffers() if module._buffers[name]]
            for name, tensor in [*parameters, *buffers]:
                state[path + name] = tensor if keep_vars else take_snapshot(tensor)
        return state

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> UnmatchedKeys:
        """Load the values of tensors or arrays by name. If any of them does not fit, nothing changes.

        With `strict=False`, names that only one side has are allowed, and are returned.
        """
        return load_state_dict(type(self).__name__, self.state_dict(keep_vars=True), state_dict, strict)

    def extra_repr(self) -> str:
        """The text to print: the constructor's arguments that the module stored and that are not the default."""
        arguments = []
        signature = inspect.signature(type(self).__init__, annotation_format=Format.FORWARDREF)
        for name, argument in signature.parameters.items():
            value = vars(self).get(name, argument.empty)
            value = False if value is None and argument.default is True else value  # bias=False is stored as None
            if isinstance(value, (int, float, str, tuple)) and np.any(np.array(value, object) != argument.default):
                arguments.append(f"{name}={value!r}")
        return ", ".join(arguments)

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        arguments, children = self.extra_repr(), [f"({name}): {child!r}" for name, child in get_children(self)]
        if not children:
            return f"{type(self).__name__}({arguments})"
        lines = textwrap.indent("\n".join([arguments, *children] if arguments else children), "  ")
        return f"{type(self).__name__}(\n{lines}\n)"
