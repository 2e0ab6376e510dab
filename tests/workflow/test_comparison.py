import time
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from by_hand import assert_written_out
from numpy.testing import assert_allclose, assert_array_equal
from simulated import curved, frame, houses, straight

import leastwise as lw
from leastwise.catalogue.listing import CATALOGUE
from leastwise.runtime import threads
from leastwise.search.fitting import fit_variant

NEW = houses(2000, seed=1)
UNTIMED = [name for name, method in CATALOGUE.items() if not method.needs]


def test_every_method_has_a_row_or_a_reason(compared):
    board = compared.leaderboard
    assert {entry.method for entry in board} | set(board.skipped) == {*UNTIMED, "blend"}
    assert [entry.rmse for entry in board] == sorted(entry.rmse for entry in board)
    assert board[-1].method == "baseline" and board[-1].clearly_worse and "<table>" in board._repr_html_()


def test_the_estimate_is_the_error_on_new_rows(compared):
    found = lw.evaluate(compared.model, NEW, by="town")
    assert found.rmse == pytest.approx(lw.metrics.rmse(NEW.price, compared.model.predict(NEW)))
    assert 0.9 < compared.estimate.rmse / found.rmse < 1.3  # fold models see fewer rows, so it errs high
    assert found.r2 == pytest.approx(lw.metrics.r2(NEW.price, compared.model.predict(NEW))) and found.r2 > 0.95
    assert {part.group: part.rows for part in found.by} == NEW.town.value_counts().to_dict()


def test_one_seed_gives_one_model_on_any_number_of_threads(compared):
    assert_array_equal(
        lw.compare(houses(600), "price", effort="quick", threads=1).model.predict(NEW), compared.model.predict(NEW)
    )


@pytest.mark.parametrize("method", UNTIMED)
def test_each_method_alone_predicts_explains_and_saves(method, tmp_path):
    result = lw.compare(houses(200), "price", method=method, effort="quick")
    lw.save(result.model, tmp_path / "m.lwm")
    model = lw.load(tmp_path / "m.lwm")
    predicted = model.predict(NEW[:300])
    assert_allclose(predicted, result.model.predict(NEW[:300]), rtol=1e-12)
    assert [entry.method for entry in model.leaderboard] == [method] and model.holds_rows == CATALOGUE[
        method
    ].holds_rows
    assert method == "baseline" or lw.metrics.r2(NEW.price[:300], predicted) > 0.6
    for explanation, expected in zip(model.explain(NEW[:3]), predicted, strict=False):
        assert explanation.reference + sum(explanation.contributions.values()) == pytest.approx(expected, rel=1e-12)
        assert bool(explanation.similar_rows) == model.holds_rows


@pytest.mark.parametrize("method", ["linear", "lasso", "polynomial", "tree"])
def test_the_shown_model_worked_by_hand(method):
    model = lw.compare(houses(300), "price", method=method, drop="garden").model
    assert_written_out(model, NEW[:60], "price")


def test_one_method_is_refitted_on_all_rows_with_their_weights():
    (X, y), weights = straight(), np.random.default_rng(0).exponential(size=200)
    model = lw.compare(frame(X, y).assign(w=weights), "y", method="linear", weight="w").model
    assert_allclose(model.predict(frame(X, y)), lw.LinearRegression().fit(X, y, weights).predict(X))


def test_a_held_out_row_has_no_part_in_its_own_prediction():
    table = houses(150).assign(street=[f"s{k % 70}" for k in range(150)])
    study = lw.compare(table, "price", method="baseline")._findings.study
    spoiled = study.training.y.copy()
    spoiled[study.folds[0].test] *= 50
    other = replace(study, training=replace(study.training, y=spoiled))
    for trial in lw.compare(table, "price", effort="quick")._findings.contenders["blend"].trials:
        assert_array_equal(
            fit_variant(study, trial.variant, 0).predictions, fit_variant(other, trial.variant, 0).predictions
        )


def compared_on_noise(seed):
    random = np.random.default_rng(seed)
    table = frame(random.normal(size=(300, 300)), random.normal(size=300))
    table["code"] = random.integers(0, 120, 300).astype(str)
    return lw.compare(table, "y", effort="quick", categorical="code")


def test_pure_noise_seldom_makes_a_claim():
    """A claim rests on a test, which a lucky table can pass. A leak would show in them all."""
    results = [compared_on_noise(seed) for seed in range(6)]
    modest = [result for result in results if not result.model.summary.beats_baseline]
    assert len(modest) >= 5
    assert all("not reliably better" in repr(result) for result in modest)
    assert np.mean([result.estimate.r2 for result in results]) < 0.02


def test_a_log_target_is_undone_without_bias_or_runaways():
    X, y = straight(3000, 3)
    table = frame(X, np.exp(y))
    result = lw.compare(table[:2000], "y", method="ridge")
    predicted = result.model.predict_table(table[2000:])
    assert "log" in result.leaderboard[0].setting and predicted.prediction.mean() == pytest.approx(
        predicted.y.mean(), rel=0.06
    )
    assert predicted.y.between(predicted.lower, predicted.upper).mean() == pytest.approx(0.9, abs=0.03)
    assert result.model.predict(table[:1] + 1e4)[0] < 3 * table.y.max()


def test_a_target_that_was_never_negative_stays_so():
    X, y = straight(300, 2)
    result = lw.compare(frame(X, np.maximum(y - 3, 0)), "y", effort="quick")
    assert result.model.predict_table(frame(X * 5, y)).lower.min() == 0 and "never negative" in result.notes[-1]


