"""Atomic file writes. Every save in the project calls `write_file`."""

import errno
import io
import os
import secrets
import shutil
from pathlib import Path
from typing import Any

KEY_FORMAT = "autograd-lite-key"  # the "format" field that opens a worksheet key
KEY_HEADER_SIZE = 200


def write_file(path: str | os.PathLike[str], content: bytes, *, overwrite: bool = True) -> Path:
    """Write `content` to `path` completely or not at all, and return `path` with `~` expanded.

    The content goes to a temporary file in the same directory, which is then renamed, so a full disk or an interrupt
    leaves an existing file intact. Raises FileExistsError if `path` is a worksheet key, which may be the only record
    of what students were asked, or if it exists and `overwrite` is false.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"Cannot save {path}, because it is a directory. Add a file name.")
    if overwrite and path.exists() and not path.is_file():  # a rename would replace the device or pipe itself
        path.write_bytes(content)
        return path
    target = Path(os.path.realpath(path))  # so that a symbolic link stays a link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}, because the directory {target.parent} does not exist.")
    if overwrite and target.exists():
        _check_replaceable(path)

    temporary_path = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            target.touch(exist_ok=False)  # claims the name atomically
        os.replace(temporary_path, target)
    except OSError as error:
        error.filename = str(path)  # the user's file, not the temporary one
        del error.filename2
        raise
    finally:
        temporary_path.unlink(missing_ok=True)
    return path


def write_figure(path: Path, figure: Any, dpi: int) -> Path:
    """Save a Matplotlib `figure` atomically, in the format that the suffix of `path` names."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix.removeprefix("."), dpi=dpi)
    return write_file(path, buffer.getvalue())


def _check_replaceable(path: Path) -> None:
    with path.open("rb") as file:
        if KEY_FORMAT.encode() in file.read(KEY_HEADER_SIZE):
            raise FileExistsError(f"{path} is a worksheet key, and a key is never overwritten. Choose another name.")
    if not os.access(path, os.W_OK):  # a rename ignores the permissions of the file that it replaces
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
