import tracemalloc

import numpy as np
import pandas as pd
import pytest
from simulated import frame, houses, straight

import leastwise as lw
from leastwise.model.intervals import conformal_reach


def test_the_rank_of_the_bound():
    assert conformal_reach(np.arange(1.0, 9), 0.9) == (np.inf, np.inf)
    assert conformal_reach(np.arange(1.0, 20) * (-1) ** np.arange(19), 0.9) == (18, 18)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_follow_the_size_and_skew_of_the_noise(level):
    random = np.random.default_rng(0)
    X = random.uniform(0.1, 1, (12_000, 2))
    table = frame(X, X[:, 0] - 5 + X[:, 1] * random.exponential(size=len(X)))
    found = lw.compare(table[:4000], "y", method="linear").model.predict_table(table[4000:], level)
    by_noise = found.assign(covered=found.y.between(found.lower, found.upper), width=found.upper - found.lower).groupby(
        pd.qcut(found.x1, 3)
    )
    assert by_noise.covered.mean().tolist() == pytest.approx([level] * 3, abs=0.05)
    assert by_noise.width.mean().iloc[-1] > 2.5 * by_noise.width.mean().iloc[0]
    assert level < 0.9 or (found.upper - found.prediction).mean() > 1.5 * (found.prediction - found.lower).mean()


def test_memory_is_linear_in_both_tables():
    table = frame(*straight(300_000, 3))
    lw.compare(table[:300], "y", method="linear").model.predict_table(table[:300])
    tracemalloc.start()
    found = lw.compare(table[:150_000], "y", method="linear").model.predict_table(table[150_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and found.y.between(found.lower, found.upper).mean() == pytest.approx(0.9, abs=0.01)


def test_flags_name_their_cause_and_spare_ordinary_rows(compared):
    rows = houses(10_000, seed=1)
    usual = compared.model.predict_table(rows)
    rows.loc[0, "town"], rows.loc[1, "area"], rows.loc[2, "luck"] = "Elsewhere", 5000, np.nan
    found = compared.model.predict_table(rows)
    assert [text.split(";")[0] for text in found.extrapolates[:3]] == ["town (unseen)", "area", "luck (missing)"]
    assert (
        found[3:].equals(usual[3:]) and np.isfinite(found.prediction).all() and (usual.extrapolates != "").mean() < 0.03
    )


def test_a_row_within_every_range_can_still_be_far_or_predict_too_much():
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, 1000)
    model = lw.compare(
        pd.DataFrame({"a": a, "b": (b := a + random.normal(size=1000) * 0.2), "y": a - b}), "y", method="linear"
    ).model
    assert model.predict_table({"a": [9, 5], "b": [1, 5]})["extrapolates"].to_pylist() == [
        "far from all training rows; prediction",
        "",
    ]


def test_coverage_of_the_last_two_months_of_seoul(public):
    table = pd.read_csv(public / "files" / "SeoulBikeData.csv", encoding="latin-1")
    model = lw.compare(table[: -61 * 24], "Rented Bike Count").model
    assert lw.evaluate(model, table[-61 * 24 :]).coverage >= 0.85


def test_a_gap_that_training_never_had_widens_the_interval(compared):
    rows = houses(2000, seed=1)
    assert lw.evaluate(compared.model, rows.assign(area=np.nan)).coverage > 0.9
    usual, unlucky = (lw.evaluate(compared.model, one) for one in (rows, rows.assign(luck=np.nan)))
    assert unlucky.width < 1.5 * usual.width
