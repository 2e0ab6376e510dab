"""The compiled exact split search.

A node is one range of positions in every sorted column. Each way of splitting it is an arrangement
of its rows, cut in two: a column's own order, that order with the missing rows first, or a
category's levels in order of their means.
"""

from typing import Any, NamedTuple

import numpy as np

from leastwise.methods.trees.exact.absolute import scan_absolute
from leastwise.methods.trees.exact.entries import MISSING_RANK, ROW
from leastwise.methods.trees.nodes import LEVELS, MISSING_LEFT, MISSING_RIGHT, make_test
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below, scramble
from leastwise.runtime.instructions import choose, reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

_LARGEST = float(np.finfo(float).max)
_NO_GAPS = -1
# A side's weight is found by subtraction, so below this share of the node's it is only rounding error.
_LEAST_WEIGHT_SHARE = 1e-15


class Settings(NamedTuple):
    """How a tree is grown, in types that compile once. Sizes are numbers of rows, whatever the rows weigh."""

    most_depth: int
    leaf_size: int
    split_size: int
    least_gain: float
    tried_columns: int
    random_cuts: bool
    weighted: bool
    seed: int


@step
def _scan_squared(
    rows: Array,
    first: int,
    last: int,
    pull: Array,
    weights: Array,
    weighted: bool,
    whole: float,
    least: float,
    best: float,
    slack: float,
) -> tuple[float, int]:
    """The best cut in [first, last] that beats `best`, or 0. `pull` is weight times deviation from the mean."""
    total = weight = 0.0
    for i in range(first - 1):
        total += item(pull, item(rows, i) & ROW)
        weight += item(weights, item(rows, i) & ROW) if weighted else 1.0
    cut, bar = 0, best / whole
    for i in range(first - 1, last):
        total += item(pull, item(rows, i) & ROW)
        weight += item(weights, item(rows, i) & ROW) if weighted else 1.0
        balance = weight * (whole - weight)
        if total * total > bar * balance:  # noqa: SIM102 - rarely true, so the rest stays off the hot path
            if item(rows, i) >> 32 != item(rows, i + 1) >> 32 and weight >= least and whole - weight >= least:
                cut, bar = i + 1, total * total / balance + slack / whole
    return bar * whole, cut


@step
def _arrange_levels(rows: Array, pull: Array, weights: Array, runs: Array, seed: int, arranged: Array) -> None:
    """Copy each level's run of rows in order of their means, or in random order given a seed."""
    count = i = 0
    while i < len(rows):
        start, total, weight = i, 0.0, 0.0
        while i < len(rows) and item(rows, i) >> 32 == item(rows, start) >> 32:
            total += item(pull, item(rows, i) & ROW)
            weight += item(weights, item(rows, i) & ROW)
            i += 1
        mean, at = np.float64(scramble(seed + start)) if seed else total / weight, count
        while at and runs[at - 1, 0] > mean + TIE * abs(mean):
            runs[at, 0], runs[at, 1], runs[at, 2] = runs[at - 1, 0], runs[at - 1, 1], runs[at - 1, 2]
            at -= 1
        runs[at, 0], runs[at, 1], runs[at, 2] = mean, start, i
        count += 1
    at = 0
    for run in range(count):
        for i in range(np.int64(runs[run, 1]), np.int64(runs[run, 2])):
            arranged[at] = rows[i]
            at += 1


@step
def _level_set(rows: Array, cut: int, X: Array, column: int, right_is_heavier: bool) -> float:
    """The levels that go right. Those that the node never saw follow the heavier side."""
    sides = left = 0
    for i in range(len(rows)):
        if i == 0 or rows[i] >> 32 != rows[i - 1] >> 32:
            code = X[rows[i] & ROW, column]
            bit = 2 << int(code) if code == code else 1
            sides, left = sides | bit, left | (bit if i < cut else 0)
    return reinterpret(~left if right_is_heavier else sides & ~left, np.float64)


