"""Sorting that also gives the order, several times faster than `argsort`."""

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel

_PLAIN_SIZE = 2000


def sort_with_order(values: Array) -> tuple[Array, Array]:
    """The sorted values, NaN last, and where each came from.

    NumPy sorts bare integers far faster than it sorts indirectly, so each index rides in the low
    bits of its value. The few values that this leaves out of order are then moved into place.
    """
    values = for_kernel(values)
    if len(values) > _PLAIN_SIZE:
        keys, ordered, index_bits = (np.empty(len(values), np.uint64), np.empty(len(values)), len(values).bit_length())
        _pack(values, index_bits, keys)
        keys.sort()
        if _unpack(values, index_bits, keys.view(np.int64), ordered):
            return ordered, keys.view(np.int64)
    order = np.argsort(values, kind="stable")
    return values[order], order


@kernel
def _pack(values: Array, index_bits: int, keys: Array) -> None:
    lowest, highest = ~np.uint64(0), np.uint64(0)
    for i in range(len(values)):
        bits = reinterpret(values[i] + 0.0 if values[i] == values[i] else np.inf, np.int64)
        key = np.uint64(bits ^ ((bits >> 63) | (-1 << 63))) + np.uint64(values[i] != values[i])
        keys[i], lowest, highest = key, min(lowest, key), max(highest, key)
    spare = np.uint64(0)
    while spare < 63 and (highest - lowest) << spare < np.uint64(1 << 62) * np.uint64(2):
        spare += np.uint64(1)
    for i in range(len(values)):
        keys[i] = ((keys[i] - lowest) << spare) & np.uint64(-1 << index_bits) | np.uint64(i)


@kernel
def _unpack(values: Array, index_bits: int, order: Array, ordered: Array) -> bool:
    """False if the values are so crowded that insertion would take too long."""
    for i in range(len(values)):
        order[i] &= (1 << index_bits) - 1
        ordered[i] = values[np.uint64(order[i])]
    moves = 0
    for i in range(1, len(values)):
        value, source, at = ordered[i], order[i], i
        while at and (ordered[at - 1] > value or (ordered[at - 1] != ordered[at - 1] and value == value)):
            ordered[at], order[at] = ordered[at - 1], order[at - 1]
            at -= 1
        if at != i:
            ordered[at], order[at] = value, source
            moves += i - at
            if moves > 16 * len(values):
                return False
    return True
