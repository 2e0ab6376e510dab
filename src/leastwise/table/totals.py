"""A spreadsheet's row of totals, which is not a row of data."""

import re
from typing import Any

import numpy as np

from leastwise.table.cells import distinct, is_text
from leastwise.table.numbers import Numbers

_LABEL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|average|mean):?\s*")
_FOOTER_ROWS = 6
_LEAST_ROWS_TO_SUM = 5


def without_totals(table: Any, target: str) -> tuple[Any, list[str]]:
    """The table, and a note if it lost its last row with a target because that is labelled, or is, the total."""
    start = max(table.num_rows - _FOOTER_ROWS, 0)
    filled = np.flatnonzero(~np.isnan(Numbers(table[target][start:]).read("point").values))
    if not len(filled):
        return table, []
    last = start + int(filled[-1])
    unlabelled = any(not cells[last].is_valid for cells in table.columns)
    if any(_is_label(cells, last) for cells in table.columns[:3]) or (unlabelled and _is_sum(table[target], last)):
        return table.slice(0, last), ["The last row holds totals, and is left out."]
    return table, []


def _is_label(cells: Any, row: int) -> bool:
    if not (is_text(cells) and _LABEL.fullmatch(cells[row].as_py() or "")):
        return False
    positions = distinct(cells)[1]
    return bool(np.count_nonzero(positions == positions[row]) == 1)


def _is_sum(cells: Any, row: int) -> bool:
    values = Numbers(cells).read("point").values
    enough = np.count_nonzero(np.nan_to_num(values[:row])) >= _LEAST_ROWS_TO_SUM
    return bool(enough and values[row] and np.isclose(np.nansum(values[:row]), values[row], rtol=1e-4, atol=0))
