"""`al.named_scope`: the user's own name for a group of ops."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from autograd_lite.graph import Node
from autograd_lite.graph.hooks import node_hooks


@dataclass(eq=False, slots=True)
class Scope:
    """One execution of a `named_scope` block or, under `watch`, of a function or a line."""

    name: str
    parent: Scope | None
    line_number: int = 0  # 0 unless it is a line, whose `name` is its code


_current_scope = ContextVar[Scope | None]("current_scope", default=None)


def _annotate_node(node: Node) -> None:
    if (scope := _current_scope.get()) is not None:
        node.metadata = node.metadata._replace(scope=scope)


class _HookRegistration:
    """Keeps `_annotate_node` registered while any thread has an open scope, so that other ops pay nothing for it."""

    def __init__(self) -> None:
        self._lock, self._open_scope_count = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._open_scope_count += 1
            if self._open_scope_count == 1:  # first in the list, so that removing another hook never skips it
                node_hooks.insert(0, _annotate_node)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._open_scope_count -= 1
            if self._open_scope_count == 0:
                node_hooks.remove(_annotate_node)


_hook_registration = _HookRegistration()


@contextmanager
def named_scope(name: str) -> Iterator[None]:
    """Group the ops that this thread records inside the block under `name`, in pictures and pages. Scopes nest.

    >>> w = al.variable(2.0)
    >>> with al.named_scope("model"):
    ...     prediction = al.tanh(3 * w)
    >>> "model" in al.draw((prediction - 1) ** 2).svg
    True
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}. Write al.named_scope('encoder').")
    if not name.strip():
        raise ValueError(f"name={name!r} is blank. Write the group's title, as in al.named_scope('encoder').")
    with _hook_registration, _current_scope.set(Scope(name, _current_scope.get())):
        yield
