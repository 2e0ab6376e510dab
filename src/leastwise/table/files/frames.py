"""Tables that are already in memory."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.runtime.long_tables import each_column
from leastwise.table.cells import written
from leastwise.table.files.periods import periods_as_dates
from leastwise.table.inputs import Records, TableLike, is_arrow_stream, is_lazy_frame, is_pandas
from leastwise.table.names import unique_names


class _Column(NamedTuple):
    title: object
    cells: Collection[object]


def arrow_table(frame: TableLike) -> pa.Table:
    """A pandas, Polars or Arrow table, a mapping of columns, a list of records or a 2-D array, as Arrow."""
    if is_lazy_frame(frame):
        frame = frame.collect()
    # pandas' own export would add the index, and refuse a column of mixed types.
    if is_arrow_stream(frame) and not is_pandas(frame):
        table = frame if isinstance(frame, pa.Table) else pa.table(frame)
        return periods_as_dates(table).rename_columns(unique_names(table.column_names))

    columns = _columns(frame)
    n_rows = len(columns[0].cells) if columns else 0
    arrays = each_column(arrow_column, [column.cells for column in columns], n_rows)
    if len(set(map(len, arrays))) > 1:
        raise InputError("The columns have different lengths.")
    names = unique_names(column.title for column in columns)
    return periods_as_dates(pa.Table.from_arrays(arrays, names))


def _columns(frame: TableLike) -> list[_Column]:
    if is_pandas(frame):
        is_one_row = frame.ndim == 1
        return [_Column(title, [cells] if is_one_row else cells) for title, cells in frame.items()]
    if isinstance(frame, Mapping):
        return [_Column(title, _as_cells(value)) for title, value in frame.items()]
    if _is_list_of_records(frame):
        titles = dict.fromkeys(key for record in frame for key in record)
        return [_Column(title, [record.get(title) for record in frame]) for title in titles]
    matrix = np.asarray(frame)
    if matrix.ndim == 2:
        return [_Column("", cells) for cells in matrix.T]
    raise InputError(f"Expected a path, or a pandas, Polars or Arrow table, but got {type(frame).__name__}.")


def _as_cells(value: Any) -> Collection[object]:
    """A lone value is a column of one row."""
    return value if np.ndim(value) else [value]


def _is_list_of_records(table: object) -> TypeGuard[Records]:
    return isinstance(table, Sequence) and len(table) > 0 and isinstance(table[0], Mapping)


def arrow_column(cells: Iterable[object]) -> pa.Array:
    values = cells
    if is_pandas(cells) and isinstance(cells.dtype, np.dtype):
        values = cells.to_numpy()
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # cells of mixed types
        return pa.array(map(written, cells), pa.string())
