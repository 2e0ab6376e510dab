"""The one tree format, and its predictor. A tree is a forest of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import State, indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.primitives import choose, reinterpret
from leastwise.runtime.simd import item

# A node's test is LEAF, or 1 + 3 * column + one of the three kinds.
LEAF = 0
MISSING_LEFT, MISSING_RIGHT, LEVELS = 0, 1, 2
_TILE_BYTES = 2**19


def split_test(test: Array) -> tuple[Array, Array]:
    """The column and kind of each test."""
    return np.divmod(test - 1, 3)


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

    def _sums(self, X: Array, stops: Array, ends: Array | None = None) -> Array:
        n, p = X.shape
        sums, nodes = np.empty((len(stops), n)), (self.starts, self.test, self.number, self.left)
        ends = np.empty(0, np.int64) if ends is None else ends
        # Small trees stay in the cache, so the rows should too. Large ones are worth more rows a visit.
        large = len(self.test) > 2000 * len(self)
        tile = min(max(_TILE_BYTES // (24 * p), 8), 1024 if large else 128, max(n, 1))
        used = np.zeros(1 + 3 * p, np.bool_)
        if n * p > len(self.test):
            used[self.test] = True
        else:
            used.fill(True)
        levels = bool(used[1 + LEVELS :: 3].any())

        def walk(rows: slice) -> None:
            scratch = np.empty((1 + 3 * p, tile | 1)), np.empty(tile, np.uint32), np.empty(tile)
            _walk(*nodes, used, levels, X, rows.start, rows.stop, stops, *scratch, sums, ends)

        threads.each(walk, blocks(n, tile * max(min(2**15 // tile, 2**19 // (tile * max(len(self), 1))), 1)))
        return sums

    def first(self, count: int, scale: float | None = None) -> "Forest":
        end = self.starts[count]
        parts = self.starts[: count + 1], self.test[:end], self.number[:end], self.left[:end]
        return Forest(*parts, self.base, self.scale if scale is None else scale)

    @classmethod
    def join(cls, forests: Sequence["Forest"], base: float, scale: float) -> "Forest":
        sizes = np.concatenate([[0], *(np.diff(forest.starts) for forest in forests)])
        test, number, left = (np.concatenate([getattr(f, name) for f in forests]) for name in ("test", "number", "left"))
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


@kernel
def _walk(
    starts: Array,
    tests: Array,
    numbers: Array,
    lefts: Array,
    used: Array,
    levels: bool,
    X: Array,
    first: int,
    last: int,
    stops: Array,
    tile: Array,
    at: Array,
    total: Array,
    sums: Array,
    ends: Array,
) -> None:
    """Move a tile of rows down each tree a level at a time: no row waits for another, and nothing branches.

    Row t of `tile` holds what test t compares, so that missing values and levels cost nothing later.
    """
    width = tile.shape[1]
    for start in range(first, last, len(at)):
        count = min(len(at), last - start)
        for r in range(count):
            tile[LEAF, r], total[r] = np.nan, 0.0
        for test in range(1, len(tile)):
            if used[test]:
                column, kind = (test - 1) // 3, (test - 1) % 3
                for r in range(count):
                    value = item(X, (start + r) * X.shape[1] + column)
                    if kind == MISSING_RIGHT and value != value:
                        value = np.inf
                    elif kind == LEVELS:
                        value = reinterpret(2 << np.int64(value) if 0 <= value < 63 else 1, np.float64)
                    tile[test, r] = value
        tree = 0
        for stage in range(len(stops)):
            while tree < stops[stage]:
                test_of, number_of, left_of = tests[starts[tree] :], numbers[starts[tree] :], lefts[starts[tree] :]
                tree += 1
                by_level = False
                for node in range(starts[tree] - starts[tree - 1] if levels and count > 16 else 0):
                    by_level |= np.uint32(test_of[node] + 2) % np.uint32(3) == LEVELS and test_of[node] != LEAF
                    if node > 4 * count:
                        by_level = True
                        break
                by_level |= levels and count <= 16
                for r in range(count):
                    at[r] = 0
                moving = 1
                while moving:
                    moving = 0
                    for r in range(count):
                        node = at[r]
                        test, number = np.uint32(test_of[node]), number_of[node]
                        value = item(tile, np.int64(test) * width + r)
                        right = value > number
                        if by_level:
                            member = reinterpret(value, np.int64) & reinterpret(number, np.int64) != 0
                            right = choose((test % np.uint32(3) == 0) & (test != 0), member, right)
                        at[r] = left_of[node] + right
                        moving |= test
                for r in range(count):
                    total[r] += number_of[at[r]]
            for r in range(count):
                sums[stage, start + r] = total[r]
        for r in range(count if len(ends) else 0):
            ends[start + r] = at[r]
