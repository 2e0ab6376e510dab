"""The weighted least squares problem that stands in for a family's deviance, near the present fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.derivatives import curvature_at, starting_mean
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.runtime.arrays import Array

# Newton's method can overshoot through a link, so a row's linear predictor is followed only this far at a time,
_LONGEST_STEP = 2.0
# and not beyond this distance from that of the mean, where a row's weight would be lost in rounding.
_FARTHEST = 18.0
# For a median, only this share of the misses count by their size, and the rest by their sign.
_UNCLIPPED_SHARE = 0.5
_TAIL = 0.02  # of the targets at each end, which are drawn in for a first fit of the median


@dataclass(frozen=True)
class Working:
    family: Family
    y: Array
    given_weights: Array
    around: Array  # the linear predictor at which it was made
    target: Array
    weights: Array

    @classmethod
    def start(cls, family: Family, y: Array, weights: Array) -> Self:
        plain = cls(family=family, y=y, given_weights=weights, around=y, target=y, weights=weights)
        if not isinstance(family, LinkedFamily):
            return plain if plain.is_exact else replace(plain, target=_without_far_tails(y))
        return plain._through_link(family, np.full(len(y), family.link.predictor(plain._mean(family))))

    @property
    def is_exact(self) -> bool:
        """Whether it is the problem itself, and so never changes."""
        return self.family.predicts_mean and not isinstance(self.family, LinkedFamily)

    @property
    def variance(self) -> float:
        """Of the target, or under a link a generous guess at that of the linear predictor."""
        deviations = self.target - weighted.mean(self.target, self.weights)
        variance = float(np.average(deviations**2, weights=self.weights))
        return min(variance, 1.0) if isinstance(self.family, LinkedFamily) else variance

    @property
    def least_noise(self) -> float:
        """Zeros and ones scatter as their mean dictates. If they are rare or nearly separated, residuals hide that."""
        if not isinstance(self.family, LinkedFamily) or not np.isin(self.y, (0, 1)).all():
            return 0.0
        mean = self._mean(self.family)
        return float(mean * (1 - mean) / self.family.link.slope(mean) ** 2)

    def near(self, predictor: Array) -> Self:
        if not isinstance(self.family, LinkedFamily):
            return self._toward_the_median(predictor)
        base = self.family.link.predictor(self._mean(self.family))
        followed = np.clip(predictor, self.around - _LONGEST_STEP, self.around + _LONGEST_STEP)
        return self._through_link(self.family, np.clip(followed, base - _FARTHEST, base + _FARTHEST))

    def _toward_the_median(self, predictor: Array) -> Self:
        """By Huber's pseudo-observations. Reweighting would leave the noise, and so the smoothing, to the wild rows."""
        misses = self.y - predictor
        limit = np.quantile(np.abs(misses), _UNCLIPPED_SHARE)
        return replace(self, target=predictor + np.clip(misses, -limit, limit) / _UNCLIPPED_SHARE)

    def _mean(self, family: LinkedFamily) -> Array:
        return starting_mean(family, self.y, self.given_weights)

    def _through_link(self, family: LinkedFamily, predictor: Array) -> Self:
        means = family.inside(family.link.mean(predictor))
        relative_curvature = curvature_at(family, means) / curvature_at(family, self._mean(family))
        return replace(
            self,
            around=predictor,
            target=predictor + (self.y - means) / family.link.slope(means),
            weights=self.given_weights * relative_curvature,
        )


def _without_far_tails(y: Array) -> Array:
    low, high = np.quantile(y, [_TAIL, 1 - _TAIL])
    return np.clip(y, low, high) if low < high else y
