"""A table that is never held whole: it is passed over part by part, here or on a cluster."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.kernel import kernel
from leastwise.runtime.primitives import scramble
from leastwise.table.cells import distinct, is_numeric, plain
from leastwise.table.formats import read_part
from leastwise.table.schema import NUMBER, Column, Reader, Schema
from leastwise.table.source import BATCH_CELLS, Dialect, Source
from leastwise.table.training import usable_rows

_MOST_NOTED_LEVELS = 2500
# Steps this many times the usual difference between near copies seldom fall between two of them.
_STEP_PER_DIFFERENCE = 100
# Keeps round numbers away from the edges of the steps.
_STEP_OFFSET = 0.381966


def row_draws(row_numbers: Array, seed: int) -> Array:
    """Random bits for each row, from its number alone, so that how the table is cut up does not matter."""
    draws = np.array(row_numbers, np.int64)
    _draw(draws, seed)
    return draws


@kernel
def _draw(numbers: Array, seed: int) -> None:
    for i in range(len(numbers)):
        numbers[i] = scramble(numbers[i] + (seed << 40))


@dataclass(frozen=True)
class CopyKey:
    """Gives a row and its copies the same random bits, from their contents, wherever in the table they lie."""

    # For each column and then the target: values in one step of this size count as the same. Zero is for exact values.
    steps: Array

    def __call__(self, raw: Array, y: Array) -> Array:
        keys = np.zeros(len(y), np.int64)
        for cells, step in zip([*raw.T, y], self.steps, strict=True):
            values = np.floor(cells / step + _STEP_OFFSET) if step else cells + 0.0  # adding turns -0.0 into 0.0
            keys = row_draws(keys ^ np.where(np.isnan(values), np.inf, values).view(np.int64), seed=0)
        return keys

    @classmethod
    def of(cls, raw: Array, y: Array, labels: Array) -> "CopyKey":
        """From a sample, and the position of each of its rows' original."""
        repeats = np.flatnonzero(labels != np.arange(len(y)))
        rows = np.column_stack([raw[repeats], y[repeats]])
        originals = np.column_stack([raw[labels[repeats]], y[labels[repeats]]])
        return cls(steps=_STEP_PER_DIFFERENCE * np.nan_to_num(np.abs(rows - originals)).mean(axis=0))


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
    copy_key: CopyKey | None = None
    typos: tuple[int, ...] = ()  # the numbers of rows that are passed over
    width: int = 1  # of a row once it is encoded, which bounds the rows in a batch

    def folds_of(self, draws: Array, raw: Array, y: Array) -> Array:
        if self.copy_key:
            draws = row_draws(self.copy_key(raw, y), self.seed)
        return draws % self.n_folds

    def _tables(self, part: Any) -> Iterator[Any]:
        for table in read_part(part):
            for rows in blocks(table.num_rows, max(BATCH_CELLS // self.width, 1)) or [slice(0)]:
                yield table[rows]

    def __call__(self, before: int, part: Any) -> Iterator[Batch]:
        extra = (self.target, *([Column(self.weight, NUMBER)] if self.weight else []))
        read, read_extra = (
            Reader(replace(self.schema, columns=columns), self.source, self.dialect, before)
            for columns in (self.schema.columns, extra)
        )
        for table in self._tables(part):
            numbers = np.arange(read.rows_read + 1, read.rows_read + 1 + table.num_rows)
            raw, (y, *given) = read(table), read_extra(table).T
            read_extra.refuse_unreadable()
            weights = given[0] if given else np.ones(len(y))
            usable = usable_rows(y, weights, numbers, self.weight, self.source)
            if self.typos:
                usable &= ~np.isin(numbers, self.typos)
            if unusable := len(y) - int(np.count_nonzero(usable)):
                table, (numbers, raw, y, weights) = (
                    table.filter(usable),
                    (part[usable] for part in (numbers, raw, y, weights)),
                )
            draws = row_draws(numbers, self.seed)
            yield Batch(table, numbers, draws, self.folds_of(draws, raw, y), raw, y, weights, unusable)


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
