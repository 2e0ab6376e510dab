"""Exponential smoothing with a damped trend and a season, learned as it goes.

Many settings run side by side through a series. A forecast is their mean, weighted by how well each had forecast
one step ahead until then. So nothing in it depends on a later value, and one pass serves every origin.

The season is classical decomposition, also as it goes: once half a cycle has followed a value, its distance from the
moving average around it updates the index of its place in the cycle.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.exponential import decay
from leastwise.runtime.kernel import step, summing_kernel


class _Trend(NamedTuple):
    rate: float
    damping: float


class _Season(NamedTuple):
    rate: float
    strength: float  # noisy indices are better shrunk


_LEVEL_RATES = (0.03, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
_TRENDS = (
    _Trend(rate=0.0, damping=0.0),
    _Trend(rate=0.01, damping=0.9999),
    _Trend(rate=0.05, damping=0.97),
    _Trend(rate=0.2, damping=0.85),
)
_SEASONS = (
    _Season(rate=0.0, strength=0.0),
    _Season(rate=0.1, strength=0.5),
    _Season(rate=0.1, strength=1.0),
    _Season(rate=0.5, strength=1.0),
)
# A young trend learns as a running mean does, that began with this many steps of none.
_PRIOR_FLAT_STEPS = 4
# Errors are remembered for about this many steps, and the usual size of the recent ones for this many.
_ERROR_MEMORY, _NOISE_MEMORY = 200, 40
# Half of the likelihood's exponent: errors are neither normal nor independent, and hedging forecasts better.
_SHARPNESS = 0.25
# A moving average needs values in this share of its cycle.
_LEAST_PRESENT = 0.6
_LEAST_ERROR = 1e-300
_QUERIES_PER_TASK = 16_384


class _Grid(NamedTuple):
    """The settings, as (seasons, trends and level rates). Each season has the same second axis."""

    level_rates: Array
    trend_rates: Array
    dampings: Array
    season_rates: Array
    strengths: Array


_PAIRS = list(product(_TRENDS, _LEVEL_RATES))
_GRID = _Grid(
    level_rates=np.array([rate for _, rate in _PAIRS]),
    trend_rates=np.array([trend.rate for trend, _ in _PAIRS]),
    dampings=np.array([trend.damping for trend, _ in _PAIRS]),
    season_rates=np.array([season.rate for season in _SEASONS]),
    strengths=np.array([season.strength for season in _SEASONS]),
)
_RATES_PER_TREND = len(_LEVEL_RATES)


class _State(NamedTuple):
    """Of one series. The first four are shaped as the grid is."""

    levels: Array
    trends: Array
    squared_errors: Array
    weights: Array
    indices: Array  # (seasons, places in the cycle)
    visits: Array  # for each place, how often its index was updated


class Queries(NamedTuple):
    """In order of position. Each starts from a value that is no gap."""

    series_starts: Array
    positions: Array
    steps_ahead: Array


class Smoothed(NamedTuple):
    forecasts: Array
    noise: Array  # the usual size of a recent miss one step ahead, or NaN before there is one


def smooth(values: Array, period: int, queries: Queries) -> Smoothed:
    """`values` holds series end to end. A `period` of 1 is no season."""
    result = Smoothed(forecasts=np.empty(len(queries.positions)), noise=np.empty(len(queries.positions)))
    shape = len(_SEASONS), len(_PAIRS)

    def run(part: slice) -> None:
        state = _State(
            levels=np.empty(shape),
            trends=np.empty(shape),
            squared_errors=np.empty(shape),
            weights=np.empty(shape),
            indices=np.empty((len(_SEASONS), period)),
            visits=np.empty(period),
        )
        own = Queries(*(column[part] for column in queries))
        _run(values, own, _GRID, state, Smoothed(*(column[part] for column in result)))

    threads.each(run, blocks(len(queries.positions), _QUERIES_PER_TASK))
    return result


@summing_kernel
def _run(values: Array, queries: Queries, grid: _Grid, state: _State, result: Smoothed) -> None:
    period = len(state.visits)
    query = 0
    while query < len(queries.positions):
        start = queries.series_starts[query]
        series = values[start:]
        _reset(state, series[0])
        seen = 0
        noise = np.nan
        age = 0
        while query < len(queries.positions) and queries.series_starts[query] == start:
            if np.isnan(series[age]):
                _pass_a_gap(grid, state)
            else:
                miss = _learn_value(series[age], age % period, seen, grid, state)
                noise = miss if seen == 1 else noise + (miss - noise) / min(seen, _NOISE_MEMORY)
                seen += 1
            if period > 1:
                _learn_season(series, age, grid, state)

            if queries.positions[query] == start + age:
                _weigh(min(seen - 1, _ERROR_MEMORY), state)
            while query < len(queries.positions) and queries.positions[query] == start + age:
                ahead = queries.steps_ahead[query]
                result.forecasts[query] = _forecast(ahead, (age + ahead) % period, grid, state)
                result.noise[query] = noise
                query += 1
            age += 1


@step
def _reset(state: _State, first_value: float) -> None:
    for season in range(len(state.levels)):
        for pair in range(state.levels.shape[1]):
            state.levels[season, pair] = first_value
            state.trends[season, pair] = 0.0
            state.squared_errors[season, pair] = _LEAST_ERROR
        for place in range(len(state.visits)):
            state.indices[season, place] = 0.0
            state.visits[place] = 0.0


@step
def _pass_a_gap(grid: _Grid, state: _State) -> None:
    for season in range(len(state.levels)):
        for pair in range(state.levels.shape[1]):
            state.trends[season, pair] *= grid.dampings[pair]
            state.levels[season, pair] += state.trends[season, pair]


@step
def _learn_value(value: float, place: int, seen: int, grid: _Grid, state: _State) -> float:
    """Update every setting, and return the size of the miss of the one that had been best."""
    best_season, best_pair = _best(state)
    expected = state.levels[best_season, best_pair] + grid.dampings[best_pair] * state.trends[best_season, best_pair]
    miss = abs(value - grid.strengths[best_season] * state.indices[best_season, place] - expected)

    young_level_rate = 1 / (seen + 1)
    young_trend_rate = 1 / (seen + _PRIOR_FLAT_STEPS)
    for season in range(len(state.levels)):
        adjusted = value - grid.strengths[season] * state.indices[season, place]
        levels = state.levels[season]
        trends = state.trends[season]
        squared_errors = state.squared_errors[season]
        for pair in range(len(levels)):
            trend = grid.dampings[pair] * trends[pair]
            error = adjusted - levels[pair] - trend
            correction = max(grid.level_rates[pair], young_level_rate) * error
            levels[pair] += trend + correction
            trends[pair] = trend + max(grid.trend_rates[pair], young_trend_rate) * correction
            squared_errors[pair] = max(squared_errors[pair] * (1 - 1 / _ERROR_MEMORY) + error * error, _LEAST_ERROR)
    return miss


@step
def _best(state: _State) -> tuple[int, int]:
    best_season = best_pair = 0
    for season in range(len(state.levels)):
        for pair in range(state.levels.shape[1]):
            if state.squared_errors[season, pair] < state.squared_errors[best_season, best_pair]:
                best_season = season
                best_pair = pair
    return best_season, best_pair


@step
def _mean_of_cycle(series: Array, last: int, period: int) -> float:
    """Of the cycle that ends at `last`, or NaN if too much of it is missing."""
    total = 0.0
    present = 0
    for age in range(last - period + 1, last + 1):
        is_present = not np.isnan(series[age])
        total += series[age] if is_present else 0.0
        present += is_present
    return total / present if present >= _LEAST_PRESENT * period else np.nan


@step
def _learn_season(series: Array, age: int, grid: _Grid, state: _State) -> None:
    period = len(state.visits)
    if age == period - 1:
        _start_season(series, grid, state)
    if age < period:
        return
    average = _mean_of_cycle(series, age, period)
    if period % 2 == 0:  # the middle of an even cycle lies between two steps
        average = (average + _mean_of_cycle(series, age - 1, period)) / 2
    middle = age - period // 2
    distance = series[middle] - average
    if not np.isnan(distance):
        place = middle % period
        # The first cycle's later values come here again, with a better average.
        state.visits[place] = state.visits[place] + 1 if middle >= period else 1
        for season in range(len(state.levels)):
            rate = max(grid.season_rates[season], 1 / state.visits[place])
            state.indices[season, place] += rate * (distance - state.indices[season, place])


@step
def _start_season(series: Array, grid: _Grid, state: _State) -> None:
    """The first cycle gives the first indices, and the seasonal settings start again from its mean."""
    period = len(state.visits)
    average = _mean_of_cycle(series, period - 1, period)
    if np.isnan(average):
        return
    for season in range(len(state.levels)):
        for place in range(period):
            if not np.isnan(series[place]):
                state.indices[season, place] = series[place] - average
                state.visits[place] = 1
        for pair in range(state.levels.shape[1]):
            state.levels[season, pair] += grid.strengths[season] * (average - state.levels[season, pair])
            state.trends[season, pair] *= 1 - grid.strengths[season]
            state.squared_errors[season, pair] = _LEAST_ERROR


@step
def _weigh(errors_remembered: int, state: _State) -> None:
    best_season, best_pair = _best(state)
    least = state.squared_errors[best_season, best_pair]
    for season in range(len(state.levels)):
        for pair in range(state.levels.shape[1]):
            excess = 1 - least / state.squared_errors[season, pair]
            state.weights[season, pair] = decay(_SHARPNESS * errors_remembered * excess)


@step
def _forecast(ahead: int, place: int, grid: _Grid, state: _State) -> float:
    total = total_weight = 0.0
    for first in range(0, state.levels.shape[1], _RATES_PER_TREND):
        damping = grid.dampings[first]
        steps_of_trend = damping * (1 - damping**ahead) / (1 - damping)
        for season in range(len(state.levels)):
            index = grid.strengths[season] * state.indices[season, place]
            for pair in range(first, first + _RATES_PER_TREND):
                forecast = state.levels[season, pair] + steps_of_trend * state.trends[season, pair] + index
                total += state.weights[season, pair] * forecast
                total_weight += state.weights[season, pair]
    return total / total_weight
