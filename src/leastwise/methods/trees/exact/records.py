"""What the compiled exact grower is handed.

A node is one range of positions, the same in every sorted column. Arrays are indexed either by row or by
position, and no two growing nodes share a row or a position, so threads can share the arrays.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.trees.exact.cells import Column
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

NO_CUT = 0  # a cut is the number of rows on its left


class Settings(NamedTuple):
    """How a tree is grown, in types that compile once. Sizes are numbers of rows, whatever the rows weigh."""

    most_depth: int
    leaf_size: int
    split_size: int  # at least two leaves' worth
    least_leaf_weight: float
    least_gain: float
    tried_columns: int
    most_unsorted_rows: int  # in a node that reads no sorted column
    random_cuts: bool
    cuts_among_rows: bool
    removes_trends: bool
    weighted: bool
    seed: int  # 0 tries the columns in order


class Training(NamedTuple):
    """The rows that a tree learns from, and the space in which they are rearranged."""

    X: Array
    sources: Array  # as in `Column`
    categorical: Array  # by column
    has_ties: Array
    # By column: the most rows in a node that searches it unsorted. Zeros pad it to a whole number of vectors.
    unsorted_limits: Array
    # (columns, positions): the rows in order of each column. A node's rows are read from the last, its home.
    # For absolute error, that is an extra one in order of the target. If no column is sorted, it is the only one.
    entries: Array
    y: Array
    weights: Array
    residuals: Array  # by row: its weight times its deviation from its node's mean
    goes_right: Array  # by row: its side in its node's split
    spare: Array  # (2, positions)


@step
def column_at(data: Training, number: int) -> Column:
    return Column(X=data.X, sources=data.sources, number=number, has_ties=data.has_ties[np.uint64(number)])


class SearchScratch(NamedTuple):
    """One thread's own space for the search."""

    column_order: Array
    runs: Array  # a row for each level of a category
    worksheet: Array  # for the unsorted search


class OpenNode(NamedTuple):
    """A node that is being split."""

    number: int  # its place among the nodes
    start: int
    stop: int
    value: float
    weight: float
    loss: float
    least_side_weight: float
    draws: int  # its first random counter
