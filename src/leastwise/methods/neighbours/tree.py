"""A search down a wide tree of boxes. A node has a child for each lane of a vector, so all are measured at once."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.neighbours.shortlist import DISTANCES, INDICES, NEAREST, clear, insert_marked, shortlist_shape
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, aligned_zeros, blocks, count_blocks
from leastwise.runtime.instructions import lowest_bit, prefetch_row
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import (
    DOUBLES,
    Vector,
    add_where,
    item,
    lanes_below,
    least,
    load,
    multiply_add,
    splat,
    store,
    where_below,
)

_LOW, _HIGH = range(2)

# With few columns a box fits its points closely, so that smaller leaves rule more of them out.
_FEW_COLUMNS = 4
_SMALL_LEAF = 32
_LARGE_LEAF = 64

_CELLS_PER_TASK = 2**18  # of copying points into leaves, which is then worth a thread
_LOOK_AHEAD = 16  # a leaf's points are scattered, so each is fetched this many early


class Nearest(NamedTuple):
    """A row for each query, nearest first. Euclidean distances are squared."""

    distances: Array
    indices: Array

    @classmethod
    def empty(cls, n_queries: int, k: int) -> "Nearest":
        return cls(distances=np.empty((n_queries, k)), indices=np.empty((n_queries, k), np.uint32))


class _Scratch(NamedTuple):
    shortlist: Array
    path: Array  # the current node at each level
    gaps: Array  # (level, child): the distance to each child not yet visited
    distances: Array  # to two vectors of a leaf's points


class Tree(NamedTuple):
    """Places that hold no point or child lie at infinity."""

    order: Array  # the points' indices, leaf by leaf
    leaves: Array  # (leaf, column, point)
    boxes: Array  # (node, low or high, column, child), level by level from the leaves' parents up
    level_starts: Array  # in `boxes`, and then its length

    @classmethod
    def of(cls, points: Array) -> "Tree":
        n_points, n_columns = points.shape
        leaf_size = _SMALL_LEAF if n_columns <= _FEW_COLUMNS else _LARGE_LEAF
        n_leaves = count_blocks(n_points, leaf_size)
        level_sizes = [count_blocks(n_leaves, DOUBLES)]
        while level_sizes[-1] > 1:
            level_sizes.append(count_blocks(level_sizes[-1], DOUBLES))

        tree = cls(
            order=kd_order(points, leaf_size),
            leaves=aligned_zeros((n_leaves, n_columns, leaf_size)),
            boxes=aligned_zeros((sum(level_sizes), 2, n_columns, DOUBLES)),
            level_starts=np.array([0, *accumulate(level_sizes)]),
        )
        tree.boxes.fill(np.inf)
        parts = blocks(n_leaves, count_blocks(_CELLS_PER_TASK, leaf_size * n_columns))
        threads.each(lambda part: _fill_leaves(points, tree, part.start, part.stop), parts)
        _fill_nodes(tree.boxes, tree.level_starts)
        return tree

    def search(self, queries: Array, manhattan: bool, nearest: Nearest) -> int:
        """Fill in `nearest`, and return how many distances to points that took."""
        depth = len(self.level_starts)
        scratch = _Scratch(
            shortlist=aligned_zeros(shortlist_shape(nearest.distances.shape[1])),
            path=np.empty(depth, np.int64),
            gaps=np.empty((depth, DOUBLES)),
            distances=np.empty(2 * DOUBLES),
        )
        return _search(self, manhattan, queries, scratch, nearest)


@kernel
def _fill_leaves(points: Array, tree: Tree, first_leaf: int, end_leaf: int) -> None:
    """With their boxes."""
    order, leaves, boxes, _ = tree
    _, p, leaf_size = leaves.shape
    for leaf in range(first_leaf, end_leaf):
        start = leaf * leaf_size
        count = min(leaf_size, len(order) - start)
        for k in range(count):
            ahead = order[min(start + k + _LOOK_AHEAD, len(order) - 1)]
            prefetch_row(points, ahead)
            point = points[order[start + k]]
            for j in range(p):
                leaves[leaf, j, k] = point[j]

        for j in range(p):
            values = leaves[leaf, j]
            for k in range(count, leaf_size):  # until the box is known, places without a point repeat the first
                values[k] = values[0]
            low = high = load(values, 0)
            for k in range(DOUBLES, leaf_size, DOUBLES):
                low = _smaller(low, load(values, k))
                high = _larger(high, load(values, k))
            boxes[leaf // DOUBLES, _LOW, j, leaf % DOUBLES] = least(low)
            boxes[leaf // DOUBLES, _HIGH, j, leaf % DOUBLES] = -least(-high)
            for k in range(count, leaf_size):
                values[k] = np.inf


@kernel
def _fill_nodes(boxes: Array, level_starts: Array) -> None:
    """A node's box, which its parent holds, is the one around its children's."""
    n_columns = boxes.shape[2]
    for level in range(len(level_starts) - 2):
        for position in range(level_starts[level + 1] - level_starts[level]):
            node = level_starts[level] + position
            parent = level_starts[level + 1] + position // DOUBLES
            lane = position % DOUBLES
            for j in range(n_columns):
                low = np.inf
                high = -np.inf
                for child in range(DOUBLES):
                    if boxes[node, _LOW, j, child] < np.inf:
                        low = min(low, boxes[node, _LOW, j, child])
                        high = max(high, boxes[node, _HIGH, j, child])
                boxes[parent, _LOW, j, lane] = low
                boxes[parent, _HIGH, j, lane] = high


@step
def _smaller(a: Vector, b: Vector) -> Vector:
    return where_below(a, b, a, b)


@step
def _larger(a: Vector, b: Vector) -> Vector:
    return where_below(a, b, b, a)


@step
def _with_gap(total: Vector, gap: Any, manhattan: bool) -> Vector:
    """A distance, with one more column's part in it."""
    return total + _larger(gap, -gap) if manhattan else multiply_add(gap, gap, total)


