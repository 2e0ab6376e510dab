"""A study of forecasts. Each of its rows is an example: a row of the table, seen from an earlier origin."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.features.history.columns import Leading
from leastwise.features.history.history import History
from leastwise.model.target import PLAIN, SMOOTHED, TargetScale
from leastwise.runtime.arrays import Array
from leastwise.study.in_memory import FoldInMemory
from leastwise.study.outliers import are_outliers
from leastwise.study.study import Request, Study
from leastwise.table.wild import Range

# Methods learn a target in each series' own unit. Weights of the unit's square would restore the error in the
# target's units, but leave the few largest series to teach the model alone.
_WEIGHT_POWER = 1.0
# Until a series has had a whole season its forecasts are far worse, and unlike those that will be asked for.
_WEIGHT_IN_FIRST_SEASON = 0.05
# The columns of history say much the same, so together they earn the budget of only so many.
_HISTORY_COLUMNS_WORTH = 3
# All the forecasts of one horizon tell as much about a blend as so many unrelated rows would.
_ROWS_PER_HORIZON = 30


@dataclass(frozen=True, kw_only=True)
class ForecastStudy(Study):
    history: History
    series: Array  # of each example
    steps: Array
    origins: Array  # the last step that each was allowed to know

    @property
    def n_own_columns(self) -> int:
        return len(self.training.schema.columns) - len(self.history.added_columns)

    @property
    def past(self) -> Leading:
        return Leading.after(self.n_own_columns)

    @property
    def scales(self) -> list[str]:
        return [PLAIN, SMOOTHED]

    @property
    def cells(self) -> int:
        return self.fold_rows * (self.n_own_columns + _HISTORY_COLUMNS_WORTH)

    def independent_rows(self, rows: Array) -> float:
        return min(_ROWS_PER_HORIZON * len(np.unique(self.observations(rows))), len(rows))

    def _scale(self, data: FoldInMemory, request: Request) -> TargetScale:
        scale = data.conditions.scale_named(request.scale)
        if request.takes_all_as_it_is:
            return scale
        return data.cache.get(
            ("scale", request.scale), lambda: scale.held_to_usual(data.plain_y, data.raw, data.weights)
        )

    def observations(self, rows: Array) -> Array:
        """Forecasts from one origin miss alike, in all series, for the whole horizon."""
        return (self.history.last_step - self.steps[rows]) // self.history.horizon

    def typos_among(self, rows: Array) -> Array:
        """None is left out, since it would stay in the history of the rows after it."""
        return rows[:0]

    def _learnable(self, rows: Array, drops_outliers: bool) -> Array:
        """By the user's weights alone: a wild value inflates its series' unit, whose rows would outweigh all others."""
        if not drops_outliers:
            return rows
        return rows[~are_outliers(replace(self.on_rows(rows), weights=self.training.weights[rows]))]

    def limits(self, raw: Array, y: Array) -> Range:
        """Naive forecasts are columns, which must come out as they went in.

        Time is held still, apart from its calendar: a model could only learn from it what each past stretch was like.
        """
        unlimited = Range(low=np.full(raw.shape[1], -np.inf), high=np.full(raw.shape[1], np.inf))
        limits = super().limits(raw, y) or unlimited
        naive = slice(self.past.last_value, self.past.smoothing_of_logs + 1)
        limits.low[naive] = -np.inf
        limits.high[naive] = np.inf
        time = self.history.keys.time_column
        limits.low[time] = limits.high[time] = self.history.keys.clock.first
        return limits

    def on_rows(self, rows: Array, fold: int = 0) -> FoldInMemory:
        data = super().on_rows(rows, fold)
        conditions = replace(data.conditions, past=self.past)
        weights = data.weights * data.raw[:, self.past.unit] ** _WEIGHT_POWER
        ages = self.origins[rows] - self.history.panel.first_steps[self.series[rows]]
        weights *= np.where(ages < self.history.past.period, _WEIGHT_IN_FIRST_SEASON, 1)
        return replace(data, conditions=conditions, weights=weights, scale=conditions.scale_named(PLAIN))
