"""The design matrix, which is never formed: each row lies between two cells of a curve, or four of a pair."""

from collections.abc import Sequence

import numpy as np

from leastwise.methods.additive.axes import Axis, PackedAxes
from leastwise.methods.additive.banded import BELOW, BELOW_LEFT, BELOW_RIGHT, ITSELF, N_DIAGONALS, NEXT
from leastwise.methods.additive.lanes import LANES, lanes_of_zeros
from leastwise.methods.additive.layout import NO_AXIS, Layout, distinct_axes, grid_of, place_of
from leastwise.methods.additive.merging import Links, merge_curves
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import Vector, load_line, splat_line, store

# So many rows stay in the cache while every table is visited.
_BLOCK_ROWS = 2048
# Fewer are not worth a thread.
_ROWS_PER_TASK = 8 * _BLOCK_ROWS


class Positions:
    """Of the rows, on each axis so far. It only grows, so one serves a design and all those that it extends."""

    def __init__(self, X: Array) -> None:
        self.X = X
        self.by_axis = np.empty((0, len(X)), np.float32)

    def extend_to(self, axes: Sequence[Axis]) -> None:
        n_known = len(self.by_axis)
        if len(axes) <= n_known:
            return
        new_axes = PackedAxes.of(axes[n_known:])
        by_axis = np.empty((len(axes), len(self.X)), np.float32)
        by_axis[:n_known] = self.by_axis

        def locate(rows: slice) -> None:
            by_axis[n_known:, rows] = new_axes.positions(self.X[rows])

        threads.each(locate, blocks(len(self.X), _ROWS_PER_TASK))
        self.by_axis = by_axis


class Design:
    def __init__(self, positions: Positions, tables: Sequence[Sequence[Axis]]) -> None:
        positions.extend_to(distinct_axes(tables))
        self.positions = positions
        self.layout = Layout.of(tables)
        self.n_rows = len(positions.X)

        merged, self._links = merge_curves(tables)
        self._merged_layout = Layout.of(merged)
        self._merged_positions = Positions(positions.X)
        self._merged_positions.extend_to(distinct_axes(merged))

    @property
    def n_cells(self) -> int:
        return int(self.layout.starts[-1])

    def times(self, values: Array) -> Array:
        """From lanes for each cell to lanes for each row."""
        layout, positions = self._merged_layout, self._merged_positions.by_axis
        merged = lanes_of_zeros(int(layout.starts[-1]))
        _merge(self._links, values, merged)
        out = lanes_of_zeros(self.n_rows)

        def add_tables(rows: slice) -> None:
            _add_tables(layout, positions, merged, rows.start, rows.stop, out)

        threads.each(add_tables, blocks(len(out), _ROWS_PER_TASK))
        return out

    def centred_sums(self, by_row: Array, weights: Array) -> Array:
        """For each cell, the weighted sum of the rows' lanes less their mean. This stands in for an intercept."""
        layout, positions = self._merged_layout, self._merged_positions.by_axis
        merged = lanes_of_zeros(int(layout.starts[-1]))
        means = weights @ by_row / weights.sum()
        threads.each(
            lambda some: _sum_rows(layout, some, positions, by_row, means, weights, merged), self._teams(layout)
        )
        out = lanes_of_zeros(self.n_cells)
        _share_out(self._links, merged, out)
        return out

    def gram(self, weights: Array, first_table: int = 0) -> Array:
        """Each table's own block of the Gram matrix, from the first that is asked for."""
        out = np.zeros((self.n_cells, N_DIAGONALS))
        teams = self._teams(self.layout, first_table)
        threads.each(lambda some: _add_gram(self.layout, some, self.positions.by_axis, weights, out), teams)
        return out[self.layout.starts[first_table] :]

    def _teams(self, layout: Layout, first_table: int = 0) -> list[Array]:
        """The tables for each thread. No table is shared, so the number of threads changes no sum."""
        n_tables = len(layout.inner)
        count = min(threads.available(), n_tables - first_table) if self.n_rows >= _ROWS_PER_TASK else 1
        return [np.arange(first_table + team, n_tables, count) for team in range(count)]


