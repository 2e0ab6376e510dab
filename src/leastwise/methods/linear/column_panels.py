"""The columns of a wide table that are in play, laid out once in the form that the matrix kernel multiplies."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_empty, aligned_zeros, blocks, count_blocks, for_kernel, round_up
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import DOUBLES, item
from leastwise.runtime.tiles import TILE_ROWS, add_tile, tile_product

_NOT_HELD = -1
_LOOK_AHEAD = 2  # the columns lie anywhere along a row, so they are fetched this many rows early
_DEPTH = 128  # rows that are multiplied at a time, so that a strip's stay in the nearest cache
# A thread's part must repay waking it.
_PART_CELLS = 200_000
_PART_PRODUCTS = 16_000_000


class _Intake(NamedTuple):
    """Each has an entry for each column that joins."""

    sources: Array  # its position along a row
    centres: Array
    starts: Array  # where its first cell goes among the panels


class ColumnPanels:
    """Centred columns times `root`. Only those that were last asked for are held, in that order.

    The panels are shaped (strips, rows, lanes): the column at place j is lane j % DOUBLES of strip j // DOUBLES.
    """

    def __init__(self, X: Array, centre: Array, root: Array) -> None:
        self._X = X
        self._centre = centre
        self._root = root
        self._panels = aligned_empty((count_blocks(X.shape[1], DOUBLES), len(X), DOUBLES))
        self._held = np.empty(0, np.int64)

    def gram_rows(self, columns: Array, start: int) -> Array:
        """The products of `columns[start:]` with all the `columns`."""
        self._hold(columns)
        size = len(columns)
        first_row = start // TILE_ROWS * TILE_ROWS
        n_strips = count_blocks(size, DOUBLES)
        products = aligned_zeros((round_up(size, TILE_ROWS) - first_row, n_strips * DOUBLES))

        parts = blocks(n_strips, max(_PART_PRODUCTS // (len(products) * self._panels[0].size), 1))
        threads.each(lambda part: _multiply(self._panels, first_row, part.start, part.stop, products), parts)
        _mirror(products, first_row)
        return products[start - first_row : size - first_row, :size]

    def combinations(self, columns: Array, coefs: Array) -> Array:
        """A weighted sum of the columns for each row of `coefs`."""
        self._hold(columns)
        n_strips = count_blocks(len(columns), DOUBLES)
        padded = np.zeros((n_strips * DOUBLES, len(coefs)))
        padded[: len(columns)] = coefs.T
        by_strip = self._panels[:n_strips] @ padded.reshape(n_strips, DOUBLES, len(coefs))
        return by_strip.sum(axis=0).T

    def _hold(self, columns: Array) -> None:
        """A working set drops columns anywhere and adds them at its end. Any other change costs a fresh gathering."""
        n_kept = len(self._held)
        if not np.array_equal(columns[:n_kept], self._held):
            n_kept = self._keep_leading(columns)
        if n_kept < len(columns):
            self._add(columns[n_kept:], np.arange(n_kept, len(columns)))
        self._held = columns.copy()

    def _keep_leading(self, columns: Array) -> int:
        """Close up the first of these columns, for as long as they are held in this order. Return how many are."""
        place_of = np.full(self._X.shape[1], _NOT_HELD)
        place_of[self._held] = np.arange(len(self._held))
        places = place_of[columns]
        is_in_order = np.diff(places, prepend=_NOT_HELD) > 0
        kept = places[np.logical_and.accumulate(is_in_order)]
        _close_up(self._panels, self._starts(kept), self._starts(np.arange(len(kept))))
        return len(kept)

    def _add(self, new: Array, places: Array) -> None:
        last_strip = places[-1] // DOUBLES
        if last_strip * DOUBLES >= places[0]:  # its spare lanes are multiplied too, so they must hold numbers
            self._panels[last_strip] = 0

        if self._X.flags.c_contiguous:
            rows, sources = for_kernel(self._X), new
        else:
            rows, sources = for_kernel(self._X[:, new]), np.arange(len(new))
        intake = _Intake(sources=for_kernel(sources, np.int64), centres=self._centre[new], starts=self._starts(places))
        parts = blocks(len(rows), max(_PART_CELLS // len(new), 1))
        threads.each(lambda part: _gather(rows, self._root, intake, part.start, part.stop, self._panels), parts)

    def _starts(self, places: Array) -> Array:
        return places // DOUBLES * (len(self._X) * DOUBLES) + places % DOUBLES


@kernel
def _gather(X: Array, root: Array, intake: _Intake, first_row: int, end_row: int, panels: Array) -> None:
    sources, centres, starts = intake
    n, p = X.shape
    for i in range(first_row, end_row):
        ahead = min(i + _LOOK_AHEAD, n - 1)
        for k in range(len(sources)):
            prefetch(X, ahead * p + sources[k])
            value = item(X, i * p + sources[k])
            panels.flat[np.uint64(starts[k] + i * DOUBLES)] = (value - centres[k]) * root[i]


@kernel
def _close_up(panels: Array, old_starts: Array, new_starts: Array) -> None:
    """Move each column to its new place, which is no later than its old one."""
    for row_at in range(0, panels.shape[1] * DOUBLES, DOUBLES):
        for k in range(len(old_starts)):
            panels.flat[np.uint64(new_starts[k] + row_at)] = item(panels, old_starts[k] + row_at)


@kernel
def _multiply(panels: Array, first_row: int, first_strip: int, end_strip: int, products: Array) -> None:
    """Add to these strips of the Gram matrix's lower triangle, whose rows from `first_row` on are in `products`."""
    n = panels.shape[1]
    for start in range(0, n, _DEPTH):
        depth = min(_DEPTH, n - start)
        for strip in range(first_strip, end_strip):
            column = strip * DOUBLES
            strip_at = _cell(panels, start, column)
            for row in range(max(first_row, column), first_row + len(products), TILE_ROWS):
                tile = tile_product(panels, _cell(panels, start, row), 1, DOUBLES, panels, strip_at, DOUBLES, depth)
                add_tile(products, (row - first_row) * products.shape[1] + column, products.shape[1], tile)


@step
def _cell(panels: Array, row: int, place: int) -> int:
    return (place // DOUBLES * panels.shape[1] + row) * DOUBLES + place % DOUBLES


@kernel
def _mirror(products: Array, first_row: int) -> None:
    for j in range(len(products)):
        for k in range(j):
            products[k, first_row + j] = products[j, first_row + k]
