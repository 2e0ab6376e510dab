"""One grown tree, with what pruning and importances need to know about each node."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.state import require
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.importances import shares
from leastwise.methods.trees.nodes import LEAF, column_of, kind_of, make_test
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.kernel import kernel
from leastwise.runtime.stored import Stored


@dataclass(frozen=True, eq=False)
class NodeFacts(Stored):
    """What one tree's nodes held in training. Predicting needs none of it."""

    value: Floats
    weight: Floats
    impurity: Floats  # the loss for each unit of weight
    rows: Ints

    def check(self, n_nodes: int) -> None:
        require(self.value.shape == self.weight.shape == self.impurity.shape == self.rows.shape == (n_nodes,), "nodes")


class Tree(NamedTuple):
    """Nodes are numbered level by level. `test`, `left` and a split's `number` are as in `Forest`."""

    test: Ints
    left: Ints
    number: Floats
    value: Floats  # the mean or median of the node's rows
    weight: Floats
    loss: Floats
    rows: Ints  # how many, whatever they weigh

    @classmethod
    def empty(cls, n_nodes: int) -> "Tree":
        return cls(
            test=np.empty(n_nodes, np.int32),
            left=np.empty(n_nodes, np.int32),
            number=np.empty(n_nodes),
            value=np.empty(n_nodes),
            weight=np.empty(n_nodes),
            loss=np.empty(n_nodes),
            rows=np.empty(n_nodes, np.int32),
        )

    @classmethod
    def reachable(cls, fields: list[Array]) -> tuple["Tree", Array]:
        """The tree below node 0 of these `fields`, and the old index of each of its nodes.

        The list gives up each array as it is copied, so that two whole trees need never be in memory.
        """
        test = fields.pop(0)
        left = fields.pop(0)
        origins = np.empty(len(test), np.intp)
        new_left = np.empty(len(test), np.int32)
        count = _number_by_level(test, left, origins, new_left)
        origins = origins[:count]
        copies = [test.take(origins), new_left[:count].copy()]
        while fields:
            copies.append(fields.pop(0).take(origins))
        return cls(*copies), origins

    @property
    def n_nodes(self) -> int:
        return len(self.test)

    @property
    def is_leaf(self) -> Array:
        return self.test == LEAF

    def cut(self, splits: Array) -> "Tree":
        """Keep only the `splits` that are true and still reachable."""
        tree, _ = self.cut_with_origins(splits)
        return tree

    def cut_with_origins(self, splits: Array) -> tuple["Tree", Array]:
        """The cut tree, and the index that each of its nodes has in this one."""
        return Tree.reachable(list(self._replace(test=np.where(splits, self.test, LEAF))))

    def with_columns(self, columns: Array) -> "Tree":
        """A tree that was grown on these columns of a table, as one that reads the whole table."""
        return self._replace(test=on_columns(self.test, columns))

    def forest(self) -> Forest:
        number = np.where(self.is_leaf, self.value, self.number)
        return Forest(starts=np.array([0, self.n_nodes], np.int32), test=self.test, number=number, left=self.left)

    def node_facts(self, weight_unit: float = 1.0) -> NodeFacts:
        """`weight_unit` is what the user calls a weight that was 1 here."""
        return NodeFacts(
            value=self.value,
            weight=self.weight if weight_unit == 1 else self.weight * weight_unit,
            impurity=self.loss / self.weight,
            rows=self.rows,
        )

    def rows_below(self, leaves: Array, repeats: Array | None = None) -> Array:
        """How many rows pass through each node, from the leaf that each reaches and how often it is repeated."""
        rows = np.bincount(leaves, weights=repeats, minlength=self.n_nodes).astype(float)
        _add_up(self.test, self.left, rows)
        return rows

    def fall_in(self, cost: Array) -> Array:
        """Each node's `cost` less its children's, and 0 for a leaf."""
        (splits,) = (self.test != LEAF).nonzero()
        fall = np.zeros(self.n_nodes)
        fall[splits] = _falls(cost, splits)
        return fall

    def gains(self) -> Array:
        """The loss that each node's split removes."""
        return np.maximum(self.fall_in(self.loss), 0)

    def column_gains(self, n_columns: int, discount: Array | None = None) -> Array:
        """The total gain of each column's splits, each less its `discount`."""
        (splits,) = (self.test != LEAF).nonzero()
        gains = _falls(self.loss, splits)
        if discount is not None:
            gains -= discount[splits]
        np.maximum(gains, 0, out=gains)
        return np.bincount(column_of(self.test[splits]), weights=gains, minlength=n_columns).astype(float)

    def importances(self, n_columns: int) -> Array:
        return shares(self.column_gains(n_columns))


def _falls(cost: Array, splits: Array) -> Array:
    """At all the splits of a tree, whose pairs of children follow the root in the same order."""
    falls = cost[splits]
    falls -= cost[1::2]
    falls -= cost[2::2]
    return falls


def on_columns(test: Array, columns: Array) -> Array:
    """Tests of these columns of a table, as tests of the whole table."""
    moved = make_test(columns[column_of(test)], kind_of(test))
    return np.where(test == LEAF, LEAF, moved).astype(np.int32)


def depths(test: Array, left: Array) -> Array:
    """The depth of each node of one tree."""
    depth = np.zeros(len(test), np.int64)
    _count_down(test, left, depth)
    return depth


@kernel
def _count_down(test: Array, left: Array, depth: Array) -> None:
    for node in range(len(test)):
        if test[node] != LEAF:
            depth[left[node]] = depth[node] + 1
            depth[left[node] + 1] = depth[node] + 1


@kernel
def _add_up(test: Array, left: Array, totals: Array) -> None:
    for node in range(len(test) - 1, -1, -1):
        if test[node] != LEAF:
            totals[node] = totals[left[node]] + totals[left[node] + 1]


@kernel
def _number_by_level(test: Array, left: Array, origins: Array, new_left: Array) -> int:
    """A breadth-first search, in which `origins` is the queue. Return the number of nodes reached."""
    origins[0] = 0
    count = 1
    node = 0
    while node < count:
        origin = origins[node]
        if test[origin] == LEAF:
            new_left[node] = node
        else:
            new_left[node] = count
            origins[count] = left[origin]
            origins[count + 1] = left[origin] + 1
            count += 2
        node += 1
    return count
