"""Write rows as CSV, Parquet or xlsx. Text stays text: no cell becomes a formula."""

import math
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.runtime import threads
from leastwise.runtime.arrays import blocks
from leastwise.runtime.files import PathLike, write_atomically
from leastwise.runtime.overlap import consume
from leastwise.table.cells import LARGEST_EXACT_WHOLE, Cells, as_text, is_numeric, plain
from leastwise.table.columns.numbers import Numbers

# The most that a sheet, and one of its cells, can hold.
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_SHEET_CHARACTERS = 32_767
# Lines are made in blocks that are worth a thread, and small enough for their memory to be used again.
_BLOCK_CELLS = 2**17
_LEAST_BLOCK_ROWS = 1024
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+]\s?\p{Sc}?[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?\s?[%\p{Sc}]?\s*$"
# Semicolons and tabs too: a spreadsheet may take them for separators, and start a cell after one.
_NEEDS_QUOTES = '[",\n\r;\t]'
# Only what a spreadsheet would show again as it was written.
_EXACT_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: the name must end in .csv, .parquet or .xlsx.")


def write_table(tables: Iterable[pa.Table], path: PathLike) -> None:
    check_format(path)
    with write_atomically(path) as file:
        _WRITERS[Path(path).suffix.lower()](tables, file)


def write_csv(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    def write(table: pa.Table) -> None:
        block_rows = max(_BLOCK_CELLS // table.num_columns, _LEAST_BLOCK_ROWS)
        for lines in threads.each(lambda rows: _csv_lines(table[rows]), blocks(table.num_rows, block_rows)):
            file.write(lines)
            file.write(b"\n")

    rest = iter(tables)
    first = next(rest)
    names = _csv_cells(pa.array(first.column_names)).to_pylist()
    file.write(",".join(names).encode() + b"\n")
    consume(write, chain([first], rest))


def _csv_lines(table: pa.Table) -> pa.Buffer:
    """Without a line end after the last."""
    comma = pa.scalar(",", pa.large_string())
    newline = pa.scalar("\n", pa.large_string())
    lines = pc.binary_join_element_wise(*map(_csv_cells, table.columns), comma)
    as_one_list = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(as_one_list, newline)[0].as_buffer()


def _csv_cells(cells: Cells) -> pa.Array:
    cells = plain(cells)
    text = as_text(cells).cast(pa.large_string())
    are_plain_numbers = is_numeric(cells) or Numbers(cells).direct is not None
    if not are_plain_numbers:
        text = _quoted(_without_formulas(text))
    return text.fill_null("")


def _without_formulas(text: pa.Array) -> pa.Array:
    """An apostrophe in front keeps a spreadsheet from running a cell."""
    is_risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    if not pc.any(is_risky).as_py():
        return text
    return pc.if_else(is_risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _quoted(text: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(text, _NEEDS_QUOTES)
    if not pc.any(needs_quotes).as_py():
        return text
    escaped = pc.replace_substring(text, '"', '""')
    in_quotes = pc.replace_substring_regex(escaped, r"(?s)^(.+)$", r'"\1"')
    return pc.if_else(needs_quotes, in_quotes, text)


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    rest = iter(tables)
    first = next(rest)
    may_repeat = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=may_repeat) as writer:
        consume(lambda table: writer.write_table(_cast(table, first.schema)), chain([first], rest))


def _cast(table: pa.Table, schema: pa.Schema) -> pa.Table:
    try:
        return table if table.schema == schema else table.cast(schema)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f"A column changes type from one input file to the next: {error}. Write CSV instead."
        ) from error


def _sheet_values(cells: Cells) -> list[object]:
    cells = plain(cells)
    if is_numeric(cells) or pa.types.is_boolean(cells.type):
        return list(map(_sheet_number, cells.to_pylist()))
    text = as_text(cells)
    longest = pc.max(pc.utf8_length(text)).as_py() or 0
    if longest > _SHEET_CHARACTERS:
        raise InputError(
            f"A cell is longer than the {_SHEET_CHARACTERS:,} characters that a sheet can hold. "
            "Write CSV or Parquet instead."
        )
    are_numbers = pc.all(pc.match_substring_regex(text, _EXACT_NUMBER)).as_py()
    values = text.cast(pa.float64()) if are_numbers else text
    return list(values.to_pylist())


def _sheet_number(number: float | None) -> float | str | None:
    """As text if a sheet cannot hold it."""
    if number is None:
        return None
    has_too_many_digits = isinstance(number, int) and abs(number) >= LARGEST_EXACT_WHOLE
    return number if math.isfinite(number) and not has_too_many_digits else str(number)


def _write_sheet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet("predictions")
        # Left to itself, the library would take some texts for formulas or links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        row = 0
        for table in tables:
            if row + table.num_rows >= _SHEET_ROWS or table.num_columns > _SHEET_COLUMNS:
                raise InputError(
                    f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write CSV or Parquet instead."
                )
            if row == 0:
                sheet.write_row(0, 0, table.column_names)
            for values in zip(*map(_sheet_values, table.columns), strict=True):
                row += 1
                sheet.write_row(row, 0, values)


_WRITERS = {"": write_csv, ".csv": write_csv, ".txt": write_csv, ".parquet": _write_parquet, ".xlsx": _write_sheet}
