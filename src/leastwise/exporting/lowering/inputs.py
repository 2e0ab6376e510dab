"""A table's columns as the graph takes them, and from those the rows as the schema reads them."""

from collections.abc import Sequence

import numpy as np

from leastwise.exporting.graph import operations as ops
from leastwise.exporting.graph.values import Value
from leastwise.runtime.arrays import Array
from leastwise.table.cells import MISSING, level_key
from leastwise.table.columns.dates import SECONDS_IN_DAY
from leastwise.table.columns.missing_codes import DeclaredCodes, without_codes
from leastwise.table.columns.numbers import LARGEST
from leastwise.table.columns.schema import CATEGORY, DATE, Column, Schema

_ONE_ROW = (1,)


def number_input(name: str) -> Value:
    return Value(ops.NumberInput(name=name), _ONE_ROW)


def level_input(name: str, numbers: dict[str, float], unseen: float, ignores_case: bool) -> Value:
    return Value(ops.LevelInput(name=name, numbers=numbers, unseen=unseen, ignores_case=ignores_case), _ONE_ROW)


def input_for(column: Column, schema: Schema) -> Value:
    if column.kind == CATEGORY:
        codes = _codes_by_spelling(column, schema.missing)
        return level_input(column.name, codes, column.code_of_others, ignores_case=True)
    return Value(ops.DateInput(name=column.name), _ONE_ROW) if column.kind == DATE else number_input(column.name)


def _codes_by_spelling(column: Column, declared_missing: Sequence[str]) -> dict[str, float]:
    """`predict` takes any spelling of a level. An export lists the usual ones, with the codes that `predict` gives."""
    words = [*column.levels, *column.other_spellings, *column.codes, *sorted(MISSING), *declared_missing]
    words += [f"{word}.0" for word in column.codes if word.isdigit()]
    spellings = dict.fromkeys(spelling for word in words for spelling in (word, word.lower()))
    are_missing = set(map(level_key, declared_missing))
    return {one: column.code_of("" if level_key(one) in are_missing else one) for one in spellings}


def as_read(columns: Sequence[Column], inputs: Sequence[Value], schema: Schema) -> Array:
    """A column for each input. Infinities, huge markers and codes for missing become gaps."""
    declared = DeclaredCodes(schema.missing).numbers
    values = []
    for column, given in zip(columns, inputs, strict=True):
        if column.kind == DATE:
            values.append(given / SECONDS_IN_DAY)
        elif column.kind == CATEGORY:
            values.append(given)
        else:
            values.append(without_codes(given, [*declared, *column.missing_codes]))
    joined = np.column_stack(values)
    return np.where(np.abs(joined) <= LARGEST, joined, np.nan)
