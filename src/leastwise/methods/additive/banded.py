"""Symmetric matrices over a table's cells, which link each cell only to those near it.

A matrix is kept as five diagonals: row i has its entries for the cells that lie `offset_of` each diagonal after i.
The matrices of all the tables are laid end to end, as their cells are.
"""

import math

from leastwise.methods.additive.lanes import LANES
from leastwise.methods.additive.layout import NO_AXIS, Grid, Layout, grid_of
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import load_line, splat_line, store

N_DIAGONALS = 5
ITSELF, NEXT, BELOW_LEFT, BELOW, BELOW_RIGHT = range(N_DIAGONALS)
# A curve has nothing below, and uses only this diagonal besides the first two.
NEXT_BUT_ONE = 2
# A pivot under this share of its diagonal entry is what rounding or the missing diagonals leave of zero.
_LEAST_PIVOT = 1e-10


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


def factored(layout: Layout, matrix: Array) -> Array:
    """The Cholesky factor U, with the inverse of each pivot in its place, and kept to the same five diagonals.

    That is exact for a curve and for a pair's prior. For a pair with rows it is an incomplete factor, which serves
    as a preconditioner at a tenth of the cost of the full band.
    """
    factors = matrix.copy()
    _factor(layout, matrix, factors)
    return factors


@kernel
def _factor(layout: Layout, matrix: Array, factors: Array) -> None:
    for table in range(len(layout.inner)):
        grid = grid_of(layout, table)
        stop = layout.starts[table + 1]
        for cell in range(grid.start, stop):
            row = factors[cell]
            has_broken_down = not row[ITSELF] > _LEAST_PIVOT * matrix[cell, ITSELF]
            row[ITSELF] = 1 / math.sqrt(matrix[cell, ITSELF] if has_broken_down else row[ITSELF])
            for diagonal in range(NEXT, N_DIAGONALS):
                row[diagonal] *= 0.0 if has_broken_down else row[ITSELF]
                other = cell + offset_of(grid, diagonal)
                if other < stop:
                    factors[other, ITSELF] -= row[diagonal] ** 2

            below = cell + grid.width
            if grid.outer == NO_AXIS and cell + 1 < stop:
                factors[cell + 1, NEXT] -= row[NEXT] * row[NEXT_BUT_ONE]
            elif below < stop:
                factors[cell + 1, BELOW_LEFT] -= row[NEXT] * row[BELOW]
                factors[cell + 1, BELOW] -= row[NEXT] * row[BELOW_RIGHT]
                factors[below - 1, NEXT] -= row[BELOW_LEFT] * row[BELOW]
                factors[below, NEXT] -= row[BELOW] * row[BELOW_RIGHT]


@kernel
def solve(layout: Layout, factors: Array, vectors: Array, with_forward: bool) -> None:
    """In place. Without the forward pass it solves U alone, which makes white noise a draw from the inverse."""
    for table in range(len(layout.inner)):
        grid = grid_of(layout, table)
        stop = layout.starts[table + 1]
        for cell in range(grid.start, stop if with_forward else grid.start):
            solved = load_line(vectors, cell * LANES) * splat_line(vectors, factors[cell, ITSELF])
            store(vectors, cell * LANES, solved)
            for diagonal in range(NEXT, N_DIAGONALS):
                other = cell + offset_of(grid, diagonal)
                if other < stop:
                    at = other * LANES
                    store(vectors, at, load_line(vectors, at) - splat_line(vectors, factors[cell, diagonal]) * solved)

        for cell in range(stop - 1, grid.start - 1, -1):
            rest = load_line(vectors, cell * LANES)
            for diagonal in range(N_DIAGONALS - 1, ITSELF, -1):  # the cell that was solved last is needed last
                other = cell + offset_of(grid, diagonal)
                if other < stop:
                    rest = rest - splat_line(vectors, factors[cell, diagonal]) * load_line(vectors, other * LANES)
            store(vectors, cell * LANES, rest * splat_line(vectors, factors[cell, ITSELF]))
