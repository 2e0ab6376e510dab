"""The error that a model promises on each kind of row, and how surely that is known."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from leastwise.evaluation.means import Mean
from leastwise.methods.families.family import Family
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


class Losses(NamedTuple):
    """Of each row. The roots say less of the error, but a few large misses cannot drown what they say."""

    deviances: Array
    roots: Array

    @classmethod
    def of(cls, family: Family, actual: Array, predicted: Array, unit: float) -> Self:
        deviances = np.maximum(family.deviance(actual, predicted), 0) / unit
        return cls(deviances=deviances, roots=np.sqrt(deviances))


@dataclass(frozen=True)
class Promise(Stored):
    """The mean `Losses` of held-out rows of one kind, and what made some of those rows related."""

    deviance: Mean
    root: Mean
    group_name: str | None = None  # of a column, which the model need not read
    time_column: int | None = None
    spell: float = 0.0  # the length of time within which rows are related

    def check(self, n_columns: int) -> None:
        self.deviance.check()
        self.root.check()
        require(self.time_column is None or (0 <= self.time_column < n_columns and self.spell > 0), "promises")


@dataclass(frozen=True)
class Promises(Stored):
    unit: float  # of deviance, in which squares of deviances neither overflow nor vanish
    # For ordinary rows, and then each of the intervals' `harder_rows`. For a forecast, for each band of steps ahead.
    by_kind: tuple[Promise, ...]
    last_steps: tuple[int, ...] = ()  # of each band

    def check(self, n_columns: int, n_harder_kinds: int, is_forecast: bool) -> None:
        require(self.unit > 0, "promises")
        require(bool(self.last_steps) == is_forecast, "promises")
        require(len(self.by_kind) == (len(self.last_steps) or 1 + n_harder_kinds), "promises")
        for promise in self.by_kind:
            promise.check(n_columns)
