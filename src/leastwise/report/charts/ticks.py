"""Where an axis has its ticks, and how they are written."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import Formatter, MaxNLocator

from leastwise.runtime.arrays import Array, are_whole

# Where 1 January 1970, from which we count days, lies on an axis of dates.
DAY_ZERO = date2num(np.datetime64("1970-01-01"))
# Matplotlib's calendar ends with the year 9999, which tables use for "never". This is 2,000 years.
FARTHEST_DAY = 700_000

_USUAL_DIGITS, _ALL_DIGITS = 6, 17


class ShortNumbers(Formatter):
    """Such as 250k, with as many digits as tell the ticks apart."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return _short(x, _USUAL_DIGITS)

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        for digits in range(_USUAL_DIGITS, _ALL_DIGITS + 1):
            labels = [_short(value, digits) for value in values]
            if len(set(labels)) == len(labels):
                break
        return labels


def _short(value: float, digits: int) -> str:
    size = abs(value)
    if 1e9 <= size < 1e12:
        return f"{value / 1e9:.{digits}g}B"
    if 1e6 <= size < 1e9:
        return f"{value / 1e6:.{digits}g}M"
    if 1e4 <= size < 1e6:  # years keep their four digits
        return f"{value / 1e3:.{digits}g}k"
    return f"{value:.{digits}g}"


def keep_whole(axis: Axis, values: Array) -> None:
    """Whole numbers get whole ticks."""
    if are_whole(values[np.isfinite(values)]):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def use_calendar(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))
