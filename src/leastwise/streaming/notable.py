"""The rows that a sample must not miss if it is to give the schema and the ranges of the whole table."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, lanes_below, load, multiply_add, splat
from leastwise.table.cells import distinct, is_numeric, plain
from leastwise.table.columns.dates import Dates, is_temporal
from leastwise.table.columns.missing_codes import LEAST_REPEATS, codes_at_ends, looks_like_code
from leastwise.table.columns.numbers import LARGEST, Numbers, NumberStyle, Reading
from leastwise.table.dialect import DATE_ORDERS
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.source import join

# Of a column that is not yet known to be a category. An ID or a number would otherwise bring in every row.
_MOST_NOTED_LEVELS = 2500
# Beyond this, the rows noted in each batch are thinned to those that are notable among them all.
_MOST_LOOSE_ROWS = 4000


@dataclass(frozen=True)
class NotableRows:
    """Each column's extremes, codes for missing, a gap and a stray word, and a row of each level."""

    tables: list[pa.Table]
    names: list[str]
    categories: Collection[str]  # whose levels are all wanted
    unlisted: frozenset[str]  # the columns of which some level may be lacking

    @classmethod
    def of(cls, table: pa.Table, names: list[str], categories: Collection[str]) -> "NotableRows":
        rows = [np.empty(0, np.int64)]
        unlisted = set()
        for name in names if table.num_rows else ():
            cells = plain(table[name])
            of_levels = _first_row_of_each_level(cells, is_category=name in categories)
            if of_levels is None:
                unlisted.add(name)
            else:
                rows.append(of_levels)
            if name not in categories:
                rows += _rows_that_tell_of(cells)
        chosen = table.take(np.unique(np.concatenate(rows)))
        return cls(tables=[chosen], names=names, categories=categories, unlisted=frozenset(unlisted))

    def __add__(self, other: "NotableRows") -> "NotableRows":
        both = replace(self, tables=self.tables + other.tables, unlisted=self.unlisted | other.unlisted)
        loose_rows = sum(map(len, both.tables[1:]))
        return both.thinned() if loose_rows > max(_MOST_LOOSE_ROWS, len(both.tables[0])) else both

    def thinned(self) -> "NotableRows":
        found = NotableRows.of(join(self.tables), self.names, self.categories)
        return replace(found, unlisted=self.unlisted | found.unlisted)


def _first_row_of_each_level(cells: pa.Array, is_category: bool) -> Array | None:
    """None if the column is unlikely to be a category."""
    if not is_category and (is_numeric(cells) or is_temporal(cells)):
        return None
    texts, codes = distinct(cells)
    if not is_category and len(texts) > _MOST_NOTED_LEVELS:
        return None
    wanted = np.arange(min(len(texts), MOST_LEVELS + 1))
    return np.searchsorted(np.maximum.accumulate(codes), wanted)  # codes are in order of first appearance


def _rows_that_tell_of(cells: pa.Array) -> list[Array]:
    """Usually the cells are numbers whose extremes are ordinary, and then those say all."""
    if is_numeric(cells) and (values := Numbers(cells).direct) is not None:
        *ends, is_finite = _find_ends(for_kernel(values))
        if is_finite and all(abs(values[end]) <= LARGEST and not looks_like_code(values[end]) for end in ends):
            return [np.array(ends)]
    return [row for reading in _readings(cells) for row in _telling_rows(reading)]


@kernel
def _find_ends(values: Array) -> tuple[int, int, bool]:
    """Where the least and the greatest value first are, and whether all are finite, in one pass."""
    lowest = highest = 0
    low = high = values[0]
    nothing = zero = splat(values, 0)  # times zero, only NaN and infinity leave something
    is_finite = True
    for start in range(0, len(values), DOUBLES):
        if start + DOUBLES <= len(values):
            lanes = load(values, start)
            nothing = multiply_add(lanes, zero, nothing)
            if not lanes_below(lanes, splat(values, low)) | lanes_below(splat(values, high), lanes):
                continue
        for i in range(start, min(start + DOUBLES, len(values))):
            is_finite &= np.isfinite(values[i])
            if values[i] < low:
                lowest, low = i, values[i]
            if values[i] > high:
                highest, high = i, values[i]
    finite_lanes = lanes_below(nothing, splat(values, 1))
    return lowest, highest, is_finite and finite_lanes == (1 << DOUBLES) - 1


def _readings(cells: pa.Array) -> list[Reading]:
    """What the cells may turn out to mean."""
    if is_temporal(cells):
        return [Dates(cells).read(None)]
    numbers = Numbers(cells)
    if numbers.direct is None and Dates.are_likely(cells):
        dates = Dates(cells)
        return [dates.read(order) for order in DATE_ORDERS]
    return [numbers.read(NumberStyle() if numbers.typed else numbers.tally.style(None))]  # only text has a style


def _telling_rows(reading: Reading) -> list[Array]:
    values = reading.values
    ends = np.array([values.argmin(), values.argmax()])
    rows = [ends]
    if np.isnan(values[ends[0]]):  # both have found the first gap
        first_stray = np.flatnonzero(reading.stray)[:1]
        first_empty = np.flatnonzero(np.isnan(values) & ~reading.stray)[:1]
        rows += [first_stray, first_empty]
        if np.isnan(values).all():
            return rows
        ends = np.array([np.nanargmin(values), np.nanargmax(values)])
        rows.append(ends)
    if any(map(looks_like_code, values[ends])):
        codes, others = codes_at_ends(values)
        inner_ends = [np.fmin.reduce(others), np.fmax.reduce(others)] if len(others) else []
        rows += [np.flatnonzero(values == value)[:LEAST_REPEATS] for value in (*codes, *inner_ends)]
    return rows
