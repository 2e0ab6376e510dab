"""A study of a table that is too large to hold. A sample is held; methods that can stream see every row."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from leastwise.errors import InputError
from leastwise.evaluation.engine import Runner
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.state import Path
from leastwise.methods.trees.binning import Bins
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.memory import require_memory
from leastwise.table.encoding import INDICATORS, LINEAR, Encoder, learn_encoder
from leastwise.table.schema import NUMBER
from leastwise.table.source import Dialect, Source, join
from leastwise.table.training import Roles, Training, prepare
from leastwise.workflow.catalogue import CATALOGUE
from leastwise.workflow.options import Options
from leastwise.workflow.prepared import Prepared
from leastwise.workflow.stream import Batch, BatchReader, Stream, notable_rows, row_draws
from leastwise.workflow.study import EVERYTHING, Fitted, Study, Variant

SAMPLE_CELLS = {"linear": 2_000_000, "any": 30_000_000}
_HOLDOUT_PARTS = 20
_NUMBER = "\0row"  # a column name that no table has


@dataclass(frozen=True)
class ByFold:
    moments: list[Moments]

    @classmethod
    def of(cls, encoder: Encoder | None, n_folds: int, batch: Batch) -> "ByFold":
        X = encoder(batch.raw) if encoder else np.empty(batch.raw.shape)
        for rows in () if encoder else blocks(len(X), 1024):  # turning columns into rows, a cacheful at a time
            X[rows] = batch.raw[rows]
        subsets = (np.flatnonzero(batch.folds == fold) for fold in range(n_folds))
        return cls([Moments.of(X.take(rows, axis=0), batch.y[rows, None], batch.weights[rows]) for rows in subsets])

    def __add__(self, other: "ByFold") -> "ByFold":
        return ByFold(list(map(operator.add, self.moments, other.moments)))


@dataclass(frozen=True)
class Survey:
    """What the first pass gathers. `moments` are of the raw columns, and serve if those need no encoding."""

    sample: list[Any]
    notable: Any
    moments: ByFold | None
    rows: int
    usable_by_fold: Array

    @classmethod
    def of(cls, rate: float, reader: BatchReader, with_moments: bool, batch: Batch) -> "Survey":
        numbers = np.arange(batch.first_row, batch.first_row + batch.table.num_rows)
        table = batch.table.append_column(_NUMBER, pa.array(numbers))
        sample = table.take(np.flatnonzero(row_draws(numbers, reader.seed) < rate * 2.0**63))
        moments = ByFold.of(None, reader.n_folds, batch) if with_moments else None
        return cls(
            [sample],
            table.take(notable_rows(batch.table)),
            moments,
            len(numbers),
            np.bincount(batch.folds, minlength=reader.n_folds),
        )

    def __add__(self, other: "Survey") -> "Survey":
        notable = join([self.notable, other.notable])
        if notable.num_rows > 4000:
            notable = notable.take(notable_rows(notable))
        moments = self.moments + other.moments if self.moments and other.moments else None
        return Survey(
            self.sample + other.sample,
            notable,
            moments,
            self.rows + other.rows,
            self.usable_by_fold + other.usable_by_fold,
        )


@dataclass(frozen=True)
class StreamedRows:
    """The rows outside `fold`, or with `inside`, those in it."""

    stream: Stream
    encoder: Encoder
    fold: int
    shape: tuple[int, int]
    inside: bool = False
    width: int = 0

    def reduce(self, summarise: Callable[[Any, Array, Array], Any]) -> Any:
        select, width = partial(_select, self.encoder, self.fold, self.inside), self.width
        return self.stream.reduce(lambda batch: ArrayRows(*select(batch), width).reduce(summarise))


def _select(encoder: Encoder, fold: int, inside: bool, batch: Batch) -> tuple[Array, Array, Array]:
    rows = (batch.folds == fold) == inside
    return encoder(batch.raw[rows]), batch.y[rows], batch.weights[rows]


@dataclass(frozen=True)
class StreamedPrepared(Prepared):
    """The inherited rows are the fold's part of the sample, from which encodings and bins are learned."""

    study: Any = None
    fold: int = 0

    @property
    def count(self) -> int:
        return int(self.study.usable_by_fold.sum() - (self.fold != EVERYTHING) * self.study.usable_by_fold[self.fold])

    @property
    def is_wide(self) -> bool:
        return False

    @property
    def encoder(self) -> Encoder:
        return self.study.indicators if self.view == INDICATORS else super().encoder

    @property
    def rows(self) -> StreamedRows:
        return StreamedRows(self.study.stream, self.encoder, self.fold, (self.count, len(self.encoder)))

    @property
    def moments(self) -> Moments:
        return reduce(operator.add, (part for fold, part in enumerate(self.study.by_fold.moments) if fold != self.fold))

    def blocks(self) -> Iterator[tuple[Array, Array, Array]]:
        found = map(partial(_select, self.encoder, self.fold, False), self.study.stream.batches())
        return (block for block in found if len(block[1]))

    @property
    def binned(self) -> tuple[Bins, Array, Array, Array]:
        def make() -> tuple[Bins, Array, Array, Array]:
            bins, n, at = self.bins, self.count, 0
            require_memory(n * (len(self.encoder) + 60.0), f"Boosting on {n:,} rows", "Use fewer rows or columns.")
            codes, y, weights = np.empty((n, len(self.encoder)), np.uint8), np.empty(n), np.empty(n)
            for X, *values in self.blocks():
                rows = slice(at, at := at + len(X))
                codes[rows], (y[rows], weights[rows]) = bins.codes(X), values
            return bins, codes, y, weights

        return self.shared("streamed", make)

    def exact_losses(self, path: Path) -> Array | None:
        if self.fold == EVERYTHING or self.absolute or self.view != INDICATORS:
            return None
        states = [path.state(index) for index in range(len(path.settings))]
        if lines := [state for state in states if isinstance(state, Linear)]:
            held_out = self.study.by_fold.moments[self.fold]
            return np.asarray(
                held_out.squared_errors(
                    np.array([line.coef for line in lines]), np.array([line.intercept for line in lines])
                )
            )
        return np.asarray(
            replace(self.rows, inside=True).reduce(
                lambda X, Y, weights: (path.predict(X) - Y[:, 0]) ** 2 @ weights if len(X) else 0
            )
        )


