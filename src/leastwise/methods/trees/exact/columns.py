"""A table as exact trees read it, with its columns sorted once for all of them."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import LINE_DOUBLES
from leastwise.runtime.sorting import sort_with_order

ROW = np.uint32  # the type of a row's number

# Up to this many rows, one call of NumPy for a block of columns beats a call for each.
_MOST_ROWS_SORTED_TOGETHER = 2000
_CELLS_SORTED_TOGETHER = 20_000
# Keeping and scanning one sorted column costs as much as this many passes over a vector of unsorted ones.
_PASSES_PER_SORTED_COLUMN = 2

_NOT_SORTED = np.empty((0, 0), ROW)


class TreeColumns(NamedTuple):
    X: Array
    sources: Array  # by row: where it lies in X
    categorical: Array
    entries: Array  # (columns, rows): the rows in order of each column, with gaps last. It is empty until sorted.
    n_values: Array  # how many different ones each column has, beside gaps. They are 0 until sorted.
    has_few_values: Array  # by column, once sorted: whether it is quicker to search unsorted in a node of any size

    @classmethod
    def of(cls, X: Array, categorical: Array | None = None, sources: Array | None = None) -> "TreeColumns":
        """They are not yet sorted. By default the rows are those of X, in its order."""
        none = np.zeros(X.shape[1], np.bool_)
        return cls(
            X=for_kernel(X),
            sources=np.arange(len(X), dtype=ROW) if sources is None else for_kernel(sources, ROW),
            categorical=none if categorical is None else categorical,
            entries=_NOT_SORTED,
            n_values=np.zeros(X.shape[1], np.int64),
            has_few_values=none,
        )

    @property
    def n_rows(self) -> int:
        return len(self.sources)

    @property
    def n_columns(self) -> int:
        return self.X.shape[1]

    @property
    def has_ties(self) -> Array:
        """Or gaps."""
        return self.n_values < self.n_rows

    def sorted(self) -> "TreeColumns":
        if self.entries.size:
            return self
        entries = np.empty((self.n_columns, self.n_rows), ROW)
        n_values = np.empty(self.n_columns, np.int64)

        def sort_block(block: slice) -> None:
            values = self.X[:, block].T.take(self.sources, axis=1)
            entries[block] = values.argsort(axis=1)
            values.sort(axis=1)
            n_values[block] = 1 + (values[:, 1:] > values[:, :-1]).sum(axis=1)

        def sort_column(column: int) -> None:
            values, entries[column] = sort_with_order(self.X[:, column].take(self.sources))
            n_values[column] = 1 + np.count_nonzero(values[1:] > values[:-1])

        if self.n_rows <= _MOST_ROWS_SORTED_TOGETHER:
            threads.each(sort_block, blocks(self.n_columns, _CELLS_SORTED_TOGETHER // self.n_rows))
        else:
            threads.each(sort_column, range(self.n_columns))
        return self._replace(entries=entries, n_values=n_values, has_few_values=_have_few(n_values, self.categorical))

    def take(self, columns: Array) -> "TreeColumns":
        return TreeColumns(
            X=self.X.take(columns, axis=1),
            sources=self.sources,
            categorical=self.categorical[columns],
            entries=self.entries[columns] if self.entries.size else _NOT_SORTED,
            n_values=self.n_values[columns],
            has_few_values=_have_few(self.n_values[columns], self.categorical[columns]),
        )


def _have_few(n_values: Array, categorical: Array) -> Array:
    """The columns of a vector share their passes: one to survey them, and one for each value of the most varied."""
    n_columns = len(n_values)
    could_pay = n_values < _PASSES_PER_SORTED_COLUMN * LINE_DOUBLES
    if not np.count_nonzero(could_pay):
        return could_pay
    passes = np.full(round_up(n_columns, LINE_DOUBLES), np.inf)
    passes[:n_columns] = np.where(categorical, np.inf, 1 + n_values)
    by_vector = passes.reshape(-1, LINE_DOUBLES)
    choices = np.sort(by_vector, axis=1)
    savings = _PASSES_PER_SORTED_COLUMN * np.arange(1, LINE_DOUBLES + 1) - choices
    chosen = np.take_along_axis(choices, savings.argmax(axis=1, keepdims=True), axis=1)
    is_served = (by_vector <= chosen) & (savings.max(axis=1, keepdims=True) > 0)
    return is_served.ravel()[:n_columns]


@kernel
def keep_rows(entries: Array, is_read: Array, is_kept: Array, kept: Array) -> None:
    """Copy the entries of the rows that are kept, in the columns that are read.

    To spare a branch each is written, and the next may overwrite it.
    """
    for column in range(len(entries)):
        if not is_read[column]:
            continue
        i = np.uint64(0)
        n_kept = np.uint64(0)
        while n_kept < kept.shape[1]:
            row = entries[column, i]
            kept[column, n_kept] = row
            n_kept += np.uint64(is_kept[row])
            i += np.uint64(1)
