"""A table made ready to learn from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array, blocks
from leastwise.table.ids import are_repeated_ids, is_named_as_id
from leastwise.table.inference import Interpreted, Interpreter, check_levels, reason_to_leave_out
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.names import find_columns, listing
from leastwise.table.numbers import LARGEST, Numbers
from leastwise.table.schema import CATEGORY, DATE, NUMBER, Column, Schema, cell_text
from leastwise.table.source import Dialect
from leastwise.table.totals import without_totals

LEAST_ROWS = 4
_LEAST_DAYS = 7


@dataclass(frozen=True)
class Roles:
    target: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None

    def resolved(self, names: Sequence[str], source: str) -> "Roles":
        """With each name spelled as the table spells it."""

        def one(name: str | None) -> Any:
            return name if name is None else find_columns([name], names, source)[0]

        drop, categorical = list(map(one, self.drop)), list(map(one, self.categorical))
        roles = Roles(one(self.target), drop, categorical, one(self.weight), one(self.group), one(self.time))
        if roles.target in (*roles.drop, *roles.categorical, roles.weight, roles.group, roles.time):
            raise InputError(f"{roles.target!r} is the target, so it cannot be named in another option too.")
        return roles


@dataclass(frozen=True)
class Training:
    """Only rows with a target and a positive weight. `raw` is as `Reader` gives it."""

    schema: Schema
    target: Column
    raw: Array
    y: Array
    weights: Array
    row_numbers: Array
    groups: Array | None  # of rows that are held out together
    group_name: str | None  # if the user named the groups
    repeated_ids: dict[str, Array]  # the codes of each column of IDs that have several rows
    times: Array | None
    time_column: int | None  # its place in the schema, if it is used to predict
    left_out: dict[str, str]
    notes: list[str]
    rows_without_target: int


def usable_rows(y: Array, weights: Array, row_numbers: Array, weight: str | None, source: str) -> Array:
    if len(bad := np.flatnonzero((y == y) & ~(weights >= 0))):
        raise InputError(f"In {source}, the weight {weight!r} is missing or negative in row {row_numbers[bad[0]]:,}.")
    return np.asarray((y == y) & (weights > 0))


def prepare(
    table: Any,
    source: str,
    roles: Roles,
    dialect: Dialect,
    row_numbers: Array | None = None,
    most_ids: int = MOST_LEVELS,
) -> Training:
    """`roles` must be resolved. `row_numbers` are given if the table is only a sample of its source."""
    table, notes = without_totals(table, roles.target) if row_numbers is None else (table, [])
    if not table.num_rows:
        raise InputError(f"{source} has no rows.")
    special = [name for name in (roles.target, roles.weight, roles.group, roles.time) if name]
    table = table.select([name for name in table.column_names if name not in roles.drop or name in special])
    interpret = Interpreter(table, source, dialect, roles.categorical, row_numbers)

    target = _numeric(interpret, roles.target, "target")
    weights = _numeric(interpret, roles.weight, "weight").values if roles.weight else np.ones(table.num_rows)
    usable = usable_rows(target.values, weights, interpret.row_numbers, roles.weight, source)
    if 0 < np.abs(target.values[usable]).max(initial=0) < 1 / LARGEST:
        raise InputError(f"In {source}, the target {roles.target!r} is too small to square. Rescale it.")
    if (count := np.count_nonzero(usable)) < LEAST_ROWS:
        raise InputError(
            f"{source} has too few rows with a value of {roles.target!r}: {count}, "
            f"and at least {LEAST_ROWS} are needed."
        )
    rows = np.flatnonzero(usable)

    left_out = dict.fromkeys(roles.drop, "dropped by option")
    unused = (
        (roles.weight, "it is the row weight"),
        (roles.group != roles.time and roles.group, "it defines the groups"),
    )
    left_out |= {name: why for name, why in unused if name}
    candidates = [name for name in table.column_names if name != roles.target and name not in left_out]
    kept, repeated_ids = [], {}
    for name in candidates:
        found = interpret(name)
        if name != roles.time and _holds_repeated_ids(found):
            found = _as_category(interpret, found)
            repeated_ids[name] = found.values[rows]
        alone = len(candidates) == 1 or name == roles.time
        forced = name in roles.categorical
        why = reason_to_leave_out(found, interpret.row_numbers, forced, alone)
        if name in repeated_ids and len(found.column.levels) > most_ids and not (why or forced):
            why = f"it is an ID with over {most_ids:,} values"
        if why:
            left_out[name] = why
            notes.append(f"Column {name!r} is left out: {why}.")
            continue
        kept.append(found if len(rows) == len(usable) else _on_rows(found, rows))
        if found.note:
            notes.append(f"Column {name!r} {found.note}.")
    if not kept:
        reasons = "".join(f" {name!r} is left out: {why}." for name, why in list(left_out.items())[:5])
        raise InputError(f"{source} has no column to predict {roles.target!r} from.{reasons}")
    check_levels([found.column for found in kept], source)

    raw = np.empty((len(rows), len(kept)))
    for part in blocks(len(rows), 4096):
        raw[part] = np.array([found.values[part] for found in kept]).T
    schema = Schema(tuple(found.column for found in kept), interpret.decimal)
    return Training(
        schema=schema,
        target=target.column,
        raw=raw,
        y=target.values[rows],
        weights=weights[rows],
        row_numbers=interpret.row_numbers[rows],
        groups=interpret.levels(roles.group, table.column(roles.group)).values[rows] if roles.group else None,
        group_name=roles.group,
        repeated_ids=repeated_ids,
        times=_times(interpret(roles.time), rows, source) if roles.time else None,
        time_column=schema.names.index(roles.time) if roles.time and roles.time in schema.names else None,
        left_out=left_out,
        notes=notes,
        rows_without_target=int(np.count_nonzero(np.isnan(target.values))),
    )


def _holds_repeated_ids(found: Interpreted) -> bool:
    column = found.column
    return column.kind != DATE and not column.unit and is_named_as_id(column.name) and are_repeated_ids(found.values)


def _as_category(interpret: Interpreter, ids: Interpreted) -> Interpreted:
    """An ID's number says nothing about its row."""
    if ids.column.kind == CATEGORY:
        return ids
    levels = interpret.levels(ids.column.name, interpret.table.column(ids.column.name))
    return replace(levels, note="looks like an ID with several rows each, so it is a category")


