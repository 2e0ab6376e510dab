"""Totals below a table, and real rows that look like them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import CROPS, HEIGHTS, SOILS, TREES, learn, notes, opened, save, text_of, understood

from leastwise.table import source
from leastwise.table.footer import may_have_footer, without_footer

TEXT = text_of(TREES)
TOTAL, MEAN = sum(CROPS), np.mean(CROPS)
FOOTERS = {
    "total": f",Total,{TOTAL}\n",
    "total in a column of numbers": f"Grand total:,,{TOTAL}\n",
    "sum without a label": f",,{TOTAL}\n",
    "full row of means": f"{np.mean(HEIGHTS)},Average,{MEAN:.2f}\n",
    "several rows": f",Sum,{TOTAL}\n,Mean,{MEAN}\n,Max,{max(CROPS)}\n,Count,20\n",
    "statistics first": f",Min,{min(CROPS)}\n,Std. dev.,4.9\n,Total (kg),{TOTAL}\n",
    "gap and remarks": f"\n,Total,{TOTAL}\n\nWeighed on the farm,,\n",
}


@pytest.mark.parametrize("footer", FOOTERS)
def test_a_footer_is_left_out_with_a_note(tmp_path, footer):
    path = save(tmp_path / "t.csv", TEXT + FOOTERS[footer])
    assert understood(path) == TREES
    assert "totals" in notes(learn(path))


def test_a_second_scan_repeats_no_note(tmp_path):
    trimmed = without_footer(opened(save(tmp_path / "t.csv", TEXT + FOOTERS["total"])), "crop")
    trimmed.read()
    trimmed.read()
    assert len(trimmed.notes) == 1


def test_the_note_counts_the_rows(tmp_path):
    assert "the last 4 rows" in notes(learn(save(tmp_path / "t.csv", TEXT + FOOTERS["several rows"])))


@pytest.mark.parametrize("footer", ["total", "sum without a label", "several rows"])
def test_each_of_several_files_may_have_a_footer(tmp_path, footer):
    for name, ending in [("a", FOOTERS[footer]), ("b", ""), ("c", FOOTERS[footer])]:
        save(tmp_path / f"{name}.csv", TEXT + ending)
    assert understood(tmp_path) == {name: own * 3 for name, own in TREES.items()}
    assert notes(learn(tmp_path)).count("totals") == 2


@pytest.mark.parametrize("crop", [33.0, MEAN], ids=["any crop", "the mean crop"])
def test_a_last_row_graded_average_like_others_is_kept(tmp_path, crop):
    grades = ["Good", "Average", "Poor", "Good"] * 5
    text = text_of({"grade": grades, "height": HEIGHTS, "crop": CROPS}) + f"Average,3.5,{crop}\n"
    assert learn(save(tmp_path / "t.csv", text)).y.tolist() == [*CROPS, crop]


@pytest.mark.parametrize("row", ["3.5,Average,33", "3.5,Max,33", ",clay,33", "3.5,Total loss,33"])
def test_a_real_last_row_is_kept(tmp_path, row):
    assert learn(save(tmp_path / "t.csv", f"{TEXT}{row}\n")).y.tolist() == [*CROPS, 33]


def test_a_row_with_a_gap_above_the_total_is_kept(tmp_path):
    path = save(tmp_path / "t.csv", f"{TEXT},clay,33\n,,{TOTAL + 33}\n")
    assert learn(path).y.tolist() == [*CROPS, 33]


@pytest.mark.parametrize("rows_in_batch", [1, 7, 50, 60, 121])
def test_a_footer_may_straddle_batches(monkeypatch, rows_in_batch):
    monkeypatch.setattr(source, "BATCH_CELLS", 2 * rows_in_batch)
    table = {"soil": [*SOILS * 6, None, "Mean"], "crop": [*CROPS * 6, 6 * TOTAL, MEAN]}
    assert without_footer(opened(table), "crop").read()["crop"].to_pylist() == CROPS * 6


@pytest.mark.parametrize(("copies", "last", "expected"), [(3, "clay", False), (3, "Total", True), (1, "clay", True)])
def test_only_a_long_and_plain_last_part_rules_out_a_footer(tmp_path, copies, last, expected):
    pq.write_table(pa.table({"soil": [*SOILS * copies, last], "crop": [*CROPS * copies, 33]}), tmp_path / "t.parquet")
    assert may_have_footer(opened(tmp_path / "t.parquet"), "crop") is expected
