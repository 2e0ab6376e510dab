"""Columns cut into at most 255 ranges, so that a cell takes one byte."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.weighted import TIE
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import item
from leastwise.runtime.sorting import sort_with_order

MISSING_BIN = 0
MOST_BINS = 255  # for the values that are present
N_CODES = MOST_BINS + 1

_UNUSED_EDGE = float(np.finfo(float).max)
# Just past the middle, so that rounding cannot choose the side of a new value that lies halfway between two old ones.
_EDGE_POSITION = 0.5 + 1e-9
_ROWS_PER_TASK = 8192


@dataclass(frozen=True)
class Bins:
    edges: Array  # (columns, N_CODES): bin b holds the values above edge b - 1, up to edge b
    sizes: Array  # bins in each column, the missing one included
    categorical: Array

    @classmethod
    def of(cls, X: Array, weights: Array, categorical: Array | None = None, most: int = MOST_BINS) -> "Bins":
        """Bins of about equal weight. A category's levels each get their own."""
        n_columns = X.shape[1]
        is_category = np.zeros(n_columns, np.bool_) if categorical is None else categorical
        edges = np.full((n_columns, N_CODES), _UNUSED_EDGE)
        equal_weights = weighted.are_equal(weights)
        weights = for_kernel(weights)

        def cut(column: int) -> int:
            if is_category[column]:
                return _cut_between_levels(X[:, column], edges[column])
            if equal_weights:
                return _cut_at_quantiles(np.sort(for_kernel(X[:, column])), weights, most, edges[column])
            values, order = sort_with_order(X[:, column])
            return _cut_at_quantiles(values, weights[order], most, edges[column])

        sizes = np.array(threads.each(cut, range(n_columns)), np.int64)
        return cls(edges=edges, sizes=sizes, categorical=is_category)

    def codes(self, X: Array) -> Array:
        """The bin of each cell."""
        codes = np.empty(X.shape, np.uint8)

        def assign(rows: slice) -> None:
            _assign_bins(for_kernel(X[rows]), self.edges, codes[rows])

        threads.each(assign, blocks(len(X), _ROWS_PER_TASK))
        return codes


def _cut_between_levels(levels: Array, edges: Array) -> int:
    """Fill `edges` so that level k has bin k + 1. Return the number of bins, the missing one included."""
    highest = int(np.fmax.reduce(levels, initial=0))
    edges[1 : highest + 1] = np.arange(highest) + 0.5
    return highest + 2


@kernel
def _cut_at_quantiles(values: Array, weights: Array, most: int, edges: Array) -> int:
    """Fill `edges` from sorted values, NaN last. Return the number of bins, the missing one included.

    A heavily repeated value takes one bin, and the remaining bins are shared among the other values.
    """
    n_present = len(values)
    while n_present and math.isnan(values[n_present - 1]):
        n_present -= 1

    weight_left = 0.0
    distinct_left = 0
    for i in range(n_present):
        weight_left += weights[i]
        distinct_left += i == 0 or values[i] != values[i - 1]

    open_bin = 1
    open_weight = 0.0
    for i in range(n_present - 1):
        open_weight += weights[i]
        below = values[i]
        above = values[i + 1]
        if below == above:
            continue
        distinct_left -= 1
        later_bins = most - open_bin
        has_its_share = open_weight * (later_bins + 1) >= weight_left * (1 - TIE)
        if later_bins > 0 and (has_its_share or distinct_left <= later_bins):
            edge = below + (above - below) * _EDGE_POSITION
            edges[open_bin] = edge if edge < above else below  # there may be no double between the two
            weight_left -= open_weight
            open_bin += 1
            open_weight = 0.0
    return open_bin + 1


@kernel
def _assign_bins(X: Array, edges: Array, codes: Array) -> None:
    """A binary search without a branch. Unused edges lie above every value, so it always takes eight steps."""
    for column in range(X.shape[1]):
        start = column * N_CODES
        for row in range(len(X)):
            value = X[row, column]
            at = start  # the last edge known to lie below the value
            for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                is_below = item(edges, at + stride) < value
                at += stride * is_below
            codes[row, column] = choose(math.isnan(value), MISSING_BIN, at - start + 1)
