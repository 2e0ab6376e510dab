"""Even noise with short tails: least squares."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class Normal(Family):
    name = "normal"
    metric = "rmse"
    loss = "squared_error"
    is_least_squares = True

    def deviance(self, actual: Array, predicted: Array) -> Array:
        misses = predicted - actual
        return misses * misses

    def working_variance(self, actual: Array, predicted: Array) -> Array:
        return np.ones_like(predicted)


NORMAL = Normal()
