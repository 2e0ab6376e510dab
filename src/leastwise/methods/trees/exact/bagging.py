"""Random forests and extra trees: the mean of many randomised trees."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import Path
from leastwise.methods.trees.exact.columns import TreeColumns
from leastwise.methods.trees.exact.growing import Limits, grow, prepared
from leastwise.methods.trees.exact.joining import ForestJoiner
from leastwise.methods.trees.exact.sampling import Sampling
from leastwise.methods.trees.exact.tree import NodeFacts, Tree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel

_Kept = TypeVar("_Kept")

# A tree on fewer cells spends most of its time in Python, where threads only wait for each other.
_LEAST_THREADED_CELLS = 2000
# The trees that are growing may together take as much memory as the table, or this much if that is more.
_LEAST_WORKING_BYTES = 2**30
_LEAST_TREES_AT_ONCE = 2  # so that threads have work while a root is being split
_WORKING_BYTES_PER_ROW = 64  # beside the sorted columns, and the nodes that are kept


def map_members(grow_member: Callable[[int], _Kept], members: range, columns: TreeColumns) -> list[_Kept]:
    """`grow_member` of each, on threads. Of a large table only a few grow at once, and share the other threads."""
    if columns.n_rows * columns.n_columns < _LEAST_THREADED_CELLS:
        with threads.limit(1):
            return threads.each(grow_member, members)

    room = max(columns.X.nbytes, _LEAST_WORKING_BYTES)
    each_tree = columns.entries.nbytes + columns.n_rows * _WORKING_BYTES_PER_ROW
    at_once = max(room // each_tree, _LEAST_TREES_AT_ONCE)
    if at_once >= len(members):  # not the number of threads, since more may fall idle at any time
        return threads.each(grow_member, members)

    waiting = iter(members)
    grown = {}

    def grow_in_turn(_: int) -> None:
        for member in waiting:
            grown[member] = grow_member(member)

    threads.each(grow_in_turn, range(at_once))
    return [grown[member] for member in members]


def _grow_members(
    columns: TreeColumns,
    y: Array,
    sampling: Sampling,
    members: range,
    limits: Limits,
    keep: Callable[[int, Tree], _Kept],
) -> list[_Kept]:
    """Grow a tree on each sample. Whole trees are large, so only `keep(member, tree)` is held."""
    columns = prepared(columns, limits)

    def grow_member(member: int) -> _Kept:
        return keep(member, grow(columns, y, sampling.member_weights(member), limits, sampling.member_seed(member)))

    return map_members(grow_member, members, columns)


class GrownForest(NamedTuple):
    forest: Forest  # the mean of the trees
    importances: list[Array]  # by tree
    facts: list[NodeFacts]

    def followed_by(self, later: "GrownForest") -> "GrownForest":
        facts = self.facts + later.facts
        forest = Forest.join([self.forest, later.forest], base=0.0, scale=1 / len(facts))
        return GrownForest(forest=forest, importances=self.importances + later.importances, facts=facts)


def grow_forest(
    columns: TreeColumns, y: Array, sampling: Sampling, members: range, limits: Limits, weight_unit: float = 1.0
) -> GrownForest:
    """The trees of these numbers. Each is the same whichever others are grown."""
    joiner = ForestJoiner(len(members))

    def keep(member: int, tree: Tree) -> tuple[Array, NodeFacts]:
        joiner.add(members.index(member), tree.forest())
        return tree.importances(columns.n_columns), tree.node_facts(weight_unit)

    kept = _grow_members(columns, y, sampling, members, limits, keep)
    return GrownForest(
        forest=joiner.mean(), importances=[importances for importances, _ in kept], facts=[facts for _, facts in kept]
    )


class _CountedTree(NamedTuple):
    tree: Tree
    node_rows: Array  # how many of the sampled rows each node holds, with their repeats


def forest_path(columns: TreeColumns, y: Array, sampling: Sampling, n_trees: int, limits: Limits, sizes: Array) -> Path:
    """One forest for all the falling `sizes`: a node with fewer of its tree's sampled rows than the size is a leaf."""
    equal_weights = weighted.are_equal(sampling.weights)

    def keep(member: int, tree: Tree) -> _CountedTree:
        if equal_weights:  # then the nodes' weights tell, without another pass over the rows
            node_rows = np.rint(tree.weight / sampling.weights[0])
        else:
            node_rows = tree.rows_below(tree.forest().leaves(columns.X)[columns.sources], sampling.repeats(member))
        return _CountedTree(tree=tree, node_rows=node_rows)

    members = _grow_members(columns, y, sampling, range(n_trees), limits, keep)

    def cut(index: int) -> Forest:
        return Forest.mean_of([tree.cut(node_rows >= sizes[index]).forest() for tree, node_rows in members])

    def predict(X: Array) -> Array:
        total = np.zeros((len(sizes), len(X)))
        for tree, node_rows in members:
            leaves = tree.forest().leaves(X)
            parent = np.empty(tree.n_nodes, np.int32)
            _add_cut_values(tree.test, tree.left, tree.value, node_rows, leaves, for_kernel(sizes), parent, total)
        return total / n_trees

    return Path(settings=sizes, state=cut, shortcut=predict)


@kernel
def _add_cut_values(
    test: Array, left: Array, value: Array, node_rows: Array, leaves: Array, sizes: Array, parent: Array, total: Array
) -> None:
    """Climb from each row's leaf to where it would have stopped at each size."""
    for node in range(len(test)):
        if test[node] != LEAF:
            parent[left[node]] = node
            parent[left[node] + 1] = node
    for row in range(len(leaves)):
        node = leaves[row]
        for setting in range(len(sizes) - 1, -1, -1):
            while node != 0 and node_rows[parent[node]] < sizes[setting]:
                node = parent[node]
            total[setting, row] += value[node]
