"""The report and the verdict say only what their own figures bear out."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import curved, frame, straight

import leastwise as lw
from leastwise.report.advice import leading_columns, next_steps
from leastwise.report.wording import against_baseline
from leastwise.runtime.sampling import sample_rows


def headings(result):
    return [step.heading for step in next_steps(result.model, result.diagnostics)]


def page_of(result, folder):
    result.report(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_a_sample_of_hourly_rows_has_every_hour():
    counts = np.bincount(sample_rows(24 * 1000, 1000) % 24)
    assert counts.sum() == 1000
    assert counts.min() > 20


def test_effects_on_hourly_rows_average_over_the_day():
    random, hour = np.random.default_rng(0), np.arange(24 * 120 * 6) % 24
    warmth = random.normal(size=len(hour))
    table = pd.DataFrame({"hour": hour, "warmth": warmth, "y": 10 * hour + 20 * warmth})
    effects = {one.column.name: one for one in lw.compare(table, "y", method="linear").diagnostics.effects}
    assert effects["warmth"].mean.mean() == pytest.approx(115, abs=15)


def test_effects_under_time_are_of_the_saved_model():
    random, day = np.random.default_rng(0), np.arange(900)
    price = random.uniform(-1, 1, 900)
    table = pd.DataFrame({"day": day, "price": price, "y": day / 3 - 40 * price + random.normal(size=900)})
    result = lw.compare(table, "y", time="day", method="tree")
    [effect] = [one for one in result.diagnostics.effects if one.column.name == "price"]
    expected = [result.model.predict(table.assign(price=value)).mean() for value in effect.grid]
    assert effect.mean == pytest.approx(expected, abs=15)


def test_a_report_where_the_seasonal_baseline_wins(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=140), "luck": random.normal(size=140)})
    table["y"] = np.tile([9, 2, 7, 1, 8, 3, 5], 20) + 0.1 * random.normal(size=140)
    result = lw.compare(table, "y", time="day", method=["seasonal-baseline", "knn"])
    assert "The model is seasonal-baseline" in page_of(result, tmp_path)


def test_more_rows_are_advised_where_they_help():
    X = np.random.default_rng(0).uniform(size=(500, 4))
    table = frame(X, np.sin(9 * X[:, 0]) * np.cos(7 * X[:, 1]) + X[:, 2])
    assert "More rows would help." in headings(lw.compare(table, "y", method="knn"))


def test_more_rows_are_seldom_advised_where_they_cannot_help():
    results = [lw.compare(frame(*straight(300, 2, seed, noise=1)), "y", method="linear") for seed in range(20)]
    assert sum("More rows would help." in headings(result) for result in results) == 0


def test_the_learning_curve_reaches_most_rows_under_time():
    table = frame(*curved(600)).assign(t=np.arange(600) * 2)
    assert lw.compare(table, "y", time="t", method="knn").diagnostics.learning.curve.values[-1] > 450


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_the_learning_curve_is_in_the_metric_that_was_asked_for(metric):
    X, y = straight(600, 2, noise=0)
    result = lw.compare(frame(X, y + np.random.default_rng(1).laplace(size=600)), "y", method="linear", metric=metric)
    assert result.diagnostics.learning.curve.validation_error[-1] == pytest.approx(result.estimate[metric], rel=0.01)


def test_a_good_fit_to_a_long_tail_is_said_to_beat_guessing():
    random = np.random.default_rng(0)
    size = random.lognormal(0, 1.6, 120)
    result = lw.compare(frame(size[:, None], size * random.lognormal(0, 0.1, 120)), "y", effort="quick")
    assert result.model.summary.beats_baseline


def test_a_large_lead_on_few_groups_is_not_called_no_link(tmp_path):
    X, y = straight(90, 2)
    table = frame(X, y + np.repeat([0, 0.7], 45)).assign(site=np.arange(90) // 45)
    result = lw.compare(table, "y", group="site", effort="quick")
    assert result.estimate.r2 > 0.5
    assert not result.model.summary.beats_baseline
    assert headings(result) == ["Confirm it on more rows."]
    assert "too few rows or groups to be sure" in repr(result)
    assert "Not reliably" not in page_of(result, tmp_path)


def test_a_wild_target_is_not_called_no_link():
    X, y = straight(200, 2)
    result = lw.compare(frame(X, [*y[:-1], 1e6]), "y", effort="quick")
    assert headings(result) == ["Check row 200."]
    assert set(leading_columns(result.model, result.diagnostics)) == {"x0", "x1"}
    assert re.search(r"Apart from row 200.*RMSE 0\.[45]", repr(result))


@pytest.mark.parametrize(("others", "noise"), [(0, 0), (0, 0.05), (4, 0.05)])
def test_one_column_that_fits_well_is_no_giveaway(others, noise):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 1 + others))
    result = lw.compare(frame(X, X[:, 0] + noise * random.normal(size=200)), "y", method="linear")
    assert result.model.summary.giveaways == ()
    assert not [heading for heading in headings(result) if heading.startswith("Check")]


def test_a_blurred_copy_of_the_target_beside_its_causes_is_a_giveaway():
    X, y = straight(200, 3)
    table = frame(X, y).assign(revised=y + 0.05 * np.random.default_rng(1).normal(size=200))
    assert lw.compare(table, "y", method="linear").model.summary.giveaways == ("revised",)


def test_every_level_is_written_out(tmp_path):
    random = np.random.default_rng(0)
    shop = np.arange(4000) % 1000
    table = pd.DataFrame({"shop": [f"s{k}" for k in shop], "y": random.normal(size=1000)[shop] + np.arange(4000) / 1e4})
    result = lw.compare(table, "y", method="linear")
    text = "\n".join(result.model.summary.description.lines)
    intercept, slope = map(float, re.match(r"y = (\S+) \+ (\S+) \* effect\(shop\)", text).groups())
    effects = {level: float(effect) for level, effect in re.findall(r"(s\d+): ([-+.e\d]+)", text)}
    assert intercept + slope * table.shop.map(effects).to_numpy() == pytest.approx(
        result.model.predict(table), abs=result.model.summary.description.rounding
    )
    assert "That is only the start" in page_of(result, tmp_path)


@pytest.mark.parametrize(("simplest", "subject"), [("ridge", "A simpler model"), ("knn", "A single method")])
def test_only_a_readable_method_is_called_simpler(simplest, subject):
    table = pd.DataFrame({"x": np.arange(60.0), "y": np.arange(60.0) ** 2})
    result = lw.compare(table, "y", method=["ridge", "knn"], folds=3)
    summary = replace(result.model.summary, simplest=simplest, weights={"ridge": 0.5, "knn": 0.5})
    steps = next_steps(replace(result.model, summary=summary), result.diagnostics)
    assert any(step.heading.startswith(subject) for step in steps)


@pytest.mark.parametrize(("multiple", "is_said"), [(1.05, False), (1.27, True)])
def test_a_model_well_behind_the_baseline_is_said_to_be(compared, multiple, is_said):
    summary = compared.model.summary
    behind = replace(summary.estimate, rmse=multiple * summary.baseline.rmse)
    model = replace(compared.model, summary=replace(summary, estimate=behind, beats_baseline=False))
    said = "27% more error. To save the simpler one, use --method baseline."
    assert against_baseline(model).endswith(said if is_said else "guessing the average.")
