"""A column's cells as Arrow holds them, and the spellings of a missing one."""

import unicodedata
from datetime import timedelta
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leastwise.runtime.arrays import Array

Cells: TypeAlias = pa.Array | pa.ChunkedArray

# These mean "missing" among numbers and dates, but can be a category's real name.
POSSIBLE_NAMES = frozenset({"na", "none", "nil", "-", "unknown", "nd"})
MISSING = POSSIBLE_NAMES | {
    *("", "?", ".", "..", "--", "---", "–", "—", "n/a", "n.a.", "n.a", "nan", "nat", "null", "missing", "<na>", "\\n"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}
# A spreadsheet keeps fifteen digits.
LARGEST_EXACT_WHOLE = 10**15
_MICROSECONDS_IN_SECOND = 1e6


class Distinct(NamedTuple):
    texts: pa.Array  # in order of first appearance, with "" for an empty cell
    codes: Array  # which text each cell has


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration
    return any(is_kind(cells.type) for is_kind in kinds)


def plain(cells: Cells) -> pa.Array:
    """One contiguous array, with no dictionary or string views, durations in seconds and times as text."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = plain(cells.dictionary).take(cells.indices)
    if pa.types.is_duration(cells.type):
        microseconds = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), _MICROSECONDS_IN_SECOND)
    if pa.types.is_string_view(cells.type) or pa.types.is_time(cells.type):
        return cells.cast(pa.large_string())
    return cells


def written(cell: object) -> str:
    """A Python value as a spreadsheet shows it."""
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < LARGEST_EXACT_WHOLE:
        return str(int(cell))
    if isinstance(cell, timedelta):
        return f"0h {cell.total_seconds():f}s"
    return "" if cell is None else str(cell)


def as_text(cells: Cells) -> pa.Array:
    cells = plain(cells)
    try:
        return cells if is_text(cells) else cells.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], pa.large_string())


def distinct(cells: Cells) -> Distinct:
    encoded = pc.dictionary_encode(as_text(cells).fill_null(""))
    return Distinct(texts=encoded.dictionary, codes=encoded.indices.to_numpy())


def flags(mask: Cells) -> Array:
    return np.asarray(mask.to_numpy(zero_copy_only=False), bool)


def normalised(texts: pa.Array) -> pa.Array:
    """Trimmed and in lower case, with such characters as full-width digits in their plain forms."""
    return pc.utf8_trim_whitespace(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")))


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text.rstrip("\0")).casefold().split())


def level_key(text: str) -> str:
    """Spellings of one category have the same key, and "" is missing. A code keeps its key as 7, 7.0 or 007."""
    key = folded(text)
    if key in MISSING and key not in POSSIBLE_NAMES:
        return ""
    whole = key.removesuffix(".0")
    if not whole.isdigit():
        return key
    return whole.lstrip("0") or "0"
