"""Wild values: a few that lie far beyond all the others, which are often typing errors."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.long_tables import column_extremes
from leastwise.runtime.sampling import sample_of

# A wild value lies beyond the others by this many times their whole range.
_FAR = 5
# Among fewer values, such a gap comes by chance.
_LEAST_VALUES = 20
# One value in this many can be wild, up to a few. More are a kind of row of their own, which can be learned.
_VALUES_PER_WILD = 50
MOST_WILD = 3
# The others' range means little if nearly all are the same, so this many must differ for each wild one.
_VARIED_PER_WILD = 10
_SCREENED_ROWS = 256


class Range(NamedTuple):
    """The ends of one column, or of each of several."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array) -> "Range":
        """Gaps are passed over."""
        return cls(low=column_extremes(np.fmin, values), high=column_extremes(np.fmax, values))

    def widened(self, reach: float | Array) -> "Range":
        """By `reach` times its own length on each side."""
        margin = reach * (self.high - self.low)
        return Range(low=self.low - margin, high=self.high + margin)

    def of_column(self, column: int) -> "Range":
        return Range(low=self.low[column], high=self.high[column])

    def passes(self, other: "Range") -> Array:
        """Whether it goes beyond the other at either end."""
        return other.excludes(self.low) | other.excludes(self.high)

    def excludes(self, values: Array) -> Array:
        """Which values lie outside. A gap does not."""
        return np.asarray((values < self.low) | (values > self.high))


def usual_ranges(raw: Array) -> Range:
    """The range of each column without its wild values."""
    return _usual_within(Range.of(raw), raw)


def _usual_within(whole: Range, raw: Array) -> Range:
    ranges = Range(low=whole.low.copy(), high=whole.high.copy())
    for column in np.flatnonzero(_could_be_wild(raw, whole)):
        values = raw[:, column]
        ordered = np.sort(values[~np.isnan(values)])
        if len(ordered) >= _LEAST_VALUES:
            ranges.high[column] = _greatest_usual(ordered)
            ranges.low[column] = -_greatest_usual(-ordered[::-1])
    return ranges


def are_wild(values: Array) -> Array:
    return usual_ranges(values[:, None]).excludes(values)


def are_typos(y: Array, raw: Array, is_category: Array) -> Array:
    """Wild targets that no column accounts for, as a level of the row's own or an outsized value would."""
    wild = are_wild(y)
    if not wild.any():
        return wild
    others = raw[~wild]
    suspects = raw[wild]
    ordinary = Range.of(others).widened(1)
    stands_out = ordinary.excludes(suspects)
    for column in np.flatnonzero(is_category):
        stands_out[:, column] = ~np.isin(suspects[:, column], others[:, column])
    typos = wild.copy()
    typos[wild] = ~stands_out.any(axis=1)
    return typos


def trusted_ranges(raw: Array, y: Array) -> Range:
    """The usual ranges, and also a wild value whose row's target bears it out by lying beyond all the others'."""
    whole = Range.of(raw)
    usual = _usual_within(whole, raw)
    for column in np.flatnonzero(whole.passes(usual)).tolist():
        wild = usual.of_column(column).excludes(raw[:, column])
        others = y[~wild]
        has_extreme_target = (y < others.min()) | (y > others.max())
        borne_out = raw[wild & has_extreme_target, column]
        usual.low[column] = borne_out.min(initial=usual.low[column])
        usual.high[column] = borne_out.max(initial=usual.high[column])
    return usual


def _could_be_wild(raw: Array, ranges: Range) -> Array:
    """A quick screen: the middle of a sample lies among the usual values, so it bounds their range from below."""
    ordered = np.sort(sample_of(raw, _SCREENED_ROWS), axis=0)
    present = np.count_nonzero(~np.isnan(ordered), axis=0)
    columns = np.arange(raw.shape[1])
    lowest = ordered[min(MOST_WILD, len(ordered) - 1), columns]
    highest = ordered[np.maximum(present - 1 - MOST_WILD, 0), columns]
    is_surely_tame = ranges.high - ranges.low <= _FAR * (highest - lowest)  # false too for a sample of gaps
    return ~is_surely_tame


def _greatest_usual(ordered: Array) -> float:
    """Of rising values. The lowest few are left out of the others' range, since they may be wild too."""
    most_wild = int(np.clip(len(ordered) // _VALUES_PER_WILD, 1, MOST_WILD))
    for count in range(most_wild, 0, -1):
        others = ordered[most_wild:-count]
        gap = ordered[-count] - others[-1]
        if gap > _FAR * (others[-1] - others[0]):
            varied = np.count_nonzero(others != others[len(others) // 2])
            if varied >= _VARIED_PER_WILD * count:
                return float(others[-1])
    return float(ordered[-1])
