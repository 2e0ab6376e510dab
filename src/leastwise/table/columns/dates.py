"""Dates and times as people write them, read as days since 1970 on the clock where they were written.

A `DateTally` of all of a column's cells decides its order. In that order each cell is then read alone.
"""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from itertools import chain, compress
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array
from leastwise.table.cells import MISSING, Cells, distinct, flags, folded, normalised, plain
from leastwise.table.columns.numbers import Reading
from leastwise.table.dialect import DATE_ORDERS, DAY_FIRST, MONTH_FIRST, YEAR_FIRST

# As an order: the dates name no year, and are read as days of one leap year.
WITHOUT_YEAR = "without a year"
NOMINAL_YEAR = 2000
# As an order: in Jan-24, the number is the year.
AS_MONTHS = "as months"
ORDERS = (*DATE_ORDERS, WITHOUT_YEAR, AS_MONTHS)
_READINGS = (*DATE_ORDERS, WITHOUT_YEAR)

_EPOCH = date(1970, 1, 1).toordinal()
_WEEKDAY_OF_EPOCH = 3
SECONDS_IN_DAY = 86400
_EARLIEST_TWO_DIGIT_YEAR = 40
_PROBED_TEXTS = 50
_PROBED_CELLS = 1000
# With this many days, and most days of their span, year-first dates are too regular to be anything else.
_LEAST_CONSECUTIVE_DAYS = 60
# Where up to this share of the days fit only with the year first, they are impossible days such as 30/02/24.
_MOST_IMPOSSIBLE_SHARE = 0.1
# More different numbers than this beside the months' names, none above 31, are days and not years.
_MOST_YEARS_OF_MONTHS = 27

_CLOCK = (
    r"^(?:(?P<before>.*?)(?:,? |,? at |[-_t]))?"
    r"(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt|[a-z]{1,2}[sde]t)\b| [a-z]{2,3}t$)?(?: ?[-+]\d\d(?::?\d\d)?)?(?:,? (?P<after>.+))?$"
)
_HOUR_ALONE = r"((?:^| )\d\d?)( ?[ap]\.?m\b)|(^\d{4}-\d\d-\d\d[t ]\d\d)$"
_FULL_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](\d\d?)|[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?|(\d\d)(\d\d))")
_THREE_NUMBERS = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_QUARTER = re.compile(r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])|q(?P<leading>[1-4])[- /]?(?P<trailing>\d{4})")
_MONTH_AND_YEAR = re.compile(r"(\d\d?)/(\d{4})")
_WEEK = re.compile(r"(\d{4})[- ]?w(\d\d)")
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
_MONTH_DASH_NUMBER = re.compile(r"[a-z]+-(\d\d)")
_RANGE_OF_DAYS = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")  # as pandas writes a week
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: n for n, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, len(name))}
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(st|nd|rd|th)\b| of\b")
_NAMED_MONTH = re.compile(r"(?:(\d{1,4})[-/. ]*)?([a-z]{3,9})\.?(?:[-/., ]*(\d{1,4}))?(?:[-/., ]+(\d{4}|\d\d))?")


class _Days(NamedTuple):
    """What one text means in each of the `_READINGS`, or NaN."""

    day_first: float = np.nan
    month_first: float = np.nan
    year_first: float = np.nan
    without_year: float = np.nan


_NO_DAY = _Days()
_DayOrDays = TypeVar("_DayOrDays", float, Array)


def is_temporal(cells: Cells) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def _day(year: int, month: int, day: int) -> float:
    if year < 100:
        year += 1900 if year >= _EARLIEST_TWO_DIGIT_YEAR else 2000
    try:
        return date(year, month, day).toordinal() - _EPOCH
    except ValueError:
        return np.nan


def first_mondays(new_years_days: _DayOrDays) -> _DayOrDays:
    """Where the first week of each year starts, by ISO 8601."""
    fourth_of_january = new_years_days + 3  # which is always in the first week
    return fourth_of_january - (fourth_of_january + _WEEKDAY_OF_EPOCH) % 7


def _in_any_order(day: float) -> _Days:
    return _Days(day_first=day, month_first=day, year_first=day)


