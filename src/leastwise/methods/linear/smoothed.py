"""A rough quantile fit, by Newton's method on a pinball loss whose corner is rounded.

A row's pull rises in a straight line across a band around the fit, so only the band's rows have curvature. The band
narrows as the steps shorten.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leastwise.methods.linear.interior import Problem
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

# These bear on the time alone.
_MOST_STEPS = 30
_WILD = 10  # a target beyond this does not draw the starting point any further
_FIRST_SHARE = 0.2  # of the rows, in the band
_NARROWING = 4
_NARROWING_MOVE = 0.7  # a step that moves the rows by less than this share of the band lets it narrow
_FINAL_MOVE = 0.25
_MOST_OVERSHOOT = 0.5  # the slope at the end of a step, as a share of that at its start
_MOST_HALVINGS = 20
_DAMPING = 1e-3  # of the mean curvature, since the band's rows may not determine every coefficient


class RoughFit(NamedTuple):
    coef: Array
    residuals: Array
    reach: float
    steps: int


def rough_fit(problem: Problem, lengths: Array, band_size: int) -> RoughFit:
    """It ends with `band_size` rows in the band, which is wider at each row in proportion to its length."""
    X, weights = problem.X, problem.weights
    n_rows, n_columns = X.shape
    coef = np.clip(problem.y, -_WILD, _WILD) @ X / n_rows  # least squares, since the columns are orthonormal
    residuals = problem.y - X @ coef
    reach = 0.0  # of the band, for each unit of a row's length
    size = max(int(_FIRST_SHARE * n_rows), band_size)
    steps = 0
    while steps < _MOST_STEPS:
        threads.checkpoint()
        distances = np.abs(residuals) / lengths
        # Until it is told to narrow it does not, or it would close in on tied rows for ever.
        reach = max(np.partition(distances, size)[size], reach)
        if not reach > 0:  # the fit passes through so many rows
            break
        # A band that held more rows than lie beyond the quantile would drive the fit away from them all.
        least_tail = size / n_rows / 2 if size > band_size else 0.0
        loss = _Rounded(level=min(max(problem.high, least_tail), 1 - least_tail), slopes=1 / (2 * reach * lengths))
        downhill = (weights * loss.pulls(residuals)) @ X

        band = np.flatnonzero(distances <= reach)
        scaled = X.T.take(band, axis=1) * np.sqrt(weights[band] * loss.slopes[band])
        hessian = scaled @ scaled.T
        hessian.flat[:: n_columns + 1] += _DAMPING * hessian.trace() / n_columns
        _, direction, failure = lapack.dposv(hessian, downhill)
        if failure:
            break

        lifts = X @ direction
        length = _step_length(loss, residuals, lifts, weights, first_slope=downhill @ direction)
        coef += length * direction
        residuals -= length * lifts
        steps += 1

        move = np.linalg.norm(direction) / np.sqrt(n_columns) / reach
        if size == band_size and move < _FINAL_MOVE:
            break
        if size > band_size and move < _NARROWING_MOVE:
            size = max(size // _NARROWING, band_size)
            reach = 0.0
    return RoughFit(coef=coef, residuals=residuals, reach=reach, steps=steps)


class _Rounded(NamedTuple):
    level: float
    slopes: Array  # of each row's pull, within the band

    def pulls(self, residuals: Array) -> Array:
        return np.clip(residuals * self.slopes + (self.level - 0.5), self.level - 1, self.level)


def _step_length(loss: _Rounded, residuals: Array, lifts: Array, weights: Array, first_slope: float) -> float:
    """Newton's step, halved until it does not go far past the least loss."""
    leverage = weights * lifts
    length = 1.0
    for _ in range(_MOST_HALVINGS):
        if leverage @ loss.pulls(residuals - length * lifts) >= -_MOST_OVERSHOOT * first_slope:
            break
        length /= 2
    return length
