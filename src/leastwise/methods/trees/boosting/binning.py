"""Columns cut into at most 255 ranges, a byte a cell. Bin 0 is for missing values."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import item
from leastwise.runtime.sorting import sort_with_order

MOST_BINS = 255
_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True)
class Bins:
    edges: Array  # (columns, 256): bin b holds the values above edge b - 1, up to edge b
    sizes: Array  # bins in each column, the missing one included
    categorical: Array

    @classmethod
    def of(cls, X: Array, weights: Array, categorical: Array | None = None, most: int = MOST_BINS) -> "Bins":
        """Bins of about equal weight. A category's levels each get their own."""
        p = X.shape[1]
        flags = np.zeros(p, np.bool_) if categorical is None else categorical
        edges, sizes = np.full((p, 256), _LARGEST), np.empty(p, np.int64)
        uniform = weighted.are_equal(weights)

        def cut(j: int) -> None:
            if flags[j]:
                count = int(np.fmax.reduce(X[:, j], initial=0))
                edges[j, 1 : count + 1], sizes[j] = np.arange(count) + 0.5, count + 2
            elif uniform:
                sizes[j] = _cut(np.sort(for_kernel(X[:, j])), weights, most, edges[j])
            else:
                values, order = sort_with_order(X[:, j])
                sizes[j] = _cut(values, weights[order], most, edges[j])

        weights = for_kernel(weights)
        threads.each(cut, range(p))
        return cls(edges, sizes, flags)

    def codes(self, X: Array) -> Array:
        out = np.empty(X.shape, np.uint8)
        threads.each(lambda rows: _assign(for_kernel(X[rows]), self.edges, out[rows]), blocks(len(X), 8192))
        return out


@kernel
def _cut(values: Array, weights: Array, most: int, edges: Array) -> int:
    """A heavily repeated value takes one bin, and the remaining bins are shared among the other values."""
    n = len(values)
    while n and values[n - 1] != values[n - 1]:
        n -= 1
    remaining, distinct = 0.0, 0
    for i in range(n):
        remaining += weights[i]
        distinct += i == 0 or values[i] != values[i - 1]
    count, held = 1, 0.0
    for i in range(n - 1):
        held += weights[i]
        if values[i] != values[i + 1]:
            distinct -= 1
            if count < most and (distinct <= most - count or held * (most - count + 1) >= remaining * (1 - 1e-10)):
                edge = values[i] + (values[i + 1] - values[i]) * (0.5 + 1e-9)
                edges[count] = edge if edge < values[i + 1] else values[i]
                count, remaining, held = count + 1, remaining - held, 0.0
    return count + 1


@kernel
def _assign(X: Array, edges: Array, out: Array) -> None:
    for j in range(X.shape[1]):
        for i in range(len(X)):
            value, at = X[i, j], j * 256
            for half in (128, 64, 32, 16, 8, 4, 2, 1):
                at += half * (item(edges, at + half) < value)
            out[i, j] = (at - j * 256 + 1) * (value == value)