@lru_cache(2**16)
def _read_day(text: str) -> _Days:
    if not text:  # a time of day alone
        return _in_any_order(0)
    if found := _THREE_NUMBERS.fullmatch(text):
        first, second, third = map(int, found.groups())
        year_first = _day(first, second, third) if len(found[1]) == len(found[3]) else np.nan
        day_first = _day(third, second, first)
        month_first = _day(third, first, second)
        return _Days(day_first=day_first, month_first=month_first, year_first=year_first)
    if found := _FULL_YEAR_FIRST.fullmatch(text):
        year, month, *day = (int(part) for part in found.groups() if part)
        return _in_any_order(_day(year, month, day[0] if day else 1))
    if found := _QUARTER.fullmatch(text):
        first_month = 3 * int(found["quarter"] or found["leading"]) - 2
        return _in_any_order(_day(int(found["year"] or found["trailing"]), first_month, 1))
    if found := _MONTH_AND_YEAR.fullmatch(text):
        return _in_any_order(_day(int(found[2]), int(found[1]), 1))
    if found := _WEEK.fullmatch(text):
        return _in_any_order(first_mondays(_day(int(found[1]), 1, 1)) + 7 * (int(found[2]) - 1))
    if found := _RANGE_OF_DAYS.fullmatch(text):
        return _read_day(found[1])
    return _read_named_month(_FILLER.sub("", text))


def _read_named_month(text: str) -> _Days:
    found = _NAMED_MONTH.fullmatch(text)
    if not found or found[2] not in _MONTH_NUMBERS:
        return _NO_DAY
    before, name, *after = found.groups()
    month = _MONTH_NUMBERS[name]
    numbers = [number for number in (before, *after) if number]
    if len(numbers) == 1:
        number = numbers[0]
        as_year = _day(int(number), month, 1) if len(number) in (2, 4) else np.nan
        as_day = _day(NOMINAL_YEAR, month, int(number))
        return _Days(day_first=as_year, month_first=as_year, year_first=as_year, without_year=as_day)
    if len(numbers) != 2:
        return _NO_DAY
    first, last = map(int, numbers)
    if len(numbers[0]) == 4:
        return _in_any_order(_day(first, month, last))
    year_last = _day(last, month, first)
    could_start_with_year = before and len(numbers[1]) <= 2
    year_first = _day(first, month, last) if could_start_with_year else year_last
    return _Days(day_first=year_last, month_first=year_last, year_first=year_first)


def _read_days(texts: list[str]) -> Array:
    """(texts, orders)"""
    days = chain.from_iterable(map(_read_day, texts))
    return np.fromiter(days, float).reshape(-1, len(_READINGS))


@dataclass(frozen=True)
class DateTally:
    """The different days that a column's cells name, as written. Tallies of batches add up to that of the column."""

    texts: frozenset[str]

    def __add__(self, other: "DateTally") -> "DateTally":
        return DateTally(self.texts | other.texts)

    def order(self, chosen: str | None, known: str | None, where: str) -> str | None:
        """The one `chosen` by option, or else `known` from before if it fits, or else shown. None if all agree."""
        texts = sorted(self.texts - {""})
        if not texts:  # times of day, or dates that were not text
            return None
        days = _read_days(texts)
        could_lack_year = ~np.isnan(days[:, _READINGS.index(WITHOUT_YEAR)])
        if 2 * np.count_nonzero(could_lack_year) > len(texts):
            return _order_of_lone_numbers(texts, could_lack_year, chosen, known)

        fitting = _fitting_orders(texts, days, expects_year_first=YEAR_FIRST in (chosen, known), where=where)
        if chosen and chosen not in fitting:
            raise InputError(
                f"{where} has {next(iter(fitting))} dates, but --dates says {chosen}. "
                "Write them all one way, such as 2024-01-31."
            )
        if chosen or known in fitting:
            return chosen or known
        if len(fitting) == len(DATE_ORDERS) and _all_alike(list(fitting.values())):
            return DAY_FIRST if "" in self.texts else None

        has_names = any(text.islower() for text in texts)
        plausible = _plausible_orders(fitting, has_names)
        if _all_alike([fitting[order] for order in plausible]):
            return plausible[0]
        firsts = " or the ".join(order.removesuffix("-first") for order in plausible)
        options = " or ".join(f"--dates {order}" for order in plausible)
        raise InputError(
            f"{where} has dates such as {texts[-1]!r}, which could have the {firsts} first. Use {options}."
        )


