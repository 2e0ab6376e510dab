"""Two rows for one series and time."""

import shlex

import numpy as np

from leastwise.errors import InputError
from leastwise.features.history.history import Located, SeriesKeys
from leastwise.runtime.arrays import Array
from leastwise.runtime.hashing import row_keys, scrambled
from leastwise.table.columns.schema import Schema

_MOST_SUGGESTED = 3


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
        f"but a series has one value at each step of {keys.clock.step_name}. {_remedy(schema, raw, places)}"
    )


def _count_distinct(keys: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(keys))))


def _remedy(schema: Schema, raw: Array, places: Array) -> str:
    names = [shlex.quote(schema.columns[j].name) for j in _columns_that_tell_apart(raw, places)]
    if not names:
        return "Add up or average such rows first."
    options = " ".join(f"--series {name}" for name in names)
    return f"They differ in {' and '.join(names)}: add {options}, or make that part of the time column."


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
