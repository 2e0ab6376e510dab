"""Leaf values of a boosted tree that are not plain means: quantiles, and those held to a direction."""

from typing import Any

import numpy as np

from leastwise.methods.trees.boosting.leafwise import HIGHEST, LEFT, LOWEST, START, STOP, TEST, VALUE, WEIGHT
from leastwise.methods.trees.nodes import LEAF
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import meet
from leastwise.runtime.draws import draw_below
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step


@step
def _quantile(pairs: Array, level: float) -> Any:
    """The weighted quantile of (value, weight) pairs, by quickselect."""
    wanted, start, stop = 0.0, 0, len(pairs)
    for i in range(stop):
        wanted += pairs[i, 1] * level
    slack, above = wanted * TIE, np.inf
    while True:
        pivot = pairs[start + draw_below(start + stop, stop - start), 0]
        edge, lower, equal, next_up = start, 0.0, 0.0, above
        for i in range(start, stop):
            value, weight = pairs[i, 0], pairs[i, 1]
            pairs[i, 0], pairs[i, 1] = pairs[edge, 0], pairs[edge, 1]
            pairs[edge, 0], pairs[edge, 1] = value, weight
            edge += value < pivot
            lower += choose(value < pivot, weight, 0.0)
            equal += choose(value == pivot, weight, 0.0)
            next_up = min(next_up, choose(value > pivot, value, np.inf))
        if lower >= wanted - slack and edge > start:
            stop, above = edge, pivot
        elif lower + equal >= wanted - slack or next_up == above:
            return pivot if lower + equal > wanted + slack or next_up == np.inf else (pivot + next_up) / 2
        else:
            wanted, start = wanted - lower - equal, edge
            for i in range(start, stop):
                pairs[edge, 0], pairs[edge, 1] = pairs[i, 0], pairs[i, 1]
                edge += pairs[i, 0] > pivot
            stop = edge


@step
def set_quantiles(
    team: Any, by_row: Any, count: int, level: float, pairs: Array, quantiles: Array, member: int, reals: Array
) -> None:
    """Members take turns at the leaves, and each gathers its leaves' rows from all the shards."""
    arrivals, rows, all_nodes, members = team[0], team[1], team[2], len(team[2])
    meet(arrivals, members)
    for node in range(member, count, members):
        size = 0
        for other in range(members if all_nodes[member, node, TEST] == LEAF else 0):
            for i in range(all_nodes[other, node, START], all_nodes[other, node, STOP]):
                pairs[size, 0], pairs[size, 1] = by_row[0][rows[i]], by_row[1][rows[i]]
                size += 1
        quantiles[node] = _quantile(pairs[:size], level) if size else 0.0
    meet(arrivals, members)
    for node in range(count):
        reals[node, VALUE] = quantiles[node]


@step
def enforce_directions(nodes: Array, reals: Array, count: int, directions: Array) -> None:
    """Clamp leaves so that, below a constrained split, one side never crosses the other."""
    for node in range(count - 1, -1, -1):
        if nodes[node, TEST] != LEAF:
            left = nodes[node, LEFT]
            share = nodes[left, WEIGHT] / nodes[node, WEIGHT]
            reals[node, VALUE] = share * reals[left, VALUE] + (1 - share) * reals[left + 1, VALUE]
    reals[0, LOWEST], reals[0, HIGHEST] = -np.inf, np.inf
    for node in range(count):
        low, high, left = reals[node, LOWEST], reals[node, HIGHEST], nodes[node, LEFT]
        reals[node, VALUE] = min(max(reals[node, VALUE], low), high)
        if nodes[node, TEST] != LEAF:
            direction = directions[(nodes[node, TEST] - 1) // 3]
            middle = min(max((reals[left, VALUE] + reals[left + 1, VALUE]) / 2, low), high)
            for side in range(2):
                rise = direction * (2 * side - 1)
                reals[left + side, LOWEST] = middle if rise > 0 else low
                reals[left + side, HIGHEST] = middle if rise < 0 else high
