"""Cost-complexity pruning: the subtree with the least loss plus `alpha` for each leaf."""

import heapq

import numpy as np

from leastwise.methods.state import Path
from leastwise.methods.trees.exact.tree import Tree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step

# The heaps are made of the tree's own nodes. Each has a row, which holds its two children in the heap.
_FIRST = 0
_SECOND = 1
_NONE = -1


def collapse_points(tree: Tree, gains: Array | None = None) -> Array:
    """For each node, the alpha from which its split is pruned, per unit of the training weight."""
    if gains is None:
        gains = tree.gains()
    alphas = gains / tree.weight[0]
    group_sizes = np.ones(tree.n_nodes)
    heap = np.full((tree.n_nodes, 2), _NONE, np.int64)
    _weakest_links(tree.test, tree.left, alphas, group_sizes, heap)
    return alphas


def prune(tree: Tree, alpha: float) -> Tree:
    return tree.cut(collapse_points(tree) > alpha) if alpha > 0 else tree


def pruning_path(tree: Tree, alphas: Array) -> Path:
    """Every level of pruning from one tree."""
    points = collapse_points(tree)

    def pruned(index: int) -> Forest:
        if alphas[index] == 0:  # even a split that gains nothing stays
            return tree.forest()
        return tree.cut(points > alphas[index]).forest()

    return Path(settings=alphas, state=pruned)


def best_first(tree: Tree, most_leaves: int) -> Tree:
    """The tree that results from always making the most gainful split next."""
    gains = tree.gains()
    # In single precision, gains that differ only by rounding tie, and the earlier node goes first.
    priority = (gains / (gains.max() or 1)).astype(np.float32)
    splits = np.zeros(tree.n_nodes, bool)
    frontier = [(0.0, 0)] if tree.test[0] != LEAF else []
    for _ in range(most_leaves - 1):
        if not frontier:
            break
        _, node = heapq.heappop(frontier)
        splits[node] = True
        for child in (tree.left[node], tree.left[node] + 1):
            if tree.test[child] != LEAF:
                heapq.heappush(frontier, (-float(priority[child]), child))
    return tree.cut(splits)


@step
def _meld(first: int, second: int, alphas: Array, heap: Array) -> int:
    """Merge two skew heaps with the largest alpha on top, and return the top."""
    top = _NONE
    last = _NONE
    while first != _NONE or second != _NONE:
        if first == _NONE or (second != _NONE and alphas[second] > alphas[first]):
            first, second = second, first
        if last == _NONE:
            top = first
        else:
            heap[last, _FIRST] = first
        if second == _NONE:
            break
        last = first
        first = heap[last, _SECOND]
        heap[last, _SECOND] = heap[last, _FIRST]
    return top


@kernel
def _weakest_links(test: Array, left: Array, alphas: Array, group_sizes: Array, heap: Array) -> None:
    """Turn gains into collapse points, in n log n.

    A split cannot go before those below it. So, from the leaves up, it absorbs the strongest groups
    beneath it for as long as they raise its gain per split, and the whole group goes together.
    """
    for node in range(len(test) - 1, -1, -1):
        if test[node] == LEAF:
            continue
        child = np.int64(left[node])
        left_heap = child if test[child] != LEAF else _NONE
        right_heap = child + 1 if test[child + 1] != LEAF else _NONE
        top = _meld(left_heap, right_heap, alphas, heap)
        while top != _NONE and alphas[top] >= alphas[node]:
            gain = alphas[node] * group_sizes[node] + alphas[top] * group_sizes[top]
            group_sizes[node] += group_sizes[top]
            alphas[node] = gain / group_sizes[node]
            top = _meld(heap[top, _FIRST], heap[top, _SECOND], alphas, heap)
        heap[node, _FIRST] = top

    # Nor can a split outlast its parent.
    for node in range(len(test)):
        if test[node] != LEAF:
            for below in range(left[node], left[node] + 2):
                alphas[below] = min(alphas[below], alphas[node])
