"""Which call of a module created each node, and the path of each module and parameter within its network."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any

from autograd_lite.graph import Node
from autograd_lite.tracing.frame_inspection import Variables


@dataclass(eq=False, slots=True)
class CallSpan:
    """One call of a module. It created the nodes with sequence numbers from `first` to `last`."""

    path: str
    class_name: str
    module: Any  # None if it has been garbage collected
    first: int
    last: int
    depth: int = 0
    parent: CallSpan | None = None


class CallTree:
    """The calls of modules in a graph. `calls` is in the order in which they began."""

    def __init__(self, nodes: Sequence[Node], variables: Variables) -> None:
        calls_by_first: dict[int, CallSpan] = {}
        for node in nodes:  # oldest first, so a call ends at its last output
            module_call = node.metadata.module_call
            while module_call is not None:
                module_ref, class_name, first, module_call = module_call
                if first <= node.sequence_number:  # otherwise the call only returned its input
                    calls_by_first[first] = CallSpan(class_name, class_name, module_ref(), first, node.sequence_number)
        self.calls = sorted(calls_by_first.values(), key=attrgetter("first"))
        for previous, call in pairwise(self.calls):
            call.parent = ancestor = _find_enclosing_call(previous, call.first)
            call.depth = 0 if ancestor is None else ancestor.depth + 1
            while ancestor is not None and ancestor.last < call.last:  # it stored this output without returning it
                ancestor.last, ancestor = call.last, ancestor.parent

        self.parameter_names: dict[Node, str] = {}
        self._paths: dict[int, str] = {}  # by module id
        self._owner_ids: dict[Node, int] = {}  # the id of each parameter's module
        self._assign_paths(variables)
        self._first_calls = {id(call.module): call for call in reversed(self.calls)}
        for call in self.calls:
            call.path = self._paths.get(id(call.module), call.class_name)

    def _assign_paths(self, variables: Variables) -> None:
        """Paths start at the outermost known module, so a network's layer is `fc1` however it was called."""
        called = {id(call.module): (call.class_name, call.module) for call in self.calls if call.module is not None}
        modules = called | variables.modules
        members = {key: dict(module.named_modules()) for key, (_, module) in modules.items()}
        nested_ids = {id(member) for by_path in members.values() for path, member in by_path.items() if path}
        root_ids = [key for key in modules if key not in nested_ids]
        called_root_ids = [key for key in root_ids if any(id(member) in called for member in members[key].values())]
        for key in root_ids:
            name, root = modules[key]
            # The name of the only network is a redundant prefix, unless a path would start with a digit: 0.weight.
            is_only_network = len(members[key]) > 1 and [key] in (root_ids, called_root_ids)
            prefix = "" if is_only_network and not any(path[:1].isdigit() for path in members[key]) else f"{name}."
            for path, member in members[key].items():
                self._paths.setdefault(id(member), prefix + path if path else name)
            for path, parameter in root.named_parameters():
                if parameter._node is not None and parameter._node not in self.parameter_names:
                    self.parameter_names[parameter._node] = prefix + path
                    self._owner_ids[parameter._node] = id(members[key].get(path.rpartition(".")[0], root))

    def find_call(self, node: Node) -> CallSpan | None:
        """The innermost call that created `node` or, for a parameter, the first call of its module."""
        if node in self._owner_ids:
            return self._first_calls.get(self._owner_ids[node])
        index = bisect_right(self.calls, node.sequence_number, key=attrgetter("first"))
        return _find_enclosing_call(self.calls[index - 1], node.sequence_number) if index else None


def _find_enclosing_call(call: CallSpan | None, sequence_number: int) -> CallSpan | None:
    while call is not None and call.last < sequence_number:
        call = call.parent
    return call
