"""Data sets: collections of examples."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from autograd_lite.graph import ShapeError
from autograd_lite.ops.random import GeneratorLike, get_generator
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import as_tensor


class Dataset[Example]:
    """Anything with `__len__`, and a `__getitem__` that returns one example.

    >>> class Squares(al.utils.data.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...     def __getitem__(self, i):
    ...         return i, i * i
    >>> next(iter(al.utils.data.DataLoader(Squares(), batch_size=3)))
    [tensor([0, 1, 2]), tensor([0, 1, 4])]
    """

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(f"{type(self).__name__} has no __getitem__ method.")


class IterableDataset[Example](Dataset[Example]):
    """A stream of examples: anything with `__iter__`. A DataLoader takes them in their own order."""

    def __iter__(self) -> Iterator[Example]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__ method.")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Tensors or arrays with one row for each example.

    >>> al.utils.data.TensorDataset(al.eye(2), al.tensor([7, 8]))[1]
    (tensor([0., 1.]), tensor(8))
    """

    def __init__(self, *tensors: Any) -> None:
        self.tensors = tuple(map(as_tensor, tensors))
        shapes = [column.shape for column in self.tensors]
        if len({shape[:1] for shape in shapes}) != 1 or () in shapes:
            raise ShapeError(f"A TensorDataset needs tensors with equally many rows, not shapes {shapes}.")

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(column[index] for column in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Any]):
    """The examples at these indices.

    >>> list(al.utils.data.Subset("abcd", [3, 0]))
    ['d', 'a']
    """

    def __init__(self, dataset: Any, indices: Iterable[Any]) -> None:
        self.dataset = dataset
        self.indices = indices.tolist() if hasattr(indices, "tolist") else list(indices)
        if self.indices and isinstance(self.indices[0], bool):
            raise TypeError("A Subset needs indices, not a mask. Write np.flatnonzero(mask).")

    def __getitem__(self, index: Any) -> Any:
        return self.dataset[[self.indices[i] for i in index] if isinstance(index, list) else self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Any]):
    """The examples of several data sets, one after another.

    >>> list(al.utils.data.ConcatDataset(["ab", "c"]))
    ['a', 'b', 'c']
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        self._starts = list(accumulate(map(len, self.datasets), initial=0))

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[index]
        dataset_index = bisect_right(self._starts, index) - 1
        return self.datasets[dataset_index][index - self._starts[dataset_index]]

    def __len__(self) -> int:
        return self._starts[-1]


def random_split(dataset: Any, lengths: Sequence[float], generator: GeneratorLike = None) -> list[Subset]:
    """Split the examples at random into subsets of these sizes, given as counts or as fractions that add up to 1.

    >>> [len(subset) for subset in al.utils.data.random_split(range(10), [0.8, 0.2])]
    [8, 2]
    """
    total, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for index in range(total - sum(counts)):
            counts[index % len(counts)] += 1
    if sum(counts) != total or min(lengths) < 0:
        raise ValueError(f"The lengths {list(lengths)} must add up to the number of examples, {total}, or to 1.")
    order = get_generator(generator).draw_permutation(total)
    return [Subset(dataset, indices) for indices in np.split(order, np.cumsum(counts)[:-1])]
