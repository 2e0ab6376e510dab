"""What can be wrong in a group of rows. Each fault gives every row a score, whose mean is higher where it is worse."""

from typing import NamedTuple

import numpy as np

from leastwise.analysis.slices import Scored
from leastwise.model.target import TINY
from leastwise.runtime.arrays import Array

RUNS_HIGH = "runs high"
RUNS_LOW = "runs low"
LARGE_MISSES = "large misses"
NARROW_INTERVALS = "narrow intervals"

# The least excess of a group's mean score that is worth a test, for bias and for large misses.
_LEAST_BIAS = 0.2  # in mean misses
_LEAST_ONE_SIDED = 0.1  # as a share of the rows
_LEAST_EXCESS_OF_ROOTS = 0.05
# Intervals are too narrow where this many times as many rows fall outside as should.
TOO_MANY_OUTSIDE = 2
# So many of the highest and of the lowest scores are pulled in to the next, lest one of them hide all else.
_EXTREMES = 3
# The usual miss is followed through bands of rows, each large enough to measure it in.
_ROWS_PER_BAND, _MOST_BANDS = 100, 20
# A miss below this share of the mean one is on neither side.
_TIE = 0.05


class Fault(NamedTuple):
    name: str
    scores: Array
    sound: float  # the mean score of a sound model. No group is at fault for being above others that are below this
    least_excess: float


def biases(scored: Scored, sizes: Array, of_the_mean: bool) -> list[Fault]:
    """`sizes` are those expected of the misses. A model of the median should be too high for only half of the rows."""
    misses = (scored.forecast.prediction - scored.actual) / np.maximum(sizes, TINY)
    misses = misses / np.abs(_without_extremes(misses)).mean().clip(TINY)
    faults = []
    for name, signed in ((RUNS_HIGH, misses), (RUNS_LOW, -misses)):
        if of_the_mean:
            faults.append(Fault(name=name, scores=_without_extremes(signed), sound=0.0, least_excess=_LEAST_BIAS))
        else:
            faults.append(Fault(name=name, scores=1.0 * (signed > _TIE), sound=0.5, least_excess=_LEAST_ONE_SIDED))
    return faults


def large_misses(scored: Scored, natural_sizes: Array) -> Fault:
    """The root of each miss, over the usual one for such a prediction and weight. Roots have no heavy tails."""
    predicted = scored.forecast.prediction
    roots = np.sqrt(np.abs(predicted - scored.actual) / np.maximum(natural_sizes, TINY))
    roots = _without_extremes(roots)
    for key in (predicted, 1 / scored.weights):
        roots = roots / _usual_roots(roots, key)
    return Fault(name=LARGE_MISSES, scores=roots, sound=1.0, least_excess=_LEAST_EXCESS_OF_ROOTS)


def narrow_intervals(scored: Scored, level: float) -> Fault:
    is_outside = (scored.actual < scored.forecast.lower) | (scored.actual > scored.forecast.upper)
    sound = 1 - level
    least_excess = (TOO_MANY_OUTSIDE - 1) * sound
    return Fault(name=NARROW_INTERVALS, scores=1.0 * is_outside, sound=sound, least_excess=least_excess)


def _without_extremes(scores: Array) -> Array:
    ordered = np.sort(scores)
    return np.clip(scores, ordered[_EXTREMES], ordered[-1 - _EXTREMES])


def _usual_roots(roots: Array, key: Array) -> Array:
    """For each row, from the means of bands of the key. Beyond the last band's middle, misses grow with the key."""
    n_bands = int(np.clip(len(roots) // _ROWS_PER_BAND, 2, _MOST_BANDS))
    cuts = np.quantile(key, np.arange(1, n_bands) / n_bands)
    _, bands, counts = np.unique(np.searchsorted(cuts, key), return_inverse=True, return_counts=True)
    middles = np.bincount(bands, key) / counts
    usual = np.interp(key, middles, np.bincount(bands, roots) / counts)
    if key.min() > 0:
        usual *= np.sqrt(np.maximum(key / middles[-1], 1))
    return np.maximum(usual, TINY)
