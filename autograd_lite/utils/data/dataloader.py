"""The loader, which takes the examples that a sampler selects and joins them into batches."""

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from autograd_lite.graph import ShapeError, get_shape
from autograd_lite.ops.indexing import select
from autograd_lite.ops.random import GeneratorLike, get_generator
from autograd_lite.ops.shapes import stack
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import tensor
from autograd_lite.utils.data.dataset import Dataset, IterableDataset, Subset, TensorDataset
from autograd_lite.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler


def default_collate(batch: Sequence[Any]) -> Any:
    """Turn a list of examples into one batch, field by field. Strings stay as a list.

    >>> al.utils.data.default_collate([{"x": 1.0, "word": "a"}, {"x": 2.0, "word": "b"}])
    {'x': tensor([1., 2.]), 'word': ['a', 'b']}
    """
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if not isinstance(first, (Sequence, numbers.Number)) and not hasattr(first, "__array__"):
        raise TypeError(f"Cannot make a batch of {type(first).__name__}. Give the DataLoader a collate_fn.")
    sizes = {(size,) for size in map(len, batch)} if isinstance(first, Sequence) else set(map(get_shape, batch))
    if len(sizes) > 1:
        raise ShapeError(f"A batch needs examples of one shape, not {sorted(sizes)}. Pad them in a collate_fn.")
    if isinstance(first, Sequence):
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return first._make(fields) if hasattr(first, "_make") else fields
    return stack(batch) if isinstance(first, Tensor) else tensor(batch)


class DataLoader:
    """A data set in batches. With `shuffle`, each pass over it has a new order; `sampler` sets the order explicitly.

    Batches are made in this process, so PyTorch's options for workers and pinned memory are accepted and ignored.

    >>> len(al.utils.data.DataLoader(range(10), batch_size=4, shuffle=True))
    3
    """

    def __init__(
        self, dataset: Any, batch_size: int = 1, shuffle: bool | None = None, sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Sequence[Any]] | None = None, num_workers: int = 0,
        collate_fn: Callable[[list[Any]], Any] | None = None, pin_memory: bool = False, drop_last: bool = False, *,
        worker_init_fn: Any = None, generator: GeneratorLike = None, prefetch_factor: int | None = None,
        persistent_workers: bool = False,
    ) -> None:  # fmt: skip
        is_stream = isinstance(dataset, IterableDataset)
        orders = {
            "shuffle=True": shuffle, "a sampler": sampler is not None, "a batch_sampler": batch_sampler is not None,
            "an IterableDataset": is_stream,
        }  # fmt: skip
        if len(given := [name for name, is_given in orders.items() if is_given]) > 1:
            raise ValueError(f"DataLoader got {' and '.join(given)}, but each decides the order. Pass only one.")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("A batch_sampler decides the size of each batch. Omit batch_size and drop_last.")
        if sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_sampler is None:
            batch_sampler = BatchSampler(dataset if is_stream else sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler, self.collate_fn, self.generator = sampler, collate_fn or default_collate, generator
        self.batch_sampler: Any = batch_sampler

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        get_generator(self.generator).start_loader_pass()
        if isinstance(self.dataset, IterableDataset):
            return map(self.collate_fn, self.batch_sampler)
        return map(self._load_batch, self.batch_sampler)

    def _load_batch(self, indices: Sequence[Any]) -> Any:
        dataset = self.dataset
        while _inherits_getitem(dataset, Subset):
            dataset, indices = dataset.dataset, [dataset.indices[index] for index in indices]
        if _inherits_getitem(dataset, TensorDataset) and self.collate_fn is default_collate:  # all rows at once
            rows = np.fromiter(indices, np.intp)
            return [select(column, (rows,)) for column in dataset.tensors]
        return self.collate_fn([dataset[index] for index in indices])


def _inherits_getitem(dataset: Any, base_class: type[Dataset[Any]]) -> bool:
    """Whether `dataset` is a `base_class` whose `__getitem__` is not overridden."""
    return getattr(type(dataset), "__getitem__", None) is base_class.__getitem__
