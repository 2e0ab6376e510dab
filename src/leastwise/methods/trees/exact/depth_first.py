"""Grow an exact tree depth first, from a stack of nodes that wait to be split."""

from leastwise.methods.trees.exact.absolute import TargetList, describe_absolute
from leastwise.methods.trees.exact.cells import differ
from leastwise.methods.trees.exact.chance import node_draws
from leastwise.methods.trees.exact.monotone import Monotone, bound_children
from leastwise.methods.trees.exact.poisson import poisson_loss
from leastwise.methods.trees.exact.records import NO_CUT, OpenNode, SearchScratch, Settings, Training, column_at
from leastwise.methods.trees.exact.splitting import best_split
from leastwise.methods.trees.exact.squared import describe_squared, remove_trend
from leastwise.methods.trees.exact.tree import Tree
from leastwise.methods.trees.nodes import LEAF, make_test
from leastwise.methods.trees.partition import partition
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.rolled import keep_loops_rolled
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
def _put_on_stack(stack: Array, slot: int, index: int, start: int, stop: int, depth: int) -> None:
    stack[slot, INDEX] = index
    stack[slot, START] = start
    stack[slot, STOP] = stop
    stack[slot, DEPTH] = depth


@step
def _side_of(row: int, goes_right: Array) -> int:
    return item(goes_right, row)


@step
def _is_read_again(data: Training, number: int, entries: Array, n_rows: int) -> bool:
    """Whether a child of so many rows searches this sorted column. One that is constant stays so."""
    if n_rows <= item(data.unsorted_limits, number):
        return False
    return differ(column_at(data, number), item(entries, 0), item(entries, len(entries) - 1))


@kernel
def grow_from(
    data: Training,
    settings: Settings,
    targets: TargetList | None,
    counts: Array | None,
    monotone: Monotone | None,
    nodes: Tree,
    scratch: SearchScratch,
    stack: Array,
    once: bool,
) -> int:
    """Grow from the one node on `stack`, or with `once` only split it. Return how many nodes remain there.

    The `nodes` have holes: a split at position m owns nodes 2m - 1 and 2m, so threads never compete.

    `targets` is for absolute error, and `counts` is the target again for the Poisson deviance. Where either of them
    or `monotone` is None, the code for it is left uncompiled.
    """
    keep_loops_rolled()  # most nodes have a handful of rows
    entries = data.entries
    home = len(entries) - 1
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
        nodes.value[index] = value
        nodes.weight[index] = weight
        nodes.loss[index] = loss
        nodes.rows[index] = len(own)
        if monotone is not None:
            nodes.value[index] = min(max(value, monotone.lowest[index]), monotone.highest[index])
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
            draws=node_draws(settings.seed, len(data.y), start, stop),
        )
        split = best_split(data, settings, targets, counts, monotone, scratch, node)
        if split.cut == NO_CUT:
            continue

        middle = start + split.cut
        left = 2 * middle - 1
        nodes.test[index] = make_test(split.column, split.kind)
        nodes.left[index] = left
        nodes.number[index] = split.number
        if monotone is not None:
            bound_children(monotone, split.column, index, left)

        n_right = stop - middle
        larger = max(split.cut, n_right)
        children_are_leaves = depth + 1 >= settings.most_depth or larger < settings.split_size
        only_home = children_are_leaves or larger <= settings.most_unsorted_rows
        for number in range(home if only_home else 0, home + 1):
            if number == split.column and split.is_in_order:
                continue
            rows = entries[number, start:stop]
            if number == home or _is_read_again(data, number, rows, larger):
                partition(rows, _side_of, data.goes_right, data.spare[0, start:stop])

        if settings.removes_trends and not data.categorical[split.column]:
            for side in (own[: split.cut], own[split.cut :]):
                remove_trend(side, column_at(data, split.column), data.y, data.weights)

        left_slot = height + 1 if split.cut <= n_right else height
        right_slot = height if split.cut <= n_right else height + 1
        _put_on_stack(stack, left_slot, left, start, middle, depth + 1)
        _put_on_stack(stack, right_slot, left + 1, middle, stop, depth + 1)
        height += 2
        if once:
            break
    return height
