"""Cost-complexity pruning: the subtree with the least loss plus `alpha` for each leaf."""

import heapq

import numpy as np

from leastwise.methods.state import Path
from leastwise.methods.trees.exact.tree import WEIGHT, Tree
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step

_NONE = -1


def collapse_points(tree: Tree, gains: Array | None = None) -> Array:
    """For each node, the alpha from which its split is pruned, per unit of the training weight."""
    size = len(tree.test)
    alphas = (tree.gains() if gains is None else gains) / tree.facts[0, WEIGHT]
    _weakest_links(tree.test, tree.left, alphas, np.ones(size), np.full((size, 2), _NONE, np.int64))
    return alphas


def prune(tree: Tree, alpha: float) -> Tree:
    return tree.cut(collapse_points(tree) > alpha)[0] if alpha > 0 else tree


def pruning_path(tree: Tree, alphas: Array) -> Path:
    """Every level of pruning from one tree. `alphas` fall."""
    points = collapse_points(tree)
    return Path(alphas, lambda index: (tree.cut(points > alphas[index])[0] if alphas[index] else tree).forest())


def best_first(tree: Tree, most_leaves: int) -> Tree:
    """The tree that results from always making the most gainful split next."""
    gains, splits = tree.gains(), np.zeros(len(tree.test), bool)
    frontier = [(0.0, 0)] if tree.test[0] != LEAF else []
    for _ in range(most_leaves - 1):
        if not frontier:
            break
        node = heapq.heappop(frontier)[1]
        splits[node] = True
        for child in (tree.left[node], tree.left[node] + 1):
            if tree.test[child] != LEAF:
                heapq.heappush(frontier, (-float(np.float32(gains[child] / (gains.max() or 1))), child))
    return tree.cut(splits)[0]


@step
def _meld(first: int, second: int, alphas: Array, heap: Array) -> int:
    """Merge two skew heaps with the largest alpha on top."""
    top = last = _NONE
    while first != _NONE or second != _NONE:
        if first == _NONE or (second != _NONE and alphas[second] > alphas[first]):
            first, second = second, first
        if last == _NONE:
            top = first
        else:
            heap[last, 0] = first
        if second == _NONE:
            break
        last, first = first, heap[first, 1]
        heap[last, 1] = heap[last, 0]
    return top


@kernel
def _weakest_links(test: Array, left: Array, alphas: Array, splits: Array, heap: Array) -> None:
    """Turn gains into collapse points, in n log n.

    A split cannot go before those below it. So, from the leaves up, it absorbs the strongest groups
    beneath it for as long as they raise its gain per split, and the whole group goes together.
    """
    for node in range(len(test) - 1, -1, -1):
        if test[node] != LEAF:
            first, second = np.int64(left[node]), np.int64(left[node] + 1)
            top = _meld(first if test[first] else _NONE, second if test[second] else _NONE, alphas, heap)
            while top != _NONE and alphas[top] >= alphas[node]:
                total = alphas[node] * splits[node] + alphas[top] * splits[top]
                splits[node] += splits[top]
                alphas[node] = total / splits[node]
                top = _meld(heap[top, 0], heap[top, 1], alphas, heap)
            heap[node, 0] = top
    for node in range(len(test)):
        if test[node] != LEAF:
            for child in range(left[node], left[node] + 2):
                alphas[child] = min(alphas[child], alphas[node])
