"""Grow an exact tree depth first, on a stack of (node, first row, last row, depth)."""

from typing import Any

import numpy as np

from leastwise.methods.trees.exact.absolute import describe_absolute
from leastwise.methods.trees.exact.entries import ROW, is_marked
from leastwise.methods.trees.exact.splitting import Settings, best_split, node_test
from leastwise.methods.trees.exact.tree import LOSS, NUMBER, VALUE, WEIGHT
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_LEFT
from leastwise.methods.trees.partition import partition
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item


@step
def _describe(rows: Array, y: Array, weights: Array, pull: Array) -> tuple[float, float, float]:
    """The rows' mean, weight and squared error. `pull` gets each one's weight times its deviation."""
    origin, total, whole, loss = item(y, rows[0] & ROW), 0.0, 0.0, 0.0
    for i in range(len(rows)):
        row = item(rows, i) & ROW
        total += item(weights, row) * (item(y, row) - origin)
        whole += item(weights, row)
    offset = total / whole
    for i in range(len(rows)):
        row = item(rows, i) & ROW
        deviation = item(y, row) - origin - offset
        pull[np.uint64(row)] = item(weights, row) * deviation
        loss += item(weights, row) * deviation * deviation
    return origin + offset, whole, loss


@kernel
def grow_from(
    data: Any, settings: Settings, nodes: Any, shared: Any, ladder: Any, scratch: Any, stack: Array, once: bool
) -> int:
    """Grow from the node on `stack`, or with `once` only split it. Return how many nodes remain there.

    `ladder` is None for squared error, which leaves the code for absolute error uncompiled.
    """
    X, _, entries, y, weights = data
    least_to_split = max(settings.split_size, 2 * settings.leaf_size)
    (tests, lefts, facts), (pull, goes_right, spare), height, home = nodes, shared, 1, len(entries) - 1
    while height:
        height -= 1
        node, start, stop, depth = stack[height, 0], stack[height, 1], stack[height, 2], stack[height, 3]
        size = stop - start
        value, whole, loss = _describe(entries[home, start:stop], y, weights, pull)
        if ladder is not None:
            value, loss = describe_absolute(entries[home, start:stop], y, weights, whole, ladder, start)
        tests[node], facts[node, VALUE], facts[node, WEIGHT], facts[node, LOSS] = LEAF, value, whole, loss
        if depth >= settings.most_depth or loss == 0 or size < least_to_split:
            continue
        rows, cut, column, kind, number = best_split(data, settings, shared, ladder, scratch, start, stop, whole, loss)
        if not cut:
            continue

        left_weight, middle = 0.0, start + cut
        for i in range(size):
            goes_right[np.uint64(item(rows, i) & ROW)] = i >= cut
        for i in range(cut):
            left_weight += item(weights, item(rows, i) & ROW)
        tests[node], facts[node, NUMBER] = node_test(
            rows, cut, column, kind, number, X, left_weight < whole * (0.5 - TIE)
        )
        lefts[node] = 2 * middle - 1
        # Only the home column has to follow its rows into leaves, and a constant one is never read again.
        final = depth + 1 >= settings.most_depth or max(cut, size - cut) < least_to_split
        for j in range(home if final else 0, home + 1):
            in_place = j == column and kind != LEVELS and kind != MISSING_LEFT
            if not in_place and (j == home or entries[j, start] >> 32 != entries[j, stop - 1] >> 32):
                partition(entries[j, start:stop], is_marked, goes_right, spare[2, start:stop])
        # The smaller child goes on top, which bounds the stack by the logarithm of the size.
        left = height + (2 * cut <= size)
        right = 2 * height + 1 - left
        stack[left, 0], stack[left, 1], stack[left, 2], stack[left, 3] = 2 * middle - 1, start, middle, depth + 1
        stack[right, 0], stack[right, 1], stack[right, 2], stack[right, 3] = 2 * middle, middle, stop, depth + 1
        height += 2
        if once:
            break
    return height
