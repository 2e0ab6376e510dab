"""Survey a table that is too large to hold until its schema is settled, and make a study of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.features.encoding import ONE_HOT
from leastwise.features.learning import count_features, own_columns
from leastwise.options import Options
from leastwise.runtime import memory
from leastwise.streaming.draws import are_sampled, row_draws
from leastwise.streaming.fold_moments import FoldMoments
from leastwise.streaming.stream import BatchReader, Stream
from leastwise.streaming.study import FoldTotals, StreamedStudy, folds_of_sample
from leastwise.streaming.survey import ROW_NUMBER, Survey
from leastwise.study.study import Study
from leastwise.table.cells import is_numeric
from leastwise.table.columns.numbers import Numbers
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import read_part
from leastwise.table.footer import may_have_footer
from leastwise.table.limits import BYTES_PER_CELL
from leastwise.table.source import Source, join, mixed_columns
from leastwise.table.training import Excerpt, Roles, Training, prepare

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


@dataclass(frozen=True)
class _Pass:
    """What a pass over the table assumes of it."""

    source: Source
    reader: BatchReader
    categories: frozenset[str]


@dataclass(frozen=True)
class Surveyor:
    """With `n_folds` every fold is scored; without, one part is held out."""

    source: Source
    roles: Roles
    dialect: Dialect
    options: Options
    runner: Runner
    n_folds: int | None

    def study(self, peak_bytes: Callable[[Study], float]) -> StreamedStudy:
        """The sample is halved until it fits in memory. How wide its rows become is known only once it is read."""
        room = _SAMPLE_MEMORY * memory.available_bytes()
        cells = min(SAMPLE_CELLS["linear" if self.n_folds else "any"], room / BYTES_PER_CELL)
        rows = max(cells / len(self.source.columns), _LEAST_SAMPLE_ROWS)
        rate = min(rows / max(self.source.rows, 1), 1.0)
        settled, found = self._survey(rate)

        while True:
            study = self._study_of_sample(found, settled, rate)
            size = peak_bytes(study)
            if size <= room:
                return study
            if rate * self.source.rows < 2 * _LEAST_SAMPLE_ROWS:
                memory.require_memory(size, f"Fitting on a sample of {self.source.name}", "Use fewer columns.")
                return study
            rate /= 2

    def _survey(self, rate: float) -> tuple[_Pass, Survey]:
        """A pass must read the target before the schema is known. If the schema then differs, it is made again."""
        assumed = self._first_pass()
        for _ in range(_MOST_PASSES):
            made = assumed
            summarise = partial(Survey.of, rate, made.categories, made.reader)
            found = Stream(source=made.source, reader=made.reader, runner=self.runner).reduce(summarise).thinned()
            assumed = self._corrected(made, found)
            if assumed is made:
                return made, found
        raise InputError(f"{self.source.name} reads differently on each pass. Is it still being written?")

    def _first_pass(self) -> _Pass:
        """It reads only the target, as the first batch writes it, and columns that are numbers beyond doubt."""
        source, roles = self.source, self.roles
        if source.parts and may_have_footer(source, roles.target):
            source = replace(source, parts=())
        head = _first_batch(source)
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
            exposure=as_in_head(roles.exposure) if roles.exposure else None,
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
        unlisted = categories & found.notable.unlisted
        reader = replace(made.reader, target=table.target, weight=table.weight, exposure=table.schema.exposure_column)
        reads_alike = all(map(_read_alike, reader.outcome_columns, made.reader.outcome_columns))
        if reads_alike and not unlisted:
            return made
        return _Pass(source=made.source, reader=reader, categories=made.categories | unlisted)

    def _study_of_sample(self, found: Survey, made: _Pass, rate: float) -> StreamedStudy:
        sample = join(found.sample)
        sample = sample.filter(are_sampled(row_draws(sample[ROW_NUMBER].to_numpy(), self.options.seed), rate))
        table = self._held_rows(sample, found, made)
        width = count_features(ONE_HOT, own_columns(table.schema, table.raw))
        reader = replace(made.reader, schema=table.schema, width=width)
        return StreamedStudy(
            training=table,
            folds=folds_of_sample(table, sample.num_rows, reader, self.n_folds or 1),
            options=self.options,
            stream=Stream(source=made.source, reader=reader, runner=self.runner),
            sampled_rows=sample.num_rows,
            totals=FoldTotals(rows=found.usable_by_fold, target=found.moments.of_columns([])),
            raw_moments=_surveyed_moments(found, made.reader.schema.names, table),
        )

    def _held_rows(self, sample: pa.Table, found: Survey, made: _Pass) -> Training:
        """The sample, and then the notable and extreme rows, which complete the schema and the ranges."""
        held = join([sample, *found.notable.tables, *found.notable_unusable.tables, found.extreme.table])
        _, first_seen = np.unique(held[ROW_NUMBER].to_numpy(), return_index=True)
        held = held.take(np.sort(first_seen))
        excerpt = Excerpt(
            row_numbers=held[ROW_NUMBER].to_numpy(),
            sampled_rows=sample.num_rows,
            total_rows=int(found.usable_by_fold.sum()) + found.unusable,
            unusable_rows=found.unusable,
            unexposed=found.unexposed,
            target_strays=found.target_strays,
            categories=made.categories,
            unlisted=found.notable.unlisted,
            most_ids=_MOST_IDS,
        )
        return prepare(held.drop_columns(ROW_NUMBER), made.source, self.roles, self.dialect, excerpt)


def _first_batch(source: Source) -> pa.Table:
    """From the first part if there is one, which spares opening the others."""
    head = next(read_part(source.parts[0].piece), None) if source.parts else None
    return next(source.scan()) if head is None else head


def _read_alike(settled: Column, assumed: Column) -> bool:
    return settled.style == assumed.style and settled.missing_codes == assumed.missing_codes


def _surveyed_moments(found: Survey, surveyed: list[str], table: Training) -> FoldMoments | None:
    """The moments of the schema's columns, if the first pass read them just as the schema does."""
    are_surveyed = all(column.name in surveyed and column.kind == NUMBER for column in table.schema.columns)
    if not are_surveyed or np.isnan(table.raw).any():
        return None
    return found.moments.of_columns([surveyed.index(name) for name in table.schema.names])
