"""How the size of an error follows from the prediction, and the exposure or the trials, as the family says."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


@dataclass(frozen=True)
class Trials(Stored):
    """How the variance of a share falls with its number of trials: as the beta-binomial's does."""

    typical: float
    correlation: float = 0.0  # between a row's trials. It is the part of the variance that no number of them removes

    def of(self, given: Array | None) -> Array | float:
        """The typical number stands in for any that is unknown or not positive."""
        return self.typical if given is None else np.where(given > 0, given, self.typical)

    def share_of_variance(self, given: Array | None) -> Array | float:
        return self.correlation + (1 - self.correlation) / self.of(given)


@dataclass(frozen=True)
class Exposures(Stored):
    """Those that a spread was learned from."""

    least: float
    most: float
    total: float


@dataclass(frozen=True)
class Spread(Stored):
    """The root of the family's variance plus `excess` times the squared mean, times a power of the exposure.

    For counts, that variance is the negative binomial's. The dispersion is left to the scores.
    """

    family: Family
    least_variance: float = 0.0  # so that a prediction at the end of the support is not taken for certain
    excess: float = 0.0
    exposure_column: int | None = None
    exposure_power: float = 0.0
    exposures: Exposures | None = None
    trials: Trials | None = None

    def __call__(self, raw: Array, predicted: Array, trials: Array | None = None) -> Array:
        """Zero for a row of no exposure."""
        if self.trials:
            return np.sqrt(self.variance(predicted) * self.trials.share_of_variance(trials))
        if self.exposure_column is None:
            return np.sqrt(self.variance(predicted))
        exposure = raw[:, self.exposure_column]
        multiples = self.multiples(raw)
        is_exposed = exposure > 0
        factors = np.where(is_exposed, exposure / multiples, 1.0) ** self.exposure_power * is_exposed
        return np.sqrt(self._variance_of_totals(predicted, multiples)) * factors

    def multiples(self, raw: Array) -> Array:
        """Each exposure over the nearest in the learned range. It is one within that, and for no exposure."""
        if self.exposure_column is None or self.exposures is None:
            return np.ones(len(raw))
        exposure = raw[:, self.exposure_column]
        nearest = np.clip(exposure, self.exposures.least, self.exposures.most)
        return np.where(exposure > 0, exposure / nearest, 1)

    def _variance_of_totals(self, predicted: Array, multiples: Array) -> Array:
        """Beyond the learned range, a total is taken as so many independent ones from that range's end."""
        if self.exposures is None:
            return self.variance(predicted)
        independent = self.variance(predicted / multiples) * multiples
        # The rate is known no better than all the exposure together tells it, and that error does not average out.
        doubt = (multiples - 1) * self.exposures.most / self.exposures.total
        larger = np.maximum(independent * (1 + doubt), self.variance(predicted))
        return np.where(multiples > 1, larger, independent)

    def variance(self, predicted: Array) -> Array:
        if not isinstance(self.family, LinkedFamily):
            return np.ones(len(predicted))
        variance = self.family.variance(self.family.inside(predicted)) + self.excess * predicted**2
        return np.maximum(variance, self.least_variance)

    def check(self, n_columns: int) -> None:
        self.family.check()
        require(self.least_variance >= 0 and self.excess >= 0, "spread")
        require(self.exposure_column is None or 0 <= self.exposure_column < n_columns, "spread")
        if self.exposures:
            require(0 < self.exposures.least <= self.exposures.most <= self.exposures.total, "spread")
        if self.trials:
            require(self.trials.typical > 0 and 0 <= self.trials.correlation <= 1, "spread")
