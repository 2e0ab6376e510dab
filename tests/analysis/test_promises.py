"""`evaluate` against the promise, on simulated tables whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import houses

import leastwise as lw
from leastwise.analysis import assessment
from leastwise.evaluation.means import Mean, MeanTally


def line(n, seed, noise=1.0, kind="normal"):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    weights = random.lognormal(size=n)
    if kind == "counts":
        return pd.DataFrame({"x": x, "y": random.poisson(np.exp(0.5 * x))})
    errors = {"normal": random.normal(size=n), "log-normal": random.lognormal(size=n)}.get(kind)
    if errors is None:
        return pd.DataFrame({"x": x, "w": weights, "y": 2 * x + noise * random.normal(size=n) / np.sqrt(weights)})
    return pd.DataFrame({"x": x, "y": 2 * x + noise * errors})


def people(n_people, visits, seed, first=0):
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(n_people), visits)
    x = random.normal(size=len(who))
    y = x + 2 * random.normal(size=n_people)[who] + 0.5 * random.normal(size=len(who))
    return pd.DataFrame({"person_id": [f"p{first + one}" for one in who], "x": x, "y": y})


def fit(table, **options):
    return lw.compare(table, "y", method="linear", effort="quick", **options).model


@pytest.fixture(scope="module")
def model():
    return fit(line(500, 0))


def test_a_mean_of_groups_has_the_clustered_standard_error():
    table = people(40, 5, 0)
    mean = Mean.of(table.y.to_numpy(), np.ones(200), table.person_id.to_numpy())
    by_hand = table.groupby("person_id").y.mean().sem()
    assert np.sqrt(mean.variance * mean.concentration(mean.correlation)) == pytest.approx(by_hand)


def test_batches_add_up_to_the_whole():
    values, weights = np.random.default_rng(0).lognormal(size=(2, 90))
    groups = np.arange(90) % 7
    tally = MeanTally(7)
    for rows in np.split(np.arange(90), [1, 1, 40]):
        tally.add(values[rows], weights[rows], groups[rows])
    assert vars(tally.mean()) == pytest.approx(vars(Mean.of(values, weights, groups)))


@pytest.mark.parametrize(
    ("kind", "training_rows", "new_rows", "options"),
    [
        ("normal", 200, 30, {}),
        ("log-normal", 200, 30, {}),
        ("log-normal", 30, 1000, {}),
        ("weighted", 200, 200, {"weight": "w"}),
        ("counts", 200, 200, {"family": "poisson"}),
    ],
)
def test_fresh_rows_are_seldom_called_worse(kind, training_rows, new_rows, options):
    models = [fit(line(training_rows, seed, kind=kind), **options) for seed in range(15)]
    found = [lw.evaluate(one, line(new_rows, 100 + k, kind=kind)) for k, one in enumerate(models * 4)]
    assert np.mean([one.error_against_promise.verdict == "worse" for one in found]) <= 0.07
    assert np.mean([one.coverage_against_promise.verdict == "worse" for one in found]) <= 0.07


@pytest.mark.parametrize(("noise", "verdict"), [(1.5, "worse"), (0.6, "better")])
def test_a_change_of_noise_is_found(model, noise, verdict):
    found = [lw.evaluate(model, line(300, seed, noise)) for seed in range(1, 11)]
    assert {one.error_against_promise.verdict for one in found} == {verdict}
    assert {one.coverage_against_promise.verdict for one in found} == {verdict}


@pytest.mark.parametrize("options", [{}, {"metric": "mae"}, {"family": "poisson"}])
def test_the_figures_are_in_the_family_s_metric(options):
    model = lw.compare(line(200, 0, kind="counts"), "y", method="boosting", effort="quick", **options).model
    found = lw.evaluate(model, line(100, 1, kind="counts"))
    error = found.error_against_promise
    assert error.measure == model.leaderboard.metric
    assert error.promised == pytest.approx(model.summary.estimate[error.measure])
    assert error.found == pytest.approx(getattr(found, error.measure))


def test_a_few_large_groups_count_as_few():
    model = fit(people(60, 5, 0), group="person_id")
    verdicts = [lw.evaluate(model, people(3, 200, seed)).error_against_promise.verdict for seed in range(1, 41)]
    assert verdicts.count("within chance") >= 36


def test_new_ids_are_owed_their_own_promise():
    model = fit(people(60, 8, 0))
    error = lw.evaluate(model, people(60, 8, 1, first=1000)).error_against_promise
    assert error.promised == pytest.approx(model.summary.new_id_estimates["person_id"].rmse)
    assert "new values of 'person_id'" in error.sentence


def test_later_dates_are_owed_their_own_promise():
    table = line(500, 0).assign(sold=pd.date_range("2020-01-01", periods=500))
    model = fit(table[:400])
    assert lw.evaluate(model, table[400:]).error_against_promise.promised == pytest.approx(
        model.summary.later_estimate.rmse
    )


def test_a_forecast_is_owed_the_promise_of_its_steps_ahead():
    walks = np.random.default_rng(0).normal(size=(20, 92)).cumsum(axis=1)
    table = pd.DataFrame({"shop": np.repeat(np.arange(20), 92), "t": np.tile(np.arange(92), 20), "y": walks.ravel()})
    model = lw.compare(table[table.t < 80], "y", time="t", series="shop", horizon=8, method="last-value").model
    near, far, beyond = (lw.evaluate(model, table[table.t == t]).error_against_promise for t in (80, 87, 91))
    assert near.promised == pytest.approx(1, rel=0.25)
    assert far.promised == pytest.approx(np.sqrt(6.5), rel=0.25)
    assert "forecasts 5 to 8 steps ahead" in far.sentence
    assert beyond.verdict == "unknown"


def test_rounding_is_no_evidence():
    model = fit(line(100, 0, noise=0))
    found = lw.evaluate(model, line(500, 1, noise=0) * 50)
    assert found.error_against_promise.verdict == "within chance"


def test_an_unweighted_error_is_not_held_to_a_weighted_promise():
    model = fit(line(200, 0, kind="weighted"), weight="w")
    unweighted = line(500, 1, kind="weighted").drop(columns="w")
    assert lw.evaluate(model, unweighted).error_against_promise.verdict == "unknown"


def test_an_old_file_says_that_it_cannot_judge(model):
    error = lw.evaluate(replace(model, promises=None), line(300, 1, noise=3)).error_against_promise
    assert error.verdict == "unknown"
    assert error.promised == model.summary.estimate.rmse


def test_rows_that_stream_past_count_too(model, tmp_path, monkeypatch):
    rows = line(300, 1, noise=1.5)
    for part in range(3):
        rows[100 * part : 100 * part + 100].to_parquet(tmp_path / f"{part}.parquet")
    monkeypatch.setattr(assessment, "_HELD_ROWS", 10)
    assert str(lw.evaluate(model, tmp_path).error_against_promise.sentence) in str(lw.evaluate(model, rows))


def test_the_command_line_gives_the_verdict(compared, run):
    lw.save(compared.model, "m.lwm")
    rows = houses(300, 1)
    rows.assign(price=1.3 * rows.price).to_csv("dear.csv", index=False)
    assert "worse, by more than chance" in run("evaluate", "m.lwm", "dear.csv")[1]
    assert json.loads(run("evaluate", "m.lwm", "dear.csv", "--json")[1])["error_against_promise"]["verdict"] == "worse"
