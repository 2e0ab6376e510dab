"""Clocks, windows and smoothing, against pandas, plain loops and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.tsa.holtwinters import ExponentialSmoothing

import leastwise as lw
from leastwise.features.history.clock import Clock
from leastwise.features.history.columns import PastColumns
from leastwise.features.history.panel import Panel
from leastwise.features.history.pool import Pool
from leastwise.features.history.seasons import past_columns_for
from leastwise.methods.smoothing import Queries, smooth
from leastwise.table.columns.schema import Column

DATE, NUMBER = Column("when", "date"), Column("when", "number")


def days(dates):
    return ((dates - pd.Timestamp(0)) / pd.Timedelta("1D")).to_numpy()


@pytest.mark.parametrize(
    ("frequency", "name", "seasons"),
    [
        ("15min", "15 minutes", (96, 672)),
        ("h", "1 hour", (24, 168)),
        ("D", "1 day", (7, 364)),
        ("B", "1 working day", (5, 260)),
        ("W-FRI", "1 week", (52,)),
        ("4W", "4 weeks", (13,)),
        ("MS", "1 month", (12,)),
        ("ME", "1 month", (12,)),
        ("QE", "1 quarter", (4,)),
        ("YS", "1 year", ()),
    ],
)
@pytest.mark.parametrize("share_present", [1, 0.6])
def test_a_clock_counts_and_continues_as_pandas_does(frequency, name, seasons, share_present):
    times = days(pd.date_range("1999-11-30", periods=130, freq=frequency))
    steps = np.union1d([0, 119], np.flatnonzero(np.random.default_rng(0).random(120) < share_present))
    clock = Clock.of(times[steps], DATE)
    assert (clock.step_name, clock.calendar_seasons) == (name, seasons)
    assert_array_equal(clock.steps(times), np.arange(130))
    assert_allclose(clock.times(np.arange(120, 130), times[119]), times[120:], rtol=0, atol=1e-7)


def test_summer_time_does_not_break_a_daily_clock():
    times = days(pd.date_range("2023-01-01", periods=400, tz="America/New_York").tz_convert(None))
    assert_array_equal(Clock.of(times, DATE).steps(times), np.arange(400))


def test_years_with_decimals_are_a_clock():
    times = np.round(1990 + np.arange(600) / 12, 3)
    assert_array_equal(Clock.of(times, NUMBER).steps(times), np.arange(600))


def test_uneven_times_are_refused():
    with pytest.raises(lw.InputError, match="not evenly spaced"):
        Clock.of(np.random.default_rng(0).exponential(size=200).cumsum(), NUMBER)


@pytest.mark.parametrize(
    ("frequency", "written", "name"),
    [
        ("MS", lambda day: day.strftime("%Y%m"), "1 month"),
        ("MS", lambda day: day.strftime("%Y.%m"), "1 month"),
        ("QS", lambda day: f"{day.year}{day.quarter}", "1 quarter"),
        ("QS", lambda day: f"{day.year}0{day.quarter}", "1 quarter"),
        ("QS", lambda day: f"{day.year}.{day.quarter}", "1 quarter"),
        ("QS", lambda day: day.strftime("%Y%m"), "1 quarter"),
        ("2QS", lambda day: f"{day.year}{(day.quarter + 1) // 2}", "2 quarters"),
        ("W-MON", lambda day: day.strftime("%G%V"), "1 week"),
    ],
)
def test_a_year_and_a_period_in_one_number_count_and_continue(frequency, written, name):
    times = np.array([float(written(day)) for day in pd.date_range("2003-04-01", periods=300, freq=frequency)])
    clock = Clock.of(times[:100], NUMBER)
    assert clock.step_name == name
    assert_array_equal(clock.steps(times), np.arange(300))
    assert_array_equal(clock.times(np.arange(100, 300), times[99]), times[100:])


def test_the_months_of_a_single_year_continue_into_the_next():
    assert Clock.of(np.arange(202401.0, 202413), NUMBER).times(np.array([12]), 202412.0) == [202501]


def test_a_thirteenth_month_is_refused():
    with pytest.raises(lw.InputError, match="such as 202001"):
        Clock.of(np.add.outer([202000.0, 202100.0], np.arange(1, 14)).ravel(), NUMBER)


@pytest.mark.parametrize(
    ("first", "step"), [(202001, 1), (20141, 1), (1990, 0.25), (1990.5, 1), (1990, 0.1), (1990, 1)]
)
def test_other_numbers_are_not_taken_for_periods(first, step):
    clock = Clock.of(first + step * np.arange(112.0), NUMBER)
    assert (clock.unit, clock.length) == ("numbers", pytest.approx(step))


@pytest.mark.parametrize("decimals", [2, 3, 11])
@pytest.mark.parametrize(("first", "step"), [(1949, 1 / 12), (1949 + 1 / 12, 1 / 12), (0.05, 0.1), (0, 0.3)])
def test_numbers_continue_as_they_were_written(first, step, decimals):
    times = np.round(first + step * np.arange(160), decimals)
    assert_array_equal(Clock.of(times[:132], NUMBER).times(np.arange(132, 160), times[131]), times[132:])


def ragged_panel(random):
    steps = [np.union1d([first], first + np.flatnonzero(random.random(60) < 0.85)) for first in (0, 7, 30)]
    series = np.repeat(np.arange(3), list(map(len, steps)))
    return series, np.concatenate(steps), random.lognormal(series, 0.3)


PAST = PastColumns(seasons=(4, 12), period=12, least_unit=1e-3, log_offset=0.1)


@given(st.integers(0, 10**6), st.integers(31, 80), st.integers(1, 30))
def test_columns_equal_plain_lookups(seed, origin, ahead):
    series, steps, y = ragged_panel(np.random.default_rng(seed))
    panel = Panel.of(series, steps, y)
    columns = PAST(panel, panel.origins(np.array([1]), np.array([origin]), np.array([origin + ahead])))
    found = {
        name: values[0] * columns["recent spread"][0] + columns["recent level"][0] for name, values in columns.items()
    }

    known = pd.Series(y, steps)[(series == 1) & (steps <= origin)]
    last = known.index[-1]
    assert columns["steps ahead"] == origin + ahead - last
    assert columns["recent level"] == pytest.approx(known.loc[last - 11 :].mean())
    assert found["last value"] == pytest.approx(known[last])
    assert found["mean of the last 4"] == pytest.approx(known.loc[last - 3 :].mean())
    same_point = max(step for step in range(origin + ahead, -12, -12) if step <= last)
    assert found["last season"] == pytest.approx(known.get(same_point, known[last]))


@given(st.integers(0, 10**6), st.integers(30, 80))
def test_no_column_sees_past_its_origin(seed, origin):
    series, steps, y = ragged_panel(np.random.default_rng(seed))
    wanted = np.repeat(np.arange(3), 20), np.full(60, origin), origin + np.tile(np.arange(1, 21), 3)
    whole = Panel.of(series, steps, np.where(steps > origin, 1e6 * y, y))
    until_then = Panel.of(*(column[steps <= origin] for column in (series, steps, y)))
    for name, values in PAST(whole, whole.origins(*wanted)).items():
        assert_array_equal(values, PAST(until_then, until_then.origins(*wanted))[name], err_msg=name)


@given(st.integers(0, 10**6))
def test_the_movement_of_all_series_is_their_mean_change(seed):
    series, steps, y = ragged_panel(np.random.default_rng(seed))
    wide = pd.DataFrame({"series": series, "step": steps, "y": y}).pivot(index="step", columns="series", values="y")
    changes = wide.ffill().diff().fillna(0).sum(axis=1) / wide.ffill().count(axis=1)
    assert_allclose(Pool.of(Panel.of(series, steps, y)).movement.values[wide.index], y[0] + changes.cumsum())


def smoothed(y, period, horizon):
    queries = Queries(np.zeros(horizon, int), np.full(horizon, len(y) - 1), np.arange(1, horizon + 1))
    return smooth(y, period, queries).forecasts


def test_smoothing_continues_a_line_with_a_season():
    truth = 50 + 0.5 * np.arange(132) + np.resize([5, -3, 0, 8, -6, 1, 2, -7, 0, 4, -4, 0], 132)
    assert_allclose(smoothed(truth[:120], 12, 12), truth[120:], atol=1)  # the damped trends keep a little weight


def test_smoothing_is_about_as_good_as_statsmodels():
    ours, theirs = [], []
    for seed in range(25):
        random = np.random.default_rng(seed)
        level = np.cumsum(random.normal(0.1, 0.5, 132))
        y = level + np.resize(random.normal(0, 3, 12), 132) + random.normal(size=132)
        peer = ExponentialSmoothing(y[:120], trend="add", damped_trend=True, seasonal="add", seasonal_periods=12)
        theirs.append(peer.fit().forecast(12) - y[120:])
        ours.append(smoothed(y[:120], 12, 12) - y[120:])
    assert np.std(ours) < 1.05 * np.std(theirs)


@pytest.mark.parametrize("season", [None, 4, 7, 12, 24])
def test_the_season_of_numbered_steps_is_found(season):
    random = np.random.default_rng(1)
    y = random.normal(size=400).cumsum() + (np.resize(random.normal(0, 3, season), 400) if season else 0)
    past = past_columns_for(Panel.of(np.zeros(400, int), np.arange(400), y), Clock("numbers", 0.0, 1.0))
    assert past.seasons == ((season,) if season else ())
