"""Columns that cannot help to predict new rows."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array
from leastwise.table.columns.ids import are_unique_ids, is_named_as_id_or_index
from leastwise.table.columns.inference import Interpreted
from leastwise.table.columns.schema import CATEGORY, NUMBER, Column
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.names import listing, words_of

# A wide table can have hundreds of constant columns, whose notes would bury the others.
_MOST_NOTES_FOR_A_REASON = 5
# A column that counts up from one is a real quantity if its name has one of these words, or is a letter such as t.
_QUANTITIES = {
    *("time", "timestep", "hour", "day", "week", "month", "quarter", "year", "period", "step"),
    *("age", "dose", "size", "rank", "count"),
}
_LETTER = re.compile(r"(?i)[a-z]\d?")
_LEAST_ROWS_TO_NUMBER = 8

# Free text has over this many different cells, in over this share of its rows, and of this many words.
_TEXT_LEVELS = 10
_TEXT_VARIETY = 0.2
_TEXT_WORDS = 5
_PROBED_LEVELS = 200
# An ID is different in this share of the rows. Up to `_FEW_LEVELS`, a short table can be as varied by chance.
_ID_VARIETY = 0.6
_ID_VARIETY_OF_FEW_LEVELS = 0.95
_FEW_LEVELS = 30
_LEAST_ID_LEVELS = 4


class RowCount(NamedTuple):
    """Where the interpreted rows stand in their table."""

    numbers: Array
    total: int
    unusable: int


def reason_to_leave_out(found: Interpreted, rows: RowCount, *, is_kept: bool, has_all_levels: bool) -> str | None:
    """A column that `is_kept` is left out only if it tells no rows apart."""
    column = found.column
    values = found.values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low) or column.levels == ("",):
        return "it is empty"
    if not varies(low, (high - low) / 2, found.precision) and not np.isnan(values).any():
        return "it is constant"
    if is_kept:
        return None
    if column.kind == CATEGORY:
        row_count = rows.total - rows.unusable if has_all_levels else len(values)
        return _reason_against_category(column, values, level_count=int(high) + 1, row_count=row_count)
    if column.kind != NUMBER or len(values) < _LEAST_ROWS_TO_NUMBER:
        return None

    counts_rows = _spans_row_numbers(values, low, high, rows) and not _is_named_as_quantity(column.name)
    if (counts_rows or is_named_as_id_or_index(column.name)) and are_unique_ids(values):
        return "it numbers the rows" if counts_rows else "it looks like an ID"
    return None


def notes_on_left_out(reasons: Mapping[str, str]) -> list[str]:
    """`reasons` is by column."""
    names_by_reason: dict[str, list[str]] = {}
    for name, why in reasons.items():
        names_by_reason.setdefault(why, []).append(name)
    notes = []
    for why, names in names_by_reason.items():
        if len(names) > _MOST_NOTES_FOR_A_REASON:
            notes.append(f"Each of the columns {listing(names)} is left out: {why}.")
        else:
            notes += [f"Column {name!r} is left out: {why}." for name in names]
    return notes


def _reason_against_category(column: Column, values: Array, level_count: int, row_count: int) -> str | None:
    gaps = np.count_nonzero(values == column.levels.index("")) if "" in column.levels else 0
    named_levels = level_count - 1 if gaps else level_count
    filled_rows = row_count * (1 - gaps / len(values))
    variety = named_levels / max(filled_rows, 1)
    words = np.mean([len(level.split(" ")) for level in column.levels[:_PROBED_LEVELS]] or [0])
    if variety > _TEXT_VARIETY and level_count > _TEXT_LEVELS and words >= _TEXT_WORDS:
        return "it looks like free text"
    most_variety = _ID_VARIETY if level_count > _FEW_LEVELS else _ID_VARIETY_OF_FEW_LEVELS
    if variety > most_variety and level_count >= _LEAST_ID_LEVELS:
        return "nearly every row has its own value, like an ID"
    return None


def _spans_row_numbers(values: Array, low: float, high: float, rows: RowCount) -> bool:
    """From 0 or 1, in the rows' order or shuffled. The first or the last may be in a row without a target."""
    starts_with_table = 0 <= low <= 1 + rows.unusable
    ends_with_table = rows.total - 1 - rows.unusable <= high <= rows.total
    if starts_with_table and ends_with_table:
        return bool(high - low + 1 >= rows.total - rows.unusable)
    offset = rows.numbers[0] - values[0]
    return bool(offset in (0, 1) and (rows.numbers - values == offset).all())


def _is_named_as_quantity(name: str) -> bool:
    return bool(_LETTER.fullmatch(name) or _QUANTITIES & {word.removesuffix("s") for word in words_of(name)})


def check_levels(columns: Sequence[Column], source: str) -> None:
    for column in columns:
        if len(column.levels) > MOST_LEVELS:
            raise InputError(
                f"In {source}, column {column.name!r} has {len(column.levels):,} categories, and the limit is "
                f"{MOST_LEVELS:,}. Leave it out with --drop."
            )
