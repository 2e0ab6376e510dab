"""Read labelled rows beside a model's own columns, and predict them a batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.analysis.owed import Owed, owed_to
from leastwise.analysis.slices import Scored
from leastwise.errors import InputError
from leastwise.model.drift_summary import Watch
from leastwise.model.forecast import Forecast
from leastwise.model.model import Model
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.table.columns.adapting import Opened, open_by
from leastwise.table.columns.inference import Interpreter
from leastwise.table.columns.schema import NUMBER, TEXT, Column
from leastwise.table.columns.strays import Strays
from leastwise.table.columns.texts import Batch
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.inputs import TableLike
from leastwise.table.outcomes import Amounts, Outcomes, require_support
from leastwise.table.source import Source, join


class LabelledBatch(NamedTuple):
    scored: Scored
    owed: Owed
    by_values: Array  # of the last column read, which is the one to break the figures down by if there is one

    @staticmethod
    def joined(batches: list["LabelledBatch"]) -> "LabelledBatch":
        scored = Scored(
            actual=np.concatenate([batch.scored.actual for batch in batches]),
            forecast=Forecast.joined([batch.scored.forecast for batch in batches]),
            weights=np.concatenate([batch.scored.weights for batch in batches]),
        )
        return LabelledBatch(
            scored=scored,
            owed=Owed.joined([batch.owed for batch in batches]),
            by_values=np.concatenate([batch.by_values for batch in batches]),
        )


@dataclass
class LabelledTable:
    """Its reader gives the model's columns, then the target, then any weight, and last any column to slice by."""

    model: Model
    opened: Opened
    target: Column
    weight: Column | None
    by: Column | None
    watch: Watch
    rows_without_target: int = 0
    rows_without_amount: int = 0  # of weight or exposure
    rows_in_history: int = 0  # whose actual values a model of series already has

    def batches(self, level: float) -> Iterator[LabelledBatch]:
        source, reader = self.opened
        n_predictors = len(self.model.schema.columns)
        for table in source.scan():
            row_numbers = reader.rows_read + np.arange(1, table.num_rows + 1)
            raw, texts = reader.batch(table)
            outcomes = self._outcomes(raw)
            usable = outcomes.usable(row_numbers, source.name)
            require_support(self.model.blend.family, self.target, outcomes.y[usable], row_numbers[usable], source.name)
            has_target = ~np.isnan(outcomes.y)
            self.rows_without_target += int(np.count_nonzero(~has_target))
            self.rows_without_amount += int(np.count_nonzero(has_target & ~usable))
            if history := self.model.history:
                self.rows_in_history += int(np.count_nonzero(~np.isnan(history.values_at(raw[usable]))))

            predictors = for_kernel(raw[:, :n_predictors])
            trials = reader.trials(table)
            usable_trials = None if trials is None else trials[usable]
            batch = Batch(raw=predictors[usable], texts=texts)
            forecast = self.model.forecast(batch, level, usable_trials, self.watch)
            scored = Scored(actual=outcomes.y[usable], forecast=forecast, weights=outcomes.weights[usable])
            owed = owed_to(self.model, predictors, table, source, row_numbers)
            yield LabelledBatch(scored=scored, owed=owed.take(usable), by_values=raw[usable, -1])

    def _outcomes(self, raw: Array) -> Outcomes:
        schema = self.model.schema
        target = len(schema.columns)
        weight = exposure = None
        if self.weight:
            weight = Amounts(role="weight", name=self.weight.name, values=raw[:, target + 1])
        if schema.exposure_column:
            exposure = Amounts(role="exposure", name=schema.exposure_column.name, values=schema.exposures(raw))
        return Outcomes(y=raw[:, target], weight=weight, exposure=exposure)

    def notes(self) -> list[str]:
        """Once all the batches have been read."""
        source, reader = self.opened
        # The target's unreadable cells are taken out of the reader's notes, since they have one of their own.
        target_strays = reader.strays.pop(self.target.name, Strays())
        notes = [*source.notes, *dict.fromkeys(reader.notes)]  # the trials may be read as the weight too
        notes += target_strays.notes_on_target(self.target.name, source.name, reader.rows_read)
        if self.rows_without_target:
            notes.append(f"{self.rows_without_target:,} rows have no {self.target.name!r}, and are left out.")
        if self.rows_without_amount:
            notes.append(f"Rows whose weight or exposure is zero are left out: {self.rows_without_amount:,}.")
        if self.model.weight and not self.weight:
            notes.append(f"{source.name} lacks the model's weight {self.model.weight.name!r}, so all rows count alike.")
        if self.rows_in_history:
            notes.append(
                f"The model's history already has {self.rows_in_history:,} of these rows. They are forecast only one "
                "step ahead, and if it was fitted on them, the error is too good. For a test, give only later rows."
            )
        drift = self.watch.summary()
        if self.watch.is_unusual(drift):
            notes.append(str(drift))
        return notes


def open_labelled(model: Model, rows: TableLike, dialect: Dialect, weight: str | None, by: str | None) -> LabelledTable:
    columns = [*model.schema.columns, model.target]
    needed = [column for column in columns if not column.is_ignored]
    names = [column.name for column in needed]
    numeric = [column.name for column in columns if column.kind == NUMBER]
    source = open_table(rows, dialect, names, numeric)
    source = without_footer(source, source.find([model.target.name], "target column")[0])
    known = {found: one for found, one in zip(source.find(names), needed, strict=True) if one.kind != TEXT}

    def column_named(given: str) -> Column:
        name = source.find([given])[0]
        return known.get(name) or _infer_column(source, name, dialect)

    weight_column = column_named(weight) if weight else model.weight_in(source)
    if weight_column and weight_column.kind != NUMBER:
        raise InputError(f"In {source.name}, the weight {weight!r} must be a column of numbers.")
    columns += filter(None, (weight_column, column_named(by) if by else None))
    # Only a row with a target needs an exposure, so the reader is not to require one.
    schema = replace(model.schema, columns=tuple(columns), exposure=None)
    opened = open_by(schema, source, dialect, trials=model.weight_in(source) if model.intervals.trials else None)
    target, *others = opened.reader.schema.columns[len(model.schema.columns) :]
    return LabelledTable(
        model=model,
        opened=opened,
        target=target,
        weight=others[0] if weight_column else None,
        by=others[-1] if by else None,
        watch=model.watch(),
    )


def _infer_column(source: Source, name: str, dialect: Dialect) -> Column:
    """From all its cells, so that a level which first appears far down is not unseen."""
    cells = join([table.select([name]) for table in source.as_written([name]).scan()])
    return Interpreter(cells, source.name, dialect)(name).column
