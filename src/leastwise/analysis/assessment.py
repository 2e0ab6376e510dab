"""A model's error, bias and coverage on labelled rows, overall and in slices."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Tabular, figure
from leastwise.methods.linear.moments import Moments
from leastwise.model.model import Forecast, Model
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.table.columns.adapting import Opened, open_by
from leastwise.table.columns.inference import Interpreter
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column
from leastwise.table.columns.strays import Strays
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.source import Source, join

_BANDS = 5
_MOST_VALUES = 24
_MOST_LEVELS = 60
# Bands are cut at the quantiles of this many rows, and later rows are tallied as they stream past.
_HELD_ROWS = 2_000_000


@dataclass(frozen=True)
class Slice:
    """`bias` is the mean of predicted less actual, and `coverage` the share of rows within their intervals."""

    group: str
    rows: int
    rmse: float
    mae: float
    bias: float
    coverage: float
    width: float


@dataclass
class Tally:
    """Sums for each labelled group of rows."""

    sums: dict[str, Array] = field(default_factory=dict)

    def add(self, labels: Sequence[str], codes: Array, actual: Array, forecast: Forecast) -> None:
        error = forecast.prediction - actual
        measures = (
            None,
            error**2,
            np.abs(error),
            error,
            (forecast.lower <= actual) & (actual <= forecast.upper),
            forecast.upper - forecast.lower,
        )
        for label, sums in zip(
            labels, np.array([np.bincount(codes, measure, len(labels)) for measure in measures]).T, strict=True
        ):
            self.sums[label] = self.sums.get(label, 0) + sums

    def slices(self) -> list[Slice]:
        return [
            Slice(label, int(n), float(np.sqrt(squares / n)), *(float(total / n) for total in rest))
            for label, (n, squares, *rest) in self.sums.items()
            if n
        ]


class Bands:
    """Groups for the values of a column: its levels, its few values, or fifths of its range."""

    def __init__(self, column: Column, values: Array, by_value: bool = True) -> None:
        present = values[~np.isnan(values)]
        distinct = np.unique(present)
        if column.kind == CATEGORY:
            shown = min(len(column.levels), _MOST_LEVELS)
            self.cuts, self.labels = (np.arange(shown + 1) - 0.5, ["other", *map(column.write, range(shown)), "other"])
        elif by_value and len(distinct) <= _MOST_VALUES:
            self.cuts = np.column_stack([np.nextafter(distinct, -np.inf), distinct]).ravel()
            self.labels = [label for value in distinct for label in ("other", column.write(value))] + ["other"]
        else:
            self.cuts = np.unique(np.quantile(present, np.arange(1, _BANDS) / _BANDS, method="lower"))
            ends = [column.write(float(f"{cut:.4g}") if not by_value else cut) for cut in self.cuts]
            self.labels = [
                f"up to {ends[0]}",
                *(f"{low} to {high}" for low, high in pairwise(ends)),
                f"{'after' if column.kind == DATE else 'over'} {ends[-1]}",
            ]
        self.labels.append("missing")

    def __call__(self, values: Array) -> Array:
        return np.where(np.isnan(values), len(self.labels) - 1, np.searchsorted(self.cuts, values))


def by_size(actual: Array, forecast: Forecast) -> list[Slice]:
    bands, tally = Bands(Column("", "number"), forecast.prediction, by_value=False), Tally()
    tally.add(bands.labels, bands(forecast.prediction), actual, forecast)
    return tally.slices()


@dataclass(frozen=True, repr=False)
class Assessment(Tabular):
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

    def records(self) -> list[dict[str, Any]]:
        overall = Slice("all rows", self.rows, self.rmse, self.mae, self.bias, self.coverage, self.width)
        sections = (("", [overall]), ("prediction", self.by_prediction), (self.by_column, self.by))
        return [{"by": title} | asdict(one) for title, slices in sections for one in slices]

    def display(self) -> tuple[list[dict[str, Any]], list[str]]:
        rows = [row | {"coverage": f"{row['coverage']:.0%}"} for row in self.records()]
        return rows, [
            f"R² {figure(self.r2, 3)}, Pearson's r {figure(self.pearson, 3)}. Bias is predicted less actual.",
            f"Coverage is the share of rows inside their {self.level:.0%} intervals, whose mean width is shown.",
        ]


def _open_labelled(model: Model, rows: Any, dialect: Dialect, by: str | None) -> Opened:
    """To read the model's columns, then the target, and then the column to break the figures down `by`."""
    columns = [*model.schema.columns, model.target]
    numeric = [column.name for column in columns if column.kind == NUMBER]
    source = open_table(rows, dialect, [column.name for column in columns], numeric)
    target = source.find([model.target.name], "target column")[0]
    source = without_footer(source, target)
    if by:
        name = source.find([by])[0]
        known = dict(zip(source.find([column.name for column in columns]), columns, strict=True))
        columns.append(known.get(name) or _column_of(source, name, dialect))
    return open_by(replace(model.schema, columns=tuple(columns)), source, dialect)


