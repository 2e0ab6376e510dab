"""One odd cell, in training or in a new row, does not spoil a blend."""

import numpy as np
import pandas as pd
import pytest
from by_hand import assert_written_out
from numpy.testing import assert_allclose
from simulated import curved, frame, straight

import leastwise as lw
from leastwise.table.wild import are_wild

CURVE = frame(*curved(1400, 3, noise=0.4))
KNOWN, NEW = CURVE[:200], CURVE[200:]


def median_width(model):
    rows = model.predict_table(NEW)
    return (rows.upper - rows.lower).median()


@pytest.mark.parametrize(
    ("values", "wild"),
    [
        ([*range(40), 999], [40]),
        ([-9999, *range(200), 5000, 5001], [0, 201, 202]),
        ([*range(200), *[5000] * 8], []),  # a kind of row of its own
        ([*[0] * 300, 1, 900, 1000], []),  # rare events
        ([1, 2, 3, 4, 999], []),  # too few to tell
        (np.exp(np.linspace(0, 20, 100)), []),
    ],
)
def test_which_values_are_wild(values, wild):
    assert np.flatnonzero(are_wild(np.array(values, float))).tolist() == wild


@pytest.mark.parametrize("drop_outliers", [False, True])
@pytest.mark.parametrize("typos", [[1e6], [-4e4, 7e5]])
def test_wild_targets_change_neither_the_model_nor_its_intervals(typos, drop_outliers):
    spoiled = KNOWN.assign(y=[*typos, *KNOWN.y[len(typos) :]])
    clean, result = (lw.compare(rows, "y", effort="quick", drop_outliers=drop_outliers) for rows in (KNOWN, spoiled))
    assert lw.evaluate(result.model, NEW).rmse < 1.15 * lw.evaluate(clean.model, NEW).rmse
    assert median_width(result.model) < 1.4 * median_width(clean.model)
    assert result.estimate.rmse > 1e4
    assert "in row 1" in result.notes[0]


@pytest.mark.parametrize("rows", [[50], [50, 120, 121]])
def test_a_far_target_with_a_level_of_its_own_is_learned(rows):
    table = KNOWN.assign(kind=np.where(KNOWN.index.isin(rows), "hotel", "house"))
    table["y"] += 300 * (table.kind == "hotel")
    result = lw.compare(table, "y", effort="quick")
    assert not [note for note in result.notes if "far from all" in note]
    assert result.model.predict(table.loc[rows]).min() > (200 if len(rows) > 1 else 0)
    assert result.model.domain.target_high > 290


def test_a_giant_row_that_fits_the_trend_is_learned():
    people = np.append(np.linspace(1, 3, 99), 60)
    table = pd.DataFrame({"people": people, "y": 10 * people + np.sin(np.arange(100))})
    assert lw.compare(table, "y", effort="quick").model.predict({"people": 58})[0] > 450


def test_a_typo_widens_no_range():
    table = KNOWN.assign(x0=[999, *KNOWN.x0[1:]])
    assert lw.compare(table, "y", effort="quick").model.predict_table(NEW[:1].assign(x0=500)).extrapolates.iloc[0] != ""


def test_a_streamed_table_keeps_a_long_tail_and_drops_a_typo(streaming):
    random = np.random.default_rng(0)
    size = random.lognormal(0, 2, 100_000)
    table = pd.DataFrame({"size": size, "y": 3 * size + random.normal(size=len(size))})
    table.loc[777, "y"] = -1e9
    result = lw.compare(table, "y", method=["linear", "ridge"])
    assert "in row 778" in result.notes[0]
    assert result.estimate.rmse == pytest.approx(1, abs=0.05)
    assert result.model.predict({"size": size.max()})[0] == pytest.approx(3 * size.max(), rel=1e-3)


def twins(n=400):
    random = np.random.default_rng(0)
    metres = random.uniform(1, 2, n)
    return pd.DataFrame(
        {"metres": metres, "feet": (metres / 0.3048).round(4), "y": 10 * metres + random.normal(size=n)}
    )


@pytest.mark.parametrize("method", ["linear", "ridge", "polynomial"])
def test_a_gap_in_one_of_two_twin_columns(method):
    model = lw.compare(twins(), "y", method=[method, "baseline"]).model
    # Half the slope is left, and so half the way from the mean of 15.
    assert model.predict([{"metres": None, "feet": 1.9 / 0.3048}])[0] == pytest.approx(17, abs=1)


def test_a_target_that_is_a_small_difference_is_still_learned():
    random = np.random.default_rng(0)
    start, length = random.uniform(0, 1e5, 300), random.uniform(0, 10, 300)
    table = pd.DataFrame({"start": start, "end": start + length, "y": length + 0.1 * random.normal(size=300)})
    assert lw.compare(table, "y", effort="quick").estimate.rmse < 0.12


def test_a_blend_levels_off_where_a_method_by_name_goes_on():
    X, y = straight(200, 1, noise=0.01)
    far = pd.DataFrame({"x0": [1.3 * X.max(), 1e3, 1e6]})
    named, blended = (lw.compare(frame(X, y), "y", method=method).model for method in ("linear", ["linear", "ridge"]))
    assert_allclose(named.predict(far), 3 + far.x0, rtol=0.01)
    assert_allclose(blended.predict(far), 3 + np.minimum(far.x0, X.max() + np.ptp(X)), rtol=0.01)


def test_a_forecast_follows_its_trend():
    table = pd.DataFrame({"t": np.arange(100.0), "y": np.arange(100) + 0.1 * np.sin(np.arange(100))})
    assert lw.compare(table, "y", time="t", effort="quick").model.predict({"t": 250})[0] == pytest.approx(250, abs=5)


def test_the_limits_are_part_of_the_written_out_model():
    X, y = straight(200, 2)
    model = lw.compare(frame(X, y), "y", method=["linear", "baseline"]).model
    rows = frame(X[:30] * np.geomspace(1, 100, 30)[:, None], y[:30])
    assert_written_out(model, rows)


@pytest.mark.parametrize("seed", range(12))
def test_nearly_as_good_is_never_far_behind(seed):
    random = np.random.default_rng(seed)
    X = random.lognormal(0, 1.5, (40, 3))
    summary = lw.compare(frame(X, np.log(X[:, 0]) + 0.2 * random.normal(size=40)), "y", effort="quick").model.summary
    errors = {entry.method: entry.rmse for entry in summary.leaderboard}
    assert errors[summary.simplest] < errors[summary.method] / 0.9


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_but_for_rounding_is_left_out(dtype):
    rate = np.resize([dtype(0.3), np.nextafter(dtype(0.3), dtype(1))], len(KNOWN))
    assert lw.compare(KNOWN.assign(rate=rate), "y", method="ridge").model.summary.left_out == {"rate": "it is constant"}
