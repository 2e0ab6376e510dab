"""Grow one histogram tree, always splitting the leaf that gains most. Every member of the team runs these steps."""

from typing import Any, NamedTuple

import numpy as np

from leastwise.methods.trees.boosting.binning import MISSING_BIN
from leastwise.methods.trees.boosting.histogram import (
    NO_SLOT,
    Layout,
    add_rows,
    count_planes,
    gradient_in,
    merge,
    rows_in,
)
from leastwise.methods.trees.boosting.inputs import ColumnCodes, Columns, Rows, Rules
from leastwise.methods.trees.boosting.interactions import Interactions
from leastwise.methods.trees.boosting.splitting import has_rows_to_split, offer_split
from leastwise.methods.trees.boosting.workspace import ROOT, Member, Record, Team
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT, column_of, kind_of
from leastwise.methods.trees.partition import partition
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import meet
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import item

ABANDONED = 0  # the number of nodes of a tree whose team closed its barrier

# A gain is rounding error up to these shares of what the node explains unsplit, and of a gradient's variance.
_NOISE_IN_SCORE = 1e-6
_NOISE_IN_VARIANCE = 1e-9


class _Sides(NamedTuple):
    """Where a split sends each row."""

    codes: Array  # from the split's column on
    stride: int
    goes_right: Array  # by bin


@step
def _side_of(row: int, sides: _Sides) -> int:
    code = item(sides.codes, np.int64(row) * sides.stride)
    return item(sides.goes_right, code)


@step
def _split(nodes: Array, parent: Record, first_child: int, sides: _Sides, order: Array, spare: Array) -> None:
    """Give a leaf two children, which share out its rows and its totals."""
    left = nodes[first_child]
    right = nodes[first_child + 1]
    parent.test = parent.best_test
    parent.left = first_child
    left.test = right.test = LEAF
    left.depth = right.depth = parent.depth + 1

    left.sums = parent.left_sums
    left.weight = parent.left_weight
    right.sums = parent.sums - left.sums
    right.weight = parent.weight - left.weight

    n_left = partition(order[parent.start : parent.stop], _side_of, sides, spare)
    left.start = parent.start
    left.stop = right.start = parent.start + n_left
    right.stop = parent.stop

    n_left = partition(order[parent.out_of_bag_start : parent.out_of_bag_stop], _side_of, sides, spare)
    left.out_of_bag_start = parent.out_of_bag_start
    left.out_of_bag_stop = right.out_of_bag_start = parent.out_of_bag_start + n_left
    right.out_of_bag_stop = parent.out_of_bag_stop


@step
def _sides_of_best_split(leaf: Record, codes: ColumnCodes, offsets: Array, goes_right: Array) -> _Sides:
    column = column_of(leaf.best_test)
    kind = kind_of(leaf.best_test)
    cut = leaf.cut
    for b in range(offsets[column + 1] - offsets[column]):
        goes_right[b] = (cut >> b) & 1 if kind == LEVELS else b > cut
    if kind == MISSING_RIGHT:
        goes_right[MISSING_BIN] = 1
    return _Sides(codes=codes.cells[column * codes.column_stride :], stride=codes.row_stride, goes_right=goes_right)


@step
def _adopt_best_offer(leaf: Record, offers: Array, sibling: int, rules: Rules, variance: float) -> bool:
    """Note in a leaf the best split that any member offers for it. Return whether that is worth making."""
    best = offers[0, sibling]
    for other in range(1, len(offers)):
        if offers[other, sibling].score > best.score:
            best = offers[other, sibling]

    unsplit = float(gradient_in(best.sums, rules.layout)) ** 2 / (best.weight + rules.l2)
    leaf.sums = best.sums
    leaf.weight = best.weight
    leaf.best_test = best.test
    leaf.cut = best.cut
    leaf.left_sums = best.left_sums
    leaf.left_weight = best.left_weight
    leaf.gain = best.score - unsplit
    return best.test != LEAF and leaf.gain > _NOISE_IN_SCORE * unsplit + _NOISE_IN_VARIANCE * variance


