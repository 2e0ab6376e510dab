"""Grow a tree by exact splits, from columns that are sorted once."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList
from leastwise.methods.trees.exact.depth_first import STACK_SHAPE, START, STOP, grow_from, put_on_stack
from leastwise.methods.trees.exact.entries import keep_weighted, make_entries
from leastwise.methods.trees.exact.levels import RUNS_SHAPE
from leastwise.methods.trees.exact.monotone import Monotone
from leastwise.methods.trees.exact.prune import best_first, prune
from leastwise.methods.trees.exact.records import GrownNodes, SearchScratch, Settings, Training
from leastwise.methods.trees.exact.tree import N_FACTS, Tree
from leastwise.methods.weighted import TIE
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.sorting import sort_with_order

# Up to here one call of NumPy for all columns beats a call for each.
_MOST_CELLS_SORTED_TOGETHER = 20_000
# A node of fewer cells is not worth sharing among threads.
_LEAST_SHARED_CELLS = 100_000
# Even one thread grows a larger tree in pieces, so that it can be interrupted.
_MOST_CELLS_IN_ONE_CALL = 1_000_000
# Subtrees differ in cost, so each thread needs several if all are to finish together.
_SUBTREES_PER_THREAD = 8


@dataclass(frozen=True)
class SortedColumns:
    X: Array
    categorical: Array
    entries: Array  # (columns, rows)

    @classmethod
    def of(cls, X: Array, categorical: Array | None = None) -> "SortedColumns":
        X = for_kernel(X)
        if categorical is None:
            categorical = np.zeros(X.shape[1], np.bool_)
        return cls(X=X, categorical=categorical, entries=_sorted_entries(X))

    @property
    def n_columns(self) -> int:
        return len(self.entries)

    def take(self, columns: Array) -> "SortedColumns":
        X = self.X.take(columns, axis=1)
        return SortedColumns(X=X, categorical=self.categorical[columns], entries=self.entries[columns])


def _sorted_entries(X: Array) -> Array:
    entries = np.empty(X.T.shape, np.int64)

    def sort(column: int) -> None:
        values, order = sort_with_order(X[:, column])
        make_entries(values[None], order[None], entries[column : column + 1])

    if X.size <= _MOST_CELLS_SORTED_TOGETHER:
        values = for_kernel(np.sort(X.T, axis=1))
        order = for_kernel(np.argsort(X.T, axis=1), np.int64)
        make_entries(values, order, entries)
    else:
        threads.each(sort, range(X.shape[1]))
    return entries


@dataclass(frozen=True)
class Limits:
    """How a tree is grown, and how far."""

    depth: int | None = None
    leaf_size: int = 1
    split_size: int = 2
    leaf_share: float = 0.0  # the least share of the training weight in a leaf
    gain: float = 0.0  # the least fall in loss, per unit of the training weight
    columns: int | None = None  # how many are tried at each node
    random_cuts: bool = False
    cuts_among_rows: bool = False  # whether random cuts fall where the rows are, and not evenly over their range
    # Whether each side of a split goes on with the residuals of its own line in the split's column.
    # The nodes' values and losses are then those of the residuals.
    removes_trends: bool = False
    absolute: bool = False
    poisson: bool = False  # whether the loss is half the Poisson deviance
    leaves: int | None = None  # the most, of which the most gainful are kept
    alpha: float = 0.0  # of cost-complexity pruning
    directions: Array | None = None  # as in `Monotone`


def grow(
    columns: SortedColumns, y: Array, weights: Array, limits: Limits, seed: int = 0, consume: bool = False
) -> Tree:
    """Rows of zero weight are left out, and any other counts once toward the sizes in `limits`.

    With `consume` the sorted columns are rearranged in place, which saves a copy but spoils them.
    """
    y = for_kernel(y)
    weights = for_kernel(weights)
    entries = _working_entries(columns, y, weights, limits.absolute, consume)
    n_positions = entries.shape[1]
    data = Training(
        X=columns.X,
        categorical=columns.categorical,
        entries=entries,
        y=y.copy() if limits.removes_trends else y,
        weights=weights,
        residuals=np.empty(len(y)),
        spare=np.empty((2, n_positions), np.int64),
    )
    targets = TargetList.empty(len(y), n_positions) if limits.absolute else None
    counts = y if limits.poisson else None
    monotone = None if limits.directions is None else Monotone.unbounded(limits.directions, n_positions)
    tree = _grow_on_threads(data, _settings(data, limits, seed), targets, counts, monotone)
    if limits.leaves:
        tree = best_first(tree, limits.leaves)
    return prune(tree, limits.alpha)


def _working_entries(columns: SortedColumns, y: Array, weights: Array, absolute: bool, consume: bool) -> Array:
    """The entries of the rows with weight, in an array that the grower may rearrange."""
    entries = columns.entries
    if absolute:
        entries = np.vstack([entries, np.argsort(y)])
    n_weighted = np.count_nonzero(weights)
    if n_weighted < len(y):
        kept = np.empty((len(entries), n_weighted), np.int64)
        keep_weighted(entries, weights, kept)
        return kept
    if entries is columns.entries and not consume:
        return entries.copy()
    return entries


def _settings(data: Training, limits: Limits, seed: int) -> Settings:
    most_depth = len(data.y)
    if limits.depth is not None:
        most_depth = min(most_depth, limits.depth)
    if limits.leaves:
        most_depth = min(most_depth, limits.leaves - 1)
    return Settings(
        most_depth=int(most_depth),
        leaf_size=int(limits.leaf_size),
        split_size=int(max(limits.split_size, 2 * limits.leaf_size)),
        least_leaf_weight=float(limits.leaf_share * data.weights.sum() * (1 - TIE)) if limits.leaf_share else 0.0,
        least_gain=float(limits.gain * data.weights.sum()) if limits.gain else 0.0,
        tried_columns=int(limits.columns or data.X.shape[1]),
        random_cuts=bool(limits.random_cuts),
        cuts_among_rows=bool(limits.cuts_among_rows),
        removes_trends=bool(limits.removes_trends),
        weighted=bool(np.count_nonzero(data.weights != 1)),
        seed=int(seed),
    )


def _most_rows_in_one_call(n_rows: int, n_columns: int) -> int:
    """The size of the largest node whose whole subtree is grown without returning to Python."""
    if threads.count() == 1 and n_rows * n_columns <= _MOST_CELLS_IN_ONE_CALL:
        return n_rows
    return max(n_rows // (_SUBTREES_PER_THREAD * threads.count()), _LEAST_SHARED_CELLS // n_columns)


def _size(waiting: Array) -> int:
    return waiting[STOP] - waiting[START]


def _grow_on_threads(
    data: Training, settings: Settings, targets: TargetList | None, counts: Array | None, monotone: Monotone | None
) -> Tree:
    n_positions = data.entries.shape[1]
    n_columns = data.X.shape[1]
    nodes = GrownNodes(
        test=np.empty(2 * n_positions, np.int32),
        left=np.empty(2 * n_positions, np.int32),
        facts=np.empty((2 * n_positions, N_FACTS)),
    )
    goes_right = np.empty(len(data.y), np.uint8)
    most_rows = _most_rows_in_one_call(n_positions, n_columns)

    def advance(waiting: Array) -> Array:
        """Split a large node once, and return its children; finish a small one."""
        stack = np.empty(STACK_SHAPE, np.int64)
        stack[0] = waiting
        scratch = SearchScratch(column_order=np.empty(n_columns, np.int64), runs=np.empty(RUNS_SHAPE))
        once = _size(waiting) > most_rows
        height = grow_from(data, settings, targets, counts, monotone, nodes, goes_right, scratch, stack, once)
        return stack[:height]

    root = np.empty(STACK_SHAPE, np.int64)
    put_on_stack(root, slot=0, index=0, start=0, stop=n_positions, depth=0)
    frontier = [root[0]]
    while frontier:
        frontier.sort(key=_size, reverse=True)
        frontier = [child for children in threads.each(advance, frontier) for child in children]
    tree, _ = Tree.reachable(nodes.test, nodes.left, nodes.facts)
    return tree
