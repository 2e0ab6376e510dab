"""Running DuckDB, with nothing but its built-in extensions."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from leastwise.runtime import threads
from leastwise.table.source import batch_rows


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"threads": threads.count(), "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    return connection.execute("SET enable_progress_bar = false")  # it would be drawn on standard output


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def literal_path(path: Path) -> str:
    return quoted(re.sub(r"([*?\[])", r"[\1]", str(path.absolute())))


def batches(query: str, width: int) -> Iterator[pa.Table]:
    with connect() as connection:
        reader = pa.RecordBatchReader.from_stream(connection.sql(query).arrow(batch_rows(width)))
        empty = True
        for batch in reader:
            empty = False
            yield pa.Table.from_batches([batch])
        if empty:
            yield reader.schema.empty_table()
