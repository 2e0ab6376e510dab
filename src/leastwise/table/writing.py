"""Write rows as CSV, Parquet or xlsx. Text stays text: no cell becomes a formula."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.runtime.files import PathLike, write_atomically
from leastwise.table.cells import as_text, is_numeric, plain
from leastwise.table.columns.numbers import Numbers

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+]\s?\p{Sc}?[.,]?\d[\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?\s?[%\p{Sc}]?\s*$"
# Only what a spreadsheet would show again as it was written.
_EXACT_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path}: the name must end in .csv, .parquet or .xlsx.")


def write_table(tables: Iterable[Any], path: PathLike) -> None:
    check_format(path)
    with write_atomically(path) as file:
        _WRITERS[Path(path).suffix.lower()](tables, file)


def _csv_cells(cells: Any) -> Any:
    cells = plain(cells)
    text = as_text(cells).cast(pa.large_string())
    if is_numeric(cells) or Numbers(cells).direct is not None:
        return text.fill_null("")
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    if pc.any(risky).as_py():
        text = pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    # Semicolons and tabs are quoted too: a spreadsheet may take them for separators, and start a cell after one.
    special = pc.match_substring_regex(text, '[",\n\r;\t]')
    if pc.any(special).as_py():
        text = pc.if_else(
            special, pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), r"(?s)^(.+)$", r'"\1"'), text
        )
    return text.fill_null("")


def write_csv(tables: Iterable[Any], file: BinaryIO) -> None:
    comma, newline = (pa.scalar(mark, pa.large_string()) for mark in ",\n")
    for index, table in enumerate(tables):
        if index == 0:
            file.write((",".join(_csv_cells(pa.array(table.column_names)).to_pylist()) + "\n").encode())
        if table.num_rows:
            lines = pc.binary_join_element_wise(*map(_csv_cells, table.columns), comma)
            file.write(pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), newline)[0].as_buffer())
            file.write(b"\n")


def _write_parquet(tables: Iterable[Any], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    rest = iter(tables)
    first = next(rest)
    plain_numbers = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(file, first.schema, use_dictionary=plain_numbers) as writer:
        writer.write_table(first)
        for table in rest:
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"A column changes type from one input file to the next: {error}. Write CSV instead."
                ) from error


def _sheet_values(cells: Any) -> list[Any]:
    cells = plain(cells)
    if is_numeric(cells) or pa.types.is_boolean(cells.type):
        return [
            cell
            if cell is None or (math.isfinite(cell) and not (isinstance(cell, int) and abs(cell) >= 10**15))
            else str(cell)
            for cell in cells.to_pylist()
        ]
    text = as_text(cells)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _SHEET_CHARACTERS:
        raise InputError(
            f"A cell is longer than the {_SHEET_CHARACTERS:,} characters that a sheet can hold. "
            "Write CSV or Parquet instead."
        )
    numbers = pc.all(pc.match_substring_regex(text, _EXACT_NUMBER)).as_py()
    return list((text.cast(pa.float64()) if numbers else text).to_pylist())


def _write_sheet(tables: Iterable[Any], file: BinaryIO) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, row = book.add_worksheet("predictions"), 0
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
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
