"""One grown tree, with what pruning and importances need to know about each node."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.kernel import kernel

NUMBER, VALUE, WEIGHT, LOSS = range(4)


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered level by level. `test` and `left` are as in `Forest`."""

    test: Ints
    left: Ints
    facts: Floats  # for each node: the split's NUMBER, and the VALUE, WEIGHT and LOSS of its rows

    @classmethod
    def reachable(cls, test: Array, left: Array, facts: Array) -> tuple["Tree", Array]:
        """The tree below node 0, and the old index of each of its nodes."""
        old, new_left = np.empty(len(test), np.int32), np.empty(len(test), np.int32)
        old = old[: _renumber(test, left, old, new_left)]
        return cls(test.take(old), new_left[: len(old)].copy(), facts.take(old, axis=0)), old

    def cut(self, splits: Array) -> tuple["Tree", Array]:
        """Keep only the `splits` that are true and still reachable."""
        return Tree.reachable(self.test * splits, self.left, self.facts)

    def forest(self) -> Forest:
        number = np.where(self.test == LEAF, self.facts[:, VALUE], self.facts[:, NUMBER])
        return Forest(np.array([0, len(number)], np.int32), self.test, number, self.left)

    def rows_below(self, leaves: Array, repeats: Array | None = None) -> Array:
        """How many rows pass through each node, from the leaf that each reaches and how often it is repeated."""
        rows = np.bincount(leaves, repeats, len(self.test)).astype(float)
        _add_up(self.test, self.left, rows)
        return rows

    def gains(self) -> Array:
        """The loss that each node's split removes."""
        loss = self.facts[:, LOSS]
        gains = loss - loss[self.left] - loss[np.minimum(self.left + 1, len(loss) - 1)]
        return np.where(self.test == LEAF, 0, np.maximum(gains, 0))

    def column_gains(self, n_columns: int, discount: Array | float = 0.0) -> Array:
        """The total gain of each column's splits, each less its `discount`."""
        return np.bincount((self.test + 2) // 3, np.maximum(self.gains() - discount, 0), n_columns + 1)[1:]


def depths(test: Array, left: Array) -> Array:
    """The depth of each node of one tree."""
    found = np.zeros(len(test), np.int64)
    _descend(test, left, found)
    return found


@kernel
def _descend(test: Array, left: Array, found: Array) -> None:
    for node in range(len(test)):
        if test[node] != LEAF:
            found[left[node]] = found[left[node] + 1] = found[node] + 1


@kernel
def _add_up(test: Array, left: Array, totals: Array) -> None:
    for node in range(len(test) - 1, -1, -1):
        if test[node] != LEAF:
            totals[node] = totals[left[node]] + totals[left[node] + 1]


@kernel
def _renumber(test: Array, left: Array, old: Array, new_left: Array) -> int:
    old[0], count, node = 0, 1, 0
    while node < count:
        new_left[node] = node
        if test[old[node]] != LEAF:
            new_left[node], old[count], old[count + 1] = count, left[old[node]], left[old[node]] + 1
            count += 2
        node += 1
    return count
