"""Telling apart what users pass as a table."""

import subprocess
import sys

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from leastwise.table import inputs
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table

COLUMNS = {"collect": [1.0, 2.0], "y": [3.0, 4.0]}
TABLES = {
    "pandas": pd.DataFrame(COLUMNS),
    "polars": pl.DataFrame(COLUMNS),
    "lazy polars": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "dask": dd.from_dict(COLUMNS, npartitions=2),
    "narwhals": nw.from_native(pl.DataFrame(COLUMNS)),
    "lazy narwhals": nw.from_native(pl.LazyFrame(COLUMNS)),
    "mapping": COLUMNS,
    "records": pa.table(COLUMNS).to_pylist(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_is_read_alike(kind):
    assert open_table(TABLES[kind], Dialect()).read().to_pydict() == COLUMNS


@pytest.mark.parametrize(
    ("is_kind", "kinds"),
    [
        (inputs.is_polars, ["polars", "lazy polars"]),
        (inputs.is_dask_frame, ["dask"]),
        (inputs.is_lazy_frame, ["lazy polars", "lazy narwhals"]),
    ],
)
def test_kinds_are_told_apart(is_kind, kinds):
    assert [kind for kind, table in TABLES.items() if is_kind(table)] == kinds


def test_an_array_is_no_frame():
    assert not inputs.is_frame(np.ones((2, 2)))


def test_a_path_is_told_from_frames_without_importing_their_libraries():
    script = (
        "import sys; from leastwise.table import inputs; inputs.is_polars('a.csv'); inputs.is_dask_frame('a.csv');"
        "print(*{'narwhals', 'pandas', 'polars', 'dask'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
