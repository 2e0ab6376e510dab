"""The weekday, month and hour of each date, and its day of the month and of the year."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, TypeVar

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

_Dates = TypeVar("_Dates", float, Array)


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
        return name_of_part(self.parts[feature], columns[self.sources[feature]])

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


def name_of_part(part: int, column: Column) -> str:
    return f"{_PART_NAMES[part]}({column.name})"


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
def _times(divisor: int, number: _Dates) -> _Dates:
    """How many whole times the divisor goes into the number. For floats this is far quicker than //."""
    return np.floor(number / divisor)


@step
def _left_by(divisor: int, number: _Dates) -> _Dates:
    return number - divisor * _times(divisor, number)


@step
def _days_from_march(day: _Dates) -> _Dates:
    """By Hinnant's method. Years that start in March put the leap day last, and give any other date one number."""
    day_of_era = _left_by(_DAYS_IN_400_YEARS, day + _DAYS_FROM_MARCH_OF_YEAR_ZERO)
    leap_days = _times(1460, day_of_era) - _times(36524, day_of_era) + _times(146096, day_of_era)
    year = _times(365, day_of_era - leap_days)
    return day_of_era - (365 * year + _times(4, year) - _times(100, year))


@step
def part_of(date: _Dates, part: int) -> _Dates:
    """In arithmetic alone, which keeps a gap a gap and also serves an export."""
    day = np.floor(date + _DAY_ROUNDING)
    if part == WEEKDAY:
        return _left_by(7, day + _WEEKDAY_OF_DAY_ZERO)
    if part == HOUR:
        return np.floor((date - day) * 24 + _HOUR_ROUNDING)

    days_from_march = _days_from_march(day)
    months_from_march = _times(153, 5 * days_from_march + 2)  # five months have 153 days
    if part == MONTH:
        return _left_by(12, months_from_march + 2) + 1
    if part == DAY_OF_MONTH:
        return days_from_march - _times(5, 153 * months_from_march + 2) + 1
    return _left_by(_DAYS_IN_A_YEAR, days_from_march + _DAYS_BEFORE_MARCH) + 1


@kernel
def _write_parts(values: Array, sources: Array, parts: Array, places: Array, out: Array) -> None:
    for row in range(len(values)):
        for feature in range(len(sources)):
            out[row, places[feature]] = part_of(values[row, sources[feature]], parts[feature])
