"""Ways to move dates that change their trend or one of their cycles, and keep the rest. Dates are days since 1970."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.features.dates import HOUR, MONTH, WEEKDAY, DateParts
from leastwise.runtime.arrays import Array

_HOURS_IN_A_DAY = 24
# The standard library's names would follow the machine's language.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_SHORT_MONTHS = tuple(month[:3] for month in MONTHS)


class Period(NamedTuple):
    """A trend is shown with each row moved by whole periods, which keeps its place in them."""

    name: str
    days: int
    least_span: int  # of dates for which it is averaged out, in days


# A year is taken as 52 weeks, so that rows keep their weekdays too.
YEAR = Period(name="year", days=364, least_span=3 * 365)
WEEK = Period(name="week", days=7, least_span=14)
DAY = Period(name="day", days=1, least_span=3)


def period_to_average_out(distinct: Array) -> Period | None:
    """The longest that these sorted dates go through several times, in steps that are shorter than it."""
    for period in (YEAR, WEEK, DAY):
        if np.ptp(distinct) >= period.least_span and np.diff(distinct).min() < period.days:
            return period
    return None


def moved_into(period: Period, dates: Array, middle: float) -> Array:
    """Each date, moved by whole periods into the one around `middle`."""
    start = middle - period.days / 2
    return dates + period.days * np.ceil((start - dates) / period.days)


class Cycle(NamedTuple):
    name: str
    part: int  # as `DateParts` knows it
    period: Period
    moved: Callable[[Array, float], Array]  # each date, to one place in its own day, week or year
    labels: tuple[str, ...] = ()  # of its places, unless they are plain numbers

    def places(self, dates: Array) -> Array:
        return _places(self.part, dates)

    @property
    def labels_by_value(self) -> dict[int, str]:
        """As `DateParts` counts them."""
        return dict(enumerate(self.labels, _first_value(self.part)))


def _first_value(part: int) -> int:
    return 1 if part == MONTH else 0


def date_part(dates: Array, part: int) -> Array:
    step = DateParts(sources=np.zeros(1, np.int32), parts=np.array([part], np.int32))
    return step.results(np.ascontiguousarray(dates)[:, None])[:, 0]


def _places(part: int, dates: Array) -> Array:
    """Counted from zero."""
    return date_part(dates, part) - _first_value(part)


def _at_hour(dates: Array, hour: float) -> Array:
    return dates + (hour - _places(HOUR, dates)) / _HOURS_IN_A_DAY


def _on_weekday(dates: Array, weekday: float) -> Array:
    return dates + (weekday - _places(WEEKDAY, dates))


def _in_month(dates: Array, month: float) -> Array:
    """In its middle week, and on the same weekday."""
    years = np.floor(np.nan_to_num(dates)).astype("datetime64[D]").astype("datetime64[Y]")
    fifteenths = years + np.timedelta64(int(month), "M") + np.timedelta64(14, "D")
    return dates + WEEK.days * np.round((fifteenths.astype(float) - dates) / WEEK.days)


CYCLES = (
    Cycle(name="month", part=MONTH, period=YEAR, moved=_in_month, labels=_SHORT_MONTHS),
    Cycle(name="weekday", part=WEEKDAY, period=WEEK, moved=_on_weekday, labels=WEEKDAYS),
    Cycle(name="hour", part=HOUR, period=DAY, moved=_at_hour),
)


def cycles_within(period: Period, distinct: Array) -> list[Cycle]:
    """Those that averaging over the period hides, and that these sorted dates go through."""
    least_step = np.diff(distinct).min()
    return [cycle for cycle in CYCLES if least_step < cycle.period.days <= period.days]
