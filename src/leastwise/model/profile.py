"""How the important columns were distributed in training. It holds shares of rows, and no rare value."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column, Schema


@dataclass(frozen=True)
class Histogram(Stored):
    """Of the values that are there. Bin k ends at `cuts[k]`, inclusive, and the last has no end.

    A category has a bin for each common level, and one for the rest.
    """

    cuts: Floats
    shares: Floats
    median: float
    rows: int  # that it was made of

    def shares_of(self, values: Array) -> Array:
        return np.bincount(np.searchsorted(self.cuts, values), minlength=len(self.shares)) / len(values)

    def check(self) -> None:
        require(self.cuts.ndim == 1 and self.shares.shape == (len(self.cuts) + 1,), "profile")
        require(np.isfinite([*self.cuts, *self.shares, self.median]).all() and self.rows > 0, "profile")


@dataclass(frozen=True)
class ColumnProfile(Stored):
    column: int
    importance: float  # the share of the variation in the predictions' ranks that it accounts for
    histogram: Histogram
    gaps: float  # the share of rows without a value
    unseen: float  # the share of fresh rows that can be expected to have a new level
    correlation: float  # between two rows of one group, or of one spell of time

    def check(self, schema: Schema) -> None:
        require(0 <= self.column < len(schema.columns), "profile")
        require(schema.columns[self.column].kind in (NUMBER, CATEGORY), "profile")
        require(all(0 <= share <= 1 for share in (self.gaps, self.unseen, self.correlation)), "profile")
        self.histogram.check()
        column = schema.columns[self.column]
        require(column.kind == NUMBER or len(self.histogram.cuts) <= len(column.levels), "profile")


@dataclass(frozen=True)
class Profile(Stored):
    columns: tuple[ColumnProfile, ...]  # the most important first
    predictions: Histogram | None  # for a unit of exposure. None where they are meant to move on
    rows: int  # that it was made of
    groups: float  # how many of equal size those rows amount to
    rows_per_group: float  # in the whole table
    moving: tuple[int, ...]  # the columns that are meant to move on: dates and IDs
    flagged_share: float  # of fresh rows, that the other columns can be expected to flag

    def check(self, schema: Schema) -> None:
        require(self.rows > 0 and self.groups > 0 and self.rows_per_group > 0, "profile")
        require(0 <= self.flagged_share <= 1, "profile")
        require(all(0 <= column < len(schema.columns) for column in self.moving), "profile")
        for column in self.columns:
            column.check(schema)
        if self.predictions:
            self.predictions.check()


def are_unseen(column: Column, codes: Array) -> Array:
    return (codes < 0) | (codes >= len(column.levels))
