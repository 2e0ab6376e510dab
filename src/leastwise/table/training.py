"""A table made ready to learn from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.options import SQL
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.table.cells import Cells
from leastwise.table.columns.ids import are_repeated_ids, is_named_as_id
from leastwise.table.columns.inference import Interpreted, Interpreter
from leastwise.table.columns.numbers import LARGEST
from leastwise.table.columns.pooling import notes_on_pools, with_rare_levels_pooled
from leastwise.table.columns.schema import CATEGORY, DATE, NUMBER, Column, Schema
from leastwise.table.columns.screening import RowCount, check_levels, notes_on_left_out, reason_to_leave_out
from leastwise.table.columns.strays import Strays, cell_text
from leastwise.table.columns.texts import Texts
from leastwise.table.columns.wording import (
    MOST_PLAIN_LEVELS,
    as_text_column,
    has_rare_levels,
    has_words,
    holds_only_numbers,
    with_words,
)
from leastwise.table.dialect import Dialect
from leastwise.table.footer import without_footer
from leastwise.table.limits import MOST_LEVELS
from leastwise.table.names import listing
from leastwise.table.outcomes import Amounts, Outcomes, Unexposed
from leastwise.table.source import Source

LEAST_ROWS = 4
# Over fewer days than this, rows are put in order by their time of day too.
_LEAST_DAYS = 7
_MOST_REASONS_SHOWN = 5
_MOST_WORDS_SHOWN = 3
# Rows are copied into the matrix this many at a time, which keeps the transposition in the cache.
_COPIED_ROWS = 4096


@dataclass(frozen=True)
class Roles:
    target: str
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weight: str | None = None
    exposure: str | None = None
    group: str | None = None
    time: str | None = None
    text: Sequence[str] = ()
    keeps_rare_strings: bool = True
    series: Sequence[str] = ()  # which are also among the categorical ones
    form: str | None = None  # in which the model is to be exported

    def resolved(self, source: Source) -> "Roles":
        """With each name spelled as the table spells it."""

        def spelled(name: str) -> str:
            return source.find([name])[0]

        roles = Roles(
            target=spelled(self.target),
            drop=list(map(spelled, self.drop)),
            categorical=list(map(spelled, self.categorical)),
            series=list(map(spelled, self.series)),
            weight=None if self.weight is None else spelled(self.weight),
            exposure=None if self.exposure is None else spelled(self.exposure),
            group=None if self.group is None else spelled(self.group),
            time=None if self.time is None else spelled(self.time),
            text=list(map(spelled, self.text)),
            keeps_rare_strings=self.keeps_rare_strings,
            form=self.form,
        )
        others = (*roles.drop, *roles.categorical, *roles.text, roles.weight, roles.group, roles.time)
        if roles.target in (*others, roles.exposure):
            raise InputError(f"{roles.target!r} is the target, so it cannot be named in another option too.")
        if roles.exposure is not None and roles.exposure in others:
            raise InputError(f"{roles.exposure!r} is the exposure, so it cannot be named in another option too.")
        for name in roles.text:
            if name in (*roles.drop, *roles.categorical, roles.weight, roles.group, roles.time):
                raise InputError(f"{name!r} is to be read as text, so it cannot be named in another option too.")
        return roles

    @property
    def numeric(self) -> list[str]:
        return [name for name in (self.target, self.weight, self.exposure) if name]

    def used(self, names: Sequence[str]) -> list[str]:
        special = (self.target, self.weight, self.group, self.time)
        return [name for name in names if name not in self.drop or name in special]


@dataclass(frozen=True)
class Excerpt:
    """What a pass over a whole table found out, for when only some of its rows are held."""

    row_numbers: Array
    sampled_rows: int  # which come first
    total_rows: int
    unusable_rows: int
    unexposed: Unexposed  # which are among the unusable ones
    target_strays: Strays
    categories: Collection[str]  # known to be worth keeping, however varied the held rows make them look
    unlisted: Collection[str]  # the columns of which the held rows may lack a level
    most_ids: int


@dataclass(frozen=True)
class Training:
    """Only rows with a target, and a positive weight and exposure. `raw` is as `Reader` gives it."""

    schema: Schema
    target: Column
    weight: Column | None
    raw: Array
    texts: Texts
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

    @property
    def rates(self) -> Array:
        """The targets for a unit of exposure."""
        return self.y / self.schema.exposures(self.raw)


def training_source(source: Source, roles: Roles) -> Source:
    """Without totals, and with codes as they are written. `roles` must be resolved."""
    codes = [name for name in (*roles.categorical, *roles.text, roles.group) if name]
    return without_footer(source, roles.target).as_written(codes)


def prepare(
    table: pa.Table, source: Source, roles: Roles, dialect: Dialect, excerpt: Excerpt | None = None
) -> Training:
    """`table` was read from `source`, which is as `training_source` gives it."""
    if not table.num_rows:
        raise InputError(f"{source.name} has no rows.")
    table = table.select(roles.used(table.column_names))
    row_numbers = excerpt.row_numbers if excerpt else np.arange(1, table.num_rows + 1)
    interpret = Interpreter(
        table,
        source.name,
        dialect,
        row_numbers,
        categorical=[*roles.categorical, *roles.text],
        numeric=roles.numeric,
        sampled_rows=excerpt.sampled_rows if excerpt else None,
    )
    target = _numeric(interpret, roles.target, "target")
    weight = _numeric(interpret, roles.weight, "weight") if roles.weight else None
    exposure = _numeric(interpret, roles.exposure, "exposure") if roles.exposure else None
    outcomes = Outcomes(y=target.values, weight=_amounts(weight, "weight"), exposure=_amounts(exposure, "exposure"))
    usable = outcomes.usable(row_numbers, source.name)
    _check_target(target.values[usable], roles.target, source.name)

    count = _count_rows(row_numbers, usable, excerpt)
    strays = excerpt.target_strays if excerpt else target.strays
    unexposed = excerpt.unexposed if excerpt else outcomes.unexposed
    without_target = count.unusable - unexposed.rows if excerpt else int(np.count_nonzero(np.isnan(target.values)))
    notes = [*source.notes, *strays.notes_on_target(roles.target, source.name, count.total)]
    notes += _notes_on_outcomes(target, roles, unexposed)
    if not usable.all():  # a row without a target may be a title or a remark, and says nothing about the columns
        interpret = interpret.on_rows(usable)
    predictors = _choose_predictors(interpret, roles, count, excerpt)
    if not predictors.kept:
        raise _no_predictors(source.name, roles.target, predictors.left_out)

    kept = predictors.kept
    if exposure:
        kept = [*kept, replace(exposure, values=exposure.values[usable])]
    schema = _schema_of(kept, interpret, dialect, ends_with_exposure=exposure is not None)
    return Training(
        schema=schema,
        target=target.column,
        weight=weight.column if weight else None,
        raw=_side_by_side([found.values for found in kept]),
        texts={j: found.strings for j, found in enumerate(kept) if found.strings},
        y=target.values[usable],
        weights=outcomes.weights[usable],
        row_numbers=count.numbers,
        groups=interpret.levels(roles.group).values if roles.group else None,
        group_name=roles.group,
        repeated_ids=predictors.repeated_ids,
        times=_times(interpret(roles.time), source.name) if roles.time else None,
        time_column=schema.names.index(roles.time) if roles.time and roles.time in schema.names else None,
        left_out=predictors.left_out,
        notes=[*notes, *predictors.notes],
        rows_without_target=without_target,
    )


def _notes_on_outcomes(target: Interpreted, roles: Roles, unexposed: Unexposed) -> list[str]:
    notes = [f"Column {roles.target!r} {note}." for note in target.notes]
    if unexposed.rows:
        held = f" They held {target.column.write(unexposed.target)} of {roles.target!r}." if unexposed.target else ""
        notes.append(f"Rows whose exposure {roles.exposure!r} is zero are left out: {unexposed.rows:,}.{held}")
    return notes


def _schema_of(
    kept: Sequence[Interpreted], interpret: Interpreter, dialect: Dialect, ends_with_exposure: bool
) -> Schema:
    columns = tuple(found.column for found in kept)
    check_levels(columns, interpret.source)
    return Schema(
        columns=columns,
        decimal=interpret.decimal,
        missing=dialect.declared_missing,
        exposure=len(columns) - 1 if ends_with_exposure else None,
    )


def _amounts(found: Interpreted | None, role: str) -> Amounts | None:
    return Amounts(role=role, name=found.column.name, values=found.values) if found else None


def _count_rows(row_numbers: Array, usable: Array, excerpt: Excerpt | None) -> RowCount:
    if excerpt:
        return RowCount(numbers=row_numbers[usable], total=excerpt.total_rows, unusable=excerpt.unusable_rows)
    return RowCount(numbers=row_numbers[usable], total=len(usable), unusable=int(np.count_nonzero(~usable)))


def _no_predictors(source: str, target: str, left_out: dict[str, str]) -> InputError:
    reasons = [f" {name!r} is left out: {why}." for name, why in left_out.items()]
    return InputError(f"{source} has no column to predict {target!r} from.{''.join(reasons[:_MOST_REASONS_SHOWN])}")


def _side_by_side(columns: Sequence[Array]) -> Array:
    matrix = np.empty((len(columns[0]), len(columns)))

    def copy(rows: slice) -> None:
        matrix[rows] = np.array([values[rows] for values in columns]).T

    threads.each(copy, blocks(len(matrix), _COPIED_ROWS))
    return matrix


@dataclass
class _Predictors:
    kept: list[Interpreted]
    left_out: dict[str, str]
    repeated_ids: dict[str, Array]
    notes: list[str]


def _choose_predictors(interpret: Interpreter, roles: Roles, count: RowCount, excerpt: Excerpt | None) -> _Predictors:
    left_out = _left_out_by_role(roles)
    candidates = [name for name in interpret.cells if name not in (roles.target, roles.exposure, *left_out)]
    categories = {*roles.categorical, *(excerpt.categories if excerpt else ())}
    most_ids = excerpt.most_ids if excerpt else MOST_LEVELS

    chosen = _Predictors(kept=[], left_out=left_out, repeated_ids={}, notes=[])
    for name in candidates:
        found = interpret(name)
        if name not in (roles.time, *roles.text) and _holds_repeated_ids(found):
            found = _as_category(interpret, found)
            chosen.repeated_ids[name] = found.values
        is_needed_number = found.column.kind == NUMBER and (len(candidates) == 1 or name == roles.time)
        has_all_levels = not excerpt or name not in excerpt.unlisted
        is_kept = name in categories or is_needed_number
        why = reason_to_leave_out(found, count, is_kept=is_kept, has_all_levels=has_all_levels)
        if name in roles.series:  # even with one value, it tells this series from any that come later
            why = None
        has_too_many_ids = name in chosen.repeated_ids and len(found.column.levels) > most_ids
        if has_too_many_ids and not why and name not in roles.categorical:
            why = f"it is an ID with over {most_ids:,} values"
        cells = interpret.cells[name]
        if name in roles.text and holds_only_numbers(cells):
            chosen.notes.append(
                f"Column {name!r} holds only numbers, but --text has them read as labels and words. "
                "If they are quantities, leave it out of --text."
            )
        if name in roles.text or (name not in roles.categorical and has_words(found, cells)):
            if roles.form:
                found, why = _without_words(found, cells, roles, is_category=why is None)
            elif not excerpt:
                found, why = _with_words_read(found, cells, roles, is_category=why is None), None
            elif why:
                why = "it is text, which a streamed fit does not read; with --text the table is held in memory"
        if why:
            left_out[name] = why
        else:
            chosen.kept.append(found)
            chosen.notes += found.sentences(is_complete=excerpt is None)
    screened_out = {name: left_out[name] for name in candidates if name in left_out}
    chosen.notes = [*notes_on_left_out(screened_out), *chosen.notes]
    if roles.form == SQL:
        chosen.kept = with_rare_levels_pooled(chosen.kept)
        chosen.notes += notes_on_pools([found.column for found in chosen.kept])
    return chosen


def _without_words(found: Interpreted, cells: Cells, roles: Roles, is_category: bool) -> tuple[Interpreted, str | None]:
    """What is left of a column of text in a model that is to be exported, and why it is left out if nothing is."""
    if _with_words_read(found, cells, roles, is_category).column.kind != CATEGORY:
        return found, "it is text, whose words cannot be exported"
    return replace(found, notes=("is used only as a category, since its words cannot be exported",)), None


def _with_words_read(found: Interpreted, cells: Cells, roles: Roles, is_category: bool) -> Interpreted:
    """A large category stays one, unless its rare levels may not be kept."""
    is_large = MOST_PLAIN_LEVELS < len(found.column.levels) <= MOST_LEVELS
    if is_category and is_large and (roles.keeps_rare_strings or not has_rare_levels(found)):
        return with_words(found)
    return as_text_column(found.column.name, cells)


def _left_out_by_role(roles: Roles) -> dict[str, str]:
    left_out = dict.fromkeys(roles.drop, "dropped by option")
    if roles.weight:
        left_out[roles.weight] = "it is the row weight"
    if roles.group and roles.group != roles.time:
        left_out[roles.group] = "it defines the groups"
    return left_out


def _check_target(y: Array, name: str, source: str) -> None:
    if 0 < np.abs(y).max(initial=0) < 1 / LARGEST:
        raise InputError(f"In {source}, the target {name!r} is too small to square. Rescale it.")
    if len(y) < LEAST_ROWS:
        raise InputError(
            f"{source} has too few rows with a value of {name!r}: {len(y)}, and at least {LEAST_ROWS} are needed."
        )


def _holds_repeated_ids(found: Interpreted) -> bool:
    column = found.column
    return column.kind != DATE and not column.unit and is_named_as_id(column.name) and are_repeated_ids(found.values)


def _as_category(interpret: Interpreter, ids: Interpreted) -> Interpreted:
    """An ID's number says nothing about its row."""
    if ids.column.kind == CATEGORY:
        return ids
    note = "looks like an ID with several rows each, so it is a category"
    return replace(interpret.levels(ids.column.name), notes=(note,))


def _numeric(interpret: Interpreter, name: str, role: str) -> Interpreted:
    found = interpret(name)
    if found.column.kind == NUMBER:
        return found
    words = [level for level in found.column.levels if re.search(r"[^\d.]", level)]
    example = listing(words[:_MOST_WORDS_SHOWN]) if words else cell_text(interpret.cells[name], 0)
    contents = "dates" if found.column.kind == DATE else "text"
    raise InputError(
        f"In {interpret.source}, the {role} {name!r} holds {contents} such as {example}. "
        "It must be a column of numbers. If a word stands for missing, name it with --missing."
    )


def _times(found: Interpreted, source: str) -> Array:
    values = found.values
    if found.column.kind == CATEGORY or np.isnan(values).any():
        raise InputError(
            f"In {source}, the time column {found.column.name!r} must hold a date or a number in every row."
        )
    if found.column.kind == DATE and np.ptp(values) >= _LEAST_DAYS:
        return np.floor(values)  # a day's rows stay together
    return values