@step
def _take_best_leaf(frontier: Array, size: int, nodes: Array) -> int:
    """Remove the leaf that gains most from the frontier, whose last entry fills the gap."""
    best = 0
    best_gain = -np.inf
    for at in range(size):
        gain = nodes[frontier[at]].gain
        if gain > best_gain:
            best = at
            best_gain = gain
    leaf = np.int64(frontier[best])
    frontier[best] = frontier[size - 1]
    return int(leaf)


@step
def _count_rows(node: Record, order: Array, rows: Rows, offsets: Array, layout: Layout, partial: Array) -> None:
    """Make the member's partial histogram that of its rows in a node."""
    for b in range(len(partial)):
        partial[b] = 0
    own_rows = order[node.start : node.stop]
    for plane in range(count_planes(layout)):
        amounts = rows.whole_weights if plane else rows.packed
        add_rows(rows.codes, offsets, amounts, own_rows, partial[plane * layout.weight_plane :])


@step
def grow_tree(
    rows: Rows,
    columns: Columns,
    interactions: Interactions | None,
    rules: Rules,
    team: Team,
    member: Member,
    variance: float,
    draws: int,
) -> int:
    """Grow the member's copy of the tree from a root that has its rows. Return the number of nodes.

    `variance` is that of a row's gradient, in the units of a gain. The tree's random counters run from `draws`.
    """
    nodes: Any = member.nodes  # of records
    own_offsets = columns.offsets[member.column_start : member.column_stop + 1]
    draws_per_node = 2 * len(columns.categorical) + 1
    nodes[ROOT].test = LEAF
    n_nodes = 1
    n_waiting = 0  # leaves in the frontier

    newest = ROOT  # the leaves from here on are new: at first the root, and then two siblings
    smaller = nodes[ROOT]
    parent_slot = NO_SLOT
    worth_searching = True
    while True:
        if worth_searching:
            _count_rows(smaller, team.order, rows, columns.offsets, rules.layout, team.partials[member.rank])
            if not meet(team.barrier, member.rank):
                return ABANDONED
            merge(team.partials, own_offsets, rules.layout, team.histograms, smaller.slot, parent_slot)
            for leaf in range(newest, n_nodes):
                histogram = team.histograms[nodes[leaf].slot]
                offer = team.offers[member.rank, leaf - newest]
                offer_split(
                    histogram,
                    leaf,
                    columns,
                    interactions,
                    member,
                    rules,
                    variance,
                    draws + leaf * draws_per_node,
                    offer,
                )
            if not meet(team.barrier, member.rank):
                return ABANDONED
            for leaf in range(newest, n_nodes):
                if _adopt_best_offer(nodes[leaf], team.offers, leaf - newest, rules, variance):
                    member.frontier[n_waiting] = leaf
                    n_waiting += 1

        if n_waiting == 0 or n_nodes == rules.most_nodes:
            return n_nodes

        best_leaf = _take_best_leaf(member.frontier, n_waiting, nodes)
        parent = nodes[best_leaf]
        n_waiting -= 1
        newest = n_nodes
        n_nodes += 2
        sides = _sides_of_best_split(parent, rows.by_column, columns.offsets, member.goes_right)
        _split(nodes, parent, newest, sides, team.order, member.spare_rows)
        nodes[newest].parent = nodes[newest + 1].parent = best_leaf

        # Only the smaller child is counted, into the next free slot. The larger takes over its parent's histogram.
        smaller = nodes[newest]
        larger = nodes[newest + 1]
        if rows_in(larger.sums, rules.layout) < rows_in(smaller.sums, rules.layout):
            smaller, larger = larger, smaller
        smaller.slot = n_nodes // 2
        larger.slot = parent.slot
        parent_slot = parent.slot

        has_room = n_nodes < rules.most_nodes and larger.depth < rules.most_depth
        worth_searching = has_room and has_rows_to_split(larger.sums, rules)