def test_a_rating_is_regression():
    X, y = straight(300, 2)
    table = frame(X, y.round().clip(1, 5).astype(int))
    assert len(np.unique(lw.compare(table, "y", effort="quick").model.predict(table))) > 50


def test_a_constant_target_has_undefined_figures():
    result = lw.compare(houses(50).assign(price=7.0), "price", effort="quick")
    assert np.isnan(result.estimate.r2) and not result.model.summary.beats_baseline
    assert_allclose(result.model.predict(NEW[:5]), 7)


def test_six_rows_and_ten_folds():
    result = lw.compare(frame(*straight(6, 1)), "y", folds=10)
    assert "16 training rows" in result.leaderboard.skipped["mlp"] and "only 6 of the 10 folds" in " ".join(
        result.notes
    )


def test_a_failing_method_is_listed(monkeypatch):
    monkeypatch.setitem(CATALOGUE, "tree", replace(CATALOGUE["tree"], fit=lambda data, settings: 1 / 0))
    assert lw.compare(houses(80), "price", method=["tree", "ridge"]).leaderboard.skipped == {
        "tree": "ZeroDivisionError: division by zero"
    }


def test_a_method_cut_off_by_the_time_limit_is_not_ranked(monkeypatch):
    fit, calls = CATALOGUE["knn"].fit, []

    def endless_after_two_folds(data, settings):
        calls.append(1)
        while len(calls) > 2:
            threads.checkpoint()
            time.sleep(0.01)
        return fit(data, settings)

    lw.compare(houses(80), "price", method=["ridge", "knn"])  # so that compiling uses none of the limit
    monkeypatch.setitem(CATALOGUE, "knn", replace(CATALOGUE["knn"], fit=endless_after_two_folds))
    board = lw.compare(houses(80), "price", method=["ridge", "knn"], time_limit=1.5).leaderboard
    assert "time limit" in board.skipped["knn"] and {entry.method for entry in board} == {"ridge", "blend"}


def test_groups_stop_a_leak_between_their_rows():
    random = np.random.default_rng(0)
    person = np.arange(400) // 8
    table = frame(
        random.normal(size=(50, 3))[person], random.normal(size=50)[person] + 0.25 * random.normal(size=400)
    ).assign(person=person)
    assert (
        lw.compare(table, "y", drop="person", method="knn").estimate.r2
        > 0.8
        > 0.1
        > lw.compare(table, "y", group="person", method="knn").estimate.r2
    )


def test_time_order_scores_forecasts():
    walk = pd.DataFrame({"t": np.arange(500) * 2.0, "y": np.random.default_rng(0).normal(size=500).cumsum()})
    forecast = lw.compare(walk, "y", time="t", method="tree")
    assert forecast.estimate.rmse > 2 * lw.compare(walk, "y", method="tree").estimate.rmse
    assert forecast.model.predict(walk[-1:]) == pytest.approx(walk.y.iloc[-1], abs=4)


def test_directions_hold_for_the_saved_model():
    model = lw.compare(frame(*curved(500)), "y", increasing="x3", decreasing="x0", effort="quick").model
    for column, sign in (("x3", 1), ("x0", -1)):
        rows = (
            frame(*curved(20, seed=1))
            .loc[np.arange(20).repeat(50)]
            .assign(**{column: np.tile(np.linspace(-6, 6, 50), 20)})
        )
        assert (sign * np.diff(model.predict(rows).reshape(20, 50))).min() >= -1e-10


def test_outliers_leave_training_but_are_still_scored():
    X, y = straight(400, 2, noise=0.1)
    spoiled = frame(X, y + 100 * (np.arange(400) % 40 == 0))
    result = lw.compare(spoiled, "y", method="linear", drop_outliers=True)
    assert lw.metrics.rmse(y, result.model.predict(spoiled)) < 0.12 and result.estimate.rmse > 15


def test_absolute_error_aims_at_the_median():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 2))
    table = frame(X, X[:, 0] + random.lognormal(0, 1.2, 1500))
    result = lw.compare(table, "y", metric="mae", effort="quick")
    assert np.mean(result.model.predict(table) - X[:, 0]) == pytest.approx(1, abs=0.25)
    assert [entry.mae for entry in result.leaderboard] == sorted(entry.mae for entry in result.leaderboard)


def test_no_rows():
    result = lw.compare(frame(*curved(100)), "y", effort="quick", no_rows=True)
    assert (
        not result.model.holds_rows
        and result.model.examples is None
        and {"knn", "local", "kernel", "rough-kernel"} <= set(result.leaderboard.skipped)
    )


def test_tables_come_back_as_they_were_given(compared):
    rows = NEW[:4].set_axis([9, 7, 5, 3]).assign(prediction="mine")
    found = compared.model.predict_table(rows)
    assert list(found.index) == [9, 7, 5, 3] and list(found.prediction_2) == ["mine"] * 4
    assert_array_equal(compared.model.predict_table(pl.from_pandas(rows))["prediction"], found.prediction)
    assert compared.model.predict(rows[:0]).shape == (0,) and compared.model.predict(
        rows.iloc[0].to_dict()
    ) == pytest.approx(found.prediction.iloc[0])


def test_contributions_of_a_linear_model_are_its_terms():
    X, y = straight(101, 8)
    found = lw.compare(frame(X, y), "y", method="linear").model.explain(frame(X, y)[:1])[0]
    expected = lw.LinearRegression().fit(X, y).coef_ * (X[0] - np.median(X, axis=0))
    assert_allclose([found.contributions[f"x{j}"] for j in range(8)], expected, atol=1e-10)
