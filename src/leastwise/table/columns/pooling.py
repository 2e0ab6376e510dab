"""A query must list every level that it tells apart, so the rarest of very many are pooled. No target is read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.table.cells import MISSING, level_key
from leastwise.table.columns.inference import Interpreted
from leastwise.table.columns.schema import Column
from leastwise.table.limits import MOST_SQL_BYTES, MOST_SQL_COLUMNS
from leastwise.table.names import listing

POOL = "(any other)"

_ROOM_FOR_LEVELS = 0.25 * MOST_SQL_BYTES
# A level is listed as it is written and in lower case, each time with its code.
_SPELLINGS, _AROUND_A_SPELLING = 2, 20
_IN_THE_TABLES = 150  # of the members and of the model of the noise


def bytes_to_list(level: str) -> int:
    escaped = sum(not character.isprintable() or character in "'\\" for character in level)
    return _SPELLINGS * (len(level.encode()) + escaped + _AROUND_A_SPELLING)


def with_rare_levels_pooled(columns: Sequence[Interpreted]) -> list[Interpreted]:
    """The columns with the most levels give up their rarest, until those that a query can read fit their room."""
    sizes = [_bytes_by_level(one.column) for one in columns]
    allowance = _allowance(np.sort([own.sum() for own in sizes])[-MOST_SQL_COLUMNS:])
    return [
        _pooled(found, own.cumsum() <= allowance) if own.sum() > allowance else found
        for found, own in zip(columns, sizes, strict=True)
    ]


def _bytes_by_level(column: Column) -> Array:
    sizes = np.array([bytes_to_list(level) + _IN_THE_TABLES for level in column.levels])
    for spelling in column.other_spellings:
        sizes[int(column.code_of(spelling))] += bytes_to_list(spelling)
    return sizes


def _allowance(rising_sizes: Array) -> float:
    """For each column: an even share of what the smaller ones leave."""
    room = _ROOM_FOR_LEVELS
    for position, size in enumerate(rising_sizes):
        share = room / (len(rising_sizes) - position)
        if size > share:
            return share
        room -= size
    return np.inf


def _pooled(found: Interpreted, fits: Array) -> Interpreted:
    """The level for gaps always stays, since a gap is no other level."""
    keys = np.array([level_key(level) for level in found.column.levels], object)
    is_kept = (fits & (keys != POOL)) | np.isin(keys, ["", *MISSING])
    kept = [level for level, stays in zip(found.column.levels, is_kept, strict=True) if stays]
    if len(kept) == len(keys):
        return found
    codes = np.where(is_kept, np.cumsum(is_kept) - 1, len(kept)).astype(float)
    spellings = tuple(one for one in found.column.other_spellings if is_kept[int(found.column.code_of(one))])
    column = replace(found.column, levels=(*kept, POOL), other_spellings=spellings, ends_with_pool=True)
    return replace(found, column=column, values=codes[found.values.astype(np.intp)])


def notes_on_pools(columns: Sequence[Column]) -> list[str]:
    pooled = [column for column in columns if column.ends_with_pool]
    if not pooled:
        return []
    most = max(len(column.levels) - 1 for column in pooled)
    return [
        f"A query cannot list all the levels of {listing([column.name for column in pooled])}. "
        f"Up to {most:,} of the commonest are told apart, and all others count as one."
    ]
