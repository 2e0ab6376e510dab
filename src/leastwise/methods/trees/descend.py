"""The compiled predictor. Rows are taken a tile at a time, and nothing branches on their values.

Row t of `tile` holds what test t compares, so that missing values and levels cost nothing later.
"""

from typing import Any

import numpy as np

from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose, reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import DOUBLES, add_where, item, lanes_below, lanes_overlap, load, splat, store

SWEPT_ROWS = 4 * DOUBLES


@step
def _fill(X: Array, used: Array, tile: Array) -> None:
    for test in range(1, len(tile)):
        if used[test]:
            column, kind = (test - 1) // 3, (test - 1) % 3
            for r in range(len(X)):
                value = item(X, r * X.shape[1] + column)
                if kind == MISSING_RIGHT and value != value:
                    value = np.inf
                elif kind == LEVELS:
                    value = reinterpret(2 << np.int64(value) if 0 <= value < 63 else 1, np.float64)
                tile[test, r] = value


@kernel
def walk(
    nodes: Any,
    used: Array,
    X: Array,
    stops: Array,
    tile: Array,
    lists: Array,
    total: Array,
    sums: Array,
    ends: Array,
    offset: int,
) -> None:
    """Move every row that is not yet at a leaf down one level, so that no row waits for another."""
    starts, tests, numbers, lefts = nodes
    at, moving = lists[0], lists[1]
    for start in range(0, len(X), len(at)):
        count, tree = min(len(at), len(X) - start), 0
        _fill(X[start : start + count], used, tile)
        for r in range(count):
            total[r] = 0.0
        for stage in range(len(stops)):
            while tree < stops[stage]:
                test_of, number_of, left_of = (tests[starts[tree] :], numbers[starts[tree] :], lefts[starts[tree] :])
                tree += 1
                for r in range(count):
                    at[r], moving[r] = 0, r
                remaining: Any = count if test_of[0] != LEAF else 0
                while remaining:
                    kept = np.uint64(0)
                    for i in range(remaining):
                        r = moving[i]
                        node = at[r]
                        test, number = np.uint32(test_of[node]), number_of[node]
                        value = item(tile, np.int64(test) * tile.shape[1] + r)
                        member = reinterpret(value, np.int64) & reinterpret(number, np.int64) != 0
                        node = np.uint32(left_of[node] + choose(test % np.uint32(3) == 0, member, value > number))
                        at[r], moving[kept] = node, r
                        kept += np.uint64(test_of[node] != LEAF)
                    remaining = np.int64(kept)
                for r in range(count):
                    total[r] += number_of[at[r]]
            for r in range(count):
                sums[stage, offset + start + r] = total[r]
        for r in range(count if len(ends) else 0):
            ends[offset + start + r] = at[r]


@kernel
def sweep(
    nodes: Any, by_kind: Any, used: Array, X: Array, stops: Array, tile: Array, reach: Array, sums: Array, offset: int
) -> None:
    """For small trees it is quicker to put every row to every test. `reach` has a bit for each row at each node."""
    starts, tests, numbers, lefts = nodes
    splits, leaves, first_split = by_kind
    for start in range(0, len(X), SWEPT_ROWS):
        count, tree = min(SWEPT_ROWS, len(X) - start), 0
        _fill(X[start : start + count], used, tile)
        a = b = c = d = splat(tile, 0)
        for stage in range(len(stops)):
            while tree < stops[stage]:
                root, reach[0] = starts[tree], -1
                for k in range(first_split[tree], first_split[tree + 1]):
                    node = item(splits, k)
                    test, number = np.uint32(item(tests, node)), splat(tile, item(numbers, node))
                    at, right = np.int64(test) * tile.shape[1], 0
                    if test % np.uint32(3):
                        for lane in range(0, SWEPT_ROWS, DOUBLES):
                            right |= lanes_below(number, load(tile, at + lane)) << lane
                    else:
                        for lane in range(0, SWEPT_ROWS, DOUBLES):
                            right |= lanes_overlap(number, load(tile, at + lane)) << lane
                    here, left = item(reach, node - root), np.uint32(item(lefts, node))
                    reach[left], reach[left + np.uint32(1)] = here & ~right, here & right
                for k in range(root - first_split[tree], starts[tree + 1] - first_split[tree + 1]):
                    node = item(leaves, k)
                    here, value = item(reach, node - root), splat(tile, item(numbers, node))
                    a, b = add_where(here, a, value), add_where(here >> DOUBLES, b, value)
                    c, d = add_where(here >> 2 * DOUBLES, c, value), add_where(here >> 3 * DOUBLES, d, value)
                tree += 1
            store(tile, 0, a)
            store(tile, DOUBLES, b)
            store(tile, 2 * DOUBLES, c)
            store(tile, 3 * DOUBLES, d)
            for r in range(count):
                sums[stage, offset + start + r] = tile[LEAF, r]
