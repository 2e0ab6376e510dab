"""Forecasts of simulated series, by every route."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.report.wording import against_baseline
from leastwise.search.fitting import fit_variant

OPTIONS = {"time": "month", "series": "shop", "horizon": 6, "effort": "quick"}


def sales(shops=12, months=72, seed=0):
    random = np.random.default_rng(seed)
    dates = pd.date_range("2018-01-01", periods=months, freq="MS")
    season = 1 + 0.3 * np.sin(2 * np.pi * dates.month.to_numpy() / 12)
    levels = random.lognormal(5, 1, (shops, 1)) * np.exp(random.normal(0.005, 0.03, (shops, months)).cumsum(axis=1))
    y = levels * season * random.lognormal(0, 0.03, levels.shape)
    return pd.DataFrame(
        {"shop": np.repeat([f"s{k}" for k in range(shops)], months), "month": np.tile(dates, shops), "y": y.ravel()}
    )


def walks(count, steps, seed):
    y = np.random.default_rng(seed).normal(size=(count, steps)).cumsum(axis=1)
    return pd.DataFrame(
        {"walk": np.repeat(np.arange(count), steps), "t": np.tile(np.arange(steps), count), "y": y.ravel()}
    )


TABLE = sales()
PAST, FUTURE = TABLE[TABLE.month < "2023-07"], TABLE[TABLE.month >= "2023-07"]


@pytest.fixture(scope="module")
def result():
    return lw.compare(PAST, "y", **OPTIONS)


def test_it_beats_the_naive_forecasts_and_says_which(result):
    rows = result.model.predict_table(FUTURE)
    last_year = PAST[PAST.month.between("2022-07", "2022-12-31")].y
    assert lw.metrics.rmse(rows.y, rows.prediction) < 0.8 * lw.metrics.rmse(rows.y, last_year)
    assert {"last-value", "last-season", "smoothing"} <= {entry.method for entry in result.leaderboard}
    assert "the best naive forecast" in repr(result)
    assert result.model.holds_rows
    assert (rows.extrapolates == "").all()


@pytest.mark.parametrize(
    ("method", "months"), [("last-value", ["2023-06"] * 6), ("last-season", [f"2022-{k:02}" for k in range(7, 13)])]
)
def test_naive_methods_repeat_exactly(method, months):
    model = lw.compare(PAST, "y", method=method, **OPTIONS).model
    expected = PAST.pivot(index="month", columns="shop", values="y").loc[pd.to_datetime(months), FUTURE.shop.unique()]
    assert_allclose(model.predict(FUTURE), expected.to_numpy().T.ravel())


def test_no_forecast_looks_ahead(result):
    study = result._findings.study
    fold = 1
    origin = study.origins[study.folds[fold].test].min()
    is_later = PAST.month > PAST.month.unique()[origin]
    changed = lw.compare(PAST.assign(y=np.where(is_later, PAST.y[::-1] * 3, PAST.y)), "y", method="ridge", **OPTIONS)
    other = changed._findings.study
    from_origin = study.origins[study.folds[fold].test] == origin
    trials = result._findings.contenders["blend"].trials
    assert len(trials) > 10
    for trial in trials:
        before, after = (fit_variant(one, trial.variant, fold).predictions[:, from_origin] for one in (study, other))
        assert_array_equal(before, after, err_msg=trial.variant.method)


def test_the_target_in_new_rows_is_never_read(result):
    assert_array_equal(result.model.predict(FUTURE.assign(y=1e9)), result.model.predict(FUTURE.drop(columns="y")))


@pytest.mark.parametrize(("count", "steps"), [(1, 300), (20, 80)])
@pytest.mark.parametrize("seed", range(3))
def test_no_skill_is_claimed_on_random_walks(count, steps, seed):
    summary = lw.compare(
        walks(count, steps, seed), "y", time="t", series="walk", horizon=5, effort="quick"
    ).model.summary
    assert not summary.beats_baseline


def test_intervals_widen_as_a_random_walks_errors_do_and_follow_each_series_scale():
    table = walks(200, 90, 0)
    table["y"] *= np.where(table.walk % 2, 100, 1)
    model = lw.compare(table[table.t < 81], "y", time="t", series="walk", horizon=9, effort="quick").model
    rows = model.predict_table(table[table.t >= 81])
    widths = (rows.upper - rows.lower).groupby(rows.t).mean()
    assert widths[89] / widths[81] == pytest.approx(3, rel=0.2)
    is_covered = rows.y.between(rows.lower, rows.upper)
    assert is_covered.groupby(rows.walk % 2).mean().between(0.85, 0.95).all()
    assert is_covered.groupby(rows.t).mean().min() > 0.8


def test_without_a_table_it_forecasts_the_next_steps(result):
    rows = result.model.predict_table().to_pandas()
    assert list(rows.shop) == list(FUTURE.shop)
    assert list(pd.to_datetime(rows.month)) == list(FUTURE.month)
    assert_array_equal(rows.prediction, result.model.predict(FUTURE))


@pytest.mark.filterwarnings("ignore:the table adds")
def test_newer_values_move_the_origin():
    model = lw.compare(PAST, "y", method="last-value", **OPTIONS).model
    opened = pd.DataFrame({"shop": "new", "month": FUTURE.month.unique()[-2:], "y": [7.0, 8.0]})
    rows = model.with_history(pd.concat([FUTURE, opened])).predict_table().to_pandas()
    assert str(rows.month.min()) == "2024-01-01"
    assert_allclose(rows.prediction[::6], [*FUTURE.y[5::6], 8])
    assert (rows.extrapolates == "").all()


def test_history_in_two_parts_equals_history_at_once(result):
    first, second = FUTURE[FUTURE.month < "2023-10"], FUTURE[FUTURE.month >= "2023-10"]
    in_parts = result.model.with_history(first).with_history(second)
    assert_array_equal(in_parts.predict(), result.model.with_history(TABLE).predict())


def test_newer_values_of_one_series_do_not_move_the_others(result):
    largest = FUTURE[FUTURE.month == "2023-07"].nlargest(1, "y")
    others = FUTURE[FUTURE.shop != largest.shop.item()]
    assert_array_equal(result.model.with_history(largest).predict(others), result.model.predict(others))


def test_a_series_that_reports_first_is_forecast_much_as_if_all_had(result):
    july = FUTURE[FUTURE.month == "2023-07"]
    largest = july.nlargest(1, "y")
    later = FUTURE[FUTURE.shop == largest.shop.item()][1:]
    alone, with_all = (result.model.with_history(rows).predict(later) for rows in (largest, july))
    assert_allclose(alone, with_all, rtol=0.05)


@pytest.mark.filterwarnings("ignore:the table adds")
def test_a_lone_series_is_told_from_a_new_one():
    model = lw.compare(PAST[PAST.shop == "s0"], "y", method="last-value", **OPTIONS).model
    own, other = FUTURE[FUTURE.shop == "s0"], FUTURE[FUTURE.shop == "s1"]
    assert set(model.predict_table(other).extrapolates) == {"new series"}
    assert_array_equal(model.with_history(other).predict(own), model.predict(own))


@pytest.mark.parametrize(("frequency", "stray"), [("B", "2020-06-06"), ("7D", "2021-06-10")])
def test_a_time_between_steps_is_flagged_and_is_no_history(frequency, stray):
    table = PAST.assign(month=np.tile(pd.date_range("2020-03-02", periods=66, freq=frequency), 12))
    model = lw.compare(table, "y", method="last-value", **OPTIONS).model
    row = pd.DataFrame({"shop": ["s0"], "month": [stray], "y": [1.0]})
    assert model.predict_table(row).extrapolates[0] == "between two steps"
    with pytest.raises(lw.InputError, match=f"{stray} lies between two of the model's steps"):
        model.with_history(row)


def test_a_direction_keeps_the_naive_forecasts():
    table = PAST.assign(price=np.random.default_rng(0).random(len(PAST)))
    model = lw.compare(table, "y", decreasing="price", method="ridge", **OPTIONS).model
    assert model.summary.baseline_method == "last-season"


def test_time_takes_no_direction():
    with pytest.raises(lw.InputError, match="cannot be given a direction in 't'"):
        lw.compare(walks(2, 40, 0), "y", time="t", series="walk", increasing="t")


def test_one_wild_value_does_not_make_outliers_of_the_rest():
    table = PAST.assign(y=PAST.y.mask(PAST.index == 100, 1e6))
    study = lw.compare(table, "y", drop_outliers=True, method="ridge", **OPTIONS)._findings.study
    assert 1e6 in study.training.y[study.outliers]
    assert len(study.outliers) < 0.1 * study.total_rows  # a series' first steps are hard to forecast, too


def test_a_damaged_history_is_refused(result):
    history = result.model.history
    damaged = [
        replace(history, keys=replace(history.keys, codes=history.keys.codes + 1)),
        replace(history, panel=replace(history.panel, values=history.panel.values * np.inf)),
        replace(history, last_time=np.nan),
    ]
    for one in damaged:
        with pytest.raises(ValueError, match=r"series|step of time"):
            replace(result.model, history=one).check()


def test_what_is_flagged(result):
    rows = pd.DataFrame(
        {
            "shop": ["s0", "s0", "elsewhere", "s0", "s0"],
            "month": ["2023-12-01", "2024-01-01", "2023-07-01", "2001-01-01", None],
        }
    )
    found = result.model.predict_table(rows)
    assert list(found.extrapolates) == [
        "",
        "beyond the horizon",
        "new series",
        "before its series began",
        "month (missing)",
    ]
    sizes = FUTURE.y[::6]
    assert sizes.between(found.lower[2], found.upper[2]).mean() > 0.75


def test_ragged_series_with_gaps_and_a_known_column():
    random = np.random.default_rng(0)
    table = sales(30).assign(offer=random.random(30 * 72) < 0.3)
    table["y"] *= 1 + 0.5 * table.offer
    step, shop = np.tile(np.arange(72), 30), np.repeat(np.arange(30), 72)
    is_kept = (step >= shop) & ((shop > 0) | (step < 50)) & (random.random(len(table)) > 0.05)
    found = lw.compare(table[is_kept & (step < 66)].sample(frac=1, random_state=0), "y", **OPTIONS)
    assert any("known in advance" in note and "'offer'" in note for note in found.notes)

    rows = table[step == 66]
    lift = found.model.predict(rows.assign(offer=True)) / found.model.predict(rows.assign(offer=False))
    assert np.median(lift) == pytest.approx(1.5, abs=0.2)
    assert found.model.predict_table(rows).extrapolates.iloc[0] == "beyond the horizon"
    with pytest.raises(lw.InputError, match="needs 'offer' for each step"):
        found.model.predict_table()


def test_explanations_and_the_report_keep_to_the_users_columns(result, tmp_path):
    [explanation] = result.model.explain(FUTURE[-1:])
    assert explanation.contributions.keys() == {"the past of y"}
    assert explanation.reference + sum(explanation.contributions.values()) == pytest.approx(explanation.prediction)
    assert next(iter(result.diagnostics.importance)) == "the past of y"

    total, *largest = result.diagnostics.forecasts.timelines
    assert_allclose(total.actual, PAST.groupby("month").y.sum()[-len(total.actual) :])
    assert_allclose(total.stretches[-1].forecast.prediction, result.model.predict().reshape(-1, 6).sum(axis=0))
    assert len(largest) == 3
    assert largest[0].title.startswith("shop: s")
    result.report(tmp_path / "r.html")
    assert "Error by steps ahead" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_forecast_is_explained_from_its_level_by_its_past():
    model = lw.compare(PAST, "y", method="last-season", **OPTIONS).model
    [explanation] = model.explain(FUTURE[:1])
    last_year = PAST[PAST.shop == "s0"].y[-12:]
    assert explanation.reference == pytest.approx(last_year.mean())
    assert explanation.contributions["the past of y"] == pytest.approx(last_year.iloc[0] - last_year.mean())
    assert "the recent level" in repr(explanation)


def test_a_column_known_in_advance_is_explained_beside_the_past():
    table = TABLE.assign(offer=np.random.default_rng(0).random(len(TABLE)) < 0.3)
    table["y"] *= 1 + 0.5 * table.offer
    model = lw.compare(table.loc[PAST.index], "y", method="ridge", **OPTIONS).model
    row = FUTURE[:1].assign(offer=True)
    [explanation] = model.explain(row)
    assert explanation.contributions["offer"] == pytest.approx(
        model.predict(row) - model.predict(row.assign(offer=False))
    )
    assert explanation.reference + sum(explanation.contributions.values()) == pytest.approx(model.predict(row))


def test_months_in_one_number_are_forecast_as_dates_are(tmp_path):
    past, future = (one.assign(month=one.month.dt.strftime("%Y%m").astype(int)) for one in (PAST, FUTURE))
    packed, dated = (lw.compare(one, "y", method="smoothing", **OPTIONS) for one in (past, PAST))
    assert any("202306 starts on 2023-06-01" in note for note in packed.notes)
    lw.save(packed.model, tmp_path / "m.lwm")
    model = lw.load(tmp_path / "m.lwm")
    assert_allclose(model.predict(future), dated.model.predict(FUTURE))
    assert model.with_history(future).predict_table()["month"].to_pylist()[:6] == list(range(202401, 202407))
    assert model.predict_table(future[:1].assign(month=202213)).extrapolates.item() == "between two steps"
    assert_array_equal(*(one.diagnostics.forecasts.timelines[0].times for one in (packed, dated)))


@pytest.mark.parametrize(("series", "ending"), [("shop", r"--time\.$"), (None, r"--time\. Add --series shop too")])
def test_a_month_beside_a_year_is_not_suggested_as_a_series(series, ending):
    table = PAST.assign(year=PAST.month.dt.year, month=PAST.month.dt.month)
    with pytest.raises(lw.InputError, match=f"join year and month in one column.*{ending}"):
        lw.compare(table, "y", time="year", series=series, horizon=1)


@pytest.mark.parametrize(
    ("cells", "note"),
    [
        ({"shop": "s11x"}, r"adds 1 series that the model did not have: shop: s11x \(did you mean 's11'"),
        ({"month": "2024-07-01"}, "leaves 12 months without any value before it"),
        ({"month": "2017-01-01"}, "leaves 11 months without any value after it"),
        ({"month": "2022-07-01"}, "changes 1 of the values"),
    ],
)
def test_a_likely_slip_in_newer_values_has_a_note(result, cells, note):
    with pytest.warns(UserWarning, match=note):
        result.model.with_history(FUTURE[:1].assign(**cells))


@pytest.mark.filterwarnings("error")
def test_ordinary_newer_values_have_no_note(result):
    result.model.with_history(TABLE)


def test_a_mistyped_year_in_newer_values_is_refused(result):
    with pytest.raises(lw.InputError, match=r"row 2 has month 2032-08-01.* more than all the model's history"):
        result.model.with_history(FUTURE[:2].assign(month=["2023-07-01", "2032-08-01"]))


def test_evaluating_on_the_history_has_a_note(result):
    [note, on_flags] = lw.evaluate(result.model, TABLE).notes
    assert f"already has {len(PAST)} of these rows" in note
    assert "before its series began" in on_flags
    assert not lw.evaluate(result.model, FUTURE).notes


@pytest.mark.parametrize(("is_in_proportion", "least", "most"), [(True, 1.8, 5), (False, 0.8, 1.25)])
def test_intervals_follow_the_season_only_where_the_errors_do(is_in_proportion, least, most):
    table = walks(30, 84, 0)
    season = np.where(table.t % 4 == 0, 400, 100)
    table["y"] = season + np.random.default_rng(0).normal(size=len(table)) * (0.05 * season if is_in_proportion else 5)
    model = lw.compare(table[table.t < 79], "y", time="t", series="walk", horizon=4, method="smoothing").model
    rows = model.predict_table(table[table.t >= 79])
    widths = (rows.upper - rows.lower).groupby(rows.t).mean()
    assert least < widths[80] / widths[81] < most


def test_intervals_of_steady_noise_still_widen_and_faster_beyond_the_horizon():
    table = pd.DataFrame({"t": range(300), "y": np.random.default_rng(0).normal(size=300)})
    model = lw.compare(table, "y", time="t", horizon=4, method="baseline").model
    rows = model.predict_table(pd.DataFrame({"t": [300, 303, 315]}))
    first, last, beyond = rows.upper - rows.lower
    assert first < last
    assert beyond / last == pytest.approx(2)


def test_a_naive_model_is_not_compared_with_itself(result):
    model = lw.compare(PAST, "y", method="last-season", **OPTIONS).model
    assert against_baseline(model) == "It is itself the best naive forecast, repeating the last season."
    entries = tuple(entry for entry in result.leaderboard if entry.method != "blend")
    behind = replace(model, summary=replace(model.summary, leaderboard=replace(result.leaderboard, entries=entries)))
    assert against_baseline(behind).endswith(f"use --method {entries[0].method}.")


def test_one_step_and_one_column_are_singular(tmp_path):
    found = lw.compare(walks(1, 40, 0)[["t", "y"]], "y", time="t", horizon=1, method="last-value")
    assert any(note.endswith("up to 1 step ahead.") for note in found.notes)
    found.report(tmp_path / "r.html")
    assert "1 column used" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_command_line(run):
    PAST.to_csv("past.csv", index=False)
    FUTURE.to_csv("newer.csv", index=False)
    status, _, errors = run(
        "fit", "past.csv", "--target", "y", "--time", "month", "--series", "shop", "--method", "ridge"
    )
    assert status == 0
    assert "up to 6 months ahead. For another horizon" in errors
    _, output, _ = run("predict", "past.lwm", "--history", "newer.csv")
    assert_allclose(pd.read_csv(io.StringIO(output)).prediction, lw.load("past.lwm").with_history(FUTURE).predict())
    assert run("predict", "past.lwm", "--history", "newer.csv", "--output", "newer.csv")[0] != 0
    assert len(pd.read_csv("newer.csv")) == len(FUTURE)


def test_the_estimator():
    model = lw.AutoRegressor(method="ridge", **OPTIONS).fit(PAST[["shop", "month"]], PAST.y)
    assert_allclose(
        model.predict(FUTURE[["shop", "month"]]), lw.compare(PAST, "y", method="ridge", **OPTIONS).model.predict(FUTURE)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "month", "horizon": 3}, "rows 1 and 67 are both for month 2018-01-01.* add --series shop"),
        ({"time": "month", "group": "shop"}, "use --series in place of --group"),
        ({"time": "month", "group": "shop", "horizon": 3}, "use --series shop in place of --group"),
        (OPTIONS | {"horizon": 24}, "needs 76 months of history.* has 66 months. It allows a horizon of up to 20"),
        (OPTIONS | {"horizon": 0}, "whole number of steps"),
        (OPTIONS | {"no_rows": True}, "must hold them"),
        (OPTIONS | {"drop": "shop"}, "needs the column 'shop'"),
        ({"horizon": 3}, "Name it with --time"),
        ({"method": "smoothing"}, "Give --time and --horizon"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare(PAST, "y", **options)


def test_bad_history(result, compared):
    with pytest.raises(lw.InputError, match="rows 1 and 2 are both for shop s0"):
        result.model.with_history(FUTURE.iloc[[0, 0]])
    with pytest.raises(lw.InputError, match="does not forecast"):
        compared.model.with_history(FUTURE)
    with pytest.raises(lw.InputError, match="Give a table"):
        compared.model.predict()


def test_plain_time_is_compared_with_a_baseline_that_knows_the_shop_and_the_hour():
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product(
        [pd.date_range("2024-01-01", periods=40), range(12), list("abcd")], names=["day", "hour", "shop"]
    ).to_frame(index=False)
    table["y"] = np.resize(random.normal(0, 5, 48), len(table)) + random.normal(size=len(table))
    found = lw.compare(table, "y", time="day", method="ridge")
    assert found.model.summary.baseline.rmse == pytest.approx(1, abs=0.1)
    assert "not reliably better than the best naive forecast" in repr(found)
