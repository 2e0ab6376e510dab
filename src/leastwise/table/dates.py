"""Dates and times as people write them, read as days since 1970 on the clock where they were written."""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.table.cells import MISSING, distinct, folded, plain
from leastwise.table.numbers import Reading

_EPOCH = date(1970, 1, 1).toordinal()
_CLOCK = re.compile(
    r"(?:^|,? |t)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{2,3}t)? ?(?:[-+]\d\d:?\d\d|[-+]\d\d)?$"
)
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](\d\d?)|[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?|(\d\d)(\d\d))")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_QUARTER = re.compile(r"(\d{4})[- ]?q([1-4])|q([1-4])[- /]?(\d{4})")
_MONTH_YEAR = re.compile(r"(\d\d?)/(\d{4})")
_NAMED_MONTH = re.compile(
    r"(?=.*\b(?:\d*)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))(?=.*(?:\d{4}|\d\D+\d\d|-\d\d$))"
)
_PROBE = 50


def is_temporal(cells: Any) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def _days(year: int, month: int, day: int) -> float:
    try:
        return date(year if year > 99 else year + (1900 if year >= 40 else 2000), month, day).toordinal() - _EPOCH
    except ValueError:
        return np.nan


@lru_cache(2**16)
def _read_day(text: str) -> tuple[float, float]:
    """The day if it is written day first, and if month first."""
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, found.groups())
        return _days(year, second, first), _days(year, first, second)
    day = np.nan
    if found := _YEAR_FIRST.fullmatch(text):
        day = _days(*[*(int(part) for part in found.groups() if part), 1][:3])
    elif found := _QUARTER.fullmatch(text):
        day = _days(int(found[1] or found[4]), 3 * int(found[2] or found[3]) - 2, 1)
    elif found := _MONTH_YEAR.fullmatch(text):
        day = _days(int(found[2]), int(found[1]), 1)
    elif len(text) < 40 and _NAMED_MONTH.match(text):
        from dateutil import parser

        try:
            text = re.sub(r"^([a-z]+)-(\d\d)$", r"1 \1 \2", text)  # a spreadsheet's "Jan-24"
            parsed = parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True)
            day = parsed.toordinal() - _EPOCH
        except (ValueError, OverflowError):
            pass
    return day, day


def _read(text: str) -> tuple[float, float]:
    clock = _CLOCK.search(text)
    if not clock:
        return _read_day(text)
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
    time = (hour * 3600 + int(clock[2]) * 60 + float((clock[3] or "0").replace(",", "."))) / 86400
    first, second = _read_day(text[: clock.start()].strip()) if clock.start() else (0, 0)
    return first + time, second + time


class Dates:
    """A column's cells read both ways round."""

    def __init__(self, cells: Any) -> None:
        cells = plain(cells)
        if is_temporal(cells):
            self._take(pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells)
            return
        texts, codes = distinct(cells)
        try:
            texts[:_PROBE].cast(pa.timestamp("us"))
            self._take(texts.cast(pa.timestamp("us")).take(pa.array(codes)))
        except pa.ArrowInvalid:
            keys = [folded(text) for text in texts.to_pylist()]
            self.both = np.array([_read(key) for key in keys]).reshape(-1, 2)[codes]
            self.missing = np.array([key in MISSING for key in keys], bool)[codes]

    def _take(self, stamps: Any) -> None:
        ticks = stamps.cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy(zero_copy_only=False)
        whole, rest = np.divmod(ticks, 86400 * 10**6)
        days = whole + rest / 1e6 / 86400
        self.both, self.missing = np.column_stack([days, days]), np.isnan(days)

    @staticmethod
    def are_likely(cells: Any) -> bool:
        if is_temporal(cells):
            return True
        keys = [
            key
            for text in distinct(cells.drop_null()[:1000])[0][:_PROBE].to_pylist()
            if (key := folded(text)) not in MISSING
        ]
        return 2 * sum(not np.isnan(_read(key)).all() for key in keys) > len(keys)

    @property
    def order(self) -> str | None:
        """The order that the cells show, "either" or "both" if they cannot, and None if it does not matter."""
        unreadable = np.isnan(self.both)
        day_first, month_first = (
            (unreadable[:, 1] & ~unreadable[:, 0]).any(),
            (unreadable[:, 0] & ~unreadable[:, 1]).any(),
        )
        if day_first or month_first:
            return "both" if day_first and month_first else "day-first" if day_first else "month-first"
        return "either" if (np.abs(self.both[:, 0] - self.both[:, 1]) > 0).any() else None

    def read(self, order: str | None) -> Reading:
        values = self.both[:, int(order == "month-first")]
        return Reading(values, np.isnan(values) & ~self.missing)
