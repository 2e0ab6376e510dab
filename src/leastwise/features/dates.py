"""The weekday, month and hour of each date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import CYCLE, Columns, Step, as_sources
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Ints
from leastwise.runtime.kernel import kernel, step
from leastwise.table.columns.schema import DATE, Column
from leastwise.table.wild import Range

_PART_NAMES = ("weekday", "month", "hour")
WEEKDAY, MONTH, HOUR = range(len(_PART_NAMES))

# A date is a float, so midnight or a full hour can fall just short of its whole number.
_DAY_ROUNDING, _HOUR_ROUNDING = 1e-9, 1e-6
_WEEKDAY_OF_DAY_ZERO = 3
_DAYS_FROM_MARCH_OF_YEAR_ZERO = 719_468
_DAYS_IN_400_YEARS = 146_097


@dataclass(frozen=True)
class DateParts(Step):
    """A column for each part that varies."""

    parts: Ints

    builds = CYCLE

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        dates = np.flatnonzero(table.of_kind(DATE))
        sources = as_sources(np.repeat(dates, len(_PART_NAMES)))
        parts = np.resize(np.arange(len(_PART_NAMES), dtype=np.int32), len(sources))
        if not len(dates):
            return cls(sources=sources, parts=parts)

        found = np.empty((len(table.values), len(parts)))
        _write_parts(table.values, sources, parts, np.arange(len(parts), dtype=np.int32), found)
        ranges = Range.of(found)
        varies = ranges.low < ranges.high
        return cls(sources=sources[varies], parts=parts[varies])

    def write(self, values: Array, places: Array, out: Array) -> None:
        _write_parts(values, self.sources, self.parts, places, out)

    def name(self, feature: int, columns: Sequence[Column]) -> str:
        column = columns[self.sources[feature]]
        return f"{_PART_NAMES[self.parts[feature]]}({column.name})"

    def convention(self, feature: int) -> str | None:
        return "weekday() is 0 on Monday." if self.parts[feature] == WEEKDAY else None

    def check(self, n_columns: int) -> None:
        super().check(n_columns)
        self._require_one_each(self.parts)
        require(indexes_into(self.parts, len(_PART_NAMES)), "parts of dates")


@step
def _month(day: int) -> int:
    """From 1 to 12, by Hinnant's method. Its years start in March, which puts the leap day last."""
    day_of_era = (day + _DAYS_FROM_MARCH_OF_YEAR_ZERO) % _DAYS_IN_400_YEARS
    leap_days = day_of_era // 1460 - day_of_era // 36524 + day_of_era // 146096
    year = (day_of_era - leap_days) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    months_from_march = (5 * day_of_year + 2) // 153
    return (months_from_march + 2) % 12 + 1


@step
def _part_of(date: float, part: int) -> float:
    if np.isnan(date):
        return date
    day = int(np.floor(date + _DAY_ROUNDING))
    if part == WEEKDAY:
        return (day + _WEEKDAY_OF_DAY_ZERO) % 7
    if part == MONTH:
        return _month(day)
    return np.floor((date - day) * 24 + _HOUR_ROUNDING)


@kernel
def _write_parts(values: Array, sources: Array, parts: Array, places: Array, out: Array) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            out[row, places[feature]] = _part_of(values[row, sources[feature]], parts[feature])
