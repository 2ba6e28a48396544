"""Finding a module's parameters and submodules, by looking through its attributes."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from autograd_lite.nn.parameter import Parameter

type NamedMembers = list[tuple[str, Any]]

SCALAR_TYPES = frozenset({int, float, bool, str, type(None)})
CONTAINER_TYPES = (list, tuple, deque, dict, set, frozenset)


class ModuleBase:
    """The base class of `Module`, which lets this file recognize a module without importing that class."""


MEMBER_TYPES = (Parameter, ModuleBase)


def _classify_attributes(module: ModuleBase) -> tuple[NamedMembers, NamedMembers, NamedMembers]:
    """A module's own parameters, its submodules, and the members of both kinds that it stores in lists or dicts."""
    parameters: NamedMembers = []
    children: NamedMembers = []
    container_members: NamedMembers = []
    for name, value in module.__dict__.items():
        if type(value) in SCALAR_TYPES:
            continue
        if isinstance(value, Parameter):
            parameters.append((name, value))
        elif isinstance(value, ModuleBase):
            children.append((name, value))
        elif _may_hold_members(value):
            container_members += _iterate_container(name, value)
    return parameters, children, container_members


def _find_attribute_ids(root: ModuleBase) -> set[int]:
    """The ids of the members that can be reached from `root` through attributes alone."""
    ids, stack = {id(root)}, [root]
    while stack:
        parameters, children, _ = _classify_attributes(stack.pop())
        stack += [child for _, child in children if id(child) not in ids]
        ids.update(id(member) for _, member in parameters + children)
    return ids


def _get_members(module: ModuleBase, root: ModuleBase, attribute_ids: set[int]) -> tuple[NamedMembers, NamedMembers]:
    """A module's own parameters and its submodules. Those in a list or dict get names such as "layers.0".

    A list of members that `root` also has as attributes, as in `self.net = Sequential(*self.layers)`, adds no second
    names. `attribute_ids` starts empty, and caches the ids of those members between calls.
    """
    parameters, children, container_members = _classify_attributes(module)
    if container_members and not attribute_ids:
        attribute_ids.update(_find_attribute_ids(root))
    for name, member in container_members:
        if id(member) not in attribute_ids:
            (children if isinstance(member, ModuleBase) else parameters).append((name, member))
    return parameters, children


def get_children(module: ModuleBase) -> NamedMembers:
    return _get_members(module, module, set())[1]


def _may_hold_members(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, CONTAINER_TYPES) and not SCALAR_TYPES.issuperset(map(type, items))


def _iterate_container(name: str, container: Any) -> Iterator[tuple[str, Any]]:
    stack, visited = [(name, container)], set()
    while stack:
        name, value = stack.pop()
        if isinstance(value, MEMBER_TYPES):
            yield name, value
        elif id(value) not in visited:
            visited.add(id(value))
            items = value.items() if isinstance(value, dict) else enumerate(value)
            nested = [(key, item) for key, item in items if isinstance(item, MEMBER_TYPES) or _may_hold_members(item)]
            if isinstance(value, (set, frozenset)) and any(isinstance(item, MEMBER_TYPES) for item in value):
                raise TypeError(f"{name} is a set, which has no order to name its layers by. Use a list.")
            stack += [(f"{name}.{key}", item) for key, item in reversed(nested)]


def walk_modules(root: ModuleBase, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Any, NamedMembers]]:
    """Each module from `root` down: the prefix of its members' names, the module, and its own parameters."""
    stack: list[tuple[str, ModuleBase, tuple[int, ...]]] = [(prefix and prefix + ".", root, ())]
    attribute_ids: set[int] = set()
    while stack:
        path, module, ancestor_ids = stack.pop()
        parameters, children = _get_members(module, root, attribute_ids)
        yield path, module, parameters
        if children and recurse:
            ancestor_ids += (id(module),)  # a submodule may refer back to its parent
            descendants = [(name, child) for name, child in reversed(children) if id(child) not in ancestor_ids]
            stack += [(f"{path}{name}.", child, ancestor_ids) for name, child in descendants]


def deduplicate_by_identity(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """A shared member keeps the first of its names."""
    visited_ids = set()
    for name, member in named:
        if id(member) not in visited_ids:
            visited_ids.add(id(member))
            yield name, member
