"""Cells and rows that could be taken for something else."""

import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from reading import (
    CROPS,
    TREES,
    assert_same_moments,
    beside_trees,
    column,
    learn,
    new_rows,
    notes,
    save,
    text_of,
    values,
)

import leastwise as lw
from leastwise.table import source
from leastwise.table.writing import write_table


def test_one_impossible_day_does_not_put_the_year_first():
    written = [f"{day}/01/24" for day in range(13, 32)]
    found = learn(beside_trees([*written, "30/02/24"]))
    assert_same_moments(values(found), [*(f"2024-01-{day}" for day in range(13, 32)), "NaT"])


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("1991 W06", "1991-02-04"),
        ("2020-W53", "2020-12-28"),
        ("Jan 1, 2021 3pm", "2021-01-01T15:00"),
        ("2021-01-05 09:30 HKT", "2021-01-05T09:30"),
        ("2024-01-01T10", "2024-01-01T10:00"),
    ],
)
def test_weeks_lone_hours_and_zones(cell, moment):
    assert_same_moments(values(learn(beside_trees([cell, "31 Jan 2000"] * 4)))[:1], [moment])


def test_a_month_and_a_number_are_a_year_by_option():
    found = learn(beside_trees(["Jan 15", "Feb 16"] * 4), dates="year-first")
    assert_same_moments(values(found)[:2], ["2015-01-01", "2016-02-01"])


def test_every_day_of_a_month_beside_its_name_is_no_year():
    found = learn(beside_trees([f"Jan-{day:02}" for day in range(1, 32)]))
    assert np.diff(values(found)).tolist() == [1] * 30


def test_seasons_are_not_months():
    assert column(learn(beside_trees(["2003-04", "2004-05", "2005-06"] * 6))).kind == "category"


def test_a_time_alone_among_dates_is_missing():
    assert np.isnan(values(learn(beside_trees(["31 Jan 2024", "1 Feb 2024"] * 4 + ["10:00"])))[-1])


def test_two_digit_years_that_cross_the_turn_are_noted():
    assert "2039 to 1940" in notes(learn(beside_trees(["15/01/38", "15/01/41", "15/01/77"] * 4)))


def test_times_of_day_in_the_target_are_lengths_of_time():
    table = pa.table({"height": [1, 2, 3, 5], "crop": ["02:31:38", "2:10:00", "1:23.5", "3:00:01"]})
    assert learn(table).y.tolist() == [9098, 7800, 83.5, 10801]


@pytest.mark.parametrize("odd", ["3 s", "3k"])
def test_one_odd_cell_does_not_rescale_metres(odd):
    assert values(learn(beside_trees([*(f"{k} m" for k in range(1, 61)), odd])))[:3] == [1, 2, 3]


def test_zero_is_zero_in_any_unit():
    assert values(learn(beside_trees(["4 kg", "5 kg"] * 10 + ["0 lb"])))[-1] == 0


def test_a_unit_of_training_holds_beside_another():
    schema = learn(beside_trees(["45 min", "50 min"] * 4)).schema
    assert new_rows(schema, beside_trees(["40 min", "2 h"]))["x"][0] == 40


def test_hours_and_minutes_are_refused_where_training_had_plain_numbers():
    with pytest.raises(lw.InputError, match="plain numbers"):
        new_rows(learn(beside_trees([60, 119] * 4)).schema, beside_trees(["1h 5m"]))


def test_a_comma_separated_row_has_decimal_points(tmp_path):
    european = text_of(TREES, ";").replace(".", ",")
    schema = learn(save(tmp_path / "trees.csv", european)).schema
    assert new_rows(schema, save(tmp_path / "new.csv", "soil,height\nclay,12.345\n"))["height"] == [12.345]


