"""The compiled searches: down a tree of boxes, and through every point.

Both keep a query's best candidates in `best`, two sorted rows of distances and indices behind one
vector of sentinels. Euclidean distances are squared.
"""

from typing import Any

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import lowest_bit
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import (
    DOUBLES,
    SINGLES,
    fma,
    item,
    lanes_below,
    least,
    load,
    shift_in,
    splat,
    store,
    where_below,
)
from leastwise.runtime.tiles import TILE_ROWS, tile_product

_CACHED_POINT_BYTES = 2**15


@step
def _clear(best: Array) -> None:
    for at in range(0, best.shape[1], DOUBLES):
        store(best, at, splat(best, np.inf if at else -np.inf))


@step
def _insert(best: Array, distance: float, index: int) -> None:
    """Every lane that holds a greater distance takes its left neighbour's entry, or the new one."""
    width = best.shape[1]
    new, new_index = splat(best, distance), splat(best, index)
    at = width - DOUBLES
    while True:
        held, indices = load(best, at), load(best, width + at)
        left, left_indices = (
            shift_in(load(best, at - DOUBLES), held),
            shift_in(load(best, width + at - DOUBLES), indices),
        )
        store(best, at, where_below(new, held, where_below(new, left, left, new), held))
        store(best, width + at, where_below(new, held, where_below(new, left, left_indices, new_index), indices))
        at -= DOUBLES
        if not distance < item(best, at + DOUBLES - 1):
            break


@step
def _larger(a: Any, b: Any) -> Any:
    return where_below(a, b, b, a)


