"""ARFF, Stata, spreadsheets and frames."""

import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reading import (
    CROPS,
    HEIGHTS,
    SOILS,
    TREES,
    assert_same_moments,
    beside_trees,
    cells,
    learn,
    opened,
    save,
    text_of,
    understood,
    values,
)

from leastwise import InputError

ROWS = list(zip(*TREES.values(), strict=True))
ATTRIBUTES = (
    "@RELATION trees\n@ATTRIBUTE height INTEGER\n@attribute soil {clay, loam, sand}\n@attribute crop real\n@DATA\n"
)
FREQUENCIES = ["Y", "Y-JUN", "Q", "Q-MAR", "Q-NOV", "M", "2M", "W", "W-WED", "W-SAT", "D", "h", "min", "s", "ms"]


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    book.save(path)
    return path


def sheet_with(folder, x):
    return workbook(folder / "t.xlsx", [["x", "height", "crop"], *zip(x, HEIGHTS, CROPS, strict=False)])


def periods(frequency):
    """On both sides of 1970, and with a gap."""
    return pd.Series([*pd.period_range("1969-12-30", periods=7, freq=frequency), None], dtype=f"period[{frequency}]")


@pytest.mark.parametrize("form", ["{},{},{}\n", "{} , '{}' , {}\n% a remark\n", '{}\t"{}"\t{}\n'])
def test_dense_arff_keeps_the_fractions_of_integers(tmp_path, form):
    assert understood(save(tmp_path / "t.arff", ATTRIBUTES + "".join(form.format(*row) for row in ROWS))) == TREES


def test_sparse_arff_omits_zeros_and_first_levels(tmp_path):
    text = ATTRIBUTES + "{0 1.5, 2 30}\n{1 sand, 2 31}\n{}\n{0 ?, 1 'loam', 2 33}\n"
    found = understood(save(tmp_path / "t.arff", text))
    assert_array_equal(found["height"], [1.5, 0, 0, np.nan])
    assert found["soil"] == ["clay", "sand", "clay", "loam"]
    assert found["crop"] == [30, 31, 0, 33]


