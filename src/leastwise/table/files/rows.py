"""Rows of a text file or a sheet that hold no data."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.errors import InputError
from leastwise.table.cells import flags, is_text
from leastwise.table.limits import MOST_CELL_CHARACTERS
from leastwise.table.names import name_key
from leastwise.table.source import add_note

_BLANK = r"^\s*$"
_BLANK_OR_COMMENT = r"^\s*(# .*|```\w*)?\s*$"
_PADDING = " \t\ufeff"  # with the byte-order mark of a file that was pasted below another


def only_data(table: pa.Table, name: str, notes: list[str]) -> pa.Table:
    """Without empty rows, comments and repeats of the header. An oversized cell is refused."""
    _check_cell_sizes(table, name)
    table = _without_empty_rows(table)
    repeats = _repeats_of_header(table)
    if not repeats:
        return table
    add_note(notes, f"Rows of {name} that repeat its header are left out.")
    return table.filter(~np.isin(np.arange(table.num_rows), repeats))


def _check_cell_sizes(table: pa.Table, name: str) -> None:
    for title, cells in zip(table.column_names, table.columns, strict=True):
        if not is_text(cells) or cells.nbytes <= MOST_CELL_CHARACTERS:
            continue
        if (pc.max(pc.binary_length(cells)).as_py() or 0) > MOST_CELL_CHARACTERS:
            raise InputError(f"{name}: a cell in {title!r} is longer than the limit of {MOST_CELL_CHARACTERS:,} bytes.")


def _without_empty_rows(table: pa.Table) -> pa.Table:
    """Numbers are looked at first, since one column of them without gaps settles it quickly."""
    empty = np.ones(table.num_rows, bool)
    for position in sorted(range(table.num_columns), key=lambda j: is_text(table.column(j))):
        cells = table.column(position)
        if is_text(cells):
            may_be_comment = position == 0 and table.num_columns > 1
            pattern = _BLANK_OR_COMMENT if may_be_comment else _BLANK
            empty &= flags(pc.match_substring_regex(cells, pattern).fill_null(True))
        else:
            empty &= flags(cells.is_null())
        if not empty.any():
            return table
    return table.filter(~empty)


def _repeats_of_header(table: pa.Table) -> list[int]:
    """Rows in which each cell is its column's name, or empty."""
    if table.num_columns < 2 or not all(is_text(cells) or cells.null_count for cells in table.columns):
        return []
    named = np.zeros(table.num_rows, int)
    for title, cells in zip(table.column_names, table.columns, strict=True):
        if is_text(cells):
            named += flags(pc.equal(pc.utf8_trim(cells, _PADDING), title).fill_null(False))
    candidates = np.flatnonzero(2 * named >= table.num_columns)
    rows = table.take(candidates).to_pylist()
    return [int(position) for position, row in zip(candidates, rows, strict=True) if _is_header(row)]


def _is_header(row: dict[str, object]) -> bool:
    filled = {title: str(cell).strip(_PADDING) for title, cell in row.items() if cell is not None}
    # A repeated name has had a number added.
    return all(name_key(title).startswith(name_key(cell)) for title, cell in filled.items())
