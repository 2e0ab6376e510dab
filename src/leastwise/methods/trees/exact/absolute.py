"""Splits by absolute error.

The `ladder` holds each row's place in its node's order of targets, the links between neighbours in that
order, and the rungs: each one's target and weight, and a total for each cut.
"""

from typing import Any

import numpy as np

from leastwise.methods.trees.exact.entries import ROW
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


@step
def describe_absolute(
    rows: Array, y: Array, weights: Array, whole: float, ladder: Any, start: int
) -> tuple[float, float]:
    """The median and the absolute error of rows that are sorted by target, which are also put on the ladder."""
    place, rungs = ladder[0], ladder[2][start:]
    i, weight = 0, weights[rows[0]]
    while weight < whole * (0.5 - TIE):
        i += 1
        weight += weights[rows[i]]
    median, loss = y[rows[i]], 0.0
    if weight <= whole * (0.5 + TIE):
        median += (y[rows[i + 1]] - median) / 2
    for i in range(len(rows)):
        place[rows[i]], rungs[i, 0], rungs[i, 1] = i, y[rows[i]] - median, weights[rows[i]]
        loss += rungs[i, 1] * abs(rungs[i, 0])
    return median, loss


@step
def _sweep_absolute(rows: Array, backward: bool, place: Array, links: Array, rungs: Array, loss: float) -> None:
    """Take rows away one at a time, and add the absolute error of those left to each cut's total.

    The node's rows are linked in order of their targets, so the median only has to step to a neighbour.
    """
    size = len(rows)
    above = above_sum = 0.0
    for i in range(size):
        links[i, 0], links[i, 1] = i - 1, i + 1
        above += rungs[i, 1]
        above_sum += rungs[i, 1] * rungs[i, 0]
    # `below` covers the rows before the median, and `above` the median and the rows after it.
    median, below, below_sum = np.int64(0), 0.0, 0.0
    for taken in range(size - 1):
        gone = np.int64(item(place, item(rows, size - 1 - taken if backward else taken) & ROW))
        before, after, weight = np.int64(links[gone, 0]), np.int64(links[gone, 1]), rungs[gone, 1]
        if before >= 0:
            links[before, 1] = after
        if after < size:
            links[after, 0] = before
        lower = choose(gone < median, weight, 0.0)
        below, below_sum = below - lower, below_sum - lower * rungs[gone, 0]
        above, above_sum = above - (weight - lower), above_sum - (weight - lower) * rungs[gone, 0]
        if gone == median:
            median = after
        while median == size or (below > above and links[median, 0] >= 0):
            median = before if median == size else np.int64(links[median, 0])
            weight, moment = rungs[median, 1], rungs[median, 1] * rungs[median, 0]
            below, below_sum, above, above_sum = (
                below - weight,
                below_sum - moment,
                above + weight,
                above_sum + moment,
            )
        while below + 2 * rungs[median, 1] < above and links[median, 1] < size:
            weight, moment = rungs[median, 1], rungs[median, 1] * rungs[median, 0]
            below, below_sum, above, above_sum = (
                below + weight,
                below_sum + moment,
                above - weight,
                above_sum - moment,
            )
            median = np.int64(links[median, 1])
        error = above_sum - below_sum + (below - above) * rungs[median, 0]
        if backward:
            rungs[size - 1 - taken, 2] -= error
        else:
            rungs[taken + 1, 2] = loss - error


@step
def scan_absolute(
    rows: Array,
    first: int,
    last: int,
    ladder: Any,
    start: int,
    weights: Array,
    whole: float,
    least: float,
    loss: float,
    best: float,
) -> tuple[float, int]:
    place, links, rungs = ladder[0], ladder[1][start:], ladder[2][start:]
    for backward in (False, True):
        _sweep_absolute(rows, backward, place, links, rungs, loss)
    cut, weight = 0, 0.0
    for i in range(1, last + 1):
        weight += item(weights, rows[i - 1] & ROW)
        if (
            i >= first
            and rungs[i, 2] > best
            and rows[i - 1] >> 32 != rows[i] >> 32
            and least <= min(weight, whole - weight)
        ):
            cut, best = i, rungs[i, 2] + TIE * loss
    return best, cut
