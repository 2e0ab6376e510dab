"""A model's error, bias and coverage on labelled rows, overall and in slices."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from leastwise.analysis.slices import Bands, Breakdown, Slice, error_sums
from leastwise.errors import InputError
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Display, Row, Tabular, figure
from leastwise.methods.linear.moments import Moments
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
from leastwise.table.source import Source, join

# Bands are cut at the quantiles of this many rows, and later rows are added up as they stream past.
_HELD_ROWS = 2_000_000


@dataclass(frozen=True, repr=False)
class Assessment(Tabular):
    """How a model did on labelled rows. It prints as a table.

    Attributes
    ----------
    target : str
        The name of the target column.
    level : float
        The share of rows that the intervals were meant to cover.
    rows, rows_without_target : int
        How many rows were scored, and how many were left out.
    rmse, mae, r2, pearson : float
        The scores over all rows, as in `leastwise.metrics`.
    bias : float
        The mean of predicted less actual.
    coverage : float
        The share of rows within their intervals.
    width : float
        The mean width of the intervals.
    by_prediction : list of Slice
        The figures for each fifth of the rows, from the smallest predictions to the largest.
    by_column : str or None
        The column that the figures were broken down by, if any.
    by : list of Slice
        The figures for each of that column's levels, values or ranges.
    notes : list of str
        What was done to the rows and cells in reading them.
    """

    target: str
    level: float
    rows: int
    rows_without_target: int
    rmse: float
    mae: float
    r2: float
    pearson: float
    bias: float
    coverage: float
    width: float
    by_prediction: list[Slice]
    by_column: str | None
    by: list[Slice]
    notes: list[str]

    def records(self) -> list[Row]:
        overall = Slice(
            group="all rows",
            rows=self.rows,
            rmse=self.rmse,
            mae=self.mae,
            bias=self.bias,
            coverage=self.coverage,
            width=self.width,
        )
        records = [{"by": "", **asdict(overall)}]
        records += [{"by": "prediction", **asdict(one)} for one in self.by_prediction]
        records += [{"by": self.by_column, **asdict(one)} for one in self.by]
        return records

    def display(self) -> Display:
        rows = [row | {"coverage": f"{row['coverage']:.0%}"} for row in self.records()]
        notes = [
            f"R² {figure(self.r2, 3)}, Pearson's r {figure(self.pearson, 3)}. Bias is predicted less actual.",
            f"Coverage is the share of rows inside their {self.level:.0%} intervals, whose mean width is shown.",
        ]
        return Display(rows=rows, notes=notes)


def assess(model: Model, rows: TableLike, dialect: Dialect, by: str | None = None, level: float = 0.9) -> Assessment:
    opened = _open_labelled(model, rows, dialect, by)
    columns = opened.reader.schema.columns
    target = columns[len(model.schema.columns)]
    by_column = columns[-1] if by else None

    batches = _labelled_batches(model, opened, level)
    head = _head(batches)
    if not len(head.actual):
        raise InputError(f"{opened.source.name} has no rows with a value of {target.name!r}.")
    totals = _Totals(head, target, by_column)
    for batch in batches:
        totals.add(batch)

    overall = totals.overall.as_slice("all rows")
    scores = totals.scores()
    unlabelled = opened.reader.rows_read - overall.rows
    return Assessment(
        target=target.name,
        level=level,
        rows=overall.rows,
        rows_without_target=unlabelled,
        rmse=scores.rmse,
        mae=scores.mae,
        r2=scores.r2,
        pearson=scores.pearson,
        bias=overall.bias,
        coverage=overall.coverage,
        width=overall.width,
        by_prediction=totals.by_prediction.slices(),
        by_column=by_column.name if by_column else None,
        by=totals.by_column.slices() if totals.by_column else [],
        notes=_notes(opened, target.name, unlabelled),
    )


def _open_labelled(model: Model, rows: TableLike, dialect: Dialect, by: str | None) -> Opened:
    """To read the model's columns, then the target, and then any column to break the figures down `by`."""
    columns = [*model.schema.columns, model.target]
    needed = [column for column in columns if not column.is_ignored]
    names = [column.name for column in needed]
    numeric = [column.name for column in columns if column.kind == NUMBER]
    source = open_table(rows, dialect, names, numeric)
    target = source.find([model.target.name], "target column")[0]
    source = without_footer(source, target)
    if by:
        name = source.find([by])[0]
        known = {found: one for found, one in zip(source.find(names), needed, strict=True) if one.kind != TEXT}
        columns.append(known.get(name) or _infer_column(source, name, dialect))
    return open_by(replace(model.schema, columns=tuple(columns)), source, dialect)


