"""Weights and checkpoints on disk, as safetensors files. Nothing is pickled, so opening a file runs no code.

The tensors go in under their own names, which lets PyTorch read a saved `state_dict` as it is. The file's metadata
holds the rest: the format's version, a checksum, and a JSON outline of the dicts, lists and scalars.
"""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from autograd_lite.files import write_file
from autograd_lite.graph import Array, get_array, to_array
from autograd_lite.nn.state_dict import StateError
from autograd_lite.tensor import Tensor
from autograd_lite.tensor.devices import check_device
from autograd_lite.tensor.tensor import wrap_array

FORMAT_VERSION = 1
MAX_DEPTH = 64  # levels of dicts and lists
JSON_SCALAR_TYPES = (str, int, float, bool, type(None))


def save(obj: Any, f: str | os.PathLike[str]) -> None:
    """Write a `state_dict`, or any nested dicts, lists and tuples of tensors, arrays, numbers and strings.

    The write is atomic, so an interrupted save leaves the previous file intact.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     al.save({"epoch": 3, "w": al.ones(2)}, pathlib.Path(directory, "checkpoint.safetensors"))
    ...     al.load(pathlib.Path(directory, "checkpoint.safetensors"))
    {'epoch': 3, 'w': tensor([1., 1.])}
    """
    import safetensors.numpy

    if not isinstance(f, (str, os.PathLike)):
        raise TypeError(f"Write al.save(what, path). The path cannot be a {type(f).__name__}.")
    arrays: dict[str, Array] = {}
    outline = json.dumps(_encode_outline(obj, (), arrays))
    metadata = {"autograd_lite": str(FORMAT_VERSION), "outline": outline, "crc32": _compute_checksum(outline, arrays)}
    write_file(f, safetensors.numpy.save(arrays, metadata))


def load(f: str | os.PathLike[str], map_location: Any = None, *, weights_only: bool = True) -> Any:
    """Read what `save` wrote. Any other safetensors file, such as PyTorch's, gives a dict of tensors.

    The last two arguments are there for PyTorch scripts. There is one device, and only data is ever loaded.
    """
    import safetensors

    check_device(map_location)
    f = Path(f).expanduser()
    f.open("rb").close()  # for Python's own errors about a missing file or a directory
    try:
        with safetensors.safe_open(f, "numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is not a dict)
    except safetensors.SafetensorError as error:
        raise StateError(
            f"{f} is damaged, or is not a safetensors file ({error}). If torch.save wrote it, it is a pickle: "
            "write it again with safetensors.torch.save_file(model.state_dict(), path)."
        ) from None
    except (TypeError, AttributeError) as error:
        raise StateError(f"{f} holds a type that NumPy lacks ({error}). Convert it with .float() first.") from None

    if metadata.keys().isdisjoint({"autograd_lite", "outline"}):
        return {name: wrap_array(to_array(array)) for name, array in arrays.items()}
    version, outline = metadata.get("autograd_lite", ""), metadata.get("outline", "")
    if version.isdecimal() and len(version) < 9 and int(version) > FORMAT_VERSION:
        raise StateError(f"{f} is in format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade it.")
    if metadata.get("crc32") != _compute_checksum(outline, arrays):
        raise StateError(f"{f} is damaged: its contents do not match the checksum that was saved with them.")
    try:
        return _decode_outline(json.loads(outline), arrays)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise StateError(f"{f} is damaged: its outline cannot be read ({error!r:.80}).") from None


def _compute_checksum(outline: str, arrays: Mapping[str, Array]) -> str:
    checksum = zlib.crc32(outline.encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(json.dumps([name, array.dtype.name, array.shape]).encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8), checksum)
    return f"{checksum:08x}"


def _encode_outline(value: Any, keys: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`value` in JSON's types. Each array moves to `arrays`, named by the keys that lead to it."""
    if len(keys) > MAX_DEPTH:
        raise ValueError(f"Cannot save more than {MAX_DEPTH} levels of dicts and lists. Does one contain itself?")
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, JSON_SCALAR_TYPES):
        return value
    name = ".".join(map(str, keys)) or "tensor"
    if isinstance(value, Tensor) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiub"):
        while name in arrays or name == "__metadata__":
            name += "'"
        # safetensors ignores strides, so a transposed or sliced array must be made contiguous.
        arrays[name] = np.asarray(to_array(get_array(value)), order="C")
        return {"tensor" if isinstance(value, Tensor) else "array": name}
    if isinstance(value, Mapping):
        pairs = [(key, _encode_outline(item, (*keys, key), arrays)) for key, item in value.items()]
        return {"dict": [[_encode_outline(key, (*keys, "key"), arrays), item] for key, item in pairs]}
    if isinstance(value, (list, tuple)):
        items = [_encode_outline(item, (*keys, index), arrays) for index, item in enumerate(value)]
        return {"list" if isinstance(value, list) else "tuple": items}
    remedy = "Save its .state_dict()." if hasattr(value, "state_dict") else "Convert it, for instance with .tolist()."
    kind = f"an array of {value.dtype}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
    raise TypeError(f"Cannot save {kind}{f' (at {name})' if keys else ''}. {remedy}")


def _decode_outline(outline: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(outline, JSON_SCALAR_TYPES):
        return outline
    ((kind, contents),) = outline.items()
    if kind == "dict":
        return {_decode_outline(key, arrays): _decode_outline(item, arrays) for key, item in contents}
    if kind in ("tensor", "array"):
        return wrap_array(to_array(arrays[contents])) if kind == "tensor" else arrays[contents]
    return {"list": list, "tuple": tuple}[kind](_decode_outline(item, arrays) for item in contents)
