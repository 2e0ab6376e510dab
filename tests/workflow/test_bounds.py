"""A target's floor and cap."""

import json

import numpy as np
import pandas as pd
import pytest
from by_hand import assert_written_out
from simulated import frame, straight

import leastwise as lw

X, LINE = straight(400, 2)
FAR = frame(3 * X, LINE)


def ends(model):
    rows = model.predict_table(FAR)
    return rows.lower.min(), rows.upper.max()


@pytest.mark.parametrize("method", [None, "linear", "boosting"])
@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.clip(40 * LINE - 60, -20, 100), (-20, 100)),
        (np.clip(LINE.round(), 1, 5), (1, 5)),
        (LINE > 3, (0, 1)),
    ],
    ids=["a scale", "stars", "yes or no"],
)
def test_ends_that_many_rows_reach_are_kept(y, expected, method):
    assert ends(lw.compare(frame(X, y), "y", method=method, effort="quick").model) == expected


def test_a_rare_yes_is_still_a_cap():
    assert lw.compare(frame(X, LINE.max() == LINE), "y", method="linear").model.blend.family.ceiling == 1


def test_an_end_that_few_rows_reach_is_no_bound():
    low, high = ends(lw.compare(frame(X, LINE.round(1)), "y", method="linear").model)
    assert low < LINE.min() - 3
    assert high > LINE.max() + 3


@pytest.mark.parametrize(
    "y", [[0] * 59 + [250], [0] * 72 + [1] * 21 + [2] * 7, list(range(3, 33, 3)) * 5], ids=["once", "counts", "doses"]
)
def test_a_last_value_that_is_no_cap(y):
    assert lw.compare(frame(X[: len(y)], y), "y", method="linear").model.blend.family.ceiling == np.inf


def test_a_typo_does_not_lift_a_cap():
    y = np.append(np.minimum(LINE, 4)[1:], 4000)
    assert lw.compare(frame(X, y), "y", effort="quick").model.blend.family.ceiling == 4


def test_the_latest_step_of_a_rising_price_is_no_cap():
    table = pd.DataFrame({"t": np.arange(200) * 2, "y": 10 + np.arange(200) // 20})
    assert lw.compare(table, "y", time="t", method="linear").model.predict({"t": 600})[0] > 23


@pytest.mark.parametrize("bounds", [(-2, 8), "-2,8", [-2.0, 8.0]])
def test_stated_bounds(bounds):
    assert ends(lw.compare(frame(X, LINE), "y", method="linear", bounds=bounds).model) == (-2, 8)


@pytest.mark.parametrize("bounds", ["none", ",", "0,", (0, None)])
def test_an_empty_end_overrules_a_cap(bounds):
    assert ends(lw.compare(frame(X, LINE > 3), "y", method="linear", bounds=bounds).model)[1] > 2


@pytest.mark.parametrize("bounds", ["5", "5,1", "a,b", "0,1,2", (1, 1), 7, (np.nan, 1)])
def test_bounds_that_make_no_sense(bounds):
    with pytest.raises(lw.InputError, match="a low and a higher number"):
        lw.compare(frame(X, LINE), "y", bounds=bounds)


def test_targets_outside_the_stated_bounds():
    assert "No interval can cover" in lw.compare(frame(X, LINE), "y", method="linear", bounds="1,").notes[-1]
    with pytest.raises(lw.InputError, match="own units"):
        lw.compare(frame(X, 100 * LINE), "y", bounds=(0, 1))


def test_the_estimate_is_of_the_bounded_predictions():
    table = frame(X, np.minimum(LINE, 3.5))
    result, free = (lw.compare(table, "y", method="linear", bounds=bounds) for bounds in (None, "none"))
    held_out = free._findings.held_out
    expected = lw.metrics.rmse(table.y[held_out.rows], np.minimum(held_out.predicted, 3.5))
    assert result.estimate.rmse == pytest.approx(expected)


@pytest.mark.parametrize("y", [np.minimum(LINE, 3.5), np.minimum(np.exp(LINE), 150)], ids=["plain", "logged"])
def test_the_written_out_model_has_the_cap(y):
    model = lw.compare(frame(X, y), "y", method="ridge").model
    assert_written_out(model, FAR[:40])


def test_bounds_by_the_command_line_and_a_saved_model(run):
    frame(X, LINE).to_csv("t.csv", index=False)
    _, out, _ = run("fit", "t.csv", "--target", "y", "--method", "linear", "--bounds", "-2,8", "--no-report", "--json")
    assert "y = clip(z, -2, 8)" in json.loads(out)["description"]["lines"]
    assert ends(lw.load("t.lwm")) == (-2, 8)


def test_bounds_of_the_estimator_and_of_a_streamed_table(streaming):
    X, y = straight(6000, 2)
    model = lw.AutoRegressor(method="ridge", bounds=(None, 9)).fit(X, y)
    assert "streamed" in " ".join(model.model_.summary.notes)
    assert model.predict(10 * X).max() == 9
