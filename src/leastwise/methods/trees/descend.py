"""The predictor for large trees. Rows are taken a tile at a time, and nothing branches on their values.

Row t of `tile` holds what test t compares, so that missing values and levels cost nothing later.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT, column_of, kind_of, level_bit, tests_levels
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose, reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item


class Query(NamedTuple):
    """The arrays of a `Forest`, and what is asked of it."""

    starts: Array
    test: Array
    number: Array
    left: Array
    used: Array  # for each possible test, whether its row of the tile has to be filled
    stops: Array  # the rising numbers of trees whose sums are wanted
    sums: Array  # the answer: (stops, rows)


class Walkers(NamedTuple):
    """Scratch space for the rows of one tile."""

    node: Array  # where each row is
    moving: Array  # the rows that are not yet at a leaf
    total: Array


@step
def as_compared(value: float, kind: int) -> float:
    """A value in the form that `goes_right` takes for this kind of test."""
    if kind == LEVELS:
        return reinterpret(level_bit(value), np.float64)
    # Left as NaN, it would exceed no threshold.
    return choose((kind == MISSING_RIGHT) & (value != value), np.inf, value)


@step
def goes_right(test: int, number: float, value: float) -> bool:
    in_set = (reinterpret(value, np.int64) & reinterpret(number, np.int64)) != 0
    return choose(tests_levels(test), in_set, value > number)


@step
def _fill(X: Array, used: Array, tile: Array) -> None:
    for test in range(LEAF + 1, len(tile)):
        if not used[test]:
            continue
        column = column_of(test)
        kind = kind_of(test)
        for row in range(len(X)):
            tile[test, row] = as_compared(item(X, row * X.shape[1] + column), kind)


@kernel
def walk(query: Query, X: Array, first_row: int, tile: Array, walkers: Walkers, ends: Array) -> None:
    """Move every row that is not yet at a leaf down one level, so that no row waits for another.

    `X` is the query's rows from `first_row` on. Unless `ends` is empty, it gets each row's leaf in the last tree.
    """
    at = walkers.node
    moving = walkers.moving
    total = walkers.total
    for start in range(0, len(X), len(at)):
        n_rows = min(len(at), len(X) - start)
        _fill(X[start : start + n_rows], query.used, tile)
        for row in range(n_rows):
            total[row] = 0.0

        tree = 0
        for stage in range(len(query.stops)):
            while tree < query.stops[stage]:
                root = query.starts[tree]
                tests = query.test[root:]
                numbers = query.number[root:]
                lefts = query.left[root:]
                for row in range(n_rows):
                    at[row] = 0
                    moving[row] = row

                n_moving = n_rows if tests[0] != LEAF else 0
                while n_moving:
                    n_kept = np.uint64(0)
                    for i in range(n_moving):
                        row = moving[i]
                        node = at[row]
                        test = np.uint32(tests[node])
                        value = item(tile, np.int64(test) * tile.shape[1] + row)
                        child = np.uint32(lefts[node] + goes_right(test, numbers[node], value))
                        at[row] = child
                        moving[n_kept] = row
                        n_kept += np.uint64(tests[child] != LEAF)
                    n_moving = int(np.int64(n_kept))

                for row in range(n_rows):
                    total[row] += numbers[at[row]]
                tree += 1
            for row in range(n_rows):
                query.sums[stage, first_row + start + row] = total[row]

        if len(ends):
            for row in range(n_rows):
                ends[first_row + start + row] = at[row]
