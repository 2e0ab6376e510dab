"""The paired test behind every choice between two sets of predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.methods.student import normal_equivalent
from leastwise.runtime.arrays import Array

# Degrees of evidence, as normal deviates.
PROBABLE = 1.0
CLEAR = 2.0  # for a gap to be marked as real
SURE = 2.5  # for a lead to be claimed
DECISIVE = 3.0  # for the lead of the best of many, one of which is always lucky

# The quantiles of the differences' sizes at which a row's gain is capped. The first caps nothing.
_CAP_LEVELS = (1.0, 0.95, 0.75)
# A standard error is at least this share of the target's spread, so that rounding is never evidence.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Lead:
    """How far one set of predictions is ahead of another, in RMSE or MAE. It is negative if that set is behind."""

    size: float
    other_error: float
    standard_error: float
    evidence: float  # that the lead is above zero, as a normal deviate

    @property
    def share(self) -> float:
        """Of the other set's error."""
        return self.size / self.other_error if self.other_error else 0.0


@dataclass(frozen=True)
class PairedTest:
    """Compares predictions of the same rows. Rows of one group count as one observation."""

    actual: Array
    weights: Array
    groups: Array | None
    family: Family

    def error(self, predicted: Array) -> float:
        return self._error(self.family.deviance(self.actual, predicted))

    def _error(self, deviances: Array) -> float:
        return float(self.family.error(self._shares @ deviances))

    def lead(self, ahead: Array, behind: Array) -> Lead:
        """A few huge gains make the standard error as large as the lead, which hides a lead that most rows show.

        So the evidence is the best of t tests with each row's gain capped. Losses are never capped, so a cap
        can only lower the mean, and no lead is claimed that the full differences do not have.
        """
        own_deviances = self.family.deviance(self.actual, ahead)
        other_deviances = self.family.deviance(self.actual, behind)
        own_error = self._error(own_deviances)
        other_error = self._error(other_deviances)
        if not own_error + other_error:
            return Lead(size=0.0, other_error=0.0, standard_error=0.0, evidence=0.0)

        gains = (other_deviances - own_deviances) / self.family.deviance_per_error(own_error, other_error)
        caps = np.quantile(np.abs(gains), _CAP_LEVELS)
        return Lead(
            size=other_error - own_error,
            other_error=other_error,
            standard_error=self._standard_error(gains),
            evidence=max(self._evidence(np.minimum(gains, cap)) for cap in caps),
        )

    @cached_property
    def _shares(self) -> Array:
        return self.weights / self.weights.sum()

    @cached_property
    def _group_numbers(self) -> Array:
        return np.unique(np.asarray(self.groups), return_inverse=True)[1]

    @cached_property
    def _n_observations(self) -> int:
        return int(np.count_nonzero(self._by_observation(self._shares)))

    @cached_property
    def _least_standard_error(self) -> float:
        return _ROUNDING * float(np.abs(self.actual - self.actual.mean()).mean())

    def _by_observation(self, terms: Array) -> Array:
        return terms if self.groups is None else np.bincount(self._group_numbers, terms)

    def _standard_error(self, gains: Array) -> float:
        terms = self._by_observation(self._shares * (gains - self._shares @ gains))
        if len(terms) < 2:
            return np.nan
        spread = _length(terms) * np.sqrt(len(terms) / (len(terms) - 1))
        return float(max(spread, self._least_standard_error))

    def _evidence(self, gains: Array) -> float:
        standard_error = self._standard_error(gains)
        if not standard_error > 0:
            return 0.0
        return normal_equivalent(float(self._shares @ gains) / standard_error, max(self._n_observations - 1, 1))


def _length(vector: Array) -> float:
    """It is squared in units of its largest entry, where it can neither overflow nor vanish."""
    largest = float(np.abs(vector).max())
    return largest * float(np.linalg.norm(vector / largest)) if 0 < largest < np.inf else largest