def _infer_column(source: Source, name: str, dialect: Dialect) -> Column:
    """From all its cells, so that a level which first appears far down is not unseen."""
    cells = join([table.select([name]) for table in source.as_written([name]).scan()])
    return Interpreter(cells, source.name, dialect)(name).column


@dataclass(frozen=True)
class _Batch:
    """Some labelled rows."""

    actual: Array
    forecast: Forecast
    by_values: Array  # of the last column read, which is the one to break the figures down by if there is one

    @classmethod
    def joined(cls, batches: list[Self]) -> Self:
        return cls(
            actual=np.concatenate([batch.actual for batch in batches]),
            forecast=Forecast.joined([batch.forecast for batch in batches]),
            by_values=np.concatenate([batch.by_values for batch in batches]),
        )

    def moments(self) -> Moments:
        return Moments.of(self.forecast.prediction[:, None], self.actual[:, None], np.ones(len(self.actual)))


def _labelled_batches(model: Model, opened: Opened, level: float) -> Iterator[_Batch]:
    n_predictors = len(model.schema.columns)
    for table in opened.source.scan():
        raw, texts = opened.reader.batch(table)
        forecast = model.forecast(Batch(raw=for_kernel(raw[:, :n_predictors]), texts=texts), level)
        actual = raw[:, n_predictors]
        is_labelled = ~np.isnan(actual)
        yield _Batch(actual=actual[is_labelled], forecast=forecast.take(is_labelled), by_values=raw[is_labelled, -1])


def _head(batches: Iterator[_Batch]) -> _Batch:
    """The first batches as one. The others are left in the iterator."""
    held = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += len(batch.actual)
        if rows > _HELD_ROWS:
            break
    return _Batch.joined(held)


class _Totals:
    """All that is kept of the rows so far. The first rows, `head`, decide where the slices are cut."""

    def __init__(self, head: _Batch, target: Column, by_column: Column | None) -> None:
        self.overall = error_sums(head.actual, head.forecast)
        self.moments = head.moments()
        self.by_prediction = Breakdown(Bands.of_predictions(target, head.forecast.prediction))
        self.by_column = Breakdown(Bands.of_column(by_column, head.by_values)) if by_column else None
        self._add_to_slices(head)

    def add(self, batch: _Batch) -> None:
        self.overall += error_sums(batch.actual, batch.forecast)
        self.moments += batch.moments()
        self._add_to_slices(batch)

    def _add_to_slices(self, batch: _Batch) -> None:
        self.by_prediction.add(batch.forecast.prediction, batch.actual, batch.forecast)
        if self.by_column:
            self.by_column.add(batch.by_values, batch.actual, batch.forecast)

    def scores(self) -> Scores:
        return Scores.from_moments(self.moments, self.overall.squared_error, self.overall.absolute_error)


def _notes(opened: Opened, target: str, unlabelled: int) -> list[str]:
    source, reader = opened
    # The target's unreadable cells are taken out of the reader's notes, since they have one of their own.
    target_strays = reader.strays.pop(target, Strays())
    notes = [*source.notes, *reader.notes]
    notes += target_strays.notes_on_target(target, source.name, reader.rows_read)
    if unlabelled:
        notes.append(f"{unlabelled:,} rows have no {target!r}, and are left out.")
    return notes
