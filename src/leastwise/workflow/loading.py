"""Turn a source into a study, held in memory if it fits and streamed if not."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.evaluation.folds import Fold, assign, make_folds
from leastwise.methods.duplicates import distinct_rows
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import fits_in_memory, require_memory
from leastwise.table.encoding import LINEAR, NOTHING
from leastwise.table.names import find_columns
from leastwise.table.schema import NUMBER
from leastwise.table.source import Dialect, Source
from leastwise.table.training import Roles, Training, prepare
from leastwise.workflow.catalogue import choose_methods
from leastwise.workflow.options import Options
from leastwise.workflow.study import Study

# From here one held-out part measures error well enough, and the time is better spent on training.
HOLDOUT_FROM = 150_000
# The cells above which a table is streamed: for the linear family alone, and for any methods.
STREAM_FROM = {"linear": 20_000_000, "any": 100_000_000}
_BYTES_PER_CELL = 64  # at a comparison's peak
_FOLDS = {"quick": 4, "normal": 6, "thorough": 10}


def load_study(source: Source, roles: Roles, dialect: Dialect, options: Options, runner: Runner) -> Study:
    roles = roles.resolved(source.columns, source.name)
    methods = choose_methods(options.methods, timed=roles.time is not None)
    linear = all(method.streams and method.view in (LINEAR, NOTHING) for method in methods)
    cells = (source.rows or 0) * len(source.columns)
    large = cells > STREAM_FROM["linear" if linear else "any"] or not fits_in_memory(cells * _BYTES_PER_CELL)
    study: Study
    if (
        large
        and (source.rows or 0) > 5 * len(source.columns)
        and not (roles.group or roles.time or options.drop_outliers)
    ):
        from leastwise.workflow.survey import survey

        study = survey(source, roles, dialect, options, (options.folds or 5) if linear else None, runner)
    else:
        remedy = (
            "Use fewer rows or columns. A long table is streamed unless --group, --time or --drop-outliers is given."
        )
        require_memory(cells * _BYTES_PER_CELL, f"Fitting on {source.name}", remedy)
        # Codes such as 1.1 and 1.10 differ only as text.
        table = prepare(source.read(verbatim=bool(roles.categorical or roles.group)), source.name, roles, dialect)
        pa.default_memory_pool().release_unused()  # or the pool keeps twice the table's size for the whole fit
        table = _with_copies_grouped(table)
        study = Study(table, _plan_folds(table, options), options)
    return replace(study, directions=_directions(study.training, options, source.name))


def _with_copies_grouped(table: Training) -> Training:
    """A copy of a held-out row in training would give its target away.

    Rows also coincide by chance where columns have few values, but then the same columns come with
    other targets too, and holding all of them out together would hide what new rows will be like.
    """
    n = len(table.y)
    if table.groups is not None or table.times is not None:
        return table
    first, alike = distinct_rows(table.raw)
    if len(first) > 0.99 * n:
        return table
    unique, groups = distinct_rows(np.column_stack([alike, table.y]))
    copies, chance = n - len(unique), len(unique) - len(first)
    if copies < max(0.01 * n, 5 * chance) or len(first) < max(30, n / 10):
        return table
    note = f"{copies:,} rows are exact copies of others. Copies are held out together, so none flatters the error."
    return replace(table, groups=groups, notes=[*table.notes, note])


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
