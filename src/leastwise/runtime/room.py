"""Large arrays that kernels will fill."""

import math

import numpy as np
from numpy.typing import DTypeLike

from leastwise.runtime.arrays import Array
from leastwise.runtime.simd import LINE_BYTES


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """It starts on a cache line and is left unwritten, so the parts that are never used take no time or memory."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % LINE_BYTES)
