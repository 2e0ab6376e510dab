"""Sorted columns as the exact search holds them: each entry is a value's rank above its row number."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

ROW = 0xFFFFFFFF
MISSING_RANK = 0x7FFFFFFF


@kernel
def rank(values: Array, order: Array, entries: Array) -> None:
    for j in range(len(values)):
        level = 0
        for i in range(values.shape[1]):
            level += i > 0 and values[j, i] != values[j, i - 1]
            entries[j, i] = (level if values[j, i] == values[j, i] else MISSING_RANK) << 32 | order[j, i]


@kernel
def keep_weighted(entries: Array, weights: Array, kept: Array) -> None:
    for j in range(len(entries)):
        i = at = np.uint64(0)
        while at < kept.shape[1]:
            kept[j, at] = entries[j, i]
            at += np.uint64(item(weights, entries[j, i] & ROW) != 0)
            i += np.uint64(1)


@step
def is_marked(entry: int, marks: Array) -> int:
    return item(marks, entry & ROW)
