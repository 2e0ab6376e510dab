"""Sorted columns as the exact search holds them.

An entry is one integer: the rank of a value in its high half, and the value's row in its low half.
Equal values share a rank, so the search never has to look at the values themselves.
"""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

_ROW_BITS = 32
_ROW_MASK = 2**_ROW_BITS - 1
MISSING_RANK = 2**31 - 1  # above every other, as NaN sorts last


@step
def row_of(entry: int) -> int:
    return entry & _ROW_MASK


@step
def rank_of(entry: int) -> int:
    return entry >> _ROW_BITS


@kernel
def make_entries(values: Array, order: Array, entries: Array) -> None:
    """Each row of `values` is a sorted column, and that of `order` says where its values came from."""
    for column in range(len(values)):
        rank = 0
        for i in range(values.shape[1]):
            value = values[column, i]
            if i > 0 and value != values[column, i - 1]:
                rank += 1
            high_half = MISSING_RANK if value != value else rank
            entries[column, i] = high_half << _ROW_BITS | order[column, i]


@kernel
def keep_weighted(entries: Array, weights: Array, kept: Array) -> None:
    """Copy the entries of rows with weight. To spare a branch each is written, and the next may overwrite it."""
    for column in range(len(entries)):
        i = np.uint64(0)
        n_kept = np.uint64(0)
        while n_kept < kept.shape[1]:
            entry = entries[column, i]
            kept[column, n_kept] = entry
            n_kept += np.uint64(item(weights, row_of(entry)) != 0)
            i += np.uint64(1)
