"""The predictor for few rows or very many columns, where a tile would cost more to fill than it saves.

Values are read where they lie. Many trees are walked at once, so that even a lone row seldom waits for memory.
"""

import numpy as np

from leastwise.methods.trees.descend import as_compared, goes_right
from leastwise.methods.trees.nodes import LEAF, N_KINDS, Nodes
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

_WALKERS = 256  # enough to hide the wait for a node, and few enough that their nodes stay in the cache
_N_FIELDS = 4
_ROOT, _NODE, _ROW_START, _MOVING = range(_N_FIELDS)


def walk_abreast(nodes: Nodes, X: Array, first_row: int, stops: Array, sums: Array) -> None:
    """`X` is the rows from `first_row` on. `sums` gets the sum of the first trees, for each of the rising `stops`."""
    _walk(nodes, X, first_row, stops, np.empty((_N_FIELDS, _WALKERS), np.int64), sums)


@kernel
def _walk(nodes: Nodes, X: Array, first_row: int, stops: Array, walkers: Array, sums: Array) -> None:
    """A walker is one row in one tree. Rows go together only if the trees are too few to use every walker."""
    n_trees = len(nodes.starts) - 1
    group_rows = max(_WALKERS // max(n_trees, 1), 1)
    for start in range(0, len(X), group_rows):
        rows = X[start : start + group_rows]
        tree = 0
        for stage in range(len(stops)):
            totals = sums[stage, first_row + start :]
            for row in range(len(rows)):
                totals[row] = sums[stage - 1, first_row + start + row] if stage else 0.0
            while tree < stops[stage]:
                roots = nodes.starts[tree : min(tree + _WALKERS, stops[stage])]
                _descend(nodes, roots, rows, walkers)
                for row in range(len(rows)):
                    total = totals[row]
                    for leaf in walkers[_NODE, row * len(roots) : (row + 1) * len(roots)]:
                        total += item(nodes.number, leaf)
                    totals[row] = total
                tree += len(roots)


@step
def _descend(nodes: Nodes, roots: Array, X: Array, walkers: Array) -> None:
    """Take each row from each root to a leaf, one level at a time."""
    root_of, node_of, row_start_of, moving = walkers[_ROOT], walkers[_NODE], walkers[_ROW_START], walkers[_MOVING]
    walker = n_moving = np.uint64(0)
    for row in range(len(X)):
        for root in roots:
            root_of[walker] = node_of[walker] = root
            row_start_of[walker] = row * X.shape[1]
            moving[n_moving] = walker
            n_moving += np.uint64(item(nodes.test, root) != LEAF)
            walker += np.uint64(1)

    while n_moving:
        n_kept = np.uint64(0)
        for i in range(n_moving):
            walker = np.uint64(moving[i])
            node = node_of[walker]
            test = item(nodes.test, node)
            column, kind = divmod(np.uint32(test - 1), np.uint32(N_KINDS))
            value = as_compared(item(X, row_start_of[walker] + column), kind)
            child = root_of[walker] + item(nodes.left, node) + goes_right(test, item(nodes.number, node), value)
            node_of[walker] = child
            moving[n_kept] = walker
            n_kept += np.uint64(item(nodes.test, child) != LEAF)
        n_moving = n_kept
