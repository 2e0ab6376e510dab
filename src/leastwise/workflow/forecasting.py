"""Turn the study of a table in time order into a study of forecasts."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.folds import Fold
from leastwise.features.history.clock import Clock
from leastwise.features.history.history import History, Located, SeriesKeys
from leastwise.features.history.panel import Panel
from leastwise.features.history.seasons import past_columns_for
from leastwise.features.history.twins import refuse_twins
from leastwise.runtime.arrays import Array
from leastwise.study import origins
from leastwise.study.forecast import ForecastStudy
from leastwise.study.origins import RowsAtOrigins
from leastwise.study.study import Study
from leastwise.table.training import Roles, Training

# With no horizon given and no season known, this share of the history, but no more than so many steps.
_DEFAULT_SHARE, _MOST_DEFAULT_HORIZON = 0.1, 12
_LEAST_DEFAULT_HORIZON = 4


def forecast_study(study: Study, roles: Roles, source: str) -> ForecastStudy:
    table = study.training
    keys = _series_keys(table, roles)
    if study.directions is not None and study.directions[keys.time_column]:
        raise InputError(f"A forecast follows each series' past, so it cannot be given a direction in {roles.time!r}.")
    located = Located(series=keys.series_of(table.raw), steps=keys.steps_of(table.raw, missing=0))
    refuse_twins(table.schema, table.raw, table.row_numbers, keys, located, source)

    n_steps = int(located.steps.max()) + 1
    horizon = int(study.options.horizon or _default_horizon(keys.clock, n_steps))
    _require_history(keys.clock, n_steps, horizon, source)
    cutoffs = origins.cutoffs(n_steps, horizon, origins.most_stretches(study.options, len(table.y)))
    history = History(
        keys=keys,
        panel=Panel.of(located.series, located.steps, table.y),
        past=past_columns_for(_panel_until(cutoffs[0], located, table.y), keys.clock),
        horizon=horizon,
        last_time=float(table.raw[:, keys.time_column].max()),
    )

    seed = study.options.seed
    learned = origins.training_examples(history, located, seed)
    scored = [origins.scored_examples(history, located, cutoff, end, seed) for cutoff, end in pairwise(cutoffs)]
    parts = [learned, *scored]
    examples = RowsAtOrigins(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    at = Located(series=located.series[examples.rows], steps=located.steps[examples.rows])
    folds = _folds(at.steps[: len(learned.rows)], cutoffs, [len(part.rows) for part in scored])
    if len(folds) < origins.LEAST_STRETCHES:
        raise InputError(
            f"{source} has too few rows in its last {keys.clock.span(int(cutoffs[-1] - cutoffs[0]))} to score "
            "forecasts on: each needs earlier rows of its own series. Check --series, and the latest times."
        )
    n_added = len(history.added_columns)
    return ForecastStudy(
        training=_as_examples(table, history, at, examples),
        folds=folds,
        options=study.options,
        family=study.family,
        directions=None if study.directions is None else np.append(study.directions, np.zeros(n_added, np.int64)),
        history=history,
        series=at.series,
        steps=at.steps,
        origins=examples.origins,
    )


def _series_keys(table: Training, roles: Roles) -> SeriesKeys:
    names = table.schema.names
    for name in (roles.time, *roles.series):
        if name in table.left_out:
            raise InputError(f"A forecast needs the column {name!r}, but it is left out: {table.left_out[name]}.")
    assert table.time_column is not None
    columns = np.array([names.index(name) for name in roles.series], np.int32)
    clock = Clock.of(table.raw[:, table.time_column], table.schema.columns[table.time_column])
    without_series = SeriesKeys(
        time_column=table.time_column, series_columns=columns, codes=np.empty((0, len(columns))), clock=clock
    )
    return without_series.with_series_of(table.raw)


def _default_horizon(clock: Clock, n_steps: int) -> int:
    """The shortest season, if the history is long enough to score that well."""
    season = min(clock.calendar_seasons, default=_MOST_DEFAULT_HORIZON)
    wanted = min(season, max(int(_DEFAULT_SHARE * n_steps), _LEAST_DEFAULT_HORIZON))
    return max(min(wanted, origins.longest_horizon(n_steps)), 1)


def _require_history(clock: Clock, n_steps: int, horizon: int, source: str) -> None:
    needed = origins.steps_needed(horizon)
    if n_steps >= needed:
        return
    longest = origins.longest_horizon(n_steps)
    remedy = f" It allows a horizon of up to {longest:,}." if longest >= 1 else ""
    raise InputError(
        f"A horizon of {horizon:,} needs {clock.span(needed)} of history, to learn from and to score on, "
        f"but {source} has {clock.span(n_steps)}.{remedy}"
    )


def _panel_until(step: int, located: Located, y: Array) -> Panel:
    early = located.steps <= step
    _, series = np.unique(located.series[early], return_inverse=True)
    return Panel.of(series, located.steps[early], y[early])


def _folds(learned_steps: Array, cutoffs: Array, scored_counts: list[int]) -> list[Fold]:
    """The examples to learn from come first, and then each fold's scored ones."""
    ends = len(learned_steps) + np.cumsum(scored_counts)
    folds = [
        Fold(train=np.flatnonzero(learned_steps <= cutoff), test=np.arange(end - count, end))
        for cutoff, count, end in zip(cutoffs[:-1], scored_counts, ends, strict=True)
    ]
    return [fold for fold in folds if len(fold.train) and len(fold.test)]


def _as_examples(table: Training, history: History, at: Located, examples: RowsAtOrigins) -> Training:
    rows = examples.rows
    return replace(
        table,
        schema=replace(table.schema, columns=(*table.schema.columns, *history.added_columns)),
        raw=np.hstack([table.raw[rows], history.columns(at, examples.origins)]),
        y=table.y[rows],
        weights=table.weights[rows],
        row_numbers=table.row_numbers[rows],
        repeated_ids={},
        times=at.steps.astype(float),
    )
