"""Array types, and the boundary at which arrays are made fit for kernels."""

import ctypes
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import sparray

Array: TypeAlias = NDArray[Any]

# The model file's loader holds each stored array to the dtype named here.
Floats: TypeAlias = Annotated[Array, "float64"]
Singles: TypeAlias = Annotated[Array, "float32"]
Ints: TypeAlias = Annotated[Array, "int32"]
Longs: TypeAlias = Annotated[Array, "int64"]
Flags: TypeAlias = Annotated[Array, "bool"]

_CACHE_LINE_BYTES = 64


def for_kernel(array: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """Return `array` as C-ordered, dense and nominally writable, so that a kernel compiles only once.

    Kernels never write to their inputs, so a read-only array is viewed again rather than copied.
    """
    if is_sparse(array):
        array = array.toarray()
    array = np.ascontiguousarray(array, dtype)
    if array.flags.writeable:
        return array
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def is_sparse(array: object) -> TypeGuard["sparray"]:
    """Told without importing SciPy, which is slow."""
    return hasattr(array, "tocsr")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """As `aligned_zeros`, but left unwritten, so the parts that are never used take no time or memory."""
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[[int, DTypeLike], Array], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = allocate(size + _CACHE_LINE_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))  # quicker than `raw.ctypes.data`
    return np.ndarray(shape, dtype, raw, -address % _CACHE_LINE_BYTES)


def count_blocks(count: int, size: int) -> int:
    """How many blocks of `size` it takes to hold `count` things."""
    return -(-count // size)


def round_up(count: int, multiple: int) -> int:
    return count_blocks(count, multiple) * multiple


def blocks(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of `size`."""
    if 0 < count <= size:
        return [slice(0, count)]
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def are_whole(values: Array) -> bool:
    return bool((values % 1 == 0).all())
