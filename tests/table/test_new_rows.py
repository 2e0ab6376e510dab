"""New rows are read by what the training rows settled."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from reading import beside_trees, column, days, learn, new_rows, opened, save

from leastwise import InputError
from leastwise.table import source
from leastwise.table.columns.adapting import open_by
from leastwise.table.dialect import Dialect

PLAIN, KILOS, POUNDS = ["1.5", "4"], ["3 kg", "8 kg"], ["£3", "£8"]
ISO, DAY_FIRST, NO_YEAR = ["2019-03-25", "2019-04-26"], ["25/03/2019", "26/04/2019"], ["25 Mar", "26 Apr"]


def schema_of(cells):
    return learn(beside_trees(cells * 4)).schema


@pytest.mark.parametrize(
    ("trained", "new", "expected"),
    [
        (KILOS, ["5"], [5]),
        (KILOS, ["5 kg", "0"], [5, 0]),
        (POUNDS, ["GBP 5"], [5]),
        (["2K", "3M"], ["4M"], [4e6]),
        (["2K", "3M"], ["450"], [450]),
        (["1h 5m", "20m"], ["45m"], [2700]),
        (["1h 5m", "20m"], ["90"], [90]),
        (PLAIN, ["2K", "3M"], [2e3, 3e6]),
        (PLAIN, ["1,250"], [1250]),
        (PLAIN, ["2,5"], [2.5]),
        (PLAIN, ["TRUE", "false"], [1, 0]),
        (PLAIN, [None, None], [np.nan, np.nan]),
        (PLAIN, ["unknown"], [np.nan]),
        (["1,5", "4,25"], ["1,250"], [1.25]),
        (["1,5", "4,25"], ["1.25"], [1.25]),
        ([0.2, 0.6], ["35%"], [0.35]),
        (DAY_FIRST, ["01/02/2020"], days(["2020-02-01"])),
        (DAY_FIRST, ["01/02/2020", "01/22/2020"], days(["2020-01-02", "2020-01-22"])),
        (DAY_FIRST, [date(2020, 2, 1)], days(["2020-02-01"])),
        (DAY_FIRST, ["2020-02-01"], days(["2020-02-01"])),
        (NO_YEAR, ["1 Feb"], days(["2000-02-01"])),
        (["yes", "yes", "no"], [False, True], [1, 0]),
        (["yes", "yes", "y", "no"], ["false", "y"], [2, 1]),
        (["mulch", "mulch", "None"], [None, "mulch"], [1, 0]),
    ],
    ids=str,
)
def test_new_cells(trained, new, expected):
    assert_allclose(new_rows(schema_of(trained), beside_trees(new))["x"], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("trained", "new", "cause"),
    [
        (KILOS, ["5 lb"], "in 'lb', but the training rows were in 'kg'"),
        (PLAIN, ["5 lb"], "training rows were plain numbers"),
        (POUNDS, ["€5"], "in €, but the training rows were in £"),
        ([20, 60], ["35%"], "has per cent signs"),
        ([20, 60], ["1,250"], "--decimal"),
        (PLAIN, ["tall"], "should hold numbers, but has 'tall'"),
        (ISO, ["soon"], "should hold dates, but has 'soon'"),
        (ISO, ["01/02/2020"], "--dates day-first or --dates month-first"),
        (ISO, ["1 Feb"], "lack a year"),
        (NO_YEAR, ["2020-02-01"], "have a year"),
        (NO_YEAR, [date(2020, 2, 1)], "have a year"),
    ],
    ids=str,
)
def test_cells_that_would_be_misread_are_refused(trained, new, cause):
    with pytest.raises(InputError, match=cause):
        new_rows(schema_of(trained), beside_trees(new))


def test_a_later_batch_settles_the_order_of_the_first(monkeypatch):
    schema = schema_of(ISO)
    monkeypatch.setattr(source, "BATCH_CELLS", 3)
    found = new_rows(schema, beside_trees(["01/02/2020", "13/02/2020"]))
    assert found["x"] == days(["2020-02-01", "2020-02-13"])


def test_codes_in_a_file_keep_their_last_zero(tmp_path):
    schema = learn(beside_trees(["3.2", "3.20"] * 4), categorical=["x"]).schema
    assert new_rows(schema, save(tmp_path / "t.csv", "x,height\n3.20,1\n3.2,1\n"))["x"] == [1, 0]


def test_a_stray_cell_is_noted_with_its_row_in_the_whole_table():
    table = beside_trees(["2", "3", "tall"])
    _, reader = open_by(schema_of(PLAIN), opened(table), Dialect())
    reader(table[:2])
    reader(table[2:])
    assert "'tall' in row 3" in reader.notes[0]


@pytest.mark.parametrize(
    ("trained", "value", "text"),
    [(PLAIN, np.nan, "missing"), (PLAIN, 12_345_678, "12345678"), (["a", "b"], 1, "b"), (["a", "b"], -1, "unseen")],
)
def test_a_value_is_written_back(trained, value, text):
    assert column(learn(beside_trees(pa.array(trained * 4)))).write(value) == text
