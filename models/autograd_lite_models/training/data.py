"""Training data, and its division into batches."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import autograd_lite as al
from autograd_lite_models.utils.arrays import Array, Data, to_dense
from autograd_lite_models.utils.validation import check_number


class TrainingData(NamedTuple):
    """Samples in the form that the module and the loss take. `weights` averages 1, or is None if all are equal."""

    X: Data
    y: Array
    weights: Array | None = None

    def select_rows(self, indices: Any) -> TrainingData:
        X, y, weights = self
        return TrainingData(X[indices], y[indices], None if weights is None else weights[indices])

    def to_tensors(self, keep_sparse: bool = False) -> tuple[Any, ...]:
        X, y, weights = self
        return to_module_input(X, keep_sparse), al.tensor(y), None if weights is None else al.tensor(weights)


def to_module_input(X: Data, keep_sparse: bool) -> Any:
    """Return `X` as a tensor or, with `keep_sparse`, a sparse matrix unchanged."""
    return X if keep_sparse and sparse.issparse(X) else al.tensor(to_dense(X))


def make_batch_indices(
    row_count: int, batch_size: int | None, shuffle: bool = True, keep_small_last_batch: bool = False
) -> list[Array]:
    """Return the row indices of each batch of one epoch. `batch_size=None` gives one batch.

    A last batch of a few rows has a noisy gradient, and batch normalization fails on one row. So it is merged into
    the previous batch, unless `keep_small_last_batch` is set.

    >>> [indices.tolist() for indices in make_batch_indices(5, 4, shuffle=False)]
    [[0, 1, 2, 3, 4]]
    >>> [indices.tolist() for indices in make_batch_indices(6, 4, shuffle=False)]
    [[0, 1, 2, 3], [4, 5]]
    """
    size = row_count if batch_size is None else batch_size
    check_number("batch_size", size, 1, integer=True)
    order = al.randperm(row_count).numpy() if shuffle else np.arange(row_count)
    batches = [order[start : start + size] for start in range(0, row_count, size)]
    if not keep_small_last_batch and len(batches) > 1 and size > 1 and len(batches[-1]) <= max(1, size // 5):
        batches[-2:] = [np.concatenate(batches[-2:])]
    return batches


def split_validation_data(data: TrainingData, fraction: float, stratify: bool) -> tuple[TrainingData, TrainingData]:
    """Split `data` into training and validation sets, by systematic sampling of a shuffle.

    With `stratify`, the shuffle is sorted by label. Unlike `train_test_split`, this accepts a class with one row, and
    a validation set with fewer rows than there are classes.
    """
    check_number("validation_fraction", fraction, 0, 1, exclusive=True)
    if fraction == 1:
        raise ValueError("validation_fraction=1 leaves no rows to train on. Use a fraction such as 0.1.")
    if (row_count := len(data.y)) < 2:
        raise ValueError("early_stopping needs at least 2 samples for a validation set, but X has 1 sample.")
    order = al.randperm(row_count).numpy()
    if stratify:
        order = order[np.lexsort(data.y[order].reshape(row_count, -1).T)]
    validation_count = min(row_count - 1, max(1, round(row_count * fraction)))
    indices = ((np.arange(validation_count) + 0.5) * row_count / validation_count).astype(int)
    return data.select_rows(np.delete(order, indices)), data.select_rows(order[indices])
