"""A simulated table reads as the values that were written: whole, in batches of any size, streamed, and as new rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import leastwise as lw
from leastwise.catalogue.listing import choose_methods
from leastwise.evaluation.engine import run_here
from leastwise.options import Options
from leastwise.streaming import surveyor
from leastwise.table import source
from leastwise.table.columns.adapting import open_by
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.training import Roles
from leastwise.workflow import loading

EUROPEAN = str.maketrans(",.", ".,")
# Each gives a value's cell, with a decimal point. All keep two decimals, so the value comes back exactly.
NUMBER_SPELLINGS = {
    "plain": "{:.2f}".format,
    "thousands": "{:,.2f}".format,
    "pounds": "£{:,.2f}".format,
    "weights": "{:.2f} kg".format,
    "multiples": lambda value: f"{value:.2f}" if value < 1000 else f"{value / 1000:.5f}K",
}
DATE_SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y"]
GRADES = ["1.1", "1.10", "2.5"]


@dataclass
class Written:
    truth: pd.DataFrame
    cells: pd.DataFrame
    form: str
    separator: str
    encoding: str
    line_end: str
    has_title: bool
    has_totals: bool
    batch_rows: int


@st.composite
def written_tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n = draw(st.sampled_from([40, 260, 1500]))
    truth = pd.DataFrame(
        {
            "town": random.choice(["Zürich", "Oslo, NO", "red|round"], n),
            "grade": random.choice(GRADES, n),
            "shop": np.minimum(random.zipf(1.5, n), 60).astype(str),
            # Sorted, so that the first rows show neither a thousands mark nor which way round the dates are.
            "size": np.sort(random.uniform(1, 1300, n)).round(2),
            "sold": pd.Timestamp("2021-03-01") + pd.to_timedelta(np.sort(random.integers(0, 28, n)), "D"),
            "y": random.uniform(10, 30, n).round(2),
        }
    )
    truth.loc[n - 3, "town"] = "Genève"
    truth.loc[n - 1, ["size", "sold"]] = 1400.5, pd.Timestamp("2021-12-31")
    separator = draw(st.sampled_from(",;\t|"))
    has_decimal_comma = separator != "," and draw(st.booleans())

    cells = truth.assign(sold=truth.sold.dt.strftime(draw(st.sampled_from(DATE_SPELLINGS))))
    for name in ("size", "y"):
        spelled = truth[name].map(NUMBER_SPELLINGS[draw(st.sampled_from(list(NUMBER_SPELLINGS)))])
        cells[name] = spelled.str.translate(EUROPEAN) if has_decimal_comma else spelled
    for name, gaps in (("size", ["", "NA", "unclear"]), ("y", ["", "On request", "-999"])):
        gap = draw(st.sampled_from([None, *gaps]))
        if gap is not None:
            rows = [n // 3, n - 15]
            cells.loc[rows, name], truth.loc[rows, name] = gap, np.nan
    return Written(
        truth=truth,
        cells=cells,
        form=draw(st.sampled_from(["csv", "csv", "csv.gz", "parquet", "jsonl", "xlsx"])),
        separator=separator,
        encoding=draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])),
        line_end=draw(st.sampled_from(["\n", "\r\n", "\r"])),
        has_title=draw(st.booleans()),
        has_totals=draw(st.booleans()),
        batch_rows=draw(st.integers(n // 8, n)),
    )


def save(written, folder):
    path, cells = folder / f"table.{written.form}", written.cells
    if written.has_totals:
        largest = cells.y[written.truth.y.idxmax()]
        cells = pd.concat([cells, pd.DataFrame({"town": ["Total", "Maximum"], "y": largest})], ignore_index=True)
    if written.form == "parquet":
        cells.to_parquet(path, row_group_size=len(cells) // 3)
    elif written.form == "jsonl":
        cells.to_json(path, orient="records", lines=True)
    elif written.form == "xlsx":
        cells.to_excel(path, index=False, startrow=2 * written.has_title)
    else:
        text = "Simulated sales\n" * written.has_title + cells.to_csv(index=False, sep=written.separator)
        with pd.io.common.get_handle(path, "wb", compression="infer", is_text=False) as opened:
            opened.handle.write(text.replace("\n", written.line_end).encode(written.encoding))
    return path


def study_of(opened, roles, method):
    methods = choose_methods(Options(method=method))
    return loading.Loader(roles, Dialect(), Options(method=method), methods, run_here).study(opened)


def load(path):
    return study_of(open_table(path, Dialect(), ["y"]), Roles("y", categorical=["grade", "shop"]), "linear")


def assert_are_the_values(schema, raw, truth):
    assert schema.names == ["town", "grade", "shop", "size", "sold"]
    for j, name in enumerate(schema.names[:3]):
        assert raw[:, j].min() >= 0, f"a level of {name} is unseen"
        assert_array_equal(np.array(schema.columns[j].levels)[raw[:, j].astype(int)], truth[name].to_numpy(str))
    assert_allclose(raw[:, 3], truth["size"], rtol=1e-12)
    assert_array_equal(raw[:, 4], (truth.sold - pd.Timestamp(0)).dt.days)


@settings(max_examples=25, phases=[Phase.generate])
@given(written_tables())
def test_every_route_reads_what_was_written(tmp_path, written):
    path = save(written, tmp_path)
    labelled = written.truth.dropna(subset="y")
    whole = load(path).training
    assert_are_the_values(whole.schema, whole.raw, labelled)
    assert_allclose(whole.y, labelled.y, rtol=1e-12)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BATCH_CELLS", written.batch_rows * len(written.cells.columns))
        batched = load(path).training
        assert batched.schema == whole.schema
        assert_array_equal(batched.raw, whole.raw)

        opened, read = open_by(whole.schema, open_table(path, Dialect(), whole.schema.names), Dialect())
        new_rows = np.vstack([read(table) for table in opened.as_written().scan()])
        assert_are_the_values(whole.schema, new_rows[labelled.index], labelled)

        patch.setitem(loading.STREAM_FROM, "linear", 0)
        patch.setitem(surveyor.SAMPLE_CELLS, "linear", 0)
        patch.setattr(surveyor, "_LEAST_SAMPLE_ROWS", 100)
        streamed = load(path)
        batches = list(streamed.stream.batches())
        assert_are_the_values(streamed.training.schema, np.vstack([batch.raw for batch in batches]), labelled)
        assert_allclose(np.concatenate([batch.y for batch in batches]), labelled.y, rtol=1e-12)
        assert streamed.total_rows == len(labelled)


def test_a_streamed_fit_knows_every_level_of_a_large_category(streaming):
    rng = np.random.default_rng(0)
    shops = np.concatenate([rng.integers(0, 5, 20_000), np.arange(2600)])
    table = pd.DataFrame({"shop": [f"shop {k}" for k in shops], "y": rng.normal(size=len(shops))})
    assert len(load_frame(table).training.schema.columns[0].levels) == 2600


def load_frame(table):
    return study_of(open_table(table, Dialect()), Roles("y"), "boosting")


def test_a_streamed_fit_finds_a_code_that_its_sample_lacks(streaming):
    rng = np.random.default_rng(0)
    x = rng.normal(size=60_000)
    table = pd.DataFrame({"x": x, "y": 2 * x + 0.1 * rng.normal(size=len(x))})
    table.loc[[7, 41_000], "x"] = -999
    model = lw.compare(table, "y", method="linear").model
    assert model.predict({"x": 1})[0] == pytest.approx(2, abs=0.01)
