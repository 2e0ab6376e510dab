"""NumPy's passes over a long table, in blocks of rows or in columns that threads share."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeVar

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

Column = TypeVar("Column")
Result = TypeVar("Result")

_LONG_COLUMN = 100_000  # rows: a pass over fewer ends before another thread wakes
_CELLS_PER_TASK = 2**20  # about a millisecond's work
_CACHED_CELLS = 2**16  # a copy of so many stays in the cache
# NumPy pays for each row as much as for dozens of cells, so narrow rows are laid side by side up to this width.
_WIDE_ROW = 512


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Each is worth a task."""
    return blocks(n_rows, max(_CELLS_PER_TASK // max(width, 1), 1))


def each_column(function: Callable[[Column], Result], columns: Iterable[Column], n_rows: int) -> list[Result]:
    """On threads, if a column is long enough to be worth a task."""
    if n_rows < _LONG_COLUMN:
        return list(map(function, columns))
    return threads.each(function, columns)


def column_extremes(operation: np.ufunc, values: Array) -> Array:
    """`operation.reduce(values, axis=0)`, for a kind of minimum or maximum."""
    if values.ndim != 2 or not values.flags.c_contiguous or values.size < _WIDE_ROW:
        return operation.reduce(values, axis=0)
    width = values.shape[1]
    abreast = max(_WIDE_ROW // width, 1)

    def of_block(rows: slice) -> Array:
        block = values[rows]
        n_laid = len(block) // abreast * abreast
        if n_laid:
            extremes = operation.reduce(block[:n_laid].reshape(-1, abreast * width), axis=0)
            block = np.vstack([extremes.reshape(abreast, width), block[n_laid:]])
        return operation.reduce(block, axis=0)

    return operation.reduce(threads.each(of_block, row_blocks(*values.shape)), axis=0)


def columns_with_gaps(values: Array) -> Array:
    """A flag for each column."""
    return np.isnan(column_extremes(np.minimum, values))


def weighted_total(terms: Callable[[Array], Array], values: Array, weights: Array) -> Array:
    """`weights @ terms(values)`, for terms that each row gives alone, without holding them all."""
    width = max(values[0].size, 1)

    def of_task(share: slice) -> Array:
        parts = blocks(share.stop - share.start, max(_CACHED_CELLS // width, 1))
        return reduce(operator.add, (weights[share][rows] @ terms(values[share][rows]) for rows in parts))

    return reduce(operator.add, threads.each(of_task, row_blocks(len(values), width)))


def take_rows(table: Array, rows: Array) -> Array:
    """`table[rows]`, for positions that are known to be within it."""
    out = np.empty((len(rows), table.shape[1]), table.dtype)
    # In its default mode, `take` would fill a buffer first.
    threads.each(lambda part: table.take(rows[part], axis=0, out=out[part], mode="clip"), row_blocks(*out.shape))
    return out


def side_by_side(tables: Sequence[Array]) -> Array:
    """`np.hstack` of tables of doubles."""
    out = np.empty((len(tables[0]), sum(table.shape[1] for table in tables)))

    def copy(rows: slice) -> None:
        np.concatenate([table[rows] for table in tables], axis=1, out=out[rows])

    threads.each(copy, row_blocks(*out.shape))
    return out
