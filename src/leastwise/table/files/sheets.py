"""Spreadsheets."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError

from leastwise.errors import InputError
from leastwise.table.cells import written
from leastwise.table.dialect import Dialect
from leastwise.table.files.header import SAMPLE_ROWS, Header, find_header
from leastwise.table.files.rows import only_data
from leastwise.table.names import find_columns, listing, name_key
from leastwise.table.source import Source

Grid = list[list[object]]


def open_spreadsheet(path: Path, name: str, dialect: Dialect, expected: Sequence[str]) -> Source:
    grids = _read_grids(path, name, dialect.sheet)
    headers = {title: _header_of(grid, name, dialect, expected) for title, grid in grids.items()}
    title = _choose_sheet(headers, name, expected)
    header = headers[title]

    rows = grids[title][header.first_data_row :]
    columns = {}
    for j, column_name in enumerate(header.names):
        cells = _column([row[j] for row in rows])
        if not header.blank[j] or cells.null_count < len(cells):
            columns[column_name] = cells
    notes = list(header.notes)
    return replace(Source.of(name, only_data(pa.table(columns), name, notes)), notes=notes)


def _read_grids(path: Path, name: str, sheet: str | None) -> dict[str, Grid]:
    """The sheets that are not empty, by title."""
    try:
        book = _open_book(path)
        titles = find_columns([sheet], book.sheet_names, name, "sheet") if sheet else book.sheet_names
        grids = {title: _grid(book.get_sheet_by_name(title, load_merged_cells=True)) for title in titles}
    except PasswordError as error:
        raise InputError(f"{name} is protected by a password. Save it without one.") from error
    except CalamineError as error:
        raise InputError(f"{name} is damaged, encrypted or not a spreadsheet: {error}.") from error
    return {title: grid for title, grid in grids.items() if grid}


def _open_book(path: Path) -> CalamineWorkbook:
    """By its contents, since its name may mislead. Only by its name does the library say why it cannot."""
    try:
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError:
        return CalamineWorkbook.from_path(path)


def _grid(sheet: CalamineSheet) -> Grid:
    """From the sheet's first row and its first column in use. A merged cell counts in each of its rows."""
    if sheet.start is None:
        return []
    first_row, first_column = sheet.start
    grid: Grid = [[""] * sheet.width for _ in range(first_row)]
    grid += map(list, sheet.to_python())
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        column = left - first_column
        if 0 <= column < sheet.width:
            for row in grid[top + 1 : bottom + 1]:
                row[column] = grid[top][column]
    return grid


def _header_of(grid: Grid, name: str, dialect: Dialect, expected: Sequence[str]) -> Header:
    header_row = dialect.header_row or 0
    head = [list(map(written, row)) for row in grid[: SAMPLE_ROWS + header_row]]
    while len(head) < header_row:  # this is no error, since another sheet may be the one meant
        head.append([""] * len(grid[0]))
    return find_header(head, expected, dialect.header_row, name)


def _choose_sheet(headers: dict[str, Header], name: str, expected: Sequence[str]) -> str:
    if not headers:
        raise InputError(f"{name} is empty.")
    keys = set(map(name_key, expected))
    fitting = [title for title, header in headers.items() if keys <= set(map(name_key, header.names))]
    fitting = fitting or list(headers)
    if len(fitting) > 1:
        raise InputError(f"{name} has data in the sheets {listing(fitting)}. Choose one with --sheet.")
    return fitting[0]


def _column(cells: Sequence[object]) -> pa.Array:
    values = [None if cell == "" else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {float, int}:
        return pa.array(values, pa.float64())
    if kinds == {datetime.date}:
        return pa.array(values, pa.date32())
    if kinds == {datetime.timedelta}:
        return pa.array(values, pa.duration("us"))
    return pa.array([written(value) or None for value in values], pa.string())
