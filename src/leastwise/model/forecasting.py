"""What a model that forecasts series does beyond any other: its flags, its next rows and its newer values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.features.history.columns import Leading
from leastwise.features.history.history import NEW_SERIES, History, Located
from leastwise.features.history.twins import refuse_twins
from leastwise.model.extrapolation import Domain, Reasons
from leastwise.model.newer_values import notes_on_changes, notes_on_leaps, notes_on_new_series
from leastwise.runtime.arrays import Array
from leastwise.table.cells import distinct, level_key
from leastwise.table.columns.adapting import open_by
from leastwise.table.columns.dates import SECONDS_IN_DAY
from leastwise.table.columns.schema import NUMBER, Column, Schema
from leastwise.table.dialect import Dialect
from leastwise.table.files.opening import open_table
from leastwise.table.footer import without_footer
from leastwise.table.inputs import TableLike
from leastwise.table.names import listing


def without_place(history: History, raw: Array) -> Array:
    """As if every row were of one series and time. Time is meant to move on, and series have flags of their own."""
    keys = history.keys
    neutral = raw.copy()
    neutral[:, keys.series_columns] = 0
    neutral[:, keys.time_column] = keys.clock.first
    return neutral


def forecast_reasons(history: History, schema: Schema, domain: Domain, widened: Array) -> Reasons:
    """A forecast may well pass every value so far, so that is no reason."""
    raw = widened[:, : len(schema.columns)]
    ordinary = np.full(len(raw), domain.target_low)
    reasons = domain.reasons(schema, without_place(history, raw), ordinary)

    located = history.locate(raw)
    times = raw[:, history.keys.time_column]
    is_beyond = widened[:, Leading.after(raw.shape[1]).steps_ahead] > history.horizon
    is_new = located.series == NEW_SERIES
    is_too_early = ~is_new & ~history.has_past(located.series, located.steps - 1)
    return (
        reasons.with_reason(f"{schema.columns[history.keys.time_column].name} (missing)", np.isnan(times))
        .with_reason("between two steps", history.keys.clock.are_between_steps(times))
        .with_reason("beyond the horizon", is_beyond)
        .with_reason("before its series began", is_too_early)
        .with_reason("new series", is_new)
    )


def name_of_past(target: Column) -> str:
    """What all the columns of history are called together."""
    return f"the past of {target.name}"


def columns_known_in_advance(history: History, schema: Schema) -> list[str]:
    own = {history.keys.time_column, *history.keys.series_columns.tolist()}
    return [column.name for j, column in enumerate(schema.columns) if j not in own and not column.is_ignored]


def next_rows(history: History, schema: Schema) -> pa.Table:
    """Every series at each step of the horizon."""
    if others := columns_known_in_advance(history, schema):
        raise InputError(
            f"The model needs {listing(others)} for each step to come, so give it a table of the rows to forecast. "
            "To forecast from the past alone, fit with --drop for each of those."
        )
    keys = history.keys
    columns = {}
    for position, codes in zip(keys.series_columns, keys.codes.T.astype(np.int64), strict=True):
        column = schema.columns[position]
        columns[column.name] = pa.array(column.levels, pa.string()).take(np.repeat(codes, history.horizon))
    time = schema.columns[keys.time_column]
    columns[time.name] = _as_cells(np.tile(history.next_times(), len(keys.codes)), time)
    return pa.table(columns)


def _as_cells(times: Array, column: Column) -> pa.Array:
    is_whole = bool((times == np.rint(times)).all())
    if column.kind == NUMBER:
        return pa.array(times.astype(np.int64) if is_whole else times)
    if is_whole:
        return pa.array(times.astype(np.int64).astype("M8[D]"))
    return pa.array(np.rint(times * SECONDS_IN_DAY).astype(np.int64).astype("M8[s]"))


class Updated(NamedTuple):
    history: History
    schema: Schema  # with any new series' levels
    notes: list[str]


def with_newer_values(history: History, schema: Schema, target: Column, rows: TableLike, dialect: Dialect) -> Updated:
    keys = history.keys
    positions = [*keys.series_columns.tolist(), keys.time_column]
    needed = replace(schema, columns=(*(schema.columns[j] for j in positions), target))
    numeric = [column.name for column in needed.columns if column.kind == NUMBER]
    source = open_table(rows, dialect, needed.names, numeric)
    source = without_footer(source, source.find([target.name], "target column")[0])
    source, reader = open_by(needed, source, dialect)
    table = source.read()

    levelled = [_with_new_levels(column, table[column.name]) for column in reader.schema.columns[:-2]]
    reader = replace(reader, schema=replace(reader.schema, columns=(*levelled, *reader.schema.columns[-2:])))
    columns = list(schema.columns)
    for position, column in zip(keys.series_columns, levelled, strict=True):
        columns[position] = replace(columns[position], levels=column.levels)
    extended = replace(schema, columns=tuple(columns))

    values = reader(table)
    known = np.flatnonzero(~np.isnan(values[:, -1]))
    row_numbers = known + 1
    y = values[known, -1]
    raw = np.zeros((len(known), len(columns)))
    raw[:, positions] = values[known, :-1]
    _check_rows(history, extended, raw, row_numbers, target, source.name)
    notes = [*source.notes, *reader.notes]
    notes += notes_on_leaps(history, columns[keys.time_column], raw[:, keys.time_column], row_numbers, source.name)
    notes += notes_on_changes(history, raw, y, row_numbers, source.name)
    newer = history.with_values(raw, y)
    notes += notes_on_new_series(history, newer, schema, extended, source.name)
    return Updated(history=newer, schema=extended, notes=notes)


def _with_new_levels(column: Column, cells: pa.ChunkedArray) -> Column:
    """They come last, where every feature step takes them for unseen."""
    codes = column.read(cells).values
    texts, _ = distinct(cells.filter(pa.array(~(codes >= 0))))
    new = {level_key(text): text for text in texts.to_pylist()}
    return replace(column, levels=(*column.levels, *new.values()))


def _check_rows(history: History, schema: Schema, raw: Array, row_numbers: Array, target: Column, source: str) -> None:
    if not len(raw):
        raise InputError(f"{source} has no rows with a value of {target.name!r}.")
    keys = history.keys.with_series_of(raw)
    time = schema.columns[keys.time_column]
    times = raw[:, keys.time_column]
    undated = np.flatnonzero(np.isnan(times))
    if len(undated):
        raise InputError(f"In {source}, row {row_numbers[undated[0]]:,} has a value but no {time.name!r}.")
    if (stray := keys.clock.first_stray(times)) is not None:
        raise InputError(
            f"In {source}, {time.name} {time.write(stray)} lies between two of the model's steps, which are "
            f"{keys.clock.step_name} apart and include {time.write(history.last_time)}."
        )
    located = Located(series=keys.series_of(raw), steps=keys.steps_of(raw, missing=0))
    refuse_twins(schema, raw, row_numbers, keys, located, source)
