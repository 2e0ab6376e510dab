"""Exact nearest neighbours, with every tie for the last place included."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.neighbours.kd_order import kd_order
from leastwise.methods.neighbours.minkowski import scan
from leastwise.methods.neighbours.screen import SPARE_CANDIDATES, Screen
from leastwise.methods.neighbours.tree import Nearest, Tree
from leastwise.methods.weighted import TIE
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, count_blocks, for_kernel

# The tree wins with few columns and the screen with many. In between, some of the queries probe the tree.
_FEW_COLUMNS = 8
_MANY_COLUMNS = 200
_PROBES = 16
# Per point, the tree costs about this many times what the single-precision screen does.
_TREE_COST = 10
# The screen must be built, and is quick only while most points stay off its shortlists.
_LEAST_SCREENED_QUERIES = 4 * _PROBES
_LEAST_POINTS_PER_CANDIDATE = 8
_LEAST_POINTS_PER_NEIGHBOUR = 50

# Queries that are near each other need the same leaves. Taking them together pays once the points outgrow the cache.
_LEAST_ORDERED_QUERIES = 512
_CACHE_BYTES = 2**19
_QUERY_CELL = 64

# Tasks are many enough to share out, long enough to be worth a call, and small enough to keep their results cached.
_TASKS = 16
_FEW_CELLS = 2**17
_LEAST_CHEAP_QUERIES = 256  # against points of few cells
_LEAST_DEAR_QUERIES = 32
_MOST_QUERIES = 2048
_MOST_RESULTS = 2**17
_LEAST_QUERIES = 16

# A query whose ties run to the end of its list is asked again for a longer one.
_WIDENING = 4
_MOST_WIDENED_RESULTS = 2**19

Use: TypeAlias = Callable[[Array, Array, Array], None]
_Search: TypeAlias = Callable[[Array, int], Nearest]


class Index:
    def __init__(self, points: Array, manhattan: bool = False, other_power: float | None = None) -> None:
        """Distance is Euclidean or Manhattan, unless it is Minkowski's with some `other_power`."""
        self.points = for_kernel(points)
        self.manhattan = manhattan
        self.other_power = other_power

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.points)

    @cached_property
    def _screen(self) -> Screen:
        return Screen.of(self.points)

    def visit(self, queries: Array, k: int, use: Use, with_ties: bool = True) -> None:
        """Call `use(rows, distances, indices)` on threads, until it has seen every query once.

        Distances rise along each row, and run past the kth and all that tie with it, if there are more points.
        If not `with_ties`, they stop at the kth.
        """
        queries = for_kernel(queries)
        order = None
        # Whichever is needed is built here, once, rather than by each thread.
        if self.other_power is not None:
            search = self._scan
        elif self._screen_pays(queries, k):
            _ = self._screen
            search = self._search_screen
        else:
            search = self._search_tree
            if len(queries) >= _LEAST_ORDERED_QUERIES and self.points.nbytes > _CACHE_BYTES:
                # Side by side, since the first cuts of each are too few to share out.
                _, order = threads.both(lambda: self._tree, lambda: kd_order(queries, _QUERY_CELL))
            _ = self._tree

        def answer(task: slice) -> None:
            rows = np.arange(task.start, task.stop, dtype=np.uint32) if order is None else order[task]
            own = queries[task] if order is None else queries.take(rows, axis=0)
            self._answer(search, own, rows, k, k + with_ties, use)

        threads.each(answer, blocks(len(queries), self._queries_per_task(len(queries), k)))

    def _answer(self, search: _Search, queries: Array, rows: Array, k: int, length: int, use: Use) -> None:
        """Ask for lists of `length` neighbours, and again for longer ones where they end in a tie with the kth.

        `rows` are the numbers by which `use` knows these queries.
        """
        n_points = len(self.points)
        distances, indices = search(queries, min(length, n_points))
        farthest = distances[:, -1]
        # On a few rows, counting is several times quicker than `all` or `any`.
        if np.count_nonzero(np.isfinite(farthest)) < len(rows):
            raise InputError("The values are too large to measure distances between rows.")
        if not self.manhattan and self.other_power is None:
            np.sqrt(distances, out=distances)

        ends_in_tie = farthest <= distances[:, k - 1] * (1 + TIE)
        if length == k or length >= n_points or not np.count_nonzero(ends_in_tie):
            use(rows, distances, indices)
            return
        use(rows[~ends_in_tie], distances[~ends_in_tie], indices[~ends_in_tie])
        again = np.flatnonzero(ends_in_tie)
        longer = min(_WIDENING * length, n_points)
        for part in blocks(len(again), max(_MOST_WIDENED_RESULTS // longer, 1)):
            self._answer(search, queries[again[part]], rows[again[part]], k, longer, use)

    def _queries_per_task(self, n_queries: int, k: int) -> int:
        worth_a_call = _LEAST_CHEAP_QUERIES
        if self.points.size >= _FEW_CELLS:  # then fewer will do, if a thread would otherwise have none
            worth_a_call = min(max(count_blocks(n_queries, threads.available()), _LEAST_DEAR_QUERIES), worth_a_call)
        wanted = max(n_queries // _TASKS, worth_a_call)
        cached = max(_MOST_RESULTS // k, _LEAST_QUERIES)
        return int(min(wanted, cached, _MOST_QUERIES))

    def _screen_pays(self, queries: Array, k: int) -> bool:
        """A tree helps only while it can rule most points out, which a few queries will show."""
        n_points, n_columns = self.points.shape
        if self.manhattan or n_columns <= _FEW_COLUMNS or len(queries) < _LEAST_SCREENED_QUERIES:
            return False
        if n_points < _LEAST_POINTS_PER_CANDIDATE * (k + SPARE_CANDIDATES):
            return False
        if n_columns > _MANY_COLUMNS:
            return True
        if n_points <= _LEAST_POINTS_PER_NEIGHBOUR * k:
            return False
        # A sample that misleads costs only time, as both searches are exact.
        probes = for_kernel(queries[:: len(queries) // _PROBES][:_PROBES])
        measured = self._tree.search(probes, self.manhattan, Nearest.empty(_PROBES, k + 1))
        return measured * _TREE_COST > n_points * _PROBES

    def _scan(self, queries: Array, k: int) -> Nearest:
        nearest = Nearest.empty(len(queries), k)
        scan(self.points, self.other_power, queries, nearest)
        return nearest

    def _search_tree(self, queries: Array, k: int) -> Nearest:
        nearest = Nearest.empty(len(queries), k)
        self._tree.search(queries, self.manhattan, nearest)
        return nearest

    def _search_screen(self, queries: Array, k: int) -> Nearest:
        """The tree answers wherever rounding leaves doubt."""
        if k + SPARE_CANDIDATES > len(self.points):
            return self._search_tree(queries, k)
        nearest = Nearest.empty(len(queries), k)
        doubtful = self._screen.search(queries, nearest)
        if doubtful.any():
            checked = self._search_tree(queries[doubtful], k)
            nearest.distances[doubtful] = checked.distances
            nearest.indices[doubtful] = checked.indices
        return nearest
