"""Splits by squared error."""

import numpy as np

from leastwise.methods.trees.exact.cells import Column, skip_ties, value_at
from leastwise.methods.trees.exact.monotone import Monotone, admit_cut
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


@step
def describe_squared(entries: Array, y: Array, weights: Array, residuals: Array) -> tuple[float, float, float]:
    """The rows' mean, weight and squared error. Their weighted `residuals` are filled in."""
    origin = item(y, entries[0])  # measured from one of themselves, equal targets have no error at all
    total = 0.0
    weight = 0.0
    for i in range(len(entries)):
        row = item(entries, i)
        total += item(weights, row) * (item(y, row) - origin)
        weight += item(weights, row)
    offset = total / weight

    loss = 0.0
    for i in range(len(entries)):
        row = item(entries, i)
        deviation = item(y, row) - origin - offset
        residual = item(weights, row) * deviation
        residuals[row] = residual
        loss += residual * deviation
    return origin + offset, weight, loss


@step
def remove_trend(entries: Array, column: Column, y: Array, weights: Array) -> None:
    """Take the rows' least-squares slope in one column off their `y`. Rows with a gap there stay as they are."""
    origin = np.nan  # measured from one of themselves, equal values have no spread at all
    weight = x_sum = y_sum = squares = products = 0.0
    for i in range(len(entries)):
        row = item(entries, i)
        value = value_at(column, row)
        if np.isnan(value):
            continue
        if np.isnan(origin):
            origin = value
        x = value - origin
        row_weight = item(weights, row)
        weight += row_weight
        x_sum += row_weight * x
        y_sum += row_weight * item(y, row)
        squares += row_weight * x * x
        products += row_weight * x * item(y, row)

    x_mean = x_sum / weight
    spread = squares - x_mean * x_sum
    if not spread > TIE * squares:
        return
    slope = (products - x_mean * y_sum) / spread
    for i in range(len(entries)):
        row = item(entries, i)
        value = value_at(column, row)
        if not np.isnan(value):
            y[row] -= slope * (value - origin - x_mean)


@step
def scan_squared(
    entries: Array,
    first: int,
    last: int,
    residuals: Array,
    weights: Array,
    weighted: bool,
    node: OpenNode,
    bar: float,
    monotone: Monotone | None,
    column: Column,
) -> tuple[int, float]:
    """The best cut in [first, last] that gains more than `bar`, and the bar that it sets for later cuts.

    A cut gains the node's weight, times the squared sum of the residuals on its left, over the product of the
    sides' weights.
    """
    left_sum = 0.0
    left_weight = 0.0
    cut = NO_CUT
    bar_per_weight = bar / node.weight
    for i in range(last):
        row = item(entries, i)
        left_sum += item(residuals, row)
        left_weight += item(weights, row) if weighted else 1.0
        right_weight = node.weight - left_weight
        balance = left_weight * right_weight
        if left_sum * left_sum > bar_per_weight * balance and i + 1 >= first:  # rarely, so the rest is off the hot path
            last_tied = skip_ties(column, entries, i) if column.has_ties else i
            if last_tied > i:
                first = last_tied + 1  # each look at X may miss the cache, so a long run gets only a few
            elif left_weight >= node.least_side_weight and right_weight >= node.least_side_weight:
                if monotone is not None:
                    left_mean = node.value + left_sum / left_weight
                    right_mean = node.value - left_sum / right_weight
                    if not admit_cut(monotone, column.number, node.number, left_mean, right_mean):
                        continue
                cut = i + 1
                bar_per_weight = left_sum * left_sum / balance + TIE * node.loss / node.weight
    return cut, bar_per_weight * node.weight
