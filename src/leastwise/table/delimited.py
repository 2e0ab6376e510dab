"""Delimited text and JSON Lines, read by DuckDB."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.runtime import threads
from leastwise.table.header import SAMPLE_ROWS, find_header
from leastwise.table.limits import MOST_CELL_CHARACTERS, MOST_COLUMNS, MOST_LINE_BYTES, check_width
from leastwise.table.names import unique_names
from leastwise.table.source import BATCH_CELLS, Dialect, Source
from leastwise.table.text import TextFile

# Longer whole numbers, and those with a leading zero, may be codes that a double would spoil.
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d+)?|")
_COMMA_NUMBER = re.compile(r"\d,\d")
_SNIFFED_LINES = 40


def _connect() -> Any:
    settings = {
        "threads": threads.count(),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    return duckdb.connect(config=settings)  # type: ignore[arg-type]


def _quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def _literal_path(path: Any) -> str:
    return _quoted(re.sub(r"([*?\[])", r"[\1]", str(path.absolute())))


def _batches(query: str, width: int) -> Iterator[Any]:
    with _connect() as connection:
        reader = pa.RecordBatchReader.from_stream(connection.sql(query).arrow(max(BATCH_CELLS // width, 1)))
        empty = True
        for batch in reader:
            empty = False
            yield pa.Table.from_batches([batch])
        if empty:
            yield reader.schema.empty_table()


def _head(file: TextFile, name: str) -> list[str]:
    with file.lines() as lines:
        head = list(islice(iter(lambda: lines.readline(MOST_LINE_BYTES + 1), ""), SAMPLE_ROWS))
    if max(map(len, head), default=0) > MOST_LINE_BYTES:
        raise InputError(f"{name} has a line longer than the limit of {MOST_LINE_BYTES:,} bytes.")
    if not "".join(head).strip():
        raise InputError(f"{name} is empty.")
    return head


def _separator(file: TextFile, head: list[str]) -> str | None:
    """None if the file has a single column, or aligned ones."""
    lines = [line for line in head if line.strip() and not line.startswith("#")][:_SNIFFED_LINES] or head
    marks = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)]
    if (
        len(marks) < 2
        or (marks[-1] == ","
        and all(re.search(r"\d,\d", line) for line in lines if "," in line)
        and len(marks) == 2)
    ):
        return marks[0] if marks else None  # nothing to sniff: decimal commas are not separators
    sample = file.scratch("sample")
    sample.write_text("".join(lines), encoding="utf-8")
    with _connect() as connection:
        query = (
            f"SELECT Delimiter FROM sniff_csv({_literal_path(sample)}, all_varchar=true, ignore_errors=true)"
        )
        return str(connection.sql(query).fetchone()[0])


def _aligned(file: TextFile, head: list[str]) -> bool:
    """If runs of spaces separate the columns, rewrite them as tabs."""
    lines = [line.strip() for line in head if line.strip() and not line.startswith("#")]
    lines = lines[len(lines) // 2 :]
    for cell in (
        r'"[^"]*"|\S+',
        r"\S+(?: \S+)*",
    ):  # a cell may hold single spaces only if wider gaps separate
        counts = {len(re.findall(cell, line)) for line in lines}
        wide = {len(re.findall(r"\S+(?: \S+)*", line)) for line in [*lines, *head[:1]]}
        if len(counts) == 1 and min(counts) > 1:
            pattern = re.compile(r"\S+(?: \S+)*" if len(wide) == 1 and min(wide) > 1 else cell)
            with file.lines() as text:
                file.rewrite(
                    "\t".join(pattern.findall(line.replace("# ", "#", 1))) + "\n"
                    if line[0] != "#" or len(pattern.findall(line[1:])) == min(counts)
                    else "\n"
                    for line in text
                )
            return True
    return False


def open_delimited(file: TextFile, name: str, dialect: Dialect, expected: Sequence[str]) -> Source:
    head = _head(file, name)
    separator = _separator(file, head)
    if separator is None:
        single = len(expected) == 1 and " " in expected[0] and head[0].strip() == expected[0]
        if not single and _aligned(file, head):
            head = _head(file, name)
        separator = "\t"
    elif separator == "," and head[0].strip() in expected:  # one column of numbers with commas in them
        separator = "\t"
    check_width(min(line.count(separator) for line in head[-3:]) if len(head[-1]) > MOST_COLUMNS else 0, name)
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
    if spaced := any(f'{separator} "' in line for line in head):
        head = [line.replace(f'{separator} "', f'{separator}"') for line in head]
    reader, grid, line_after = csv.reader(head, delimiter=separator), [], [0]
    for row in reader:
        grid.append(row)
        line_after.append(reader.line_num)
    header = find_header(grid, expected)
    check_width(len(header.names), name)
    sample = [row for row in grid[header.first_data_row :] if len(row) == len(header.names)]
    with_commas = dialect.decimal == "comma" or any(
        _COMMA_NUMBER.search(cell) for row in sample[:50] for cell in row if "," in cell
    )
    columns = list(zip(*sample[:: max(len(sample) * len(header.names) // 4000, 1)], strict=True)) or [
        ()
    ] * len(header.names)
    numeric = [
        not with_commas and any(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells)) for cells in columns
    ]
    kept = [
        j
        for j, cells in enumerate(columns)
        if not header.blank[j] or any(row[j].strip() for row in sample) or len(head) == SAMPLE_ROWS
    ]
    skip = line_after[header.first_data_row]
    if spaced or any('"' in line for line in head[: max(skip - 1, 0)]):
        with file.lines() as lines:
            rows = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True)
            file.rewrite(
                separator.join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows
            )
        skip = 0
    elif skip:
        skip = header.first_data_row

    def query(typed: bool, ragged: bool) -> str:
        kinds = ", ".join(
            f"'c{j}': '{'DOUBLE' if typed and plain else 'VARCHAR'}'" for j, plain in enumerate(numeric)
        )
        return (
            f"SELECT {', '.join(f'c{j}' for j in kept)} FROM read_csv({_literal_path(file.path)}, auto_detect=false, header=false, "
            f"skip={skip}, delim={_quoted(separator)}, quote='\"', escape='\"', compression='none', columns={{{kinds}}}, "
            f"max_line_size={MOST_LINE_BYTES}, buffer_size={4 * MOST_LINE_BYTES}, null_padding={ragged}, parallel={not ragged})"
        )

    names = [header.names[j] for j in kept]

    def scan(verbatim: bool) -> Iterator[Any]:
        """Read the quick way for as long as the file allows, then carry on from there with every cell as text."""
        done = 0
        for ragged in (False, True):
            try:
                seen = 0
                for table in _batches(query(not (verbatim or ragged), ragged), len(names)):
                    table = tidy_rows(table.rename_columns(names), name)
                    fresh, seen = table.slice(min(max(done - seen, 0), table.num_rows)), seen + table.num_rows
                    done += fresh.num_rows
                    yield fresh
                return
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                if ragged:
                    raise InputError(f"Cannot read {name}. {_explain(error)}") from error

    estimate = int(file.path.stat().st_size / len("".join(head).encode()) * len(head))
    return Source(name, names, scan, estimate)


def _explain(error: Exception) -> str:
    text = str(error)
    line = f"Line {found[1]}" if (found := re.search(r"Line: (\d+)", text)) else "A line"
    if found := re.search(r"Expected Number of Columns: (\d+)", text):
        return f"{line} has more than the {found[1]} cells of the header. Put quotes around cells that hold the separator."
    if "unterminated quote" in text:
        return f"{line} has a quote that is not closed. Double any quote inside a quoted cell."
    if "line size" in text:
        return f"{line} is longer than the limit of {MOST_LINE_BYTES:,} bytes."
    return text.splitlines()[0][:300]


def tidy_rows(table: Any, name: str) -> Any:
    """Drop empty rows and comments, and refuse oversized cells."""
    blank = None
    for position, cells in enumerate(table.columns):
        text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        if (
            text
            and cells.nbytes > MOST_CELL_CHARACTERS
            and (pc.max(pc.binary_length(cells)).as_py() or 0) > MOST_CELL_CHARACTERS
        ):
            raise InputError(
                f"{name}: a cell in {table.column_names[position]!r} is longer than the limit of {MOST_CELL_CHARACTERS:,} bytes."
            )
    for position in reversed(range(table.num_columns)):
        cells = table.column(position)
        empty = cells.is_null()
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            pattern = r"^\s*(# .*|```\w*)?\s*$" if position == 0 and table.num_columns > 1 else r"^\s*$"
            empty = pc.match_substring_regex(cells, pattern).fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table if blank is None else table.filter(pc.invert(blank))


def open_json_lines(file: TextFile, name: str) -> Source:
    """Every value is read as text, so that no type or date order is guessed for us."""
    _head(file, name)
    where = _literal_path(file.path)
    try:
        with _connect() as connection:
            keys = connection.sql(
                f"SELECT * FROM read_json({where}, sample_size=-1, maximum_depth=1, records=true, map_inference_threshold=-1, field_appearance_threshold=0)"
            ).columns
    except duckdb.Error as error:
        raise InputError(
            f"Cannot read {name} as JSON Lines, one object a line. {_explain(error).replace(str(file.path), name)}"
        ) from error
    kinds = ", ".join(f"{_quoted(key)}: 'VARCHAR'" for key in keys)
    names = unique_names(keys)

    def scan(_: bool) -> Iterator[Any]:
        for table in _batches(
            f"SELECT * FROM read_json({_literal_path(file.path)}, columns={{{kinds}}})", len(keys)
        ):
            yield tidy_rows(table.rename_columns(names), name)

    return Source(name, names, scan)