def _column_of(source: Source, name: str, dialect: Dialect) -> Column:
    """From all its cells, so that a level which first appears far down is not unseen."""
    cells = join([table.select([name]) for table in source.as_written([name]).scan()])
    return Interpreter(cells, source.name, dialect)(name).column


def assess(model: Model, rows: Any, dialect: Dialect, by: str | None = None, level: float = 0.9) -> Assessment:
    source, read = _open_labelled(model, rows, dialect, by)
    width = len(model.schema.columns)
    columns = read.schema.columns[width:]
    target = columns[0].name
    by = columns[1].name if by else None
    unlabelled = 0

    def batches() -> Iterable[Array]:
        nonlocal unlabelled
        for table in source.scan():
            raw = read(table)
            actual, *group = raw[:, width:].T
            is_labelled = ~np.isnan(actual)
            unlabelled += int(np.count_nonzero(~is_labelled))
            forecast = model.forecast(for_kernel(raw[:, :width]), level)
            yield np.array([actual, *forecast, *group])[:, is_labelled]

    stream, held = iter(batches()), []
    for batch in stream:
        held.append(batch)
        if sum(part.shape[1] for part in held) > _HELD_ROWS:
            break
    head = np.hstack(held)
    if not head.shape[1]:
        raise InputError(f"{source.name} has no rows with a value of {target!r}.")
    sizes, groups = Bands(columns[0], head[1], by_value=False), Bands(columns[1], head[4]) if by else None
    overall, size_tally, group_tally, moments = Tally(), Tally(), Tally(), None
    for batch in chain([head], stream):
        actual, forecast = batch[0], Forecast(*batch[1:4])
        overall.add([""], np.zeros(len(actual), int), actual, forecast)
        size_tally.add(sizes.labels, sizes(forecast.prediction), actual, forecast)
        if groups:
            group_tally.add(groups.labels, groups(batch[4]), actual, forecast)
        own = Moments.of(forecast.prediction[:, None], actual[:, None], np.ones(len(actual)))
        moments = moments + own if moments else own
    assert moments
    whole = overall.slices()[0]
    _, squared_error, absolute_error, *_ = overall.sums[""]
    scores = Scores.from_moments(moments, squared_error, absolute_error)
    strays = read.strays.pop(target, Strays())
    notes = [*source.notes, *read.notes, *strays.notes_on_target(target, source.name, read.rows_read)]
    if unlabelled:
        notes.append(f"{unlabelled:,} rows have no {target!r}, and are left out.")
    figures = scores.rmse, scores.mae, scores.r2, scores.pearson, whole.bias, whole.coverage, whole.width
    return Assessment(
        target, level, whole.rows, unlabelled, *figures, size_tally.slices(), by, group_tally.slices(), notes
    )
