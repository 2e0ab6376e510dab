"""Weak spots, on simulated misses and through whole comparisons."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import houses

import leastwise as lw
from leastwise.analysis.slices import Scored
from leastwise.analysis.weakness.spots import LEAST_ROWS, HeldRows, find_weak_spots
from leastwise.model.forecast import Forecast
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column
from leastwise.table.columns.texts import LEAST_COMMON_ROWS

COLUMNS = [
    Column(name="shop", kind=CATEGORY, levels=tuple("abcd")),
    Column(name="day", kind=DATE),
    *(Column(name=name, kind=NUMBER) for name in ("size", "age", "x", "z")),
]
GROUPS = {
    "level": (("shop",), lambda rows: rows.shop == 2),
    "range": (("size",), lambda rows: rows["size"] > 0.8),
    "gap": (("age",), lambda rows: rows.age.isna()),
    "weekend": (("day",), lambda rows: pd.to_datetime(rows.day, unit="D").dt.day_of_week >= 5),
    "two columns": (("shop", "size"), lambda rows: (rows.shop == 1) & (rows["size"] > 0.5)),
}
EVEN = ["normal", "heavy tails", "skewed", "weights", "groups", "few groups", "in proportion", "counts", "rare events"]


def simulated_columns(n, random):
    rows = pd.DataFrame(random.random((n, len(COLUMNS))), columns=[column.name for column in COLUMNS])
    age = rows.age.mask(random.random(n) < 0.15)
    return rows.assign(shop=np.floor(4 * rows.shop), day=19_000 + np.floor(700 * rows.day), age=age)


def held(rows, predicted, misses, widths=1.0, sizes=1.0, **others):
    """With intervals that hold for 90% of all the rows."""
    ones = np.ones(len(rows))
    low, high = np.quantile(misses / widths, [0.05, 0.95])
    forecast = Forecast(prediction=predicted, lower=predicted + low * widths, upper=predicted + high * widths)
    return HeldRows(
        scored=Scored(actual=predicted + misses, forecast=forecast, weights=others.get("weights", ones)),
        columns=[(column, rows[column.name].to_numpy()) for column in COLUMNS],
        row_numbers=1 + np.arange(len(rows)),
        observations=others.get("groups"),
        sizes=sizes * ones,
        natural_sizes=others.get("natural_sizes", ones),
        predicts_mean=True,
        level=0.9,
    )


def even(kind, seed, n=1000):
    random = np.random.default_rng(seed)
    rows = simulated_columns(n, random)
    predicted = np.exp(3 * rows.x.to_numpy())
    noise = random.normal(size=n)
    if kind == "heavy tails":
        noise = random.standard_t(1.5, n)
    if kind == "skewed":
        noise = random.lognormal(0, 1.5, n) - np.exp(1.5**2 / 2)
    if kind == "weights":
        weights = random.lognormal(0, 1, n) * (1 + 3 * rows.z.to_numpy())
        return held(rows, predicted, noise / np.sqrt(weights), weights**-0.5, weights=weights)
    if kind in ("groups", "few groups"):
        count = n // 20 if kind == "groups" else 12
        groups = random.integers(count, size=n)
        rows = rows.assign(z=random.random(count)[groups], shop=1.0 * (groups % 4))
        misses = noise * random.lognormal(0, 0.4, count)[groups] + random.normal(size=count)[groups]
        return held(rows, predicted, misses, groups=groups)
    if kind == "in proportion":
        return held(rows, predicted, noise * predicted, predicted, sizes=predicted)
    if kind in ("counts", "rare events"):
        predicted = predicted / (5 if kind == "counts" else 300)
        spread = np.sqrt(predicted)
        misses = random.poisson(predicted) - predicted
        rows = held(rows, predicted, misses, sizes=spread, natural_sizes=spread)
        forecast = Forecast(prediction=predicted, lower=0 * predicted, upper=predicted + 2 * spread)
        return replace(rows, scored=rows.scored._replace(forecast=forecast))
    return held(rows, predicted, noise)


def planted(fault, group, seed, n=2000):
    """The held-out rows, and which of them are weak."""
    random = np.random.default_rng(seed)
    rows = simulated_columns(n, random)
    is_weak = GROUPS[group][1](rows).to_numpy()
    predicted = 10 * rows.x.to_numpy()
    noise = random.normal(size=n)
    if fault == "large misses":
        sizes = np.where(is_weak, 2.0, 1.0)
        return held(rows, predicted, noise * sizes, sizes, sizes), is_weak
    if fault == "narrow intervals":
        return held(rows, predicted, noise, np.where(is_weak, 0.4, 1.0)), is_weak
    return held(rows, predicted, noise + is_weak * (0.7 if fault == "runs low" else -0.7)), is_weak


def overlap(spot, is_weak):
    found = np.isin(1 + np.arange(len(is_weak)), spot.row_numbers)
    return (found & is_weak).sum() / (found | is_weak).sum()


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("fault", ["runs high", "runs low", "large misses", "narrow intervals"])
def test_a_planted_group_is_found_once(fault, group):
    rows, is_weak = planted(fault, group, seed=0)
    [spot] = find_weak_spots(rows)
    assert spot.faults[0] == fault
    assert set(spot.columns) == set(GROUPS[group][0])
    assert overlap(spot, is_weak) > 0.7


@pytest.mark.parametrize("kind", EVEN)
def test_even_errors_have_no_weak_spot(kind):
    assert sum(bool(find_weak_spots(even(kind, seed))) for seed in range(40)) <= 2


def test_a_handful_of_events_raises_no_alarm():
    assert sum(bool(find_weak_spots(even("rare events", seed, n=150))) for seed in range(40)) <= 2


def test_related_rows_would_raise_alarms_if_they_were_taken_for_unrelated():
    assert find_weak_spots(replace(even("few groups", seed=0), observations=None))


def test_a_weak_set_of_groups_is_found():
    rows = even("groups", seed=0, n=4000)
    is_weak = rows.observations % 4 == 3
    [spot] = find_weak_spots(replace(rows, scored=rows.scored._replace(actual=rows.scored.actual + 3 * is_weak)))
    assert spot.group == "shop is d"


def test_a_fault_along_a_slanting_line_is_named_once():
    rows = even("normal", seed=0, n=8000)
    values = {column.name: values for column, values in rows.columns}
    is_weak = values["size"] + values["z"] > 1.5
    spots = find_weak_spots(replace(rows, scored=rows.scored._replace(actual=rows.scored.actual + 2 * is_weak)))
    assert [set(spot.columns) for spot in spots if "runs low" in spot.faults].count({"size", "z"}) == 1


def test_the_figures_are_those_of_the_rows_named():
    rows, _ = planted("runs low", "range", seed=1)
    weights = np.random.default_rng(0).uniform(1, 3, len(rows.sizes))
    [spot] = find_weak_spots(replace(rows, scored=rows.scored._replace(weights=weights)))
    inside = dict(rows.columns)[COLUMNS[2]] > float(spot.group.removeprefix("size is over "))
    misses = rows.scored.forecast.prediction - rows.scored.actual
    assert spot.row_numbers.tolist() == rows.row_numbers[inside].tolist()
    assert spot.inside.bias == pytest.approx(np.average(misses, weights=weights * inside))
    assert spot.outside.mae == pytest.approx(np.average(np.abs(misses), weights=weights * ~inside))


def test_a_level_that_is_hidden_as_rare_is_too_small_to_be_a_spot():
    assert LEAST_ROWS > LEAST_COMMON_ROWS


def shops(seed, n=1500):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"x": random.normal(size=n), "size": random.random(n), "noise": random.normal(size=n)})
    return table.assign(shop=random.choice(["<b>", "Brill", "Colne"], n))


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_comparison_finds_what_a_line_cannot_learn(metric):
    table = shops(0)
    is_weak = (table.shop == "Brill") & (table["size"] > 0.8)
    table["y"] = 3 * table.x + 3 * is_weak + table.pop("noise")
    spot = lw.compare(table, "y", method="linear", metric=metric).weak_spots[0]
    assert spot.faults[0] == "runs low"
    assert overlap(spot, is_weak.to_numpy()) > 0.7


def test_the_report_names_a_noisy_level_as_text(tmp_path):
    table = shops(1)
    table["y"] = 3 * table.x + table.pop("noise") * np.where(table.shop == "<b>", 3, 1)
    lw.compare(table, "y", method="ridge").report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert html.escape("Take care where shop is <b>.") in page
    assert "<b>" not in page


def test_noise_in_proportion_to_the_price_is_no_weak_spot():
    table = houses(1500)
    table["price"] = table.area * 2000 * np.random.default_rng(0).normal(1, 0.1, len(table))
    assert lw.compare(table, "price", method="linear").weak_spots == []


def test_the_rounding_of_an_exact_fit_is_no_weak_spot():
    table = shops(2).assign(y=lambda rows: 3 * rows.x + rows["size"])
    assert lw.compare(table, "y", method="linear").weak_spots == []
