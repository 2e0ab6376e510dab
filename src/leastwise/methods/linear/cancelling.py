"""Keep near-collinear columns from cancelling.

Least squares gives two columns that are nearly the same huge coefficients of opposite signs, which fit
only the noise. They cancel on ordinary rows, and give a wild prediction when one of the two is missing.
"""

from dataclasses import replace

import numpy as np

from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.student import t_equivalent
from leastwise.runtime.arrays import Array

# Columns cancel along a direction that has under this share of the variance that unrelated columns would give it.
_CANCELLING = 1e-3
# Such a direction is kept on this much evidence, as a normal deviate: the target can really be a difference.
_CONVINCING = 3.5


def without_idle_directions(spectrum: Spectrum, target_squares: float, rows: int) -> Spectrum:
    """Drop the directions in which columns cancel, unless the target clearly depends on them.

    `target_squares` is the target's weighted sum of squares about its mean.
    """
    explained = spectrum.projected[:, 0] ** 2 / spectrum.values
    freedom = rows - 1 - len(spectrum.values)
    needed = np.inf
    if freedom > 0:
        noise = max(target_squares - explained.sum(), 0) / freedom
        needed = noise * t_equivalent(_CONVINCING, freedom) ** 2

    kept = ~_columns_cancel(spectrum) | (explained > needed)
    if kept.all():
        return spectrum
    return replace(
        spectrum,
        values=spectrum.values[kept],
        vectors=spectrum.vectors[:, kept],
        projected=spectrum.projected[kept],
        rotated=None if spectrum.rotated is None else spectrum.rotated[:, kept],
    )


def _columns_cancel(spectrum: Spectrum) -> Array:
    directions = spectrum.vectors if spectrum.through is None else spectrum.through.T @ spectrum.vectors
    loadings = directions**2
    column_squares = loadings @ spectrum.values
    squares_if_unrelated = column_squares @ loadings
    return np.asarray(spectrum.values < _CANCELLING * squares_if_unrelated)
