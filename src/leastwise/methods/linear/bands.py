"""Portnoy and Koenker's preprocessing, which shortens a long quantile regression.

Only the side of a row far from the fit matters. So a sample gives a rough fit, the rows in a band around it are kept,
and those on either side are pooled into one. If no pooled row changes sides, that has the same solution.
"""

import numpy as np

from leastwise.methods.linear.conditioning import row_lengths
from leastwise.methods.linear.interior import Estimate, Problem, interior_point
from leastwise.runtime.arrays import Array

# These bear on the time alone, since the simplex method finishes on all the rows.
_ROUGH_GAP = 1e-2
_HANDOVER_GAP = 1e-6
_MOST_STEPS = 50
_LEAST_ROWS = 3000
_SAMPLE_SIZE = 0.7  # times (rows × columns)^(2/3), the rate at which the sample and the band cost the same
_BAND_SIZE = 0.85  # likewise. With less, a second band is often needed.
_MOST_BAND_SHARE = 0.6  # of all rows
_MOST_BANDS = 3
_FEW_STRAYS = 2  # on the wrong side, which cost less in pivots than another band would
_STEADYING_RIDGE = 1e-10  # some of the rows may not determine every coefficient


def near_optimum(problem: Problem) -> Estimate:
    n_rows, n_columns = problem.X.shape
    size = (n_rows * n_columns) ** (2 / 3)
    band_size = int(_BAND_SIZE * size)
    if n_rows < _LEAST_ROWS or band_size > _MOST_BAND_SHARE * n_rows:
        return interior_point(problem, _HANDOVER_GAP, _MOST_STEPS)

    lengths = row_lengths(problem.X)  # the rough fit's error at a row is in proportion
    steadied = problem._replace(ridge=_STEADYING_RIDGE * np.eye(n_columns))
    rough = interior_point(_sample(steadied, lengths, _SAMPLE_SIZE * size), _ROUGH_GAP, _MOST_STEPS)
    residuals = problem.y - problem.X @ rough.coef
    is_above = residuals > 0
    remainder = steadied._replace(y=residuals)  # whose solution is near zero, where the method starts
    distances = np.abs(residuals) / np.where(lengths > 0, lengths, 1.0)
    in_band = np.zeros(n_rows, np.bool_)
    steps = rough.steps

    for _ in range(_MOST_BANDS):
        in_band |= distances <= np.partition(distances, band_size)[band_size]
        if in_band.mean() > _MOST_BAND_SHARE:
            break
        estimate = interior_point(_pooled(remainder, in_band, is_above), _HANDOVER_GAP, _MOST_STEPS)
        steps += estimate.steps
        strays = ~in_band & (is_above != (residuals > problem.X @ estimate.coef))
        if strays.sum() <= _FEW_STRAYS:
            pulls = np.where(is_above, problem.high, problem.low)
            pulls[in_band] = estimate.pulls[: in_band.sum()]
            return estimate._replace(coef=rough.coef + estimate.coef, pulls=pulls, steps=steps)
        if strays.sum() < band_size:
            in_band |= strays
        band_size = min(band_size * 3 // 2, n_rows - 1)

    estimate = interior_point(problem, _HANDOVER_GAP, _MOST_STEPS)
    return estimate._replace(steps=steps + estimate.steps)


def _sample(problem: Problem, lengths: Array, size: float) -> Problem:
    """Rows are drawn by how hard they can pull, so that heavy rows and rare levels are not missed."""
    strengths = problem.weights * lengths
    chances = np.minimum(size * strengths / strengths.sum(), 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    weights = problem.weights[rows] / chances[rows]
    return problem._replace(X=problem.X.T.take(rows, axis=1).T, y=problem.y[rows], weights=weights / weights.sum())


def _pooled(problem: Problem, in_band: Array, is_above: Array) -> Problem:
    """The band's rows, and then the mean row of each side, with that side's weight."""
    rows = np.flatnonzero(in_band)
    sides = np.array([problem.weights * side for side in (~in_band & is_above, ~in_band & ~is_above) if side.any()])
    totals = sides.sum(axis=1)
    return problem._replace(
        X=np.hstack([problem.X.T.take(rows, axis=1), (sides @ problem.X).T / totals]).T,
        y=np.concatenate([problem.y[rows], sides @ problem.y / totals]),
        weights=np.concatenate([problem.weights[rows], totals]),
    )
