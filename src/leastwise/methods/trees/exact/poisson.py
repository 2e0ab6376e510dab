"""Splits by the Poisson deviance, of which a node's loss is half. Leaves predict means, as for squared error."""

import numpy as np

from leastwise.methods.trees.exact.cells import Column, differ
from leastwise.methods.trees.exact.monotone import Monotone, admit_cut
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode, Training
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item


@step
def _half_deviance(excess: float, expected: float) -> float:
    """Of a total that is `excess` above what was expected. In these terms a small excess keeps its digits."""
    share = excess / expected
    if not share > -1:  # the total is zero
        return expected
    return max((expected + excess) * np.log1p(share) - excess, 0.0)


@step
def poisson_loss(entries: Array, counts: Array, weights: Array, mean: float) -> float:
    loss = 0.0
    for i in range(len(entries)):
        row = item(entries, i)
        loss += item(weights, row) * _half_deviance(item(counts, row) - mean, mean)
    return loss


@step
def scan_poisson(
    entries: Array,
    first: int,
    last: int,
    counts: Array,
    data: Training,
    node: OpenNode,
    bar: float,
    monotone: Monotone | None,
    column: Column,
) -> tuple[int, float]:
    """As `scan_squared`. A cut gains the loss of each side's total against what the node's mean expects of it.

    Each side must have a count above zero, for a leaf that predicted zero would find any new event infinitely wrong.
    """
    last_positive = len(entries) - 1
    while last_positive and item(counts, item(entries, last_positive)) == 0:
        last_positive -= 1

    cut = NO_CUT
    excess = 0.0  # on the left, and so the shortfall on the right
    left_weight = 0.0
    left_is_positive = False
    for i in range(min(last, last_positive)):
        row = item(entries, i)
        excess += item(data.residuals, row)
        left_weight += item(data.weights, row)
        left_is_positive |= item(counts, row) > 0
        right_weight = node.weight - left_weight

        # No gain exceeds Pearson's statistic, which needs no logarithm.
        pearson = excess / node.value * excess * node.weight / (left_weight * right_weight)
        if pearson <= bar or i + 1 < first or not left_is_positive:
            continue
        values_differ = differ(column, row, item(entries, i + 1))
        if values_differ and min(left_weight, right_weight) >= node.least_side_weight:
            gain = _half_deviance(excess, node.value * left_weight) + _half_deviance(-excess, node.value * right_weight)
            if gain > bar:
                if monotone is not None:
                    left_mean = node.value + excess / left_weight
                    right_mean = node.value - excess / right_weight
                    if not admit_cut(monotone, column.number, node.number, left_mean, right_mean):
                        continue
                cut = i + 1
                bar = gain + TIE * node.loss
    return cut, bar