def _fitting_orders(texts: list[str], days: Array, expects_year_first: bool, where: str) -> dict[str, Array]:
    """The orders in which every text is a day, each with those days."""
    are_days = ~np.isnan(days[:, : len(DATE_ORDERS)])
    fits_day_first, fits_month_first, _ = are_days.T
    are_usual = fits_day_first | fits_month_first
    has_typos = np.mean(~are_usual) <= _MOST_IMPOSSIBLE_SHARE and not expects_year_first
    counted = are_usual if has_typos else are_days.any(axis=1)
    by_order = dict(zip(DATE_ORDERS, days[counted].T, strict=False))
    fitting = {order: own for order, own in by_order.items() if not np.isnan(own).any()}
    if not fitting:
        day_first = texts[int(np.argmax(counted & ~fits_month_first))]
        month_first = texts[int(np.argmax(counted & ~fits_day_first))]
        raise InputError(
            f"{where} has both day-first and month-first dates, such as {day_first!r} and {month_first!r}. "
            "Write them all one way, such as 2024-01-31."
        )
    return fitting


def _order_of_lone_numbers(texts: list[str], could_be_days: Array, chosen: str | None, known: str | None) -> str:
    """Whether the number beside a month's name is its year or its day. A spreadsheet writes a month as Jan-24."""
    if chosen == YEAR_FIRST:
        return AS_MONTHS
    if known in (AS_MONTHS, WITHOUT_YEAR):
        return known
    matches = list(map(_MONTH_DASH_NUMBER.fullmatch, texts))
    if not all(matches):
        return WITHOUT_YEAR
    numbers = {match[1] for match in matches if match}
    are_days = could_be_days.all() and len(numbers) > _MOST_YEARS_OF_MONTHS
    return WITHOUT_YEAR if are_days else AS_MONTHS


def _all_alike(readings: list[Array]) -> bool:
    return all(np.array_equal(reading, readings[0]) for reading in readings)


def _plausible_orders(fitting: dict[str, Array], has_names: bool) -> list[str]:
    """Nearly any 31/01/24 could have the year first, but that scatters the days over thirty years."""
    usual = [order for order in (DAY_FIRST, MONTH_FIRST) if order in fitting]
    if not usual or YEAR_FIRST not in fitting:
        return list(fitting)
    span = np.ptp(fitting[YEAR_FIRST])
    if has_names or 2 * span >= min(np.ptp(fitting[order]) for order in usual):
        return usual
    count = len(fitting[YEAR_FIRST])
    return [YEAR_FIRST] if count >= _LEAST_CONSECUTIVE_DAYS and 2 * count > span else list(fitting)


@dataclass(frozen=True)
class _Written:
    """Of each different text in a column, apart from `days`, which holds each different day once."""

    days: list[str]
    day_codes: Array
    times: Array  # as shares of a day
    is_missing: Array
    codes: Array  # which text each cell has


