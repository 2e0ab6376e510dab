"""Partial dependence: what a model does with a column, found by changing that column and predicting again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from leastwise.analysis.calendar import Cycle, Period, cycles_within, moved_into, period_to_average_out
from leastwise.runtime.arrays import Array, are_whole, blocks
from leastwise.table.columns.schema import CATEGORY, DATE, Column

# About a printed page. Each level costs a prediction for every averaged row.
MOST_LEVELS = 60
# A column with few values is tried at each, and any other at quantiles that leave out its thin tails.
_MOST_VALUES = 32
_QUANTILES = np.linspace(0.02, 0.98, 16)
# A cycle is shown if it moves the prediction by this share of the most that the trend or any cycle does.
_CYCLE_MATTERS = 0.1
_BLOCK_CELLS = 2**22  # 32 MB


@dataclass(frozen=True)
class Effect:
    """The mean prediction when every row is given each of the values in `grid`."""

    column: Column
    grid: Array
    mean: Array
    levels_left_out: int = 0  # the least common
    period: Period | None = None  # if rows were moved into the one around each date of the grid
    cycle: Cycle | None = None  # if the grid holds its places, and not dates

    @property
    def labels(self) -> list[str]:
        """The grid, in words."""
        if self.cycle is None:
            return [self.column.write(np.floor(value) if self.period else value) for value in self.grid]
        return [self.cycle.labels[int(place)] if self.cycle.labels else f"{place:.0f}" for place in self.grid]


@dataclass(frozen=True)
class Probe:
    """A model, the rows `raw` over which its predictions are averaged, and the column that is varied."""

    predict: Callable[[Array], Array]
    raw: Array
    position: int
    column: Column

    def means(self, grid: Array, move: Callable[[Array, float], Array] = np.full_like) -> Array:
        """For each point of the grid, with the column's values moved to it."""
        means = np.empty(len(grid))
        for block in blocks(len(grid), max(_BLOCK_CELLS // self.raw.size, 1)):
            moved = [move(self.raw[:, self.position], point) for point in grid[block]]
            changed = np.tile(self.raw, (len(moved), 1))
            changed[:, self.position] = np.concatenate(moved)
            means[block] = self.predict(changed).reshape(len(moved), -1).mean(axis=1)
        return means


def partial_dependence(probe: Probe, values: Array, most_levels: int = MOST_LEVELS) -> Effect:
    """On a grid that spans the column's `values`. Of a date, it is the trend."""
    column = probe.column
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if column.kind == CATEGORY:
        seen = distinct[(distinct >= 0) & (distinct < len(column.levels))]
        grid = seen[:most_levels]  # the commonest levels have the lowest codes
        return Effect(column=column, grid=grid, mean=probe.means(grid), levels_left_out=len(seen) - len(grid))
    if column.kind == DATE and len(distinct) and (period := period_to_average_out(distinct)):
        return _trend(probe, values, period)
    grid = distinct if len(distinct) <= _MOST_VALUES else _quantiles(values)
    return Effect(column=column, grid=grid, mean=probe.means(grid))


def _quantiles(values: Array) -> Array:
    quantiles = np.quantile(values, _QUANTILES)
    return np.unique(np.round(quantiles) if are_whole(values) else quantiles)


def _trend(probe: Probe, dates: Array, period: Period) -> Effect:
    """Setting every row to one date would show that date's weekday and hour, which hide the trend."""
    half = period.days / 2
    days = np.floor(dates)
    noons = _quantiles(days) + 0.5
    grid = np.unique(np.clip(noons, days.min() + half, days.max() + 1 - half))

    def move(own: Array, middle: float) -> Array:
        return np.nan_to_num(moved_into(period, own, middle), nan=middle)

    return Effect(column=probe.column, grid=grid, mean=probe.means(grid, move), period=period)


def cycles_that_matter(probe: Probe, values: Array, trend: Effect) -> list[Effect]:
    """Of those that were averaged out of a date's trend."""
    if trend.period is None:
        return []
    distinct = np.unique(values[~np.isnan(values)])
    effects = list(map(partial(_cycle, probe, distinct), cycles_within(trend.period, distinct)))
    widest = max(np.ptp(effect.mean) for effect in (trend, *effects))
    return [effect for effect in effects if np.ptp(effect.mean) > _CYCLE_MATTERS * widest]


def _cycle(probe: Probe, dates: Array, cycle: Cycle) -> Effect:
    grid = np.unique(cycle.places(dates))
    return Effect(column=probe.column, grid=grid, mean=probe.means(grid, cycle.moved), cycle=cycle)