@step
def _to_children(boxes: Array, node: int, query: Array, manhattan: bool) -> Vector:
    """The distance to each child's box."""
    lows = node * 2 * len(query) * DOUBLES
    highs = lows + len(query) * DOUBLES
    total = zero = splat(boxes, 0)
    for j in range(len(query)):
        x = splat(boxes, query[j])
        below = load(boxes, lows + j * DOUBLES) - x
        above = x - load(boxes, highs + j * DOUBLES)
        total = _with_gap(total, _larger(_larger(below, above), zero), manhattan)
    return total


@step
def _to_points(leaves: Array, at: int, query: Array, manhattan: bool) -> tuple[Vector, Vector]:
    """The distances to two vectors of a leaf's points, whose first coordinates are at `leaves.flat[at]`."""
    first = second = splat(leaves, 0)
    for j in range(len(query)):
        x = splat(leaves, query[j])
        first = _with_gap(first, load(leaves, at) - x, manhattan)
        second = _with_gap(second, load(leaves, at + DOUBLES) - x, manhattan)
        at += leaves.shape[2]
    return first, second


@kernel
def _search(tree: Tree, manhattan: bool, queries: Array, scratch: _Scratch, nearest: Nearest) -> int:
    """Visit children nearest first, until none can hold a nearer point."""
    order, leaves, boxes, level_starts = tree
    shortlist, path, gaps, distances = scratch
    _, p, leaf_size = leaves.shape
    k = nearest.distances.shape[1]
    root_level = len(level_starts) - 2
    infinity = splat(gaps, np.inf)
    measured = 0
    for q in range(len(queries)):
        query = queries[q]
        clear(shortlist)
        bound = infinity  # the kth distance so far
        level = root_level
        path[level] = 0
        remaining = _to_children(boxes, level_starts[level], query, manhattan)
        while True:
            if not lanes_below(remaining, bound):
                if level == root_level:
                    break
                level += 1
                remaining = load(gaps, level * DOUBLES)
                continue

            # Take the nearest child that is left.
            lane = lowest_bit(~lanes_below(splat(gaps, least(remaining)), remaining))
            remaining = add_where(1 << lane, remaining, infinity)
            child = item(path, level) * DOUBLES + lane
            if level:
                store(gaps, level * DOUBLES, remaining)
                level -= 1
                path[level] = child
                remaining = _to_children(boxes, item(level_starts, level) + child, query, manhattan)
                continue

            measured += leaf_size
            for start in range(0, leaf_size, 2 * DOUBLES):
                first, second = _to_points(leaves, child * p * leaf_size + start, query, manhattan)
                closer = lanes_below(first, bound) | lanes_below(second, bound) << DOUBLES
                if closer:
                    store(distances, 0, first)
                    store(distances, DOUBLES, second)
                    insert_marked(shortlist, closer, distances, child * leaf_size + start)
                    bound = splat(gaps, item(shortlist, NEAREST + k - 1))

        for m in range(k):
            distance = shortlist[DISTANCES, NEAREST + m]
            nearest.distances[q, m] = distance
            nearest.indices[q, m] = item(order, np.int64(shortlist[INDICES, NEAREST + m])) if distance < np.inf else 0
    return measured
