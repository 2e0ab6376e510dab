"""A table that is never held whole: it is passed over part by part, here or on a cluster."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from leastwise.evaluation.engine import Runner, run_here
from leastwise.methods.families.family import Family
from leastwise.methods.families.normal import NORMAL
from leastwise.runtime.arrays import Array, blocks
from leastwise.streaming.draws import CopyKey, row_draws
from leastwise.table.columns.reader import Reader
from leastwise.table.columns.schema import Column, Schema
from leastwise.table.columns.strays import Strays
from leastwise.table.files.opening import read_part
from leastwise.table.outcomes import Amounts, Outcomes, Unexposed
from leastwise.table.source import Part, Source, batch_rows

Summary = TypeVar("Summary")


class Batch(NamedTuple):
    """The rows that have a target, and a positive weight and exposure, and apart from them the others."""

    table: pa.Table
    row_numbers: Array
    draws: Array
    folds: Array
    raw: Array
    y: Array
    weights: Array
    rates: Array  # what methods learn: the targets for a unit of exposure,
    rate_weights: Array  # and how much each counts
    target_strays: Strays
    unexposed: Unexposed
    passed_over: pa.Table  # the rows that are not usable
    passed_over_numbers: Array


@dataclass(frozen=True)
class BatchReader:
    schema: Schema
    target: Column
    weight: Column | None
    exposure: Column | None
    source: str
    n_folds: int
    seed: int
    family: Family = NORMAL
    copy_key: CopyKey | None = None
    typos: tuple[int, ...] = ()  # the numbers of rows that are passed over
    width: int = 1  # of a row once it is encoded, which bounds the rows in a batch

    @property
    def outcome_columns(self) -> tuple[Column, ...]:
        return tuple(filter(None, (self.target, self.weight, self.exposure)))

    def folds_of(self, draws: Array, raw: Array, y: Array) -> Array:
        if self.copy_key:
            draws = row_draws(self.copy_key(raw, y), self.seed)
        return draws - draws // self.n_folds * self.n_folds  # NumPy vectorises division, but not `%`

    def __call__(self, part: Part) -> Iterator[Batch]:
        # Only a row with a target needs an exposure.
        read = Reader(replace(self.schema, exposure=None), self.source, rows_read=part.rows_before)
        for table in read_part(part.piece):
            for rows in blocks(table.num_rows, batch_rows(self.width)) or [slice(0)]:
                yield self._batch(table[rows], read)

    def _batch(self, table: pa.Table, read: Reader) -> Batch:
        numbers = read.rows_read + np.arange(1, table.num_rows + 1)
        outcomes, target_strays = self._read_outcomes(table, read.rows_read)
        raw = read(table)

        y, weights = outcomes.y, outcomes.weights
        usable = outcomes.usable(numbers, self.source)
        if self.typos:
            usable &= ~np.isin(numbers, self.typos)
        passed_over = table[:0]
        passed_over_numbers = numbers[~usable]
        if len(passed_over_numbers):  # filtering copies every row
            passed_over = table.filter(~usable)
            table = table.filter(usable)
            numbers, raw, y, weights = (values[usable] for values in (numbers, raw, y, weights))

        draws = row_draws(numbers, self.seed)
        exposures = self.schema.exposures(raw)
        return Batch(
            table=table,
            row_numbers=numbers,
            draws=draws,
            folds=self.folds_of(draws, raw, y),
            raw=raw,
            y=y,
            weights=weights,
            rates=y / exposures,
            rate_weights=weights * self.family.weight_of_exposure(exposures),
            target_strays=target_strays,
            unexposed=outcomes.unexposed,
            passed_over=passed_over,
            passed_over_numbers=passed_over_numbers,
        )

    def _read_outcomes(self, table: pa.Table, rows_before: int) -> tuple[Outcomes, Strays]:
        """With the target's cells that could not be read."""
        columns = self.outcome_columns
        read = Reader(replace(self.schema, columns=columns, exposure=None), self.source, rows_read=rows_before)
        values = dict(zip(columns, read(table).T, strict=True))

        def amounts(column: Column | None, role: str) -> Amounts | None:
            return Amounts(role=role, name=column.name, values=values[column]) if column else None

        outcomes = Outcomes(
            y=values[self.target], weight=amounts(self.weight, "weight"), exposure=amounts(self.exposure, "exposure")
        )
        return outcomes, read.strays.get(self.target.name, Strays())


def _reduce_part(shared: tuple[BatchReader, Callable[[Batch], Summary]], part: Part) -> Summary | None:
    """None for a part without batches."""
    reader, summarise = shared
    summaries = map(summarise, reader(part))
    first = next(summaries, None)
    return None if first is None else reduce(operator.add, summaries, first)


@dataclass(frozen=True)
class Stream:
    source: Source
    reader: BatchReader
    runner: Runner

    @property
    def _parts(self) -> Sequence[Part]:
        return self.source.parts or [Part(rows_before=0, piece=self.source)]

    def batches(self) -> Iterator[Batch]:
        return (batch for part in self._parts for batch in self.reader(part))

    def reduce(self, summarise: Callable[[Batch], Summary]) -> Summary:
        """The sum of the batches' summaries, in row order however the parts were spread."""
        by_part: list[Summary | None] = [None] * len(self._parts)
        runner = self.runner if self.source.parts else run_here
        runner(_reduce_part, (self.reader, summarise), self._parts, by_part.__setitem__)
        return reduce(operator.add, (summary for summary in by_part if summary is not None))
