"""Samplers: the order in which a DataLoader takes examples. Each pass over a random sampler has a new order."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import batched
from typing import Any

from autograd_lite.ops.random import GeneratorLike, get_generator
from autograd_lite.tensor.creation import as_tensor
from autograd_lite.tensor.sampling import multinomial


def check_count(name: str, count: Any) -> None:
    if not hasattr(count, "__index__") or count is True or count < 1:
        raise ValueError(f"{name} must be an integer of at least 1, not {count!r}.")


class Sampler[Index]:
    """Anything whose `__iter__` yields indices."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} has no __iter__ method.")


@dataclass(eq=False)
class SequentialSampler(Sampler[int]):
    """Every index of `data_source`, in order."""

    data_source: Sized

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


@dataclass(eq=False)
class RandomSampler(Sampler[int]):
    """`num_samples` random indices of `data_source`. By default, that is each index once.

    >>> sorted(al.utils.data.RandomSampler("abc"))
    [0, 1, 2]
    """

    data_source: Sized
    replacement: bool = False
    num_samples: int | None = None
    generator: GeneratorLike = None

    def __post_init__(self) -> None:
        if self.num_samples is not None:
            check_count("num_samples", self.num_samples)
            check_count("The length of data_source", len(self.data_source))

    def __iter__(self) -> Iterator[int]:
        if count := len(self):
            generator = get_generator(self.generator)
            for indices in generator.draw_example_indices(len(self.data_source), count, self.replacement):
                yield from indices.tolist()

    def __len__(self) -> int:
        return self.num_samples or len(self.data_source)


@dataclass(eq=False)
class SubsetRandomSampler(Sampler[int]):
    """These `indices`, in a random order."""

    indices: Sequence[int]
    generator: GeneratorLike = None

    def __iter__(self) -> Iterator[int]:
        for position in get_generator(self.generator).draw_permutation(len(self)).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


@dataclass(eq=False)
class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, with probabilities proportional to `weights`. It can balance unequal classes.

    >>> list(al.utils.data.WeightedRandomSampler([0, 0, 1], num_samples=2))
    [2, 2]
    """

    weights: Any
    num_samples: int
    replacement: bool = True
    generator: GeneratorLike = None

    def __post_init__(self) -> None:
        check_count("num_samples", self.num_samples)
        self.weights = as_tensor(self.weights, dtype=float)
        if self.weights.ndim != 1:
            raise ValueError(f"weights must hold one number for each example, but its shape is {self.weights.shape}.")

    def __iter__(self) -> Iterator[int]:
        yield from multinomial(self.weights, self.num_samples, self.replacement, generator=self.generator).tolist()

    def __len__(self) -> int:
        return self.num_samples


@dataclass(eq=False)
class BatchSampler(Sampler[list[Any]]):
    """The items of `sampler`, in lists of `batch_size`. With `drop_last`, a shorter last list is omitted.

    >>> list(al.utils.data.BatchSampler(range(5), batch_size=2, drop_last=False))
    [[0, 1], [2, 3], [4]]
    """

    sampler: Iterable[Any]
    batch_size: int
    drop_last: bool

    def __post_init__(self) -> None:
        check_count("batch_size", self.batch_size)

    def __iter__(self) -> Iterator[list[Any]]:
        for batch in batched(self.sampler, self.batch_size, strict=False):
            if len(batch) == self.batch_size or not self.drop_last:
                yield list(batch)

    def __len__(self) -> int:
        if not isinstance(self.sampler, Sized):
            raise TypeError(f"The number of batches is unknown, since {type(self.sampler).__name__} has no __len__.")
        batch_count, remainder = divmod(len(self.sampler), self.batch_size)
        return batch_count + (remainder > 0 and not self.drop_last)
