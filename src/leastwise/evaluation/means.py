"""A weighted mean with what its standard error needs, for rows that may come in related groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.methods.state import require
from leastwise.methods.student import normal_equivalent
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored

# Concentrations that differ by less than this share differ by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Mean(Stored):
    """A concentration is the sum of the squared shares of the weight: 1/n for n rows, or groups, that count alike."""

    value: float
    variance: float  # of one row
    correlation: float  # between two rows of one group
    row_concentration: float
    group_concentration: float

    @classmethod
    def of(cls, values: Array, weights: Array, labels: Array | None) -> "Mean":
        """Rows with the same label are related."""
        groups = np.arange(len(values)) if labels is None else np.unique(labels, return_inverse=True)[1]
        tally = MeanTally(n_groups=int(groups.max()) + 1)
        tally.add(values, weights, groups)
        return tally.mean()

    @classmethod
    def mixed(cls, parts: Sequence["Mean"], shares: Array) -> Self:
        """Of different rows, which may be of the same groups."""
        return cls(
            value=float(shares @ [part.value for part in parts]),
            variance=float(shares @ [part.variance for part in parts]),
            correlation=max(part.correlation for part in parts),
            row_concentration=float(shares**2 @ [part.row_concentration for part in parts]),
            group_concentration=float(shares @ [part.group_concentration for part in parts]),
        )

    @property
    def rows_per_group(self) -> float:
        return self.group_concentration / self.row_concentration

    def concentration(self, correlation: float) -> float:
        """The mean's variance as a share of one row's."""
        return (1 - correlation) * self.row_concentration + correlation * self.group_concentration

    def check(self) -> None:
        require(0 <= self.correlation <= 1, "estimates")
        require(0 < self.row_concentration < 2 and 0 < self.group_concentration < 2, "estimates")
        require(not self.value < 0 and not self.variance < 0, "estimates")


class MeanTally:
    """Sums that are added up batch by batch, in memory that depends only on the number of groups."""

    def __init__(self, n_groups: int) -> None:
        self._group_weights = np.zeros(n_groups)
        self._group_totals = np.zeros(n_groups)
        self._squared_weights = 0.0
        self._values_by_squared_weights = 0.0
        self._squares_by_squared_weights = 0.0

    def add(self, values: Array, weights: Array, groups: Array) -> None:
        weighted = weights * values
        self._group_weights += np.bincount(groups, weights, len(self._group_weights))
        self._group_totals += np.bincount(groups, weighted, len(self._group_totals))
        self._squared_weights += float((weights * weights).sum())
        self._values_by_squared_weights += float((weights * weighted).sum())
        self._squares_by_squared_weights += float((weighted * weighted).sum())

    def mean(self) -> Mean:
        weight = float(self._group_weights.sum())
        value = float(self._group_totals.sum()) / weight
        by_row = self._squared_weights / weight**2
        by_group = float(np.square(self._group_weights / weight).sum())
        cross = self._values_by_squared_weights / self._squared_weights
        variance = max(self._squares_by_squared_weights / self._squared_weights - 2 * value * cross + value * value, 0)

        correlation = 0.0
        if variance > 0 and by_row * (1 + _ROUNDING) < by_group < 1 - _ROUNDING:
            deviations = (self._group_totals - value * self._group_weights) / weight
            variance_of_mean = float(np.square(deviations).sum()) / (1 - by_group)
            correlation = (variance_of_mean / variance - by_row) / (by_group - by_row)
        return Mean(
            value=value,
            variance=float(variance),
            correlation=min(1.0, max(0.0, correlation)),
            row_concentration=by_row,
            group_concentration=by_group,
        )


def evidence_of_rise(before: Mean, after: Mean) -> float:
    """As a normal deviate, which is negative for a fall.

    A sample that missed a heavy tail has too small a mean and far too small a variance. So both samples are given the
    larger variance, and the larger correlation.
    """
    variance = max(before.variance, after.variance)
    correlation = max(before.correlation, after.correlation)
    standard_error = math.sqrt(variance * (before.concentration(correlation) + after.concentration(correlation)))
    if not standard_error:
        return 0.0
    observations = 1 / before.group_concentration + 1 / after.group_concentration
    return normal_equivalent((after.value - before.value) / standard_error, max(observations - 2, 1))
