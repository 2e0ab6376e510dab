"""Delimited text and JSON Lines, read by DuckDB."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.table.cells import is_text
from leastwise.table.duck import batches, connect, literal_path, quoted
from leastwise.table.layout import estimate_lines, find_layout, first_lines
from leastwise.table.limits import MOST_CELL_CHARACTERS, MOST_LINE_BYTES
from leastwise.table.names import unique_names
from leastwise.table.source import Dialect, Source
from leastwise.table.text import TextFile


def open_delimited(file: TextFile, name: str, dialect: Dialect, expected: Sequence[str]) -> Source:
    layout = find_layout(file, name, expected)
    names = [layout.names[j] for j in layout.kept]
    if not names:
        raise InputError(f"{name} is empty.")

    def query(typed: bool, ragged: bool) -> str:
        typed = typed and dialect.decimal != "comma"
        kinds = {f"c{j}": "DOUBLE" if typed and plain else "VARCHAR" for j, plain in enumerate(layout.plain)}
        return (
            f"SELECT {', '.join(f'c{j}' for j in layout.kept)} FROM read_csv({literal_path(file.path)}, "
            f"auto_detect=false, header=false, skip={layout.skip}, delim={quoted(layout.separator)}, "
            f"quote='\"', escape='\"', compression='none', columns={kinds}, max_line_size={MOST_LINE_BYTES}, "
            f"buffer_size={4 * MOST_LINE_BYTES}, null_padding={ragged}, parallel={not ragged})"
        )

    def scan(verbatim: bool) -> Iterator[Any]:
        """Read the quick way for as long as the file allows, then carry on from there with every cell as text."""
        done = 0
        for ragged in (False, True):
            try:
                seen = 0
                for table in batches(query(not (verbatim or ragged), ragged), len(names)):
                    table = tidy_rows(table.rename_columns(names), name)
                    fresh, seen = table.slice(min(max(done - seen, 0), table.num_rows)), seen + table.num_rows
                    done += fresh.num_rows
                    yield fresh
                return
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                if ragged:
                    raise InputError(f"Cannot read {name}. {_explain(error)}") from error

    return Source(name, names, scan, layout.rows)


def _explain(error: Exception) -> str:
    text = str(error)
    line = f"Line {found[1]}" if (found := re.search(r"Line: (\d+)", text)) else "A line"
    if found := re.search(r"Expected Number of Columns: (\d+)", text):
        return (
            f"{line} has more than the {found[1]} cells of the header. Put quotes around cells that hold the separator."
        )
    if "unterminated quote" in text:
        return f"{line} has a quote that is not closed. Double any quote inside a quoted cell."
    if "line size" in text:
        return f"{line} is longer than the limit of {MOST_LINE_BYTES:,} bytes."
    return text.splitlines()[0][:300]


def tidy_rows(table: Any, name: str) -> Any:
    """Drop empty rows and comments, and refuse oversized cells."""
    blank = None
    for position, cells in enumerate(table.columns):
        if (
            is_text(cells)
            and cells.nbytes > MOST_CELL_CHARACTERS
            and (pc.max(pc.binary_length(cells)).as_py() or 0) > MOST_CELL_CHARACTERS
        ):
            raise InputError(
                f"{name}: a cell in {table.column_names[position]!r} is longer than the limit of "
                f"{MOST_CELL_CHARACTERS:,} bytes."
            )
    for position in reversed(range(table.num_columns)):
        cells = table.column(position)
        empty = cells.is_null()
        if is_text(cells):
            pattern = r"^\s*(# .*|```\w*)?\s*$" if position == 0 and table.num_columns > 1 else r"^\s*$"
            empty = pc.match_substring_regex(cells, pattern).fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table if blank is None else table.filter(pc.invert(blank))


def open_json_lines(file: TextFile, name: str) -> Source:
    """Every value is read as text, so that no type or date order is guessed for us."""
    rows = estimate_lines(file, first_lines(file, name))
    where = literal_path(file.path)
    try:
        with connect() as connection:
            keys = connection.sql(
                f"SELECT * FROM read_json({where}, sample_size=-1, maximum_depth=1, records=true, "
                "map_inference_threshold=-1, field_appearance_threshold=0)"
            ).columns
    except duckdb.Error as error:
        raise InputError(
            f"Cannot read {name} as JSON Lines, one object a line. {_explain(error).replace(str(file.path), name)}"
        ) from error
    kinds = ", ".join(f"{quoted(key)}: 'VARCHAR'" for key in keys)
    names = unique_names(keys)

    def scan(_: bool) -> Iterator[Any]:
        for table in batches(f"SELECT * FROM read_json({literal_path(file.path)}, columns={{{kinds}}})", len(keys)):
            yield tidy_rows(table.rename_columns(names), name)

    return Source(name, names, scan, rows)
