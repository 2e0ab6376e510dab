"""Tables that are already in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.table.cells import written
from leastwise.table.files.periods import periods_as_dates
from leastwise.table.names import unique_names


def arrow_table(frame: Any) -> pa.Table:
    """A pandas, Polars or Arrow table, a mapping of columns, a list of records or a 2-D array, as Arrow."""
    is_pandas = hasattr(frame, "iloc")
    if not is_pandas and hasattr(frame, "collect"):  # a lazy Polars frame
        frame = frame.collect()
    if not is_pandas and hasattr(frame, "__arrow_c_stream__"):
        table = frame if isinstance(frame, pa.Table) else pa.table(frame)
        return periods_as_dates(table).rename_columns(unique_names(table.column_names))

    named = _named_columns(frame)
    columns = [arrow_column(cells) for _, cells in named]
    if len(set(map(len, columns))) > 1:
        raise InputError("The columns have different lengths.")
    return periods_as_dates(pa.Table.from_arrays(columns, unique_names(title for title, _ in named)))


def _named_columns(frame: Any) -> list[tuple[object, object]]:
    if hasattr(frame, "iloc"):
        is_one_row = frame.ndim == 1
        return [(title, [cells] if is_one_row else cells) for title, cells in frame.items()]
    if isinstance(frame, Mapping):
        return [(title, cells if np.ndim(cells) else [cells]) for title, cells in frame.items()]
    if isinstance(frame, Sequence) and frame and isinstance(frame[0], Mapping):
        titles = dict.fromkeys(key for record in frame for key in record)
        return [(title, [record.get(title) for record in frame]) for title in titles]
    if np.ndim(frame) == 2:
        return [("", cells) for cells in np.asarray(frame).T]
    raise InputError(f"Expected a path, or a pandas, Polars or Arrow table, but got {type(frame).__name__}.")


def arrow_column(cells: Any) -> pa.Array:
    is_numpy_series = hasattr(cells, "iloc") and isinstance(cells.dtype, np.dtype)
    try:
        return pa.array(cells.to_numpy() if is_numpy_series else cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # cells of mixed types
        return pa.array(map(written, cells), pa.string())
