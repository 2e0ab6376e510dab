"""Estimates and intervals from few rows, few groups, and IDs that repeat."""

import numpy as np
import pandas as pd
import pytest
from simulated import curved, frame

import leastwise as lw


def test_fourteen_rows_are_not_flattered():
    ratios = []
    for seed in range(50):
        table = frame(*curved(400, 3, seed, noise=0.6))
        result = lw.compare(table[:14], "y", effort="quick")
        ratios.append(result.estimate.rmse / lw.evaluate(result.model, table[14:]).rmse)
    assert np.mean(ratios) > 0.93


def test_intervals_cover_new_groups_when_there_were_five():
    coverages = []
    for seed in range(30):
        random = np.random.default_rng(seed)
        farm = np.append(np.arange(300) % 5, 5 + np.arange(600) // 2)
        X, y = curved(900, 3, seed)
        table = frame(X, y + 2 * random.normal(size=305)[farm]).assign(farm=farm)
        model = lw.compare(table[:300], "y", group="farm", method=["ridge", "boosting"], effort="quick").model
        coverages.append(lw.evaluate(model, table[300:]).coverage)
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.045)


def visits(name="patient_id", people=700, seed=0):
    """Four rows for each person, who has a level of their own."""
    random = np.random.default_rng(seed)
    person = np.arange(4 * people) // 4
    X, y = curved(len(person), 2, seed)
    table = frame(X, y + 1.5 * random.normal(size=people)[person]).assign(weight=random.normal(size=people)[person])
    return table.assign(**{name: 5000 + person})


def test_new_ids_get_their_own_estimate_and_intervals():
    table = visits()
    is_later_visit = table.index % 4 == 3
    known, new_people = table[:1600], table[1600:]
    result = lw.compare(known[~is_later_visit[:1600]], "y", effort="quick")
    seen, new = (lw.evaluate(result.model, rows) for rows in (known[is_later_visit[:1600]], new_people))
    assert result.model.summary.new_id_estimates["patient_id"].rmse == pytest.approx(new.rmse, rel=0.1)
    assert new.rmse > 1.5 * result.estimate.rmse
    assert new.coverage == pytest.approx(0.9, abs=0.04)
    assert seen.width < 0.7 * new.width
    assert "use --group patient_id" in repr(result)


@pytest.mark.parametrize("name", ["Subject", "storeID", "customer no.", "id"])
def test_a_repeated_id_is_a_category(name):
    model = lw.compare(visits(name, 40), "y", method="ridge").model
    assert model.schema.columns[-1].kind == "category"
    assert list(model.summary.new_id_estimates) == [name]


@pytest.mark.parametrize("name", ["customers", "grid", "paid", "humidity", "index"])
def test_other_whole_numbers_stay_numbers(name):
    assert lw.compare(visits(name, 40), "y", method="ridge").model.schema.columns[-1].kind == "number"


def test_a_line_takes_a_new_id_for_an_average_one():
    table = visits(people=30)
    table.loc[table.patient_id == 5000, "y"] += 12
    model = lw.compare(table, "y", method="linear", drop="weight").model
    assert model.predict(table.assign(patient_id=1)).mean() == pytest.approx(table.y.mean(), abs=0.01)


def test_ids_as_text_and_ids_that_are_left_out_get_the_estimate_too():
    table = visits(people=150)
    as_text = table.assign(patient_id="P" + table.patient_id.astype(str))
    seldom_repeated = table[(table.index % 4 == 0) | (table.index % 12 == 1)]
    for rows in (as_text, seldom_repeated):
        assert list(lw.compare(rows, "y", method="knn").model.summary.new_id_estimates) == ["patient_id"]


def test_no_second_estimate_where_the_first_is_for_new_ids():
    table = visits(people=100)
    clinics = table.assign(clinic=table.patient_id // 10)
    assert not lw.compare(table, "y", method="ridge", group="patient_id").model.summary.new_id_estimates
    assert not lw.compare(clinics, "y", method="ridge", group="clinic").model.summary.new_id_estimates


def test_new_ids_under_time_are_still_forecasts():
    table = visits(people=200)
    month = table.index % 4 * 10 + np.random.default_rng(0).integers(0, 10, len(table))
    walk = 5 * np.random.default_rng(1).normal(size=40).cumsum()
    table = table.assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(30 * month, "D"), y=table.y + walk[month])
    summary = lw.compare(table, "y", time="when", method="tree").model.summary
    assert summary.new_id_estimates["patient_id"].rmse > 0.7 * summary.estimate.rmse


def test_later_dates_keep_the_groups_apart_too():
    table = visits("site", people=150).drop(columns=["x0", "x1"])
    table["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index % 4 * 300 + table.index // 4, "D")
    assert lw.compare(table, "y", group="site", method="forest").model.summary.later_estimate.r2 < 0.1


def test_a_streamed_table_leaves_out_an_id_with_very_many_values(streaming):
    table = visits(people=600).iloc[np.arange(12_000) % 2400].assign(y=lambda rows: rows.y + np.sin(np.arange(12_000)))
    summary = lw.compare(table.drop(columns="weight"), "y", method="ridge").model.summary
    assert summary.left_out == {"patient_id": "it is an ID with over 500 values"}
