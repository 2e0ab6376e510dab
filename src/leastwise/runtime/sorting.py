"""Sorting that also gives the order, several times faster than `argsort`."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel, step

# Up to this many values, `argsort` is as fast.
_PLAIN_SIZE = 2000
# With more moves than this for each value, insertion is slower than starting again with `argsort`.
_MOST_MOVES = 16
_TOP_BIT = np.uint64(1 << 63)


class Sorted(NamedTuple):
    values: Array
    order: Array  # where each value came from


def sort_with_order(values: Array) -> Sorted:
    """The sorted values, NaN last, and where each came from.

    NumPy sorts bare integers far faster than it sorts indirectly, so each index rides in the low
    bits of its value. The few values that this leaves out of order are then moved into place.
    """
    values = for_kernel(values)
    if len(values) > _PLAIN_SIZE:
        index_bits = len(values).bit_length()
        keys = np.empty(len(values), np.uint64)
        _pack(values, index_bits, keys)
        keys.sort()
        order = keys.view(np.int64)
        ordered = np.empty(len(values))
        if _unpack(values, index_bits, order, ordered):
            return Sorted(values=ordered, order=order)
    order = np.argsort(values, kind="stable")
    return Sorted(values=values[order], order=order)


@step
def _sortable_bits(value: float) -> np.uint64:
    """An integer that sorts as the value does, with NaN just after infinity."""
    is_nan = value != value
    bits = reinterpret(np.inf if is_nan else value + 0.0, np.int64)  # adding zero turns -0.0 into 0.0
    flipped = (bits >> 63) | (-1 << 63)  # every bit of a negative value, and only the sign of a positive one
    return np.uint64(bits ^ flipped) + np.uint64(is_nan)


@kernel
def _pack(values: Array, index_bits: int, keys: Array) -> None:
    lowest = ~np.uint64(0)
    highest = np.uint64(0)
    for i in range(len(values)):
        key = _sortable_bits(values[i])
        keys[i] = key
        lowest = min(lowest, key)
        highest = max(highest, key)

    # Stretched over all 64 bits, the keys lose least to the indices.
    stretch = np.uint64(0)
    while stretch < 63 and (highest - lowest) << stretch < _TOP_BIT:
        stretch += np.uint64(1)
    value_mask = np.uint64(-1 << index_bits)
    for i in range(len(values)):
        stretched = (keys[i] - lowest) << stretch
        keys[i] = (stretched & value_mask) | np.uint64(i)


@step
def _belongs_after(first: float, second: float) -> bool:
    return first > second or (first != first and second == second)


@kernel
def _unpack(values: Array, index_bits: int, order: Array, ordered: Array) -> bool:
    """Turn sorted keys into indices, and finish by insertion. False if the values are too crowded for that."""
    for i in range(len(values)):
        order[i] &= (1 << index_bits) - 1
        ordered[i] = values[np.uint64(order[i])]

    moves = 0
    for i in range(1, len(values)):
        value = ordered[i]
        source = order[i]
        at = i
        while at and _belongs_after(ordered[at - 1], value):
            ordered[at] = ordered[at - 1]
            order[at] = order[at - 1]
            at -= 1
        if at != i:
            ordered[at] = value
            order[at] = source
            moves += i - at
            if moves > _MOST_MOVES * len(values):
                return False
    return True
