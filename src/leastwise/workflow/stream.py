"""A table that is never held whole: it is passed over part by part, here or on a cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel
from leastwise.runtime.primitives import scramble
from leastwise.table.cells import distinct, is_numeric, plain
from leastwise.table.formats import read_part
from leastwise.table.schema import NUMBER, Column, Reader, Schema
from leastwise.table.source import Dialect, Source
from leastwise.table.training import usable_rows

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
    """The rows that have a target and a positive weight, and a count of the others."""

    table: Any
    row_numbers: Array
    draws: Array
    folds: Array
    raw: Array
    y: Array
    weights: Array
    unusable: int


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
            numbers = np.arange(read.rows_read + 1, read.rows_read + 1 + table.num_rows)
            raw, (y, *given) = read(table), read_extra(table).T
            read_extra.refuse_unreadable()
            weights = given[0] if given else np.ones(len(y))
            usable = usable_rows(y, weights, numbers, self.weight, self.source)
            if unusable := len(y) - int(np.count_nonzero(usable)):
                table, (numbers, raw, y, weights) = (
                    table.filter(usable),
                    (part[usable] for part in (numbers, raw, y, weights)),
                )
            draws = row_draws(numbers, self.seed)
            yield Batch(table, numbers, draws, draws % self.n_folds, raw, y, weights, unusable)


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
