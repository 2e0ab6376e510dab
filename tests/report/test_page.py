import re

import numpy as np
import pandas as pd
import pytest
from simulated import frame, houses, straight

import leastwise as lw


def page_of(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_first_screen_and_its_figures(compared, tmp_path):
    page = page_of(compared, tmp_path)
    assert f"Off by {compared.estimate.mae:,.0f}" in page and "less error" in page and len(page) < 2e6
    importance = compared.diagnostics.importance
    assert set(list(importance)[:2]) == {"area", "town"} and abs(importance["luck"]) < 0.02 * importance["area"]


def test_advice_follows_from_the_table(tmp_path):
    X, y = straight(2000, 3)
    page = page_of(lw.compare(frame(X, y), "y", effort="quick"), tmp_path)
    assert "A simpler model is nearly as good" in page and "Better columns would help more" in page
    page = page_of(
        lw.compare(frame(X, y).assign(copy=2 * y, twin=X[:, 0] + X[:, 1] / 50)[:200], "y", effort="quick"), tmp_path
    )
    assert "Check &#39;copy&#39;" in page and "say nearly the same" in page
    page = page_of(lw.compare(frame(straight(30, 60)[0], np.sin(np.arange(30))), "y", effort="quick"), tmp_path)
    assert "wider than it is long" in page and "Not reliably" in page


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "table",
    [houses(5), houses(40).assign(price=1.0), houses(60)[["town", "price"]]],
    ids=["tiny", "constant", "no numbers"],
)
def test_awkward_tables_get_a_report(tmp_path, table):
    assert "Leaderboard" in page_of(lw.compare(table, "price", effort="quick"), tmp_path)


def first_screen(page):
    return page[page.index('<section class="cards">') : page.index("</section>")]


def test_the_first_screen_has_no_second_error(compared, tmp_path):
    screen = first_screen(page_of(compared, tmp_path))
    assert f"{compared.estimate.rmse:,.0f}" not in screen
    assert f"The average of price is {houses(600).price.mean():,.0f}" in screen


def test_the_typical_size_is_weighted_as_the_error_is(tmp_path):
    table = houses(200).assign(w=lambda rows: rows.area**2)
    screen = first_screen(page_of(lw.compare(table, "price", weight="w", method="linear"), tmp_path))
    assert f"The average of price is {np.average(table.price, weights=table.w):,.0f}" in screen


def test_counts_are_not_set_against_a_bell_curve(tmp_path):
    x = np.random.default_rng(0).normal(size=300)
    table = {"x": x, "y": np.random.default_rng(1).poisson(np.exp(x - 1.5))}
    page = page_of(lw.compare(table, "y", family="poisson", method="linear"), tmp_path)
    assert "bell curve" not in page
    assert "of rows have none" in first_screen(page)


def test_every_column_of_a_wide_table_is_listed_or_counted(tmp_path):
    table = frame(*straight(20, 2500)).rename(columns=lambda name: name.replace("x", "<x>" * 20))
    page = page_of(lw.compare(table, "y", method="knn"), tmp_path)
    left_out = re.search(r"keep this page small: ([\d,]+) more columns", page)[1]
    assert page.count('<td class="name">number</td>') + int(left_out.replace(",", "")) == 2500
    assert "Not measured: the 2,350 columns" in page
    assert len(page.encode()) < 2e6


def test_levels_that_are_not_drawn_are_counted(tmp_path):
    shop = np.arange(700) % 70
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "y": shop + np.sin(np.arange(700))})
    assert "Left out: the 10 least common levels" in page_of(lw.compare(table, "y", method="linear"), tmp_path)


def test_years_of_days_give_a_trend_and_each_cycle():
    days = pd.date_range("2018-01-01", periods=1500)
    y = np.arange(1500) / 50 + 20 * (days.day_of_week == 5) + 30 * (days.month == 12) + np.sin(np.arange(1500) ** 2)
    trend, month, weekday = lw.compare(pd.DataFrame({"day": days, "y": y}), "y", method="linear").diagnostics.effects
    assert np.diff(trend.mean) == pytest.approx(np.diff(trend.grid) / 50, abs=1)
    assert month.labels[month.mean.argmax()] == "Dec"
    assert weekday.labels[weekday.mean.argmax()] == "Saturday"
