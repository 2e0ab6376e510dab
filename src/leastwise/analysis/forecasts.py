"""How a model's forecasts fared over time, and by the steps ahead."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leastwise.features.history.clock import NUMBERS
from leastwise.model.distribution import Distribution
from leastwise.model.forecast import Forecast
from leastwise.model.forecasting import columns_known_in_advance
from leastwise.model.intervals import Reach, conformal_reach
from leastwise.model.model import Model
from leastwise.runtime.arrays import Array, blocks
from leastwise.study.forecast import ForecastStudy
from leastwise.workflow.comparison import Findings

_SERIES_SHOWN = 3
_ORIGINS_SHOWN = 3
_LEAD_IN = 2  # horizons of actual values before the first forecast
_MOST_BANDS = 12


class Stretch(NamedTuple):
    """Forecasts from one origin. Those of the future have no naive one beside them."""

    times: Array
    forecast: Forecast
    naive: Array | None


@dataclass(frozen=True)
class Timeline:
    """Of one series, or of the total of several."""

    title: str
    has_dates: bool  # whether the times are days since 1970, and not plain numbers
    times: Array
    actual: Array
    stretches: list[Stretch]


class StepsAhead(NamedTuple):
    first: int
    last: int
    error: float
    naive_error: float
    coverage: float


@dataclass(frozen=True)
class ForecastRecord:
    timelines: list[Timeline]
    by_steps_ahead: list[StepsAhead]


class _Forecasts(NamedTuple):
    """Held-out or future ones. The future's actual values and naive forecasts are NaN."""

    series: Array
    steps: Array
    origins: Array
    actual: Array
    predicted: Array
    sizes: Array
    lower: Array
    upper: Array
    naive: Array

    def take(self, which: Array) -> "_Forecasts":
        return _Forecasts(*(column[which] for column in self))


def forecast_record(study: ForecastStudy, findings: Findings, level: float) -> ForecastRecord:
    model = findings.model
    held_out = _held_out(study, findings, level)
    shown = _with_future(held_out.take(np.isin(held_out.origins, _latest_origins(study))), study, model, level)

    sizes = np.bincount(held_out.series, np.abs(held_out.actual))
    scored = np.unique(shown.series[~np.isnan(shown.actual)])
    largest = scored[np.argsort(-sizes[scored], kind="stable")[:_SERIES_SHOWN]]
    titles = [study.history.keys.name_of(series, model.schema) or model.target.name for series in largest]
    timelines = [
        _timeline(title, study, [series], shown.take(shown.series == series))
        for title, series in zip(titles, largest, strict=True)
    ]
    if len(scored) > 1:
        # Series miss together or apart, so the total's interval comes from the total's own misses.
        totals = _totals(held_out)
        total_reach = conformal_reach((totals.actual - totals.predicted) / totals.sizes, level)
        title = (
            "All series" if len(scored) == len(study.history.panel) else f"The {len(scored):,} series that were scored"
        )
        shown_totals = _with_reach(_totals(shown.take(np.isin(shown.series, scored))), total_reach)
        timelines.insert(0, _timeline(title, study, scored, shown_totals))
    return ForecastRecord(timelines=timelines, by_steps_ahead=_by_steps_ahead(study, held_out))


def _distribution(model: Model, raw: Array, predicted: Array) -> Distribution:
    sizes = model.intervals.sizes(raw, predicted)
    return Distribution(intervals=model.intervals, family=model.blend.family, raw=raw, predicted=predicted, sizes=sizes)


def _held_out(study: ForecastStudy, findings: Findings, level: float) -> _Forecasts:
    rows = study.scored
    predicted = findings.winner.predicted
    distribution = _distribution(findings.model, study.training.raw[rows], predicted)
    lower, upper = distribution.interval(level)
    return _Forecasts(
        series=study.series[rows],
        steps=study.steps[rows],
        origins=study.origins[rows],
        actual=study.training.y[rows],
        predicted=predicted,
        sizes=distribution.sizes,
        lower=lower,
        upper=upper,
        naive=findings.contenders[findings.model.summary.baseline_method].predicted,
    )


def _latest_origins(study: ForecastStudy) -> list[int]:
    """One of each of the last folds, so that their horizons do not overlap."""
    return [int(study.origins[fold.test].max()) for fold in study.folds[-_ORIGINS_SHOWN:]]


