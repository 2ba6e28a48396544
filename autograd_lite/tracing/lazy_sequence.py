"""A sequence whose items are created on access, so that a million steps cost nothing until they are read."""

from collections.abc import Callable, Iterator, Sequence
from typing import overload

MAX_REPR_ITEM_COUNT = 10


class LazySequence[T](Sequence[T]):
    """`[make_item(key) for key in keys]`, evaluated lazily."""

    def __init__(self, keys: Sequence[int], make_item: Callable[[int], T]) -> None:
        self._keys, self._make_item = keys, make_item

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[T]:
        return map(self._make_item, self._keys)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return list(map(self._make_item, self._keys[index]))
        if not -len(self._keys) <= index < len(self._keys):
            raise IndexError(f"Index {index} is out of range for a sequence of length {len(self)}.")
        return self._make_item(self._keys[index])

    def __repr__(self) -> str:
        items, omitted_count = ", ".join(map(repr, self[:MAX_REPR_ITEM_COUNT])), len(self) - MAX_REPR_ITEM_COUNT
        return f"[{items}, and {omitted_count:,} more]" if omitted_count > 0 else f"[{items}]"
