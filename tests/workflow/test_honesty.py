"""Tables on which a careless estimate or choice goes wrong."""

import numpy as np
import pandas as pd
import pytest
from simulated import curved, frame, houses, straight

import leastwise as lw
from leastwise.evaluation.folds import make_folds

X, y = straight(400, 3)
FRESH = frame(*straight(1000, 3, seed=9))


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        (lambda t: {"gross": t.price * 1.2}, ("gross",)),
        (lambda t: {"logged": np.log(t.price)}, ("logged",)),
        (lambda t: {"land": (land := t.luck * 1e5), "house": t.price - land, "luck": t.area**2}, ("land", "house")),
        (lambda t: {"per_metre": (t.price / t.area).round(1)}, ("area", "per_metre")),
        (lambda t: {}, ()),
    ],
)
def test_columns_that_give_the_target_away_are_named_first(columns, named):
    result = lw.compare(houses().assign(**columns(houses())), "price", method="tree")
    assert result.model.summary.giveaways == named
    assert all(repr(name) in result.notes[0] for name in named)


def seasons(days=900, growth=0.0):
    random, day = np.random.default_rng(0), np.arange(days).repeat(2)
    when = pd.Timestamp("2021-01-04") + pd.to_timedelta(day * 24 + np.tile([6, 18], days), "h")
    level = np.exp(growth * day / days + 0.4 * (day % 7 >= 5) + 0.1 * random.normal(size=len(day)))
    return pd.DataFrame({"when": when, "luck": random.normal(size=len(day)), "y": level})


def test_time_keeps_dates_whole_and_adds_a_seasonal_baseline():
    result = lw.compare(seasons(), "y", time="when", effort="quick")
    errors, study = {entry.method: entry.rmse for entry in result.leaderboard}, result._findings.study
    assert errors["seasonal-baseline"] < 0.55 * errors["baseline"] and result.model.summary.later_estimate is None
    days = np.floor(study.training.raw[:, 0])
    assert all(days[train].max() < days[test].min() for train, test in study.folds)


def test_drift_is_not_mistaken_for_a_transforms_bias():
    table = seasons(growth=3)
    model = lw.compare(table, "y", time="when", method="boosting", effort="quick").model
    assert model.predict(table).mean() == pytest.approx(table.y.mean(), rel=0.03)
    scored = np.concatenate([fold.test for fold in make_folds(len(table), 4, times=np.arange(len(table)) // 2)])
    assert model.summary.estimate.rmse > 2 * lw.metrics.rmse(table.y[scored], model.predict(table)[scored])


def test_dates_without_time_give_two_labelled_estimates():
    walk = seasons(500).assign(y=np.random.default_rng(1).normal(size=1000).cumsum())
    result = lw.compare(walk[:900], "y", effort="quick")
    assert result.model.summary.later_estimate.rmse > 3 * result.estimate.rmse
    assert "rows like these" in repr(result) and "On later dates" in repr(result)
    inside, later = (lw.evaluate(result.model, rows) for rows in (walk[:900], walk[900:]))
    assert later.width > 3 * inside.width and later.coverage > 0.8


def test_copied_rows_do_not_flatter_the_error():
    table, (X, y) = frame(*curved(200, noise=1)), curved(2000, seed=1, noise=1)
    result = lw.compare(pd.concat([table] * 3), "y", effort="quick")
    assert "exact copies" in result.notes[0] and lw.evaluate(result.model, frame(X, y)).coverage > 0.8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("typo", [999, 999_999])
def test_one_mistyped_cell_does_not_wreck_the_model(seed, typo):
    table = frame(*straight(400, 3, seed))
    table.loc[5, "x0"] = typo
    result = lw.compare(table, "y", effort="quick")
    assert lw.evaluate(result.model, FRESH).rmse < 0.65 and "in row 6, far from all its other values" in result.notes[0]


def test_dropping_an_outlier_in_the_target_gives_the_clean_model():
    result = lw.compare(frame(X, np.where(np.arange(400) == 5, 1e6, y)), "y", effort="quick", drop_outliers=True)
    assert lw.evaluate(result.model, FRESH).rmse < 0.55 and "such as row 6" in result.notes[-1]


def test_dropping_outliers_from_noise_makes_no_claim():
    noise = frame(straight(3000, 3)[0], np.random.default_rng(5).lognormal(0, 1.5, 3000))
    assert not lw.compare(noise, "y", effort="quick", drop_outliers=True).model.summary.beats_baseline


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_the_targets_unit_does_not_matter(unit):
    assert lw.compare(frame(X, y * unit), "y", effort="quick").estimate.r2 > 0.8


def test_a_marker_for_no_data_counts_as_missing():
    table = frame(X, y)
    table.loc[3, "x1"] = np.finfo(float).max
    assert "in row 4" in lw.compare(table, "y", method="knn").notes[0]


def test_codes_that_differ_only_as_text(tmp_path):
    table = pd.DataFrame({"version": ["1.1", "1.10", "2.5"] * 10, "y": [0, 5, 9] * 10})
    table.to_csv(path := tmp_path / "t.csv", index=False)
    assert lw.compare(path, "y", method="linear", categorical="version").model.predict(path) == pytest.approx(table.y)


def test_it_is_an_error_if_no_named_method_can_run():
    with pytest.raises(lw.InputError, match="cannot guarantee"):
        lw.compare(frame(X, y), "y", method=["knn", "forest"], increasing="x0")