def _numeric(interpret: Interpreter, name: str, role: str) -> Interpreted:
    cells = interpret.table.column(name)
    if name in interpret.numbers or pa.types.is_dictionary(cells.type) or cells.type == pa.bool_():
        interpret.numbers[name] = Numbers(cells, truths=True)
    found = interpret(name)
    where = f"In {interpret.source}, the {role} {name!r}"
    if found.stray:
        raise InputError(
            f"{where} has {found.stray}, which is not a number like the others. Correct that cell or empty it."
        )
    if found.column.kind != NUMBER:
        words = [level for level in found.column.levels if re.search(r"[^\d.]", level)][:3]
        example = listing(words) if words else cell_text(cells, 0)
        raise InputError(
            f"{where} holds {'dates' if found.column.kind == DATE else 'text'} such as {example}. "
            "It must be a column of numbers."
        )
    return found


def _on_rows(found: Interpreted, rows: Array) -> Interpreted:
    """Without the levels that only unusable rows had: to the model those are unseen."""
    values = found.values[rows]
    if found.column.kind != CATEGORY:
        return replace(found, values=values)
    present, first, codes, counts = np.unique(
        values.astype(int), return_index=True, return_inverse=True, return_counts=True
    )
    order = np.lexsort((first, -counts))
    levels = tuple(found.column.levels[code] for code in present[order])
    return replace(found, column=replace(found.column, levels=levels), values=np.argsort(order)[codes].astype(float))


def _times(found: Interpreted, rows: Array, source: str) -> Array:
    if found.column.kind == CATEGORY or np.isnan(found.values[rows]).any():
        raise InputError(
            f"In {source}, the time column {found.column.name!r} must hold a date or a number in every row."
        )
    values = found.values[rows]
    # Whole dates stay together, unless the table spans too few of them.
    return np.floor(values) if found.column.kind == DATE and np.ptp(values) >= _LEAST_DAYS else values
