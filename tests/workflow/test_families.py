"""Counts, costs and shares, from a simulated table to its evaluation."""

import numpy as np
import pandas as pd
import pytest
from by_hand import assert_written_out
from numpy.testing import assert_allclose
from sklearn import metrics

import leastwise as lw
from leastwise.report.advice import next_steps
from leastwise.report.wording import model_text
from leastwise.workflow import loading

JOBS = {
    "poisson": ("claims", {"exposure": "years"}),
    "tweedie": ("cost", {"exposure": "years"}),
    "gamma": ("size", {"family": "gamma"}),
    "binomial": ("share", {"family": "binomial", "weight": "trials"}),
}


def policies(n, seed=0):
    random = np.random.default_rng(seed)
    age, region = random.uniform(-1, 1, n), random.choice(list("abc"), n)
    risk = np.exp(age + 0.5 * (region == "a"))
    years = np.exp(random.uniform(-2, 3, n))
    claims = random.poisson(0.3 * risk * years)
    trials = random.integers(1, 20, n)
    outcomes = {
        "claims": claims,
        "cost": random.gamma(2 * claims, 100),
        "size": random.gamma(3, risk),
        "share": random.binomial(trials, risk / (2 + risk)) / trials,
    }
    return pd.DataFrame({"age": age, "region": region, "years": years, "trials": trials, **outcomes})


def table_for(family, n=600, seed=0):
    target, options = JOBS[family]
    named = [options[role] for role in ("exposure", "weight") if role in options]
    return policies(n, seed)[["age", "region", target, *named]]


def fit(family, table=None, /, **more):
    target, options = JOBS[family]
    return lw.compare(table_for(family) if table is None else table, target, **{"effort": "quick", **options, **more})


@pytest.fixture(scope="module", params=JOBS)
def fitted(request):
    return request.param, fit(request.param)


def test_methods_are_ranked_by_the_familys_deviance(fitted):
    family, result = fitted
    assert result.model.blend.family.name == family
    deviances = [entry.deviance for entry in result.leaderboard]
    assert deviances == sorted(deviances)
    assert result.model.summary.beats_baseline
    assert f"mean {family} deviance" in model_text(result.model)
    assert "support" in result.leaderboard.skipped["gradient-descent"]


def test_predictions_add_up_to_the_training_total(fitted):
    family, result = fitted
    table = table_for(family)
    weights = table.get("trials", 1)
    total = (weights * table[JOBS[family][0]]).sum()
    assert (weights * result.model.predict(table)).sum() == pytest.approx(total, rel=1e-8)


def test_far_rows_stay_inside_the_support(fitted):
    _, result = fitted
    predicted = result.model.predict({"age": [-1e6, 1e6], "region": ["a", "new"], "years": [1, 1]})
    assert (predicted > 0).all()
    assert (predicted < result.model.blend.family.ceiling).all()


def test_the_estimate_holds_on_new_rows(fitted):
    family, result = fitted
    found = lw.evaluate(result.model, table_for(family, n=5000, seed=1))
    assert found.deviance == pytest.approx(result.model.summary.estimate.deviance, rel=0.15)


def test_a_saved_model_and_the_report(fitted, tmp_path):
    family, result = fitted
    lw.save(result.model, tmp_path / "model.lwm")
    rows = table_for(family, n=20, seed=2)
    assert lw.load(tmp_path / "model.lwm").predict_table(rows).equals(result.model.predict_table(rows))
    result.report(tmp_path / "report.html")
    assert f"mean {family} deviance" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("options", [{}, {"family": "normal"}, {"metric": "mae"}, {"method": "forest"}])
def test_predictions_are_in_proportion_to_the_exposure(options):
    model = fit("poisson", **options).model
    rows = model.predict_table(pd.DataFrame({"age": 0.3, "region": "a", "years": [1, 0, 0.25, 1e6]}))
    assert_allclose(rows.prediction, rows.prediction[0] * rows.years)
    assert rows.prediction[0] > 0
    assert (rows.extrapolates == "").all()


