"""The compiled rounds of boosting: gradients, a tree, its leaves' values, and the update."""

from typing import Any

import numpy as np

from leastwise.methods.trees.boosting.histogram_splits import Rules
from leastwise.methods.trees.boosting.leaf_values import enforce_directions, set_quantiles
from leastwise.methods.trees.boosting.leafwise import (
    CUT,
    GAIN,
    LEFT,
    SPARE_START,
    SPARE_STOP,
    START,
    STOP,
    SUMS,
    TEST,
    VALUE,
    WEIGHT,
    grow_tree,
)
from leastwise.methods.trees.nodes import LEAF, LEVELS
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import meet
from leastwise.runtime.draws import scramble
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item


@step
def _slope(residual: float, clip: float, level: float) -> float:
    """Minus the loss's gradient: the clipped residual, or for a quantile its sign."""
    if level > 0:
        return (level if residual > 0 else level - 1) if abs(residual) > 1e-12 else 0.0
    return min(max(residual, -clip), clip)


@step
def _pack_gradients(
    by_row: Any,
    low: int,
    high: int,
    clip: float,
    level: float,
    rules: Rules,
    arrivals: Array,
    totals: Array,
    member: int,
) -> tuple[float, float]:
    """Return the scale that makes gradients whole, and their variance in a score's units."""
    residuals, weights, _, packed = by_row
    sizes = squares = 0.0
    for i in range(low, high):
        slope = _slope(item(residuals, i), clip, level)
        sizes += abs(slope) * item(weights, i)
        squares += slope * slope * item(weights, i)
    totals[member, 0], totals[member, 1] = sizes, squares
    meet(arrivals, len(totals))
    sizes = squares = 0.0
    for other in range(len(totals)):
        sizes, squares = sizes + totals[other, 0], squares + totals[other, 1]
    # A power of two at which no sum of gradients can overflow its bits. The odd factor keeps a round
    # total away from the step to the next power, where the order of summing could decide.
    scale = (1 << (61 - rules.shift)) / max(sizes * 1.2345, 1e-100)
    scale = reinterpret(reinterpret(scale, np.int64) & -1 << 52, np.float64)
    for i in range(low, high):
        gradient = np.rint(_slope(item(residuals, i), clip, level) * scale * item(weights, i))
        packed[np.uint64(i)] = (np.int64(gradient) << rules.shift) + 1
    return scale, np.float32(squares / totals[0, 2]) * scale * scale / rules.per_row


@step
def _draw_bag(rows: Array, low: int, high: int, share: float, draws: int, spare: Array, root: Array) -> None:
    inside, outside, bar = np.uint64(low), np.uint64(0), np.int64(share * 2.0**31)
    for i in range(low, high):
        rows[inside], spare[outside] = i, i
        drawn = np.uint64(share >= 1 or scramble(draws + i) >> 32 < bar)
        inside, outside = inside + drawn, outside + np.uint64(1) - drawn
    for k in range(outside):
        rows[inside + k] = spare[k]
    root[START], root[STOP], root[SPARE_START], root[SPARE_STOP] = low, inside, inside, high


@kernel
def boost(
    data: Any, shape: Any, objective: Any, shared: Any, own: Any, pairs: Any, member: int, first_round: int, trees: Any
) -> None:
    """Fill each row of `trees`, and take that tree off the residuals. `pairs` is None unless leaves are quantiles."""
    codes, edges, columns, by_row = data
    size, rules, row_share, seed = shape
    rate, clip, level = objective
    team, totals, quantiles = shared
    tests, numbers, lefts, gains = trees
    arrivals, rows, all_nodes = team[0], team[1], team[2]
    residuals, _, units, packed = by_row
    nodes, reals = all_nodes[member], own[0]
    n = len(codes)
    low, high = n * member // len(all_nodes), n * (member + 1) // len(all_nodes)
    for tree in range(len(tests)):
        draws = scramble(seed + scramble(first_round + tree)) >> 1
        scale, variance = _pack_gradients(by_row, low, high, clip, level, rules, arrivals, totals, member)
        _draw_bag(rows, low, high, row_share, draws, own[1], nodes[0])
        count = grow_tree(codes, packed, units, columns, size, rules, variance, draws + n, team, own, member)
        for node in range(count):
            gradient, weight = nodes[node, SUMS] >> rules.shift, nodes[node, WEIGHT]
            reals[node, VALUE] = gradient / (weight + rules.l2) * rules.per_row / scale if weight else 0.0
        if pairs is not None:
            set_quantiles(team, by_row, count, level, pairs, quantiles, member, reals)
        enforce_directions(nodes, reals, count, columns[2])
        for node in range(count):
            test, value = nodes[node, TEST], rate * reals[node, VALUE]
            if test == LEAF:
                for start in range(START, SPARE_STOP, 2):
                    for i in range(nodes[node, start], nodes[node, start + 1]):
                        residuals[item(rows, i)] -= value
            elif (test - 1) % 3 == LEVELS:
                value = reinterpret(nodes[node, CUT], np.float64)
            else:
                value = edges[(test - 1) // 3, nodes[node, CUT]]
            if member == 0:
                tests[tree, node], numbers[tree, node], lefts[tree, node] = test, value, nodes[node, LEFT]
                if test != LEAF:
                    gains[(test - 1) // 3] += reals[node, GAIN] * rules.per_row / (scale * scale)
