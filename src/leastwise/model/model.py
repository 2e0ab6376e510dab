"""The model that a comparison gives: it reads new rows by its schema, and predicts with intervals."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.evaluation.cluster.partitions import map_partitions
from leastwise.features.history.history import History
from leastwise.methods.state import require
from leastwise.model.added_columns import added_table, beside_arrow, beside_pandas
from leastwise.model.blend import Blend
from leastwise.model.distribution import as_probabilities
from leastwise.model.drift_summary import DriftSummary, Watch
from leastwise.model.examples import Examples
from leastwise.model.explain import Explanation, explain_rows
from leastwise.model.extrapolation import Domain, Reasons
from leastwise.model.forecast import Forecast, distribution_of
from leastwise.model.forecasting import forecast_reasons, next_rows, with_newer_values
from leastwise.model.intervals import Intervals
from leastwise.model.profile import Profile
from leastwise.model.promise import Promises
from leastwise.model.summary import Leaderboard, Summary
from leastwise.model.unfamiliar import with_unfamiliar
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.runtime.stored import Stored
from leastwise.table.columns.adapting import Opened, open_by
from leastwise.table.columns.reader import Reader
from leastwise.table.columns.schema import NUMBER, Column, Schema
from leastwise.table.columns.texts import Batch, Texts
from leastwise.table.dialect import Dialect, DialectOptions
from leastwise.table.files.opening import open_table
from leastwise.table.inputs import TableLike, is_dask_frame, is_pandas_frame, is_polars
from leastwise.table.source import Source, join


class _Block(NamedTuple):
    """What is found for some rows of a batch."""

    rows: slice
    predicted: Array
    reasons: Reasons
    added: pa.Table


@dataclass(frozen=True, repr=False)
class Model(Stored):
    """The best model of a table, with all that it needs to predict new rows. `compare` and `load` give one.

    Rows can be a path, or a pandas, Polars or Arrow table. Columns are matched by name, and others are ignored.
    The keywords `sheet`, `encoding`, `separator`, `header_row`, `missing`, `decimal` and `dates` are those of
    `compare`, and are needed only where a file is ambiguous or is guessed wrongly.

    Attributes
    ----------
    schema : Schema
        The columns that it reads, and what each means. `schema.names` lists them.
    target : Column
        The column that it predicts.
    blend : Blend
        The fitted methods, and their weights.
    intervals : Intervals
        The held-out errors that set the width of its intervals.
    domain : Domain
        What the training rows covered.
    typical : ndarray of shape (columns,)
        The row that explanations start from: each column's median or commonest level.
    examples : Examples or None
        Training rows to show in explanations. They are kept only if a method holds rows anyway.
    summary : Summary
        What the comparison found, such as the `estimate` of the error on unseen rows.
    history : History or None
        The past values of each series, if the model forecasts them from those.
    weight : Column or None
        The column by which the training rows were weighted. For a share, it gives a row's number of trials.
    promises : Promises or None
        How surely its error is known, by which `evaluate` judges chance. Files of earlier formats have none.
    profile : Profile or None
        How its important columns were distributed in training. Files of earlier formats have none.
    leaderboard : Leaderboard
        The methods that were compared, best first.
    holds_rows : bool
        Whether training rows can be read back out of the model.

    Examples
    --------
    >>> import leastwise as lw
    >>> area = list(range(40, 100))
    >>> model = lw.compare({"area": area, "price": [3 * a for a in area]}, "price", method="linear").model
    >>> model.predict({"area": [50, 120]}).round(1)
    array([150., 360.])
    >>> model.predict_table({"area": [50, 120]})["extrapolates"].to_pylist()
    ['', 'area; prediction']
    >>> [explanation] = model.explain({"area": [50]})
    >>> round(explanation.reference), round(explanation.contributions["area"])
    (207, -57)
    """

    schema: Schema
    target: Column
    blend: Blend
    intervals: Intervals
    domain: Domain
    typical: Floats
    examples: Examples | None
    summary: Summary
    history: History | None = None
    weight: Column | None = None
    promises: Promises | None = None
    profile: Profile | None = None

    def __repr__(self) -> str:
        rmse = self.summary.estimate.rmse
        return f"<leastwise model of {self.target.name!r}: {self.summary.method}, RMSE {rmse:.4g}>"

    @property
    def leaderboard(self) -> Leaderboard:
        """The methods that were compared, best first."""
        return self.summary.leaderboard

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of the model."""
        return self.blend.holds_rows or self.history is not None

    def predict(self, rows: TableLike | None = None, **dialect: Unpack[DialectOptions]) -> Array:
        """Predict the target.

        Parameters
        ----------
        rows : path or table, optional
            Rows with the model's columns. Without them, a model of series forecasts the next steps of each.
        **dialect
            How a file is written, as in `compare`.

        Returns
        -------
        ndarray of shape (rows,)
            For a Dask DataFrame, it is a lazy Dask array.
        """
        if is_dask_frame(rows):
            return map_partitions(partial(self.predict, **dialect), rows, like=np.empty(0))
        with threads.limit():
            return np.concatenate([self.predict_raw(*batch) for batch in self._read(rows, Dialect(**dialect))])

    def predict_table(
        self,
        rows: TableLike | None = None,
        level: float = 0.9,
        quantiles: Iterable[float] | None = None,
        **dialect: Unpack[DialectOptions],
    ) -> Any:
        """Add a prediction, an interval and an extrapolation flag to each row.

        Parameters
        ----------
        rows : path or table, optional
            Rows with the model's columns. Without them, a model of series forecasts the next steps of each.
        level : float, default=0.9
            The share of rows that the intervals should cover.
        quantiles : list of float, optional
            Probabilities between 0 and 1. Each adds a column, such as `q0.9`, from the distribution that also gives
            the interval.
        **dialect
            How a file is written, as in `compare`.

        Returns
        -------
        table
            The rows with `prediction`, `lower`, `upper`, any quantiles and `extrapolates` added. A pandas, Polars or
            Dask frame gives one of its kind, and anything else an Arrow table.
        """
        quantiles = as_probabilities(quantiles)
        if is_dask_frame(rows):
            without_rows = self.predict_table(rows._meta, level, quantiles)
            predict = partial(self.predict_table, level=level, quantiles=quantiles, **dialect)
            return map_partitions(predict, rows, like=without_rows)

        opened = self.open(rows, Dialect(**dialect), with_trials=True)
        batches = opened.source.as_written().scan()
        if is_pandas_frame(rows):
            added = join([self._added_columns(batch, opened.reader, level, quantiles) for batch in batches])
            result = beside_pandas(rows, added)
        else:
            result = join([self.extend(batch, opened.reader, level, quantiles) for batch in batches])
        _warn_of_notes(opened)
        if is_polars(rows):
            import polars

            return polars.from_arrow(result)
        return result

    def explain(self, rows: TableLike, **dialect: Unpack[DialectOptions]) -> list[Explanation]:
        """Say why each row got its prediction.

        Parameters
        ----------
        rows : path or table
            Rows with the model's columns.
        **dialect
            How a file is written, as in `compare`.

        Returns
        -------
        list of Explanation
            For each row, the `contributions` of its columns. Added to the `reference`, they give its `prediction`.
        """
        batches = self._read(rows, Dialect(**dialect))
        return [explanation for batch in batches for explanation in self.explain_raw(batch)]

    def drift_summary(self, rows: TableLike | None = None, **dialect: Unpack[DialectOptions]) -> DriftSummary:
        """Count the rows that extrapolate, and find the important columns that have moved far from training.

        Parameters
        ----------
        rows : path or table, optional
            Rows with the model's columns. They need no target. Without them, the next steps of each series.
        **dialect
            How a file is written, as in `compare`.

        Returns
        -------
        DriftSummary
            It prints as the summary that `leastwise predict` ends with. Its `shifts` are empty if no column has moved.
        """
        watch = self.watch()
        with threads.limit():
            for batch in self._read(rows, Dialect(**dialect)):
                inputs = self.widened(batch._replace(raw=for_kernel(batch.raw)))
                predicted = self.blend.predict(*inputs)
                watch.see(batch.raw, predicted, self._reasons(inputs, predicted))
        return watch.summary()

    def with_history(self, rows: TableLike, **dialect: Unpack[DialectOptions]) -> "Model":
        """A model of series that also knows these actual values, and forecasts on from them. Nothing is refitted.

        Parameters
        ----------
        rows : path or table
            The time, the series columns and the target. They can be of new series, or correct earlier values.
        **dialect
            How a file is written, as in `compare`.

        Returns
        -------
        Model
        """
        if self.history is None:
            raise InputError(
                "This model does not forecast from past values. Fit one that does with --time and --horizon."
            )
        updated = with_newer_values(self.history, self.schema, self.target, rows, Dialect(**dialect))
        for note in updated.notes:
            warnings.warn(note, stacklevel=2)
        typical = self.typical.copy()
        typical[updated.history.keys.time_column] = updated.history.next_times()[0]
        return replace(self, history=updated.history, schema=updated.schema, typical=typical)

    # The steps below serve callers that work through a table a batch at a time, as the command line does.

    def open(self, rows: TableLike | None, dialect: Dialect, with_trials: bool = False) -> Opened:
        """A source of the table's batches, and a reader that turns each into `raw` rows by the model's schema."""
        if rows is None:
            if self.history is None:
                raise InputError("Give a table of the rows to predict. Only a model of series can do without one.")
            rows = next_rows(self.history, self.schema)
        numeric = [column.name for column in self.schema.columns if column.kind == NUMBER]
        source = open_table(rows, dialect, self.schema.needed_names, numeric)
        trials = self.weight_in(source) if with_trials and self.intervals.trials else None
        return open_by(self.schema, source, dialect, trials)

    def weight_in(self, source: Source) -> Column | None:
        """The model's weight, if the table has it."""
        if self.weight is None:
            return None
        try:
            source.find([self.weight.name])
        except InputError:
            return None
        return self.weight

    def widened(self, batch: Batch) -> Batch:
        """The rows as the blend takes them: with any columns of history after their own."""
        return batch._replace(raw=self.history.widen(batch.raw)) if self.history else batch

    def predict_raw(self, raw: Array, texts: Texts) -> Array:
        """Predictions for rows that have been read."""
        return self.blend.predict(*self.widened(Batch(raw=raw, texts=texts)))

    def forecast(self, batch: Batch, level: float, trials: Array | None = None, watch: Watch | None = None) -> Forecast:
        """Predictions and intervals for rows that have been read."""
        with threads.limit():
            inputs = self.widened(batch)
            distribution = distribution_of(self.blend, self.intervals, self.domain, inputs, trials)
            if watch:
                watch.see(batch.raw, distribution.predicted, self._reasons(inputs, distribution.predicted))
            return Forecast.of(distribution, level)

    def watch(self) -> Watch:
        """What gathers the `drift_summary` of the batches that `extend` or `forecast` is given."""
        return Watch(self.profile, self.schema, self.target)

    def extend(
        self, table: pa.Table, reader: Reader, level: float, quantiles: Sequence[float] = (), watch: Watch | None = None
    ) -> pa.Table:
        """One batch with the columns of `predict_table` added."""
        return beside_arrow(table, self._added_columns(table, reader, level, quantiles, watch))

    def explain_raw(self, batch: Batch) -> list[Explanation]:
        """Explanations of rows that have been read."""
        with threads.limit():
            return explain_rows(self, batch)

    def check(self) -> None:
        """Refuse a model whose parts do not fit together, as those of a damaged file may not."""
        n_columns = len(self.schema.columns)
        self.schema.check()
        Schema(columns=tuple(filter(None, (self.target, self.weight)))).check()
        n_inputs = n_columns
        if self.history:
            self.history.check(self.schema)
            n_inputs += len(self.history.added_columns)
        self.blend.check(n_inputs)
        require(all(self.schema.columns[j].wording for j in self.blend.text_columns), "text columns")
        self.intervals.check(n_inputs)
        self.domain.check(n_columns)
        require(self.typical.shape == (n_columns,), "summary")
        require(len(self.leaderboard) > 0, "summary")
        if self.summary.provenance:
            self.summary.provenance.check()
        if self.promises:
            self.promises.check(n_columns, len(self.intervals.harder_rows), is_forecast=self.history is not None)
        if self.profile:
            self.profile.check(self.schema)
        if self.examples:
            self.examples.check(n_columns)

    def _read(self, rows: TableLike | None, dialect: Dialect) -> Iterator[Batch]:
        opened = self.open(rows, dialect)
        yield from map(opened.reader.batch, opened.source.scan())
        _warn_of_notes(opened)

    def _added_columns(
        self, table: pa.Table, reader: Reader, level: float, quantiles: Sequence[float], watch: Watch | None = None
    ) -> pa.Table:
        batch = reader.batch(table)
        trials = reader.trials(table)

        def work_out(rows: slice) -> _Block:
            inputs = self.widened(batch._replace(raw=for_kernel(batch.raw[rows])))
            own_trials = None if trials is None else trials[rows]
            distribution = distribution_of(self.blend, self.intervals, self.domain, inputs, own_trials)
            reasons = self._reasons(inputs, distribution.predicted)
            added = added_table(distribution, level, quantiles, reasons)
            return _Block(rows=rows, predicted=distribution.predicted, reasons=reasons, added=added)

        with threads.limit():
            blocks = threads.each(work_out, self.blend.blocks_for_threads(len(batch.raw)))
        if watch:
            for block in blocks:
                watch.see(batch.raw[block.rows], block.predicted, block.reasons)
        return join([block.added for block in blocks])

    def _reasons(self, inputs: Batch, predicted: Array) -> Reasons:
        if self.history:
            reasons = forecast_reasons(self.history, self.schema, self.domain, inputs.raw)
        else:
            reasons = self.domain.reasons(self.schema, inputs.raw, predicted)
        return with_unfamiliar(reasons, self.blend, self.schema, inputs)


def _warn_of_notes(opened: Opened) -> None:
    for note in (*opened.source.notes, *opened.reader.notes):
        warnings.warn(note, stacklevel=3)
