"""The readable model in the report. The data is simulated."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import leastwise as lw
from leastwise.report.charts.curves import Reading, curve_with_band
from leastwise.report.readable import calendars
from leastwise.report.terms import TermFigures, write_effect

PLAIN = Reading(dates=frozenset(), multiplies=False)


def shops(n=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.uniform(0, 3, n), "town": random.choice(["<b>Ayr", "Bath", "Cork"], n)})
    table["y"] = random.poisson(np.exp(1 + np.sin(2 * table["size"]) + 0.5 * (table.town == "<b>Ayr")))
    table.loc[::10, "size"] = np.nan
    return table


def section_of(result, folder):
    result.report(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    return page[page.index("The simplest good model") : page.index('<h2 id="weaknesses"')]


@pytest.fixture(scope="module")
def counts():
    return lw.compare(shops(), "y", method="additive", family="poisson", folds=3)


def test_a_model_through_a_log_shows_factors_gaps_and_escaped_levels(counts, tmp_path):
    section = section_of(counts, tmp_path)
    assert re.search(r"&lt;b&gt;Ayr</span>.*×1\.[34]\d", section)
    assert "Where it is missing, in 10% of rows: ×" in section
    assert "<b>" not in section


def test_a_curve_is_drawn_only_where_there_are_rows(counts):
    curve = counts.model.summary.description.curves[0]
    x, effects = curve_with_band(curve, PLAIN, Figure().add_subplot()).lines[-1].get_data()
    assert_allclose(x[[0, -1]], [0, 3], atol=0.05)
    assert_allclose(effects, np.interp(x, curve.axis.knots, curve.values[1:]))


def test_a_hidden_level_is_counted_and_not_named(counts):
    [curve] = (curve for curve in counts.model.summary.description.curves if curve.axis.name == "town")
    drawn = TermFigures(reading=PLAIN, hidden={"town": {"Bath"}}).of(curve)
    assert [mark.label for mark in drawn.marks] == ["<b>Ayr", "Cork"]
    assert drawn.note == "Left out: 1 rarer level."


def test_a_line_is_a_table_of_terms(tmp_path):
    table = shops().dropna().assign(y=lambda table: 5 + 1200 * table["size"] - 2 * (table.town == "Cork"))
    section = section_of(lw.compare(table, "y", method="linear"), tmp_path)
    assert '<td>size</td><td class="number">+1,200</td>' in section


def test_every_effect_of_a_wide_model_is_drawn_or_named(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(400, 20))).add_prefix("x")
    result = lw.compare(
        table.assign(y=table.sum(axis=1) + random.normal(size=400) / 9), "y", method="additive", folds=2
    )
    illustrated = html.unescape(section_of(result, tmp_path).split("As text")[0])
    assert set(re.findall(r"\bx\d+\b", illustrated)) == set(table.columns)


@pytest.mark.parametrize(("factor", "text"), [(1.25, "×1.25"), (1.00123, "×1.001"), (0.5, "×0.500")])
def test_a_factor_can_be_told_from_one(factor, text):
    assert write_effect(np.log(factor), multiplies=True) == text


def test_weekdays_are_drawn_by_their_names():
    days = pd.date_range("2024-01-01", periods=200)
    y = 5.0 * (days.day_of_week == 5) + np.random.default_rng(0).normal(size=200)
    model = lw.compare(pd.DataFrame({"day": days, "y": y}), "y", method="additive", folds=2).model
    reading = PLAIN._replace(calendars=calendars(model.schema))
    ax = curve_with_band(model.summary.description.curves[0], reading, Figure().add_subplot())
    x, effects = ax.lines[-1].get_data()
    assert ax.xaxis.get_major_formatter()(x[effects.argmax()]) == "Sat"
    assert reading.calendars["month(day)"][1].startswith("Jan")


def test_a_saved_model_is_not_compared_with_itself(counts, tmp_path):
    assert "nearly as good" not in section_of(counts, tmp_path)


def test_a_column_that_the_saved_model_dropped_has_no_importance():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(150, 25))).add_prefix("x")
    result = lw.compare(table.assign(y=table.x0 + random.normal(size=150)), "y", method="additive", folds=3)
    assert {result.diagnostics.importance[name] for name in result.model.summary.description.dropped} == {0}


def test_a_row_that_is_forecast_from_several_origins_is_listed_once(tmp_path):
    y = np.random.default_rng(0).normal(size=120) + 30 * (np.arange(120) == 115)
    lw.compare(pd.DataFrame({"t": range(120), "y": y}), "y", time="t", horizon=4, method="ridge").report(
        tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert len(re.findall(r'data-heading="Row"[^>]*>116<', page)) == 1
