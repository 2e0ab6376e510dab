"""Turn a source into a study, held in memory if it fits and streamed if not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from leastwise.catalogue.listing import choose_methods
from leastwise.catalogue.method import Method
from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.evaluation.folds import Fold, assign, make_folds
from leastwise.features.encoding import LINEAR, NOTHING
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import fits_in_memory, require_memory
from leastwise.study.options import Options
from leastwise.study.study import Study
from leastwise.table.columns.schema import NUMBER
from leastwise.table.dialect import Dialect
from leastwise.table.names import find_columns
from leastwise.table.source import Source
from leastwise.table.training import Roles, Training, prepare, training_source
from leastwise.workflow.checks.copies import find_copies
from leastwise.workflow.footprint import BYTES_PER_CELL, peak_bytes

# From here one held-out part measures error well enough, and the time is better spent on training.
HOLDOUT_FROM = 150_000
# The cells above which a table is streamed: for the linear family alone, and for any methods.
STREAM_FROM = {"linear": 20_000_000, "any": 100_000_000}
# Streaming holds sums for every pair of columns, which saves nothing unless there are many more rows.
_LEAST_ROWS_PER_STREAMED_COLUMN = 5
_FOLDS = {"quick": 4, "normal": 6, "thorough": 10}
_STREAMED_FOLDS = 5
_REMEDY = "Use fewer rows or columns. A long table is streamed unless --group, --time or --drop-outliers is given."


def load_study(source: Source, roles: Roles, dialect: Dialect, options: Options, runner: Runner) -> Study:
    roles = roles.resolved(source)
    source = training_source(source, roles)
    methods = choose_methods(options.methods, timed=roles.time is not None)
    is_linear = all(method.streams and method.view in (LINEAR, NOTHING) for method in methods)
    is_long = source.rows > _LEAST_ROWS_PER_STREAMED_COLUMN * len(source.columns)
    can_stream = is_long and not (roles.group or roles.time or options.drop_outliers)
    is_large = source.rows * len(source.columns) > STREAM_FROM["linear" if is_linear else "any"]

    study = None if can_stream and is_large else _hold(source, roles, dialect, options, methods, can_stream)
    if study is None:
        from leastwise.streaming.survey import Surveyor

        n_folds = (options.folds or _STREAMED_FOLDS) if is_linear else None
        surveyor = Surveyor(
            source=source, roles=roles, dialect=dialect, options=options, runner=runner, n_folds=n_folds
        )
        study = surveyor.study(methods)
    return replace(study, directions=_directions(study.training, options, source.name))


def _hold(
    source: Source, roles: Roles, dialect: Dialect, options: Options, methods: Sequence[Method], can_stream: bool
) -> Study | None:
    """None if memory is short and the table can be streamed. Its true need is known only once its columns are."""

    def has_room(size: float) -> bool:
        if not can_stream:
            require_memory(size, f"Fitting on {source.name}", _REMEDY)
        return fits_in_memory(size)

    if not has_room(source.rows * len(source.columns) * BYTES_PER_CELL):
        return None
    table = prepare(source.read(), source, roles, dialect)
    pa.default_memory_pool().release_unused()  # or the pool keeps twice the table's size for the whole fit
    study = _study_of(table, options)
    return study if has_room(peak_bytes(study, methods)) else None


def _study_of(table: Training, options: Options) -> Study:
    """Copies of a row never stand on both sides of a fold, unless they come later in time, as new rows will."""
    copies = find_copies(table.schema, table.raw, table.y) if table.times is None else None
    if copies is None:
        return Study(training=table, folds=_plan_folds(table, options), options=options)

    if table.groups is None:
        table = replace(table, groups=copies.labels, notes=[*table.notes, copies.note])
        return Study(training=table, folds=_plan_folds(table, options), options=options)

    planned = _plan_folds(table, options)
    folds = [_without_copies(fold, copies.labels) for fold in planned]
    if any(len(fold.train) < len(whole.train) for fold, whole in zip(folds, planned, strict=True)):
        table = replace(table, notes=[*table.notes, copies.note])
    return Study(training=table, folds=folds, options=options)


def _without_copies(fold: Fold, labels: Array) -> Fold:
    train = fold.train[~np.isin(labels[fold.train], labels[fold.test])]
    if not len(train):
        raise InputError("The groups are copies of each other, so none can be held out. Leave out --group.")
    return Fold(train=train, test=fold.test)


def _plan_folds(table: Training, options: Options) -> list[Fold]:
    n = len(table.y)
    if n < HOLDOUT_FROM or options.folds:
        return make_folds(n, options.folds or _FOLDS[options.effort], options.seed, table.groups, table.times)
    parts = max(n // 50_000, 10)
    if table.times is not None:
        return make_folds(n, 10, options.seed, table.groups, table.times)[-3:]  # one stretch could not judge itself
    held = assign(n, parts, options.seed, table.groups) == 0
    return [Fold(np.flatnonzero(~held), np.flatnonzero(held))]


def _directions(table: Training, options: Options, source: str) -> Array | None:
    directions = np.zeros(len(table.schema.columns), np.int64)
    for sign, names in ((1, options.increasing), (-1, options.decreasing)):
        for name in find_columns(names, [*table.schema.names, *table.left_out], source):
            if name in table.left_out:
                raise InputError(
                    f"Column {name!r} cannot be given a direction, because it is left out: {table.left_out[name]}."
                )
            position = table.schema.names.index(name)
            if (kind := table.schema.columns[position].kind) != NUMBER:
                raise InputError(f"Column {name!r} is a {kind}, and only numbers can be increasing or decreasing.")
            if directions[position] == -sign:
                raise InputError(f"Column {name!r} cannot be both increasing and decreasing.")
            directions[position] = sign
    return directions if directions.any() else None
