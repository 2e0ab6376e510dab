"""The search by squared error that needs no sorted columns.

One pass over a node's rows tries a threshold in each of eight columns, which share a vector. Random cuts need one
such pass. Exact cuts need one for each value of a column, which beats sorted columns if the rows or values are few.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.cells import Column, value_at
from leastwise.methods.trees.exact.chance import between_rows, random_share
from leastwise.methods.trees.exact.records import OpenNode, Settings, Training, column_at
from leastwise.methods.trees.exact.split import NONE_MISSING
from leastwise.methods.trees.nodes import MISSING_LEFT, MISSING_RIGHT
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import (
    LINE_DOUBLES,
    Vector,
    item,
    lanes_below,
    load_lanes,
    load_line,
    splat_line,
    store,
    where_below,
)

# The rows of a worksheet, which has a column for each of the table's, and is a whole number of vectors wide.
_DRAWN = 0  # a random threshold, or its share of the column's range
VARIES = 1  # 0 for a column that is constant in the node
GAIN = 2  # this and the rest are of the column's best cut
THRESHOLD = 3
FIRST_ON_RIGHT = 4
KIND = 5
WORKSHEET_ROWS = 6


class _Block(NamedTuple):
    """A node's rows in one vector of columns."""

    X: Array
    sources: Array
    rows: Array
    first_column: int
    lanes: int  # a bit for each column that is searched. The others read as zeros.


class _Above(NamedTuple):
    """In each lane, of the rows whose values are above a threshold."""

    total: Vector  # of their residuals
    weight: Vector
    size: Vector
    least: Vector  # of their values


@step
def _values_of(block: _Block, row: int) -> Vector:
    X = block.X
    return load_lanes(X, item(block.sources, row) * X.shape[1] + block.first_column, block.lanes)


@step
def _survey(block: _Block) -> tuple[Vector, Vector, Vector]:
    """Each column's least and greatest value, and how many rows have one. A gap fails every comparison."""
    one = splat_line(block.X, 1.0)
    n_present = splat_line(block.X, 0.0)
    low = splat_line(block.X, np.inf)
    high = minus_infinity = splat_line(block.X, -np.inf)
    for i in range(len(block.rows)):
        values = _values_of(block, item(block.rows, i))
        low = where_below(values, low, values, low)
        high = where_below(high, values, values, high)
        n_present = where_below(minus_infinity, values, n_present + one, n_present)
    return low, high, n_present


@step
def _sum_above(block: _Block, thresholds: Vector, residuals: Array, weights: Array) -> _Above:
    one = splat_line(weights, 1.0)
    total = weight = size = splat_line(weights, 0.0)
    least = infinity = splat_line(weights, np.inf)
    for i in range(len(block.rows)):
        row = item(block.rows, i)
        values = _values_of(block, row)
        total = where_below(thresholds, values, total + splat_line(weights, item(residuals, row)), total)
        weight = where_below(thresholds, values, weight + splat_line(weights, item(weights, row)), weight)
        size = where_below(thresholds, values, size + one, size)
        values = where_below(thresholds, values, values, infinity)
        least = where_below(least, values, least, values)
    return _Above(total=total, weight=weight, size=size, least=least)


