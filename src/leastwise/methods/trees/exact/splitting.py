"""Choose a node's split among its columns, each of which is searched either sorted or unsorted."""

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList
from leastwise.methods.trees.exact.cells import differ, value_at
from leastwise.methods.trees.exact.chance import draw_column
from leastwise.methods.trees.exact.levels import levels_on_right
from leastwise.methods.trees.exact.monotone import Monotone
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode, SearchScratch, Settings, Training, column_at
from leastwise.methods.trees.exact.sorted_search import SortedCut, improve_cut, mark_arranged
from leastwise.methods.trees.exact.split import NONE_MISSING, Split, threshold_between
from leastwise.methods.trees.exact.unsorted_search import (
    FIRST_ON_RIGHT,
    GAIN,
    KIND,
    THRESHOLD,
    VARIES,
    fill_worksheet,
    mark_by_threshold,
)
from leastwise.methods.trees.nodes import LEVELS, MISSING_LEFT, MISSING_RIGHT
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

_NO_COLUMN = -1


@step
def best_split(
    data: Training,
    settings: Settings,
    targets: TargetList | None,
    counts: Array | None,
    monotone: Monotone | None,
    scratch: SearchScratch,
    node: OpenNode,
) -> Split:
    """The best among the columns that are tried, with each row's side noted. It is `NO_CUT` if none gains enough."""
    size = node.stop - node.start
    rows = data.entries[-1, node.start : node.stop]
    sheet = scratch.worksheet
    fill_worksheet(data, rows, settings, node, sheet)
    order = scratch.column_order
    for turn in range(len(order)):
        order[turn] = turn

    margin = TIE * node.loss
    bar = settings.least_gain - margin
    best = _NO_COLUMN
    best_sorted = SortedCut(cut=NO_CUT, kind=NONE_MISSING, drawn=np.nan, buffer=0)
    n_tried = 0  # a constant column does not count
    for turn in range(len(order)):
        if best != _NO_COLUMN and (n_tried >= settings.tried_columns or bar >= node.loss):
            break
        number = draw_column(order, turn, node.draws) if settings.seed else turn
        if size <= item(data.unsorted_limits, number):
            n_tried += sheet[VARIES, np.uint64(number)] != 0
            gain = sheet[GAIN, np.uint64(number)]
            best = choose(gain > bar, number, best)
            bar = choose(gain > bar, gain + margin, bar)
            continue
        column = column_at(data, number)
        entries = data.entries[number, node.start : node.stop]
        if differ(column, item(entries, 0), item(entries, size - 1)):
            n_tried += 1
            improved, best_sorted, bar = improve_cut(
                best_sorted, bar, column, entries, data, settings, targets, counts, monotone, scratch.runs, node
            )
            if improved:
                best = number
    if best == _NO_COLUMN:
        return Split(cut=NO_CUT, column=0, kind=NONE_MISSING, number=np.nan, is_in_order=False)

    column = column_at(data, best)
    if size <= item(data.unsorted_limits, best):
        is_in_order = False
        kind = int(sheet[KIND, best])
        last_on_left = sheet[THRESHOLD, best]
        first_on_right = sheet[FIRST_ON_RIGHT, best]
        drawn = last_on_left if settings.random_cuts else np.nan
        cut, left_weight = mark_by_threshold(column, rows, last_on_left, kind, data.weights, data.goes_right)
    else:
        cut, kind, drawn, buffer = best_sorted
        is_in_order = kind not in (LEVELS, MISSING_LEFT)
        rows = (data.entries[best] if is_in_order else data.spare[buffer])[node.start : node.stop]
        last_on_left = value_at(column, item(rows, cut - 1))
        first_on_right = value_at(column, item(rows, cut))
        left_weight = mark_arranged(rows, cut, data.weights, data.goes_right)

    if settings.cuts_among_rows and not np.isnan(drawn):
        # It can fall on a row's value, where rounding the threshold would move that row. So it only picks the gap.
        last_on_left, drawn = drawn, np.nan

    right_is_heavier = left_weight < node.weight * (0.5 - TIE)
    if kind == LEVELS:
        test_number = levels_on_right(rows, cut, column, right_is_heavier)
    else:
        test_number = threshold_between(last_on_left, first_on_right, drawn)
    if kind == NONE_MISSING:
        kind = MISSING_RIGHT if right_is_heavier else MISSING_LEFT
    return Split(cut=cut, column=best, kind=kind, number=test_number, is_in_order=is_in_order)
