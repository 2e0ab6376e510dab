"""A table that is never held whole: it is passed over part by part, here or on a cluster."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.evaluation.engine import Runner, run_here
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.draws import scramble
from leastwise.runtime.kernel import kernel
from leastwise.table.columns.reader import Reader
from leastwise.table.columns.schema import Column, Schema
from leastwise.table.columns.strays import Strays
from leastwise.table.files.opening import read_part
from leastwise.table.source import Part, Source, batch_rows
from leastwise.table.training import usable_rows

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
    """The rows that have a target and a positive weight, and apart from them the others."""

    table: Any
    row_numbers: Array
    draws: Array
    folds: Array
    raw: Array
    y: Array
    weights: Array
    target_strays: Strays
    passed_over: pa.Table  # the rows that are not usable
    passed_over_numbers: Array


@dataclass(frozen=True)
class BatchReader:
    schema: Schema
    target: Column
    weight: Column | None
    source: str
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
            for rows in blocks(table.num_rows, batch_rows(self.width)) or [slice(0)]:
                yield table[rows]

    def __call__(self, before: int, part: object) -> Iterator[Batch]:
        read = Reader(self.schema, self.source, rows_read=before)
        outcomes = replace(self.schema, columns=(self.target, self.weight) if self.weight else (self.target,))
        for table in self._tables(part):
            numbers = np.arange(read.rows_read + 1, read.rows_read + 1 + table.num_rows)
            read_outcomes = Reader(outcomes, self.source, rows_read=read.rows_read)
            raw = read(table)
            y, *given = read_outcomes(table).T
            weights = given[0] if given else np.ones(len(y))
            usable = usable_rows(y, weights, numbers, self.weight.name if self.weight else None, self.source)
            if self.typos:
                usable &= ~np.isin(numbers, self.typos)
            passed_over, passed_over_numbers = table[:0], numbers[:0]
            if not usable.all():
                passed_over, passed_over_numbers = table.filter(~usable), numbers[~usable]
                table = table.filter(usable)
                numbers, raw, y, weights = (values[usable] for values in (numbers, raw, y, weights))
            draws = row_draws(numbers, self.seed)
            yield Batch(
                table=table,
                row_numbers=numbers,
                draws=draws,
                folds=self.folds_of(draws, raw, y),
                raw=raw,
                y=y,
                weights=weights,
                target_strays=read_outcomes.strays.get(self.target.name, Strays()),
                passed_over=passed_over,
                passed_over_numbers=passed_over_numbers,
            )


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
    def _parts(self) -> Sequence[Part]:
        return self.source.parts or [Part(rows_before=0, piece=self.source)]

    def batches(self) -> Iterator[Batch]:
        return (batch for part in self._parts for batch in self.reader(*part))

    def reduce(self, summarise: Callable[[Batch], Any]) -> Any:
        """The sum of the batches' summaries, in row order however the parts were spread."""
        waiting: dict[int, Any] = {}
        runner = self.runner if self.source.parts else run_here
        runner(_reduce_part, (self.reader, summarise), self._parts, waiting.__setitem__)
        return reduce(operator.add, (waiting[index] for index in range(len(self._parts)) if waiting[index] is not None))
