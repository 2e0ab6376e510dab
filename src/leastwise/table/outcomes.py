"""What a labelled row says beside its predictors: its target, its weight and its exposure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import Column


class Amounts(NamedTuple):
    """A column of weights or exposures."""

    role: str
    name: str
    values: Array

    def require(self, rows: Array, row_numbers: Array, source: str) -> None:
        """That none of the flagged rows lacks an amount."""
        is_lacking = rows & ~(self.values >= 0)
        if is_lacking.any():
            row = row_numbers[is_lacking.argmax()]
            raise InputError(
                f"In {source}, the {self.role} {self.name!r} is missing, not a number, or negative in row {row:,}."
            )


@dataclass(frozen=True)
class Unexposed:
    """The rows that have a target, but an exposure of zero."""

    rows: int = 0
    target: float = 0.0  # their total

    def __add__(self, other: "Unexposed") -> "Unexposed":
        return Unexposed(rows=self.rows + other.rows, target=self.target + other.target)


class Outcomes(NamedTuple):
    y: Array
    weight: Amounts | None = None
    exposure: Amounts | None = None

    @property
    def weights(self) -> Array:
        return self.weight.values if self.weight else np.ones(len(self.y))

    def usable(self, row_numbers: Array, source: str) -> Array:
        """Which rows have a target, and a positive weight and exposure."""
        has_target = ~np.isnan(self.y)
        usable = has_target.copy()
        for amounts in filter(None, (self.weight, self.exposure)):
            amounts.require(has_target, row_numbers, source)
            usable &= amounts.values > 0
        return usable

    @property
    def unexposed(self) -> Unexposed:
        if not self.exposure:
            return Unexposed()
        targets = self.y[(self.exposure.values == 0) & ~np.isnan(self.y)]
        return Unexposed(rows=len(targets), target=float(targets.sum()))


def require_support(family: Family, target: Column, y: Array, row_numbers: Array, source: str) -> None:
    outside = np.flatnonzero(~family.supports(y))
    if len(outside):
        first = outside[row_numbers[outside].argmin()]
        raise InputError(
            f"In {source}, {target.name!r} is {target.write(y[first])} in row {row_numbers[first]:,}, "
            f"but the {family.name} family needs a target that is {family.support_in_words}."
        )
