"""Splitting points at a rank, inside a kernel. A key holds the leading bits of a point's height above its index."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below
from leastwise.runtime.kernel import step

INDEX_BITS = 2**32 - 1
_MAGNITUDE_BITS = 2**63 - 1


@step
def key_of(bits: int, index: int) -> int:
    """From the bits of a float, with its sign the highest. Keys rise as the floats do, and never tie."""
    rising = bits ^ ((bits >> 63) & _MAGNITUDE_BITS)  # a negative float's bits run backwards
    return (rising & ~INDEX_BITS) | index


@step
def select(keys: Array, cut: int) -> None:
    """Quickselect: afterwards no key before `cut` exceeds one after it."""
    start = 0
    stop = len(keys)
    while start < cut < stop:
        middle = keys[(start + stop) // 2 - 1]
        last = keys[stop - 1]
        drawn = keys[start + draw_below(start + stop, stop - start)]
        # The median of the three, or just above it, so that neither side is left empty.
        pivot = min(max(drawn, min(middle, last) + 1), max(middle, last))
        edge = _partition(keys, start, stop, pivot)
        if edge <= cut:
            start = edge
        else:
            stop = edge


@step
def _partition(keys: Array, start: int, stop: int, pivot: int) -> np.int64:
    """Move the keys below the pivot to the front, without branches, and return where they end."""
    edge = np.uint64(start)  # an unsigned index needs no test for a negative one
    for i in range(np.uint64(start), np.uint64(stop)):
        key = keys[i]
        keys[i] = keys[edge]
        keys[edge] = key
        edge += np.uint64(key < pivot)
    return np.int64(edge)