def test_the_baseline_is_the_overall_rate():
    table = table_for("poisson")
    model = fit("poisson", method="baseline").model
    assert_allclose(model.predict(table), table.years * table.claims.sum() / table.years.sum())


@pytest.mark.parametrize("family", JOBS)
def test_a_streamed_fit_is_the_fit_in_memory(family, monkeypatch, tmp_path):
    table = table_for(family, n=3000)
    table.to_csv(tmp_path / "table.csv", index=False)
    held = fit(family, table, method="linear").model
    monkeypatch.setitem(loading.STREAM_FROM, "linear", 0)
    streamed = fit(family, tmp_path / "table.csv", method="linear").model
    assert any("streamed" in note for note in streamed.summary.notes)
    assert_allclose(streamed.predict(table), held.predict(table), rtol=1e-6)


@pytest.mark.parametrize("stream_from", [0, 10**9])
@pytest.mark.parametrize(("claims", "held"), [(0, ""), (5, " They held 10 of 'claims'.")])
def test_rows_of_zero_exposure_are_left_out_and_counted(claims, held, stream_from, monkeypatch):
    monkeypatch.setitem(loading.STREAM_FROM, "linear", stream_from)
    table = table_for("poisson")
    table.loc[[3, 40], ["years", "claims"]] = 0, claims
    table.loc[7, ["claims", "years"]] = np.nan
    summary = fit("poisson", table, method="linear").model.summary
    assert (summary.rows, summary.rows_without_target) == (597, 1)
    assert f"Rows whose exposure 'years' is zero are left out: 2.{held}" in summary.notes


@pytest.mark.parametrize("stream_from", [0, 10**9])
@pytest.mark.parametrize(
    ("family", "column", "value", "message"),
    [
        ("poisson", "claims", -1, "'claims' is -1 in row 12, but the poisson family needs"),
        ("gamma", "size", 0, "'size' is 0 in row 12, but the gamma family needs a target that is above zero"),
        ("binomial", "share", 50, "'share' is 50 in row 12, but the binomial family"),
        ("poisson", "years", -1, "the exposure 'years' is missing, not a number, or negative in row 12"),
        ("tweedie", "years", np.nan, "the exposure 'years' is missing, not a number, or negative in row 12"),
    ],
)
def test_a_bad_row_is_named(family, column, value, message, stream_from, monkeypatch):
    monkeypatch.setitem(loading.STREAM_FROM, "linear", stream_from)
    table = table_for(family)
    model = fit(family, method="linear").model
    table.loc[11, column] = value
    with pytest.raises(lw.InputError, match=message):
        fit(family, table, method="linear")
    with pytest.raises(lw.InputError, match=message):
        lw.evaluate(model, table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "binomial"}, "number of trials with --weight"),
        ({"weight": "years"}, "is the exposure"),
        ({"increasing": "years"}, "is the exposure"),
        ({"time": "age", "horizon": 2}, "cannot take --exposure"),
        ({"family": "poisson", "metric": "mae"}, "an error of its own"),
    ],
)
def test_options_that_do_not_go_together(options, message):
    with pytest.raises(lw.InputError, match=message):
        fit("poisson", **options)


@pytest.mark.parametrize("family", JOBS)
def test_a_note_suggests_the_family(family):
    summary = lw.compare(table_for(family), JOBS[family][0], method="linear").model.summary
    assert summary.leaderboard.metric == "rmse"
    assert any(f"--family {family}" in note for note in summary.notes)


