"""Batches of sequences with different lengths: padded to the longest, or packed without any padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from autograd_lite.array_types import Array, Shape
from autograd_lite.graph import ShapeError
from autograd_lite.ops.indexing import put, select
from autograd_lite.ops.shapes import cat, transpose
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.creation import full, tensor

__all__ = ["PackedSequence", "pad_sequence", "pack_sequence", "pack_padded_sequence", "pad_packed_sequence"]


class PackedSequence(NamedTuple):
    """The first element of every sequence, then the second of every sequence that has one, and so on.

    Within a step the sequences are in the order `sorted_indices`, longest first. `batch_sizes` counts each step's rows.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None


def _scatter_rows(
    rows: Tensor, index: tuple[Array, Array], shape: Shape, batch_first: bool, padding_value: float
) -> Tensor:
    """A padded batch with `rows` at `index`. Both `index` and `shape` are in the order (step, example)."""
    order = -1 if batch_first else 1
    padded = full((*shape[::order], *rows.shape[1:]), padding_value, dtype=rows.dtype)
    return put(padded, rows, index[::order])


def pad_sequence(
    sequences: Sequence[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack sequences of different lengths, in shape (steps, batch, …) or, with `batch_first`, (batch, steps, …).

    >>> al.nn.utils.rnn.pad_sequence([al.tensor([1, 2]), al.tensor([3])], batch_first=True).tolist()
    [[1, 2], [3, 0]]
    """
    if padding_side not in ("left", "right"):
        raise ValueError(f"padding_side must be 'left' or 'right', not {padding_side!r}.")
    rows, lengths = cat(sequences), np.array([len(sequence) for sequence in sequences])
    is_element = np.arange(lengths.max()) < lengths[:, None]
    examples, steps = np.nonzero(is_element if padding_side == "right" else is_element[:, ::-1])
    return _scatter_rows(rows, (steps, examples), is_element.shape[::-1], batch_first, padding_value)


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Remove the padding, so that a recurrent layer's last state is that of each sequence's own last element.

    >>> packed = al.nn.utils.rnn.pack_padded_sequence(al.tensor([[1, 2], [3, 0]]), [2, 1], batch_first=True)
    >>> packed.data.tolist(), packed.batch_sizes.tolist()
    ([1, 3, 2], [2, 1])
    """
    x, counts = transpose(input, 0, 1) if batch_first else input, np.array(lengths, np.int64)
    if x.ndim < 2 or counts.shape != x.shape[1:2] or not counts.size or not 1 <= counts.min() <= counts.max() <= len(x):
        raise ShapeError(
            f"lengths={counts} does not fit an input of shape {input.shape} with batch_first={batch_first}. Pass one "
            "length for each example, from 1 to the number of steps."
        )
    if enforce_sorted and np.any(np.diff(counts) > 0):
        raise ValueError(f"lengths={counts} is not in decreasing order. Sort the batch, or pass enforce_sorted=False.")
    order = np.argsort(-counts, kind="stable")
    is_element = np.arange(counts.max())[:, None] < counts[order]
    steps, ranks = np.nonzero(is_element)
    indices = () if enforce_sorted else (tensor(order), tensor(np.argsort(order)))
    return PackedSequence(select(x, (steps, order[ranks])), tensor(is_element.sum(axis=1)), *indices)


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """`pad_sequence`, and then `pack_padded_sequence`."""
    return pack_padded_sequence(pad_sequence(sequences), list(map(len, sequences)), enforce_sorted=enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The padded batch and the length of each sequence: the inverse of `pack_padded_sequence`."""
    batch_sizes = sequence.batch_sizes.numpy()
    step_count = len(batch_sizes) if total_length is None else total_length
    if step_count < len(batch_sizes):
        raise ValueError(f"total_length must be at least the longest length, {len(batch_sizes)}, not {total_length}.")
    steps, ranks = np.nonzero(np.arange(batch_sizes[0]) < batch_sizes[:, None])
    examples = ranks if sequence.sorted_indices is None else sequence.sorted_indices.numpy()[ranks]
    padded = _scatter_rows(sequence.data, (steps, examples), (step_count, batch_sizes[0]), batch_first, padding_value)
    return padded, tensor(np.bincount(examples))
