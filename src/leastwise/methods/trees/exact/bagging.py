"""Random forests and extra trees: the mean of many randomised trees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import Path
from leastwise.methods.trees.exact.growing import Limits, SortedColumns, grow
from leastwise.methods.trees.exact.prune import best_first, prune
from leastwise.methods.trees.exact.tree import VALUE, WEIGHT, Tree
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.kernel import kernel


@dataclass(frozen=True)
class Sampling:
    """Which rows each member of an ensemble sees."""

    weights: Array
    seed: int
    share: float = 1.0
    replace: bool = True
    chances: Array | None = None  # of each row at each draw, if they are not equal

    def member_seed(self, member: int) -> int:
        return int(np.random.SeedSequence([self.seed, member]).generate_state(1)[0]) + 1

    def repeats(self, member: int) -> Array:
        """How many times each row is in the member's sample."""
        n = len(self.weights)
        if not self.replace and self.share >= 1:
            return np.ones(n, np.int64)
        random = np.random.default_rng(self.member_seed(member))
        drawn = random.choice(n, max(round(self.share * n), 1), self.replace, self.chances)
        return np.bincount(drawn, minlength=n)

    def draw(self, member: int) -> Array:
        """The member's row weights."""
        return self.weights * self.repeats(member)


@dataclass(frozen=True)
class Grove:
    forest: Forest
    importances: Array  # (trees, columns)
    out_of_bag: Array | None


def grow_forest(
    columns: SortedColumns,
    y: Array,
    sampling: Sampling,
    n_trees: int,
    limits: Limits,
    most_leaves: int | None = None,
    alpha: float = 0.0,
    out_of_bag: bool = False,
) -> Grove:
    """An out-of-bag prediction is NaN for a row that every tree saw."""

    def plant(member: int) -> tuple[Forest, Array]:
        tree = grow(columns, y, sampling.draw(member), limits, sampling.member_seed(member))
        tree = prune(best_first(tree, most_leaves) if most_leaves else tree, alpha)
        gains = tree.column_gains(len(columns.entries))
        return tree.forest(), gains / (gains.sum() or 1)

    trees, gains = zip(*threads.each(plant, range(n_trees)), strict=True)
    unseen = (
        out_of_bag_mean(lambda member, rows: trees[member].predict(columns.X[rows]), sampling, n_trees)
        if out_of_bag
        else None
    )
    return Grove(Forest.join(trees, 0.0, 1 / n_trees), np.array(gains), unseen)


def out_of_bag_mean(predict: Callable[[int, Array], Array], sampling: Sampling, n_members: int) -> Array:
    """For each row, the mean of `predict(member, rows)` over the members that did not see it."""

    def unseen(member: int) -> tuple[Array, Array]:
        rows = np.flatnonzero(sampling.repeats(member) == 0)
        return rows, predict(member, rows) if len(rows) else np.empty(0)

    sums, counts = np.zeros((2, len(sampling.weights)))
    for batch in blocks(n_members, 16):
        for rows, predicted in threads.each(unseen, range(n_members)[batch]):
            sums[rows] += predicted
            counts[rows] += 1
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)


def forest_path(
    columns: SortedColumns, y: Array, sampling: Sampling, n_trees: int, limits: Limits, sizes: Array
) -> Path:
    """One forest for all the falling `sizes`: a node with fewer of its tree's sampled rows than the size is a leaf."""
    equal_weights = weighted.are_equal(sampling.weights)

    def plant(member: int) -> tuple[Tree, Array]:
        """A tree, and the number of rows in each node."""
        repeats = sampling.repeats(member)
        tree = grow(columns, y, sampling.weights * repeats, limits, sampling.member_seed(member))
        if equal_weights:  # then the nodes' weights tell, without another pass over the rows
            return tree, np.rint(tree.facts[:, WEIGHT] / sampling.weights[0])
        return tree, tree.rows_below(tree.forest().leaves(columns.X), repeats)

    planted = threads.each(plant, range(n_trees))

    def cut(index: int) -> Forest:
        trees = [tree.cut(rows >= sizes[index])[0].forest() for tree, rows in planted]
        return Forest.join(trees, 0.0, 1 / n_trees)

    def predict(X: Array) -> Array:
        total = np.zeros((len(sizes), len(X)))
        for tree, rows in planted:
            leaves = tree.forest().leaves(X)
            parent = np.empty(len(tree.test), np.int32)
            _add_cut_values(tree.test, tree.left, tree.facts, rows, leaves, for_kernel(sizes), parent, total)
        return total / n_trees

    return Path(sizes, cut, predict)


@kernel
def _add_cut_values(
    test: Array, left: Array, facts: Array, rows: Array, leaves: Array, sizes: Array, parent: Array, total: Array
) -> None:
    """Climb from each row's leaf to where it would have stopped at each size."""
    for node in range(len(test)):
        if test[node] != LEAF:
            parent[left[node]] = parent[left[node] + 1] = node
    for row in range(len(leaves)):
        node = leaves[row]
        for setting in range(len(sizes) - 1, -1, -1):
            while node and rows[parent[node]] < sizes[setting]:
                node = parent[node]
            total[setting, row] += facts[node, VALUE]
