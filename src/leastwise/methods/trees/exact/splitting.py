"""The compiled exact split search.

Each way of splitting a node is an arrangement of its entries, cut in two: a column's own order, that order
with the missing values first, or a category's levels in order of their means.
"""

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList, scan_absolute
from leastwise.methods.trees.exact.entries import MISSING_RANK, rank_of, row_of
from leastwise.methods.trees.exact.levels import arrange_levels, levels_on_right
from leastwise.methods.trees.exact.monotone import Monotone
from leastwise.methods.trees.exact.poisson import scan_poisson
from leastwise.methods.trees.exact.records import NO_CUT, ExactSplit, OpenNode, SearchScratch, Settings, Training
from leastwise.methods.trees.exact.squared import scan_squared
from leastwise.methods.trees.nodes import ABOVE_ALL, LEVEL_BITS, LEVELS, MISSING_LEFT, MISSING_RIGHT, make_test
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below, scramble
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

# The kind of a split whose node has no missing values in the column, until a side is chosen for them.
_NONE_MISSING = -1
# Each column that is tried has its own random counters: the first picks the column, and the others its threshold.
_DRAWS_PER_COLUMN = 3
# A hair above the middle, so that rounding cannot move a value that lies just on it.
_MIDWAY = 0.5 + 1e-9


@step
def is_rearranged(kind: int) -> bool:
    """Whether a split of this kind cuts its column in some other order than the column's own."""
    return kind in (LEVELS, MISSING_LEFT)


@step
def _put_missing_first(entries: Array, n_missing: int, arranged: Array) -> None:
    n_present = len(entries) - n_missing
    for i in range(len(entries)):
        source = n_present + i if i < n_missing else i - n_missing
        arranged[i] = entries[source]


@step
def _random_cut(
    entries: Array, n_present: int, X: Array, column: int, draw: int, among_rows: bool
) -> tuple[float, int]:
    """A threshold, and how many of the present values it leaves on the left.

    It lies midway between two random rows, or else is drawn evenly between the extremes.
    """
    if among_rows:
        start = draw_below(draw, n_present)
        stop = draw_below(draw + 1, n_present)
        share = _MIDWAY
    else:
        start = 0
        stop = n_present - 1
        share = scramble(draw) * 2.0**-63
    one = X[row_of(entries[start]), column]
    other = X[row_of(entries[stop]), column]
    threshold = one + (other - one) * share

    # A binary search without branches.
    cut = 1
    end = n_present
    while cut < end:
        middle = (cut + end) >> 1
        beyond = X[row_of(item(entries, middle)), column] > threshold
        cut = choose(beyond, cut, middle + 1)
        end = choose(beyond, middle, end)
    return threshold, cut


@step
def best_split(
    data: Training,
    settings: Settings,
    targets: TargetList | None,
    counts: Array | None,
    monotone: Monotone | None,
    scratch: SearchScratch,
    node: OpenNode,
) -> ExactSplit:
    """The best split among the columns that are tried. Its cut is `NO_CUT` if none gains enough."""
    n_columns = data.X.shape[1]
    size = node.stop - node.start
    # The node's range seeds its draws, so that the order in which nodes are grown cannot change them.
    draws = scramble(settings.seed + scramble(node.start * len(data.y) + node.stop)) >> 1
    order = scratch.column_order
    for column in range(n_columns):
        order[column] = column

    # One buffer is free for the next arrangement, while the other may hold the best so far.
    free = data.spare[0, node.start : node.stop]
    held = data.spare[1, node.start : node.stop]
    best = ExactSplit(entries=held, cut=NO_CUT, column=0, kind=_NONE_MISSING, threshold=np.nan)
    bar = settings.least_gain - TIE * node.loss
    n_tried = 0
    for k in range(n_columns):
        if best.cut != NO_CUT and (n_tried >= settings.tried_columns or bar >= node.loss):
            break
        draw = draws + _DRAWS_PER_COLUMN * k
        if settings.seed:  # one step of a Fisher-Yates shuffle
            other = k + draw_below(draw, n_columns - k)
            order[k], order[other] = order[other], order[k]
        column = order[k]
        entries = data.entries[column, node.start : node.stop]
        if rank_of(entries[0]) == rank_of(entries[size - 1]):  # a constant column does not count as tried
            continue
        n_tried += 1

        n_present = size
        while rank_of(entries[n_present - 1]) == MISSING_RANK:
            n_present -= 1
        n_missing = size - n_present
        is_category = data.categorical[column]
        n_arrangements = 2 if n_missing and not is_category else 1
        for arrangement in range(n_arrangements):
            first = settings.leaf_size
            last = size - settings.leaf_size
            if is_category:
                kind = LEVELS
                level_seed = draws + LEVEL_BITS * k if settings.random_cuts else 0
                arrange_levels(entries, data.residuals, data.weights, scratch.runs, level_seed, free)
                arranged = free
            elif arrangement == 0:
                kind = MISSING_RIGHT if n_missing else _NONE_MISSING
                arranged = entries
            else:
                kind = MISSING_LEFT
                _put_missing_first(entries, n_missing, free)
                arranged = free
                first = max(first, n_missing + 1)  # the missing values alone were tried on the right

            threshold = np.nan
            if settings.random_cuts and not is_category:
                threshold, cut = _random_cut(entries, n_present, data.X, column, draw + 1, settings.cuts_among_rows)
                if kind == MISSING_LEFT:
                    cut += n_missing
                first = max(first, cut)
                last = min(last, cut)
            if first > last:
                continue

            if counts is not None:
                cut, gain = scan_poisson(arranged, first, last, counts, data, node, bar, monotone, column)
            elif targets is None:
                cut, gain = scan_squared(
                    arranged, first, last, data.residuals, data.weights, settings.weighted, node, bar, monotone, column
                )
            else:
                cut, gain = scan_absolute(arranged, first, last, targets, data.weights, node, bar, monotone, column)
            if cut != NO_CUT:
                bar = gain
                best = ExactSplit(entries=arranged, cut=cut, column=column, kind=kind, threshold=threshold)
                if is_rearranged(kind):
                    free, held = held, free
    return best


@step
def as_test(split: ExactSplit, X: Array, right_is_heavier: bool) -> tuple[int, float]:
    """The test and number that stand for a split in the tree format."""
    last_on_left = X[row_of(split.entries[split.cut - 1]), split.column]
    first_on_right = X[row_of(split.entries[split.cut]), split.column]
    if split.kind == LEVELS:
        number = levels_on_right(split.entries, split.cut, X, split.column, right_is_heavier)
    elif np.isnan(first_on_right):
        number = ABOVE_ALL
    elif np.isnan(split.threshold):
        midway = last_on_left + (first_on_right - last_on_left) * _MIDWAY
        number = midway if midway < first_on_right else last_on_left  # no float may lie between the two
    else:
        number = split.threshold

    kind = split.kind
    if kind == _NONE_MISSING:
        kind = MISSING_RIGHT if right_is_heavier else MISSING_LEFT
    return make_test(split.column, kind), number
