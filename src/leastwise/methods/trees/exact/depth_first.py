"""Grow an exact tree depth first, from a stack of nodes that wait to be split."""

import numpy as np

from leastwise.methods.trees.exact.absolute import TargetList, describe_absolute
from leastwise.methods.trees.exact.entries import rank_of, row_of
from leastwise.methods.trees.exact.monotone import Monotone, bound_children
from leastwise.methods.trees.exact.poisson import poisson_loss
from leastwise.methods.trees.exact.records import NO_CUT, GrownNodes, OpenNode, SearchScratch, Settings, Training
from leastwise.methods.trees.exact.splitting import as_test, best_split, is_rearranged
from leastwise.methods.trees.exact.squared import describe_squared, remove_trend
from leastwise.methods.trees.exact.tree import LOSS, NUMBER, ROWS, VALUE, WEIGHT
from leastwise.methods.trees.nodes import LEAF
from leastwise.methods.trees.partition import partition
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item

# A row of the stack is a waiting node: its index, its range of positions and its depth.
INDEX = 0
START = 1
STOP = 2
DEPTH = 3
# The smaller child always goes on top, which bounds the stack by the logarithm of the number of rows.
STACK_SHAPE = (64, 4)

# A side's weight is found by subtraction, so below this share of the node's it is only rounding error.
_LEAST_WEIGHT_SHARE = 1e-15


@step
def put_on_stack(stack: Array, slot: int, index: int, start: int, stop: int, depth: int) -> None:
    stack[slot, INDEX] = index
    stack[slot, START] = start
    stack[slot, STOP] = stop
    stack[slot, DEPTH] = depth


@step
def _mark_sides(arranged: Array, cut: int, weights: Array, goes_right: Array) -> float:
    """Note the side that each row takes, and return the weight on the left."""
    for i in range(len(arranged)):
        goes_right[np.uint64(row_of(item(arranged, i)))] = i >= cut
    left_weight = 0.0
    for i in range(cut):
        left_weight += item(weights, row_of(item(arranged, i)))
    return left_weight


@step
def _side_of(entry: int, goes_right: Array) -> int:
    return item(goes_right, row_of(entry))


@kernel
def grow_from(
    data: Training,
    settings: Settings,
    targets: TargetList | None,
    counts: Array | None,
    monotone: Monotone | None,
    nodes: GrownNodes,
    goes_right: Array,
    scratch: SearchScratch,
    stack: Array,
    once: bool,
) -> int:
    """Grow from the one node on `stack`, or with `once` only split it. Return how many nodes remain there.

    `targets` is for absolute error, and `counts` is the target again for the Poisson deviance. Where either of them
    or `monotone` is None, the code for it is left uncompiled.
    """
    entries = data.entries
    home = len(entries) - 1  # the column from which a node's rows are read
    height = 1
    while height:
        height -= 1
        index = stack[height, INDEX]
        start = stack[height, START]
        stop = stack[height, STOP]
        depth = stack[height, DEPTH]

        own = entries[home, start:stop]
        value, weight, loss = describe_squared(own, data.y, data.weights, data.residuals)
        if targets is not None:
            value, loss = describe_absolute(own, data.y, data.weights, weight, targets, start)
        if counts is not None:
            loss = poisson_loss(own, counts, data.weights, value)
        nodes.test[index] = LEAF
        nodes.facts[index, VALUE] = value
        nodes.facts[index, WEIGHT] = weight
        nodes.facts[index, LOSS] = loss
        nodes.facts[index, ROWS] = len(own)
        if monotone is not None:
            nodes.facts[index, VALUE] = min(max(value, monotone.lowest[index]), monotone.highest[index])
        if depth >= settings.most_depth or loss == 0 or len(own) < settings.split_size:
            continue
        if weight < 2 * settings.least_leaf_weight:
            continue

        node = OpenNode(
            number=index,
            start=start,
            stop=stop,
            value=value,
            weight=weight,
            loss=loss,
            least_side_weight=max(weight * _LEAST_WEIGHT_SHARE, settings.least_leaf_weight),
        )
        split = best_split(data, settings, targets, counts, monotone, scratch, node)
        if split.cut == NO_CUT:
            continue

        left_weight = _mark_sides(split.entries, split.cut, data.weights, goes_right)
        right_is_heavier = left_weight < weight * (0.5 - TIE)
        test, number = as_test(split, data.X, right_is_heavier)
        middle = start + split.cut
        left = 2 * middle - 1
        nodes.test[index] = test
        nodes.left[index] = left
        nodes.facts[index, NUMBER] = number
        if monotone is not None:
            bound_children(monotone, split.column, index, left)

        # Only the home column has to follow its rows into leaves, and a constant one is never read again.
        n_right = stop - middle
        children_are_leaves = depth + 1 >= settings.most_depth or max(split.cut, n_right) < settings.split_size
        first_column = home if children_are_leaves else 0
        for column in range(first_column, home + 1):
            if column == split.column and not is_rearranged(split.kind):
                continue
            if column == home or rank_of(entries[column, start]) != rank_of(entries[column, stop - 1]):
                partition(entries[column, start:stop], _side_of, goes_right, data.spare[0, start:stop])

        if settings.removes_trends and not data.categorical[split.column]:
            remove_trend(entries[home, start:middle], data.X, split.column, data.y, data.weights)
            remove_trend(entries[home, middle:stop], data.X, split.column, data.y, data.weights)

        left_slot = height + 1 if split.cut <= n_right else height
        right_slot = height if split.cut <= n_right else height + 1
        put_on_stack(stack, left_slot, left, start, middle, depth + 1)
        put_on_stack(stack, right_slot, left + 1, middle, stop, depth + 1)
        height += 2
        if once:
            break
    return height
