"""The ways in which one column can pick out rows: by a level, a range, a gap or a part of a date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from leastwise.analysis.calendar import MONTHS, WEEKDAYS, date_part
from leastwise.features.dates import DAY_OF_MONTH, HOUR, MONTH, WEEKDAY, parts_in
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, DATE, TEXT, Column

# A column with more values than this is cut at these quantiles, which are closer in the tails.
_MOST_VALUES = 12
_CUT_SHARES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95)
# Cuts are rounded to so many places after the first digit of the usual gap between them.
_EXTRA_PLACES = 1
# For each part of a date: what it is called, and how a value is written.
_CALENDAR: dict[int, tuple[str, Callable[[float], str]]] = {
    WEEKDAY: ("weekday", lambda day: WEEKDAYS[int(day)]),
    MONTH: ("month", lambda month: MONTHS[int(month) - 1]),
    HOUR: ("hour", "{:.0f}".format),
    DAY_OF_MONTH: ("day of the month", "{:.0f}".format),
}


class Condition(NamedTuple):
    """It holds in a run of a facet's bins."""

    first: int
    last: int
    text: str
    pairs: bool = True  # whether it is also tried together with another column's


@dataclass(frozen=True, eq=False)
class Facet:
    """A column, or a part of its dates, cut into bins."""

    column: str
    bins: Array  # of each row
    conditions: list[Condition]

    @cached_property
    def n_bins(self) -> int:
        return int(self.bins.max()) + 1

    @cached_property
    def membership(self) -> Array:
        """One for each condition and each bin in which it holds, and otherwise zero."""
        runs = np.array([(one.first, one.last) for one in self.conditions])
        bins = np.arange(self.n_bins)
        return ((runs[:, :1] <= bins) & (bins <= runs[:, 1:])).astype(float)

    @cached_property
    def counts(self) -> Array:
        """Of the rows that meet each condition."""
        return self.membership @ np.bincount(self.bins)

    def rows_where(self, condition: Condition) -> Array:
        return (condition.first <= self.bins) & (self.bins <= condition.last)

    def for_pairs(self) -> "Facet":
        return Facet(column=self.column, bins=self.bins, conditions=[one for one in self.conditions if one.pairs])


def facets_of(column: Column, values: Array, least_rows: int) -> list[Facet]:
    """No level of fewer than `least_rows` is named."""
    if column.kind == TEXT or np.isnan(values).all():
        return []
    if column.kind == CATEGORY:
        facets = [_by_level(column, values, least_rows)]
    else:
        facets = [_with_gaps(_by_order(column, values), values)]
    if column.kind == DATE:
        facets += [_by_calendar(column, values, part) for part in parts_in(values) if part in _CALENDAR]
    return [facet for facet in facets if facet.conditions]


def _by_level(column: Column, codes: Array, least_rows: int) -> Facet:
    """The last bin has all the rows of other levels."""
    is_level = (codes >= 0) & (codes < len(column.levels))
    common = np.flatnonzero(np.bincount(codes[is_level].astype(np.intp)) >= least_rows)
    bins = np.where(np.isin(codes, common), np.searchsorted(common, codes), len(common))
    conditions = [
        Condition(first=k, last=k, text=f"{column.name} is {column.write(int(code))}") for k, code in enumerate(common)
    ]
    return Facet(column=column.name, bins=bins, conditions=conditions)


def _by_calendar(column: Column, dates: Array, part: int) -> Facet:
    name, write = _CALENDAR[part]
    return _by_value(column.name, f"the {name} of {column.name}", date_part(dates, part), write)


def _by_order(column: Column, values: Array) -> Facet:
    known = values[~np.isnan(values)]
    if len(np.unique(known)) <= _MOST_VALUES:
        return _by_value(column.name, column.name, values, column.write)
    cuts = _round_cuts(column, known)
    bins = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    describe = partial(_range_text, column, [column.write(cut) for cut in cuts])
    return Facet(column=column.name, bins=bins, conditions=_runs(len(cuts) + 1, describe, are_values=False))


def _by_value(column: str, subject: str, values: Array, write: Callable[[float], str]) -> Facet:
    distinct = np.unique(values[~np.isnan(values)])
    names = [write(value) for value in distinct]

    def describe(first: int, last: int) -> str:
        return f"{subject} is {names[first]}" + (f" to {names[last]}" if last > first else "")

    conditions = _runs(len(distinct), describe, are_values=True)
    return Facet(column=column, bins=np.searchsorted(distinct, values), conditions=conditions)


def _runs(n_bins: int, describe: Callable[[int, int], str], are_values: bool) -> list[Condition]:
    """All but the whole range. Pairs multiply the search, so only the ends and the single values take part in them."""
    conditions = []
    for first, last in combinations_with_replacement(range(n_bins), 2):
        is_at_an_end = first == 0 or last == n_bins - 1
        if last - first + 1 < n_bins:
            pairs = is_at_an_end or (are_values and first == last)
            conditions.append(Condition(first=first, last=last, text=describe(first, last), pairs=pairs))
    return conditions


def _with_gaps(facet: Facet, values: Array) -> Facet:
    """They are in its last bin."""
    if not np.isnan(values).any():
        return facet
    last = facet.n_bins - 1
    gaps = Condition(first=last, last=last, text=f"{facet.column} is missing")
    return Facet(column=facet.column, bins=facet.bins, conditions=[*facet.conditions, gaps])


def _round_cuts(column: Column, known: Array) -> Array:
    """Short enough to read, and exactly as they are written. Each bin ends at its cut, inclusive."""
    cuts = np.unique(np.quantile(known, _CUT_SHARES, method="lower"))
    usual_gap = np.median(np.diff(cuts)) if len(cuts) > 1 else 0.0
    if column.kind == DATE:
        if usual_gap > 1:
            cuts = np.floor(cuts)
    else:
        if usual_gap:
            cuts = np.round(cuts, _EXTRA_PLACES - int(np.floor(np.log10(usual_gap))))
        cuts = np.array([float(column.write(cut)) for cut in cuts])
    return np.unique(cuts[cuts < known.max()])


def _range_text(column: Column, ends: Sequence[str], first: int, last: int) -> str:
    above, up_to = ("after", "no later than") if column.kind == DATE else ("over", "at most")
    limits = []
    if first > 0:
        limits.append(f"{above} {ends[first - 1]}")
    if last < len(ends):
        limits.append(f"{up_to} {ends[last]}")
    return f"{column.name} is {' but '.join(limits)}"
