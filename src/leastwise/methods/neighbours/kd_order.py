"""Arrange points as a k-d tree would, so that every aligned run of them is compact."""

from typing import Any

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below
from leastwise.runtime.kernel import kernel, step

_SAMPLE = 24
_SHARED_SIZE = 10_000


def kd_order(points: Array, leaf: int) -> Array:
    """Runs of `leaf` times a power of two are cells of the tree, so it needs no links."""
    n = len(points)
    order, keys = np.arange(n, dtype=np.uint32), np.empty(n)
    span = leaf << (max(n - 1, 0) // leaf).bit_length()
    while span > leaf:
        # Large cells are halved once and handed round again; small ones are finished in one go.
        until = span // 2 if span > max(_SHARED_SIZE, n // (4 * threads.count())) else leaf
        cells = [(start, min(start + span, n), span, until) for start in range(0, n, span)]
        threads.each(lambda cell: _split(points, order, keys, *cell), cells)
        span = until
    return order


@step
def _widest_column(points: Array, order: Array, start: int, stop: int) -> int:
    widest, most, stride = 0, -1.0, max((stop - start) // _SAMPLE, 1)
    for j in range(points.shape[1]):
        origin, total, squares, count = points[order[start], j], 0.0, 0.0, 0
        for i in range(start, stop, stride):
            value = points[order[i], j] - origin
            total, squares, count = total + value, squares + value * value, count + 1
        if squares - total * total / count > most:
            widest, most = j, squares - total * total / count
    return widest


@step
def _select(keys: Array, order: Array, start: Any, stop: Any, cut: int) -> None:
    """Quickselect without branches: afterwards no key before `cut` exceeds one after it."""
    while start < cut < stop:
        a = keys[start + draw_below(start + stop, stop - start)]
        b, c = keys[(start + stop) // 2], keys[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        for inclusive in (False, True):  # the second pass makes progress when the pivot is the least key
            edge = np.uint64(start)
            for i in range(np.uint64(start), np.uint64(stop)):
                key, row = keys[i], order[i]
                keys[i], order[i] = keys[edge], order[edge]
                keys[edge], order[edge] = key, row
                edge += np.uint64((key < pivot) | (inclusive & (not key > pivot)))
            if np.int64(edge) > start:
                break
        if np.int64(edge) <= cut:
            start = np.int64(edge)
        elif inclusive:
            return
        else:
            stop = np.int64(edge)


@kernel
def _split(points: Array, order: Array, keys: Array, first: int, last: int, span: int, until: int) -> None:
    while span > until:
        for start in range(first, last - span // 2, span):
            stop = min(start + span, last)
            column = _widest_column(points, order, start, stop)
            for i in range(start, stop):
                keys[i] = points[order[i], column]
            _select(keys, order, start, stop, start + span // 2)
        span //= 2
