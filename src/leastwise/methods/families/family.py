"""What a family says."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


@dataclass(frozen=True)
class Family(Stored):
    """Settings, blends and claims are all judged by a family's deviance. It is saved with a model."""

    # The target's support, which no prediction or interval leaves.
    floor: float = -np.inf
    ceiling: float = np.inf

    name: ClassVar[str]
    metric: ClassVar[str]  # the field of `Scores` by which the leaderboard is ranked
    loss: ClassVar[str]  # that methods minimise where they have a choice, by scikit-learn's name for it
    # Whether the best prediction is the mean, so that predictions should add up to the targets.
    predicts_mean: ClassVar[bool] = True
    # Whether the deviance is the squared error, which sums of squares and products give without the rows.
    is_least_squares: ClassVar[bool] = False
    support_in_words: ClassVar[str] = "any number"

    def deviance(self, actual: Array, predicted: Array) -> Array:
        """Of each row."""
        raise NotImplementedError

    def working_variance(self, actual: Array, predicted: Array) -> Array:
        """The miss over the deviance's derivative, up to a constant. Reweighted least squares divides weights by it."""
        raise NotImplementedError

    def supports(self, y: Array) -> Array:
        """Whether each target is one that the family can give."""
        return np.ones(len(y), bool)

    def weight_of_exposure(self, exposure: Array) -> Array:
        """The weight with which the deviance of a rate is that of its total."""
        return exposure**2

    def best_constant(self, y: Array, weights: Array) -> float:
        """The one prediction with the least deviance."""
        return float(weighted.mean(y, weights))

    def error(self, mean_deviance: Array) -> Array:
        """The figure that is reported for it."""
        return np.sqrt(mean_deviance)

    def deviance_per_error(self, one_error: float, other_error: float) -> float:
        """The slope of the mean deviance between two errors: a difference of squares over that of their roots."""
        return one_error + other_error

    def rescaled(self, means: Array, factor: float) -> Array:
        """Raised or lowered together, without leaving the support."""
        return means * factor

    def hold(self, values: Array) -> Array:
        """Predictions, or the ends of their intervals, within the support."""
        return np.clip(values, self.floor, self.ceiling)

    def check(self) -> None:
        require(self.floor <= self.ceiling, "bounds")
