"""A study of a table that is too large to hold. A sample is held; methods that can stream see every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.scores import Scores
from leastwise.features.encoder import Encoder
from leastwise.features.encoding import LINEAR, NO_FEATURES, ONE_HOT, Encoding
from leastwise.features.learning import learn_encoder, own_columns
from leastwise.features.step import Target
from leastwise.methods.families.family import Family
from leastwise.model.target import TRANSFORMS
from leastwise.runtime.arrays import Array
from leastwise.runtime.cache import Cache
from leastwise.streaming.draws import CopyKey, row_draws
from leastwise.streaming.fold_data import StreamedFold
from leastwise.streaming.fold_moments import FoldMoments
from leastwise.streaming.stream import Batch, BatchReader, Stream
from leastwise.study.fold_data import FoldData
from leastwise.study.in_memory import FoldInMemory
from leastwise.study.study import EVERYTHING, Request, Study, TrainingRows
from leastwise.table.training import Training
from leastwise.table.wild import Range


class FoundCopies(Protocol):
    @property
    def labels(self) -> Array:
        """For each held row, the position of its original."""

    @property
    def note(self) -> str: ...


@dataclass(frozen=True)
class FoldTotals:
    """The number of usable rows in each fold, and the moments of their targets."""

    rows: Array
    target: FoldMoments

    @classmethod
    def of(cls, n_folds: int, batch: Batch) -> "FoldTotals":
        target = FoldMoments.of(batch.raw[:, :0], batch, n_folds)
        return cls(rows=np.bincount(batch.folds, minlength=n_folds), target=target)

    def __add__(self, other: "FoldTotals") -> "FoldTotals":
        return FoldTotals(rows=self.rows + other.rows, target=self.target + other.target)


@dataclass(frozen=True, kw_only=True)
class StreamedStudy(Study):
    stream: Stream
    sampled_rows: int  # they come first among the rows that are held
    totals: FoldTotals
    raw_moments: FoldMoments | None  # of the columns as they are, if the survey had them
    _cache: Cache = field(default_factory=Cache, init=False)

    is_streamed: ClassVar[bool] = True

    @property
    def total_rows(self) -> int:
        return int(self.totals.rows.sum())

    @property
    def fold_rows(self) -> int:
        return self.total_rows - int(self.totals.rows[: len(self.folds)].min())

    def with_family(self, family: Family) -> Study:
        """With an exposure, the family says how much each row's rate counts, so the folds are summed again."""
        if self.training.schema.exposure is None:
            return replace(self, family=family)
        stream = replace(self.stream, reader=replace(self.stream.reader, family=family))
        totals = stream.reduce(partial(FoldTotals.of, stream.reader.n_folds))
        return replace(self, family=family, stream=stream, totals=totals)

    def sum_over_rows(self, summarise: Callable[[TrainingRows], Array]) -> Array:
        """Over all that a fit learns from, whether they are held or not."""
        return self.stream.reduce(partial(_summary_of_batch, summarise))

    def scores_of_all_rows(self, squared_error: float) -> Scores:
        return Scores.from_moments(self.totals.target.outside(EVERYTHING), squared_error)

    def trusted_range(self, raw: Array, y: Array) -> Range:
        """The whole table's. Beside a sample, any real extreme would look wild."""
        return self._cache.get("range", lambda: Range.of(self.training.raw))

    def typos_among(self, rows: Array) -> Array:
        """Found among all the held rows, which include the most extreme targets of the whole table."""
        typos = self._cache.get("typos", lambda: Study.typos_among(self, self.held_rows))
        return rows[np.isin(rows, typos)]

    def _target_span(self, data: FoldInMemory) -> Array:
        return self._cache.get("span", lambda: np.delete(self.training.rates, self.outliers))

    def encodings_held(self, wanted: Sequence[Encoding]) -> set[Encoding]:
        return {*wanted, ONE_HOT} if LINEAR in wanted else set(wanted)

    def can_stream(self, encoding: Encoding) -> bool:
        """One linear encoding serves all the folds of a stream, so they cannot each choose their columns."""
        return not (self.is_narrowed and encoding == LINEAR)

    def fold_data(self, fold: int, request: Request) -> FoldData:
        sample = super().fold_data(fold, request).sample
        if not (request.can_stream and self.can_stream(request.encoding)):
            return sample
        if request.scale in TRANSFORMS:
            raise InputError("it cannot transform the target of a streamed table")

        test_rows = 0 if fold == EVERYTHING else int(self.totals.rows[fold])
        streamed = partial(StreamedFold, stream=self.stream, fold=fold, count=self.total_rows - test_rows)
        if request.encoding == LINEAR:
            sample = replace(sample, encoding=ONE_HOT)
            return streamed(sample=sample, encoder=self._one_hot.encoder, fold_moments=self._one_hot_moments)
        if request.encoding == NO_FEATURES:
            return streamed(sample=sample, encoder=sample.encoder, fold_moments=lambda: self.totals.target)
        return streamed(sample=sample, encoder=sample.encoder, fold_moments=None)

    @property
    def _one_hot(self) -> "_OneHot":
        """One linear encoding for all folds, so that one pass gives all their moments."""
        return self._cache.get("one-hot", self._learn_one_hot)

    def _learn_one_hot(self) -> "_OneHot":
        table = self.training
        target = Target(y=table.y, weights=table.weights)
        columns = own_columns(table.schema, table.raw, self.limits(table.raw, table.y))
        encoder, X = learn_encoder(ONE_HOT, columns, target)
        return _OneHot(encoder=encoder, changes_nothing=X is columns.values)

    def _one_hot_moments(self) -> FoldMoments:
        if ONE_HOT.uses_target(self.training.schema):
            raise InputError("a category has too many levels for an exact streamed fit; leave it out with --drop")
        if self.raw_moments and self._one_hot.changes_nothing:
            return self.raw_moments
        summarise = partial(_moments_of_batch, self._one_hot.encoder, len(self.totals.rows))
        return self._cache.get("moments", lambda: self.stream.reduce(summarise))

    def with_rows_checked(self, copies: FoundCopies | None) -> "StreamedStudy":
        """Typos are passed over, and copies take their fold from their contents. Then the folds are summed again."""
        if copies is None and not len(self.outliers):
            return self

        table = self.training
        reader = replace(self.stream.reader, typos=tuple(table.row_numbers[self.outliers].tolist()))
        if copies is not None:
            copy_key = CopyKey.of(table.raw, table.y, copies.labels)
            reader = replace(reader, copy_key=copy_key)
            note = f"In a sample of {len(table.y):,} rows, {copies.note}"
            table = replace(table, groups=copy_key(table.raw, table.y), notes=[*table.notes, note])
        stream = replace(self.stream, reader=reader)
        return replace(
            self,
            training=table,
            folds=folds_of_sample(table, self.sampled_rows, reader, len(self.folds)),
            stream=stream,
            totals=stream.reduce(partial(FoldTotals.of, reader.n_folds)),
            raw_moments=None,
        )


class _OneHot(NamedTuple):
    encoder: Encoder
    changes_nothing: bool  # in the held rows, which include each column's extremes and gaps


def _summary_of_batch(summarise: Callable[[TrainingRows], Array], batch: Batch) -> Array:
    return summarise(TrainingRows(raw=batch.raw, y=batch.y, weights=batch.weights))


def _moments_of_batch(encoder: Encoder, n_folds: int, batch: Batch) -> FoldMoments:
    return FoldMoments.of(encoder(batch.raw), batch, n_folds)


def folds_of_sample(table: Training, sampled_rows: int, reader: BatchReader, count: int) -> list[Fold]:
    """The first `count` folds, of the sample alone: the notable rows are no fair sample to train or score on."""
    sample = slice(sampled_rows)
    draws = row_draws(table.row_numbers[sample], reader.seed)
    rows = np.flatnonzero(~np.isin(table.row_numbers[sample], reader.typos))
    folds = reader.folds_of(draws, table.raw[sample], table.y[sample])[rows]
    return [Fold(train=rows[folds != fold], test=rows[folds == fold]) for fold in range(count)]
