"""A table made ready to learn from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.runtime.arrays import Array, blocks
from leastwise.table.cells import distinct, is_text
from leastwise.table.inference import Interpreted, Interpreter, check_levels, reason_to_leave_out
from leastwise.table.names import find_columns, listing
from leastwise.table.numbers import Numbers
from leastwise.table.schema import CATEGORY, DATE, NUMBER, Column, Schema, cell_text
from leastwise.table.source import Dialect

LEAST_ROWS = 4
_TOTAL = re.compile(r"(?i)\s*(grand )?(totals?|sum|summe|gesamt|average|mean):?\s*")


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
    groups: Array | None
    times: Array | None
    left_out: dict[str, str]
    notes: list[str]
    rows_without_target: int


def prepare(table: Any, source: str, roles: Roles, dialect: Dialect) -> Training:
    """`roles` must be resolved."""
    notes = []
    if table.num_rows and any(
        is_text(cells) and _TOTAL.fullmatch(cells[-1].as_py() or "") and _is_unique_last(cells)
        for cells in table.columns[:3]
    ):
        table = table.slice(0, table.num_rows - 1)
        notes.append("The last row holds totals, and is left out.")
    if not table.num_rows:
        raise InputError(f"{source} has no rows.")
    special = [name for name in (roles.target, roles.weight, roles.group, roles.time) if name]
    table = table.select([name for name in table.column_names if name not in roles.drop or name in special])
    interpret = Interpreter(table, source, dialect, [*roles.categorical, *filter(None, [roles.group])])

    target = _numeric(interpret, roles.target, "target")
    usable = ~np.isnan(target.values)
    without_target = int(np.count_nonzero(~usable))
    if without_target:
        notes.append(f"{without_target:,} of {len(usable):,} rows have no {roles.target!r}, and are left out.")
    weights = np.ones(len(usable))
    if roles.weight:
        weights = _numeric(interpret, roles.weight, "weight").values
        if len(bad := np.flatnonzero(usable & ~(weights >= 0))):
            raise InputError(f"In {source}, the weight {roles.weight!r} is missing or negative in row {bad[0] + 1:,}.")
        usable &= weights > 0
    if (count := np.count_nonzero(usable)) < LEAST_ROWS:
        raise InputError(
            f"{source} has too few rows with a value of {roles.target!r}: {count}, "
            f"and at least {LEAST_ROWS} are needed."
        )
    rows = np.flatnonzero(usable)

    left_out = dict.fromkeys(roles.drop, "dropped by option")
    left_out |= {
        name: why
        for name, why in ((roles.weight, "it is the row weight"), (roles.group, "it defines the groups"))
        if name
    }
    candidates = [name for name in table.column_names if name != roles.target and name not in left_out]
    kept = []
    for name in candidates:
        found = interpret(name)
        if why := reason_to_leave_out(found, name in roles.categorical, len(candidates) == 1 or name == roles.time):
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
    return Training(
        Schema(tuple(found.column for found in kept), interpret.decimal),
        target.column,
        raw,
        target.values[rows],
        weights[rows],
        rows + 1,
        interpret(roles.group).values[rows] if roles.group else None,
        _times(interpret(roles.time), rows, source) if roles.time else None,
        left_out,
        notes,
        without_target,
    )


def _is_unique_last(cells: Any) -> bool:
    positions = distinct(cells)[1]
    return bool(np.count_nonzero(positions == positions[-1]) == 1)


def _numeric(interpret: Interpreter, name: str, role: str) -> Interpreted:
    cells = interpret.table.column(name)
    if name not in interpret.numbers and (pa.types.is_dictionary(cells.type) or cells.type == pa.bool_()):
        interpret.numbers[name] = Numbers(cells)
    found = interpret(name)
    where = f"In {interpret.source}, the {role} {name!r}"
    if found.stray:
        raise InputError(f"{where} has {found.stray}, which is not a number. Correct that cell or empty it.")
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
    return found.values[rows]
