"""The compiled exact split search.

A node is one range of positions in every sorted column. Each way of splitting it is an arrangement
of its rows, cut in two: a column's own order, that order with the missing rows first, or a
category's levels in order of their means.
"""

from typing import Any

import numpy as np

from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_LEFT, MISSING_RIGHT
from leastwise.methods.trees.tree import LOSS, NUMBER, VALUE, WEIGHT
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.primitives import choose, draw_below, reinterpret, scramble
from leastwise.runtime.simd import item

_ROW = 0xFFFFFFFF
_MISSING_RANK = 0x7FFFFFFF
_LARGEST = float(np.finfo(float).max)


@kernel
def rank(values: Array, order: Array, entries: Array) -> None:
    for j in range(len(values)):
        level = 0
        for i in range(values.shape[1]):
            level += i > 0 and values[j, i] != values[j, i - 1]
            entries[j, i] = (level if values[j, i] == values[j, i] else _MISSING_RANK) << 32 | order[j, i]


@kernel
def keep_weighted(entries: Array, weights: Array, kept: Array) -> None:
    for j in range(len(entries)):
        i = at = np.uint64(0)
        while at < kept.shape[1]:
            kept[j, at] = entries[j, i]
            at += np.uint64(item(weights, entries[j, i] & _ROW) != 0)
            i += np.uint64(1)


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
        total += item(pull, item(rows, i) & _ROW)
        weight += item(weights, item(rows, i) & _ROW) if weighted else 1.0
    cut, bar = 0, best / whole
    for i in range(first - 1, last):
        total += item(pull, item(rows, i) & _ROW)
        weight += item(weights, item(rows, i) & _ROW) if weighted else 1.0
        balance = weight * (whole - weight)
        if total * total > bar * balance:  # noqa: SIM102 - rarely true, so the rest stays off the hot path
            if item(rows, i) >> 32 != item(rows, i + 1) >> 32 and weight >= least and whole - weight >= least:
                cut, bar = i + 1, total * total / balance + slack / whole
    return bar * whole, cut


