"""The step of a time column, and the count of steps that each time stands for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leastwise.errors import InputError
from leastwise.features.history.numerals import Packing, Rounding, jump_at_new_year, packing_of
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored
from leastwise.table.columns.dates import SECONDS_IN_DAY
from leastwise.table.columns.schema import DATE, Column

NUMBERS, DAYS, WORKING_DAYS, MONTHS = "numbers", "days", "working days", "months"

_SHORTEST_MONTH = 28
_LEAST_WORKING_DAYS = 15  # fewer could lack a weekend by chance
# Times keep to a step if all but this share lie within this part of a step from their places.
_MOST_STRAYS, _NEAR = 0.02, 0.25
_STEP_DIGITS = 9
# A year of days is taken as 52 weeks, so that the same point of it is the same weekday.
_CYCLES_IN_DAYS = (1, 7, 364)
_CYCLES_IN_WORKING_DAYS = (5, 260)
_MOST_SEASONS = 2
_NAMED_SPANS = (
    ("week", 7 * SECONDS_IN_DAY),
    ("day", SECONDS_IN_DAY),
    ("hour", 3600),
    ("minute", 60),
    ("second", 1),
)
_NAMED_MONTHS = (("year", 12), ("quarter", 3), ("month", 1))


@dataclass(frozen=True)
class Clock(Stored):
    """Step 0 is at the time `first`, and steps are `length` of the `unit` apart. Dates are days since 1970.

    Times are as their column holds them, so with a `packing` they are numbers such as 202401.
    """

    unit: str
    first: float
    length: float
    packing: Packing | None = None
    rounding: Rounding | None = None

    @classmethod
    def of(cls, times: Array, column: Column) -> Self:
        distinct = np.unique(times)
        if len(distinct) < 2:
            raise InputError(f"Every row has the same {column.name!r}, so there is no past to forecast from.")
        packing = None if column.kind == DATE else packing_of(distinct)
        if column.kind != DATE and not packing and jump_at_new_year(distinct):
            raise InputError(
                f"{column.name!r} seems to join a year and a period in one number, such as {distinct[0]:.0f}, but not "
                "all are quarters, months or ISO weeks. Check them, write the times as dates, or number the steps."
            )
        clock = cls(unit=NUMBERS, first=float(distinct[0]), length=1.0, packing=packing)
        if packing or column.kind == DATE:
            clock = replace(clock, unit=_unit_of(clock.unpacked(distinct)))
        clock = replace(clock, length=_usual_step(clock._positions(distinct), clock.unit))
        if clock.unit == NUMBERS:
            clock = replace(clock, rounding=Rounding.of(distinct, clock.length))
        if (stray := clock.first_stray(distinct)) is not None:
            raise InputError(
                f"The times in {column.name!r} are not evenly spaced: the usual step is {clock.step_name}, but "
                f"{column.write(stray)} lies between two. Sum or average the rows by period first, "
                "or use --time without --horizon and --series."
            )
        return clock

    def unpacked(self, times: Array) -> Array:
        """As days, unless the unit is plain numbers."""
        return self.packing.unpack(times) if self.packing else times

    def are_between_steps(self, times: Array) -> Array:
        positions = self._positions(times)
        return self._have_no_step(times) | (np.abs(positions - np.rint(positions)) > _NEAR)

    def first_stray(self, times: Array) -> float | None:
        """None if the times keep to the step. A few may be early or late, but none on a day that has no step."""
        distinct = np.unique(times)
        is_stray = self.are_between_steps(distinct)
        if is_stray.mean() <= _MOST_STRAYS:
            is_stray = self._have_no_step(distinct)
        return float(distinct[is_stray][0]) if is_stray.any() else None

    def _have_no_step(self, times: Array) -> Array:
        """As a day off has none, or a thirteenth month."""
        if self.packing:
            return self.packing.are_impossible(times)
        if self.unit != WORKING_DAYS:
            return np.zeros(len(times), bool)
        return np.asarray(~np.is_busday(_dates(times)) & ~np.isnan(times))

    def steps(self, times: Array) -> Array:
        """The nearest step to each time, as a float, since a gap stays a gap."""
        return np.rint(self._positions(times))

    def _positions(self, times: Array) -> Array:
        times = self.unpacked(times)
        first = self.unpacked(np.array(self.first))
        if self.unit == MONTHS:
            return (_months(times) - _months(first)) / self.length
        if self.unit == WORKING_DAYS:
            counts = np.busday_count(_dates(first), _dates(times))
            return np.where(np.isnan(times), np.nan, counts / self.length)
        return (times - first) / self.length

    def times(self, steps: Array, last: float) -> Array:
        """Of these steps, written as the `last` time is."""
        times = self.unpacked_times(steps, last)
        if self.packing:
            return self.packing.pack(times)
        return self.rounding(times) if self.rounding else times

    def unpacked_times(self, steps: Array, last: float) -> Array:
        """A month's date is as that of the `last` time: the same day of it, or its end."""
        last_step = self.steps(np.array(last))
        last = float(self.unpacked(np.array(last)))
        if self.unit in (NUMBERS, DAYS):
            return last + (steps - last_step) * self.length
        counts = np.rint(steps * self.length).astype(np.int64)
        first = _dates(self.unpacked(np.array(self.first)))
        time_of_day = last % 1
        if self.unit == WORKING_DAYS:
            return np.busday_offset(first, counts).astype(float) + time_of_day

        months = first.astype("M8[M]") + counts
        month_ends = (months + 1).astype("M8[D]") - 1
        if _is_month_end(first) and _is_month_end(_dates(np.array(last))):
            return month_ends.astype(float) + time_of_day
        day = max(_day_of_month(first), _day_of_month(_dates(np.array(last))))
        return np.minimum(months.astype("M8[D]") + day, month_ends).astype(float) + time_of_day

    @property
    def calendar_seasons(self) -> tuple[int, ...]:
        """The shortest cycles of the calendar that are a whole number of steps, in steps."""
        cycles = {NUMBERS: (), DAYS: _CYCLES_IN_DAYS, WORKING_DAYS: _CYCLES_IN_WORKING_DAYS, MONTHS: (12,)}[self.unit]
        counts = np.round(np.array(cycles) / self.length, _STEP_DIGITS // 2)
        return tuple(int(count) for count in counts if count > 1 and count.is_integer())[:_MOST_SEASONS]

    @property
    def step_name(self) -> str:
        return f"{self.length:g}" if self.unit == NUMBERS else self.span(1)

    def span(self, steps: int) -> str:
        """So many steps in words, such as "8 weeks"."""
        if self.unit == NUMBERS:
            return _counted(steps, "step")
        if self.unit == WORKING_DAYS:
            return _counted(round(steps * self.length), "working day")
        size = round(self.length) if self.unit == MONTHS else max(round(self.length * SECONDS_IN_DAY), 1)
        name, each = next(one for one in (_NAMED_MONTHS if self.unit == MONTHS else _NAMED_SPANS) if not size % one[1])
        return _counted(steps * size // each, name)

    def check(self) -> None:
        require(self.unit in (NUMBERS, DAYS, WORKING_DAYS, MONTHS), "step of time")
        require(np.isfinite(self.first) and 0 < self.length < np.inf, "step of time")
        for way_of_writing in (self.packing, self.rounding):
            if way_of_writing:
                way_of_writing.check()


def _counted(count: int, name: str) -> str:
    return f"1 {name}" if count == 1 else f"{count:,} {name}s"


def _dates(days: Array) -> Array:
    return np.floor(np.nan_to_num(days)).astype(np.int64).astype("M8[D]")


def _months(days: Array) -> Array:
    return np.where(np.isnan(days), np.nan, _dates(days).astype("M8[M]").astype(np.int64))


def _day_of_month(date: Array) -> int:
    """From 0."""
    return int((date - date.astype("M8[M]")).astype(int))


def _is_month_end(date: Array) -> bool:
    return _day_of_month(date + 1) == 0


def _unit_of(distinct: Array) -> str:
    gaps = np.diff(distinct)
    is_monthly = np.median(gaps) >= _SHORTEST_MONTH and (np.diff(_months(distinct)) > 0).all()
    if is_monthly and np.ptp(gaps % 7) > 0:  # every four weeks is not monthly
        return MONTHS
    is_daily = np.rint(gaps).min() == 1
    if is_daily and len(distinct) >= _LEAST_WORKING_DAYS and np.is_busday(_dates(distinct)).all():
        return WORKING_DAYS
    return DAYS


def _usual_step(positions: Array, unit: str) -> float:
    """The commonest gap, or a shorter one of which that is a multiple, as where most steps have no row."""
    gaps = np.diff(positions)
    if unit == DAYS:
        gaps = np.maximum(np.rint(gaps * SECONDS_IN_DAY), 1) / SECONDS_IN_DAY
    else:
        gaps = np.array([float(f"{gap:.{_STEP_DIGITS}g}") for gap in gaps])
    sizes, counts = np.unique(gaps, return_counts=True)
    commonest = sizes[counts.argmax()]
    often = sizes[counts > _MOST_STRAYS * len(gaps)]
    divisors = [size for size in often if size < commonest and np.isclose(commonest / size, round(commonest / size))]
    step = float(min(divisors, default=commonest))
    if unit == NUMBERS:  # a twelfth that is written as 0.083 and 0.084 in turn would drift
        return float(np.mean(gaps[np.abs(gaps - step) < _NEAR * step]))
    return step
