"""Two rows for one series and time."""

import shlex

import numpy as np

from leastwise.errors import InputError
from leastwise.features.history.history import Located, SeriesKeys
from leastwise.runtime.arrays import Array
from leastwise.runtime.hashing import row_keys, scrambled
from leastwise.table.columns.schema import Schema
from leastwise.table.names import words_of

_MOST_SUGGESTED = 3
# A column with such a word in its name says when a row is, and not which series it is of.
_PARTS_OF_TIME = frozenset(
    {"year", "yr", "quarter", "qtr", "month", "mon", "mth", "week", "wk", "day", "hour", "hr", "minute", "period"}
)


def refuse_twins(
    schema: Schema, raw: Array, row_numbers: Array, keys: SeriesKeys, located: Located, source: str
) -> None:
    places = row_keys(located)
    if _count_distinct(places) == len(places):
        return
    _, first_rows, place_of_row = np.unique(places, return_index=True, return_inverse=True)
    second = int(np.flatnonzero(first_rows[place_of_row] != np.arange(len(places)))[0])
    first = first_rows[place_of_row[second]]
    cells = [
        f"{schema.columns[j].name} {schema.columns[j].write(raw[second, j])}"
        for j in (*keys.series_columns, keys.time_column)
    ]
    raise InputError(
        f"In {source}, rows {row_numbers[first]:,} and {row_numbers[second]:,} are both for {' and '.join(cells)}, "
        f"but a series has one value at each step of {keys.clock.step_name}. {_remedy(schema, raw, places, keys)}"
    )


def _count_distinct(keys: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))


def _remedy(schema: Schema, raw: Array, places: Array, keys: SeriesKeys) -> str:
    names = [schema.columns[j].name for j in _columns_that_tell_apart(raw, places)]
    if not names:
        return "Add up or average such rows first."
    parts = [name for name in names if _PARTS_OF_TIME.intersection(words_of(name))]
    options = " ".join(f"--series {shlex.quote(name)}" for name in names if name not in parts)
    differ = f"They differ in {' and '.join(names)}"
    if not parts:
        return f"{differ}: add {options}, or make that part of the time column."
    joined = " and ".join([schema.names[keys.time_column], *parts])
    advice = f"{differ}: join {joined} in one column, such as 2024-01 or 2024-01-31 09:00, and give that to --time."
    return f"{advice} Add {options} too." if options else advice


def _columns_that_tell_apart(raw: Array, places: Array) -> list[int]:
    """The fewest-valued ones that give every row a place of its own. A label has far fewer values than rows."""
    sizes = {j: _count_distinct(row_keys([raw[:, j]])) for j in range(raw.shape[1])}
    labels = sorted((j for j in sizes if 1 < sizes[j] <= len(raw) // 4), key=sizes.__getitem__)
    chosen: list[int] = []
    for _ in range(_MOST_SUGGESTED):
        with_each = {j: scrambled(places) ^ row_keys([raw[:, j]]) for j in labels if j not in chosen}
        counts = {j: _count_distinct(keys) for j, keys in with_each.items()}
        if not counts:
            break
        best = max(counts, key=counts.__getitem__)
        chosen.append(best)
        places = with_each[best]
        if counts[best] == len(raw):
            return chosen
    return []
