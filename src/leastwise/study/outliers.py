"""Outliers: the rows that a stiff median fit misses by far more than it misses the rest."""

from dataclasses import replace

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.trees.boosting.booster import Booster, Boosting
from leastwise.runtime.arrays import Array
from leastwise.study.in_memory import FoldInMemory

# Too stiff to bend toward a few rows.
_MEDIAN_FIT = Boosting(rate=0.12, leaves=6, leaf_size=6, loss="absolute_error")
_ROUNDS = 120
_MOST_LEAVES_FOR_THE_ROWS = 100
# An outlier's miss is this many times the median miss, which is six deviations of normal noise,
_TIMES_THE_MEDIAN = 9
# and this many times a large one, since noise can be uneven.
_TIMES_A_LARGE_MISS, _LEVEL_OF_A_LARGE_MISS = 3.5, 0.8


def are_outliers(data: FoldInMemory) -> Array:
    leaf_size = max(data.count // _MOST_LEAVES_FOR_THE_ROWS, _MEDIAN_FIT.leaf_size)
    booster = Booster(*data.binned, replace(_MEDIAN_FIT, leaf_size=leaf_size, seed=data.conditions.seed))
    booster.advance(_ROUNDS)
    misses = np.abs(data.y - booster.forest().predict(data.X))
    if data.schema.exposure is None:
        return _are_far(misses, data.weights)

    # A rate over a small exposure misses by chance, and over a large one it shows any stiffness of the fit.
    # So a miss must be far both as it is and against its noise, among rows that count alike whatever their exposure.
    exposures = data.schema.exposures(data.raw)
    weights = data.weights / data.conditions.family.weight_of_exposure(exposures)
    return _are_far(misses, weights) & _are_far(misses * np.sqrt(exposures), weights)


def _are_far(misses: Array, weights: Array) -> Array:
    median = weighted.quantile(misses, weights, 0.5)
    large = weighted.quantile(misses, weights, _LEVEL_OF_A_LARGE_MISS)
    if large == 0:
        return np.zeros(len(misses), bool)
    return misses > max(_TIMES_THE_MEDIAN * median, _TIMES_A_LARGE_MISS * large)