@kernel
def _merge(links: Links, values: Array, merged: Array) -> None:
    for link in range(len(links.cell)):
        at = links.merged[link] * LANES
        store(merged, at, load_line(merged, at) + _between(values, links.cell[link], links.fraction[link]))


@kernel
def _share_out(links: Links, merged: Array, sums: Array) -> None:
    for link in range(len(links.cell)):
        _share_between(sums, links.cell[link], links.fraction[link], load_line(merged, links.merged[link] * LANES))


@kernel
def _add_tables(layout: Layout, positions: Array, values: Array, start: int, stop: int, out: Array) -> None:
    for first in range(start, stop, _BLOCK_ROWS):
        for table in range(len(layout.inner)):
            grid = grid_of(layout, table)
            for row in range(first, min(first + _BLOCK_ROWS, stop)):
                place = place_of(grid, positions, row)
                value = _between(values, place.cell, place.across)
                if grid.outer != NO_AXIS:
                    below = _between(values, place.cell + grid.width, place.across)
                    value = value + splat_line(values, place.down) * (below - value)
                store(out, row * LANES, load_line(out, row * LANES) + value)


@step
def _between(values: Array, cell: int, fraction: float) -> Vector:
    first = load_line(values, cell * LANES)
    return first + splat_line(values, fraction) * (load_line(values, (cell + 1) * LANES) - first)


@kernel
def _sum_rows(
    layout: Layout, tables: Array, positions: Array, by_row: Array, means: Array, weights: Array, out: Array
) -> None:
    centre = load_line(means, 0)
    for first in range(0, len(weights), _BLOCK_ROWS):
        for table in tables:
            grid = grid_of(layout, table)
            for row in range(first, min(first + _BLOCK_ROWS, len(weights))):
                place = place_of(grid, positions, row)
                amount = splat_line(out, weights[np.uint64(row)]) * (load_line(by_row, row * LANES) - centre)
                if grid.outer != NO_AXIS:
                    below = splat_line(out, place.down) * amount
                    _share_between(out, place.cell + grid.width, place.across, below)
                    amount = amount - below
                _share_between(out, place.cell, place.across, amount)


@step
def _share_between(sums: Array, cell: int, fraction: float, amount: Vector) -> None:
    at = cell * LANES
    second = splat_line(sums, fraction) * amount
    store(sums, at, load_line(sums, at) + (amount - second))
    store(sums, at + LANES, load_line(sums, at + LANES) + second)


@kernel
def _add_gram(layout: Layout, tables: Array, positions: Array, weights: Array, out: Array) -> None:
    for table in tables:
        grid = grid_of(layout, table)
        for row in range(len(weights)):
            place = place_of(grid, positions, row)
            cell = np.uint64(place.cell)
            right = np.uint64(place.cell + 1)
            # The products of a row's shares in its left and right cells.
            both_left = weights[row] * (1 - place.across) ** 2
            mixed = weights[row] * (1 - place.across) * place.across
            both_right = weights[row] * place.across**2

            upper = (1 - place.down) ** 2
            out[cell, ITSELF] += upper * both_left
            out[cell, NEXT] += upper * mixed
            out[right, ITSELF] += upper * both_right
            if grid.outer == NO_AXIS:
                continue
            lower = place.down**2
            under = np.uint64(place.cell + grid.width)
            out[under, ITSELF] += lower * both_left
            out[under, NEXT] += lower * mixed
            out[under + np.uint64(1), ITSELF] += lower * both_right

            between = (1 - place.down) * place.down
            out[cell, BELOW] += between * both_left
            out[cell, BELOW_RIGHT] += between * mixed
            out[right, BELOW_LEFT] += between * mixed
            out[right, BELOW] += between * both_right
