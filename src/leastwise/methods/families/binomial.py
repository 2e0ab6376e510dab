"""Shares of successes. A row's weight is its number of trials."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.families.linked import LinkedFamily, x_log_ratio
from leastwise.methods.families.links import LOGIT_LINK
from leastwise.runtime.arrays import Array

_LEAST_CHANCE = 1e-15  # that can still be taken from one


@dataclass(frozen=True)
class Binomial(LinkedFamily):
    floor: float = 0.0
    ceiling: float = 1.0

    name = "binomial"
    loss = "log_loss"
    link = LOGIT_LINK
    support_in_words = "from 0 to 1"

    def deviance(self, actual: Array, predicted: Array) -> Array:
        chance = self.inside(predicted)
        return 2 * np.maximum(x_log_ratio(actual, chance) + x_log_ratio(1 - actual, 1 - chance), 0)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def inside(self, mean: Array) -> Array:
        return np.clip(mean, _LEAST_CHANCE, 1 - _LEAST_CHANCE)

    def rescaled(self, means: Array, factor: float) -> Array:
        """The factor multiplies the odds."""
        return means * factor / (1 + means * (factor - 1))

    def supports(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)


BINOMIAL = Binomial()
