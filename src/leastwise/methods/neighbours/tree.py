"""A search down a wide tree of boxes. A node has a child for each lane of a vector, so all are measured at once."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.neighbours.shortlist import DISTANCES, INDICES, NEAREST, clear, insert, shortlist_shape
from leastwise.runtime.arrays import Array, aligned_zeros, count_blocks
from leastwise.runtime.instructions import lowest_bit
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import (
    DOUBLES,
    Vector,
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
    gaps: Array  # (level, child): the distance to each child not yet visited. A last row is for a leaf's points.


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
        _fill(points, tree)
        return tree

    def search(self, queries: Array, manhattan: bool, nearest: Nearest) -> int:
        """Fill in `nearest`, and return how many distances to points that took."""
        depth = len(self.level_starts)
        scratch = _Scratch(
            shortlist=aligned_zeros(shortlist_shape(nearest.distances.shape[1])),
            path=np.empty(depth, np.int64),
            gaps=np.empty((depth, DOUBLES)),
        )
        return _search(self, manhattan, queries, scratch, nearest)


@kernel
def _fill(points: Array, tree: Tree) -> None:
    order, leaves, boxes, level_starts = tree
    n_leaves, n_columns, leaf_size = leaves.shape
    for leaf in range(n_leaves):
        count = min(leaf_size, len(order) - leaf * leaf_size)
        parent = leaf // DOUBLES
        lane = leaf % DOUBLES
        for j in range(n_columns):
            low = np.inf
            high = -np.inf
            for k in range(count):
                value = points[order[leaf * leaf_size + k], j]
                leaves[leaf, j, k] = value
                low = min(low, value)
                high = max(high, value)
            for k in range(count, leaf_size):
                leaves[leaf, j, k] = np.inf
            boxes[parent, _LOW, j, lane] = low
            boxes[parent, _HIGH, j, lane] = high

    # A node's box, which its parent holds, is the one around its children's.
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
def _larger(a: Vector, b: Vector) -> Vector:
    return where_below(a, b, b, a)


@kernel
def _search(tree: Tree, manhattan: bool, queries: Array, scratch: _Scratch, nearest: Nearest) -> int:
    """Visit children nearest first, until none can hold a nearer point."""
    order, leaves, boxes, level_starts = tree
    shortlist, path, gaps = scratch
    _, p, leaf_size = leaves.shape
    k = nearest.distances.shape[1]
    root_level = len(level_starts) - 2
    leaf_gaps = (root_level + 1) * DOUBLES
    zero = splat(shortlist, 0)
    measured = 0
    for q in range(len(queries)):
        clear(shortlist)
        bound = np.inf  # the kth distance so far
        level = root_level
        path[level] = 0
        is_new_node = True
        while level <= root_level:
            if is_new_node:  # measure the distance to each child's box
                lows = (level_starts[level] + path[level]) * 2 * p * DOUBLES
                highs = lows + p * DOUBLES
                total = zero
                for j in range(p):
                    x = splat(shortlist, item(queries, q * p + j))
                    below = load(boxes, lows + j * DOUBLES) - x
                    above = x - load(boxes, highs + j * DOUBLES)
                    gap = _larger(_larger(below, above), zero)
                    total = total + gap if manhattan else multiply_add(gap, gap, total)
                store(gaps, level * DOUBLES, total)
                is_new_node = False

            # Go down to the nearest child that is left, or up if even that is too far.
            remaining = load(gaps, level * DOUBLES)
            least_gap = least(remaining)
            if not least_gap < bound:
                level += 1
                continue
            lane = lowest_bit(~lanes_below(splat(shortlist, least_gap), remaining))
            gaps[level, lane] = np.inf
            child = path[level] * DOUBLES + lane
            if level:
                level -= 1
                path[level] = child
                is_new_node = True
                continue

            # The child is a leaf: measure its points, a vector at a time.
            measured += leaf_size
            for start in range(0, leaf_size, DOUBLES):
                total = zero
                for j in range(p):
                    x = splat(shortlist, item(queries, q * p + j))
                    gap = load(leaves, (child * p + j) * leaf_size + start) - x
                    total = total + _larger(gap, zero - gap) if manhattan else multiply_add(gap, gap, total)
                closer = lanes_below(total, splat(shortlist, bound))
                if closer:
                    store(gaps, leaf_gaps, total)
                    while closer:
                        lane = lowest_bit(closer)
                        closer &= closer - 1
                        insert(shortlist, item(gaps, leaf_gaps + lane), child * leaf_size + start + lane)
                    bound = item(shortlist, NEAREST + k - 1)

        for m in range(k):
            distance = shortlist[DISTANCES, NEAREST + m]
            nearest.distances[q, m] = distance
            nearest.indices[q, m] = order[np.int64(shortlist[INDICES, NEAREST + m])] if distance < np.inf else 0
    return measured
