"""The past of every series, as a model keeps it, and the columns that it gives to any row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.features.history.clock import Clock
from leastwise.features.history.columns import Leading, PastColumns
from leastwise.features.history.panel import MOST_STEPS, Panel
from leastwise.features.history.pool import Pool
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array, Floats, Ints
from leastwise.runtime.hashing import find_keys, row_keys
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import NUMBER, Column, Schema

NEW_SERIES = -1
_ALL_SERIES = "expected of all series together"


class Located(NamedTuple):
    series: Array
    steps: Array


@dataclass(frozen=True)
class SeriesKeys(Stored):
    """Which series and step a row is of."""

    time_column: int
    series_columns: Ints
    codes: Floats  # (series, series columns)
    clock: Clock

    @cached_property
    def _index(self) -> tuple[Array, Array]:
        """The series' keys in order, and the series of each."""
        return np.unique(keys_of(self.codes), return_index=True)

    def series_of(self, raw: Array) -> Array:
        ordered, series = self._index
        positions, is_found = find_keys(ordered, keys_of(raw[:, self.series_columns]))
        return np.where(is_found, series[positions], NEW_SERIES)

    def steps_of(self, raw: Array, missing: int) -> Array:
        steps = self.clock.steps(raw[:, self.time_column])
        return np.clip(np.nan_to_num(steps, nan=missing), -MOST_STEPS, MOST_STEPS).astype(np.int64)

    def with_series_of(self, raw: Array) -> "SeriesKeys":
        """Those that are new come last, in the order in which they first appear."""
        codes = np.vstack([self.codes, raw[:, self.series_columns]])
        _, first_rows = np.unique(keys_of(codes), return_index=True)
        return replace(self, codes=codes[np.sort(first_rows)])

    def name_of(self, series: int, schema: Schema) -> str:
        """Such as "shop: north, item: 7". Without series columns it is empty."""
        columns = [schema.columns[position] for position in self.series_columns]
        cells = zip(columns, self.codes[series], strict=True)
        return ", ".join(f"{column.name}: {column.write(code)}" for column, code in cells)

    def check(self, schema: Schema) -> None:
        n_columns = len(schema.columns)
        self.clock.check()
        require(0 <= self.time_column < n_columns and indexes_into(self.series_columns, n_columns), "series")
        require(self.series_columns.ndim == 1 and self.codes.shape[1:] == self.series_columns.shape, "series")
        for position, codes in zip(self.series_columns, self.codes.T, strict=True):
            require(np.isin(codes, np.arange(len(schema.columns[position].levels))).all(), "series")


def keys_of(codes: Array) -> Array:
    """Without series columns, every row is of the one series."""
    return row_keys([np.zeros(len(codes)), *codes.T])


@dataclass(frozen=True)
class History(Stored):
    keys: SeriesKeys
    panel: Panel
    past: PastColumns
    horizon: int
    last_time: float

    @cached_property
    def last_step(self) -> int:
        return int(self.panel.last_steps.max())

    def next_times(self) -> Array:
        """Of each step of the horizon."""
        return self.keys.clock.times(self.last_step + np.arange(1, self.horizon + 1), self.last_time)

    def locate(self, raw: Array) -> Located:
        """A row without a time is taken to be of the next step."""
        return Located(series=self.keys.series_of(raw), steps=self.keys.steps_of(raw, missing=self.last_step + 1))

    def widen(self, raw: Array) -> Array:
        """The rows with their columns of history, from all that is known before each row's own step."""
        located = self.locate(raw)
        return np.hstack([raw, self.columns(located, known_until=located.steps - 1)])

    def values_at(self, raw: Array) -> Array:
        """The actual value that it has for each row's series and step, or NaN."""
        series, steps = self.locate(raw)
        panel = self.panel
        is_within = self.has_past(series, steps) & (steps <= panel.last_steps[series])
        positions = np.where(is_within, panel.starts[series] + steps - panel.first_steps[series], 0)
        return np.where(is_within, panel.values[positions], np.nan)

    def has_past(self, series: Array, known_until: Array) -> Array:
        return (series != NEW_SERIES) & (self.panel.first_steps[series] <= known_until)

    def columns(self, located: Located, known_until: Array) -> Array:
        """A series without a past is given that of the mean of all series, and misses by as much as they differ."""
        has_past = self.has_past(located.series, known_until)
        origins = self.panel.origins(located.series[has_past], known_until[has_past], located.steps[has_past])
        own = _side_by_side(self.past(self.panel, origins))
        out = np.empty((len(has_past), own.shape[1]))
        out[has_past] = own
        if not has_past.all():
            out[~has_past] = self._without_a_past(located.steps[~has_past], known_until[~has_past])
        if not len(self.keys.series_columns):
            return out

        # All series are seen from the row's own origin, so that later values of a few do not move the others.
        origin_steps = known_until.copy()
        origin_steps[has_past] = self.panel.step_at(origins.series, origins.positions)
        together = self._of_pooled(self._pool.movement, located.steps, origin_steps)
        return np.column_stack([out, together.columns[:, _LEADING.smoothing]])

    @cached_property
    def _pool(self) -> Pool:
        return Pool.of(self.panel)

    def _without_a_past(self, steps: Array, known_until: Array) -> Array:
        columns, positions = self._of_pooled(self._pool.mean, steps, known_until)
        spreads = self._pool.spreads[positions] / columns[:, _LEADING.unit]
        columns[:, _LEADING.noise] = np.maximum(columns[:, _LEADING.noise], spreads)
        return columns

    def _of_pooled(self, pooled: Panel, steps: Array, known_until: Array) -> "_Pooled":
        """Worked out once for each distinct forecast, which many series share."""
        known_until = np.maximum(known_until, pooled.first_steps[0])
        _, rows, forecast_of_row = np.unique(row_keys([steps, known_until]), return_index=True, return_inverse=True)
        steps = np.maximum(steps[rows], known_until[rows] + 1)
        origins = pooled.origins(np.zeros(len(rows), np.int64), known_until[rows], steps)
        columns = _side_by_side(self.past(pooled, origins))
        return _Pooled(columns=columns[forecast_of_row], positions=origins.positions[forecast_of_row])

    @cached_property
    def added_columns(self) -> tuple[Column, ...]:
        nowhere = np.empty(0, np.int64)
        names = list(self.past(self.panel, self.panel.origins(nowhere, nowhere, nowhere)))
        if len(self.keys.series_columns):
            names.append(_ALL_SERIES)
        return tuple(Column(name=f"[{name}]", kind=NUMBER) for name in names)

    def with_values(self, raw: Array, y: Array) -> "History":
        """With these actual values, which replace any that it had for the same series and step."""
        keys = self.keys.with_series_of(raw)
        series, steps, values = self.panel.observations()
        panel = Panel.of(
            np.append(series, keys.series_of(raw)),
            np.append(steps, keys.steps_of(raw, missing=0)),
            np.append(values, y),
        )
        last_time = max(self.last_time, float(raw[:, keys.time_column].max()))
        return replace(self, keys=keys, panel=panel, last_time=last_time)

    def check(self, schema: Schema) -> None:
        self.keys.check(schema)
        self.panel.check()
        self.past.check()
        require(len(self.keys.codes) == len(self.panel) and self.horizon > 0, "series")
        require(np.isfinite(self.last_time), "step of time")


class _Pooled(NamedTuple):
    columns: Array
    positions: Array  # of the origins


_LEADING = Leading.after(0)


def _side_by_side(columns: dict[str, Array]) -> Array:
    return np.column_stack(list(columns.values()))
