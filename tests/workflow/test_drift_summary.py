"""The summary that `predict` ends with, on simulated rows that have moved and that have not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from simulated import frame, houses, straight

import leastwise as lw
from leastwise.table.dialect import Dialect

FRESH = houses(400, 1)
SHRUNK = FRESH.assign(area=0.6 * FRESH.area)


def moved(model, rows):
    return [(shift.column, shift.kind) for shift in model.drift_summary(rows).shifts]


def test_shrunken_areas_are_named_with_their_medians(compared):
    [shift] = compared.model.drift_summary(SHRUNK).shifts
    usual = houses(600).area.median()
    assert shift.sentence == f"area is lower: median {SHRUNK.area.median():.3g}, against {usual:.3g} in training."


def test_fresh_samples_are_met_with_silence(compared):
    sizes = [1, 5, 20, 50, 100, 300, 1000, 3000] * 10
    assert np.mean([bool(moved(compared.model, houses(n, 1 + seed))) for seed, n in enumerate(sizes)]) <= 0.05


def test_a_small_training_table_allows_for_its_own_luck():
    models = [lw.compare(houses(25, seed), "price", method="linear", effort="quick").model for seed in range(20)]
    assert sum(bool(moved(model, houses(3000, 99))) for model in models) <= 1


def test_a_slight_shift_is_not_far_however_many_rows_show_it(compared):
    rows = houses(30_000, 1)
    assert not moved(compared.model, rows.assign(area=rows.area + 12))


def test_one_wild_row_is_flagged_but_is_no_shift(compared):
    summary = compared.model.drift_summary(FRESH[:1].assign(area=1e6, town="Zennor"))
    assert summary.flagged == 1
    assert not summary.shifts


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"town": "Brill"}, [("town", "level")]),
        ({"town": "Zennor"}, [("town", "unseen")]),
        ({"area": np.nan}, [("area", "gaps")]),
        ({"area": 120 + (FRESH.area - 120) / 10}, [("area", "values")]),
        ({"luck": 5.0}, []),
    ],
)
def test_each_kind_of_shift_is_found_in_important_columns_only(compared, change, expected):
    assert moved(compared.model, FRESH.assign(**change)) == expected


def test_the_flags_are_those_of_the_table(compared):
    flags = compared.model.predict_table(SHRUNK).extrapolates
    summary = compared.model.drift_summary(SHRUNK)
    assert summary.flagged == (flags != "").sum()
    assert summary.reasons == flags[flags != ""].str.split("; ").explode().value_counts().to_dict()


def test_the_expected_share_is_that_of_fresh_rows():
    table = frame(*straight(4100, p=30))
    summary = lw.compare(table[:100], "y", method="linear", effort="quick").model.drift_summary(table[100:])
    assert summary.flagged / summary.rows == pytest.approx(summary.expected_share, abs=0.12)


@pytest.mark.parametrize("batch_rows", [700, 6000])
def test_the_batch_size_changes_nothing(compared, batch_rows):
    model = compared.model
    rows = houses(8000, 1).sort_values("area")
    table = pa.Table.from_pandas(rows.assign(area=0.6 * rows.area), preserve_index=False)
    reader = model.open(table, Dialect()).reader
    watch = model.watch()
    for start in range(0, len(table), batch_rows):
        model.extend(table.slice(start, batch_rows), reader, 0.9, watch=watch)
    assert watch.summary() == model.drift_summary(table)


def test_later_dates_and_new_ids_are_expected():
    table = houses(600).assign(sold=pd.date_range("2020-01-01", periods=600), count=np.arange(600) ** 1.5)
    table["agent_id"] = [f"a{row // 10}" for row in range(600)]
    table["price"] += 30 * table["count"]
    model = lw.compare(table[:400], "price", time="sold", method="linear", effort="quick").model
    summary = model.drift_summary(table[400:])
    assert not summary.shifts
    assert not {"sold", "agent_id (unseen)"} & summary.reasons.keys()


def test_a_few_new_groups_count_as_few():
    table = houses(80).loc[np.repeat(np.arange(80), 20)].rename_axis("street").reset_index()
    table["luck"] = np.random.default_rng(0).normal(size=len(table))
    model = lw.compare(table[:1000], "price", group="street", method="linear", effort="quick").model
    assert not any(moved(model, table[start : start + 60]) for start in range(1000, 1600, 60))


def test_a_forecast_watches_the_columns_known_in_advance():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"shop": np.repeat(np.arange(20), 66), "t": np.tile(np.arange(66), 20)})
    table["price"] = random.uniform(5, 10, len(table))
    table["y"] = 100 - 5 * table.price + random.normal(size=len(table))
    model = lw.compare(table[table.t < 60], "y", time="t", series="shop", horizon=6, effort="quick").model
    future = table[table.t >= 60]
    assert not moved(model, future)
    assert moved(model, future.assign(price=future.price + 3)) == [("price", "values")]


def test_a_streamed_fit_has_a_profile(streaming, tmp_path):
    houses(6000).to_parquet(tmp_path / "long.parquet")
    model = lw.compare(tmp_path / "long.parquet", "price", method="linear").model
    assert not moved(model, FRESH)
    assert moved(model, SHRUNK) == [("area", "values")]


def test_the_important_columns_of_a_wide_table_are_found():
    X = np.random.default_rng(0).normal(size=(900, 200))
    table = frame(X, X[:, 150])
    model = lw.compare(table[:600], "y", method="lasso", effort="quick").model
    assert moved(model, table[600:].assign(x150=X[600:, 150] + 1)) == [("x150", "values")]


def test_the_command_line_ends_with_it_on_standard_error(compared, run):
    SHRUNK.to_csv("new.csv", index=False)
    lw.save(compared.model, "new.lwm")
    lw.save(replace(compared.model, profile=None), "old.lwm")
    _, output, errors = run("predict", "new.lwm", "new.csv")
    assert errors.splitlines() == str(compared.model.drift_summary("new.csv")).splitlines()
    assert run("predict", "old.lwm", "new.csv") == (0, output, "")


def test_a_damaged_profile_is_refused(compared, tmp_path):
    profile = compared.model.profile
    damaged = replace(profile, columns=(replace(profile.columns[0], column=99),))
    lw.save(replace(compared.model, profile=damaged), tmp_path / "m.lwm")
    with pytest.raises(lw.ModelFileError, match="profile"):
        lw.load(tmp_path / "m.lwm")
