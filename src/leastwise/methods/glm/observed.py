"""What a generalised linear model is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.linear.expansion import Glm
from leastwise.runtime.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Observed:
    """Targets under a family. A `predictor` is the linear one, without the logarithm of the exposure."""

    family: LinkedFamily
    y: Array
    weights: Array
    exposure: Array | None
    row_numbers: Array  # the user's

    @property
    def glm(self) -> Glm:
        return Glm(family=self.family, link=self.family.link)

    @cached_property
    def Y(self) -> Array:
        """The targets and any offsets, as `Glm` takes them."""
        return self.y[:, None] if self.exposure is None else np.column_stack([self.y, np.log(self.exposure)])

    def means(self, predictor: Array) -> Array:
        return self.glm.means(predictor, self.Y)

    def deviance(self, means: Array) -> float:
        return self.glm.deviance(self.y, means, self.weights)

    @property
    def rates(self) -> Array:
        return self.y if self.exposure is None else self.y / self.exposure

    def null_means(self) -> Array:
        """Of the best model that has only an intercept and the exposure."""
        exposure = np.ones(len(self.y)) if self.exposure is None else self.exposure
        weights_of_rates = self.weights * self.family.weight_of_exposure(exposure)
        return exposure * self.family.best_constant(self.rates, weights_of_rates)
