"""The weekday, month and hour of each date, and its day of the month and of the year."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from leastwise.features.encoding import Encoding
from leastwise.features.step import BUILT, CYCLE, Columns, Step
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Ints
from leastwise.runtime.kernel import kernel, step
from leastwise.table.columns.schema import DATE, Column

_PART_NAMES = ("weekday", "month", "hour", "day of month", "day of year")
WEEKDAY, MONTH, HOUR, DAY_OF_MONTH, DAY_OF_YEAR = range(len(_PART_NAMES))

# A date is a float, so midnight or a full hour can fall just short of its whole number.
_DAY_ROUNDING, _HOUR_ROUNDING = 1e-9, 1e-6
_WEEKDAY_OF_DAY_ZERO = 3
_DAYS_FROM_MARCH_OF_YEAR_ZERO = 719_468
_DAYS_IN_400_YEARS = 146_097
# As in a leap year, so that Christmas is always the same day.
_DAYS_IN_A_YEAR, _DAYS_BEFORE_MARCH = 366, 60
_SHORTEST_MONTH = 28
_NEARLY_A_DAY, _NEARLY_A_MONTH = 0.9, 27.9


@dataclass(frozen=True)
class DateParts(Step):
    """A column for each part that the dates have."""

    parts: Ints

    builds = CYCLE
    tried_parts: ClassVar[tuple[int, ...]] = (WEEKDAY, MONTH, HOUR)

    @classmethod
    def choose(cls, table: Columns, encoding: Encoding) -> Self:
        dates = np.flatnonzero(table.of_kind(DATE)).tolist()
        found = [
            (source, part) for source in dates for part in parts_in(table.values[:, source]) if part in cls.tried_parts
        ]
        sources, parts = np.array(found, np.int32).reshape(-1, 2).T.copy()
        return cls(sources=sources, parts=parts)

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


@dataclass(frozen=True)
class DayNumbers(DateParts):
    """Their values are too many for an indicator each, and few tables need them."""

    builds = BUILT
    extra = "days of the month and of the year"
    tried_parts = (DAY_OF_MONTH, DAY_OF_YEAR)


def parts_in(dates: Array) -> list[int]:
    """Those that vary, other than by accident."""
    dates = np.unique(dates[~np.isnan(dates)])
    if len(dates) < 2:
        return []
    parts = np.arange(len(_PART_NAMES), dtype=np.int32)
    values = DateParts(sources=np.zeros_like(parts), parts=parts).results(dates[:, None])
    has_part = np.ptp(values, axis=0) > 0

    least_step = np.diff(dates).min()
    if least_step > _NEARLY_A_DAY and np.ptp((values[:, HOUR] - values[0, HOUR] + 12) % 24) <= 1:
        has_part[HOUR] = False  # one time of day, which summer time moves
    days = values[:, DAY_OF_MONTH]
    if least_step > _NEARLY_A_MONTH and (np.ptp(days) <= 1 or days.min() >= _SHORTEST_MONTH):
        has_part[[WEEKDAY, DAY_OF_MONTH, DAY_OF_YEAR]] = False  # the dates stand for their months
    if dates[-1] - dates[0] < _DAYS_IN_A_YEAR:
        has_part[DAY_OF_YEAR] = False  # it would only repeat the date
    return np.flatnonzero(has_part).tolist()


@step
def _days_from_march(day: int) -> int:
    """By Hinnant's method. Years that start in March put the leap day last, and give any other date one number."""
    day_of_era = (day + _DAYS_FROM_MARCH_OF_YEAR_ZERO) % _DAYS_IN_400_YEARS
    leap_days = day_of_era // 1460 - day_of_era // 36524 + day_of_era // 146096
    year = (day_of_era - leap_days) // 365
    return day_of_era - (365 * year + year // 4 - year // 100)


@step
def _part_of(date: float, part: int) -> float:
    if np.isnan(date):
        return date
    day = int(np.floor(date + _DAY_ROUNDING))
    if part == WEEKDAY:
        return (day + _WEEKDAY_OF_DAY_ZERO) % 7
    if part == HOUR:
        return np.floor((date - day) * 24 + _HOUR_ROUNDING)

    days_from_march = _days_from_march(day)
    months_from_march = (5 * days_from_march + 2) // 153  # five months have 153 days
    if part == MONTH:
        return (months_from_march + 2) % 12 + 1
    if part == DAY_OF_MONTH:
        return days_from_march - (153 * months_from_march + 2) // 5 + 1
    return (days_from_march + _DAYS_BEFORE_MARCH) % _DAYS_IN_A_YEAR + 1


@kernel
def _write_parts(values: Array, sources: Array, parts: Array, places: Array, out: Array) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            out[row, places[feature]] = _part_of(values[row, sources[feature]], parts[feature])
