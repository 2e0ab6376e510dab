"""Symmetric matrices over a table's cells, which link each cell only to those near it.

A matrix is kept as five diagonals: row i has its entries for the cells that lie `offset_of` each diagonal after i.
The matrices of all the tables are laid end to end, as their cells are.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from leastwise.methods.additive.lanes import LANES
from leastwise.methods.additive.layout import NO_AXIS, Grid, Layout, grid_of
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step, summing_kernel
from leastwise.runtime.simd import item, load_line, splat_line, store

N_DIAGONALS = 5
ITSELF, NEXT, BELOW_LEFT, BELOW, BELOW_RIGHT = range(N_DIAGONALS)
# A curve has nothing below, and uses only this diagonal besides the first two.
NEXT_BUT_ONE = 2
# A pivot under this share of its diagonal entry is what rounding leaves of zero.
_LEAST_PIVOT = 1e-12


@step
def offset_of(grid: Grid, diagonal: int) -> int:
    return diagonal if grid.outer == NO_AXIS or diagonal <= NEXT else grid.width + diagonal - BELOW


@kernel
def multiply(layout: Layout, matrix: Array, scales: Array, vectors: Array, out: Array) -> None:
    """Add to `out` the product with `vectors`, times a scale for each table."""
    for table in range(len(scales)):
        grid = grid_of(layout, table)
        stop = layout.starts[table + 1]
        for cell in range(grid.start, stop):
            own = load_line(vectors, cell * LANES)
            total = load_line(out, cell * LANES) + splat_line(out, scales[table] * matrix[cell, ITSELF]) * own
            for diagonal in range(NEXT, N_DIAGONALS):
                other = cell + offset_of(grid, diagonal)
                if other < stop and matrix[cell, diagonal]:
                    entry = splat_line(out, scales[table] * matrix[cell, diagonal])
                    total = total + entry * load_line(vectors, other * LANES)
                    store(out, other * LANES, load_line(out, other * LANES) + entry * own)
            store(out, cell * LANES, total)


class Factors(NamedTuple):
    """Each table's Cholesky factor U, of which U'U is its matrix. A cell's row of U starts with 1 / its pivot."""

    entries: Array
    starts: Array  # of each table's entries
    reaches: Array  # how many entries each of a table's rows has

    @classmethod
    def of(cls, layout: Layout, matrix: Array) -> Self:
        reaches = np.where(layout.outer == NO_AXIS, NEXT_BUT_ONE + 1, layout.widths + 2)
        starts = np.append(0, np.cumsum(reaches * np.diff(layout.starts)))
        factors = cls(entries=np.zeros(starts[-1]), starts=starts, reaches=reaches)
        _factor(layout, matrix, factors)
        return factors


@summing_kernel
def _factor(layout: Layout, matrix: Array, factors: Factors) -> None:
    for table in range(len(factors.reaches)):
        grid = grid_of(layout, table)
        count = grid.height * grid.width
        reach = factors.reaches[table]
        band = factors.entries[factors.starts[table] : factors.starts[table + 1]]
        for cell in range(count):
            for diagonal in range(min(N_DIAGONALS, reach + (grid.outer != NO_AXIS))):
                band[cell * reach + offset_of(grid, diagonal)] += matrix[grid.start + cell, diagonal]

        for cell in range(count):
            length = min(reach, count - cell)
            row = band[cell * reach : cell * reach + length]
            inverse = 1 / math.sqrt(max(row[0], _LEAST_PIVOT * matrix[grid.start + cell, ITSELF]))
            for k in range(length):
                row[k] *= inverse
            for k in range(1, length):
                later = band[(cell + k) * reach :]
                rest = row[k:]
                entry = rest[0]
                for m in range(len(rest)):
                    later[m] -= entry * rest[m]
            row[0] = inverse


@kernel
def solve(layout: Layout, factors: Factors, vectors: Array, with_forward: bool) -> None:
    """In place. Without the forward pass it solves U alone, which makes white noise a draw from the inverse."""
    for table in range(len(factors.reaches)):
        start, stop = layout.starts[table], layout.starts[table + 1]
        reach = factors.reaches[table]
        origin = factors.starts[table] - start * reach  # so that a cell's row is at origin + cell * reach
        for cell in range(start, stop if with_forward else start):
            row = origin + cell * reach
            solved = load_line(vectors, cell * LANES) * splat_line(vectors, item(factors.entries, row))
            store(vectors, cell * LANES, solved)
            for k in range(1, min(reach, stop - cell)):
                at = (cell + k) * LANES
                store(
                    vectors, at, load_line(vectors, at) - splat_line(vectors, item(factors.entries, row + k)) * solved
                )

        for cell in range(stop - 1, start - 1, -1):
            row = origin + cell * reach
            rest = load_line(vectors, cell * LANES)
            for k in range(min(reach, stop - cell) - 1, 0, -1):  # the cell that was solved last is needed last
                rest = rest - splat_line(vectors, item(factors.entries, row + k)) * load_line(
                    vectors, (cell + k) * LANES
                )
            store(vectors, cell * LANES, rest * splat_line(vectors, item(factors.entries, row)))