@step
def _sweep_absolute(
    rows: Array, backward: bool, place: Array, links: Array, rungs: Array, loss: float
) -> None:
    """Take rows away one at a time, and add the absolute error of those left to each cut's total.

    The node's rows are linked in order of their targets, so the median only has to step to a neighbour.
    `rungs` holds each one's target and weight, and then the totals.
    """
    size = len(rows)
    above = above_sum = 0.0
    for i in range(size):
        links[i, 0], links[i, 1] = i - 1, i + 1
        above += rungs[i, 1]
        above_sum += rungs[i, 1] * rungs[i, 0]
    # `below` covers the rows before the median, and `above` the median and the rows after it.
    median, below, below_sum = 0, 0.0, 0.0
    for taken in range(size - 1):
        gone = np.int64(item(place, item(rows, size - 1 - taken if backward else taken) & _ROW))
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
def _scan_absolute(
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
        weight += item(weights, rows[i - 1] & _ROW)
        if (
            i >= first
            and rungs[i, 2] > best
            and rows[i - 1] >> 32 != rows[i] >> 32
            and least <= min(weight, whole - weight)
        ):
            cut, best = i, rungs[i, 2] + TIE * loss
    return best, cut


@step
def _describe_absolute(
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
def _arrange_levels(
    rows: Array, pull: Array, weights: Array, runs: Array, seed: int, arranged: Array
) -> None:
    """Copy each level's run of rows in order of their means, or in random order given a seed."""
    count = i = 0
    while i < len(rows):
        start, total, weight = i, 0.0, 0.0
        while i < len(rows) and item(rows, i) >> 32 == item(rows, start) >> 32:
            total += item(pull, item(rows, i) & _ROW)
            weight += item(weights, item(rows, i) & _ROW)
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
            code = X[rows[i] & _ROW, column]
            bit = 2 << np.int64(code) if code == code else 1
            sides, left = sides | bit, left | (bit if i < cut else 0)
    return reinterpret(~left if right_is_heavier else sides & ~left, np.float64)


@step
def _partition(rows: Array, goes_right: Array, spare: Array) -> None:
    """Stable, and without a branch: write each row to both sides, and advance only the one that keeps it."""
    left = right = np.uint64(0)
    for i in range(len(rows)):
        entry = item(rows, i)
        side = np.uint64(item(goes_right, entry & _ROW))
        rows[left], spare[right] = entry, entry
        left, right = left + np.uint64(1) - side, right + side
    for k in range(right):
        rows[left + k] = spare[k]


@kernel
def grow(
    data: Any, settings: Any, nodes: Any, shared: Any, ladder: Any, scratch: Any, stack: Array, once: bool
) -> int:
    """Grow from the node on `stack`, or with `once` only split it. Return how many nodes remain there.

    `ladder` is None for squared error, which leaves the code for absolute error uncompiled.
    """
    X, categorical, entries, y, weights = data
    most_depth, leaf_size, split_size, least_gain, tried_columns, random_cuts, counted, weighted, seed = (
        settings
    )
    tests, lefts, facts = nodes
    pull, goes_right, spare = shared
    order, runs = scratch
    p, height = X.shape[1], 1
    least_rows = 1 if counted else leaf_size
    while height:
        height -= 1
        node, start, stop, depth = stack[height, 0], stack[height, 1], stack[height, 2], stack[height, 3]
        size, home = stop - start, entries[len(entries) - 1, start:stop]
        origin, total, whole, loss = item(y, home[0] & _ROW), 0.0, 0.0, 0.0
        for i in range(size):
            row = item(home, i) & _ROW
            total += item(weights, row) * (item(y, row) - origin)
            whole += item(weights, row)
        offset = total / whole
        for i in range(size):
            row = item(home, i) & _ROW
            deviation = item(y, row) - origin - offset
            pull[np.uint64(row)] = item(weights, row) * deviation
            loss += item(weights, row) * deviation * deviation
        value = origin + offset
        if ladder is not None:
            value, loss = _describe_absolute(home, y, weights, whole, ladder, start)
        tests[node], facts[node, VALUE], facts[node, WEIGHT], facts[node, LOSS] = LEAF, value, whole, loss
        if (
            depth >= most_depth
            or loss == 0
            or size < 2
            or (whole if counted else size) < max(split_size, 2 * leaf_size)
        ):
            continue

        least = np.float64(leaf_size) if counted else whole * 1e-15
        best = least_gain - TIE * loss
        best_column = best_kind = best_cut = tried = 0
        best_number, draws = np.nan, scramble(seed + scramble(start * len(y) + stop)) >> 1
        arranged, winner = spare[0, start:stop], spare[1, start:stop]
        for j in range(p):
            order[j] = j
        for k in range(p):
            if best_cut and (tried >= tried_columns or best >= loss):
                break
            if seed:
                other = k + draw_below(draws + 3 * k, p - k)
                order[k], order[other] = order[other], order[k]
            column = order[k]
            rows = entries[column, start:stop]
            if rows[0] >> 32 == rows[size - 1] >> 32:
                continue
            tried += 1
            present = size
            while rows[present - 1] >> 32 == _MISSING_RANK:
                present -= 1
            for missing_first in range(2 if present < size and not categorical[column] else 1):
                candidate, kind, number = rows, MISSING_RIGHT if present < size else -1, np.nan
                first, last = least_rows, size - least_rows
                if categorical[column]:
                    _arrange_levels(rows, pull, weights, runs, (draws + 64 * k) * random_cuts, arranged)
                    candidate, kind = arranged, LEVELS
                elif missing_first:
                    for i in range(size):
                        arranged[i] = rows[i + present if i < size - present else i + present - size]
                    candidate, kind, first = arranged, MISSING_LEFT, max(first, size - present + 1)
                if random_cuts and kind != LEVELS:
                    low, high = X[rows[0] & _ROW, column], X[rows[present - 1] & _ROW, column]
                    number = low + (high - low) * (scramble(draws + 3 * k + 1) * 2.0**-63)
                    cut, end = 1, present
                    while cut < end:
                        middle = (cut + end) >> 1
                        beyond = X[item(rows, middle) & _ROW, column] > number
                        cut, end = choose(beyond, cut, middle + 1), choose(beyond, middle, end)
                    cut += (size - present) * missing_first
                    first, last = max(first, cut), min(last, cut)
                if first > last:
                    continue
                if ladder is None:
                    gain, cut = _scan_squared(
                        candidate, first, last, pull, weights, weighted, whole, least, best, TIE * loss
                    )
                else:
                    gain, cut = _scan_absolute(
                        candidate, first, last, ladder, start, weights, whole, least, loss, best
                    )
                if cut:
                    best, best_column, best_kind, best_cut, best_number = gain, column, kind, cut, number
                    if kind in (LEVELS, MISSING_LEFT):
                        arranged, winner = winner, arranged
        if not best_cut:
            continue

        rearranged = best_kind in (LEVELS, MISSING_LEFT)
        rows, left_weight = winner if rearranged else entries[best_column, start:stop], 0.0
        for i in range(size):
            goes_right[np.uint64(item(rows, i) & _ROW)] = i >= best_cut
        for i in range(best_cut):
            left_weight += item(weights, item(rows, i) & _ROW)
        right_is_heavier = left_weight < whole * (0.5 - TIE)
        low, high = X[rows[best_cut - 1] & _ROW, best_column], X[rows[best_cut] & _ROW, best_column]
        if best_kind == LEVELS:
            best_number = _level_set(rows, best_cut, X, best_column, right_is_heavier)
        elif high != high:
            best_number = _LARGEST
        elif not random_cuts:
            # A hair above the middle, so that rounding cannot move a value that lies just on it.
            best_number = low + (high - low) * (0.5 + 1e-9)
            best_number = best_number if best_number < high else low
        if best_kind < 0:
            best_kind = MISSING_RIGHT if right_is_heavier else MISSING_LEFT
        middle = start + best_cut
        tests[node], lefts[node], facts[node, NUMBER] = (
            1 + 3 * best_column + best_kind,
            2 * middle - 1,
            best_number,
        )
        final = depth + 1 >= most_depth or (size == 2 or max(best_cut, size - best_cut) < 2 * least_rows)
        for column in range(len(entries) - 1 if final else 0, len(entries)):
            if column != best_column or rearranged:
                _partition(entries[column, start:stop], goes_right, spare[2, start:stop])
        # The smaller child goes on top, which bounds the stack by the logarithm of the size.
        upper = height + (2 * best_cut <= size)
        lower = 2 * height + 1 - upper
        stack[upper, 0], stack[upper, 1], stack[upper, 2], stack[upper, 3] = (
            2 * middle - 1,
            start,
            middle,
            depth + 1,
        )
        stack[lower, 0], stack[lower, 1], stack[lower, 2], stack[lower, 3] = (
            2 * middle,
            middle,
            stop,
            depth + 1,
        )
        height += 2
        if once:
            break
    return height
