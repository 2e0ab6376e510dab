"""The model that a comparison gives: it reads new rows by its schema, and predicts with intervals."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from leastwise.methods.state import require
from leastwise.model.blend import Blend
from leastwise.model.explain import Examples, Explanation, shapley
from leastwise.model.extrapolation import Domain
from leastwise.model.gaps import reach_of_gaps
from leastwise.model.intervals import Intervals
from leastwise.model.summary import Leaderboard, Summary
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, for_kernel
from leastwise.table.columns.adapting import Opened, open_by
from leastwise.table.columns.reader import Reader
from leastwise.table.columns.schema import NUMBER, Column, Schema
from leastwise.table.dialect import Dialect, DialectOptions
from leastwise.table.files.opening import open_table
from leastwise.table.names import unique_names
from leastwise.table.source import join

ADDED = ("prediction", "lower", "upper", "extrapolates")


class Forecast(NamedTuple):
    prediction: Array
    lower: Array
    upper: Array


@dataclass(frozen=True, repr=False)
class Model:
    """Rows can be a path, or a pandas, Polars or Arrow table. Columns are matched by name, and others are ignored.

    The keywords `sheet`, `encoding`, `separator`, `header_row`, `missing`, `decimal` and `dates` are those of
    `compare`, and are needed only where a file is ambiguous or is guessed wrongly.
    """

    schema: Schema
    target: Column
    blend: Blend
    intervals: Intervals
    domain: Domain
    typical: Floats
    examples: Examples | None
    summary: Summary

    def __repr__(self) -> str:
        return (
            f"<leastwise model of {self.target.name!r}: {self.summary.method}, RMSE {self.summary.estimate.rmse:.4g}>"
        )

    @property
    def leaderboard(self) -> Leaderboard:
        return self.summary.leaderboard

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back out of the model."""
        return self.blend.holds_rows

    def open(self, rows: Any, dialect: Dialect) -> Opened:
        numeric = [column.name for column in self.schema.columns if column.kind == NUMBER]
        return open_by(self.schema, open_table(rows, dialect, self.schema.names, numeric), dialect)

    def _raw(self, rows: Any, dialect: Dialect) -> Iterator[Array]:
        source, reader = self.open(rows, dialect)
        yield from map(reader, source.scan())
        _warn([*source.notes, *reader.notes])

    def predict(self, rows: Any, **dialect: Unpack[DialectOptions]) -> Any:
        """An array with a prediction for each row; for a Dask DataFrame, a lazy Dask array."""
        if hasattr(rows, "map_partitions"):
            return rows.map_partitions(self.predict, **dialect, meta=np.empty(0))
        with threads.limit():
            return np.concatenate([self.blend.predict(raw) for raw in self._raw(rows, Dialect(**dialect))])

    def predict_table(self, rows: Any, level: float = 0.9, **dialect: Unpack[DialectOptions]) -> Any:
        """The rows with `prediction`, `lower`, `upper` and `extrapolates` added.

        A pandas, Polars or Dask frame gives one of its kind, and anything else an Arrow table.
        """
        if hasattr(rows, "map_partitions"):
            return rows.map_partitions(self.predict_table, level, **dialect, meta=self.predict_table(rows._meta))
        source, reader = self.open(rows, Dialect(**dialect))
        tables = source.as_written().scan()
        if hasattr(rows, "iloc") and rows.ndim == 2:
            added = join([pa.table(self.added_columns(reader(table), level)) for table in tables])
            result = _beside(rows, added)
        else:
            result = join([self.extend(table, reader, level) for table in tables])
        _warn([*source.notes, *reader.notes])
        if type(rows).__module__.startswith("polars"):
            import polars

            return polars.from_arrow(result)
        return result

    def forecast(self, raw: Array, level: float) -> Forecast:
        with threads.limit():
            predicted = self.blend.predict(raw)
            lower, upper = self.intervals.bounds(raw, predicted, level)
            if self.intervals.allows_for_gaps:
                fall, rise = reach_of_gaps(self.blend.predict, self.domain, raw, predicted)
                lower, upper = lower - fall, upper + rise
        return Forecast(prediction=predicted, lower=self.blend.hold(lower), upper=self.blend.hold(upper))

    def added_columns(self, raw: Array, level: float) -> dict[str, Any]:
        raw = for_kernel(raw)
        with threads.limit():
            forecast = self.forecast(raw, level)
            texts, which = self.domain.reasons(self.schema, raw, forecast.prediction)
        return dict(zip(ADDED, [*forecast, pa.array(texts, pa.string()).take(pa.array(which))], strict=True))

    def extend(self, table: Any, reader: Reader, level: float) -> Any:
        """One batch with the added columns. An input column of the same name is kept, as `prediction_2`."""
        added = self.added_columns(reader(table), level)
        return pa.table([*table.columns, *added.values()], [*unique_names(table.column_names, ADDED), *added])

    def explain(self, rows: Any, **dialect: Unpack[DialectOptions]) -> list[Explanation]:
        """For each row, the contributions of its columns, which add up to its prediction."""
        return [found for raw in self._raw(rows, Dialect(**dialect)) for found in self.explain_raw(raw)]

    def explain_raw(self, raw: Array) -> list[Explanation]:
        names, columns = self.schema.names, self.schema.columns

        def written(row: Array) -> dict[str, str]:
            return {column.name: column.write(value) for column, value in zip(columns, row, strict=True)}

        with threads.limit():
            reference, predicted = float(self.blend.predict(self.typical[None])[0]), self.blend.predict(raw)
            amounts = threads.each(lambda row: shapley(self.blend.predict, self.typical, row), raw)
            similar = (
                self.examples.nearest(self.domain.encoder, self.schema, raw) if self.examples else [[] for _ in raw]
            )
        return [
            Explanation(
                self.target.name,
                float(value),
                reference,
                {names[j]: float(own[j]) for j in np.argsort(-np.abs(own), kind="stable")},
                written(row),
                written(self.typical),
                near,
            )
            for row, value, own, near in zip(raw, predicted, amounts, similar, strict=True)
        ]

    def check(self) -> None:
        width = len(self.schema.columns)
        self.schema.check()
        Schema(columns=(self.target,)).check()
        for part in (self.blend, self.intervals, self.domain):
            part.check(width)
        require(self.typical.shape == (width,) and len(self.leaderboard), "summary")
        if self.examples:
            n = self.examples.y.size
            require(
                n
                and (self.examples.raw.shape, self.examples.y.shape, self.examples.row_numbers.shape)
                == ((n, width), (n,), (n,)),
                "examples",
            )


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=3)


def _beside(frame: Any, added: Any) -> Any:
    import pandas

    columns = {name: cells.to_numpy() for name, cells in zip(ADDED, added.columns, strict=True)}
    if any(name in ADDED for name in frame.columns):
        frame = frame.set_axis(
            [
                new if old in ADDED else old
                for old, new in zip(frame.columns, unique_names(frame.columns, ADDED), strict=True)
            ],
            axis=1,
        )
    return pandas.concat([frame, pandas.DataFrame(columns, index=frame.index)], axis=1)
