"""The search in a sorted column, which serves every loss and kind of column.

Each way of splitting a node is an arrangement of its entries, cut in two: a column's own order, that order
with the missing values first, or a category's levels in order of their means.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList, scan_absolute
from leastwise.methods.trees.exact.cells import Column, value_at
from leastwise.methods.trees.exact.chance import between_rows, random_share
from leastwise.methods.trees.exact.levels import arrange_levels
from leastwise.methods.trees.exact.monotone import Monotone
from leastwise.methods.trees.exact.poisson import scan_poisson
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode, Settings, Training
from leastwise.methods.trees.exact.split import NONE_MISSING
from leastwise.methods.trees.exact.squared import scan_squared
from leastwise.methods.trees.nodes import LEVEL_BITS, LEVELS, MISSING_LEFT, MISSING_RIGHT
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


class SortedCut(NamedTuple):
    cut: int
    kind: int
    drawn: float  # the threshold if it was drawn at random, or else NaN
    buffer: int  # the row of `Training.spare` that holds the last arrangement to be kept. The other is free.


@step
def _put_missing_first(entries: Array, n_missing: int, arranged: Array) -> None:
    n_present = len(entries) - n_missing
    for i in range(len(entries)):
        source = n_present + i if i < n_missing else i - n_missing
        arranged[i] = item(entries, source)


@step
def _random_cut(column: Column, entries: Array, n_present: int, among_rows: bool, draws: int) -> tuple[float, int]:
    """A threshold, and how many of the present values it leaves on the left."""
    if among_rows:
        threshold = between_rows(column, entries[:n_present], draws)
    else:
        low = value_at(column, item(entries, 0))
        high = value_at(column, item(entries, n_present - 1))
        threshold = low + (high - low) * random_share(draws, column.number)

    # A binary search without branches.
    cut = 1
    end = n_present
    while cut < end:
        middle = (cut + end) >> 1
        beyond = value_at(column, item(entries, middle)) > threshold
        cut = choose(beyond, cut, middle + 1)
        end = choose(beyond, middle, end)
    return threshold, cut


@step
def improve_cut(
    best: SortedCut,
    bar: float,
    column: Column,
    entries: Array,
    data: Training,
    settings: Settings,
    targets: TargetList | None,
    counts: Array | None,
    monotone: Monotone | None,
    runs: Array,
    node: OpenNode,
) -> tuple[bool, SortedCut, float]:
    """Whether a cut of this column gains more than `bar`; the best so far; and the bar that it sets."""
    size = len(entries)
    n_present = size
    while column.has_ties and np.isnan(value_at(column, item(entries, n_present - 1))):
        n_present -= 1
    n_missing = size - n_present
    is_category = data.categorical[column.number]

    improved = False
    for arrangement in range(2 if n_missing and not is_category else 1):
        first = settings.leaf_size
        last = size - settings.leaf_size
        buffer = 1 - best.buffer
        arranged = data.spare[buffer, node.start : node.stop]
        if is_category:
            kind = LEVELS
            level_seed = node.draws + LEVEL_BITS * column.number if settings.random_cuts else 0
            arrange_levels(entries, column, data.residuals, data.weights, runs, level_seed, arranged)
        elif arrangement == 0:
            kind = MISSING_RIGHT if n_missing else NONE_MISSING
            buffer = best.buffer
            arranged = entries
        else:
            kind = MISSING_LEFT
            _put_missing_first(entries, n_missing, arranged)
            first = max(first, n_missing + 1)  # the missing values alone were tried on the right

        drawn = np.nan
        # With plain squared error, random cuts of numbers are all searched unsorted, and this is left uncompiled.
        if targets is not None or counts is not None or monotone is not None:  # noqa: SIM102
            if settings.random_cuts and not is_category:
                drawn, cut = _random_cut(column, entries, n_present, settings.cuts_among_rows, node.draws)
                if kind == MISSING_LEFT:
                    cut += n_missing
                first = max(first, cut)
                last = min(last, cut)
        if first > last:
            continue

        if counts is not None:
            cut, gain = scan_poisson(arranged, first, last, counts, data, node, bar, monotone, column)
        elif targets is not None:
            cut, gain = scan_absolute(arranged, first, last, targets, data.weights, node, bar, monotone, column)
        else:
            cut, gain = scan_squared(
                arranged, first, last, data.residuals, data.weights, settings.weighted, node, bar, monotone, column
            )
        if cut != NO_CUT:
            improved = True
            best = SortedCut(cut=cut, kind=kind, drawn=drawn, buffer=buffer)
            bar = gain
    return improved, best, bar


@step
def mark_arranged(arranged: Array, cut: int, weights: Array, goes_right: Array) -> float:
    """Note the side that each row takes, and return the weight on the left."""
    left_weight = 0.0
    for i in range(len(arranged)):
        row = item(arranged, i)
        goes_right[row] = i >= cut
        if i < cut:
            left_weight += item(weights, row)
    return left_weight
