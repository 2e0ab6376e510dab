"""A table that is never held whole: it is passed over part by part, here or on a cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel
from leastwise.runtime.primitives import scramble
from leastwise.table.cells import distinct, is_numeric, plain
from leastwise.table.formats import read_part
from leastwise.table.schema import NUMBER, Column, Reader, Schema
from leastwise.table.source import Dialect, Source

_MOST_NOTED_LEVELS = 2500


def row_draws(row_numbers: Array, seed: int) -> Array:
    """Random bits for each row, from its number alone, so that how the table is cut up does not matter."""
    draws = np.array(row_numbers, np.int64)
    _draw(draws, seed)
    return draws


@kernel
def _draw(numbers: Array, seed: int) -> None:
    for i in range(len(numbers)):
        numbers[i] = scramble(numbers[i] + (seed << 40))


class Batch(NamedTuple):
    """`table` has every row. The arrays have those with a target and a positive weight."""

    table: Any
    first_row: int
    raw: Array
    y: Array
    weights: Array
    folds: Array


@dataclass(frozen=True)
class BatchReader:
    schema: Schema
    target: Column
    weight: str | None
    source: str
    dialect: Dialect
    n_folds: int
    seed: int

    def __call__(self, before: int, part: Any) -> Iterator[Batch]:
        extra = (self.target, *([Column(self.weight, NUMBER)] if self.weight else []))
        read, read_extra = (
            Reader(replace(self.schema, columns=columns), self.source, self.dialect, before)
            for columns in (self.schema.columns, extra)
        )
        for table in read_part(part):
            first_row = read.rows_read + 1
            raw, (y, *given) = read(table), read_extra(table).T
            if read_extra.notes:
                raise InputError(
                    next(iter(read_extra.notes.values())).replace("They count as missing.", "Correct or empty them.")
                )
            weights, usable = given[0] if given else np.ones(len(y)), y == y
            if len(bad := np.flatnonzero(usable & ~(weights >= 0))):
                raise InputError(
                    f"In {self.source}, the weight {self.weight!r} is missing or negative in row "
                    f"{first_row + bad[0]:,}."
                )
            usable &= weights > 0
            folds = row_draws(np.arange(first_row, first_row + len(y)), self.seed) % self.n_folds
            rows = slice(None) if usable.all() else usable
            yield Batch(table, first_row, raw[rows], y[rows], weights[rows], folds[rows])


def _reduce_part(shared: tuple[BatchReader, Callable[[Batch], Any]], part: tuple[int, Any]) -> Any:
    reader, summarise = shared
    summaries = map(summarise, reader(*part))
    first = next(summaries, None)
    return first if first is None else reduce(operator.add, summaries, first)


@dataclass(frozen=True)
class Stream:
    source: Source
    reader: BatchReader
    runner: Runner

    @property
    def _parts(self) -> Any:
        return self.source.parts or [(0, self.source)]

    def batches(self) -> Iterator[Batch]:
        return (batch for part in self._parts for batch in self.reader(*part))

    def reduce(self, summarise: Callable[[Batch], Any]) -> Any:
        """The sum of the batches' summaries, in row order however the parts were spread."""
        waiting: dict[int, Any] = {}
        runner = self.runner if self.source.parts else run_here
        runner(_reduce_part, (self.reader, summarise), self._parts, waiting.__setitem__)
        return reduce(operator.add, (waiting[index] for index in range(len(self._parts)) if waiting[index] is not None))


def notable_rows(table: Any) -> Array:
    """Rows that a sample must not miss: each column's extremes, a gap, and one of each level."""
    rows = [np.empty(0, np.int64)]
    for cells in map(plain, table.columns if table.num_rows else ()):
        if is_numeric(cells) or pa.types.is_timestamp(cells.type):
            values = cells.cast(pa.int64()) if pa.types.is_timestamp(cells.type) else cells
            values = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            found = [values.argmin(), values.argmax()]
            if np.isnan(values[found[0]]) and not np.isnan(values).all():
                found += [np.nanargmin(values), np.nanargmax(values)]
            rows.append(np.array(found))
        else:
            texts, codes = distinct(cells)
            if len(texts) <= _MOST_NOTED_LEVELS:  # codes are in order of first appearance
                rows.append(np.searchsorted(np.maximum.accumulate(codes), np.arange(len(texts))))
    return np.unique(np.concatenate(rows))
