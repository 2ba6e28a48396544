"""Reusable memory for the kernels that work on images.

A large new array costs a page fault for every 4 KB that is first written, which can take longer than the arithmetic.
So intermediate results go in workspaces, which no op returns, and large outputs go in a pool of memory blocks that
earlier outputs no longer use. Each thread has its own workspaces and pool.
"""

import functools
import math
import threading
import weakref
from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, cast

import numpy as np

from autograd_lite.array_types import Array, Shape

CACHE_BYTES = 1 << 19  # how much data a kernel processes at a time, so that it stays in the CPU cache
MIN_POOLED_BYTES = 1 << 17  # a smaller array is cheap to allocate
MAX_WORKSPACE_BYTES = 1 << 24
MAX_POOL_BYTES = 1 << 27
MAX_BLOCK_COUNT, MAX_VIEW_COUNT = 64, 512
SMALL_BUFFER_SIZE = 512  # elements
BYTE = np.dtype(np.uint8)


class Workspace(IntEnum):
    """The key of a workspace. No kernel calls another, so none is in use between kernel calls."""

    IMAGE = auto()  # a kernel's input image in the row-major layout, until the kernel returns
    GRADIENT = auto()  # its other image operand, such as an upstream gradient, until the kernel returns
    PATCHES = auto()  # the window elements of one row block, until the next array of them is built
    PRODUCTS = auto()  # the matrix products of one row block, until they are added to the result
    MASK = auto()  # the argmax mask of one row block, until the next row block


class MemoryBlock:
    """Memory that starts on a cache line, with a weak reference to the array that uses it."""

    def __init__(self, byte_count: int) -> None:
        memory = np.zeros(byte_count + 64, BYTE)
        self.byte_count, self.buffer, self.offset = byte_count, memory.data, -memory.ctypes.data % 64
        self.array_ref: Callable[[], Array | None] = lambda: None

    def allocate_array(self, element_count: int, dtype: np.dtype[Any]) -> Array:
        # Every view of this array holds it as its `base`, so the weak reference lives as long as any view does.
        array = np.frombuffer(self.buffer, dtype, element_count, self.offset)
        self.array_ref = weakref.ref(array)
        return array


class BufferCache(threading.local):
    def __init__(self) -> None:
        self.workspaces: dict[Workspace, Array] = {}
        self.workspace_views: dict[tuple[Workspace, Shape, np.dtype[Any]], Array] = {}
        self.pool: list[MemoryBlock] = []


_cache = BufferCache()


def get_workspace(key: Workspace, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """An uninitialized array of `shape` and `dtype`. The next call with this `key` on this thread reuses its memory."""
    views = _cache.workspace_views
    if (view := views.get((key, shape, dtype))) is not None:
        return view
    byte_count, buffer = math.prod(shape) * dtype.itemsize, _cache.workspaces.get(key)
    if byte_count > MAX_WORKSPACE_BYTES:
        return np.empty(shape, dtype)
    if buffer is None or len(buffer) < byte_count or len(views) > MAX_VIEW_COUNT:
        views.clear()
        buffer = _cache.workspaces[key] = MemoryBlock(byte_count).allocate_array(byte_count, BYTE)
    return views.setdefault((key, shape, dtype), np.ndarray(shape, dtype, buffer))


def allocate_pooled(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """`np.empty(shape, dtype)`. The memory is reused only after the array and all its views are unreachable."""
    element_count = math.prod(shape)
    byte_count = element_count * dtype.itemsize
    if not MIN_POOLED_BYTES <= byte_count <= MAX_POOL_BYTES // 4:
        return np.empty(shape, dtype)
    pool = _cache.pool
    for block in pool:
        if byte_count <= block.byte_count < byte_count * 3 // 2 and block.array_ref() is None:
            break
    else:
        pool.append(block := MemoryBlock(byte_count))
        while len(pool) > MAX_BLOCK_COUNT or sum(pooled.byte_count for pooled in pool) > MAX_POOL_BYTES:
            del pool[0]  # an array that uses an evicted block keeps that memory alive
    return block.allocate_array(element_count, dtype).reshape(shape)


def allocate_pooled_like(x: Array) -> Array:
    """`np.empty_like(x)`, which orders the axes in memory as `x` does."""
    if type(x) is not np.ndarray or x.nbytes < MIN_POOLED_BYTES:
        return np.empty_like(x)
    if x.flags.c_contiguous:
        return allocate_pooled(x.shape, x.dtype)
    axis_order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    contiguous = allocate_pooled(tuple(x.shape[axis] for axis in axis_order), x.dtype)
    return contiguous.transpose([axis_order.index(axis) for axis in range(x.ndim)])


def split_row_blocks(row_count: int, row_bytes: int, min_row_count: int = 1) -> list[slice]:
    """Split the rows into blocks that fit in the CPU cache, or that have `min_row_count` rows if that is more."""
    step = max(CACHE_BYTES // (row_bytes or 1), min_row_count)
    if step >= row_count:
        return [slice(0, row_count)]
    return [slice(start, min(start + step, row_count)) for start in range(0, row_count, step)]


def fill_zeros(array: Array) -> None:
    """Fill a contiguous array with zeros. On a large one, NumPy does that twice as fast through a view of bytes."""
    (array if array.nbytes < MIN_POOLED_BYTES // 4 else array.view(BYTE)).fill(0)


def use_small_ufunc_buffer[F: Callable[..., Any]](function: F) -> F:
    """Decorate a function that broadcasts one value per channel over its first argument, a batch of images.

    NumPy copies any run of fewer than 8,192 elements into its ufunc buffer before using it, which doubles the time.
    On short rows, as in layer normalization, the copy is the faster way.
    """

    @functools.wraps(function)
    def run_function(*args: Any) -> Any:
        x = args[0]
        if getattr(x, "nbytes", 0) < MIN_POOLED_BYTES // 2 or (x.ndim < 4 and x.shape[-1] < SMALL_BUFFER_SIZE):
            return function(*args)
        with np.errstate():  # restores the buffer size on exit
            np.setbufsize(SMALL_BUFFER_SIZE)
            return function(*args)

    return cast(F, run_function)
