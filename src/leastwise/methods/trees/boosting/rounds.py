"""The compiled rounds of boosting: gradients, a tree, its leaves' values, and the update."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.boosting.histogram import Layout, pack_row
from leastwise.methods.trees.boosting.inputs import Columns, Rows, Rules
from leastwise.methods.trees.boosting.interactions import Interactions
from leastwise.methods.trees.boosting.leafwise import ABANDONED, grow_tree
from leastwise.methods.trees.boosting.losses import DEVIANCE, Loss, negative_gradient, set_leaf_values
from leastwise.methods.trees.boosting.monotone import enforce_directions
from leastwise.methods.trees.boosting.newton import linearise
from leastwise.methods.trees.boosting.workspace import ROOT, Member, Team
from leastwise.methods.trees.nodes import LEAF, LEVELS, column_of, kind_of
from leastwise.methods.trees.partition import partition
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import begin_work, meet
from leastwise.runtime.draws import scramble
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

UNUSED = -1  # the test of a node that a tree did not need

_PACKED_BITS = 61  # of 64: the rest are for the sign, and for the rounding of each row's gradient
# This factor keeps a round total away from a power of two, where the order of summing could decide the scale.
_OFF_ROUND = 1.2345
_LEAST_TOTAL = 1e-100  # keeps the scale finite when every gradient is zero
_EXPONENT_MASK = -1 << 52  # clearing a double's other bits rounds it down to a power of two


class Trees(NamedTuple):
    """What the rounds return. The first four are shaped (trees, nodes), and three mean what they do in a `Forest`."""

    test: Array
    number: Array
    left: Array
    gains: Array  # of each split
    tallies: Array  # (members, trees, nodes): over a member's rows in a node, in the bag or not

    @classmethod
    def allocate(cls, count: int, n_nodes: int, n_members: int) -> "Trees":
        shape = (count, n_nodes)
        return cls(
            test=np.full(shape, UNUSED, np.int32),
            number=np.empty(shape),
            left=np.empty(shape, np.int32),
            gains=np.zeros(shape),
            tallies=np.empty((n_members, *shape), np.int64),
        )

    def first(self, count: int) -> "Trees":
        return Trees(
            test=self.test[:count],
            number=self.number[:count],
            left=self.left[:count],
            gains=self.gains[:count],
            tallies=self.tallies[:, :count],
        )


class _Gradients(NamedTuple):
    """What is known of a round's packed gradients."""

    scale: float  # by which they were multiplied before rounding
    variance: float  # of one row's, about zero, in the units of a gain


class _Bag(NamedTuple):
    """Row i is in the bag if 31 random bits from the counter `draws + i` come below `bar`."""

    draws: int
    bar: int


@step
def _pack_gradients(rows: Rows, loss: Loss, layout: Layout, team: Team, member: Member) -> _Gradients:
    """Fill the member's part of `rows.packed`, at the largest scale at which no sum can overflow its bits."""
    absolute = 0.0
    squared = 0.0
    for row in range(member.row_start, member.row_stop):
        gradient = negative_gradient(item(rows.residuals, row), loss)
        absolute += abs(gradient) * item(rows.weights, row)
        squared += gradient * gradient * item(rows.weights, row)
    team.gradient_sums[member.rank].absolute = absolute
    team.gradient_sums[member.rank].squared = squared
    meet(team.barrier, member.rank)  # if this fails, so does the tree's first meeting

    absolute = 0.0
    squared = 0.0
    for other in range(team.barrier.members):
        absolute += team.gradient_sums[other].absolute
        squared += team.gradient_sums[other].squared

    # The last digits of those sums depend on the team's size. Rounding both results keeps that out of the tree.
    largest_scale = (1 << (_PACKED_BITS - layout.shift)) / max(absolute * _OFF_ROUND, _LEAST_TOTAL)
    scale = reinterpret(reinterpret(largest_scale, np.int64) & _EXPONENT_MASK, np.float64)
    variance = np.float32(squared / rows.total_weight)

    for row in range(member.row_start, member.row_stop):
        gradient = negative_gradient(item(rows.residuals, row), loss)
        rows.packed[np.uint64(row)] = pack_row(gradient * scale * item(rows.weights, row), layout)
    return _Gradients(scale=scale, variance=variance * scale * scale / layout.mean_weight)


@step
def _is_out_of_bag(row: int, bag: _Bag) -> bool:
    return scramble(bag.draws + row) >> 32 >= bag.bar