class Dates:
    """A column's cells, taken apart once."""

    def __init__(self, cells: Cells) -> None:
        self.cells = plain(cells)
        self.direct = _cast(self.cells)

    @staticmethod
    def are_likely(cells: pa.Array) -> bool:
        """Whether most of the first cells are dates."""
        probe = Dates(distinct(cells.drop_null()[:_PROBED_CELLS]).texts[:_PROBED_TEXTS])
        if _are_seasons(probe.cells.to_pylist()):
            return False
        return probe.are_mostly_dates

    @property
    def are_mostly_dates(self) -> bool:
        """In one order or another."""
        reading = self.read(None) if self.direct is not None else self._with_times(np.fmax.reduce(self._days, axis=1))
        return reading.share > 0.5

    @cached_property
    def _written(self) -> _Written:
        texts, codes = distinct(self.cells)
        texts = normalised(texts)
        with_minutes = pc.replace_substring_regex(texts, _HOUR_ALONE, r"\1\3:00\2")
        clocks = pc.extract_regex(with_minutes, _CLOCK)
        space = pa.scalar(" ", texts.type)
        around_clock = pc.binary_join_element_wise(clocks.field("before"), clocks.field("after"), space)
        days, day_codes = distinct(pc.if_else(clocks.is_valid(), around_clock, pc.utf8_rpad(texts, 1, "?")))
        return _Written(
            days=list(map(folded, days.to_pylist())),
            day_codes=day_codes,
            times=_times_of_day(clocks),
            is_missing=flags(pc.is_in(texts, pa.array(sorted(MISSING), texts.type))),
            codes=codes,
        )

    @cached_property
    def _days(self) -> Array:
        """Each different day in each order: (days, orders)."""
        return _read_days(self._written.days)

    @property
    def tally(self) -> DateTally:
        if self.direct is not None:
            return DateTally(frozenset())
        are_days: Array = np.any(~np.isnan(self._days), axis=1)
        return DateTally(frozenset(compress(self._written.days, are_days)))

    def read(self, order: str | None) -> Reading:
        if self.direct is not None:
            return Reading(values=self.direct, stray=np.zeros(len(self.direct), bool))
        days = self._days[:, _READINGS.index(order if order in _READINGS else DAY_FIRST)]
        if order:  # among dates, a time alone is none
            days = np.where([bool(day) for day in self._written.days], days, np.nan)
        return self._with_times(days)

    def _with_times(self, days: Array) -> Reading:
        """The whole column, from the value of each different day."""
        written = self._written
        values = days[written.day_codes] + written.times
        stray = np.isnan(values) & ~written.is_missing
        return Reading(values=values[written.codes], stray=stray[written.codes])


def _are_seasons(texts: list[str]) -> bool:
    """Such as 2003-04 and 2004-05, in which each year is followed by the next."""
    found = [_SEASON.fullmatch(text) for text in texts if text]
    return len(found) > 1 and all(one and (int(one[1]) + 1) % 100 == int(one[2]) for one in found)


def _on_own_clock(zoned: pa.Array) -> pa.Array:
    try:
        return pc.local_timestamp(zoned)
    except pa.ArrowInvalid:  # Arrow asks the system for time zones, which older Windows cannot give. Python has its own
        return _on_own_clock_slowly(zoned)


def _on_own_clock_slowly(zoned: pa.Array) -> pa.Array:
    zone = zoned.type.tz
    try:
        moments = zoned.cast(pa.timestamp("us", zone), safe=False).to_pylist()
    except (pa.ArrowInvalid, KeyError) as error:
        raise InputError(f"Some dates are in the time zone {zone!r}, which this machine does not know.") from error
    return pa.array([moment and moment.replace(tzinfo=None) for moment in moments], pa.timestamp("us"))


def _cast(cells: pa.Array) -> Array | None:
    """The days, if the cells are stored as dates or are all ISO text."""
    if is_temporal(cells):
        stamps = _on_own_clock(cells) if getattr(cells.type, "tz", None) else cells
        stamps = stamps.cast(pa.timestamp("us"), safe=False)
    else:
        texts, codes = distinct(cells)
        try:
            texts[:_PROBED_TEXTS].cast(pa.timestamp("us"))  # a failing cast is slow, so fail early
            stamps = texts.cast(pa.timestamp("us")).take(pa.array(codes))
        except pa.ArrowInvalid:
            return None
    ticks = stamps.cast(pa.int64()).to_numpy(zero_copy_only=False)
    whole, rest = np.divmod(ticks, SECONDS_IN_DAY * 10**6)
    return np.asarray(whole + rest / 1e6 / SECONDS_IN_DAY)


def _times_of_day(clocks: pa.StructArray) -> Array:
    def number(name: str) -> Array:
        digits = pc.utf8_lpad(pc.replace_substring(clocks.field(name), ",", "."), 1, "0")
        return np.asarray(digits.cast(pa.float64()).to_numpy(zero_copy_only=False))

    is_morning, is_afternoon = (flags(pc.equal(clocks.field("half"), half)) for half in "ap")
    hours = np.where(is_morning | is_afternoon, number("hour") % 12 + 12 * is_afternoon, number("hour"))
    return (hours * 3600 + number("minute") * 60 + number("second")) / SECONDS_IN_DAY
