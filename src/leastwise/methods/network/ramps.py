"""A short cut through a first layer. A value is on the slope of at most one of its column's ramps.

The others are all at their tops or their bottoms, so what they add to each unit is looked up.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods.network.inputs import HIGH, LOW, ORIGIN, SLOPE, SOFTNESS, Inputs
from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.searching import count_below
from leastwise.runtime.simd import DOUBLES, SINGLES, item, load, multiply_add, splat, store

_OTHERS, _OWN = range(2)
# A knot is known to a double's rounding. Times a greater slope than this, that would show in single precision.
_STEEPEST = 1e8


class Ramps(NamedTuple):
    """Ramps come column after column, and rising within each."""

    columns: Array
    firsts: Array  # each column's first ramp
    knots: Array  # (columns, knots): where each later ramp starts, and then infinity
    shapes: Array  # (ramps, fields)
    # (ramps, 2, units): what the column's other ramps add while a value is on this one, and this one's weights
    table: Array

    @classmethod
    def of(cls, source: Array, shapes: Array, weights: Array) -> "Ramps":
        firsts = np.flatnonzero(np.diff(source, prepend=-1))
        counts = np.diff(firsts, append=len(source))
        starts = shapes[ORIGIN] + shapes[LOW] / shapes[SLOPE]
        at_bottom = shapes[LOW, :, None] * weights
        rise = shapes[HIGH, :, None] * weights - at_bottom

        n_units = weights.shape[1]
        knots = np.full((len(firsts), round_up(counts.max(), DOUBLES)), np.inf)
        table = aligned_zeros((len(source), 2, round_up(n_units, SINGLES)), np.float32)
        table[:, _OWN, :n_units] = weights
        for column, (first, count) in enumerate(zip(firsts, counts, strict=True)):
            own = slice(first, first + count)
            knots[column, : count - 1] = starts[own][1:]
            earlier_rises = rise[own].cumsum(axis=0) - rise[own]
            table[own, _OTHERS, :n_units] = at_bottom[own].sum(axis=0) - at_bottom[own] + earlier_rises
        return cls(columns=source[firsts], firsts=firsts, knots=knots, shapes=for_kernel(shapes.T), table=table)

    def sums(self, X: Array) -> Array:
        """What all the ramps add to each unit, and then zeros up to a whole vector."""
        out = np.empty((len(X), self.table.shape[2]), np.float32)
        _sum(self, for_kernel(X), np.empty(len(self.columns), np.int64), np.empty(len(self.columns), np.float32), out)
        return out


def are_ramps(inputs: Inputs) -> Array:
    """Which inputs can be looked up. Standardised inputs are as sharply clipped, but a column has only one."""
    is_sharp = inputs.shapes[SOFTNESS] == 0
    if inputs.waves:
        is_sharp[len(is_sharp) - len(inputs.waves) :] = False
    has_several = np.bincount(inputs.source, is_sharp) > 1

    # Between values that differ only by rounding, such as 0.3 and 0.1 + 0.2, a search could find the wrong ramp.
    farthest = np.abs(inputs.shapes[ORIGIN]).max()
    is_cliff = is_sharp & (inputs.shapes[SLOPE] * farthest > _STEEPEST)
    has_cliff = np.bincount(inputs.source, is_cliff) > 0
    return is_sharp & (has_several & ~has_cliff)[inputs.source]


@kernel
def _sum(ramps: Ramps, X: Array, places: Array, heights: Array, out: Array) -> None:
    width = out.shape[1]
    n_knots = ramps.knots.shape[1]
    for row in range(len(X)):
        for column in range(len(places)):
            value = item(X, row * X.shape[1] + item(ramps.columns, column))
            ramp = item(ramps.firsts, column) + count_below(ramps.knots, column * n_knots, n_knots, value)
            shape = ramps.shapes[np.uint64(ramp)]
            heights[column] = min(max((value - shape[ORIGIN]) * shape[SLOPE], shape[LOW]), shape[HIGH])
            places[column] = 2 * ramp * width

        for unit in range(0, width, SINGLES):
            total = splat(out, 0)
            for column in range(len(places)):
                others = load(ramps.table, places[column] + _OTHERS * width + unit)
                weights = load(ramps.table, places[column] + _OWN * width + unit)
                total = total + multiply_add(splat(out, heights[column]), weights, others)
            store(out, row * width + unit, total)
