"""Columns that only say which rows belong together: those of fixed effects and of clusters.

Their cells may be numbers, text or dates, with any number of levels. None is read as an amount, so a long ID keeps
every digit, and 9999 is not taken for a code for missing.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.methods.panel.groups import Groups
from leastwise.runtime.arrays import Array
from leastwise.table.cells import as_text, is_text, level_key, plain, written
from leastwise.table.columns.missing_codes import DeclaredCodes
from leastwise.table.dialect import Dialect

_GAP = -1


@dataclass(frozen=True)
class Ids:
    codes: Array  # each row's place in `labels`, or `_GAP`
    labels: pa.Array  # not all need occur
    n_respelled: int = 0  # texts that count as an earlier one

    @classmethod
    def read(cls, cells: pa.ChunkedArray, dialect: Dialect) -> "Ids":
        values = plain(DeclaredCodes(dialect.declared_missing).out_of_cells(cells))
        if pa.types.is_signed_integer(values.type) and len(values) and not values.null_count:
            numbers = values.to_numpy().astype(np.int64, copy=False)
            lowest = int(numbers.min())
            span = int(numbers.max()) - lowest + 1
            if span <= len(numbers):  # the usual case, which needs no hashing
                return cls(codes=numbers - lowest, labels=pa.array(lowest + np.arange(span)))
        if pa.types.is_floating(values.type):
            values = pc.add(values.cast(pa.float64()), 0.0)  # so that -0 is 0
            values = pc.if_else(pc.is_nan(values), None, values)
        elif not (pa.types.is_integer(values.type) or pa.types.is_temporal(values.type)):
            values = as_text(values)
        encoded = pc.dictionary_encode(values)
        ids = cls(codes=encoded.indices.fill_null(_GAP).to_numpy(), labels=encoded.dictionary)
        return ids._with_spellings_merged() if is_text(values) else ids

    def _with_spellings_merged(self) -> "Ids":
        """As those of any category are."""
        keys = np.array([key or None for key in self.keys], object)
        merged, distinct = pd.factorize(keys)
        present = np.flatnonzero(merged != _GAP)
        firsts = present[np.unique(merged[present], return_index=True)[1]]
        return Ids(
            codes=np.append(merged, _GAP)[self.codes],
            labels=self.labels.take(firsts),
            n_respelled=len(present) - len(distinct),
        )

    @cached_property
    def keys(self) -> list[str]:
        """Of the labels. They are the same whether a table holds a level as a number, as a date or as text."""
        return [level_key(written(label).removesuffix(" 00:00:00")) for label in self.labels.to_pylist()]

    @property
    def gaps(self) -> Array:
        return self.codes == _GAP

    def codes_in(self, other: "Ids") -> Array:
        """Each row's place among the other's labels, and `_GAP` if it has none."""
        places = {key: place for place, key in enumerate(other.keys)}
        return np.array([*(places.get(key, _GAP) for key in self.keys), _GAP])[self.codes]

    def notes(self, name: str) -> list[str]:
        if not self.n_respelled:
            return []
        return [
            f"Column {name!r} has {self.n_respelled:,} labels that differ from another only in case, spacing or "
            "leading zeros, and count as the same. If they are different, number them."
        ]


@dataclass(frozen=True)
class Grouping:
    """The fitted rows, by one column of IDs or by the combinations of several."""

    columns: dict[str, Ids]  # of all the table's rows
    rows: Array  # those that are fitted
    groups: Groups

    @classmethod
    def of(cls, columns: dict[str, Ids], rows: Array) -> "Grouping":
        each = [Groups.of_codes(on_rows(ids.codes, rows)) for ids in columns.values()]
        return cls(columns=columns, rows=rows, groups=reduce(Groups.crossed_with, each))

    @property
    def name(self) -> str:
        return "^".join(self.columns)

    def _codes_of_levels(self) -> list[Array]:
        examples = self.rows[self.groups.examples]
        return [ids.codes[examples] for ids in self.columns.values()]

    def labels(self) -> pd.Index:
        """Of the groups, as the table has them."""
        parts = zip(self.columns.values(), self._codes_of_levels(), strict=True)
        labels = [ids.labels.take(codes).to_pandas() for ids, codes in parts]
        index = pd.MultiIndex.from_arrays(labels, names=list(self.columns))
        return index if len(labels) > 1 else index.get_level_values(0)

    def levels_of(self, new: dict[str, Ids]) -> Array:
        """The group of each new row, or -1 if it is in none."""
        codes = [new[name].codes_in(ids) for name, ids in self.columns.items()]
        return pd.MultiIndex.from_arrays(self._codes_of_levels()).get_indexer(pd.MultiIndex.from_arrays(codes))


def on_rows(values: Array, rows: Array) -> Array:
    """`values[rows]` for distinct rows in order, with no copy if they are all the rows."""
    return values if len(rows) == len(values) else values[rows]