def test_an_evaluation_is_weighted_as_the_model_was():
    model = fit("gamma", policies(600)[["age", "size", "trials"]], weight="trials", method="linear").model
    rows = policies(300, seed=3)
    predicted = model.predict(rows)
    for weight, weights in ((None, rows.trials), ("years", rows.years)):
        found = lw.evaluate(model, rows, weight=weight, by="region")
        scored = {"y_true": rows["size"], "y_pred": predicted, "sample_weight": weights}
        assert found.rmse == pytest.approx(metrics.root_mean_squared_error(**scored))
        assert found.r2 == pytest.approx(metrics.r2_score(**scored))
        assert found.mape == pytest.approx(metrics.mean_absolute_percentage_error(**scored))
        assert found.deviance == pytest.approx(metrics.mean_gamma_deviance(**scored))
        assert found.wape == pytest.approx(weights @ abs(predicted - rows["size"]) / (weights @ rows["size"]))
        here = rows.region == found.by[0].group
        assert found.by[0].bias == pytest.approx(np.average((predicted - rows["size"])[here], weights=weights[here]))

    unweighted = lw.evaluate(model, rows.drop(columns="trials"))
    assert unweighted.mae == pytest.approx(metrics.mean_absolute_error(rows["size"], predicted))
    assert "lacks the model's weight 'trials'" in unweighted.notes[-1]


def test_there_is_no_mape_where_an_actual_value_is_zero():
    found = lw.evaluate(fit("poisson", method="linear").model, table_for("poisson"))
    assert np.isnan(found.mape)
    assert "WAPE" in repr(found)
    assert "MAPE" not in repr(found)


def regions(n=600):
    """Their sizes differ so much that size alone nearly tells the count."""
    random = np.random.default_rng(0)
    age = random.uniform(20, 70, n)
    people = np.exp(random.uniform(0, 10, n))
    y = random.poisson(people * np.exp(1 - age / 25))
    return pd.DataFrame({"age": age, "noise": random.normal(size=n), "people": people, "y": y})


@pytest.mark.parametrize("method", ["baseline", "linear", "ridge", "tree"])
@pytest.mark.parametrize("options", [{}, {"family": "normal"}, {"bounds": (0, 20_000)}], ids=str)
def test_a_written_out_model_has_the_exposure(method, options):
    table = regions()
    model = lw.compare(table, "y", exposure="people", method=method, **options).model
    rows = table[:5].assign(age=[20, 40, 60, 70, 200], people=[1, 1e6, 30, 0, 5])
    assert_written_out(model, rows)


def test_a_small_exposure_makes_no_outlier():
    table = regions()
    table.loc[(table.people > 100).idxmax(), "y"] *= 30
    model = lw.compare(table, "y", exposure="people", method="linear", drop_outliers=True).model
    [note] = [note for note in model.summary.notes if "outliers" in note]
    assert 1 <= int(note.split()[1]) <= 6
    assert_allclose(model.predict({"age": [25], "noise": [0], "people": [1]}), 1, rtol=0.01)


def test_the_exposure_is_neither_important_nor_suspect():
    found = lw.compare(regions().eval("size = people"), "y", exposure="people", method="linear")
    assert found.estimate.r2 > 0.999
    assert next(iter(found.diagnostics.importance)) == "age"
    assert "people" not in found.diagnostics.importance
    assert not [step for step in next_steps(found.model, found.diagnostics) if step.heading.startswith("Check")]


@pytest.mark.parametrize("leak", ["3 * claims", "claims / years"])
def test_a_column_that_tells_the_total_or_the_rate_is_named(leak):
    table = table_for("poisson").eval(f"paid = {leak}")
    assert fit("poisson", table, method="baseline").model.summary.giveaways == ("paid",)


def test_only_a_row_with_a_target_needs_an_exposure_to_be_evaluated():
    model = fit("poisson", method="linear").model
    table = table_for("poisson").astype({"claims": float})
    table.loc[3, ["claims", "years"]] = np.nan
    assert lw.evaluate(model, table).rows == len(table) - 1
    table.loc[5, "years"] = np.nan
    with pytest.raises(lw.InputError, match="exposure 'years' is missing, not a number, or negative in row 6"):
        lw.evaluate(model, table)