def _with_future(past: _Forecasts, study: ForecastStudy, model: Model, level: float) -> _Forecasts:
    """If the model needs no other columns for it."""
    history = study.history
    if columns_known_in_advance(history, model.schema):
        return past
    series = np.repeat(np.unique(past.series), history.horizon)
    raw = np.zeros((len(series), len(model.schema.columns)))
    raw[:, history.keys.series_columns] = history.keys.codes[series]
    raw[:, history.keys.time_column] = np.resize(history.next_times(), len(series))
    inputs = history.widen(raw)
    predicted = model.blend.predict(inputs)
    distribution = _distribution(model, inputs, predicted)
    lower, upper = distribution.interval(level)
    unknown = np.full(len(series), np.nan)
    future = _Forecasts(
        series=series,
        steps=history.locate(raw).steps,
        origins=np.full(len(series), history.last_step),
        actual=unknown,
        predicted=predicted,
        sizes=distribution.sizes,
        lower=lower,
        upper=upper,
        naive=unknown,
    )
    return _Forecasts(*map(np.append, past, future))


def _totals(forecasts: _Forecasts) -> _Forecasts:
    """Over the series, for each origin and step. Their intervals are not yet known."""
    pairs, pair_of = np.unique(np.column_stack([forecasts.origins, forecasts.steps]), axis=0, return_inverse=True)
    return _Forecasts(
        series=np.zeros(len(pairs), np.int64),
        steps=pairs[:, 1],
        origins=pairs[:, 0],
        actual=np.bincount(pair_of, forecasts.actual),
        predicted=np.bincount(pair_of, forecasts.predicted),
        sizes=np.bincount(pair_of, forecasts.sizes),
        lower=np.full(len(pairs), np.nan),
        upper=np.full(len(pairs), np.nan),
        naive=np.bincount(pair_of, forecasts.naive),
    )


def _with_reach(forecasts: _Forecasts, reach: Reach) -> _Forecasts:
    lower = forecasts.predicted - reach.below * forecasts.sizes
    upper = forecasts.predicted + reach.above * forecasts.sizes
    return forecasts._replace(lower=lower, upper=upper)


def _timeline(title: str, study: ForecastStudy, series: ArrayLike, forecasts: _Forecasts) -> Timeline:
    history = study.history
    clock = history.keys.clock
    of_series, steps, values = history.panel.observations()
    is_shown = np.isin(of_series, series) & (steps > forecasts.origins.min() - _LEAD_IN * history.horizon)
    shown_steps, step_of_value = np.unique(steps[is_shown], return_inverse=True)

    count = np.size(series)
    stretches = []
    for origin in np.unique(forecasts.origins):
        own = forecasts.take(forecasts.origins == origin)
        own = own.take(np.argsort(own.steps))
        naive = None if origin == history.last_step else own.naive
        lower, upper = np.clip([own.lower, own.upper], count * study.family.floor, count * study.family.ceiling)
        held = Forecast(prediction=own.predicted, lower=lower, upper=upper)
        stretches.append(Stretch(times=clock.unpacked_times(own.steps, history.last_time), forecast=held, naive=naive))
    return Timeline(
        title=title,
        has_dates=clock.unit != NUMBERS,
        times=clock.unpacked_times(shown_steps, history.last_time),
        actual=np.bincount(step_of_value, values[is_shown]),
        stretches=stretches,
    )


def _by_steps_ahead(study: ForecastStudy, held_out: _Forecasts) -> list[StepsAhead]:
    family = study.family
    weights = study.training.weights[study.scored]
    ahead = held_out.steps - held_out.origins
    is_covered = (held_out.lower <= held_out.actual) & (held_out.actual <= held_out.upper)

    def error(predicted: Array, rows: Array) -> float:
        deviances = family.deviance(held_out.actual[rows], predicted[rows])
        return float(family.error(np.average(deviances, weights=weights[rows])))

    bands = []
    horizon = study.history.horizon
    for steps in blocks(horizon, math.ceil(horizon / _MOST_BANDS)):
        rows = (ahead > steps.start) & (ahead <= steps.stop)
        if rows.any():
            band = StepsAhead(
                first=steps.start + 1,
                last=steps.stop,
                error=error(held_out.predicted, rows),
                naive_error=error(held_out.naive, rows),
                coverage=float(is_covered[rows].mean()),
            )
            bands.append(band)
    return bands
