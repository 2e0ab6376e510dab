"""Array types, and the boundary at which arrays are made fit for kernels."""

from types import SimpleNamespace
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]

# The model file's loader holds each stored array to the dtype named here.
Floats: TypeAlias = Annotated[Array, "float64"]
Singles: TypeAlias = Annotated[Array, "float32"]
Ints: TypeAlias = Annotated[Array, "int32"]
Longs: TypeAlias = Annotated[Array, "int64"]
Flags: TypeAlias = Annotated[Array, "bool"]


def for_kernel(array: Any, dtype: DTypeLike = np.float64) -> Array:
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


def is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsr")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def blocks(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
