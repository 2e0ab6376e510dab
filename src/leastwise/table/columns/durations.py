"""Lengths of time: `2h 50m`, `1 day 2 hours`, `26:10:00` and `3 days 02:50:00`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array
from leastwise.table.cells import flags

_DAY, _HOUR, _MINUTE, _SECOND = 86400.0, 3600.0, 60.0, 1.0
_SPELLINGS = {
    _DAY: ("d", "day", "days"),
    _HOUR: ("h", "hr", "hrs", "hour", "hours"),
    _MINUTE: ("m", "min", "mins", "minute", "minutes"),
    _SECOND: ("s", "sec", "secs", "second", "seconds"),
}
SECONDS_IN = {spelling: seconds for seconds, spellings in _SPELLINGS.items() for spelling in spellings}

_AMOUNT = r"\d+(?:\.\d+)?"
_TERMS = "".join(
    rf"(?:(?P<term{k}>{_AMOUNT}) ?(?:{'|'.join(spellings)}),? ?)?" for k, spellings in enumerate(_SPELLINGS.values())
)
_CLOCK = rf"(?:\+?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>{_AMOUNT}))?)?"
_LAP_TIME = r"(?:(?P<lap_minutes>\d+):(?P<lap_seconds>[0-5]\d\.\d+))?"
_DURATION = f"^{_TERMS}{_CLOCK}{_LAP_TIME}$"
# What each of its groups counts.
_GROUP_SECONDS = (*_SPELLINGS, _HOUR, _MINUTE, _SECOND, _MINUTE, _SECOND)
# It has a word, or more hours than a time of day can have, or is a lap time.
_NO_TIME_OF_DAY = r"[a-z]|^(2[5-9]|[3-9]\d|\d{3,}):|^\d+:\d\d\."


def are_durations(texts: pa.Array, even_times_of_day: bool) -> Array:
    """The texts are trimmed and in lower case."""
    is_duration = pc.match_substring_regex(texts, _DURATION)
    return flags(pc.and_(is_duration, pc.match_substring_regex(texts, "." if even_times_of_day else _NO_TIME_OF_DAY)))


def seconds_of(texts: pa.Array) -> Array:
    """NaN for a text that is no duration."""
    groups = pc.extract_regex(texts, _DURATION)
    total = np.zeros(len(texts))
    for position, seconds in enumerate(_GROUP_SECONDS):
        amounts = pc.utf8_lpad(groups.field(position), 1, "0")
        total += seconds * amounts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(flags(groups.is_valid()) & flags(pc.not_equal(texts, "")), total, np.nan)
