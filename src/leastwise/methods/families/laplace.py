"""Noise with long tails: least absolute error, whose best prediction is the median."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array

# Added to each miss, as a share of the mean miss, so that a row that is hit exactly gets no infinite weight.
_SMOOTHING = 0.3


@dataclass(frozen=True)
class Laplace(Family):
    name = "laplace"
    metric = "mae"
    loss = "absolute_error"
    predicts_mean = False

    def deviance(self, actual: Array, predicted: Array) -> Array:
        return np.abs(predicted - actual)

    def working_variance(self, actual: Array, predicted: Array) -> Array:
        misses = self.deviance(actual, predicted)
        return misses / misses.mean() + _SMOOTHING

    def weight_of_exposure(self, exposure: Array) -> Array:
        return exposure

    def best_constant(self, y: Array, weights: Array) -> float:
        return weighted.quantile(y, weights, 0.5)

    def error(self, mean_deviance: Array) -> Array:
        return mean_deviance

    def deviance_per_error(self, one_error: float, other_error: float) -> float:
        return 1.0


LAPLACE = Laplace()
