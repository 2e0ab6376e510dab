"""The mean and the sum of squares of each column alone."""

from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import Rows
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel

_MOST_MOMENT_COLUMNS = 64  # up to here, all the cross-products in one pass cost less than two passes without


class Marginals(NamedTuple):
    """Of each column, and then the target."""

    weight: float
    mean: Array
    squares: Array  # about the mean


def marginal_moments(rows: Rows, moments: Moments | None) -> Marginals:
    if moments is None:
        if rows.shape[1] > _MOST_MOMENT_COLUMNS:
            return _in_two_passes(rows)
        moments = rows.reduce(Moments.of)
    return Marginals(weight=moments.weight, mean=moments.mean, squares=moments.scatter.diagonal())


def _in_two_passes(rows: Rows) -> Marginals:
    """The second also measures the first one's rounding error, which would otherwise pass for spread."""
    weights, totals, _ = rows.reduce(partial(_sums_about, np.zeros(rows.shape[1] + 1)))
    rough_mean = totals / weights
    _, deviations, squares = rows.reduce(partial(_sums_about, rough_mean))
    offset = deviations / weights
    return Marginals(weight=weights[0], mean=rough_mean + offset, squares=squares - offset * deviations)


def _sums_about(origin: Array, X: Array, Y: Array, weights: Array) -> Array:
    """Three rows: the weighted sums of 1, of the deviations from `origin`, and of their squares."""
    p = X.shape[1]
    weights = for_kernel(weights)
    deviations, squares = np.zeros((2, p + 1))
    _add_deviations(for_kernel(X), weights, origin[:p], deviations[:p], squares[:p])
    _add_deviations(for_kernel(Y), weights, origin[p:], deviations[p:], squares[p:])
    return np.array([np.full(p + 1, weights.sum()), deviations, squares])


@kernel
def _add_deviations(X: Array, weights: Array, origin: Array, deviations: Array, squares: Array) -> None:
    for i in range(len(X)):
        for j in range(len(origin)):
            deviation = X[i, j] - origin[j]
            deviations[j] += weights[i] * deviation
            squares[j] += weights[i] * deviation * deviation
