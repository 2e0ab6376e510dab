"""An axis lays a column's values out on cells: one for gaps, and one for each knot or level."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import item
from leastwise.runtime.stored import Stored

# The cell of a gap, and of a level that training did not have. Knot or level k has cell k + 1.
GAP = 0
# An interval that overflowed would give a position of NaN, which is in no cell.
_LARGEST_KNOT = np.finfo(np.float64).max / 2


@dataclass(frozen=True, eq=False)
class Axis(Stored):
    """A number between two knots belongs partly to each, and one beyond them all belongs to the nearest."""

    column: int
    knots: Floats  # rising. For a category, the codes of its levels
    is_category: bool
    shares: Floats  # of the training weight, in each cell

    @property
    def size(self) -> int:
        return len(self.knots) + 1

    def check(self, n_columns: int) -> None:
        require(0 <= self.column < n_columns, "axis")
        require(self.knots.ndim == 1 and len(self.knots) > 0, "knots")
        require((np.abs(self.knots) <= _LARGEST_KNOT).all() and (np.diff(self.knots) > 0).all(), "knots")
        require(self.shares.shape == (self.size,), "shares")
        require(not self.is_category or np.array_equal(self.knots, np.arange(len(self.knots))), "levels")


class PackedAxes(NamedTuple):
    """Axes as kernels take them."""

    columns: Array
    are_categories: Array
    knots: Array  # of each axis in turn
    starts: Array  # where each axis's knots start, and last where they all end

    @classmethod
    def of(cls, axes: Sequence[Axis]) -> Self:
        return cls(
            columns=np.array([axis.column for axis in axes], np.int64),
            are_categories=np.array([axis.is_category for axis in axes], np.bool_),
            knots=np.concatenate([np.empty(0), *(axis.knots for axis in axes)]),
            starts=np.cumsum([0, *(len(axis.knots) for axis in axes)]),
        )

    def positions(self, X: Array) -> Array:
        """(axes, rows). A position of 2.25 is a quarter of the way from cell 2 to cell 3."""
        out = np.empty((len(self.columns), len(X)))
        _locate(for_kernel(X), self, out)
        return out


def positions_among(knots: Array, values: Array) -> Array:
    """On an axis with these knots. The slopes of `np.interp` would overflow between the tiniest numbers."""
    axis = Axis(column=0, knots=knots, is_category=False, shares=np.empty(0))
    return PackedAxes.of([axis]).positions(values[:, None])[0]


@step
def cell_below(position: float, size: int) -> int:
    """The first of the two cells that share a position, on an axis of this size."""
    return min(int(position), size - 2)


@kernel
def _locate(X: Array, axes: PackedAxes, out: Array) -> None:
    for axis in range(len(axes.columns)):
        start = axes.starts[axis]
        count = axes.starts[axis + 1] - start
        for row in range(len(X)):
            value = X[row, axes.columns[axis]]
            if axes.are_categories[axis]:
                out[axis, row] = math.floor(value) + 1 if 0 <= value < count else GAP
            elif math.isnan(value):
                out[axis, row] = GAP
            else:
                out[axis, row] = 1 + _among_knots(value, axes.knots, start, count)


@step
def _among_knots(value: float, knots: Array, start: int, count: int) -> float:
    """From 0 at the first knot to `count` - 1 at the last, by a binary search without a branch."""
    if count == 1:
        return 0.0
    below = start
    intervals = count - 1
    while intervals > 1:
        half = intervals // 2
        below += choose(item(knots, below + half) <= value, half, 0)
        intervals -= half
    low = item(knots, below)
    fraction = (value - low) / (item(knots, below + 1) - low)
    return below - start + min(max(fraction, 0.0), 1.0)
