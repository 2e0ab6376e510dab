"""The one tree format, and its predictor. A tree is a forest of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.methods.state import State, indexes_into, require
from leastwise.methods.trees.abreast import walk_abreast
from leastwise.methods.trees.descend import Query, Walkers, walk
from leastwise.methods.trees.moves import MOST_NODES, Moves, Readings, as_moves
from leastwise.methods.trees.nodes import LEAF, N_KINDS, Nodes, column_of, count_tests
from leastwise.methods.trees.sweep import TILE_ROWS, Tile, sweep
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, aligned_zeros, blocks, for_kernel

# With fewer rows, too few go down a tree together to hide the wait for its nodes.
_LEAST_TILED_ROWS = 16
# Filling this many cells of a tile costs what the tile saves at one split.
_CELLS_PER_SPLIT_MET = 8
# A sweep puts a whole tile to every test, however few rows that holds, and its moves must first be written.
_LEAST_SWEPT_ROWS = 32
_LEAST_SWEPT_DESCENTS = 4096
# A walk's tile should stay in the second-level cache.
_TILE_BYTES = 2**18
_LEAST_TILE_ROWS = 8
_MOST_TILE_ROWS = 512
# One cache line more in each row of a tile keeps the rows from competing for the same sets of the cache.
_TILE_PADDING = 8
# A thread's task is kept short, so that the work is shared evenly and can be interrupted.
_MOST_TASK_ROWS = 2**14
_MOST_TASK_DESCENTS = 2**20

_NO_ENDS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Forest(State):
    """`base` plus `scale` times the sum of the trees. Nodes of all trees lie end to end, parents first.

    A row goes right if its value exceeds the node's `number`. For a LEVELS test that number is a set
    of 64 bits, and a row goes right if bit 1 + its code is set; bit 0 is for a missing or unseen level.
    A leaf's number is its value.
    """

    starts: Ints  # each tree's root, then the number of nodes
    test: Ints
    number: Floats
    left: Ints  # counted from the tree's root. The right child follows the left, and a leaf is its own child.
    base: float = 0.0
    scale: float = 1.0

    @classmethod
    def join(cls, forests: Sequence["Forest"], base: float, scale: float) -> "Forest":
        """All the trees of `forests`, whose own bases and scales are ignored."""
        sizes = np.concatenate([[0], *(forest._tree_sizes for forest in forests)])
        return cls(
            starts=sizes.cumsum(dtype=np.int32),
            test=np.concatenate([forest.test for forest in forests]),
            number=np.concatenate([forest.number for forest in forests]),
            left=np.concatenate([forest.left for forest in forests]),
            base=base,
            scale=scale,
        )

    @classmethod
    def mean_of(cls, trees: Sequence["Forest"]) -> "Forest":
        return cls.join(trees, base=0.0, scale=1 / len(trees))

    @classmethod
    def average(cls, forests: Sequence["Forest"]) -> "Forest":
        """One forest that predicts the mean of these, each with its own base and scale."""
        joined = cls.join(forests, base=float(np.mean([forest.base for forest in forests])), scale=1 / len(forests))
        scales = np.repeat([forest.scale for forest in forests], [len(forest.test) for forest in forests])
        np.multiply(joined.number, scales, out=joined.number, where=joined.test == LEAF)
        return joined

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def _tree_sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def first(self, count: int) -> "Forest":
        """The first trees, with the base and scale of the whole."""
        end = self.starts[count]
        starts = self.starts[: count + 1]
        return replace(self, starts=starts, test=self.test[:end], number=self.number[:end], left=self.left[:end])

    def tree(self, index: int) -> "Forest":
        """One tree as it was grown, without base or scale."""
        nodes = slice(self.starts[index], self.starts[index + 1])
        starts = self.starts[index : index + 2] - nodes.start
        return Forest(starts=starts, test=self.test[nodes], number=self.number[nodes], left=self.left[nodes])

    def thresholds(self, column: int) -> Array:
        """Of the splits on a column of numbers."""
        return self.number[(self.test != LEAF) & (column_of(self.test) == column)]

    def predict(self, X: Array) -> Array:
        return self.staged(X, np.array([len(self)]))[0]

    def staged(self, X: Array, stops: Array) -> Array:
        """The prediction of the first `stop` trees, for each of the rising `stops`."""
        X = for_kernel(X)
        stops = np.asarray(stops, np.int64)
        has_many_rows = len(X) >= _LEAST_SWEPT_ROWS and len(X) * len(self) >= _LEAST_SWEPT_DESCENTS
        if not self._tile_pays(X):
            predicted = self._walk_abreast(X, stops)
        elif has_many_rows and self._has_small_trees:
            predicted = self._sweep(X, stops)
        else:
            predicted = self._walk(X, stops, _NO_ENDS)
        if self.scale != 1:
            predicted *= self.scale
        predicted += self.base
        return predicted

    def leaves(self, X: Array) -> Array:
        """The node at which each row ends in the last tree."""
        X = for_kernel(X)
        ends = np.empty(len(X), np.int64)
        self._walk(X, np.array([len(self)], np.int64), ends)
        return ends

    def _tile_pays(self, X: Array) -> bool:
        """A tile takes every column that any split reads, while a row meets only a few splits of each tree."""
        n_splits = len(self.test) // 2
        splits_met = len(self) * math.log2(1 + n_splits / max(len(self), 1))
        return len(X) >= _LEAST_TILED_ROWS and min(X.shape[1], n_splits) <= _CELLS_PER_SPLIT_MET * splits_met

    def _query(self, X: Array, stops: Array) -> Query:
        used = np.zeros(count_tests(X.shape[1]), np.bool_)
        if X.size > len(self.test):
            used[self.test] = True
        else:  # for so few rows it is quicker to fill the whole tile than to look through the nodes
            used.fill(True)
        return Query(
            starts=self.starts,
            test=self.test,
            number=self.number,
            left=self.left,
            used=used,
            stops=stops,
            sums=np.empty((len(stops), len(X))),
        )

    def _tasks(self, n_rows: int, tile_rows: int) -> list[slice]:
        """Blocks of rows, each a whole number of tiles."""
        most_rows = min(_MOST_TASK_ROWS, _MOST_TASK_DESCENTS // max(len(self), 1))
        n_tiles = max(most_rows // tile_rows, 1)
        return blocks(n_rows, n_tiles * tile_rows)

    def _walk(self, X: Array, stops: Array, ends: Array) -> Array:
        query = self._query(X, stops)
        row_bytes = N_KINDS * X.shape[1] * X.itemsize
        tile_rows = max(_TILE_BYTES // row_bytes, _LEAST_TILE_ROWS)
        tile_rows = min(tile_rows, _MOST_TILE_ROWS, max(len(X), 1))

        def run(rows: slice) -> None:
            walkers = Walkers(
                node=np.empty(tile_rows, np.uint32),
                moving=np.empty(tile_rows, np.uint32),
                total=np.empty(tile_rows),
            )
            tile = aligned_zeros((len(query.used), tile_rows + _TILE_PADDING))
            walk(query, X[rows], rows.start, tile, walkers, ends)

        threads.each(run, self._tasks(len(X), tile_rows))
        return query.sums

    def _walk_abreast(self, X: Array, stops: Array) -> Array:
        sums = np.empty((len(stops), len(X)))
        threads.each(lambda rows: walk_abreast(self._nodes, X[rows], rows.start, stops, sums), self._tasks(len(X), 1))
        return sums

    def _sweep(self, X: Array, stops: Array) -> Array:
        readings, moves = self._moves
        sums = np.empty((len(stops), len(X)))

        def run(rows: slice) -> None:
            sweep(readings, moves, X[rows], rows.start, stops, Tile.of(readings), sums)

        threads.each(run, self._tasks(len(X), TILE_ROWS))
        return sums

    @cached_property
    def _has_small_trees(self) -> bool:
        return bool(self._tree_sizes.max() <= MOST_NODES)

    @cached_property
    def _moves(self) -> tuple[Readings, Moves]:
        return as_moves(self._nodes)

    @property
    def _nodes(self) -> Nodes:
        return Nodes(starts=self.starts, test=self.test, number=self.number, left=self.left)

    def check(self, n_columns: int) -> None:
        n_nodes = self.test.size
        require(self.test.shape == self.number.shape == self.left.shape == (n_nodes,), "tree nodes")
        require(self.starts.ndim == 1 and len(self.starts) and indexes_into(self.starts, n_nodes + 1), "tree roots")
        sizes = self._tree_sizes
        require(self.starts[0] == 0 and self.starts[-1] == n_nodes and (sizes > 0).all(), "tree roots")
        require(indexes_into(self.test, count_tests(n_columns)), "tree columns")

        # Both children come after their parent and within its tree, so every descent ends.
        own_index = np.arange(n_nodes, dtype=np.int32) - np.repeat(self.starts[:-1], sizes)
        last_index = np.repeat(sizes - 1, sizes)
        leads_onward = (self.left > own_index) & (self.left < last_index)
        require(np.where(self.test == LEAF, self.left == own_index, leads_onward).all(), "tree children")
        splits_before = np.append(0, np.cumsum(self.test != LEAF))
        require((2 * np.diff(splits_before[self.starts]) + 1 == sizes).all(), "tree sizes")
