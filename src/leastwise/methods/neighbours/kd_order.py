"""Arrange points as a k-d tree would, so that every aligned run of them is compact.

While it is being placed, a point is one integer key: the leading bits of a coordinate, and then the point's index. So
no two keys are equal, and moving a point moves one word.
"""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import prefetch, reinterpret
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.selecting import INDEX_BITS, key_of, select
from leastwise.runtime.simd import item

# A cell's widest column is judged from about this many of its points. A poor choice costs only speed.
_JUDGED_POINTS = 24
# A cell of up to this many points is not worth sharing between threads.
_SHARED_SIZE = 10_000
_TASKS_PER_THREAD = 4
_LOOK_AHEAD = 48  # a cell's points are scattered, so each is fetched this many early


class _Cell(NamedTuple):
    start: int
    stop: int
    span: int  # its size if the points did not run out
    final_span: int  # that of the cells which it is to be cut into


def kd_order(points: Array, leaf: int) -> Array:
    """Runs of `leaf` times a power of two are cells of the tree, so it needs no links."""
    n = len(points)
    keys = np.arange(n, dtype=np.int64)
    most_unshared = max(_SHARED_SIZE, n // (_TASKS_PER_THREAD * threads.available()))
    span = leaf
    while span < n:
        span *= 2
    while span > leaf:
        # Large cells are halved once and handed round again; small ones are finished in one go.
        final_span = span // 2 if span > most_unshared else leaf
        cells = [_Cell(start=at, stop=min(at + span, n), span=span, final_span=final_span) for at in range(0, n, span)]
        threads.each(lambda cell: _split(points, keys, cell, np.empty((2, points.shape[1]))), cells)
        span = final_span
    return keys.astype(np.uint32)


@kernel
def _split(points: Array, keys: Array, cell: _Cell, sums: Array) -> None:
    """Halve the cell across its widest column, and then each half, and so on.

    Cells that start at one place are halved one after another, which is depth first: their points are still cached.
    """
    for start in range(cell.start, cell.stop, 2 * cell.final_span):
        span = cell.span
        while span > cell.final_span:
            half = span // 2
            if (start - cell.start) % span == 0 and start + half < cell.stop:
                own_keys = keys[start : min(start + span, cell.stop)]
                _key_by(_widest_column(points, own_keys, sums), points, own_keys)
                select(own_keys, half)
            span = half


@step
def _widest_column(points: Array, keys: Array, sums: Array) -> int:
    totals = sums[0]
    squares = sums[1]
    for j in range(len(totals)):
        totals[j] = squares[j] = 0.0
    origin = points[keys[0] & INDEX_BITS]
    count = 0
    for i in range(0, len(keys), max(len(keys) // _JUDGED_POINTS, 1)):
        point = points[keys[i] & INDEX_BITS]
        for j in range(len(totals)):
            value = point[j] - origin[j]
            totals[j] += value
            squares[j] += value * value
        count += 1

    widest = 0
    most_scatter = -1.0
    for j in range(len(totals)):
        scatter = squares[j] - totals[j] * totals[j] / count
        if scatter > most_scatter:
            widest = j
            most_scatter = scatter
    return widest


@step
def _key_by(column: int, points: Array, keys: Array) -> None:
    """Measured from a usual point of the cell, coordinates keep six digits of its width however far out it lies."""
    p = points.shape[1]
    last = len(keys) - 1
    a = points[keys[0] & INDEX_BITS, column]
    b = points[keys[last // 2] & INDEX_BITS, column]
    c = points[keys[last] & INDEX_BITS, column]
    origin = max(min(a, b), min(max(a, b), c))  # their median
    for i in range(len(keys)):
        prefetch(points, (item(keys, min(i + _LOOK_AHEAD, last)) & INDEX_BITS) * p + column)
        index = keys[i] & INDEX_BITS
        bits = reinterpret(item(points, index * p + column) - origin, np.int64)
        keys[i] = key_of(bits, index)
