"""A study of a table that is too large to hold. A sample is held; methods that can stream see every row."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial, reduce
from typing import Any, ClassVar

import numpy as np

from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import Method
from leastwise.errors import InputError
from leastwise.features.encoding import INDICATORS, LINEAR, NOTHING, Encoder, learn_encoder
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.state import Path
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.model.target import PLAIN
from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.memory import require_memory
from leastwise.streaming.stream import Batch, Stream
from leastwise.study.fold_data import Prepared
from leastwise.study.study import EVERYTHING, Fitted, Study, Variant
from leastwise.table.wild import Range


@dataclass(frozen=True)
class ByFold:
    moments: list[Moments]

    @classmethod
    def of(cls, encoder: Encoder | None, n_folds: int, batch: Batch) -> "ByFold":
        columns = for_kernel((encoder(batch.raw) if encoder else batch.raw).T)
        ends = np.cumsum(np.bincount(batch.folds, minlength=n_folds))
        starts, X, rest = np.append(0, ends[:-1]), np.empty(columns.shape[::-1]), np.empty((2, len(batch.y)))
        _deal(columns, for_kernel(batch.y), for_kernel(batch.weights), batch.folds, starts.copy(), X, rest)
        return cls([Moments.of(X[rows], rest[0, rows, None], rest[1, rows]) for rows in map(slice, starts, ends)])

    def of_columns(self, columns: list[int]) -> "ByFold":
        return ByFold([moments.of_columns(columns) for moments in self.moments])

    def __add__(self, other: "ByFold") -> "ByFold":
        return ByFold(list(map(operator.add, self.moments, other.moments)))


@kernel
def _deal(columns: Array, y: Array, weights: Array, folds: Array, places: Array, X: Array, rest: Array) -> None:
    """Turn columns into rows, grouped by fold, in one pass."""
    for i in range(len(y)):
        at = np.uint64(places[folds[i]])
        places[folds[i]] += 1
        rest[0, at], rest[1, at] = y[i], weights[i]
        for j in range(len(columns)):
            X[at, j] = columns[j, i]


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
    def _by_fold(self) -> Any:
        return (self.study.target_moments if self.view == NOTHING else self.study.by_fold).moments

    @property
    def moments(self) -> Moments:
        return reduce(operator.add, (part for fold, part in enumerate(self._by_fold) if fold != self.fold))

    @property
    def mean_target(self) -> float:
        return float(self.moments.mean[-1])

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
        if self.fold == EVERYTHING or self.absolute or self.view not in (INDICATORS, NOTHING):
            return None
        if self.view == NOTHING:
            return np.asarray(self._by_fold[self.fold].squared_errors(np.empty((1, 0)), self.moments.mean))
        states = [path.state(index) for index in range(len(path.settings))]
        if lines := [state for state in states if isinstance(state, Linear)]:
            held_out = self._by_fold[self.fold]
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


def _streams(variant: Variant) -> bool:
    return variant.rows is None and CATALOGUE[variant.method].streams


@dataclass(frozen=True)
class StreamedStudy(Study):
    stream: Any = None
    sampled_rows: int = 0  # they come first among the rows that are held
    usable_by_fold: Array = field(default_factory=lambda: np.zeros(0, int))
    target_moments: Any = None
    raw_moments: ByFold | None = None

    is_streamed: ClassVar[bool] = True

    @property
    def total_rows(self) -> int:
        return int(self.usable_by_fold.sum())

    @property
    def fold_rows(self) -> int:
        return self.total_rows - int(self.usable_by_fold[: len(self.folds)].min())

    @property
    def indicators(self) -> Encoder:
        """One linear encoding for all folds, so that one pass gives all their moments."""
        return self.shelf.get("indicators", self._learn_indicators)[0]

    def _learn_indicators(self) -> tuple[Encoder, bool]:
        """The encoder, and whether it leaves the held rows as they are. They include each column's extremes."""
        table = self.training
        limits = self.limits(self.on_rows(np.arange(len(table.y))))
        encoder, X = learn_encoder(INDICATORS, table.schema, table.raw, table.y, table.weights, limits=limits)
        return encoder, X is table.raw

    @property
    def by_fold(self) -> ByFold:
        def gather() -> ByFold:
            if len(self.indicators.lookups):
                raise InputError("a category has too many levels for an exact streamed fit; leave it out with --drop")
            _, leaves_rows_as_they_are = self.shelf.get("indicators", self._learn_indicators)
            if self.raw_moments and leaves_rows_as_they_are:
                return self.raw_moments
            return self.stream.reduce(partial(ByFold.of, self.indicators, len(self.usable_by_fold)))

        return self.shelf.get("moments", gather)

    def trusted_range(self, raw: Array, y: Array) -> Range:
        """The whole table's. Beside a sample, any real extreme would look wild."""
        return self.shelf.get("range", lambda: Range.of(self.training.raw))

    def typos_among(self, rows: Array) -> Array:
        """Found among all the held rows, which include the most extreme targets of the whole table."""
        typos = self.shelf.get("typos", lambda: Study.typos_among(self, np.arange(len(self.training.y))))
        return rows[np.isin(rows, typos)]

    def _target_span(self, data: Prepared) -> Array:
        return self.shelf.get("span", lambda: np.delete(self.training.y, self.outliers))

    def views_for(self, methods: Sequence[Method]) -> set[str]:
        views = super().views_for(methods)
        return views | {INDICATORS} if LINEAR in views else views

    def allows_transform(self, variant: Variant) -> bool:
        """The stream gives the target as it is."""
        return not _streams(variant)

    def prepared(self, fold: int, variant: Variant) -> Prepared:
        held = super().prepared(fold, variant)
        if not _streams(variant):
            return held
        if variant.scale != PLAIN:
            raise InputError("it cannot transform the target of a streamed table")
        inherited = {part.name: getattr(held, part.name) for part in fields(held)}
        inherited["view"] = INDICATORS if held.view == LINEAR else held.view
        return StreamedPrepared(**inherited, study=self, fold=fold)

    def exact_scores(self, fits: list[Fitted], choices: Array) -> tuple[float, float] | None:
        if len(fits) == 1 or fits[0].exact_losses is None:
            return None
        whole = reduce(operator.add, self.target_moments.moments)
        loss = sum(fit.exact_losses[choice] for fit, choice in zip(fits, choices, strict=False))  # type: ignore[index]
        return float(np.sqrt(loss / whole.weight)), float(1 - loss / whole.scatter[-1, -1]) if whole.scatter[
            -1, -1
        ] else np.nan
