"""Which of a model's promises each labelled row is owed, and which rows are related."""

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.features.history.history import NEW_SERIES, History
from leastwise.model.intervals import Drift
from leastwise.model.model import Model
from leastwise.model.promise import Promise, Promises
from leastwise.runtime.arrays import Array
from leastwise.table.cells import distinct
from leastwise.table.source import Source

# Further groups share a number with earlier ones, which bounds the memory and errs towards chance.
N_GROUPS = 2**16


class Owed(NamedTuple):
    kinds: Array  # positions in the model's promises. One past the last is no promise
    groups: Array

    @staticmethod
    def joined(parts: list["Owed"]) -> "Owed":
        return Owed(
            kinds=np.concatenate([part.kinds for part in parts]),
            groups=np.concatenate([part.groups for part in parts]),
        )

    def take(self, rows: Array) -> "Owed":
        return Owed(kinds=self.kinds[rows], groups=self.groups[rows])


def owed_to(model: Model, raw: Array, cells: pa.Table, source: Source, row_numbers: Array) -> Owed:
    """For one batch, both as it was read and as it is written."""
    promises = model.promises
    kinds = np.zeros(len(raw), np.int64)
    groups = np.zeros(len(raw), np.int64)
    if promises is None:
        return Owed(kinds=kinds, groups=groups)
    if model.history:
        return _owed_to_forecasts(promises, model.history, raw)

    # A row that is harder in two ways is owed the larger error.
    harder = sorted(enumerate(model.intervals.harder_rows, 1), key=lambda one: promises.by_kind[one[0]].deviance.value)
    for kind, rows in harder:
        kinds[rows.applies(raw)] = kind
    for kind in np.unique(kinds):
        labels = _labels(promises.by_kind[kind], raw, cells, source, row_numbers)
        groups[kinds == kind] = labels[kinds == kind] % N_GROUPS
    return Owed(kinds=kinds, groups=groups)


def kinds_in_words(model: Model, promises: Promises, kinds: list[int]) -> str:
    if promises.last_steps:
        first = promises.last_steps[kinds[0] - 1] + 1 if kinds[0] else 1
        last = promises.last_steps[kinds[-1]]
        steps = f"{first:,} to {last:,}" if first < last else f"{last:,}"
        return f"forecasts {steps} step{'s' if last > 1 else ''} ahead"
    names = ["rows like the training rows"]
    for rows in model.intervals.harder_rows:
        column = model.schema.names[rows.column]
        names.append("dates beyond the training dates" if isinstance(rows, Drift) else f"new values of {column!r}")
    listed = " and ".join(names[kind] for kind in kinds)
    return listed if len(kinds) == 1 else f"this mix of {listed}"


def _owed_to_forecasts(promises: Promises, history: History, raw: Array) -> Owed:
    """Nothing was promised beyond the horizon, or for a new series."""
    series, steps = history.locate(raw)
    kinds = np.searchsorted(promises.last_steps, steps - history.panel.last_steps[series])
    kinds[series == NEW_SERIES] = len(promises.by_kind)
    origins = (steps - history.last_step - 1) // history.horizon
    return Owed(kinds=kinds, groups=origins.astype(np.int64) % N_GROUPS)


def _labels(promise: Promise, raw: Array, cells: pa.Table, source: Source, row_numbers: Array) -> Array:
    """Where the table does not say which rows are related, runs of them are, as long as the groups in training."""
    if promise.time_column is not None:
        return np.floor(np.nan_to_num(raw[:, promise.time_column]) / promise.spell)
    if promise.group_name and (name := _spelling(source, promise.group_name)):
        texts, positions = distinct(cells.column(name))
        return np.array([zlib.crc32(str(text).encode()) for text in texts.to_pylist()])[positions]
    return (row_numbers - 1) // max(round(promise.deviance.rows_per_group), 1)


def _spelling(source: Source, name: str) -> str | None:
    try:
        return source.find([name])[0]
    except InputError:
        return None
