"""The columns that describe a series' past at an origin. Models are saved with them in this order.

Most are measured from the series' recent level and in its own unit, so that one model can serve series of any size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.features.history.panel import Origins, Panel
from leastwise.features.history.windows import Window, Windows
from leastwise.methods.smoothing import Queries, Smoothed, smooth
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


class Leading(NamedTuple):
    """The first columns, which the rest of the product knows by their places."""

    steps_ahead: int
    level: int
    unit: int
    noise: int
    last_value: int
    last_season: int
    smoothing: int
    smoothing_of_logs: int

    @classmethod
    def after(cls, n_columns: int) -> "Leading":
        return cls(*range(n_columns, n_columns + len(cls._fields)))


_LEAST_LEVEL_STEPS, _MOST_LEVEL_STEPS = 8, 200
_UNIT_SPAN = 2  # times the level's
_LAGS = (1, 2)  # before the last value
_MEANS = (4, 13)
_FADES = (0.7, 0.93)
_FADED_STEPS = 50
_SEASONS_AVERAGED = (3, 8)
_CHANGE_STEPS = 4
# A series' noise is at least this share of its unit, and is taken for all of it before it has missed once.
_LEAST_NOISE = 0.01
_MOST_LOG_GROWTH = 5
MOST_SEASON = 20_000


@dataclass(frozen=True)
class PastColumns(Stored):
    seasons: tuple[int, ...]  # in steps, the shortest first
    period: int  # the season that smoothing and the seasonal naive forecast use, or 1 for none
    least_unit: float  # so that a series that has been flat can still move
    log_offset: float  # is added before taking logarithms. If it is zero, none are taken

    def __call__(self, panel: Panel, origins: Origins) -> dict[str, Array]:
        """By their names."""
        windows = Windows(values=panel.values, series_starts=panel.starts[origins.series])
        now = origins.positions
        level_steps = int(np.clip(self.period, _LEAST_LEVEL_STEPS, _MOST_LEVEL_STEPS))
        level = windows.mean(now, Window(size=level_steps))
        unit = np.maximum(windows.mean_distance(now, Window(size=_UNIT_SPAN * level_steps), level), self.least_unit)

        last_value = panel.values[now]
        last_season = windows.mean(_same_point(origins, self.period), Window())
        smoothed = _smoothed(panel.values, self.period, panel, origins)
        forecasts = {
            "last value": last_value,
            "last season": np.where(np.isnan(last_season), last_value, last_season),
            "smoothed": smoothed.forecasts,
            "smoothed in logarithms": self._smoothed_in_logs(panel, origins) if self.log_offset else smoothed.forecasts,
        }
        measures = forecasts | dict(_recent_values(windows, now))
        for season in self.seasons:
            measures |= dict(_seasonal_values(windows, origins, season))

        steps = panel.step_at(origins.series, now) + origins.steps_ahead
        return {
            "steps ahead": origins.steps_ahead.astype(float),
            "recent level": level,
            "recent spread": unit,
            "recent miss": np.where(np.isnan(smoothed.noise), 1.0, np.maximum(smoothed.noise / unit, _LEAST_NOISE)),
            # Where the past is too short for a measure, the level stands in for it.
            **{name: np.nan_to_num((values - level) / unit) for name, values in measures.items()},
            "level over spread": np.arcsinh(level / unit),
            **{f"place in {season} steps": (steps % season).astype(float) for season in self.seasons},
        }

    def _smoothed_in_logs(self, panel: Panel, origins: Origins) -> Array:
        """For trends and seasons that grow with the level."""
        logs = np.log(np.maximum(panel.values, 0) + self.log_offset)
        forecasts = _smoothed(logs, self.period, panel, origins).forecasts
        return np.exp(np.minimum(forecasts, logs[origins.positions] + _MOST_LOG_GROWTH)) - self.log_offset

    def check(self) -> None:
        require(all(0 < season <= MOST_SEASON for season in (*self.seasons, self.period)), "seasons")
        require(self.least_unit > 0 and self.log_offset >= 0, "scale of the series")


def _same_point(origins: Origins, season: int) -> Array:
    """The latest position up to the origin that has the forecast step's place in the season."""
    return origins.positions - (-origins.steps_ahead % season)


def _smoothed(values: Array, period: int, panel: Panel, origins: Origins) -> Smoothed:
    order = np.argsort(origins.positions, kind="stable")
    ordered = origins.take(order)
    queries = Queries(
        series_starts=panel.starts[ordered.series], positions=ordered.positions, steps_ahead=ordered.steps_ahead
    )
    back = np.argsort(order)
    return Smoothed(*(column[back] for column in smooth(values, period, queries)))


def _recent_values(windows: Windows, now: Array) -> Iterator[tuple[str, Array]]:
    for lag in _LAGS:
        yield f"{lag} before the last", windows.mean(now - lag, Window())
    for count in _MEANS:
        yield f"mean of the last {count}", windows.mean(now, Window(size=count))
    for fade in _FADES:
        yield f"mean fading by {fade}", windows.mean(now, Window(size=_FADED_STEPS, fade=fade))


def _seasonal_values(windows: Windows, origins: Origins, season: int) -> Iterator[tuple[str, Array]]:
    now = origins.positions
    same = _same_point(origins, season)
    latest = windows.mean(same, Window())
    yield f"{season} steps earlier", latest
    for count in _SEASONS_AVERAGED:
        yield f"mean of {count} times {season} steps earlier", windows.mean(same, Window(size=count, stride=season))
    yield f"around {season} steps earlier", windows.mean(np.minimum(same + 1, now), Window(size=3))

    cycles_back = (now + origins.steps_ahead - same) // season
    recently = Window(size=_CHANGE_STEPS)
    change = windows.mean(now, recently) - windows.mean(now - cycles_back * season, recently)
    yield f"{season} steps earlier, with the change since", latest + change
