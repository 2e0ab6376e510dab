"""What may be a slip in the newer values that a model of series is given."""

import difflib

import numpy as np

from leastwise.errors import InputError
from leastwise.features.history.history import History
from leastwise.runtime.arrays import Array
from leastwise.table.cells import level_key
from leastwise.table.columns.schema import Column, Schema

_MOST_SERIES_NAMED = 3
# Values that went through a text file can differ in their last digits.
_SAME = 1e-6


def notes_on_leaps(history: History, time: Column, times: Array, row_numbers: Array, source: str) -> list[str]:
    """A mistyped year would move every forecast. It is refused if it leaves a gap longer than all the history."""
    clock = history.keys.clock
    steps = clock.steps(times)
    known = np.arange(history.panel.first_steps.min(), history.last_step + 1)
    distinct = np.union1d(steps, known)
    skipped = np.diff(distinct) - 1
    widest = int(skipped.argmax())
    if skipped[widest] <= history.horizon:
        return []

    is_later = distinct[widest] >= history.last_step
    row = int(np.argmax(steps == distinct[widest + 1 if is_later else widest]))
    leap = (
        f"In {source}, row {row_numbers[row]:,} has {time.name} {time.write(times[row])}, which leaves "
        f"{clock.span(int(skipped[widest]))} without any value {'before' if is_later else 'after'} it"
    )
    if skipped[widest] > len(known):
        raise InputError(f"{leap}: more than all the model's history. Correct it, or give the values between.")
    return [f"{leap}. Check it."]


def notes_on_new_series(history: History, newer: History, known: Schema, schema: Schema, source: str) -> list[str]:
    """`known` is the schema without the new levels."""
    new = range(len(history.panel), len(newer.panel))
    if not new:
        return []
    named = [
        newer.keys.name_of(one, schema) + _likely_meant(newer, one, known, schema) for one in new[:_MOST_SERIES_NAMED]
    ]
    examples = "; ".join(named) + ("; ..." if len(new) > len(named) else "")
    return [f"{source} adds {len(new):,} series that the model did not have: {examples}."]


def _likely_meant(history: History, series: int, known: Schema, schema: Schema) -> str:
    keys = history.keys
    for position, code in zip(keys.series_columns, keys.codes[series], strict=True):
        levels = {level_key(level): level for level in known.columns[position].levels}
        written = level_key(schema.columns[position].write(code))
        if written not in levels and (near := difflib.get_close_matches(written, levels, n=1)):
            return f" (did you mean {levels[near[0]]!r}?)"
    return ""


def notes_on_changes(history: History, raw: Array, y: Array, row_numbers: Array, source: str) -> list[str]:
    old = history.values_at(raw)
    changed = np.flatnonzero(np.abs(old - y) > _SAME * np.abs(old))
    if not len(changed):
        return []
    row = changed[0]
    return [
        f"{source} changes {len(changed):,} of the values that the model had: "
        f"row {row_numbers[row]:,} has {y[row]:.7g} for {old[row]:.7g}."
    ]
