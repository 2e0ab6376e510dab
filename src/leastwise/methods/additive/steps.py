"""Find where a curve jumps, from what a smooth fit leaves."""

import numpy as np

from leastwise.methods.additive.marginals import Marginal
from leastwise.runtime.arrays import Array

# The rows on each side of a value that are compared, as shares of all the rows, and at the least.
_WINDOWS, _LEAST_WINDOW = np.array([[0.01], [0.04], [0.12]]), 4
# The squared standard score of a step. Noise alone seldom reaches it anywhere in a column.
_CLEAR_STEP = 17.0


def find_step(marginal: Marginal, residuals: Array, weights: Array) -> Array | None:
    """The two neighbouring values between which the mean residual changes most clearly, if it clearly does."""
    weights = weights[marginal.order]
    scores = weights * residuals[marginal.order]
    running = np.zeros((3, len(scores) + 1))
    np.cumsum([weights, scores, scores**2], axis=1, out=running[:, 1:])

    cuts = marginal.starts[1:]
    windows = (_WINDOWS * len(scores)).astype(np.intp) + _LEAST_WINDOW
    at_cuts = running.take(cuts, axis=1)[:, None]
    weight_below, sum_below, squares_below = at_cuts - running.take(cuts - windows, axis=1, mode="clip")
    weight_above, sum_above, squares_above = running.take(cuts + windows, axis=1, mode="clip") - at_cuts

    with np.errstate(divide="ignore", invalid="ignore"):  # where a window's weight is lost in rounding
        jumps = sum_above / weight_above - sum_below / weight_below
        # From the rows' own squares, so that neither a noisy stretch nor a wild row looks like a step.
        variances = squares_above / weight_above**2 + squares_below / weight_below**2
        clarity = np.fmax.reduce(jumps**2 / variances, initial=0)
    best = int(np.argmax(clarity))
    return marginal.values[best : best + 2] if clarity[best] > _CLEAR_STEP else None
