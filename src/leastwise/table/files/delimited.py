"""Delimited text and JSON Lines, read by DuckDB."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import duckdb
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.dialect import Dialect
from leastwise.table.files import duck
from leastwise.table.files.layout import find_layout
from leastwise.table.files.rows import only_data
from leastwise.table.files.text import TextFile, wrong_encoding
from leastwise.table.limits import MOST_LINE_BYTES
from leastwise.table.names import unique_names
from leastwise.table.source import Source

_READ_ERRORS = (duckdb.Error, OSError, pa.ArrowException)
_MOST_QUOTED_CHARACTERS = 300
_OPEN_QUOTE = "has a quote that is not closed. Double any quote inside a quoted cell."


class _DelimitedFile:
    """Read the quick way for as long as the file allows: in parallel, and with plain numbers as doubles."""

    def __init__(self, file: TextFile, dialect: Dialect, expected: Sequence[str]) -> None:
        self.file = file
        self.layout = find_layout(file, dialect, expected)
        file.check_last_line()
        self.names = [self.layout.names[j] for j in self.layout.kept]
        self.notes = list(self.layout.notes)
        self.is_irregular = False

    def batches(self, verbatim: frozenset[str]) -> Iterator[pa.Table]:
        done = 0
        if not self.is_irregular:
            try:
                for table in self._tables(verbatim):
                    done += table.num_rows
                    yield table
                return
            except _READ_ERRORS:  # a word among numbers, a short row, or a change of line ends
                self._make_patient()
        try:
            for table in self._tables(frozenset(self.names)):
                yield table.slice(min(done, table.num_rows))
                done = max(done - table.num_rows, 0)
        except _READ_ERRORS as error:
            raise InputError(f"Cannot read {self.file.name}. {_explain(error)}") from error

    def _make_patient(self) -> None:
        try:
            self.file.end_lines_alike()
        except UnicodeError as error:
            raise wrong_encoding(self.file.name, "UTF-8") from error
        self._check_quotes()
        self.is_irregular = True

    def _check_quotes(self) -> None:
        """When it pads short rows, DuckDB takes a quote that is never closed for the end of the file."""
        with self.file.lines() as lines:
            if sum(line.count('"') for line in islice(lines, self.layout.skip, None)) % 2 == 0:
                return
        with self.file.lines() as lines:  # the odd one may be harmless, as in 5" pipe
            rows = csv.reader(islice(lines, self.layout.skip, None), delimiter=self.layout.separator, strict=True)
            last_whole_line = 0
            try:
                for _ in rows:
                    last_whole_line = rows.line_num
            except csv.Error as error:
                line = self.layout.skip + last_whole_line + 1
                raise InputError(f"Cannot read {self.file.name}. Line {line} {_OPEN_QUOTE}") from error

    def _tables(self, verbatim: frozenset[str]) -> Iterator[pa.Table]:
        layout = self.layout
        types = {
            f"c{j}": "DOUBLE" if is_plain and name not in verbatim else "VARCHAR"
            for j, (name, is_plain) in enumerate(zip(layout.names, layout.plain, strict=True))
        }
        query = f"""
            SELECT {", ".join(f"c{j}" for j in layout.kept)} FROM read_csv(
                {duck.literal_path(self.file.path)}, auto_detect=false, hive_partitioning=false, compression='none',
                header=false, skip={layout.skip}, columns={types},
                delim={duck.quoted(layout.separator)}, quote='"', escape='"',
                max_line_size={MOST_LINE_BYTES}, buffer_size={4 * MOST_LINE_BYTES},
                null_padding={self.is_irregular}, parallel={not self.is_irregular})"""
        for table in duck.batches(query, len(self.names)):
            yield only_data(table.rename_columns(self.names), self.file.name, self.notes)


def open_delimited(file: TextFile, dialect: Dialect, expected: Sequence[str]) -> Source:
    delimited = _DelimitedFile(file, dialect, expected)
    return Source(
        name=file.name,
        columns=delimited.names,
        batches=delimited.batches,
        rows=file.estimate_lines(),
        is_text_file=True,
        is_comma_separated=delimited.layout.separator == ",",
        notes=delimited.notes,
        advice="If they are split wrongly, use --separator." if len(delimited.names) == 1 else "",
    )


def _explain(error: Exception) -> str:
    text = str(error)
    number = re.search(r"Line: (\d+)", text)
    line = f"Line {number[1]}" if number else "A line"
    if found := re.search(r"Expected Number of Columns: (\d+)", text):
        return (
            f"{line} has more than the {found[1]} cells of the header. Put quotes around cells that hold the "
            "separator, or use --separator or --header-row."
        )
    if "unterminated quote" in text:
        return f"{line} {_OPEN_QUOTE}"
    if "line size" in text:
        return f"{line} is longer than the limit of {MOST_LINE_BYTES:,} bytes."
    return text.splitlines()[0][:_MOST_QUOTED_CHARACTERS]


def open_json_lines(file: TextFile) -> Source:
    """Every value is read as text, so that no type or date order is guessed for us."""
    rows = file.estimate_lines()
    if file.encoding == "utf-8-sig":  # DuckDB takes no byte-order mark in JSON
        with file.lines() as lines:
            file.rewrite(lines)
    settings = f"{duck.literal_path(file.path)}, hive_partitioning=false, compression='uncompressed', records=true"
    every_key = "sample_size=-1, maximum_depth=1, map_inference_threshold=-1, field_appearance_threshold=0"
    try:
        with duck.connect() as connection:
            keys = connection.sql(f"SELECT * FROM read_json({settings}, {every_key})").columns
    except duckdb.Error as error:
        cause = _explain(error).replace(str(file.path.absolute()), file.name)
        raise InputError(f"Cannot read {file.name} as JSON Lines, one object a line. {cause}") from error
    types = ", ".join(f"{duck.quoted(key)}: 'VARCHAR'" for key in keys)
    names = unique_names(keys)
    notes: list[str] = []

    def batches(_: frozenset[str]) -> Iterator[pa.Table]:
        for table in duck.batches(f"SELECT * FROM read_json({settings}, columns={{{types}}})", len(keys)):
            yield only_data(table.rename_columns(names), file.name, notes)

    return Source(name=file.name, columns=names, batches=batches, rows=rows, notes=notes)
