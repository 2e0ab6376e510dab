"""Spreadsheets, Parquet, ARFF and data frames."""

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.table.header import SAMPLE_ROWS, Header, find_header
from leastwise.table.names import find_columns, listing, name_key, unique_names
from leastwise.table.source import BATCH_CELLS, Source
from leastwise.table.text import TextFile


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return "" if cell is None else str(cell)


def _sheet_column(cells: Sequence[Any]) -> Any:
    kinds = {type(cell) for cell in cells if cell != ""}
    if kinds <= {float, int}:
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    if kinds == {datetime.date}:
        return pa.array([cell or None for cell in cells], pa.date32())
    return pa.array([_cell_text(cell) or None for cell in cells], pa.string())


def open_spreadsheet(path: Path, name: str, sheet: str | None, expected: Sequence[str]) -> Source:
    from python_calamine import CalamineError, CalamineWorkbook

    from leastwise.table.delimited import tidy_rows

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        titles = find_columns([sheet], book.sheet_names, name, "sheet") if sheet else book.sheet_names
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
        grids = {title: rows for title, found in sheets.items() if (rows := found.to_python())}
    except CalamineError as error:
        raise InputError(f"Cannot read {name} as a spreadsheet: {error}.") from error
    headers: dict[str, Header] = {
        title: find_header([list(map(_cell_text, row)) for row in rows[:SAMPLE_ROWS]], expected)
        for title, rows in grids.items()
    }
    keys = set(map(name_key, expected))
    fitting = [title for title, header in headers.items() if keys <= set(map(name_key, header.names))] or list(headers)
    if len(fitting) != 1:
        raise InputError(
            f"{name} has data in the sheets {listing(fitting)}. Choose one with --sheet."
            if fitting
            else f"{name} is empty."
        )
    header = headers[fitting[0]]
    rows = grids[fitting[0]][header.first_data_row :]
    columns = {title: _sheet_column([row[j] for row in rows]) for j, title in enumerate(header.names)}
    named = zip(columns.items(), header.blank, strict=True)
    table = pa.table(
        {title: cells for (title, cells), blank in named if not (blank and cells.null_count == len(cells))}
    )
    return Source.of(name, tidy_rows(table, name))


def open_arff(file: TextFile, name: str) -> Source:
    import arff

    with file.lines() as lines:  # the library has no dates, and we read those from text anyway
        text = re.sub(r"""(?im)^(@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*$""", r"\1string", lines.read())
    try:
        found = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"Cannot read {name} as ARFF: {error}") from error
    columns = [pa.array([row[j] for row in found["data"]]) for j in range(len(found["attributes"]))]
    columns = [
        _with_levels(cells, kind) if isinstance(kind, list) else cells
        for cells, (_, kind) in zip(columns, found["attributes"], strict=True)
    ]
    return Source.of(name, pa.table(columns, unique_names(title for title, _ in found["attributes"])))


def _with_levels(cells: Any, levels: list[str]) -> Any:
    codes = pc.index_in(cells.cast(pa.string()), pa.array(levels, pa.string()))
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=True)


@dataclass(frozen=True)
class RowGroup:
    path: str
    index: int
    stored: list[str]
    names: list[str]

    def batches(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(
                self.path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
            ) as file:
                order = None if file.schema_arrow.names == self.stored else self.stored
                size = max(BATCH_CELLS // len(self.names), 1)
                for batch in file.iter_batches(size, [self.index], order, use_threads=False):
                    yield pa.Table.from_batches([batch]).rename_columns(self.names)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.path} is damaged: {str(error).splitlines()[0]}") from error


def read_part(part: Any) -> Iterator[Any]:
    """The batches of a row group, a whole source, or a Dask partition that may not have been computed yet."""
    if isinstance(part, RowGroup):
        return part.batches()
    if not isinstance(part, Source):
        part = Source.of("the table", arrow_table(part.compute() if hasattr(part, "__dask_graph__") else part))
    return part.scan(False)


def open_parquet(paths: Sequence[Path], name: str) -> Source:
    import pyarrow.parquet as pq

    groups: list[tuple[int, RowGroup]] = []
    first, rows = None, 0
    for path in paths:
        try:
            with pq.ParquetFile(path) as file:
                schema, metadata = file.schema_arrow, file.metadata
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is damaged or is not Parquet: {str(error).splitlines()[0]}") from error
        schema = pa.schema(
            [
                field
                for field in schema
                if not field.name.startswith("__index_level_") and field.name != "__null_dask_index__"
            ]
        )
        first = schema if first is None else first
        require_same_columns(_described(schema), _described(first), path, paths[0])
        for index in range(metadata.num_row_groups):
            groups.append((rows, RowGroup(str(path.absolute()), index, first.names, unique_names(first.names))))
            rows += metadata.row_group(index).num_rows
    assert first is not None
    names, empty = unique_names(first.names), first.empty_table()

    def scan(_: bool) -> Iterator[Any]:
        if not rows:
            yield empty.rename_columns(names)
        for _before, group in groups:
            yield from group.batches()

    return Source(name, names, scan, rows, parts=groups)


def _described(schema: Any) -> list[str]:
    def family(kind: Any) -> str:
        numeric = (
            pa.types.is_integer(kind)
            or pa.types.is_floating(kind)
            or pa.types.is_decimal(kind)
            or pa.types.is_null(kind)
        )
        return "number" if numeric else "date" if pa.types.is_temporal(kind) else "text"

    return [f"{field.name} ({family(field.type)})" for field in schema]


def require_same_columns(own: Sequence[str], first: Sequence[str], path: Path, first_path: Path) -> None:
    if odd := sorted(set(own) ^ set(first)):
        raise InputError(f"{path} has other columns than {first_path.name}: they differ in {listing(odd)}.")


def arrow_table(frame: Any) -> Any:
    """A pandas, Polars or Arrow table, a mapping of columns, a list of records or a 2-D array, as Arrow."""
    if hasattr(frame, "iloc") and frame.ndim == 2:
        pairs = list(frame.items())
    elif hasattr(frame, "iloc"):  # one row, as a Series
        pairs = [(title, [cell]) for title, cell in frame.items()]
    elif hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "collect"):
        table = (
            frame if isinstance(frame, pa.Table) else pa.table(frame.collect() if hasattr(frame, "collect") else frame)
        )
        return table.rename_columns(unique_names(table.column_names))
    elif isinstance(frame, Mapping):
        pairs = [(title, cells if np.ndim(cells) else [cells]) for title, cells in frame.items()]
    elif isinstance(frame, Sequence) and frame and isinstance(frame[0], Mapping):
        pairs = [
            (title, [record.get(title) for record in frame])
            for title in dict.fromkeys(key for record in frame for key in record)
        ]
    elif np.ndim(frame) == 2:
        pairs = [("", cells) for cells in np.asarray(frame).T]
    else:
        raise InputError(f"Expected a path, or a pandas, Polars or Arrow table, but got {type(frame).__name__}.")
    columns = [arrow_column(cells) for _, cells in pairs]
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns have different lengths.")
    return pa.Table.from_arrays(columns, unique_names(title for title, _ in pairs))


def arrow_column(cells: Any) -> Any:
    if type(getattr(cells, "dtype", None)).__name__ == "PeriodDtype":
        cells = cells.dt.to_timestamp()
    try:
        return pa.array(
            cells.to_numpy() if isinstance(getattr(cells, "dtype", 0), np.dtype) and hasattr(cells, "iloc") else cells,
            from_pandas=True,
        )
    except (pa.ArrowException, OverflowError, TypeError):  # cells of mixed types
        return pa.array([_cell_text(cell) for cell in cells], pa.string())
