"""Data sets, and the loader that splits them into batches.

>>> from autograd_lite.utils.data import DataLoader, TensorDataset
>>> for x, y in DataLoader(TensorDataset(al.ones(5, 3), al.arange(5)), batch_size=2):
...     print(x.shape, y.tolist())
(2, 3) [0, 1]
(2, 3) [2, 3]
(1, 3) [4]
"""

from autograd_lite.ops.random import Generator
from autograd_lite.utils.data.dataloader import DataLoader, default_collate
from autograd_lite.utils.data.dataset import (
    ConcatDataset,
    Dataset,
    IterableDataset,
    Subset,
    TensorDataset,
    random_split,
)  # fmt: skip
from autograd_lite.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)  # fmt: skip

__all__ = [
    "Dataset", "IterableDataset", "TensorDataset", "Subset", "ConcatDataset", "random_split", "Generator",
    "Sampler", "SequentialSampler", "RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler", "BatchSampler",
    "DataLoader", "default_collate",
]  # fmt: skip