@step
def _draw_bag(order: Array, member: Member, share: float, draws: int) -> None:
    """Give the root the member's rows, with about `share` of them in the bag."""
    shard = order[member.row_start : member.row_stop]
    for i in range(len(shard)):
        shard[i] = member.row_start + i
    n_in_bag = len(shard)
    if share < 1:
        bag = _Bag(draws=draws, bar=int(share * 2.0**31))
        n_in_bag = partition(shard, _is_out_of_bag, bag, member.spare_rows)

    root = member.nodes[ROOT]
    root.start = member.row_start
    root.stop = root.out_of_bag_start = member.row_start + n_in_bag
    root.out_of_bag_stop = member.row_stop


@step
def _add_leaves(tree: Array, factor: float, order: Array, totals: Array) -> None:
    """Add a multiple of each leaf's value to the totals of its rows."""
    for index in range(len(tree)):
        node = tree[index]
        if node.test == LEAF:
            change = factor * node.value
            for at in range(node.start, node.stop):
                totals[item(order, at)] += change
            for at in range(node.out_of_bag_start, node.out_of_bag_stop):
                totals[item(order, at)] += change


@step
def _tally(tree: Array, order: Array, by_row: Array, by_node: Array) -> None:
    """Add up the tallies of the member's rows in each node, from the leaves up."""
    for index in range(len(tree) - 1, -1, -1):
        node = tree[index]
        total = 0
        if node.test != LEAF:
            total = by_node[node.left] + by_node[node.left + 1]
        elif len(by_row):
            for at in range(node.start, node.stop):
                total += item(by_row, item(order, at))
            for at in range(node.out_of_bag_start, node.out_of_bag_stop):
                total += item(by_row, item(order, at))
        else:
            total = node.stop - node.start + node.out_of_bag_stop - node.out_of_bag_start
        by_node[index] = total


@step
def _record(tree: Array, edges: Array, rules: Rules, gradient_scale: float, trees: Trees, position: int) -> None:
    """Write a tree into `trees`, with thresholds in place of bins."""
    for index in range(len(tree)):
        node = tree[index]
        trees.test[position, index] = node.test
        if node.test == LEAF:
            trees.left[position, index] = index
            trees.number[position, index] = rules.rate * node.value
            continue
        column = column_of(node.test)
        trees.left[position, index] = node.left
        if kind_of(node.test) == LEVELS:
            trees.number[position, index] = reinterpret(node.cut, np.float64)
        else:
            trees.number[position, index] = edges[column, node.cut]
        trees.gains[position, index] = node.gain * rules.layout.mean_weight / (gradient_scale * gradient_scale)


@kernel
def boost(
    rows: Rows,
    columns: Columns,
    interactions: Interactions | None,
    rules: Rules,
    loss: Loss,
    team: Team,
    member: Member,
    sample: Array | None,
    first_round: int,
    trees: Trees,
) -> int:
    """Fill each row of `trees`, and apply that tree to the rows. All the team's members call this at once.

    Return the number of trees, which falls short if the team closed its barrier. A round changes no prediction until
    after its last meeting, so another team can start that round again.

    `sample` is from `Loss.allocate_sample`. Where it or `interactions` is None, the code for it is left uncompiled.
    """
    # A tree adds to the linear predictors, where there are any, and otherwise comes off the residuals.
    is_linked = loss.kind == DEVIANCE
    totals = rows.linked.changes if is_linked else rows.residuals
    factor = rules.rate if is_linked else -rules.rate

    begin_work(team.barrier, member.rank)
    for position in range(len(trees.test)):
        # A round's random counters start at a random place: first one for each row, and then the tree's.
        row_draws = scramble(rules.seed + scramble(first_round + position)) >> 1
        tree_draws = row_draws + len(rows.codes)

        if is_linked:
            linearise(rows, loss.likelihood, rules.layout, member)
        gradients = _pack_gradients(rows, loss, rules.layout, team, member)
        _draw_bag(team.order, member, rules.row_share, row_draws)
        n_nodes = grow_tree(rows, columns, interactions, rules, team, member, gradients.variance, tree_draws)
        if n_nodes == ABANDONED:
            return position
        tree = member.nodes[:n_nodes]

        if not set_leaf_values(tree, rows, rules, loss, gradients.scale, team, member.rank, sample):
            return position
        enforce_directions(tree, columns.directions)

        _add_leaves(tree, factor, team.order, totals)
        _tally(tree, team.order, rows.tallies, trees.tallies[member.rank, position])
        if member.rank == 0:
            _record(tree, columns.edges, rules, gradients.scale, trees, position)
    return len(trees.test)
