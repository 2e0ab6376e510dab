"""Turn a source into a study, held in memory if it fits and streamed if not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from leastwise.catalogue.method import AnyMethod
from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.features.encoding import LINEAR, NO_FEATURES
from leastwise.options import Options, as_names
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import fits_in_memory, require_memory
from leastwise.study.folding import plan_folds, without_copies
from leastwise.study.study import Study
from leastwise.table.columns.schema import NUMBER, TEXT
from leastwise.table.dialect import Dialect
from leastwise.table.limits import BYTES_PER_CELL
from leastwise.table.names import find_columns
from leastwise.table.source import Source
from leastwise.table.training import Roles, Training, prepare, training_source
from leastwise.workflow.checks.copies import find_copies
from leastwise.workflow.footprint import peak_bytes

# The cells above which a table is streamed: for the linear family alone, and for any methods.
STREAM_FROM = {"linear": 20_000_000, "any": 100_000_000}
# Streaming holds sums for every pair of columns, which saves nothing unless there are many more rows.
_LEAST_ROWS_PER_STREAMED_COLUMN = 5
_STREAMED_FOLDS = 5
_REMEDY = (
    "Use fewer rows or columns. A long table is streamed unless --group, --time, --text or --drop-outliers is given."
)


def roles_of(target: str, options: Options) -> Roles:
    def name(given: object) -> str | None:
        return None if given is None else str(given)

    return Roles(
        target=target,
        drop=as_names(options.drop),
        categorical=(*as_names(options.categorical), *as_names(options.series)),
        weight=name(options.weight),
        exposure=name(options.exposure),
        group=name(options.group),
        time=name(options.time),
        text=as_names(options.text),
        keeps_rare_strings=not options.no_rows,
        series=as_names(options.series),
        form=options.for_,
    )


@dataclass(frozen=True)
class Loader:
    roles: Roles
    dialect: Dialect
    options: Options
    methods: Sequence[AnyMethod]
    runner: Runner

    def study(self, source: Source) -> Study:
        """The `roles` must be spelled as this source spells them."""
        source = training_source(source, self.roles)
        can_stream = self._can_stream(source)
        is_large = source.rows * len(source.columns) > STREAM_FROM["linear" if self._is_linear else "any"]
        held = None if can_stream and is_large else self._hold(source, can_stream)
        study = held or self._stream(source)
        return replace(study, directions=_directions(study.training, self.options, source.name))

    @property
    def _is_linear(self) -> bool:
        """Whether the folds' moments serve every method."""
        return all(method.streams and method.encoding in (LINEAR, NO_FEATURES) for method in self.methods)

    def _can_stream(self, source: Source) -> bool:
        is_long = source.rows > _LEAST_ROWS_PER_STREAMED_COLUMN * len(source.columns)
        return is_long and not (self.roles.group or self.roles.time or self.roles.text or self.options.drop_outliers)

    def _hold(self, source: Source, can_stream: bool) -> Study | None:
        """None if memory is short and the table can be streamed. Its true need is known only once its columns are."""

        def has_room(size: float) -> bool:
            if not can_stream:
                require_memory(size, f"Fitting on {source.name}", _REMEDY)
            return fits_in_memory(size)

        if not has_room(source.rows * len(source.columns) * BYTES_PER_CELL):
            return None
        table = prepare(source.read(), source, self.roles, self.dialect)
        pa.default_memory_pool().release_unused()  # or the pool keeps twice the table's size for the whole fit
        study = _study_of(table, self.options)
        return study if has_room(peak_bytes(study, self.methods)) else None

    def _stream(self, source: Source) -> Study:
        from leastwise.streaming.surveyor import Surveyor

        surveyor = Surveyor(
            source=source,
            roles=self.roles,
            dialect=self.dialect,
            options=self.options,
            runner=self.runner,
            n_folds=(self.options.folds or _STREAMED_FOLDS) if self._is_linear else None,
        )
        study = surveyor.study(partial(peak_bytes, methods=self.methods))
        table = study.training
        copies = find_copies(table.schema, table.raw, table.y)
        study = study.with_rows_checked(copies)
        if not all(len(fold.train) and len(fold.test) for fold in study.folds):
            raise InputError(f"{source.name} has too few different rows with a target to hold some out.")
        return study


def _study_of(table: Training, options: Options) -> Study:
    """Copies of a row never stand on both sides of a fold, unless they come later in time, as new rows will."""
    copies = find_copies(table.schema, table.raw, table.y) if table.times is None else None
    if copies is None:
        return Study(training=table, folds=plan_folds(table, options), options=options)

    if table.groups is None:
        table = replace(table, groups=copies.labels, notes=[*table.notes, copies.note])
        return Study(training=table, folds=plan_folds(table, options), options=options)

    planned = plan_folds(table, options)
    folds = [without_copies(fold, copies.labels) for fold in planned]
    if any(len(fold.train) < len(whole.train) for fold, whole in zip(folds, planned, strict=True)):
        table = replace(table, notes=[*table.notes, copies.note])
    return Study(training=table, folds=folds, options=options)


def _directions(table: Training, options: Options, source: str) -> Array | None:
    directions = np.zeros(len(table.schema.columns), np.int64)
    for sign, names in ((1, options.increasing), (-1, options.decreasing)):
        for name in find_columns(as_names(names), [*table.schema.names, *table.left_out], source):
            position = _position_of_number(table, name)
            if directions[position] == -sign:
                raise InputError(f"Column {name!r} cannot be both increasing and decreasing.")
            directions[position] = sign
    return directions if directions.any() else None


def _position_of_number(table: Training, name: str) -> int:
    if name in table.left_out:
        reason = table.left_out[name]
        raise InputError(f"Column {name!r} cannot be given a direction, because it is left out: {reason}.")
    position = table.schema.names.index(name)
    if position == table.schema.exposure:
        raise InputError(f"Column {name!r} is the exposure, so predictions always rise with it.")
    kind = table.schema.columns[position].kind
    if kind != NUMBER:
        what = "text" if kind == TEXT else f"a {kind}"
        raise InputError(f"Column {name!r} is {what}, and only numbers can be increasing or decreasing.")
    return position
