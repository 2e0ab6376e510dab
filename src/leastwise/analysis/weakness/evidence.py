"""How sure it is that a group's mean score is too high."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.analysis.weakness.faults import Fault
from leastwise.methods.student import normal_equivalent
from leastwise.model.target import TINY
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class FaultTest:
    """Evidence is a normal deviate. Rows of no weight take no part."""

    fault: Fault
    shares: Array  # the rows' weights, which sum to one
    observations: Array  # for each row, from zero up. Rows whose errors are related have the same

    @cached_property
    def _deviations(self) -> Array:
        return self.fault.scores - self.shares @ self.fault.scores

    @cached_property
    def terms(self) -> Array:
        """Summed over a group and divided by its share, they give its excess over all rows, or over a sound model."""
        usual = max(self.shares @ self.fault.scores, self.fault.sound)
        return self.shares * (self.fault.scores - usual)

    @cached_property
    def _variance(self) -> float:
        """Of one row's score."""
        return float(np.average(self._deviations**2, weights=self.shares**2))

    @cached_property
    def _covariance(self) -> float:
        """Of the scores of two rows of one observation."""
        products = self._over_related_pairs(self.shares * self._deviations)
        weight = self._over_related_pairs(self.shares)
        return float(np.clip(products / weight, 0, self._variance)) if weight > 0 else 0.0

    def _over_related_pairs(self, values: Array) -> float:
        return float((np.bincount(self.observations, values) ** 2 - np.bincount(self.observations, values**2)).sum())

    def promise(self, total: Array, share: Array, squared_shares: Array) -> Array:
        """From many groups' sums at once: the evidence if all rows were unrelated, or zero for a slight excess."""
        variance = self._variance * squared_shares * (1 - share)
        matters = total > self.fault.least_excess * share
        return np.where(matters, total / np.sqrt(np.maximum(variance, TINY)), 0)

    def evidence(self, rows: Array) -> float:
        """The lesser of that by the scatter of all the rows, and by the group's own. It is at most the promise.

        Skewed scores fool each alone: the first when a group has a huge one, and the second when it has none.
        """
        shares = self.shares[rows]
        weights = np.bincount(self.observations[rows], shares)
        totals = np.bincount(self.observations[rows], self.terms[rows])
        share = shares.sum()
        total = totals.sum()
        freedom = share**2 / (weights @ weights) - 1
        if freedom < 1:
            return 0.0
        pooled = (self._variance - self._covariance) * (shares @ shares) + self._covariance * (weights @ weights)
        own = ((totals - weights * total / share) ** 2).sum() * (freedom + 1) / freedom
        # The mean of all rows includes the group's, which takes its share out of the variance of their difference.
        by_pooled, by_own = total / np.sqrt(np.maximum(np.array([pooled, own]) * (1 - share), TINY))
        return min(float(by_pooled), normal_equivalent(float(by_own), freedom))
