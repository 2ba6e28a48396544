"""Modules that hold other modules, or parameters, in order or by name."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from autograd_lite.nn.module import Module
from autograd_lite.nn.parameter import Parameter


class Container(Module):
    """A container's members are its attributes, so they are named as in PyTorch: "0.weight", "1.bias"."""

    _names: tuple[str, ...] = ()
    _member_type: type[Any] = Module

    def add_module(self, name: str, module: Any) -> None:
        if not isinstance(module, self._member_type):
            description = f"the class {module.__name__}" if isinstance(module, type) else f"a {type(module).__name__}"
            remedy = " Add parentheses to instantiate it." if isinstance(module, type) else ""
            remedy = " Unpack it with a star: Sequential(*layers)." if isinstance(module, (list, tuple)) else remedy
            raise TypeError(
                f"{type(self).__name__} holds only a {self._member_type.__name__}, not {description}.{remedy}"
            )
        if hasattr(type(self), name):
            raise KeyError(f"A member cannot be named {name!r}, because {type(self).__name__}.{name} exists already.")
        super().add_module(name, module)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if isinstance(value, self._member_type) and name not in self._names:
            self._names += (name,)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._names = tuple(other for other in self._names if other != name)

    def __len__(self) -> int:
        return len(self._names)


class ModuleList(Container):
    """A list of modules. A plain Python list works here too, but would not in PyTorch.

    >>> layers = al.nn.ModuleList(al.nn.Linear(2, 2) for _ in range(3))
    >>> len(list(layers.parameters()))
    6
    """

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def __iter__(self) -> Iterator[Any]:
        return map(vars(self).__getitem__, self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return vars(self)[self._names[index]]
        return ModuleList(list(self)[index]) if self._member_type is Module else ParameterList(list(self)[index])

    def __setitem__(self, index: int, module: Any) -> None:
        self.add_module(self._names[index], module)

    def __delitem__(self, index: int | slice) -> None:
        members = list(self)
        del members[index]
        self._replace_members(members)

    def _replace_members(self, members: Iterable[Any]) -> None:
        for name in self._names:
            delattr(self, name)
        self.extend(members)

    def append(self, module: Any) -> Self:
        """Add a member at the end."""
        index = len(self)
        while str(index) in vars(self):  # a slice of a Sequential keeps its indices
            index += 1
        self.add_module(str(index), module)
        return self

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add several members at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def insert(self, index: int, module: Any) -> Self:
        """Add a member before `index`."""
        members = list(self.append(module))
        members.insert(index, members.pop())
        self._replace_members(members)
        return self

    def pop(self, index: int = -1) -> Any:
        """Remove the member at `index`, and return it."""
        member = self[index]
        del self[index]
        return member


class ParameterList(ModuleList):
    """A list of parameters.

    >>> list(al.nn.ParameterList([al.nn.Parameter(1.0)]).state_dict())
    ['0']
    """

    _member_type = Parameter


class Sequential(ModuleList):
    """Modules run one after another. Give them in order, or as one dict to name them.

    >>> al.nn.Sequential(al.nn.Linear(3, 2), al.nn.ReLU())
    Sequential(
      (0): Linear(in_features=3, out_features=2)
      (1): ReLU()
    )
    """

    def __init__(self, *layers: Module | Mapping[str, Module]) -> None:
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            for name, layer in layers[0].items():
                self.add_module(name, layer)
        else:
            self.extend(layers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential({name: vars(self)[name] for name in self._names[index]})
        return super().__getitem__(index)

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other)

    def forward(self, x: Any) -> Any:
        layers = self.__dict__
        for name in self._names:
            x = layers[name](x)
        return x


class ModuleDict(Container):
    """Modules by name.

    >>> heads = al.nn.ModuleDict({"age": al.nn.Linear(4, 1)})
    >>> heads["age"](al.ones(4)).shape
    (1,)
    """

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        self.update(() if modules is None else modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, name: str) -> Any:
        return dict(self.items())[name]

    __setitem__, __delitem__ = Container.add_module, Container.__delattr__

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace several modules."""
        for name, module in dict(modules).items():
            self.add_module(name, module)

    def keys(self) -> list[str]:
        """The names, in order."""
        return list(self._names)

    def values(self) -> list[Any]:
        """The modules, in order."""
        return [vars(self)[name] for name in self._names]

    def items(self) -> list[tuple[str, Any]]:
        """Each name with its module."""
        return [(name, vars(self)[name]) for name in self._names]
