"""Histograms: for each bin of each column, the sums over a node's rows that fall in it.

A histogram is one array of integers, with the columns' bins end to end:

    | column 0 | column 1 | ... | padding || column 0 | column 1 | ... | padding |
    0        packed sums                   weight_plane        weights

A packed sum holds the rows' gradient, in fixed point, above their count:

    | gradient, signed | count |
    63             shift       0

One addition then updates a bin, and sums are exact, so neither row order nor the number of threads can change a tree.
Where rows weigh the same, their counts serve as their weights and there is no second plane.

Stored histograms are cumulative within each column, so a bin holds all that lies to the left of a cut after it.
"""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, round_up
from leastwise.runtime.instructions import prefetch, prefetch_row
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item, load_line, store_running_sums

NO_SLOT = -1

_WEIGHT_BITS = 52  # that all the weights together take up in fixed point, so that a double holds any sum exactly
_ALL_BITS = -1
_BINS_PER_CACHE_LINE = 8
_ROWS_AHEAD = 24  # a node's rows lie scattered, so each is asked for this long before it is counted


class Layout(NamedTuple):
    """How to read a histogram."""

    shift: int  # a packed sum holds a count of rows below this bit, and their gradient from it up
    count_mask: int
    weight_plane: int  # where the bins of weights start; 0 if the counts serve as weights
    weight_mask: int  # the bits of those bins that hold the weight
    mean_weight: float  # the weight of a mean row, in those bins' units
    width: int  # of the whole histogram

    @classmethod
    def of(cls, n_rows: int, n_bins: int, equal_weights: bool) -> "Layout":
        shift = n_rows.bit_length()
        count_mask = (1 << shift) - 1
        plane_width = round_up(n_bins, _BINS_PER_CACHE_LINE)
        weight_plane = 0 if equal_weights else plane_width
        return cls(
            shift=shift,
            count_mask=count_mask,
            weight_plane=weight_plane,
            weight_mask=count_mask if equal_weights else _ALL_BITS,
            mean_weight=1.0 if equal_weights else 2.0 ** (_WEIGHT_BITS - shift),
            width=weight_plane + plane_width,
        )


@step
def count_planes(layout: Layout) -> int:
    return 2 if layout.weight_plane else 1


@step
def pack_row(gradient: float, layout: Layout) -> int:
    """The packed sum of one row, whose gradient is already scaled for fixed point."""
    return (int(np.rint(gradient)) << layout.shift) + 1


@step
def gradient_in(sums: int, layout: Layout) -> int:
    return sums >> layout.shift


@step
def rows_in(sums: int, layout: Layout) -> int:
    return sums & layout.count_mask


@step
def _add_to_bin(plane: Array, first_bin: int, code: int, amount: int) -> None:
    plane[np.uint64(first_bin + code)] += amount


@step
def add_rows(codes: Array, offsets: Array, amounts: Array, rows: Array, plane: Array) -> None:
    """Add each row's amount to its bin of every column, in one plane of a histogram.

    Rows go four at a time, so that each column's offset is loaded once for them all.
    """
    n_columns = codes.shape[1]
    n_in_fours = len(rows) - len(rows) % 4
    for i in range(0, n_in_fours, 4):
        if i + _ROWS_AHEAD < n_in_fours:
            for k in range(4):
                coming = np.int64(item(rows, i + _ROWS_AHEAD + k))
                prefetch(amounts, coming)
                prefetch_row(codes, coming)
        row_0 = np.int64(item(rows, i))
        row_1 = np.int64(item(rows, i + 1))
        row_2 = np.int64(item(rows, i + 2))
        row_3 = np.int64(item(rows, i + 3))
        amount_0 = item(amounts, row_0)
        amount_1 = item(amounts, row_1)
        amount_2 = item(amounts, row_2)
        amount_3 = item(amounts, row_3)
        for column in range(n_columns):
            first_bin = item(offsets, column)
            _add_to_bin(plane, first_bin, item(codes, row_0 * n_columns + column), amount_0)
            _add_to_bin(plane, first_bin, item(codes, row_1 * n_columns + column), amount_1)
            _add_to_bin(plane, first_bin, item(codes, row_2 * n_columns + column), amount_2)
            _add_to_bin(plane, first_bin, item(codes, row_3 * n_columns + column), amount_3)
    for i in range(n_in_fours, len(rows)):
        row = np.int64(item(rows, i))
        for column in range(n_columns):
            _add_to_bin(plane, item(offsets, column), item(codes, row * n_columns + column), item(amounts, row))


@step
def _accumulate(bins: Array, start: int, stop: int, out: Array) -> None:
    """The running sums over one column's bins."""
    cumulative = 0
    lines_stop = stop - (stop - start) % _BINS_PER_CACHE_LINE
    for b in range(start, lines_stop, _BINS_PER_CACHE_LINE):
        cumulative = store_running_sums(out, b, load_line(bins, b), cumulative)
    for b in range(lines_stop, stop):
        cumulative += item(bins, b)
        out[np.uint64(b)] = cumulative


@step
def merge(partials: Array, offsets: Array, layout: Layout, histograms: Array, slot: int, parent_slot: int) -> None:
    """Sum the members' partial histograms of a node into its slot, for the columns that `offsets` bounds.

    Taking the result off the parent's histogram, if there is a parent, turns that into the sibling's.
    """
    merged = histograms[slot]
    for plane in range(count_planes(layout)):
        origin = plane * layout.weight_plane
        start = origin + item(offsets, 0)
        stop = origin + item(offsets, len(offsets) - 1)

        # Partial histograms are only read, since writing to one would take it out of its own member's cache.
        total = partials[0]
        for other in range(1, len(partials)):
            for b in range(start, stop):
                merged[np.uint64(b)] = item(total, b) + item(partials, other * layout.width + b)
            total = merged
        for column in range(len(offsets) - 1):
            _accumulate(total, origin + item(offsets, column), origin + item(offsets, column + 1), merged)

        if parent_slot != NO_SLOT:
            parent = histograms[parent_slot, start:stop]
            for b in range(len(parent)):
                parent[b] -= item(merged, start + b)
