"""What one column's training values are like, and the axes that suit them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from leastwise.methods.additive.axes import GAP, Axis, positions_among
from leastwise.runtime.arrays import Array
from leastwise.runtime.sorting import sort_with_order

# Knots are evenly spaced in a mix of the share of rows, the share of distinct values and this much of the value
# itself, so that a thin tail gets some.
_WEIGHT_OF_VALUE = 0.5
MIDDLE_RANK = 0.5  # stands in for that of a gap


@dataclass(frozen=True, eq=False)
class Marginal:
    column: int
    is_category: bool
    values: Array  # the distinct ones, rising
    shares: Array  # of the training weight
    gap_share: float
    order: Array  # the rows that have a value, by that value
    starts: Array  # where in `order` each value starts

    @classmethod
    def of(cls, X: Array, column: int, is_category: bool, weights: Array) -> Self:
        x = X[:, column]
        present = np.flatnonzero(x >= 0 if is_category else ~np.isnan(x))
        sorted_x, order = sort_with_order(x[present])
        order = present[order]
        starts = np.flatnonzero(np.diff(sorted_x, prepend=-np.inf))
        shares = np.add.reduceat(weights[order], starts) / weights.sum()
        return cls(
            column=column,
            is_category=is_category,
            values=sorted_x[starts],
            shares=shares,
            gap_share=1 - shares.sum() if len(present) < len(x) else 0.0,
            order=order,
            starts=starts,
        )

    @property
    def varies(self) -> bool:
        return len(self.values) + (self.gap_share > 0) > 1

    @property
    def can_bend(self) -> bool:
        return not self.is_category and len(self.values) > 2

    @property
    def spread(self) -> float:
        """The standard deviation, as a share of the range."""
        scaled = self._scaled
        mean = np.average(scaled, weights=self.shares)
        return float(np.sqrt(np.average((scaled - mean) ** 2, weights=self.shares)))

    @property
    def _scaled(self) -> Array:
        return (self.values - self.values[0]) / (self.values[-1] - self.values[0])

    @cached_property
    def ranks(self) -> Array:
        """Of each value: the share of the present weight that lies below its middle."""
        return (np.cumsum(self.shares) - self.shares / 2) / self.shares.sum()

    def row_ranks(self, target: Array, weights: Array) -> Array:
        """From 0 to 1, and NaN for a gap. A category's levels are ranked by their mean targets."""
        of_values = self.ranks
        if self.is_category:
            totals = np.add.reduceat((weights * target)[self.order], self.starts)
            by_mean = np.argsort(totals / self.shares, kind="stable")
            of_values = (np.argsort(by_mean) + 0.5) / len(by_mean)
        ranks = np.full(len(target), np.nan)
        ranks[self.order] = np.repeat(of_values, np.diff(self.starts, append=len(self.order)))
        return ranks

    @cached_property
    def _spacing(self) -> Array:
        return self.ranks + np.linspace(0, 1, len(self.values)) + _WEIGHT_OF_VALUE * self._scaled

    def knots(self, most: int) -> Array:
        """Some of the values, with the least and the greatest. A category has a knot for every code."""
        if self.is_category:
            return np.arange(self.values[-1] + 1)
        if len(self.values) <= most:
            return self.values
        evenly = np.linspace(self._spacing[0], self._spacing[-1], most)
        nearest = np.interp(evenly, self._spacing, np.arange(len(self.values))).round()
        return self.values[np.unique(nearest).astype(np.intp)]

    def axis(self, knots: Array) -> Axis:
        positions = positions_among(knots, self.values)
        cells = positions.astype(np.intp)
        in_next = (positions - cells) * self.shares
        size = len(knots) + 1
        shares = np.bincount(cells, self.shares - in_next, size) + np.bincount(cells + 1, in_next, size)[:size]
        shares[GAP] = self.gap_share
        return Axis(column=self.column, knots=knots, is_category=self.is_category, shares=shares)
