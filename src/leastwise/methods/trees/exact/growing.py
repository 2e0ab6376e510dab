"""Grow a tree by exact splits, from columns that are sorted once."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList
from leastwise.methods.trees.exact.columns import ROW, TreeColumns, keep_rows
from leastwise.methods.trees.exact.depth_first import STACK_SHAPE, START, STOP, grow_from
from leastwise.methods.trees.exact.levels import RUNS_SHAPE
from leastwise.methods.trees.exact.monotone import Monotone
from leastwise.methods.trees.exact.prune import best_first, prune
from leastwise.methods.trees.exact.records import SearchScratch, Settings, Training
from leastwise.methods.trees.exact.tree import Tree
from leastwise.methods.trees.exact.unsorted_search import WORKSHEET_ROWS
from leastwise.methods.weighted import TIE
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel, round_up
from leastwise.runtime.simd import LINE_DOUBLES

# Up to here, a pass over a node for each of its rows is quicker than keeping and scanning sorted columns.
_MOST_UNSORTED_ROWS = 12
# A node of fewer cells is not worth sharing among threads.
_LEAST_SHARED_CELLS = 100_000
# Even one thread grows a larger tree in pieces, so that it can be interrupted.
_MOST_CELLS_IN_ONE_CALL = 1_000_000
# Subtrees differ in cost, so each thread needs several if all are to finish together.
_SUBTREES_PER_THREAD = 8


class Limits(NamedTuple):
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


def prepared(columns: TreeColumns, limits: Limits) -> TreeColumns:
    """Sorted, if trees within these limits need it. Otherwise each would sort them for itself."""
    is_all_unsorted = limits.random_cuts and _is_plain_squared_error(limits) and not columns.categorical.any()
    return columns if is_all_unsorted else columns.sorted()


def grow(columns: TreeColumns, y: Array, weights: Array, limits: Limits, seed: int = 0) -> Tree:
    """Rows of zero weight are left out, and any other counts once toward the sizes in `limits`."""
    tree, _ = Tree.reachable(list(_grow_nodes(columns, for_kernel(y), for_kernel(weights), limits, seed)))
    if limits.leaves:
        tree = best_first(tree, limits.leaves)
    return prune(tree, limits.alpha)


def _is_plain_squared_error(limits: Limits) -> bool:
    """Only then can columns of numbers be searched unsorted."""
    return not (limits.absolute or limits.poisson) and limits.directions is None


def _unsorted_limits(columns: TreeColumns, limits: Limits) -> Array:
    """As in `Training`."""
    by_column = np.zeros(round_up(columns.n_columns, LINE_DOUBLES))
    if _is_plain_squared_error(limits):
        own = by_column[: columns.n_columns]
        if limits.random_cuts:
            own.fill(columns.n_rows)
        else:
            own.fill(_MOST_UNSORTED_ROWS)
            own[columns.has_few_values] = columns.n_rows
        own[columns.categorical] = 0
    return by_column


def _grow_nodes(given: TreeColumns, y: Array, weights: Array, limits: Limits, seed: int) -> Tree:
    """A tree with holes, as `grow_from` leaves it."""
    columns = prepared(given, limits)
    unsorted_limits = _unsorted_limits(columns, limits)
    entries = _working_entries(columns, y, weights, unsorted_limits, limits.absolute, is_shared=columns is given)
    n_positions = entries.shape[1]
    data = Training(
        X=columns.X,
        sources=columns.sources,
        categorical=columns.categorical,
        has_ties=columns.has_ties,
        unsorted_limits=unsorted_limits,
        entries=entries,
        y=y.copy() if limits.removes_trends else y,
        weights=weights,
        residuals=np.empty(len(y)),
        goes_right=np.empty(len(y), np.uint8),
        spare=np.empty((2, n_positions), ROW),
    )
    targets = TargetList.empty(len(y), n_positions) if limits.absolute else None
    counts = y if limits.poisson else None
    monotone = None if limits.directions is None else Monotone.unbounded(limits.directions, n_positions)
    return _grow_on_threads(data, _settings(data, limits, seed), targets, counts, monotone)


def _working_entries(
    columns: TreeColumns, y: Array, weights: Array, unsorted_limits: Array, absolute: bool, is_shared: bool
) -> Array:
    """The entries of the rows with weight, in an array that the grower may rearrange."""
    has_weight = weights != 0
    n_weighted = np.count_nonzero(has_weight)
    is_read = unsorted_limits[: columns.n_columns] < n_weighted
    if not np.count_nonzero(is_read):
        return np.flatnonzero(has_weight).astype(ROW)[None]

    entries = columns.entries
    if absolute:
        entries = np.vstack([entries, np.argsort(y).astype(ROW)])
        is_read = np.append(is_read, True)
    if n_weighted == len(y):
        return entries.copy() if is_shared and not absolute else entries
    is_read[-1] = True  # the home column
    kept = np.empty((len(entries), n_weighted), ROW)
    keep_rows(entries, is_read, has_weight, kept)
    return kept


def _settings(data: Training, limits: Limits, seed: int) -> Settings:
    n_columns = data.X.shape[1]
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
        tried_columns=int(limits.columns or n_columns),
        most_unsorted_rows=int(data.unsorted_limits[:n_columns].min()),
        random_cuts=bool(limits.random_cuts),
        cuts_among_rows=bool(limits.cuts_among_rows),
        removes_trends=bool(limits.removes_trends),
        weighted=bool(np.count_nonzero(data.weights != 1)),
        seed=int(seed),
    )


def _most_rows_in_one_call(n_rows: int, n_columns: int) -> int:
    """The size of the largest node whose whole subtree is grown without returning to Python."""
    n_threads = threads.available()
    if n_threads == 1 and n_rows * n_columns <= _MOST_CELLS_IN_ONE_CALL:
        return n_rows
    return max(n_rows // (_SUBTREES_PER_THREAD * n_threads), _LEAST_SHARED_CELLS // n_columns)


def _size(waiting: Array) -> int:
    return waiting.item(STOP) - waiting.item(START)


def _grow_on_threads(
    data: Training, settings: Settings, targets: TargetList | None, counts: Array | None, monotone: Monotone | None
) -> Tree:
    n_positions = data.entries.shape[1]
    n_columns = data.X.shape[1]
    nodes = Tree.empty(2 * n_positions)
    most_rows = _most_rows_in_one_call(n_positions, n_columns)

    def advance(waiting: Array) -> Array:
        """Split a large node once, and return its children; finish a small one."""
        stack = np.empty(STACK_SHAPE, np.int64)
        stack[0] = waiting
        scratch = SearchScratch(
            column_order=np.empty(n_columns, np.int64),
            runs=np.empty(RUNS_SHAPE),
            worksheet=np.empty((WORKSHEET_ROWS, len(data.unsorted_limits))),
        )
        once = _size(waiting) > most_rows
        height = grow_from(data, settings, targets, counts, monotone, nodes, scratch, stack, once)
        return stack[:height]

    root = np.zeros(STACK_SHAPE[1], np.int64)
    root[STOP] = n_positions
    frontier = [root]
    while frontier:
        frontier.sort(key=_size, reverse=True)
        frontier = [child for children in threads.each(advance, frontier) for child in children]
    return nodes