@dataclass(frozen=True)
class StreamedStudy(Study):
    stream: Any = None
    usable_by_fold: Array = field(default_factory=lambda: np.zeros(0, int))
    raw_moments: ByFold | None = None

    @property
    def total_rows(self) -> int:
        return int(self.usable_by_fold.sum())

    @property
    def fold_rows(self) -> int:
        return self.total_rows - int(self.usable_by_fold[: len(self.folds)].min())

    @property
    def indicators(self) -> Encoder:
        """One linear encoding for all folds, so that one pass gives all their moments."""
        table = self.training
        return self.shelf.get(
            "indicators", lambda: learn_encoder(INDICATORS, table.schema, table.raw, table.y, table.weights)[0]
        )

    @property
    def by_fold(self) -> ByFold:
        def gather() -> ByFold:
            if len(self.indicators.lookups):
                raise InputError("a category has too many levels for an exact streamed fit; leave it out with --drop")
            if self.raw_moments and len(self.indicators) == self.raw_moments.moments[0].n_columns:
                return self.raw_moments
            return self.stream.reduce(partial(ByFold.of, self.indicators, len(self.usable_by_fold)))

        return self.shelf.get("moments", gather)

    def prepared(self, fold: int, variant: Variant) -> Prepared:
        held = super().prepared(fold, variant)
        if variant.rows or not CATALOGUE[variant.method].streams:
            return held
        inherited = {part.name: getattr(held, part.name) for part in fields(held)}
        inherited["view"] = INDICATORS if held.view == LINEAR else held.view
        return StreamedPrepared(**inherited, study=self, fold=fold)

    def exact_scores(self, fits: list[Fitted], choices: Array) -> tuple[float, float] | None:
        if len(fits) == 1 or fits[0].exact_losses is None:
            return None
        whole = reduce(operator.add, self.by_fold.moments)
        loss = sum(fit.exact_losses[choice] for fit, choice in zip(fits, choices, strict=False))  # type: ignore[index]
        return float(np.sqrt(loss / whole.weight)), float(1 - loss / whole.scatter[-1, -1]) if whole.scatter[
            -1, -1
        ] else np.nan


def survey(
    source: Source, roles: Roles, dialect: Dialect, options: Options, n_folds: int | None, runner: Runner
) -> StreamedStudy:
    """One pass for the sample. With `n_folds` every fold is scored; without, one part is held out."""
    head = next(source.scan(False))
    first = prepare(head, source.name, roles, dialect)
    reader = BatchReader(
        first.schema, first.target, roles.weight, source.name, dialect, n_folds or _HOLDOUT_PARTS, options.seed
    )
    rate = SAMPLE_CELLS["linear" if n_folds else "any"] / max((source.rows or 0) * len(source.columns), 1)
    plain = all(column.kind == NUMBER for column in first.schema.columns) and len(source.columns) < 1000
    found: Survey = Stream(source, reader, runner).reduce(partial(Survey.of, rate, reader, plain and bool(n_folds)))

    sample, notable = join(found.sample), found.notable.take(notable_rows(found.notable))
    notable = notable.filter(~np.isin(notable[_NUMBER].to_numpy(), sample[_NUMBER].to_numpy()))
    held = join([sample, notable])
    counters = [name for name, why in first.left_out.items() if why == "it numbers the rows"]
    table = prepare(held.drop_columns(_NUMBER), source.name, replace(roles, drop=[*roles.drop, *counters]), dialect)
    numbers, at_random = held[_NUMBER].to_numpy()[table.row_numbers - 1], table.row_numbers <= sample.num_rows
    labels = row_draws(numbers, options.seed) % reader.n_folds
    folds = [
        Fold(np.flatnonzero(labels != fold), np.flatnonzero((labels == fold) & at_random))
        for fold in range(n_folds or 1)
    ]
    unchanged = table.schema.names == first.schema.names and not np.isnan(table.raw).any()
    return StreamedStudy(
        _as_a_whole(table, first, counters, numbers, found),
        folds,
        options,
        stream=Stream(source, replace(reader, schema=table.schema), runner),
        usable_by_fold=found.usable_by_fold,
        raw_moments=found.moments if unchanged else None,
    )


def _as_a_whole(table: Training, first: Training, counters: list[str], numbers: Array, found: Survey) -> Training:
    """With counts and notes that speak of the whole table rather than the sample."""
    unusable = found.rows - int(found.usable_by_fold.sum())
    notes = [note for note in table.notes if note.startswith("Column") and " in row " not in note]
    notes += [note for note in first.notes if " in row " in note or note.endswith("it numbers the rows.")]
    notes += [f"{unusable:,} of {found.rows:,} rows have no target or no weight, and are left out."] * bool(unusable)
    notes.append(
        f"The table was streamed. The intervals, the MAE and the report rest on a sample of {len(table.y):,} rows."
    )
    left_out = table.left_out | {name: first.left_out[name] for name in counters}
    return replace(table, row_numbers=numbers, rows_without_target=unusable, notes=notes, left_out=left_out)
