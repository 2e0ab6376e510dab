"""Trees and tables on symbolic arrays, and the searches that are made of them."""

from collections.abc import Sequence

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.values import Value, as_value
from leastwise.methods.trees.forest import Forest
from leastwise.methods.trees.nodes import LEAF, MISSING_LEFT, make_test
from leastwise.runtime.arrays import Array

NOT_FOUND = -1


def sum_of_trees(features: Array, forests: Sequence[Forest]) -> Array:
    """A column for each forest, without its base and scale."""
    return Value(ops.Trees(features=as_value(features), forests=tuple(forests)), (1, len(forests)))


def look_up(table: Array, index: Array) -> Array:
    """`table[index]`, for an index that is whole and within the table."""
    return _look_up(table, index, low=np.zeros((), int), high=np.array(len(table) - 1))


def look_up_each(tables: Sequence[Array], indices: Array, tolerance: float = 0.0) -> Array:
    """Column j of the indices is looked up in table j."""
    sizes = np.array([len(table) for table in tables])
    starts = np.cumsum(sizes) - sizes
    return _look_up(np.concatenate(tables), indices + starts, low=starts, high=starts + sizes - 1, tolerance=tolerance)


def _look_up(table: Array, index: Array, low: Array, high: Array, tolerance: float = 0.0) -> Array:
    table = table if table.dtype == np.float32 else table.astype(float)
    low, high = (np.broadcast_to(end, index.shape[1:]) for end in (low, high))
    operation = ops.Lookup(table=table, index=as_value(index), low=low, high=high, tolerance=tolerance)
    return Value(operation, (*index.shape, *table.shape[1:]), table.dtype)


def by_code(tables: Sequence[Array], codes: Array, otherwise: Sequence[float] | Array | float) -> Array:
    """Column j of the codes is looked up in table j. A gap, or a code that the table lacks, gets `otherwise`."""
    sizes = np.array([len(table) for table in tables])
    defaults = np.broadcast_to(otherwise, len(tables))
    with_defaults = [np.append(table, default) for table, default in zip(tables, defaults, strict=True)]
    return look_up_each(with_defaults, np.where((codes >= 0) & (codes < sizes), codes, sizes))


def count_below(values: Array, knots: Sequence[Array]) -> Array:
    """For column j, how many of its rising `knots[j]` lie below the value. None lies below a gap."""
    return sum_of_trees(values, [_search_tree(column, own) for column, own in enumerate(knots)])


def _search_tree(column: int, knots: Array) -> Forest:
    """A balanced tree whose leaves count the knots to their left, built a level at a time."""
    tests, numbers, lefts = [], [], []
    least, most = np.array([0]), np.array([len(knots)])  # the counts that each node can still give
    padded = np.append(knots, np.nan)
    n_nodes = 0
    while len(least):
        own = n_nodes + np.arange(len(least))
        n_nodes += len(least)
        splits = least < most
        middle = (least + most) // 2
        tests.append(np.where(splits, make_test(column, MISSING_LEFT), LEAF))
        numbers.append(np.where(splits, padded[middle], least))
        lefts.append(np.where(splits, n_nodes + 2 * (np.cumsum(splits) - 1), own))
        least = np.column_stack([least, middle + 1])[splits].ravel()
        most = np.column_stack([middle, most])[splits].ravel()
    return Forest(
        starts=np.array([0, n_nodes], np.int32),
        test=np.concatenate(tests, dtype=np.int32),
        number=np.concatenate(numbers),
        left=np.concatenate(lefts, dtype=np.int32),
    )


def interpolated(values: Array, knots: Sequence[Array], heights: Sequence[Array]) -> Array:
    """`numpy.interp` of each column, on its own knots. A gap stays a gap. Of equal knots, the first counts."""
    lines = [_lines_between(own, np.asarray(up, float)) for own, up in zip(knots, heights, strict=True)]
    line = look_up_each(lines, count_below(values, knots))
    origin, height, slope = line[:, :, 0], line[:, :, 1], line[:, :, 2]
    return height + slope * (values - origin)


def _lines_between(knots: Array, heights: Array) -> Array:
    """The origin, height and slope of each piece, with a level one at each end."""
    widths = np.diff(knots)
    widths = np.where(widths > 0, widths, np.inf)  # no value lies between equal knots
    slopes = np.concatenate([[0], np.diff(heights) / widths, [0]])
    return np.column_stack([np.append(knots[0], knots), np.append(heights[0], heights), slopes])


def position_among(values: Array, known: Sequence[Array]) -> Array:
    """For column j, where its value is in the rising `known[j]`, or NOT_FOUND."""
    positions = count_below(values, [own[:-1] for own in known])
    return np.where(look_up_each(known, positions) == values, positions, NOT_FOUND)


def by_combination(values: Array, combinations: Array, results: Array, otherwise: Array | float) -> Array:
    """The result of the combination that a row equals, where a gap equals a gap. It has one number for each row."""
    beyond_all = float(np.finfo(float).max)
    values = np.where(np.isnan(values), beyond_all, values)
    combinations = np.nan_to_num(combinations, nan=beyond_all)

    # A column at a time, so that a combination's number stays below the square of their count.
    distinct, numbers = np.unique(combinations[:, 0], return_inverse=True)
    found = position_among(values[:, [0]], [distinct])
    for column in range(1, combinations.shape[1]):
        distinct, codes = np.unique(combinations[:, column], return_inverse=True)
        own = position_among(values[:, [column]], [distinct])
        so_far, numbers = np.unique(numbers * len(distinct) + codes, return_inverse=True)
        joined = np.where((found == NOT_FOUND) | (own == NOT_FOUND), NOT_FOUND, found * len(distinct) + own)
        found = position_among(joined, [so_far.astype(float)])
    result = look_up(results[np.argsort(numbers)], np.maximum(found, 0))
    return np.where(found[:, 0] == NOT_FOUND, otherwise, result[:, 0])
