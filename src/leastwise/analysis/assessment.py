"""A model's error, bias and coverage on labelled rows, overall and in slices."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from leastwise.analysis.labelled import LabelledBatch, LabelledTable, open_labelled
from leastwise.analysis.promised import AgainstPromise, PromiseTally
from leastwise.analysis.slices import Bands, Breakdown, ErrorSums, Scored, Slice, error_sums
from leastwise.errors import InputError
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Display, Row, Tabular, figure
from leastwise.methods.linear.moments import Moments
from leastwise.model.model import Model
from leastwise.model.summary import DEVIANCE_DIGITS
from leastwise.table.dialect import Dialect
from leastwise.table.inputs import TableLike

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
    weight : str or None
        The column by which every figure is weighted, if any.
    rmse, mae, r2, pearson : float
        The scores over all rows, as in `leastwise.metrics`.
    wape : float
        The sum of the misses' sizes, as a share of the sum of the actual values' sizes.
    mape : float
        The mean of each miss's size as a share of its actual value. It is NaN if one of those is zero.
    family : str
        The model's family.
    deviance : float
        Its mean deviance. For the normal family that is the mean squared error.
    bias : float
        The mean of predicted less actual.
    coverage : float
        The share of rows within their intervals.
    width : float
        The mean width of the intervals.
    error_against_promise, coverage_against_promise : AgainstPromise
        The model's own metric and the coverage beside what was `promised`, each with a `verdict`.
    by_prediction : list of Slice
        The figures for each fifth of the rows, from the smallest predictions to the largest.
    by_column : str or None
        The column that the figures were broken down by, if any.
    by : list of Slice
        The figures for each of that column's levels, values or ranges.
    notes : list of str
        What was done to the rows and cells in reading them, and how the rows differ from the training rows.
    """

    target: str
    level: float
    rows: int
    rows_without_target: int
    weight: str | None
    rmse: float
    mae: float
    r2: float
    pearson: float
    wape: float
    mape: float
    family: str
    deviance: float
    bias: float
    coverage: float
    width: float
    error_against_promise: AgainstPromise
    coverage_against_promise: AgainstPromise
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
            self._relative_errors(),
            f"Coverage is the share of rows inside their {self.level:.0%} intervals, whose mean width is shown.",
        ]
        if self.weight:
            notes.append(f"Every figure is weighted by {self.weight!r}.")
        notes += filter(None, (self.error_against_promise.sentence, self.coverage_against_promise.sentence))
        return Display(rows=rows, notes=[*notes, *self.notes])

    def _relative_errors(self) -> str:
        shares = {"WAPE": self.wape, "MAPE": self.mape}
        parts = [f"{name} {share:.1%}" for name, share in shares.items() if not np.isnan(share)]
        parts.append(f"{self.family} deviance {figure(self.deviance, DEVIANCE_DIGITS)}")
        return ", ".join(parts) + "."


def assess(
    model: Model,
    rows: TableLike,
    dialect: Dialect,
    by: str | None = None,
    level: float = 0.9,
    weight: str | None = None,
) -> Assessment:
    table = open_labelled(model, rows, dialect, weight, by)
    batches = table.batches(level)
    head = _head(batches)
    if not len(head.by_values):
        raise InputError(f"{table.opened.source.name} has no rows to score that have a value of {table.target.name!r}.")
    totals = _Totals(head, table, level)
    for batch in batches:
        totals.add(batch)

    overall = totals.overall.as_slice("all rows")
    scores = Scores.from_moments(totals.moments, totals.overall.squared_error, totals.overall.absolute_error)
    return Assessment(
        target=table.target.name,
        level=level,
        rows=overall.rows,
        rows_without_target=table.rows_without_target,
        weight=table.weight.name if table.weight else None,
        rmse=scores.rmse,
        mae=scores.mae,
        r2=scores.r2,
        pearson=scores.pearson,
        wape=totals.overall.absolute_error / totals.size if totals.size else np.nan,
        mape=totals.relative_error / totals.overall.weight,
        family=model.blend.family.name,
        deviance=totals.deviance / totals.overall.weight,
        bias=overall.bias,
        coverage=overall.coverage,
        width=overall.width,
        error_against_promise=totals.promises.error(),
        coverage_against_promise=totals.promises.coverage(),
        by_prediction=totals.by_prediction.slices(),
        by_column=table.by.name if table.by else None,
        by=totals.by_column.slices() if totals.by_column else [],
        notes=table.notes(),
    )


def _head(batches: Iterator[LabelledBatch]) -> LabelledBatch:
    """The first batches as one. The others are left in the iterator."""
    held = []
    rows = 0
    for batch in batches:
        held.append(batch)
        rows += len(batch.by_values)
        if rows > _HELD_ROWS:
            break
    return LabelledBatch.joined(held)


class _Totals:
    """All that is kept of the rows so far. The first rows, `head`, decide where the slices are cut."""

    def __init__(self, head: LabelledBatch, table: LabelledTable, level: float) -> None:
        self.family = table.model.blend.family
        self.overall = ErrorSums()
        self.size = 0.0  # of the actual values
        self.relative_error = 0.0  # NaN once an actual value is zero
        self.deviance = 0.0
        self.promises = PromiseTally(table.model, level, is_weighted=table.weight is not None)
        self.moments = _moments(head.scored)
        self.by_prediction = Breakdown(Bands.of_predictions(table.target, head.scored.forecast.prediction))
        self.by_column = Breakdown(Bands.of_column(table.by, head.by_values)) if table.by else None
        self._add_to_sums(head)

    def add(self, batch: LabelledBatch) -> None:
        self.moments += _moments(batch.scored)
        self._add_to_sums(batch)

    def _add_to_sums(self, batch: LabelledBatch) -> None:
        actual, forecast, weights = batch.scored
        predicted = forecast.prediction
        self.overall += error_sums(batch.scored)
        self.size += float(weights @ np.abs(actual))
        self.relative_error += float(weights @ np.abs(predicted / actual - 1)) if actual.all() else np.nan
        self.deviance += float(weights @ self.family.deviance(actual, predicted))
        self.promises.add(batch.scored, batch.owed)
        self.by_prediction.add(predicted, batch.scored)
        if self.by_column:
            self.by_column.add(batch.by_values, batch.scored)


def _moments(scored: Scored) -> Moments:
    return Moments.of(scored.forecast.prediction[:, None], scored.actual[:, None], scored.weights)
