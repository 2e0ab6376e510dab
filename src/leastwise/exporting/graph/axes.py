"""Searches for neighbours on symbolic arrays, and work along one axis, which suits a list of them of any length."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.values import Value, as_value
from leastwise.runtime.arrays import Array


class Found(NamedTuple):
    """Each is (rows, neighbours). See `operations.Nearest` for their length."""

    indices: Array
    distances: Array


def nearest(queries: Array, points: Array, k: int, manhattan: bool = False) -> Found:
    """With all the points, if there are fewer than k."""
    k = min(k, len(points))
    search = as_value(queries), points, k, manhattan
    shape = 1, k + 1  # never an axis of length 1, which would be simplified away
    return Found(
        indices=Value(ops.Nearest(*search), shape, np.int64), distances=Value(ops.NearestDistances(*search), shape)
    )


def coordinates_of_group(points: Array, members: Array, index: Array) -> Array:
    """For each cell of the index, a matrix of (axes, members)."""
    shape = (*index.shape, points.shape[1], members.shape[1])
    return Value(ops.Groups(points=points, members=members, index=as_value(index)), shape, points.dtype)


def take(source: Array, positions: ArrayLike, axis: int) -> Array:
    positions = np.asarray(positions)
    shape = (*source.shape[:axis], *positions.shape, *source.shape[axis + 1 :])
    return Value(ops.Take(source=as_value(source), positions=positions, axis=axis), shape, source.dtype)


def expand_dims(source: Array, axis: int) -> Array:
    shape = (*source.shape[:axis], 1, *source.shape[axis:])
    return Value(ops.ExpandDims(source=as_value(source), axis=axis), shape, source.dtype)


def sums_before(source: Array) -> Array:
    return Value(ops.SumsBefore(source=as_value(source)), source.shape, source.dtype)


def inner_products(left: Array, right: Array) -> Array:
    """From (rows, n, a) and (rows, n, b) to (rows, a, b)."""
    shape = 1, left.shape[2], right.shape[2]
    return Value(ops.InnerProducts(left=as_value(left), right=as_value(right)), shape, left.dtype)
