"""How a time that is a plain number is written, so that later times can be written alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored
from leastwise.table.columns.dates import first_mondays

HALVES, QUARTERS, MONTHS, WEEKS = 2, 4, 12, 53  # the most in a year
_FIRST_YEAR, _LAST_YEAR = 1800, 2199
_LEAST_LATE_WEEKS = 2  # beyond the twelfth. One alone is more likely a mistyped month
_EPOCH_YEAR = 1970
_MONDAY_TO_THURSDAY = 3  # a week is of the year that its Thursday is in
# Of 15 digits that a float keeps, a year takes four. The last one or two may be another program's rounding.
_MOST_DECIMALS, _NOISE = 11, 1e-9


@dataclass(frozen=True)
class Packing(Stored):
    """A year and a period of it in one number, such as 202401. Days are counted from 1970."""

    periods: int  # in a year
    digits: int  # that the period takes
    after_point: bool  # as in 2024.01

    def unpack(self, times: Array) -> Array:
        """The first day of each period. One that is past the end of its year runs on into the next."""
        years, periods = self._parts(np.nan_to_num(times))
        januaries = (np.clip(years, 1, 9999) - _EPOCH_YEAR).astype(np.int64).astype("M8[Y]")
        if self.periods == WEEKS:
            days = first_mondays(januaries.astype("M8[D]").astype(float)) + 7 * (periods - 1)
        else:
            months = januaries.astype("M8[M]") + (MONTHS // self.periods * (periods - 1)).astype(np.int64)
            days = months.astype("M8[D]").astype(float)
        return np.where(np.isnan(times), np.nan, days)

    def pack(self, days: Array) -> Array:
        dates = np.nan_to_num(days).astype(np.int64).astype("M8[D]")
        if self.periods == WEEKS:
            januaries = (dates + _MONDAY_TO_THURSDAY).astype("M8[Y]")
            earlier = (days - first_mondays(januaries.astype("M8[D]").astype(float))) // 7
        else:
            januaries = dates.astype("M8[Y]")
            earlier = (dates.astype("M8[M]") - januaries).astype(float) // (MONTHS // self.periods)
        whole = (januaries.astype(float) + _EPOCH_YEAR) * 10**self.digits + earlier + 1
        return whole / 10**self.digits if self.after_point else whole

    def are_impossible(self, times: Array) -> Array:
        """As a thirteenth month is."""
        return np.asarray(np.abs(self.pack(self.unpack(times)) - times) > _NOISE)

    def _parts(self, times: Array) -> tuple[Array, Array]:
        whole = np.rint(times * 10**self.digits if self.after_point else times)
        return np.divmod(whole, 10**self.digits)

    def fits(self, distinct: Array) -> bool:
        """A count of steps would pass through the numbers between one year's last period and the next one's first."""
        years, periods = self._parts(distinct)
        if not np.ptp(periods):  # the step is a year, as it is for plain numbers
            return False
        if years.min() < _FIRST_YEAR or years.max() > _LAST_YEAR or self.are_impossible(distinct).any():
            return False
        if self.periods == WEEKS and np.count_nonzero(np.unique(periods) > MONTHS) < _LEAST_LATE_WEEKS:
            return False
        # A fraction of a year, such as 2024.1 each year, has no next period.
        return not self.after_point or bool((np.diff(periods) == 1).any())

    def check(self) -> None:
        require(self in _PACKINGS, "way of writing times")


# The first that fits is taken.
_PACKINGS = (
    Packing(periods=HALVES, digits=1, after_point=False),
    Packing(periods=QUARTERS, digits=1, after_point=False),
    Packing(periods=QUARTERS, digits=1, after_point=True),
    Packing(periods=QUARTERS, digits=2, after_point=False),
    Packing(periods=MONTHS, digits=2, after_point=False),
    Packing(periods=MONTHS, digits=2, after_point=True),
    Packing(periods=WEEKS, digits=2, after_point=False),
)


def packing_of(distinct: Array) -> Packing | None:
    return next((packing for packing in _PACKINGS if packing.fits(distinct)), None)


def jump_at_new_year(distinct: Array) -> bool:
    """As 202312 and 202401 do, whatever the periods are."""
    years, periods = np.divmod(distinct, 100)
    are_years = _FIRST_YEAR <= years.min() < years.max() <= _LAST_YEAR
    return bool(are_years and np.isin(periods, np.arange(WEEKS + 1)).all() and (np.diff(periods) == 1).any())


@dataclass(frozen=True)
class Rounding(Stored):
    """Times such as 1960.083 are whole twelfths, which are written to three decimals."""

    parts: int | None  # of one, if every time is a whole number of them
    decimals: int | None  # if they are not written in full

    @classmethod
    def of(cls, distinct: Array, step: float) -> Self:
        decimals = next((d for d in range(_MOST_DECIMALS + 1) if (distinct.round(d) == distinct).all()), None)
        allowed = _NOISE if decimals is None else _NOISE + 0.5 / 10**decimals
        parts = round(1 / step)
        if parts < 2:
            return cls(parts=None, decimals=decimals)
        is_in_parts = np.abs(np.rint(distinct * parts) / parts - distinct).max() <= allowed
        return cls(parts=parts if is_in_parts else None, decimals=decimals)

    def __call__(self, times: Array) -> Array:
        if self.parts:
            times = np.rint(times * self.parts) / self.parts
        return times if self.decimals is None else times.round(self.decimals)

    def check(self) -> None:
        require(self.parts is None or self.parts > 1, "way of writing times")
        require(self.decimals is None or 0 <= self.decimals <= _MOST_DECIMALS, "way of writing times")
