"""Running DuckDB, with nothing but its built-in extensions."""

import re
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa

from leastwise.runtime import threads
from leastwise.table.source import BATCH_CELLS


def connect() -> Any:
    settings = {"threads": threads.count(), "autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config=settings)  # type: ignore[arg-type]
    return connection.execute("SET enable_progress_bar = false")  # it would be drawn on standard output


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def literal_path(path: Any) -> str:
    return quoted(re.sub(r"([*?\[])", r"[\1]", str(path.absolute())))


def batches(query: str, width: int) -> Iterator[Any]:
    with connect() as connection:
        reader = pa.RecordBatchReader.from_stream(connection.sql(query).arrow(max(BATCH_CELLS // width, 1)))
        empty = True
        for batch in reader:
            empty = False
            yield pa.Table.from_batches([batch])
        if empty:
            yield reader.schema.empty_table()
