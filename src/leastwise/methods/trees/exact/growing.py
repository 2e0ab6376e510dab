"""Grow a tree by exact splits, from columns that are sorted once."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.trees.exact.depth_first import grow_from
from leastwise.methods.trees.exact.entries import keep_weighted, rank
from leastwise.methods.trees.exact.splitting import Settings
from leastwise.methods.trees.exact.tree import Tree
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.sorting import sort_with_order

_SHARED_CELLS = 100_000


@dataclass(frozen=True)
class SortedColumns:
    X: Array
    categorical: Array
    entries: Array

    @classmethod
    def of(cls, X: Array, categorical: Array | None = None) -> "SortedColumns":
        X = for_kernel(X)
        entries = np.empty(X.shape[::-1], np.int64)
        if X.size <= 20_000:
            order = np.argsort(X.T, axis=1)
            rank(for_kernel(np.sort(X.T, axis=1)), for_kernel(order, np.int64), entries)
        else:

            def sort(j: int) -> None:
                values, order = sort_with_order(X[:, j])
                rank(values[None], order[None], entries[j : j + 1])

            threads.each(sort, range(X.shape[1]))
        return cls(X, np.zeros(X.shape[1], np.bool_) if categorical is None else categorical, entries)


@dataclass(frozen=True)
class Limits:
    depth: int | None = None
    leaf_size: int = 1
    split_size: int = 2
    gain: float = 0.0  # the least fall in loss, per unit of the training weight
    columns: int | None = None  # how many are tried at each node
    random_cuts: bool = False
    absolute: bool = False


def grow(
    columns: SortedColumns,
    y: Array,
    weights: Array,
    limits: Limits,
    seed: int = 0,
    consume: bool = False,
) -> Tree:
    """Rows of zero weight are left out, and any other counts once toward the sizes in `limits`.

    With `consume` the sorted columns are rearranged in place, which saves a copy but spoils them.
    """
    y, weights, p = for_kernel(y), for_kernel(weights), len(columns.entries)
    entries = np.vstack([columns.entries, np.argsort(y)]) if limits.absolute else columns.entries
    n = np.count_nonzero(weights)
    if n < len(y):
        everything, entries = entries, np.empty((len(entries), n), np.int64)
        keep_weighted(everything, weights, entries)
    elif not (consume or limits.absolute):
        entries = entries.copy()

    # A split at position m of the rows owns nodes 2m - 1 and 2m, so threads never compete for one.
    nodes = np.empty(2 * n, np.int32), np.empty(2 * n, np.int32), np.empty((2 * n, 4))
    data = columns.X, columns.categorical, entries, y, weights
    shared = np.empty(len(y)), np.empty(len(y), np.uint8), np.empty((3, n), np.int64)
    ladder = (np.empty(len(y), np.uint32), np.empty((n, 2), np.int32), np.empty((n, 3))) if limits.absolute else None
    settings = Settings(
        most_depth=int(n if limits.depth is None else limits.depth),
        leaf_size=int(limits.leaf_size),
        split_size=int(limits.split_size),
        least_gain=float(limits.gain * weights.sum()) if limits.gain else 0.0,
        tried_columns=int(limits.columns or p),
        random_cuts=bool(limits.random_cuts),
        weighted=bool((weights != 1).any()),
        seed=int(seed),
    )
    finish_size = (
        max(n // (8 * threads.count()), _SHARED_CELLS // p) if n * p > 10 * _SHARED_CELLS or threads.count() > 1 else n
    )

    def advance(task: Array) -> Array:
        """Split a large node once, and return its children; finish a small one."""
        stack = np.empty((64, 4), np.int64)
        stack[0] = task
        scratch = np.empty(p, np.int64), np.empty((64, 3))
        return stack[
            : grow_from(data, settings, nodes, shared, ladder, scratch, stack, task[2] - task[1] > finish_size)
        ]

    tasks = [np.array([0, 0, n, 0])]  # node, first row, last row, depth
    while tasks:
        tasks.sort(key=lambda task: task[1] - task[2])
        tasks = [child for children in threads.each(advance, tasks) for child in children]
    return Tree.reachable(*nodes)[0]
