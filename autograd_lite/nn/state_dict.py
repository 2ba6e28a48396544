"""Snapshots of a module's tensors, and atomic loading of stored values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from autograd_lite.array_types import Array
from autograd_lite.graph.aliasing import mark_as_copy, set_array
from autograd_lite.graph.dtypes import to_array
from autograd_lite.nn.uninitialized import UninitializedTensor
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.tensor import wrap_array

MAX_LISTED_KEYS = 8
SNAPSHOT_WRITE_MESSAGE = (
    "This tensor is from a state_dict(), which is a snapshot, so a write to it would not reach the module. Write "
    "state[name] = state[name] + y, then call load_state_dict(state)."
)


class StateError(ValueError, RuntimeError):
    """Stored values are damaged, or do not fit what they are loaded into."""


class UnmatchedKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def take_snapshot(tensor: Tensor) -> Tensor:
    """The values of `tensor` as they are now. In PyTorch a write to them would reach `tensor`; here it raises."""
    snapshot = wrap_array(tensor._array)
    mark_as_copy(snapshot, tensor, SNAPSHOT_WRITE_MESSAGE, expires=False)
    return snapshot


def convert_stored_array(name: str, stored: Any, like: Tensor) -> Array:
    """A private copy of a stored tensor (ours, NumPy's or PyTorch's), with the dtype of `like`."""
    try:
        array = to_array(np.asarray(stored.detach() if hasattr(stored, "detach") else stored), like.dtype)
    except TypeError, ValueError:
        raise StateError(f"{name} is a {type(stored).__name__}, not an array of numbers") from None
    if not isinstance(like, UninitializedTensor) and array.shape != like.shape:
        raise StateError(f"{name} has shape {array.shape}, but shape {like.shape} is needed")
    return array


def load_state_dict(
    class_name: str, tensors: Mapping[str, Tensor], state: Mapping[str, Any], strict: bool
) -> UnmatchedKeys:
    """Check all of `state` against the tensors of the same names, and only then write it."""
    if not isinstance(state, Mapping):
        raise TypeError(
            f"load_state_dict needs a dict of tensors, not a {type(state).__name__}. "
            "For a file, write load_state_dict(al.load(path))."
        )
    unmatched = UnmatchedKeys([n for n in tensors if n not in state], [n for n in state if n not in tensors])
    problems, arrays = [], {}
    if strict:
        for label, names in zip(("missing", "unexpected"), unmatched, strict=True):
            if names:
                remainder = f" and {len(names) - MAX_LISTED_KEYS} more" if len(names) > MAX_LISTED_KEYS else ""
                problems.append(f"{label}: {', '.join(map(str, names[:MAX_LISTED_KEYS]))}{remainder}")
        problems += [
            f"{name} is itself a dict; if it holds the weights, load checkpoint[{name!r}]"
            for name in unmatched.unexpected_keys[:MAX_LISTED_KEYS]
            if isinstance(state[name], Mapping)
        ]
    for name, tensor in tensors.items():
        if name in state:
            try:
                arrays[name] = convert_stored_array(name, state[name], tensor)
            except StateError as error:
                problems.append(str(error))
    if problems:
        raise StateError("\n  ".join([f"These weights do not fit this {class_name}, which is unchanged:", *problems]))
    for name, array in arrays.items():
        if isinstance(tensors[name], UninitializedTensor):  # a lazy layer takes its shapes from the stored values
            tensors[name].data = array
        else:
            set_array(tensors[name], array)
    return unmatched
