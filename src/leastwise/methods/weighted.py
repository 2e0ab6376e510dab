"""Weighted statistics. Only the ratios between weights matter to them."""

import numpy as np

from leastwise.methods.rounding import divisor
from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import weighted_total

# Sums that agree to this share are equal: rounding must never decide a tie.
TIE = 1e-10


def are_equal(weights: Array) -> bool:
    return bool(weights.min() == weights.max())


def quantile(values: Array, weights: Array, level: float) -> float:
    """The minimiser of the pinball loss; the middle of the range where there are many."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    wanted = cumulative[-1] * (level + np.array([-TIE, TIE]))
    positions = np.minimum(np.searchsorted(cumulative, wanted), len(values) - 1)
    lower, upper = values[order[positions]]
    return float(lower + (upper - lower) / 2)


def mode(values: Array, weights: Array) -> float:
    """The commonest value; the least of them if several tie."""
    distinct, codes = np.unique(values, return_inverse=True)
    totals = np.bincount(codes, weights)
    is_commonest = totals >= totals.max() * (1 - TIE)
    return float(distinct[np.argmax(is_commonest)])


def mean(values: Array, weights: Array) -> Array:
    """The mean of each column, exact for a constant one."""
    first = values[0].astype(np.float64)
    return first + weighted_total(lambda rows: rows - first, values, weights) / weights.sum()


def mean_and_spread(values: Array, weights: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of each column, or `rounding.divisor` for one that does not vary."""
    first = values[0].astype(np.float64)
    offset = weighted_total(lambda rows: rows - first, values, weights) / weights.sum()

    def squared_deviations(rows: Array) -> Array:
        deviations = rows - first
        deviations -= offset
        return np.square(deviations, out=deviations)

    spread = np.sqrt(weighted_total(squared_deviations, values, weights) / weights.sum())
    centre = first + offset
    return centre, divisor(centre, spread, values.dtype)
