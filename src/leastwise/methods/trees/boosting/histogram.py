"""Histograms of a node's rows.

A row's gradient and its count of 1 are packed into the high and low bits of one integer, split at `shift`.
One addition then updates a bin, and sums are exact, so neither row order nor the number of threads
can change a tree. Stored histograms are cumulative, which subtraction preserves.

Where rows weigh the same, their counts serve as their weights. Otherwise a second plane of bins
follows the first, and sums the weights in fixed point.
"""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


@step
def count_rows(codes: Array, offsets: Array, packed: Array, rows: Array, histogram: Array) -> None:
    """Four rows at a time, so that each column's offset is loaded once for them all."""
    p, whole = codes.shape[1], len(rows) & ~3
    for i in range(0, whole, 4):
        a, b = np.int64(item(rows, i)), np.int64(item(rows, i + 1))
        c, d = np.int64(item(rows, i + 2)), np.int64(item(rows, i + 3))
        first, second, third, fourth = item(packed, a), item(packed, b), item(packed, c), item(packed, d)
        for j in range(p):
            bins = histogram[np.uint64(item(offsets, j)) :]
            bins[item(codes, a * p + j)] += first
            bins[item(codes, b * p + j)] += second
            bins[item(codes, c * p + j)] += third
            bins[item(codes, d * p + j)] += fourth
    for i in range(whole, len(rows)):
        for j in range(p):
            histogram[np.uint64(offsets[j] + codes[rows[i], j])] += packed[rows[i]]


@step
def merge_counts(counts: Array, offsets: Array, plane: int, pool: Array, smaller: int, larger: int) -> None:
    """Move all members' counts of these columns into the slot `smaller`, and take them off `larger`, if any.

    `plane` is where the plane of bins starts.
    """
    first, last = plane + offsets[0], plane + offsets[len(offsets) - 1]
    merged, fresh = pool[smaller], counts[0, first:last]
    for other in range(1, len(counts)):
        theirs = counts[other, first:last]
        for b in range(len(fresh)):
            fresh[b] += theirs[b]
            theirs[b] = 0
    for j in range(len(offsets) - 1):
        running = 0
        for b in range(plane + offsets[j], plane + offsets[j + 1]):
            running += item(counts, b)
            merged[np.uint64(b)] = running
    for b in range(len(fresh)):
        fresh[b] = 0
    if larger >= 0:
        rest, taken = pool[larger, first:last], merged[first:last]
        for b in range(len(rest)):
            rest[b] -= taken[b]


@step
def partition(codes: Array, column: int, goes_right: Array, rows: Array, spare: Array) -> int:
    """Stable, and without a branch. Return the number of rows on the left."""
    left = right = np.uint64(0)
    for i in range(len(rows)):
        row = item(rows, i)
        side = np.uint64(item(goes_right, item(codes, np.int64(row) * codes.shape[1] + column)))
        rows[left], spare[right] = row, row
        left, right = left + np.uint64(1) - side, right + side
    for k in range(right):
        rows[left + k] = spare[k]
    return int(np.int64(left))
