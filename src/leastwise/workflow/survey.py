"""The first pass over a table that is too large to hold: a sample of it, and its moments if those come cheap."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.evaluation.engine import Runner
from leastwise.evaluation.folds import Fold
from leastwise.runtime.arrays import Array
from leastwise.table.cells import is_numeric
from leastwise.table.numbers import Numbers
from leastwise.table.schema import NUMBER, Column, Schema
from leastwise.table.source import Dialect, Source, join
from leastwise.table.training import Roles, prepare
from leastwise.workflow.options import Options
from leastwise.workflow.stream import Batch, BatchReader, Stream, notable_rows, row_draws
from leastwise.workflow.streamed_study import ByFold, StreamedStudy

SAMPLE_CELLS = {"linear": 2_000_000, "any": 30_000_000}
_HOLDOUT_PARTS = 20
_MOST_MOMENT_COLUMNS = 1000
_MOST_NOTABLE_ROWS = 4000
_NUMBER = "\0row"  # a column name that no table has


@dataclass(frozen=True)
class Survey:
    """Of the usable rows. `moments` are of the target, and of the raw columns if all are numbers."""

    sample: list[Any]
    notable: list[Any]
    moments: ByFold
    unusable: int
    usable_by_fold: Array

    @classmethod
    def of(cls, rate: float, reader: BatchReader, batch: Batch) -> "Survey":
        def numbered(rows: Array) -> Any:
            return batch.table.take(rows).append_column(_NUMBER, pa.array(batch.row_numbers[rows]))

        sample = numbered(np.flatnonzero(batch.draws < int(min(rate, 0.999999) * 2**63)))
        by_fold = np.bincount(batch.folds, minlength=reader.n_folds)
        moments = ByFold.of(None, reader.n_folds, batch)
        return cls([sample], [numbered(notable_rows(batch.table))], moments, batch.unusable, by_fold)

    def __add__(self, other: "Survey") -> "Survey":
        notable = self.notable + other.notable
        if sum(map(len, notable)) > _MOST_NOTABLE_ROWS:
            notable = [(joined := join(notable)).take(notable_rows(joined))]
        counts = self.unusable + other.unusable, self.usable_by_fold + other.usable_by_fold
        return Survey(self.sample + other.sample, notable, self.moments + other.moments, *counts)


def _first_reader(source: Source, roles: Roles, dialect: Dialect, seed: int, n_folds: int | None) -> BatchReader:
    """Before the schema is known it reads only the target, and columns that are numbers beyond doubt."""
    head = next(source.scan(False))
    names = [name for name in source.columns if name not in (roles.target, roles.weight, *roles.drop)]
    plain = n_folds and len(names) < _MOST_MOMENT_COLUMNS and all(is_numeric(head[name]) for name in names)
    schema = Schema(tuple(Column(name, NUMBER) for name in names if plain))
    target = Column(roles.target, NUMBER, unit=Numbers(head[roles.target]).read(dialect.decimal or "point").unit)
    return BatchReader(schema, target, roles.weight, source.name, dialect, n_folds or _HOLDOUT_PARTS, seed)


def survey(
    source: Source, roles: Roles, dialect: Dialect, options: Options, n_folds: int | None, runner: Runner
) -> StreamedStudy:
    """With `n_folds` every fold is scored; without, one part is held out."""
    reader = _first_reader(source, roles, dialect, options.seed, n_folds)
    rate = SAMPLE_CELLS["linear" if n_folds else "any"] / max((source.rows or 0) * len(source.columns), 1)
    found: Survey = Stream(source, reader, runner).reduce(partial(Survey.of, rate, reader))

    sample, notable = join(found.sample), join(found.notable)
    notable = notable.take(notable_rows(notable))
    held = join([sample, notable.filter(~np.isin(notable[_NUMBER].to_numpy(), sample[_NUMBER].to_numpy()))])
    table = prepare(held.drop_columns(_NUMBER), source.name, roles, dialect, held[_NUMBER].to_numpy())
    # The notable rows complete the schema and the ranges, but are no fair sample to train or score on.
    labels = row_draws(table.row_numbers[: sample.num_rows], options.seed) % reader.n_folds
    folds = [Fold(np.flatnonzero(labels != fold), np.flatnonzero(labels == fold)) for fold in range(n_folds or 1)]
    surveyed = reader.schema.names
    as_surveyed = (
        all(one.name in surveyed and one.kind == NUMBER for one in table.schema.columns)
        and not np.isnan(table.raw).any()
    )
    return StreamedStudy(
        replace(table, rows_without_target=found.unusable),
        folds,
        options,
        stream=Stream(source, replace(reader, schema=table.schema), runner),
        usable_by_fold=found.usable_by_fold,
        target_moments=found.moments.of_columns([]),
        raw_moments=found.moments.of_columns(list(map(surveyed.index, table.schema.names))) if as_surveyed else None,
    )