@step
def _random_cut(rows: Array, X: Array, column: int, draw: int) -> tuple[Any, int]:
    """A threshold drawn evenly between the rows' extremes, and how many rows it leaves on the left."""
    low, high = X[rows[0] & ROW, column], X[rows[len(rows) - 1] & ROW, column]
    number, cut, end = low + (high - low) * (scramble(draw) * 2.0**-63), 1, len(rows)
    while cut < end:
        middle = (cut + end) >> 1
        beyond = X[item(rows, middle) & ROW, column] > number
        cut, end = choose(beyond, cut, middle + 1), choose(beyond, middle, end)
    return number, cut


@step
def best_split(
    data: Any,
    settings: Settings,
    shared: Any,
    ladder: Any,
    scratch: Any,
    start: int,
    stop: int,
    whole: float,
    loss: float,
) -> Any:
    """The winning arrangement of the node's rows, its cut (0 for none), column, kind, and threshold if random."""
    X, categorical, entries, y, weights = data
    seed, random_cuts = settings.seed, settings.random_cuts
    (pull, _, spare), (order, runs), size, p = shared, scratch, stop - start, X.shape[1]
    least = whole * _LEAST_WEIGHT_SHARE
    best = settings.least_gain - TIE * loss
    best_column, best_kind, best_cut, best_number, tried = 0, 0, 0, np.nan, 0
    draws = scramble(seed + scramble(start * len(y) + stop)) >> 1
    arranged, other_half, winner = spare[0, start:stop], spare[1, start:stop], spare[1, start:stop]
    for j in range(p):
        order[j] = j
    for k in range(p):
        if best_cut and (tried >= settings.tried_columns or best >= loss):
            break
        if seed:
            other = k + draw_below(draws + 3 * k, p - k)
            order[k], order[other] = order[other], order[k]
        column = order[k]
        rows, present = entries[column, start:stop], size
        if rows[0] >> 32 == rows[size - 1] >> 32:
            continue
        tried += 1
        while rows[present - 1] >> 32 == MISSING_RANK:
            present -= 1
        for missing_first in range(2 if present < size and not categorical[column] else 1):
            candidate, kind, number = rows, MISSING_RIGHT if present < size else _NO_GAPS, np.nan
            first, last = settings.leaf_size, size - settings.leaf_size
            if categorical[column]:
                _arrange_levels(rows, pull, weights, runs, (draws + 64 * k) * random_cuts, arranged)
                candidate, kind = arranged, LEVELS
            elif missing_first:
                for i in range(size):
                    arranged[i] = rows[i + present if i < size - present else i + present - size]
                candidate, kind, first = arranged, MISSING_LEFT, max(first, size - present + 1)
            if random_cuts and kind != LEVELS:
                number, cut = _random_cut(rows[:present], X, column, draws + 3 * k + 1)
                cut += (size - present) * missing_first
                first, last = max(first, cut), min(last, cut)
            if first > last:
                continue
            if ladder is None:
                gain, cut = _scan_squared(
                    candidate, first, last, pull, weights, settings.weighted, whole, least, best, TIE * loss
                )
            else:
                gain, cut = scan_absolute(candidate, first, last, ladder, start, weights, whole, least, loss, best)
            if cut:
                best, best_column, best_kind, best_cut, best_number, winner = gain, column, kind, cut, number, candidate
                if kind in (LEVELS, MISSING_LEFT):
                    arranged, other_half = other_half, arranged
    return winner, best_cut, best_column, best_kind, best_number


@step
def node_test(
    rows: Array, cut: int, column: int, kind: int, number: float, X: Array, right_is_heavier: bool
) -> tuple[int, float]:
    """The test and number that stand for a split in the tree format."""
    low, high = X[rows[cut - 1] & ROW, column], X[rows[cut] & ROW, column]
    if kind == LEVELS:
        number = _level_set(rows, cut, X, column, right_is_heavier)
    elif high != high:
        number = _LARGEST
    elif number != number:
        # A hair above the middle, so that rounding cannot move a value that lies just on it.
        number = low + (high - low) * (0.5 + 1e-9)
        number = number if number < high else low
    if kind == _NO_GAPS:
        kind = MISSING_RIGHT if right_is_heavier else MISSING_LEFT
    return make_test(column, kind), number
