from collections import namedtuple

import numpy as np
import pytest

import autograd_lite as al
from autograd_lite.utils.data import DataLoader, Generator, Subset, TensorDataset, default_collate, random_split

Pair = namedtuple("Pair", "x y")


def describe_batch(batch):
    if isinstance(batch, dict):
        return {key: describe_batch(value) for key, value in batch.items()}
    if isinstance(batch, (list, tuple)):
        return [describe_batch(value) for value in batch]
    return (batch.tolist(), str(batch.dtype).removeprefix("torch.")) if hasattr(batch, "dtype") else batch


DATASETS = {
    "tensors": lambda lib: lib.utils.data.TensorDataset(lib.tensor(np.eye(7, dtype="float32")), lib.arange(7)),
    "nested subsets": lambda lib: lib.utils.data.Subset(
        lib.utils.data.Subset(DATASETS["tensors"](lib), [6, -2, 0, 1, 1, 3]), [5, 0, 1, 2, 4]
    ),
    "concatenated": lambda lib: lib.utils.data.ConcatDataset([range(3), [], range(10, 14)]),
    "a tensor": lambda lib: lib.arange(14).reshape(7, 2),
    "mixed fields": lambda lib: [(np.full(2, i, "float32"), i, i / 2, str(i), [i, -i]) for i in range(7)],
    "dicts": lambda lib: [{"pair": Pair(lib.tensor(i), np.float32(i)), "flag": i > 2} for i in range(7)],
}


LOADER_OPTIONS = [
    {}, {"batch_size": 3}, {"batch_size": 3, "drop_last": True}, {"sampler": [4, 0]}, {"batch_sampler": [[1], [3, 0]]},
]  # fmt: skip


@pytest.mark.parametrize("options", LOADER_OPTIONS)
@pytest.mark.parametrize("name", DATASETS)
def test_batches_match_pytorch(torch, name, options):
    actual, expected = (lib.utils.data.DataLoader(DATASETS[name](lib), **options) for lib in (al, torch))
    assert len(actual) == len(expected)
    assert describe_batch(list(actual)) == describe_batch(list(expected))


def test_shuffle_differs_by_epoch_keeps_rows_aligned_and_follows_the_seed():
    loader = DataLoader(TensorDataset(np.arange(50), -np.arange(50)), batch_size=8, shuffle=True)

    def run_epoch():
        batches = list(loader)
        assert all(al.equal(x, -y) for x, y in batches)
        return al.cat([x for x, _ in batches]).tolist()

    al.manual_seed(5)
    first, second = run_epoch(), run_epoch()
    assert first != second
    assert sorted(first) == sorted(second) == list(range(50))
    al.manual_seed(5)
    assert run_epoch() == first


def test_iterable_dataset_is_batched_in_its_own_order():
    class Countdown(al.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(5, 0, -1))

    assert [batch.tolist() for batch in DataLoader(Countdown(), batch_size=2)] == [[5, 4], [3, 2], [1]]
    with pytest.raises(ValueError, match="shuffle=True and an IterableDataset"):
        DataLoader(Countdown(), shuffle=True)


def test_loader_calls_overridden_getitem():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return 2 * self.tensors[0][index]

    assert next(iter(DataLoader(Subset(Doubled(al.arange(4)), [3, 1]), batch_size=2))).tolist() == [6, 2]
    assert list(DataLoader(TensorDataset(al.arange(3)), batch_size=2, collate_fn=len)) == [2, 1]


@pytest.mark.parametrize("lengths", [[7, 4], [0.8, 0.2], [0.3, 0.3, 0.4], [11, 0]])
def test_random_split_is_a_partition_with_pytorch_sizes(torch, lengths):
    subsets = random_split(range(11), lengths, Generator().manual_seed(1))
    assert [len(subset) for subset in subsets] == [
        len(subset) for subset in torch.utils.data.random_split(range(11), lengths)
    ]
    assert sorted(example for subset in subsets for example in subset) == list(range(11))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TensorDataset(al.ones(3, 2), al.ones(4)), r"\(3, 2\), \(4,\)"),
        (lambda: random_split(range(10), [8, 3]), "add up"),
        (lambda: random_split(range(10), [0.8, 0.3]), "add up"),
        (lambda: Subset(range(2), np.array([True, False])), "not a mask"),
        (lambda: DataLoader(range(10), batch_size=0), "batch_size"),
        (lambda: DataLoader(range(10), shuffle=True, sampler=[0]), "sampler"),
        (lambda: default_collate([al.ones(2), al.ones(3)]), "Pad them"),
        (lambda: default_collate([[1, 2], [1]]), "Pad them"),
        (lambda: default_collate([None]), "NoneType"),
    ],
)
def test_data_api_rejects_invalid_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
