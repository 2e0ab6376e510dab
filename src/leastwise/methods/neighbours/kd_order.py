"""Arrange points as a k-d tree would, so that every aligned run of them is compact."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below
from leastwise.runtime.kernel import kernel, step

# A cell's widest column is judged from about this many of its points. A poor choice costs only speed.
_JUDGED_POINTS = 24
# A cell of up to this many points is not worth sharing between threads.
_SHARED_SIZE = 10_000
_TASKS_PER_THREAD = 4


class _Cell(NamedTuple):
    start: int
    stop: int
    span: int  # its size if the points did not run out
    final_span: int  # that of the cells which it is to be cut into


def kd_order(points: Array, leaf: int) -> Array:
    """Runs of `leaf` times a power of two are cells of the tree, so it needs no links."""
    n = len(points)
    order = np.arange(n, dtype=np.uint32)
    keys = np.empty(n)
    most_unshared = max(_SHARED_SIZE, n // (_TASKS_PER_THREAD * threads.count()))
    span = leaf
    while span < n:
        span *= 2
    while span > leaf:
        # Large cells are halved once and handed round again; small ones are finished in one go.
        final_span = span // 2 if span > most_unshared else leaf
        cells = [_Cell(start=at, stop=min(at + span, n), span=span, final_span=final_span) for at in range(0, n, span)]
        threads.each(lambda cell: _split(points, order, keys, cell), cells)
        span = final_span
    return order


@kernel
def _split(points: Array, order: Array, keys: Array, cell: _Cell) -> None:
    """Halve the cell across its widest column, and then each half, and so on."""
    span = cell.span
    while span > cell.final_span:
        half = span // 2
        for start in range(cell.start, cell.stop - half, span):
            stop = min(start + span, cell.stop)
            column = _widest_column(points, order, start, stop)
            for i in range(start, stop):
                keys[i] = points[order[i], column]
            _select(keys, order, start, stop, start + half)
        span = half


@step
def _widest_column(points: Array, order: Array, start: int, stop: int) -> int:
    stride = max((stop - start) // _JUDGED_POINTS, 1)
    widest = 0
    most_scatter = -1.0
    for j in range(points.shape[1]):
        origin = points[order[start], j]
        total = squares = 0.0
        count = 0
        for i in range(start, stop, stride):
            value = points[order[i], j] - origin
            total += value
            squares += value * value
            count += 1
        scatter = squares - total * total / count
        if scatter > most_scatter:
            widest = j
            most_scatter = scatter
    return widest


@step
def _select(keys: Array, order: Array, start: int, stop: int, cut: int) -> None:
    """Quickselect: afterwards no key before `cut` exceeds one after it."""
    while start < cut < stop:
        drawn = keys[start + draw_below(start + stop, stop - start)]
        middle = keys[(start + stop) // 2]
        last = keys[stop - 1]
        pivot = max(min(drawn, middle), min(max(drawn, middle), last))  # the median of the three

        for takes_equals in (False, True):  # the second pass makes progress when the pivot is the least key
            edge = _partition(keys, order, start, stop, pivot, takes_equals)
            if edge > start:
                break
        if edge <= cut:
            start = edge
        elif takes_equals:
            return
        else:
            stop = edge


@step
def _partition(keys: Array, order: Array, start: int, stop: int, pivot: float, takes_equals: bool) -> np.int64:
    """Move the keys below the pivot to the front, without branches, and return where they end."""
    edge = np.uint64(start)  # an unsigned index needs no test for a negative one
    for i in range(np.uint64(start), np.uint64(stop)):
        key = keys[i]
        row = order[i]
        keys[i] = keys[edge]
        order[i] = order[edge]
        keys[edge] = key
        order[edge] = row
        edge += np.uint64((key < pivot) | (takes_equals & (not key > pivot)))
    return np.int64(edge)
