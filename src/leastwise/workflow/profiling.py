"""Learn the profile of the training rows, from a sample and from predictions that were made anyway."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leastwise.evaluation.means import Mean
from leastwise.model.profile import ColumnProfile, Histogram, Profile
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of, sample_rows
from leastwise.streaming.study import StreamedStudy
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import Study, spells_of
from leastwise.table.columns.ids import is_named_as_id
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column
from leastwise.table.names import words_of
from leastwise.table.training import Training
from leastwise.workflow.rough_importance import centred_ranks, important_columns, promising_columns

# This bounds the cost. So many rows give any share to within a point or two.
_MOST_ROWS = 2000
_MOST_BINS = 20
_LEAST_BIN_ROWS = 5  # so that no share is that of a rare value
# A value within this share of a cut is on it, as one that has been through a float32 is.
_TIE = 2e-7
# Short enough for a column that follows the seasons to be steady within each.
_SPELLS = 64
# In time order, a column that is this steady within spells is a clock, such as a count of days.
_CLOCK_CORRELATION = 0.95
_CALENDAR_WORDS = {"year", "yr", "season", "quarter", "month", "mnth", "week", "weekday", "day", "hour", "hr"}
# About this share of fresh rows is flagged for its distance from all training rows.
_FAR_SHARE = 0.001


def learn_profile(study: Study, table: Training, predicted: Array) -> Profile:
    """`table` is the user's own, and `predicted` are the honest predictions of the study's scored rows."""
    return _Profiler(study=study, table=table, predicted=predicted).profile()


@dataclass(frozen=True)
class _Profiler:
    study: Study
    table: Training
    predicted: Array

    def profile(self) -> Profile:
        n_rows = len(self._rows)
        ranks = centred_ranks(self._rates)
        histograms = self._histograms(ranks)
        bins = {j: _bins(histogram, self._scored_raw[:, j]) for j, histogram in histograms.items()}
        columns = [self._column_profile(j, histograms[j], share) for j, share in important_columns(bins, ranks).items()]
        sizes = np.ones(n_rows) if self._groups is None else np.bincount(self._groups)
        related_rows = float(sizes @ sizes) / n_rows - 1  # to a row, in the sample
        return Profile(
            columns=tuple(filter(None, columns)),
            predictions=_histogram_of_numbers(self._rates) if self.table.times is None else None,
            rows=n_rows,
            groups=n_rows / (1 + related_rows),
            rows_per_group=1 + related_rows * self._total_rows / n_rows,
            moving=tuple(self._moving),
            flagged_share=self._flagged_share(),
        )

    @property
    def _total_rows(self) -> int:
        return self.study.total_rows if self.study.is_streamed else len(self.table.y)

    @property
    def _fair_rows(self) -> int:
        """They come first. The others of a streamed table are held for being unusual."""
        return self.study.sampled_rows if isinstance(self.study, StreamedStudy) else len(self.table.y)

    @cached_property
    def _rows(self) -> Array:
        return sample_of(np.arange(self._fair_rows), _MOST_ROWS)

    @cached_property
    def _raw(self) -> Array:
        return self.table.raw[self._rows]

    @cached_property
    def _scored_raw(self) -> Array:
        return self.study.training.raw[sample_of(self.study.scored, _MOST_ROWS)]

    @cached_property
    def _rates(self) -> Array:
        predicted = self.predicted[sample_rows(len(self.predicted), _MOST_ROWS)]
        return predicted / self.table.schema.exposures(self._scored_raw)

    @cached_property
    def _groups(self) -> Array | None:
        table = self.table
        if table.times is not None:
            return spells_of(table.times[self._rows], _SPELLS)
        labels = table.groups if table.groups is not None else next(iter(table.repeated_ids.values()), None)
        return None if labels is None else np.unique(labels[self._rows], return_inverse=True)[1]

    @cached_property
    def _moving(self) -> list[int]:
        table = self.table
        keys = self.study.history.keys.series_columns.tolist() if isinstance(self.study, ForecastStudy) else []

        def moves(column: Column) -> bool:
            is_calendar = table.times is not None and not _CALENDAR_WORDS.isdisjoint(words_of(column.name))
            return column.kind == DATE or is_calendar or column.name in table.repeated_ids

        return [j for j, column in enumerate(table.schema.columns) if j in (*keys, table.time_column) or moves(column)]

    @cached_property
    def _steady(self) -> list[int]:
        """The numbers and categories that should stay as they were."""
        schema = self.study.final_schema if self.study.is_narrowed else self.table.schema
        return [j for j in schema.predictors if j not in self._moving and schema.columns[j].kind in (NUMBER, CATEGORY)]

    def _histograms(self, ranks: Array) -> dict[int, Histogram]:
        """Of the columns that may be important."""
        histograms = {}
        for j in promising_columns(self._scored_raw, self._steady, ranks):
            column = self.table.schema.columns[j]
            present = self._raw[~np.isnan(self._raw[:, j]), j]
            if len(present) and not is_named_as_id(column.name):
                histograms[j] = (
                    _histogram_of_levels(present) if column.kind == CATEGORY else _histogram_of_numbers(present)
                )
        return histograms

    def _column_profile(self, j: int, histogram: Histogram, importance: float) -> ColumnProfile | None:
        """None if it is a clock."""
        values = self._raw[:, j]
        correlation = 0.0
        if self._groups is not None:
            correlation = Mean.of(_bins(histogram, values), np.ones(len(values)), self._groups).correlation
        if self.table.times is not None and correlation > _CLOCK_CORRELATION:
            return None
        return ColumnProfile(
            column=j,
            importance=importance,
            histogram=histogram,
            gaps=1 - histogram.rows / len(values),
            unseen=float(self._have_lone_levels(j).mean()) if self.table.schema.is_category[j] else 0.0,
            correlation=correlation,
        )

    def _have_lone_levels(self, j: int) -> Array:
        """Whether each sampled row is the only one with its level. As many fresh rows have a new one (Good-Turing)."""
        n_levels = len(self.table.schema.columns[j].levels)
        column = self.table.raw[:, j]
        codes = np.where(column >= 0, column, n_levels).astype(np.int64)
        return np.bincount(codes)[codes[self._rows]] == 1

    def _flagged_share(self) -> float:
        """A fresh row is flagged as often as a training row would be by the others: for a lone extreme or level."""
        is_category = self.table.schema.is_category
        numbers = self._raw[:, [j for j in self._steady if not is_category[j]]]
        is_alone = np.zeros(len(numbers), bool)
        for is_odd in (numbers == np.fmin.reduce(numbers), numbers == np.fmax.reduce(numbers), np.isnan(numbers)):
            is_alone |= is_odd[:, np.count_nonzero(is_odd, axis=0) == 1].any(axis=1)
        # Extremes grow rarer in proportion to the rows.
        within_ranges = (1 - is_alone.mean()) ** (len(numbers) / self._total_rows)

        has_lone_level = np.zeros(len(numbers), bool)
        for j in self._steady:
            if is_category[j]:
                has_lone_level |= self._have_lone_levels(j)
        return float(1 - within_ranges * (1 - has_lone_level.mean()) * (1 - _FAR_SHARE))


def _histogram_of_numbers(values: Array) -> Histogram:
    """Each quantile has a cut on either side, so that a value which many rows share has a bin to itself."""
    ordered = np.sort(values)
    n_bins = min(len(ordered) // _LEAST_BIN_ROWS, _MOST_BINS)
    starts = np.arange(1, n_bins) * len(ordered) // max(n_bins, 1)
    quantiles = (ordered[starts - 1] + ordered[starts]) / 2
    margins = _TIE * np.abs(quantiles)
    cuts = np.unique(np.append(np.nextafter(quantiles - margins, -np.inf), quantiles + margins))
    counts = np.diff(np.searchsorted(ordered, cuts, side="right"), prepend=0, append=len(ordered))
    median = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
    return Histogram(cuts=cuts, shares=counts / len(ordered), median=float(median), rows=len(ordered))


def _histogram_of_levels(codes: Array) -> Histogram:
    """The commonest levels have the lowest codes."""
    counts = np.bincount(codes[codes >= 0].astype(np.int64))[:_MOST_BINS]
    n_common = int(np.cumprod(counts >= _LEAST_BIN_ROWS).sum())
    shares = np.append(counts[:n_common], len(codes) - counts[:n_common].sum()) / len(codes)
    return Histogram(cuts=np.arange(n_common) + 0.5, shares=shares, median=0.0, rows=len(codes))


def _bins(histogram: Histogram, values: Array) -> Array:
    """Gaps have one of their own."""
    return np.where(np.isnan(values), len(histogram.shares), np.searchsorted(histogram.cuts, values))
