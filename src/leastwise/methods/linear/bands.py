"""After Portnoy and Koenker's preprocessing, which shortens a long quantile regression.

Only the side of a row far from the fit matters. So the rows in a band around a rough fit are kept, and the others
become one constant force. If none of those changes sides, that has the same solution.
"""

import numpy as np

from leastwise.methods.linear.conditioning import row_lengths
from leastwise.methods.linear.interior import Estimate, Problem, interior_point
from leastwise.methods.linear.smoothed import rough_fit
from leastwise.runtime.arrays import Array

# These bear on the time alone, since the simplex method finishes on all the rows.
_HANDOVER_GAP = 1e-6
_MOST_STEPS = 50
_LEAST_ROWS = 3000
_LEAST_SMOOTHED_PER_COLUMN = 4
_BAND_PER_COLUMN = 40
_LEAST_BAND = 400
_WIDENING = 3
_MOST_BAND_SHARE = 0.6  # of all rows
_FEW_STRAYS = 2  # on the wrong side, which cost less in pivots than another band would
_STEADYING_RIDGE = 1e-10  # some of the rows may not determine every coefficient


def near_optimum(problem: Problem) -> Estimate:
    n_rows, n_columns = problem.X.shape
    band_size = max(_BAND_PER_COLUMN * n_columns, _LEAST_BAND)
    most_rows = _MOST_BAND_SHARE * n_rows
    if n_rows < _LEAST_ROWS or band_size > most_rows:
        return interior_point(problem, _HANDOVER_GAP, _MOST_STEPS)

    lengths = row_lengths(problem.X)  # the rough fit's error at a row is in proportion
    lengths[lengths == 0] = 1
    # The rough fit ends on half the band, or near an extreme quantile on twice the rows that lie beyond it.
    n_beyond = int(min(problem.high, -problem.low) * n_rows)
    smoothed = min(max(2 * n_beyond, _LEAST_SMOOTHED_PER_COLUMN * n_columns), band_size // 2)
    coef, residuals, reach, steps = rough_fit(problem, lengths, smoothed)
    is_above = residuals > 0
    pulls = np.where(is_above, problem.high, problem.low)
    distances = np.abs(residuals) / lengths
    in_band = distances <= reach  # which holds more rows than were asked for if many are tied

    while band_size <= most_rows:
        in_band |= distances <= np.partition(distances, band_size)[band_size]
        band = np.flatnonzero(in_band)
        if len(band) > most_rows:
            break
        estimate = _solve_on_band(problem._replace(y=residuals), band, pulls)
        steps += estimate.steps
        strays = ~in_band & (is_above != (residuals > problem.X @ estimate.coef))
        n_strays = np.count_nonzero(strays)
        if estimate.converged and n_strays <= _FEW_STRAYS:
            pulls[band] = estimate.pulls
            return estimate._replace(coef=coef + estimate.coef, pulls=pulls, steps=steps)
        if n_strays < band_size:
            in_band |= strays
        band_size *= _WIDENING

    estimate = interior_point(problem, _HANDOVER_GAP, _MOST_STEPS)
    return estimate._replace(steps=steps + estimate.steps)


def _solve_on_band(problem: Problem, band: Array, pulls: Array) -> Estimate:
    """The other rows keep their `pulls`.

    Those of the band are measured from the middle of their range, where the interior point method then starts. From
    near one end, as an extreme quantile would have it, it takes three times the steps.
    """
    middle = (problem.low + problem.high) / 2
    forces = problem.weights * pulls
    forces[band] = problem.weights[band] * middle
    total = problem.weights[band].sum()
    unit = np.abs(problem.y[band]).mean() or 1.0
    reduced = Problem(
        X=problem.X.T.take(band, axis=1).T,
        y=problem.y[band] / unit,
        weights=problem.weights[band] / total,
        low=problem.low - middle,
        high=problem.high - middle,
        ridge=_STEADYING_RIDGE * np.eye(problem.X.shape[1]),
        force=forces @ problem.X / total,
    )
    estimate = interior_point(reduced, _HANDOVER_GAP, _MOST_STEPS)
    return estimate._replace(coef=estimate.coef * unit, pulls=estimate.pulls + middle)
