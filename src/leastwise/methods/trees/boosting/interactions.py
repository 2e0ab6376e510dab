"""Limits on which columns one branch of a tree may split on."""

from typing import NamedTuple

from leastwise.methods.trees.boosting.workspace import ROOT
from leastwise.methods.trees.nodes import column_of
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step


class Interactions(NamedTuple):
    """The columns of a branch must all lie in one group, and number at most `most_columns`."""

    groups: Array  # (groups, columns) of flags
    most_columns: int


@step
def _holds_branch(group: Array, nodes: Array, leaf: int) -> bool:
    while leaf != ROOT:
        leaf = nodes[leaf].parent
        if not group[column_of(nodes[leaf].test)]:
            return False
    return True


@step
def mark_allowed(interactions: Interactions, nodes: Array, leaf: int, allowed: Array) -> int:
    """Flag the columns on which a leaf may split, and return how many there are."""
    for column in range(len(allowed)):
        allowed[column] = False

    # Those above it are always allowed.
    count = 0
    node = leaf
    while node != ROOT:
        node = nodes[node].parent
        column = column_of(nodes[node].test)
        count += not allowed[column]
        allowed[column] = True
    if count == interactions.most_columns:
        return count

    for index in range(len(interactions.groups)):
        group = interactions.groups[index]
        if _holds_branch(group, nodes, leaf):
            for column in range(len(allowed)):
                if group[column] and not allowed[column]:
                    allowed[column] = True
                    count += 1
    return count


@step
def nth_allowed(allowed: Array, n: int) -> int:
    """The allowed column that has `n` others before it."""
    column = 0
    while n or not allowed[column]:
        n -= allowed[column]
        column += 1
    return column
