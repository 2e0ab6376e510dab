"""What the compiled exact grower is handed.

A node is one range of positions, the same in every sorted column. Arrays are indexed either by row or by
position, and no two growing nodes share a row or a position, so threads can share the arrays.
"""

from typing import NamedTuple

from leastwise.runtime.arrays import Array

NO_CUT = 0  # a cut is the number of rows on its left


class Settings(NamedTuple):
    """How a tree is grown, in types that compile once. Sizes are numbers of rows, whatever the rows weigh."""

    most_depth: int
    leaf_size: int
    split_size: int  # at least two leaves' worth
    least_leaf_weight: float
    least_gain: float
    tried_columns: int
    random_cuts: bool
    cuts_among_rows: bool
    removes_trends: bool
    weighted: bool
    seed: int  # 0 tries the columns in order


class Training(NamedTuple):
    """The rows that a tree learns from, and the space in which they are rearranged."""

    X: Array
    categorical: Array
    entries: Array  # (columns, positions). For absolute error, a last column is in order of the target.
    y: Array
    weights: Array
    residuals: Array  # by row: its weight times its deviation from its node's mean
    spare: Array  # (2, positions)


class GrownNodes(NamedTuple):
    """The arrays of a `Tree`, with holes: a split at position m owns nodes 2m - 1 and 2m, so threads never compete."""

    test: Array
    left: Array
    facts: Array


class SearchScratch(NamedTuple):
    """One thread's own space for the search."""

    column_order: Array
    runs: Array  # a row for each level of a category


class OpenNode(NamedTuple):
    """A node that is being split."""

    number: int  # its place among the `GrownNodes`
    start: int
    stop: int
    value: float
    weight: float
    loss: float
    least_side_weight: float


class ExactSplit(NamedTuple):
    """A node's entries in some order, cut in two."""

    entries: Array
    cut: int
    column: int
    kind: int
    threshold: float  # NaN unless it was drawn at random
