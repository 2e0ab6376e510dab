"""Error, bias and coverage within slices of the rows, from sums that are added up batch by batch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from leastwise.model.forecast import Forecast
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column

_QUANTILE_BANDS = 5
# As many as the hours of a day. A column with more values than this is cut at its quantiles.
_MOST_VALUES = 24
# About a page. Rarer levels share one slice.
_MOST_LEVELS = 60
_OTHER = "other"
_MISSING = "missing"


@dataclass(frozen=True)
class Slice:
    """The errors of a group of rows.

    Attributes
    ----------
    group : str
        The level, value or range that the rows share.
    rows : int
        How many there are.
    rmse, mae : float
        The root mean squared error and the mean absolute error.
    bias : float
        The mean of predicted less actual.
    coverage : float
        The share of rows within their intervals.
    width : float
        The mean width of the intervals.
    """

    group: str
    rows: int
    rmse: float
    mae: float
    bias: float
    coverage: float
    width: float


class Scored(NamedTuple):
    """Labelled rows with their predictions."""

    actual: Array
    forecast: Forecast
    weights: Array

    def take(self, rows: Array) -> "Scored":
        return Scored(actual=self.actual[rows], forecast=self.forecast.take(rows), weights=self.weights[rows])


@dataclass(frozen=True)
class ErrorSums:
    """Weighted sums over a group of rows."""

    rows: int = 0
    weight: float = 0.0
    error: float = 0.0
    squared_error: float = 0.0
    absolute_error: float = 0.0
    covered: float = 0.0
    width: float = 0.0

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(**{name: total + getattr(other, name) for name, total in vars(self).items()})

    def as_slice(self, group: str) -> Slice:
        return Slice(
            group=group,
            rows=self.rows,
            rmse=float(np.sqrt(self.squared_error / self.weight)),
            mae=self.absolute_error / self.weight,
            bias=self.error / self.weight,
            coverage=self.covered / self.weight,
            width=self.width / self.weight,
        )


def error_sums(scored: Scored) -> ErrorSums:
    one_group = np.zeros(len(scored.actual), int)
    return _sums_by_group(scored, one_group, n_groups=1)[0]


def _sums_by_group(scored: Scored, groups: Array, n_groups: int) -> list[ErrorSums]:
    actual, forecast, weights = scored

    def by_group(values: Array | float) -> Array:
        return np.bincount(groups, weights * values, n_groups)

    error = forecast.prediction - actual
    rows = np.bincount(groups, minlength=n_groups)
    total_weights = by_group(1.0)
    errors = by_group(error)
    squared_errors = by_group(error**2)
    absolute_errors = by_group(np.abs(error))
    covered = by_group((forecast.lower <= actual) & (actual <= forecast.upper))
    widths = by_group(forecast.upper - forecast.lower)
    return [
        ErrorSums(
            rows=int(rows[group]),
            weight=float(total_weights[group]),
            error=float(errors[group]),
            squared_error=float(squared_errors[group]),
            absolute_error=float(absolute_errors[group]),
            covered=float(covered[group]),
            width=float(widths[group]),
        )
        for group in range(n_groups)
    ]


@dataclass(frozen=True)
class Bands:
    """Ranges of a column's values. Band k ends at `cuts[k]`, inclusive, and the last has no end."""

    cuts: Array
    labels: list[str]  # one more than the cuts. Bands with the same label make one slice

    @classmethod
    def of_column(cls, column: Column, values: Array) -> Self:
        """Its levels, its few values, or fifths of its rows."""
        if column.kind == CATEGORY:
            return cls._of_levels(column)
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) <= _MOST_VALUES:
            return cls._of_values(column, distinct)
        cuts = _quantile_cuts(values)
        return cls(cuts=cuts, labels=_range_labels(column, cuts))

    @classmethod
    def of_predictions(cls, target: Column, predicted: Array) -> Self:
        """Fifths of the rows. A prediction's later digits mean nothing, so the labels are rounded."""
        cuts = _quantile_cuts(predicted)
        rounded = np.array([float(f"{cut:.4g}") for cut in cuts])
        return cls(cuts=cuts, labels=_range_labels(target, rounded))

    @classmethod
    def _of_levels(cls, column: Column) -> Self:
        """The codes of unseen levels lie below the first cut, and those of rare levels above the last."""
        shown = min(len(column.levels), _MOST_LEVELS)
        levels = [column.write(code) for code in range(shown)]
        return cls(cuts=np.arange(shown + 1) - 0.5, labels=[_OTHER, *levels, _OTHER])

    @classmethod
    def _of_values(cls, column: Column, distinct: Array) -> Self:
        """Each value has a band to itself. The bands between them catch values that only later rows have."""
        cuts = []
        labels = [_OTHER]
        for value in distinct:
            cuts += [np.nextafter(value, -np.inf), value]
            labels += [column.write(value), _OTHER]
        return cls(cuts=np.array(cuts), labels=labels)


def _quantile_cuts(values: Array) -> Array:
    shares = np.arange(1, _QUANTILE_BANDS) / _QUANTILE_BANDS
    return np.unique(np.quantile(values[~np.isnan(values)], shares, method="lower"))


def _range_labels(column: Column, cuts: Array) -> list[str]:
    ends = [column.write(cut) for cut in cuts]
    between = [f"{low} to {high}" for low, high in pairwise(ends)]
    beyond = "after" if column.kind == DATE else "over"
    return [f"up to {ends[0]}", *between, f"{beyond} {ends[-1]}"]


class Breakdown:
    """Running sums for each band of a column, and for the rows where it is missing."""

    def __init__(self, bands: Bands) -> None:
        self._cuts = bands.cuts
        self._labels = [*bands.labels, _MISSING]
        self._sums = dict.fromkeys(self._labels, ErrorSums())

    def add(self, values: Array, scored: Scored) -> None:
        groups = np.searchsorted(self._cuts, values)
        groups[np.isnan(values)] = len(self._labels) - 1
        by_group = _sums_by_group(scored, groups, len(self._labels))
        for label, sums in zip(self._labels, by_group, strict=True):
            self._sums[label] += sums

    def slices(self) -> list[Slice]:
        return [sums.as_slice(label) for label, sums in self._sums.items() if sums.rows]


def by_size(actual: Array, forecast: Forecast, weights: Array) -> list[Slice]:
    """Slices from the smallest predictions to the largest."""
    breakdown = Breakdown(Bands.of_predictions(Column(name="", kind=NUMBER), forecast.prediction))
    breakdown.add(forecast.prediction, Scored(actual=actual, forecast=forecast, weights=weights))
    return breakdown.slices()