def test_arff_quotes_and_escapes(tmp_path):
    text = "@attribute 'the grower' string\n@data\n'O\\'Neill, Pat'\n'?'\n?\n"
    assert cells(save(tmp_path / "t.arff", text)) == {"the grower": ["O'Neill, Pat", "?", None]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (text_of(TREES), "needs @attribute lines"),
        ("@relation trees\n@data\n1,2\n", "needs @attribute lines"),
        (ATTRIBUTES + "1,clay\n", "line 6 .* 2 values for 3 attributes"),
        (ATTRIBUTES + "{0 1, 7 2}\n", "4 values for 3 attributes"),
        (ATTRIBUTES + "1,peat,2\n", "'peat' is not among the declared levels of 'soil'"),
    ],
    ids=["csv", "no attributes", "short row", "sparse position", "level"],
)
def test_bad_arff(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cells(save(tmp_path / "t.arff", text))


@pytest.mark.parametrize("version", [114, 118])
@pytest.mark.parametrize("kind", ["object", "category"])
def test_stata_text_and_labels(tmp_path, version, kind):
    pd.DataFrame(TREES).astype({"soil": kind}).to_stata(tmp_path / "t.dta", write_index=False, version=version)
    assert understood(tmp_path / "t.dta") == TREES


def test_stata_numbers_stay_numbers_if_partly_labelled_or_the_target(tmp_path):
    table = {"age": [1, 5, 8, 5, 1], "crop": [1, 2, 2, 1, 2]}
    labels = {"age": {1: "sapling"}, "crop": {1: "poor", 2: "good"}}
    pd.DataFrame(table).to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    assert understood(tmp_path / "t.dta") == table


def test_stata_dates(tmp_path):
    picked = pd.date_range("1958-09-01", periods=20, freq="100D")
    pd.DataFrame(TREES | {"x": picked}).to_stata(tmp_path / "t.dta", write_index=False, convert_dates={"x": "td"})
    assert_same_moments(values(learn(tmp_path / "t.dta")), picked)


def test_a_merged_label_counts_in_each_of_its_rows(tmp_path):
    farms = ["Upper"] * 8 + ["Lower"] * 12
    rows = [["farm", *TREES], *([farm, *row] for farm, row in zip(farms, ROWS, strict=True))]
    assert understood(workbook(tmp_path / "t.xlsx", rows, ["A2:A9", "A10:A21"])) == TREES | {"farm": farms}


def test_merged_cells_in_a_title_or_beside_the_table_change_nothing(tmp_path):
    rows = [[None, *row] for row in [["Harvest"], TREES, *ROWS]]
    assert understood(workbook(tmp_path / "t.xlsx", rows, ["B1:D1", "A3:A6", "H3:H6"])) == TREES


@pytest.mark.parametrize("gap", [None, "n/a"])
def test_a_sheet_s_durations_are_seconds(tmp_path, gap):
    minutes = [25, 170, 1439, 1441, 4000, 90]
    path = sheet_with(tmp_path, [*(timedelta(minutes=count) for count in minutes), gap])
    assert_allclose(values(learn(path)), [*(60 * count for count in minutes), np.nan])


@pytest.mark.parametrize("first", [date(2019, 9, 3), datetime(2019, 9, 3, 6, 45)])
def test_a_sheet_s_dates(tmp_path, first):
    picked = [first + timedelta(days=5 * k) for k in range(8)]
    assert_same_moments(values(learn(sheet_with(tmp_path, picked))), picked)


def test_a_workbook_renamed_csv(tmp_path):
    assert understood(workbook(tmp_path / "t.csv", [list(TREES), *ROWS])) == TREES


def test_text_named_xls(tmp_path):
    assert understood(save(tmp_path / "t.xls", text_of(TREES, "\t"))) == TREES


def test_an_empty_column_without_a_name_is_no_column(tmp_path):
    rows = [[first, None, *rest] for first, *rest in [TREES, *ROWS]]
    assert cells(workbook(tmp_path / "t.xlsx", rows)) == TREES


def test_an_empty_workbook(tmp_path):
    with pytest.raises(InputError, match="is empty"):
        opened(workbook(tmp_path / "t.xlsx", []))


def test_a_workbook_with_a_password(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        entry = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest>{entry}</manifest:manifest>")
    with pytest.raises(InputError, match="protected by a password"):
        opened(tmp_path / "t.ods")


def test_a_text_file_has_no_sheets(tmp_path):
    with pytest.raises(InputError, match="not a spreadsheet, so it has no sheet 'Autumn'"):
        opened(save(tmp_path / "t.csv", text_of(TREES)), sheet="Autumn")


@pytest.mark.parametrize("kind", [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")], ids=str)
def test_arrow_times_are_shares_of_a_day(kind):
    times = pa.array([time(hour, 30) for hour in range(20)], kind)
    assert_allclose(values(learn(beside_trees(times))), (np.arange(20) + 0.5) / 24)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_arrow_durations_are_seconds(unit):
    lengths = pa.array([timedelta(hours=height) for height in HEIGHTS], pa.duration(unit))
    assert values(learn(beside_trees(lengths))) == [3600 * height for height in HEIGHTS]


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_a_period_is_the_moment_at_which_it_starts(frequency):
    frame = pd.DataFrame(TREES)[:8].assign(x=periods(frequency))
    assert_same_moments(cells_as_days(frame), frame.x.dt.start_time.to_numpy())


def cells_as_days(frame):
    starts = opened(frame).read()["x"]
    assert pa.types.is_timestamp(starts.type)
    return starts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 86400e6


def test_periods_are_learnt_as_dates():
    frame = pd.DataFrame(TREES).assign(x=pd.period_range("2015-03", periods=20, freq="M"))
    assert_same_moments(values(learn(frame)), frame.x.dt.start_time)


def test_periods_are_known_by_their_metadata_alone():
    metadata = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    months = pa.table({"x": [0, 14]}, pa.schema([pa.field("x", pa.int64(), metadata=metadata)]))
    assert cells(months) == {"x": [datetime(1970, 1, 1), datetime(1971, 3, 1)]}


def test_periods_in_parquet_are_read_without_pandas(tmp_path):
    frame = pd.DataFrame({frequency: periods(frequency) for frequency in FREQUENCIES if frequency != "ms"})
    frame.to_parquet(tmp_path / "t.parquet")
    script = """
import sys

class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoPandas())
import pyarrow.parquet as pq
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
pq.write_table(open_table("t.parquet", Dialect()).read(), "starts.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    starts = frame.apply(lambda own: own.dt.start_time)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "starts.parquet").astype(starts.dtypes), starts)


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        ({"soil": "clay", "crop": 3}, {"soil": ["clay"], "crop": [3]}),
        (pd.Series({"soil": "clay", "crop": 3}), {"soil": ["clay"], "crop": [3]}),
        ([{"soil": "clay"}, {"crop": 3}], {"soil": ["clay", None], "crop": [None, 3]}),
        (np.array([[1, 2], [3, 4]]), {"column1": [1, 3], "column2": [2, 4]}),
        ({"plot": [7.0, "B", True]}, {"plot": ["7", "B", "TRUE"]}),
    ],
    ids=["one record", "series", "records", "array", "mixed cells"],
)
def test_tables_in_memory(frame, columns):
    assert cells(frame) == columns


@pytest.mark.parametrize(
    ("frame", "cause"), [({"soil": SOILS, "crop": [1]}, "different lengths"), (42, "Expected a path.*got int")]
)
def test_what_is_no_table(frame, cause):
    with pytest.raises(InputError, match=cause):
        opened(frame)


def test_a_dask_frame():
    dd = pytest.importorskip("dask.dataframe")
    assert understood(dd.from_pandas(pd.DataFrame(TREES), npartitions=3)) == TREES