@kernel
def fill_tree(points: Array, order: Array, leaves: Array, boxes: Array, levels: Array) -> None:
    """`leaves` is (leaf, column, point); `boxes` is (node, low or high, column, child), level by level."""
    p, size = leaves.shape[1:]
    for leaf in range(len(leaves)):
        count = min(size, len(order) - leaf * size)
        for j in range(p):
            low, high = np.inf, -np.inf
            for k in range(count):
                value = points[order[leaf * size + k], j]
                leaves[leaf, j, k], low, high = value, min(low, value), max(high, value)
            for k in range(count, size):
                leaves[leaf, j, k] = np.inf
            boxes[leaf // DOUBLES, 0, j, leaf % DOUBLES], boxes[leaf // DOUBLES, 1, j, leaf % DOUBLES] = (low, high)
    for level in range(1, len(levels) - 1):
        for child in range(levels[level] - levels[level - 1]):
            below, node = levels[level - 1] + child, levels[level] + child // DOUBLES
            for j in range(p):
                low, high = np.inf, -np.inf
                for k in range(DOUBLES):
                    if boxes[below, 0, j, k] < np.inf:
                        low, high = min(low, boxes[below, 0, j, k]), max(high, boxes[below, 1, j, k])
                boxes[node, 0, j, child % DOUBLES], boxes[node, 1, j, child % DOUBLES] = low, high


@kernel
def search_tree(
    tree: Any, manhattan: bool, queries: Array, best: Array, gaps: Array, path: Array, distances: Array, indices: Array
) -> int:
    """Visit children nearest first, until none can hold a nearer point. Return the number of leaves visited.

    `gaps` holds, for each level of the current `path`, the distance to each child not yet visited.
    """
    order, leaves, boxes, levels = tree
    p, size = leaves.shape[1:]
    k, top, zero, visits = distances.shape[1], len(levels) - 2, splat(best, 0), 0
    for q in range(len(queries)):
        _clear(best)
        level, bound, entered = top, np.inf, True
        path[top] = 0
        while level <= top:
            if entered:
                total, at = zero, (levels[level] + path[level]) * 2 * p * DOUBLES
                for j in range(p):
                    x = splat(best, item(queries, q * p + j))
                    gap = _larger(load(boxes, at + j * DOUBLES) - x, x - load(boxes, at + (p + j) * DOUBLES))
                    gap = _larger(gap, zero)
                    total = total + gap if manhattan else fma(gap, gap, total)
                store(gaps, level * DOUBLES, total)
                entered = False
            remaining = load(gaps, level * DOUBLES)
            nearest = least(remaining)
            if not nearest < bound:
                level += 1
                continue
            lane = lowest_bit(~lanes_below(splat(best, nearest), remaining))
            gaps[level, lane] = np.inf
            child = path[level] * DOUBLES + lane
            if level:
                level -= 1
                path[level], entered = child, True
                continue
            visits += 1
            for start in range(0, size, DOUBLES):
                total = zero
                for j in range(p):
                    gap = load(leaves, (child * p + j) * size + start) - splat(best, item(queries, q * p + j))
                    total = total + _larger(gap, zero - gap) if manhattan else fma(gap, gap, total)
                closer = lanes_below(total, splat(best, bound))
                if closer:
                    store(gaps, (top + 1) * DOUBLES, total)
                    while closer:
                        lane = lowest_bit(closer)
                        closer &= closer - 1
                        _insert(best, item(gaps, (top + 1) * DOUBLES + lane), child * size + start + lane)
                    bound = item(best, DOUBLES + k - 1)
        for m in range(k):
            distances[q, m] = best[0, DOUBLES + m]
            indices[q, m] = order[np.int64(best[1, DOUBLES + m])] if distances[q, m] < np.inf else 0
    return visits


@kernel
def screen_all(panels: Array, queries: Array, wanted: int, best: Array, bounds: Array, scores: Array) -> None:
    """Keep each query's `wanted` lowest single-precision products with the points in `panels`."""
    depth = queries.shape[1]
    for q in range(len(queries)):
        _clear(best[q])
        bounds[q] = np.inf
    run = max(_CACHED_POINT_BYTES // (4 * SINGLES * depth), 1)
    for first in range(0, len(panels), run):
        for q in range(0, len(queries), TILE_ROWS):
            for panel in range(first, min(first + run, len(panels))):
                tile = tile_product(queries, q * depth, depth, 1, panels, panel * depth * SINGLES, SINGLES, depth)
                if not (
                    lanes_below(tile[0], splat(scores, item(bounds, q)))
                    | lanes_below(tile[1], splat(scores, item(bounds, q + 1)))
                    | lanes_below(tile[2], splat(scores, item(bounds, q + 2)))
                    | lanes_below(tile[3], splat(scores, item(bounds, q + 3)))
                ):
                    continue
                for r in range(TILE_ROWS):
                    closer = lanes_below(tile[r], splat(scores, item(bounds, q + r)))
                    store(scores, 0, tile[r])
                    while closer:
                        lane = lowest_bit(closer)
                        closer &= closer - 1
                        _insert(best[q + r], np.float64(scores[lane]), panel * SINGLES + lane)
                        bounds[q + r] = best[q + r, 0, DOUBLES + wanted - 1]


@kernel
def measure_candidates(
    points: Array, queries: Array, candidates: Array, best: Array, sums: Array, distances: Array, indices: Array
) -> None:
    """Rank each query's candidates by their exact distances."""
    p = points.shape[1]
    whole = p - p % DOUBLES
    for q in range(len(queries)):
        _clear(best)
        for m in range(candidates.shape[1]):
            index, total, lanes = min(int(candidates[q, m]), len(points) - 1), 0.0, splat(best, 0)
            if whole:
                for j in range(0, whole, DOUBLES):
                    gaps = load(points, index * p + j) - load(queries, q * p + j)
                    lanes = fma(gaps, gaps, lanes)
                store(sums, 0, lanes)
                for lane in range(DOUBLES):
                    total += sums[lane]
            for j in range(whole, p):
                gap = points[index, j] - queries[q, j]
                total = fma(gap, gap, total)
            _insert(best, total, index)
        for m in range(distances.shape[1]):
            distances[q, m], indices[q, m] = best[0, DOUBLES + m], np.int64(best[1, DOUBLES + m])