@step
def _search_block(
    block: _Block, residuals: Array, weights: Array, settings: Settings, node: OpenNode, sheet: Array
) -> None:
    """Gains are as in `scan_squared`, and so are ties: the earlier cut keeps them."""
    width = sheet.shape[1]
    zero = splat_line(sheet, 0.0)
    infinity = splat_line(sheet, np.inf)
    minus_infinity = splat_line(sheet, -np.inf)
    node_size = splat_line(sheet, len(block.rows))
    node_weight = splat_line(sheet, node.weight)
    too_few = splat_line(sheet, settings.leaf_size - 1)
    least_weight = splat_line(sheet, node.least_side_weight)
    margin = splat_line(sheet, TIE * node.loss / node.weight)

    low, high, n_present = _survey(block)
    first_thresholds = low
    if settings.random_cuts:
        drawn = load_line(sheet, _DRAWN * width + block.first_column)
        first_thresholds = drawn if settings.cuts_among_rows else low + (high - low) * drawn

    # Gaps are tried on the right, where they can also be alone, and then on the left.
    has_gaps = lanes_below(n_present, node_size) != 0
    gaps_total = gaps_weight = zero
    gaps_size = node_size - n_present
    if has_gaps:
        present = _sum_above(block, minus_infinity, residuals, weights)
        gaps_total = where_below(zero, gaps_size, zero - present.total, zero)
        gaps_weight = where_below(zero, gaps_size, node_weight - present.weight, zero)
    kind = where_below(zero, gaps_size, splat_line(sheet, MISSING_RIGHT), splat_line(sheet, NONE_MISSING))
    end = where_below(zero, gaps_size, infinity, high)  # every useful threshold is below this
    varies = where_below(low, end, n_present, zero)

    best_gain = minus_infinity
    best_threshold = first_on_right = best_kind = zero
    for _ in range(1 + has_gaps):
        thresholds = first_thresholds
        while lanes_below(thresholds, end):
            above = _sum_above(block, thresholds, residuals, weights)
            right_total = above.total + gaps_total
            right_size = above.size + gaps_size
            right_weight = above.weight + gaps_weight
            left_weight = node_weight - right_weight
            gain = right_total * right_total / (left_weight * right_weight)
            gain = where_below(too_few, right_size, gain, minus_infinity)
            gain = where_below(too_few, node_size - right_size, gain, minus_infinity)
            gain = where_below(left_weight, least_weight, minus_infinity, gain)
            gain = where_below(right_weight, least_weight, minus_infinity, gain)

            bar = best_gain + margin
            best_gain = where_below(bar, gain, gain, best_gain)
            best_threshold = where_below(bar, gain, thresholds, best_threshold)
            first_on_right = where_below(bar, gain, above.least, first_on_right)
            best_kind = where_below(bar, gain, kind, best_kind)
            if settings.random_cuts:
                break
            thresholds = above.least

        kind = splat_line(sheet, MISSING_LEFT)
        end = where_below(zero, gaps_size, high, minus_infinity)
        gaps_total = gaps_weight = gaps_size = zero

    store(sheet, VARIES * width + block.first_column, varies)
    store(sheet, GAIN * width + block.first_column, best_gain * node_weight)
    store(sheet, THRESHOLD * width + block.first_column, best_threshold)
    store(sheet, FIRST_ON_RIGHT * width + block.first_column, first_on_right)
    store(sheet, KIND * width + block.first_column, best_kind)


@step
def fill_worksheet(data: Training, rows: Array, settings: Settings, node: OpenNode, sheet: Array) -> None:
    """Find the best cut of each column that is searched unsorted in a node of this size."""
    n_columns = data.X.shape[1]
    if settings.random_cuts:
        for number in range(n_columns):
            if settings.cuts_among_rows:
                sheet[_DRAWN, number] = between_rows(column_at(data, number), rows, node.draws)
            else:
                sheet[_DRAWN, number] = random_share(node.draws, number)

    one_row_fewer = splat_line(sheet, len(rows) - 1)
    for first_column in range(0, n_columns, LINE_DOUBLES):
        lanes = lanes_below(one_row_fewer, load_line(data.unsorted_limits, first_column))
        if lanes:
            block = _Block(X=data.X, sources=data.sources, rows=rows, first_column=first_column, lanes=lanes)
            _search_block(block, data.residuals, data.weights, settings, node, sheet)


@step
def mark_by_threshold(
    column: Column, rows: Array, threshold: float, kind: int, weights: Array, goes_right: Array
) -> tuple[int, float]:
    """Note the side that each row takes. Return the number of rows on the left, and their weight."""
    n_left = 0
    left_weight = 0.0
    for i in range(len(rows)):
        row = item(rows, i)
        value = value_at(column, row)
        is_right = choose(value > -np.inf, value > threshold, kind == MISSING_RIGHT)
        goes_right[row] = is_right
        n_left += not is_right
        left_weight += choose(is_right, 0.0, item(weights, row))
    return n_left, left_weight
