"""How the size of an error follows from the prediction and the exposure, as the family says."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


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

    def __call__(self, raw: Array, predicted: Array) -> Array:
        """Zero for a row of no exposure."""
        sizes = np.sqrt(self.variance(predicted))
        if self.exposure_column is None:
            return sizes
        exposure = raw[:, self.exposure_column]
        return sizes * np.power(exposure, self.exposure_power, out=np.zeros(len(raw)), where=exposure > 0)

    def variance(self, predicted: Array) -> Array:
        if not isinstance(self.family, LinkedFamily):
            return np.ones(len(predicted))
        variance = self.family.variance(self.family.inside(predicted)) + self.excess * predicted**2
        return np.maximum(variance, self.least_variance)

    def check(self, n_columns: int) -> None:
        self.family.check()
        require(self.least_variance >= 0 and self.excess >= 0, "spread")
        require(self.exposure_column is None or 0 <= self.exposure_column < n_columns, "spread")
