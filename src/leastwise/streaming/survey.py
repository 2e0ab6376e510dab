"""The first pass over a table that is too large to hold: a sample of it, and its moments if those come cheap."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.catalogue.method import Method
from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.evaluation.folds import Fold
from leastwise.features.encoding import INDICATORS, count_features
from leastwise.runtime import memory
from leastwise.runtime.arrays import Array
from leastwise.streaming.notable import NotableRows
from leastwise.streaming.stream import Batch, BatchReader, CopyKey, Stream, row_draws
from leastwise.streaming.study import ByFold, StreamedStudy
from leastwise.study.options import Options
from leastwise.table.cells import is_numeric
from leastwise.table.columns.numbers import Numbers
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column, Schema
from leastwise.table.columns.strays import Strays
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import read_part
from leastwise.table.footer import may_have_footer
from leastwise.table.source import Source, join, mixed_columns
from leastwise.table.training import Excerpt, Roles, Training, prepare
from leastwise.table.wild import MOST_WILD
from leastwise.workflow.checks.copies import find_copies
from leastwise.workflow.footprint import BYTES_PER_CELL, peak_bytes

SAMPLE_CELLS = {"linear": 2_000_000, "any": 30_000_000}
# A sample takes at most this share of the free memory, which leaves room for the batches and for boosting.
_SAMPLE_MEMORY = 0.5
_LEAST_SAMPLE_ROWS = 1000
_HOLDOUT_PARTS = 20
# Each level of an ID is a column of a streamed linear fit, whose work grows with the square of its columns.
_MOST_IDS = 500
_MOST_MOMENT_COLUMNS = 1000
# Each pass that finds the table to be written otherwise than it assumed is made again, and two or three settle it.
_MOST_PASSES = 6
_NUMBER = "\0row"  # a column name that no table has


@dataclass(frozen=True)
class ExtremeRows:
    """Those with the least and greatest targets: enough of them to tell whether any is wild."""

    table: Any
    y: Array

    @staticmethod
    def positions(y: Array) -> Array:
        count = MOST_WILD + 1
        if len(y) <= 2 * count:
            return np.arange(len(y))
        # Ties go to the earlier row, however the table is cut into batches.
        low, high = np.partition(y, count)[count], np.partition(y, -count - 1)[-count - 1]
        near_ends = np.flatnonzero((y <= low) | (y >= high))
        rising, falling = (near_ends[np.argsort(sign * y[near_ends], kind="stable")] for sign in (1, -1))
        return np.union1d(rising[:count], falling[:count])

    def __add__(self, other: "ExtremeRows") -> "ExtremeRows":
        y = np.concatenate([self.y, other.y])
        kept = self.positions(y)
        return ExtremeRows(table=join([self.table, other.table]).take(kept), y=y[kept])


@dataclass(frozen=True)
class Survey:
    """Of the usable rows. `moments` are of the target, and of the raw columns if all are numbers."""

    sample: list[pa.Table]
    notable: NotableRows
    notable_unusable: NotableRows  # which show how the target is written, and its codes for missing
    extreme: ExtremeRows
    moments: ByFold
    unusable: int
    target_strays: Strays
    usable_by_fold: Array

    @classmethod
    def of(cls, rate: float, categories: Collection[str], reader: BatchReader, batch: Batch) -> "Survey":
        numbered = batch.table.append_column(_NUMBER, pa.array(batch.row_numbers))
        passed_over = batch.passed_over.append_column(_NUMBER, pa.array(batch.passed_over_numbers))
        extreme = ExtremeRows.positions(batch.y)
        return cls(
            sample=[numbered.take(np.flatnonzero(_are_sampled(batch.draws, rate)))],
            notable=NotableRows.of(numbered, batch.table.column_names, categories),
            notable_unusable=NotableRows.of(passed_over, [reader.target.name], categories=()),
            extreme=ExtremeRows(table=numbered.take(extreme), y=batch.y[extreme]),
            moments=ByFold.of(None, reader.n_folds, batch),
            unusable=passed_over.num_rows,
            target_strays=batch.target_strays,
            usable_by_fold=np.bincount(batch.folds, minlength=reader.n_folds),
        )

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            sample=self.sample + other.sample,
            notable=self.notable + other.notable,
            notable_unusable=self.notable_unusable + other.notable_unusable,
            extreme=self.extreme + other.extreme,
            moments=self.moments + other.moments,
            unusable=self.unusable + other.unusable,
            target_strays=self.target_strays + other.target_strays,
            usable_by_fold=self.usable_by_fold + other.usable_by_fold,
        )


@dataclass(frozen=True)
class _Pass:
    """What a pass over the table assumes of it."""

    source: Source
    reader: BatchReader
    categories: frozenset[str]


def _are_sampled(draws: Array, rate: float) -> Array:
    return draws <= min(int(rate * 2**63), 2**63 - 1)


@dataclass(frozen=True)
class FoldTotals:
    """The number of usable rows in each fold, and the moments of their targets."""

    rows: Array
    target: ByFold

    @classmethod
    def of(cls, n_folds: int, batch: Batch) -> "FoldTotals":
        without_columns = batch._replace(raw=batch.raw[:, :0])
        return cls(rows=np.bincount(batch.folds, minlength=n_folds), target=ByFold.of(None, n_folds, without_columns))

    def __add__(self, other: "FoldTotals") -> "FoldTotals":
        return FoldTotals(rows=self.rows + other.rows, target=self.target + other.target)


@dataclass(frozen=True)
class Surveyor:
    """With `n_folds` every fold is scored; without, one part is held out."""

    source: Source
    roles: Roles
    dialect: Dialect
    options: Options
    runner: Runner
    n_folds: int | None

    def study(self, methods: Sequence[Method]) -> StreamedStudy:
        """The sample is halved until it fits in memory. How wide its rows become is known only once it is read."""
        room = _SAMPLE_MEMORY * memory.available_bytes()
        cells = min(SAMPLE_CELLS["linear" if self.n_folds else "any"], room / BYTES_PER_CELL)
        rows = max(cells / len(self.source.columns), _LEAST_SAMPLE_ROWS)
        rate = min(rows / max(self.source.rows, 1), 1.0)
        settled, found = self._survey(rate)

        while (size := peak_bytes(study := self._study_of_sample(found, settled, rate), methods)) > room:
            if rate * self.source.rows < 2 * _LEAST_SAMPLE_ROWS:
                memory.require_memory(size, f"Fitting on a sample of {self.source.name}", "Use fewer columns.")
                break
            rate /= 2
        study = self._with_rows_checked(study)
        if not all(len(fold.train) and len(fold.test) for fold in study.folds):
            raise InputError(f"{self.source.name} has too few different rows with a target to hold some out.")
        return study

    def _survey(self, rate: float) -> tuple[_Pass, Survey]:
        """A pass must read the target before the schema is known. If the schema then differs, it is made again."""
        assumed = self._first_pass()
        for _ in range(_MOST_PASSES):
            made = assumed
            summarise = partial(Survey.of, rate, made.categories, made.reader)
            found: Survey = Stream(made.source, made.reader, self.runner).reduce(summarise)
            assumed = self._corrected(made, found)
            if assumed is made:
                return made, found
        raise InputError(f"{self.source.name} reads differently on each pass. Is it still being written?")

    def _first_pass(self) -> _Pass:
        """It reads only the target, as the first batch writes it, and columns that are numbers beyond doubt."""
        source, roles = self.source, self.roles
        if source.parts and may_have_footer(source, roles.target):
            source = replace(source, parts=())
        head = next(read_part(source.parts[0].piece), None) if source.parts else None
        head = next(source.scan()) if head is None else head
        names = [name for name in source.columns if name not in (*roles.numeric, *roles.drop)]
        are_plain = len(names) < _MOST_MOMENT_COLUMNS and all(is_numeric(head[name]) for name in names)
        surveyed = tuple(Column(name, NUMBER) for name in names) if self.n_folds and are_plain else ()

        def as_in_head(name: str) -> Column:
            style = Numbers(head[name], expected=True).tally.style(self.dialect.decimal)
            return Column(name, NUMBER, unit=style.unit, decimal=style.mark, currency=style.currency)

        reader = BatchReader(
            schema=Schema(columns=surveyed, missing=self.dialect.declared_missing),
            target=as_in_head(roles.target),
            weight=as_in_head(roles.weight) if roles.weight else None,
            source=source.name,
            n_folds=self.n_folds or _HOLDOUT_PARTS,
            seed=self.options.seed,
        )
        return _Pass(source=source, reader=reader, categories=frozenset(roles.categorical))

    def _corrected(self, made: _Pass, found: Survey) -> _Pass:
        """The same pass, if what it found bears out what it assumed."""
        if made.source.is_text_file and mixed_columns(found.sample):
            return replace(made, source=made.source.as_written())
        table = self._held_rows(join(found.sample), found, made)
        categories = {column.name for column in table.schema.columns if column.kind == CATEGORY}
        unlisted = categories & found.notable.thinned().unlisted
        reads_alike = _read_alike(table.target, made.reader.target) and _read_alike(table.weight, made.reader.weight)
        if reads_alike and not unlisted:
            return made
        reader = replace(made.reader, target=table.target, weight=table.weight)
        return _Pass(source=made.source, reader=reader, categories=made.categories | unlisted)

    def _study_of_sample(self, found: Survey, made: _Pass, rate: float) -> StreamedStudy:
        sample = join(found.sample)
        sample = sample.filter(_are_sampled(row_draws(sample[_NUMBER].to_numpy(), self.options.seed), rate))
        table = self._held_rows(sample, found, made)
        width = count_features(INDICATORS, table.schema, table.raw)
        reader = replace(made.reader, schema=table.schema, width=width)
        return StreamedStudy(
            training=table,
            folds=self._folds(table, sample.num_rows, reader),
            options=self.options,
            stream=Stream(made.source, reader, self.runner),
            sampled_rows=sample.num_rows,
            usable_by_fold=found.usable_by_fold,
            target_moments=found.moments.of_columns([]),
            raw_moments=_surveyed_moments(found, made.reader.schema.names, table),
        )

    def _held_rows(self, sample: pa.Table, found: Survey, made: _Pass) -> Training:
        """The sample, and then the notable and extreme rows, which complete the schema and the ranges."""
        notable = found.notable.thinned()
        held = join([sample, *notable.tables, *found.notable_unusable.thinned().tables, found.extreme.table])
        _, first_seen = np.unique(held[_NUMBER].to_numpy(), return_index=True)
        held = held.take(np.sort(first_seen))
        excerpt = Excerpt(
            row_numbers=held[_NUMBER].to_numpy(),
            sampled_rows=sample.num_rows,
            total_rows=int(found.usable_by_fold.sum()) + found.unusable,
            unusable_rows=found.unusable,
            target_strays=found.target_strays,
            categories=made.categories,
            unlisted=notable.unlisted,
            most_ids=_MOST_IDS,
        )
        return prepare(held.drop_columns(_NUMBER), made.source, self.roles, self.dialect, excerpt)

    def _folds(self, table: Training, sampled_rows: int, reader: BatchReader) -> list[Fold]:
        """Of the sample alone: the notable rows are no fair sample to train or score on."""
        sample = slice(sampled_rows)
        draws = row_draws(table.row_numbers[sample], self.options.seed)
        labels = reader.folds_of(draws, table.raw[sample], table.y[sample])
        rows = np.flatnonzero(~np.isin(table.row_numbers[sample], reader.typos))
        return [Fold(train=rows[labels[rows] != k], test=rows[labels[rows] == k]) for k in range(self.n_folds or 1)]

    def _with_rows_checked(self, study: StreamedStudy) -> StreamedStudy:
        """Typos are passed over, and copies take their fold from their contents. Then the folds are summed again."""
        table, reader = study.training, study.stream.reader
        copies = find_copies(table.schema, table.raw, table.y)
        if not (copies or len(study.outliers)):
            return study

        reader = replace(reader, typos=tuple(table.row_numbers[study.outliers].tolist()))
        if copies:
            copy_key = CopyKey.of(table.raw, table.y, copies.labels)
            reader = replace(reader, copy_key=copy_key)
            note = f"In a sample of {len(table.y):,} rows, {copies.note}"
            table = replace(table, groups=copy_key(table.raw, table.y), notes=[*table.notes, note])
        stream = replace(study.stream, reader=reader)
        totals: FoldTotals = stream.reduce(partial(FoldTotals.of, reader.n_folds))
        return replace(
            study,
            training=table,
            folds=self._folds(table, study.sampled_rows, reader),
            stream=stream,
            usable_by_fold=totals.rows,
            target_moments=totals.target,
            raw_moments=None,
        )


def _read_alike(settled: Column | None, assumed: Column | None) -> bool:
    if settled is None or assumed is None:
        return True
    return settled.style == assumed.style and settled.missing_codes == assumed.missing_codes


def _surveyed_moments(found: Survey, surveyed: list[str], table: Training) -> ByFold | None:
    """The moments of the schema's columns, if the first pass read them just as the schema does."""
    are_surveyed = all(column.name in surveyed and column.kind == NUMBER for column in table.schema.columns)
    if not are_surveyed or np.isnan(table.raw).any():
        return None
    return found.moments.of_columns([surveyed.index(name) for name in table.schema.names])
