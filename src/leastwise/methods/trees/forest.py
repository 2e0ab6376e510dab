"""The one tree format, and its predictor. A tree is a forest of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.methods.state import State, indexes_into, require
from leastwise.methods.trees import descend
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, aligned_zeros, blocks, for_kernel

_TILE_BYTES = 2**18
_MOST_SWEPT_NODES = 300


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

    def __len__(self) -> int:
        return len(self.starts) - 1

    def predict(self, X: Array) -> Array:
        return self.staged(X, np.array([len(self)]))[0]

    def staged(self, X: Array, stops: Array) -> Array:
        """The prediction of the first `stop` trees, for each of the rising `stops`."""
        sums = self._sums(for_kernel(X), np.asarray(stops, np.int64))
        sums *= self.scale
        sums += self.base
        return sums

    def leaves(self, X: Array) -> Array:
        """The node at which each row ends in the last tree."""
        ends = np.empty(X.shape[0], np.int64)
        self._sums(for_kernel(X), np.array([len(self)]), ends)
        return ends

    @cached_property
    def _by_kind(self) -> tuple[Array, Array, Array]:
        """The splits, the leaves, and where each tree's splits start among them."""
        splits = np.flatnonzero(self.test != LEAF)
        return splits, np.flatnonzero(self.test == LEAF), np.searchsorted(splits, self.starts)

    def _sums(self, X: Array, stops: Array, ends: Array | None = None) -> Array:
        (n, p), size = X.shape, len(self.test)
        sums, nodes = np.empty((len(stops), n)), (self.starts, self.test, self.number, self.left)
        used = np.full(1 + 3 * p, n * p <= size)
        if n * p > size:
            used[self.test] = True
        sweeping = ends is None and n >= descend.SWEPT_ROWS // 2 and 0 < size <= _MOST_SWEPT_NODES * len(self)
        tile = descend.SWEPT_ROWS if sweeping else min(max(_TILE_BYTES // (24 * p), 8), 512, max(n, 1))
        found = np.empty(0, np.int64) if ends is None else ends

        def run(rows: slice) -> None:
            values = aligned_zeros((1 + 3 * p, tile + 8))
            if sweeping:
                reach = np.empty(int(np.diff(self.starts).max()), np.int64)
                descend.sweep(nodes, self._by_kind, used, X[rows], stops, values, reach, sums, rows.start)
            else:
                scratch = np.empty((3, tile), np.uint32), np.empty(tile)
                descend.walk(nodes, used, X[rows], stops, values, *scratch, sums, found, rows.start)

        threads.each(run, blocks(n, tile * max(min(2**14, 2**20 // max(len(self), 1)) // tile, 1)))
        return sums

    def first(self, count: int) -> "Forest":
        end = self.starts[count]
        return Forest(
            self.starts[: count + 1], self.test[:end], self.number[:end], self.left[:end], self.base, self.scale
        )

    def tree(self, index: int) -> "Forest":
        nodes = slice(self.starts[index], self.starts[index + 1])
        return Forest(
            self.starts[index : index + 2] - nodes.start, self.test[nodes], self.number[nodes], self.left[nodes]
        )

    @classmethod
    def join(cls, forests: Sequence["Forest"], base: float, scale: float) -> "Forest":
        sizes = np.concatenate([[0], *(np.diff(forest.starts) for forest in forests)])
        test, number, left = (
            np.concatenate([getattr(f, name) for f in forests]) for name in ("test", "number", "left")
        )
        return cls(np.cumsum(sizes).astype(np.int32), test, number, left, base, scale)

    def check(self, n_columns: int) -> None:
        size, sizes = self.test.size, np.diff(self.starts.ravel())
        require(self.test.shape == self.number.shape == self.left.shape == (size,), "tree nodes")
        require(self.starts.ndim == 1 and len(self.starts) and indexes_into(self.starts, size + 1), "tree roots")
        require(self.starts[0] == 0 and self.starts[-1] == size and (sizes > 0).all(), "tree roots")
        require(indexes_into(self.test, 1 + 3 * n_columns), "tree columns")
        own = np.arange(size, dtype=np.int32) - np.repeat(self.starts[:-1], sizes)
        onward = (self.left > own) & (self.left < np.repeat(sizes - 1, sizes))
        require(np.where(self.test == LEAF, self.left == own, onward).all(), "tree children")
        require(2 * np.count_nonzero(self.test) + len(self) == size, "tree sizes")