def test_per_cent_signs_are_missed_whatever_the_batches(monkeypatch):
    schema = learn(beside_trees(["10%", "60%"] * 4)).schema
    monkeypatch.setattr(source, "BATCH_CELLS", 6)
    with pytest.raises(lw.InputError, match="lacks per cent signs"):
        new_rows(schema, beside_trees(["", "", "50", "40"]))


def test_a_code_in_new_rows_is_noted():
    table = pd.DataFrame({"x": [*range(2, 60, 3), -999, -999], "y": np.arange(22.0)})
    model = lw.compare(table, "y", method="linear").model
    with pytest.warns(UserWarning, match="-999.*--missing none"):
        model.predict({"x": -999})


def test_a_lone_real_99_is_kept_beside_a_column_whose_code_it_is():
    table = pa.table({"x": [1, 2, 3, 99] * 5, "crop": [*np.linspace(20, 70, 19), 99]})
    assert learn(table).y[-1] == 99


def with_states(*last_rows):
    states = {"state": [f"state {k % 4}" for k in range(20)], "height": TREES["height"], "crop": CROPS}
    return text_of(states) + "".join(f"{row}\n" for row in last_rows)


@pytest.mark.parametrize("last_rows", [["SD,,40"], ["Max,,33"], ["Total,3,35", "TX,,40"]])
def test_real_last_rows_with_the_name_of_a_statistic(tmp_path, last_rows):
    assert len(learn(save(tmp_path / "t.csv", with_states(*last_rows))).y) == 20 + len(last_rows)


def test_a_full_row_of_totals_under_any_name(tmp_path):
    assert learn(save(tmp_path / "t.csv", with_states(f"合計,90,{sum(CROPS)}"))).y.tolist() == CROPS


def test_a_series_that_doubles_keeps_its_last_row():
    assert len(learn(pa.table({"x": np.sin(range(30)), "crop": 2.0 ** np.arange(30)})).y) == 30


@pytest.mark.parametrize("batch_cells", [9, 1000])
def test_subtotals(monkeypatch, batch_cells):
    monkeypatch.setattr(source, "BATCH_CELLS", batch_cells)
    farms = ["Bern"] * 10 + ["Bern Total"] + ["Thun"] * 10 + ["Thun Total", "Grand Total"]
    crops = [*CROPS[:10], sum(CROPS[:10]), *CROPS[10:], sum(CROPS[10:]), sum(CROPS)]
    assert learn(pa.table({"farm": farms, "height": np.sin(range(23)), "crop": crops})).y.tolist() == CROPS


def test_an_inch_mark_is_no_open_quote(tmp_path):
    text = text_of(TREES) + '3.5,5" clay,40\n2.5\n'
    assert values(learn(save(tmp_path / "t.csv", text)), "soil")[-1] == '5" clay'


def test_a_sheet_beyond_the_plain_zip_limit_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    write_table([pa.table(TREES)], tmp_path / "t.xlsx")
    assert pd.read_excel(tmp_path / "t.xlsx", engine="openpyxl").crop.tolist() == CROPS


def test_a_row_of_units_with_dashes_for_none(tmp_path):
    rows = "".join(f"{k % 3},{k % 4},{k % 5},{k / 4},{crop}\n" for k, crop in enumerate(CROPS))
    path = save(tmp_path / "t.csv", "a,b,c,height,crop\n-,-,-,m,kg\n" + rows)
    assert len(new_rows(learn(path).schema, path)["height"]) == len(CROPS)


@pytest.mark.parametrize(
    ("flaw", "message"),
    [('2.5,"clay,31\n3.5,"loam,32\n', "quote that is not closed"), (f"2.5,{'a' * 2_100_000},31\n", "longer than")],
    ids=["two open quotes", "a long line"],
)
def test_a_flaw_far_down_is_named(tmp_path, flaw, message):
    rows = "2.5,clay,31\n3.5,loam,33\n" * 200
    with pytest.raises(lw.InputError, match=message):
        learn(save(tmp_path / "t.csv", "height,soil,crop\n" + rows + flaw + rows))
