"""The rows that a sample must not miss if it is to give the schema and the ranges of the whole table."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from leastwise.runtime.arrays import Array
from leastwise.table.cells import distinct, is_numeric, plain
from leastwise.table.columns.dates import Dates, is_temporal
from leastwise.table.columns.missing_codes import LEAST_REPEATS, codes_at_ends, looks_like_code
from leastwise.table.columns.numbers import Numbers, Reading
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
        rows, unlisted = [np.empty(0, np.int64)], set()
        for name in names if table.num_rows else ():
            cells = plain(table[name])
            is_category = name in categories
            if is_category or not (is_numeric(cells) or is_temporal(cells)):
                texts, codes = distinct(cells)
                most = MOST_LEVELS + 1 if is_category else _MOST_NOTED_LEVELS
                if is_category or len(texts) <= most:  # codes are in order of first appearance
                    rows.append(np.searchsorted(np.maximum.accumulate(codes), np.arange(min(len(texts), most))))
                else:
                    unlisted.add(name)
            else:
                unlisted.add(name)
            if not is_category:
                rows += [row for reading in _readings(cells) for row in _telling_rows(reading)]
        chosen = table.take(np.unique(np.concatenate(rows)))
        return cls(tables=[chosen], names=names, categories=categories, unlisted=frozenset(unlisted))

    def __add__(self, other: "NotableRows") -> "NotableRows":
        both = NotableRows(self.tables + other.tables, self.names, self.categories, self.unlisted | other.unlisted)
        loose_rows = sum(map(len, both.tables[1:]))
        return both.thinned() if loose_rows > max(_MOST_LOOSE_ROWS, len(both.tables[0])) else both

    def thinned(self) -> "NotableRows":
        found = NotableRows.of(join(self.tables), self.names, self.categories)
        return NotableRows(found.tables, self.names, self.categories, self.unlisted | found.unlisted)


def _readings(cells: pa.Array) -> list[Reading]:
    """What the cells may turn out to mean."""
    if is_temporal(cells):
        return [Dates(cells).read(None)]
    numbers = Numbers(cells)
    if numbers.direct is None and Dates.are_likely(cells):
        dates = Dates(cells)
        return [dates.read(order) for order in DATE_ORDERS]
    return [numbers.read(numbers.tally.style(None))]


def _telling_rows(reading: Reading) -> list[Array]:
    values = reading.values
    rows = [np.array([values.argmin(), values.argmax()])]
    if np.isnan(values[rows[0][0]]):  # both have found the first gap
        rows += [np.flatnonzero(reading.stray)[:1], np.flatnonzero(np.isnan(values) & ~reading.stray)[:1]]
        if np.isnan(values).all():
            return rows
        rows.append(ends := np.array([np.nanargmin(values), np.nanargmax(values)]))
    else:
        ends = rows[0]
    if any(map(looks_like_code, values[ends])):
        codes, others = codes_at_ends(values)
        inner_ends = [np.fmin.reduce(others), np.fmax.reduce(others)] if len(others) else []
        rows += [np.flatnonzero(values == value)[:LEAST_REPEATS] for value in (*codes, *inner_ends)]
    return rows
