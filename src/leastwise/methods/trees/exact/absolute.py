"""Splits by absolute error.

A node's rows form a doubly linked list in order of their targets. As rows are taken out of it one at a time,
the median of the rest only has to step to a neighbour, so all the cuts of a column are scored in linear time.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.cells import Column, differ
from leastwise.methods.trees.exact.monotone import Monotone, admit_cut
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

# The columns of `links`.
_PREVIOUS = 0
_NEXT = 1
# The columns of `cells`. The first two describe the row at a place, and the last the cut with that many rows before it.
_DEVIATION = 0
_WEIGHT = 1
_GAIN = 2
# The columns of `Monotone.medians`.
_LEFT = 0
_RIGHT = 1


class TargetList(NamedTuple):
    """The linked lists of all growing nodes. A place is counted from the node's first position."""

    place: Array  # by row
    links: Array  # by position
    cells: Array  # by position

    @classmethod
    def empty(cls, n_rows: int, n_positions: int) -> "TargetList":
        return cls(
            place=np.empty(n_rows, np.uint32),
            links=np.empty((n_positions, 2), np.int32),
            cells=np.empty((n_positions, 3)),
        )


@step
def describe_absolute(
    rows: Array, y: Array, weights: Array, node_weight: float, targets: TargetList, start: int
) -> tuple[float, float]:
    """The median and the absolute error of rows that are sorted by target. They are also entered in `targets`."""
    middle = 0
    weight_so_far = weights[rows[0]]
    while weight_so_far < node_weight * (0.5 - TIE):
        middle += 1
        weight_so_far += weights[rows[middle]]
    median = y[rows[middle]]
    if weight_so_far <= node_weight * (0.5 + TIE):  # just half of the weight, so the median lies between two rows
        median += (y[rows[middle + 1]] - median) / 2

    cells = targets.cells[start:]
    loss = 0.0
    for place in range(len(rows)):
        row = rows[place]
        deviation = y[row] - median
        targets.place[row] = place
        cells[place, _DEVIATION] = deviation
        cells[place, _WEIGHT] = weights[row]
        loss += weights[row] * abs(deviation)
    return median, loss


@step
def _median_deviation(median: int, weight_below: float, weight_above: float, links: Array, cells: Array) -> float:
    """That of the row at `median`. If just half of the weight lies on one side of it, midway to the next row there."""
    half = (weight_below + weight_above) * (0.5 - TIE)
    other = median
    if weight_below >= half and links[median, _PREVIOUS] >= 0:
        other = links[median, _PREVIOUS]
    elif weight_above - cells[median, _WEIGHT] >= half and links[median, _NEXT] < len(links):
        other = links[median, _NEXT]
    return (cells[median, _DEVIATION] + cells[other, _DEVIATION]) / 2


@step
def _score_one_side(
    entries: Array,
    from_right: bool,
    place: Array,
    links: Array,
    cells: Array,
    node: OpenNode,
    monotone: Monotone | None,
) -> None:
    """Take rows away one at a time, and take the absolute error of those that remain off that cut's gain."""
    size = len(entries)
    # "Below" are the rows before the median, and "above" are the median and the rows after it.
    median = np.int64(0)
    weight_below = 0.0
    sum_below = 0.0
    weight_above = 0.0
    sum_above = 0.0
    for i in range(size):
        links[i, _PREVIOUS] = i - 1
        links[i, _NEXT] = i + 1
        weight_above += cells[i, _WEIGHT]
        sum_above += cells[i, _WEIGHT] * cells[i, _DEVIATION]

    for taken in range(size - 1):
        position = size - 1 - taken if from_right else taken
        gone = np.int64(item(place, item(entries, position)))
        before = np.int64(links[gone, _PREVIOUS])
        after = np.int64(links[gone, _NEXT])
        if before >= 0:
            links[before, _NEXT] = after
        if after < size:
            links[after, _PREVIOUS] = before

        weight = cells[gone, _WEIGHT]
        lost_below = choose(gone < median, weight, 0.0)
        lost_above = weight - lost_below
        weight_below -= lost_below
        sum_below -= lost_below * cells[gone, _DEVIATION]
        weight_above -= lost_above
        sum_above -= lost_above * cells[gone, _DEVIATION]
        if gone == median:
            median = after

        # Step down if the median fell off the end, and while more weight lies below it than above.
        while median == size or (weight_below > weight_above and links[median, _PREVIOUS] >= 0):
            median = before if median == size else np.int64(links[median, _PREVIOUS])
            weight = cells[median, _WEIGHT]
            moment = weight * cells[median, _DEVIATION]
            weight_below -= weight
            sum_below -= moment
            weight_above += weight
            sum_above += moment
        # Step up while the rows after the median outweigh all the others.
        while weight_below + 2 * cells[median, _WEIGHT] < weight_above and links[median, _NEXT] < size:
            weight = cells[median, _WEIGHT]
            moment = weight * cells[median, _DEVIATION]
            weight_below += weight
            sum_below += moment
            weight_above -= weight
            sum_above -= moment
            median = np.int64(links[median, _NEXT])

        error = sum_above - sum_below + (weight_below - weight_above) * cells[median, _DEVIATION]
        if from_right:
            cells[position, _GAIN] -= error
        else:  # this pass comes first
            cells[position + 1, _GAIN] = node.loss - error
        if monotone is not None:
            value = node.value + _median_deviation(median, weight_below, weight_above, links, cells)
            if from_right:
                monotone.medians[node.start + position, _LEFT] = value
            else:
                monotone.medians[node.start + position + 1, _RIGHT] = value


@step
def scan_absolute(
    entries: Array,
    first: int,
    last: int,
    targets: TargetList,
    weights: Array,
    node: OpenNode,
    bar: float,
    monotone: Monotone | None,
    column: Column,
) -> tuple[int, float]:
    """The best cut in [first, last] that gains more than `bar`, and the bar that it sets for later cuts."""
    links = targets.links[node.start : node.stop]
    cells = targets.cells[node.start :]
    for from_right in (False, True):
        _score_one_side(entries, from_right, targets.place, links, cells, node, monotone)

    best_cut = NO_CUT
    left_weight = 0.0
    for cut in range(1, last + 1):
        left_weight += item(weights, entries[cut - 1])
        if cut >= first and cells[cut, _GAIN] > bar:
            values_differ = differ(column, entries[cut - 1], entries[cut])
            if values_differ and min(left_weight, node.weight - left_weight) >= node.least_side_weight:
                if monotone is not None:
                    medians = monotone.medians[node.start + cut]
                    if not admit_cut(monotone, column.number, node.number, medians[_LEFT], medians[_RIGHT]):
                        continue
                best_cut = cut
                bar = cells[cut, _GAIN] + TIE * node.loss
    return best_cut, bar
