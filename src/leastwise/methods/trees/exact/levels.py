"""Splits of a category. With its levels in order of their means, the best two sets lie either side of a cut."""

import numpy as np

from leastwise.methods.trees.exact.cells import Column, differ, value_at
from leastwise.methods.trees.nodes import LEVEL_BITS, level_bit
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import scramble
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

# A run is the entries of one level, which lie together in a sorted column.
_KEY = 0
_START = 1
_STOP = 2
RUNS_SHAPE = (LEVEL_BITS, 3)


@step
def arrange_levels(
    entries: Array, column: Column, residuals: Array, weights: Array, runs: Array, seed: int, arranged: Array
) -> None:
    """Copy the levels' runs to `arranged` in order of their means, or in random order given a seed."""
    n_runs = 0
    stop = 0
    while stop < len(entries):
        start = stop
        total = 0.0
        weight = 0.0
        while True:
            row = item(entries, stop)
            total += item(residuals, row)
            weight += item(weights, row)
            stop += 1
            if stop == len(entries) or differ(column, row, item(entries, stop)):
                break
        key = np.float64(scramble(seed + start)) if seed else total / weight

        # An insertion sort, in which means that differ only by rounding keep their order.
        slot = n_runs
        while slot > 0 and runs[slot - 1, _KEY] > key + TIE * abs(key):
            runs[slot, _KEY] = runs[slot - 1, _KEY]
            runs[slot, _START] = runs[slot - 1, _START]
            runs[slot, _STOP] = runs[slot - 1, _STOP]
            slot -= 1
        runs[slot, _KEY] = key
        runs[slot, _START] = start
        runs[slot, _STOP] = stop
        n_runs += 1

    copied = 0
    for run in range(n_runs):
        for i in range(np.int64(runs[run, _START]), np.int64(runs[run, _STOP])):
            arranged[copied] = entries[i]
            copied += 1


@step
def levels_on_right(arranged: Array, cut: int, column: Column, right_is_heavier: bool) -> float:
    """The set of levels that go right, as a node's number. Those that the node never saw follow the heavier side."""
    seen = 0
    left = 0
    for i in range(len(arranged)):
        bit = level_bit(value_at(column, item(arranged, i)))
        seen |= bit
        if i < cut:
            left |= bit
    right = ~left if right_is_heavier else seen & ~left
    return reinterpret(right, np.float64)
