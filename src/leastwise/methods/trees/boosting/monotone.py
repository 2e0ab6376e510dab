"""Leaf values that keep predictions monotone in the columns that have a direction."""

import numpy as np

from leastwise.methods.trees.boosting.workspace import ROOT
from leastwise.methods.trees.nodes import LEAF, column_of
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step


@step
def enforce_directions(tree: Array, directions: Array) -> None:
    """Clamp values so that, below a split of such a column, the leaves of one side never cross those of the other."""
    # From the leaves up, a split's value is the weighted mean of its children's.
    for index in range(len(tree) - 1, -1, -1):
        node = tree[index]
        if node.test != LEAF:
            left = tree[node.left]
            right = tree[node.left + 1]
            left_share = left.weight / node.weight
            node.value = left_share * left.value + (1 - left_share) * right.value

    # From the root down, children inherit their parent's bounds, and a direction puts a new one between them.
    tree[ROOT].lowest = -np.inf
    tree[ROOT].highest = np.inf
    for index in range(len(tree)):
        node = tree[index]
        if node.test == LEAF:
            node.value = min(max(node.value, node.lowest), node.highest)
            continue
        left = tree[node.left]
        right = tree[node.left + 1]
        left.lowest = right.lowest = node.lowest
        left.highest = right.highest = node.highest
        middle = min(max((left.value + right.value) / 2, node.lowest), node.highest)
        direction = directions[column_of(node.test)]
        if direction > 0:
            left.highest = right.lowest = middle
        elif direction < 0:
            left.lowest = right.highest = middle
