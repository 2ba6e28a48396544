"""Nested tuples, lists and dicts. Anything else is a leaf."""

from collections.abc import Callable, Iterable
from typing import Any


def map_tree(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """`tree`, with `function` applied to each leaf and to the items of `others` at the same position."""
    if not isinstance(tree, (dict, tuple, list)):
        return function(tree, *others)
    for other in others:
        if _list_keys(other) != _list_keys(tree):
            raise ValueError(f"{other!r:.60} does not have the structure of {tree!r:.60}. Pass one item for each.")
    if isinstance(tree, dict):
        return {key: map_tree(function, item, *(other[key] for other in others)) for key, item in tree.items()}
    items = [map_tree(function, *members) for members in zip(tree, *others, strict=True)]
    return getattr(tree, "_make", type(tree))(items)


def _list_keys(container: Any) -> set[Any] | None:
    if isinstance(container, dict):
        return set(container)
    return set(range(len(container))) if isinstance(container, (tuple, list)) else None


def list_leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    map_tree(leaves.append, tree)
    return leaves


def replace_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    """The structure of `tree`, holding `leaves`."""
    iterator = iter(leaves)
    return map_tree(lambda _: next(iterator), tree)


def align_leaves(tree: Any, other: Any) -> list[Any]:
    """The items of `other` at the positions of the leaves of `tree`."""
    items: list[Any] = []
    map_tree(lambda _, item: items.append(item), tree, other)
    return items
