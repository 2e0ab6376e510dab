"""Dates and times as people write them."""

from datetime import datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from reading import assert_same_moments, beside_trees, column, learn, notes, values

from leastwise import InputError

DAYS = [datetime(2018, 1, 25) + timedelta(days=47 * k) for k in range(20)]
MOMENTS = [day + timedelta(minutes=71 * k) for k, day in enumerate(DAYS)]


def written(moments, form, **options):
    return learn(beside_trees([moment.strftime(form) for moment in moments]), **options)


@pytest.mark.parametrize(
    "form", ["%d-%b-%y", "%d%b%Y", "%A, %d %B %Y", "%b %d, %y", "%Y %b %d", "%Y年%m月%d日", "%d.%m.%y", "%Y%m%d"]
)
def test_days(form):
    assert_same_moments(values(written(DAYS, form)), DAYS)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d-%H:%M:%S",
        "%Y-%m-%d_%H:%M",
        "%Y-%m-%dT%H:%M:%S+05:30",
        "%H:%M %d/%m/%Y",
        "%B %d, %Y at %I:%M %p",
        "%a %b %d %H:%M:%S UTC %Y",
    ],
)
def test_times_stay_on_the_clock_where_they_were_written(form):
    assert_same_moments(values(written(MOMENTS, form)), MOMENTS)


@pytest.mark.parametrize("arrow_knows_zones", [True, False])
def test_stored_times_stay_on_their_own_clock(monkeypatch, arrow_knows_zones):
    def fail(_):
        raise pa.ArrowInvalid("Cannot locate or parse timezone")

    if not arrow_knows_zones:
        monkeypatch.setattr("pyarrow.compute.local_timestamp", fail)
    assert_same_moments(values(learn(beside_trees(pa.array(pd.DatetimeIndex(MOMENTS, tz="Asia/Tokyo"))))), MOMENTS)


def test_an_unknown_time_zone_is_named():
    with pytest.raises(InputError, match="Mars/Olympus"):
        learn(beside_trees(pa.array(range(20), pa.timestamp("s", "Mars/Olympus"))))


@pytest.mark.parametrize("form", ["%Y-%m", "%m/%Y", "%b-%y", "%B %Y"])
def test_a_month_is_its_first_day(form):
    assert_same_moments(values(written(DAYS, form)), [day.replace(day=1) for day in DAYS])


@pytest.mark.parametrize(
    "spellings",
    [
        {"Q3 2017": "2017-07-01", "2018Q4": "2018-10-01"},
        {"2017-05-01/2017-05-07": "2017-05-01", "2017-05-08/2017-05-14": "2017-05-08"},
        {"3rd of May 2017": "2017-05-03", "Sept. 21st, 2017": "2017-09-21"},
    ],
    ids=["quarters", "weeks", "ordinals"],
)
def test_other_spellings(spellings):
    assert_same_moments(values(learn(beside_trees(list(spellings) * 4))), list(spellings.values()) * 4)


@pytest.mark.parametrize("form", ["%d-%b-%y", "%d/%m/%y", "%m/%d/%y"])
def test_two_digit_years_have_one_century_in_every_spelling(form):
    planted = [datetime(year, 3, 28) for year in (1945, 1960, 1968, 1999, 2000, 2024)]
    assert_same_moments(values(written(planted, form)), planted)


def test_consecutive_days_show_that_the_year_is_first():
    run = [datetime(2021, 2, 1) + timedelta(days=k) for k in range(90)]
    found = written(run, "%y/%m/%d")
    assert_same_moments(values(found), run)
    assert "year first; if that is wrong, use --dates" in notes(found)


def test_a_few_days_that_may_have_the_year_first_are_asked_about():
    with pytest.raises(InputError, match="--dates year-first"):
        written(DAYS, "%y/%m/%d")


@pytest.mark.parametrize(
    ("form", "order"), [("%y/%m/%d", "year-first"), ("%d/%m/%y", "day-first"), ("%m/%d/%y", "month-first")]
)
def test_a_declared_order_needs_no_note(form, order):
    early = [datetime(2003 + k, 1 + k, 9 - k) for k in range(8)]
    found = written(early, form, dates=order)
    assert_same_moments(values(found), early)
    assert found.notes == []


def test_a_declared_order_that_the_dates_contradict():
    with pytest.raises(InputError, match="day-first dates, but --dates says month-first"):
        written(DAYS, "%d/%m/%Y", dates="month-first")


@pytest.mark.parametrize("month_first", [1, 4])
def test_dates_in_both_orders(month_first):
    with pytest.raises(InputError, match="both day-first and month-first"):
        learn(beside_trees(["25/03/2019", "14/07/2019"] * 2 + ["03/26/2019"] * month_first))


def test_dates_without_a_year_keep_their_time_and_gain_no_year():
    found = written(MOMENTS, "%H:%M %d %b")
    shown = [column(found).write(value) for value in values(found)]
    assert shown[1:] == [f"{moment:%m-%d %H:%M:%S}" for moment in MOMENTS[1:]]
    assert "without a year" in notes(found)


@pytest.mark.parametrize("stray", ["soon", "2019-02-30", "May", "1 May 2 2019"])
def test_a_cell_that_is_no_date_is_missing_with_a_note(stray):
    found = learn(beside_trees([*(f"{day:%Y-%m-%d}" for day in DAYS), stray]))
    assert_same_moments(values(found), [*DAYS, None])
    assert f"{stray!r} in row 21" in notes(found)


def test_mostly_words_below_a_few_dates_are_a_category():
    cells = [f"{day:%Y-%m-%d}" for day in DAYS[:3]] + ["never"] * 17
    assert values(learn(beside_trees(cells))) == cells


def test_month_names_alone_are_a_category():
    assert values(learn(beside_trees(["May", "June"] * 4))) == ["May", "June"] * 4
