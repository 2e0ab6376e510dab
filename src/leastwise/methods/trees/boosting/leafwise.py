"""Grow one histogram tree, always splitting the leaf that gains most.

A team shares the work. Each member owns a shard of the rows, which it partitions and counts, and
a range of the columns, which it merges and searches. All members keep the same tree.
"""

from typing import Any

import numpy as np

from leastwise.methods.trees.boosting.histogram import count_rows, merge_counts, partition
from leastwise.methods.trees.boosting.histogram_splits import (
    LEFT_SUMS,
    LEFT_WEIGHT,
    NODE_SUMS,
    NODE_WEIGHT,
    OFFERED_CUT,
    OFFERED_TEST,
    SCORE,
    Rules,
    offer_split,
)
from leastwise.methods.trees.nodes import LEAF, LEVELS, MISSING_RIGHT
from leastwise.runtime.arrays import Array
from leastwise.runtime.barrier import meet
from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step

# The whole numbers kept for a node. Rows in and out of the bag each have a range, and SLOT is its histogram's.
TEST, LEFT, CUT, SUMS, SUMS_ON_LEFT, WEIGHT, WEIGHT_ON_LEFT, DEPTH, SLOT, START, STOP, SPARE_START, SPARE_STOP = range(
    13
)
# And its real numbers.
GAIN, VALUE, LOWEST, HIGHEST = range(4)


@step
def _split(
    nodes: Array, node: int, left: int, codes: Array, offsets: Array, rows: Array, goes_right: Array, spare: Array
) -> None:
    column, kind, cut = (nodes[node, TEST] - 1) // 3, (nodes[node, TEST] - 1) % 3, nodes[node, CUT]
    for b in range(offsets[column + 1] - offsets[column]):
        goes_right[b] = cut >> (b & 63) & 1 if kind == LEVELS else b > cut
    if kind == MISSING_RIGHT:
        goes_right[0] = 1
    for start in range(START, SPARE_STOP, 2):
        first, last = nodes[node, start], nodes[node, start + 1]
        middle = first + partition(codes, column, goes_right, rows[first:last], spare)
        nodes[left, start], nodes[left, start + 1] = first, middle
        nodes[left + 1, start], nodes[left + 1, start + 1] = middle, last
    nodes[node, LEFT], nodes[left, SUMS] = left, nodes[node, SUMS_ON_LEFT]
    nodes[left + 1, SUMS] = nodes[node, SUMS] - nodes[left, SUMS]
    nodes[left, WEIGHT] = nodes[node, WEIGHT_ON_LEFT]
    nodes[left + 1, WEIGHT] = nodes[node, WEIGHT] - nodes[left, WEIGHT]
    nodes[left, DEPTH] = nodes[left + 1, DEPTH] = nodes[node, DEPTH] + 1


@step
def grow_tree(
    codes: Array,
    packed: Array,
    units: Array,
    columns: Any,
    size: Any,
    rules: Rules,
    variance: float,
    draws: int,
    team: Any,
    own: Any,
    member: int,
) -> int:
    """From the root that the member's first node describes. Return the number of nodes.

    `packed` and `units` are what each row adds to a histogram's first plane, and to its plane of weights.
    """
    arrivals, rows, all_nodes, counts, pool, offers = team
    reals, spare, goes_right, ranked, frontier = own
    most_leaves, most_depth = size
    offsets, mask = columns[0], rules.count_mask
    nodes, p, members = all_nodes[member], codes.shape[1], len(all_nodes)
    planes = 2 if rules.weight_plane else 1
    low, high = p * member // members, p * (member + 1) // members
    count, small, larger_slot, waiting, searching = 1, 0, -1, 0, True
    while True:
        newest = max(count - 2, 0)
        for node in range(newest, count):
            nodes[node, TEST], nodes[node, LEFT] = LEAF, node
        if searching:
            own_rows = rows[nodes[small, START] : nodes[small, STOP]]
            for plane in range(planes):
                bins = counts[member][plane * rules.weight_plane :]
                count_rows(codes, offsets, units if plane else packed, own_rows, bins)
            meet(arrivals, members)
            for plane in range(planes):
                start = plane * rules.weight_plane
                merge_counts(counts, offsets[low : high + 1], start, pool, nodes[small, SLOT], larger_slot)
            for node in range(newest, count):
                draw, offer = draws + node * (2 * p + 1), offers[member, node - newest]
                offer_split(pool[nodes[node, SLOT]], columns, low, high, rules, variance, draw, ranked, offer)
            meet(arrivals, members)
        for node in range(newest, count if searching else 0):
            offer = offers[0, node - newest]
            for other in range(1, members):
                if offers[other, node - newest, SCORE] > offer[SCORE]:
                    offer = offers[other, node - newest]
            nodes[node, SUMS], nodes[node, WEIGHT] = offer[NODE_SUMS], offer[NODE_WEIGHT]
            unsplit = float(offer[NODE_SUMS] >> rules.shift) ** 2 / (offer[NODE_WEIGHT] + rules.l2)
            reals[node, GAIN] = reinterpret(offer[SCORE], np.float64) - unsplit
            if offer[OFFERED_TEST] and reals[node, GAIN] > 1e-6 * unsplit + 1e-9 * variance:
                nodes[node, CUT] = offer[OFFERED_CUT]
                nodes[node, SUMS_ON_LEFT], nodes[node, WEIGHT_ON_LEFT] = offer[LEFT_SUMS], offer[LEFT_WEIGHT]
                frontier[waiting, 0], frontier[waiting, 1] = node, offer[OFFERED_TEST]
                waiting += 1
        if not waiting or count + 2 > 2 * most_leaves:
            return count

        chosen = 0
        for k in range(1, waiting):
            if reals[frontier[k, 0], GAIN] > reals[frontier[chosen, 0], GAIN]:
                chosen = k
        node, waiting = frontier[chosen, 0], waiting - 1
        nodes[node, TEST] = frontier[chosen, 1]
        frontier[chosen, 0], frontier[chosen, 1] = frontier[waiting, 0], frontier[waiting, 1]
        _split(nodes, node, count, codes, offsets, rows, goes_right, spare)
        # Only the smaller child is counted. The larger takes over its parent's histogram, less that.
        small = count + (nodes[count + 1, SUMS] & mask < nodes[count, SUMS] & mask)
        large, larger_slot = 2 * count + 1 - small, nodes[node, SLOT]
        nodes[small, SLOT], nodes[large, SLOT] = (count + 1) // 2, larger_slot
        count += 2
        has_rows_to_split = nodes[large, SUMS] & mask >= 2 * rules.leaf_size
        searching = count < 2 * most_leaves - 1 and nodes[large, DEPTH] < most_depth and has_rows_to_split
