"""Targets that are never negative, whose variance is a power of their mean."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.families.linked import LinkedFamily, x_log_ratio
from leastwise.methods.families.links import LOG_LINK
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array

_LEAST_MEAN = 1e-100  # of which a variance does not yet underflow


@dataclass(frozen=True)
class Tweedie(LinkedFamily):
    """Between powers 1 and 2, the total of a random number of amounts: often zero, and otherwise skewed."""

    floor: float = 0.0
    power: float = 1.5

    name = "tweedie"
    loss = "tweedie"
    link = LOG_LINK
    support_in_words = "zero or more"

    def deviance(self, actual: Array, predicted: Array) -> Array:
        mean = self.inside(predicted)
        one, two = 1 - self.power, 2 - self.power
        half = actual**two / (one * two) + mean**one * (mean / two - actual / one)
        return 2 * np.maximum(half, 0)

    def variance(self, mean: Array) -> Array:
        return mean**self.power

    def inside(self, mean: Array) -> Array:
        return np.maximum(mean, _LEAST_MEAN)

    def supports(self, y: Array) -> Array:
        return y >= 0

    def weight_of_exposure(self, exposure: Array) -> Array:
        return exposure ** (2 - self.power)

    def check(self) -> None:
        super().check()
        require(1 <= self.power <= 2, "family")


@dataclass(frozen=True)
class Poisson(Tweedie):
    """Counts of events."""

    power: float = 1.0

    name = "poisson"
    loss = "poisson"

    def deviance(self, actual: Array, predicted: Array) -> Array:
        mean = self.inside(predicted)
        return 2 * np.maximum(x_log_ratio(actual, mean) - actual + mean, 0)


@dataclass(frozen=True)
class Gamma(Tweedie):
    """Positive amounts, whose spread is in proportion to their mean."""

    power: float = 2.0

    name = "gamma"
    loss = "gamma"
    support_in_words = "above zero"

    def deviance(self, actual: Array, predicted: Array) -> Array:
        ratio = actual / self.inside(predicted)
        return 2 * np.maximum(ratio - 1 - np.log(ratio), 0)

    def supports(self, y: Array) -> Array:
        return y > 0


POISSON, GAMMA, TWEEDIE = Poisson(), Gamma(), Tweedie()
