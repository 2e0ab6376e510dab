"""A table with its folds: which rows train, which are scored, and how they count."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from leastwise.evaluation.folds import Fold, assign
from leastwise.evaluation.paired import PairedTest
from leastwise.evaluation.scores import Scores
from leastwise.features.encoding import Encoding
from leastwise.features.narrowing import columns_to_read
from leastwise.features.step import Target
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.links import LINKS, LOGIT_LINK, Link
from leastwise.methods.families.normal import NORMAL
from leastwise.model.target import PLAIN, TargetScale, scales_worth_trying
from leastwise.options import SQL, Options
from leastwise.runtime.arrays import Array
from leastwise.runtime.cache import Cache
from leastwise.runtime.long_tables import take_rows
from leastwise.runtime.sampling import sample_of
from leastwise.study.fold_data import NO_EXTRAS, Conditions, Extras, FoldData
from leastwise.study.in_memory import FoldInMemory
from leastwise.study.outliers import are_outliers
from leastwise.study.room import room_for_members
from leastwise.table.columns.schema import Schema
from leastwise.table.limits import MOST_SQL_COLUMNS
from leastwise.table.training import Training
from leastwise.table.wild import Range, are_typos, are_wild, trusted_ranges

EVERYTHING = -1  # the fold that trains on all rows and scores none
_PARTS_OF_A_HOLDOUT = 5
# Forecasts miss alike for a while. This many spells are long enough to be nearly unrelated, and enough for a test.
SPELLS = 16
# How many of its own ranges a column, or a prediction, may lie beyond the training range in a member of a blend.
# A forecast gets more room, since there both are expected to move on.
_REACH, _FORECAST_REACH = 1.0, 2.0
# Far apart, so that small offsets from a fold's seed meet no other fold's.
_SEED_STRIDE, _FOLD_STRIDE = 1009, 17
# The columns of a very wide table are chosen on a sample of about so many cells, and at least so many rows.
_NARROWING_CELLS, _LEAST_NARROWING_ROWS = 5_000_000, 1000


def spells_of(times: Array, count: int = SPELLS) -> Array:
    """For each time, which of so many spells of equally many rows it lies in."""
    return np.searchsorted(np.quantile(times, np.arange(1, count) / count), times)


@dataclass(frozen=True)
class Request:
    """How a method wants a fold's rows."""

    encoding: Encoding
    scale: str = PLAIN
    extras: Extras = NO_EXTRAS
    most_rows: int | None = None
    takes_all_as_it_is: bool = False  # as a yardstick must: no row is left out, and no forecast limited
    can_stream: bool = False


class TrainingRows(NamedTuple):
    raw: Array
    y: Array
    weights: Array


@dataclass(frozen=True)
class Study:
    training: Training
    folds: list[Fold]
    options: Options
    family: Family = NORMAL
    directions: Array | None = None
    _fold_data: Cache = field(default_factory=Cache, init=False)
    _schemas: Cache = field(default_factory=Cache, init=False)

    is_streamed: ClassVar[bool] = False

    def with_family(self, family: Family) -> "Study":
        return replace(self, family=family)

    def learned_rows(self) -> TrainingRows:
        """Those that a fit learns from, as far as they are held."""
        table = self.training
        rows = np.delete(self.held_rows, self.outliers)
        return TrainingRows(raw=table.raw[rows], y=table.y[rows], weights=table.weights[rows])

    @property
    def total_rows(self) -> int:
        return len(self.training.y)

    @property
    def cells(self) -> int:
        """The size by which the budget is set."""
        return self.total_rows * len(self.training.schema.columns)

    def independent_rows(self, rows: Array) -> float:
        """How many unrelated rows these are worth, in choosing a blend."""
        return len(rows)

    @property
    def fold_rows(self) -> int:
        """The most that a fold trains on."""
        return self.held_fold_rows

    @property
    def held_fold_rows(self) -> int:
        return max(len(fold.train) for fold in self.folds)

    @property
    def scales(self) -> list[str]:
        """Of the target: those that are worth trying, the plain one first."""
        if self.link or self.training.schema.exposure is not None:
            return [PLAIN]
        scales = scales_worth_trying(self.training.y)
        return scales if self.family.predicts_mean else [scale for scale in scales if scale not in LINKS]

    @property
    def link(self) -> Link | None:
        """That through which the methods that can are to learn the family."""
        return self.family.link if isinstance(self.family, LinkedFamily) else None

    @property
    def held_rows(self) -> Array:
        return np.arange(len(self.training.y))

    @cached_property
    def scored(self) -> Array:
        """The rows that get an out-of-fold prediction, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def parts(self) -> Array:
        """For each scored row its fold, or its fifth of a lone held-out set. Other parts make a part's choices."""
        if len(self.folds) > 1:
            return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])
        return assign(len(self.scored), _PARTS_OF_A_HOLDOUT, self.options.seed, self.groups_among(self.scored))

    def groups_among(self, rows: Array) -> Array | None:
        """The groups to keep whole in splitting these rows. One group alone could not be split, so it is None."""
        groups = None if self.training.groups is None else self.training.groups[rows]
        return groups if groups is not None and np.ptp(groups) else None

    def observations(self, rows: Array) -> Array | None:
        """Labels for rows whose errors are related, and count as one observation: a group, or a spell of time."""
        table = self.training
        if table.groups is not None:
            return table.groups[rows]
        if table.times is None:
            return None
        return spells_of(table.times[rows])

    @cached_property
    def choosing_weights(self) -> Array:
        """Of the scored rows, in choosing settings and blends. Outliers are scored, but choose nothing."""
        weights = self.training.weights[self.scored]
        is_outlier = np.isin(self.scored, self.outliers)
        return weights if is_outlier.all() else weights * ~is_outlier

    def paired_test(self, rows: Array) -> PairedTest:
        table = self.training
        return PairedTest(
            actual=table.y[rows], weights=table.weights[rows], groups=self.observations(rows), family=self.family
        )

    @cached_property
    def test_for_claims(self) -> PairedTest:
        """On every scored row, as the figures that are shown are."""
        return self.paired_test(self.scored)

    @cached_property
    def test_for_choices(self) -> PairedTest:
        return replace(self.test_for_claims, weights=self.choosing_weights)

    @property
    def scored_like_training(self) -> bool:
        """Whether held-out rows can show a transform's bias. Later rows show drift too, and untrimmed ones outliers."""
        return self.training.times is None and not self.options.drop_outliers

    def scores_of_all_rows(self, squared_error: float) -> Scores:
        """Where the scored rows are only a sample. Only RMSE and R² are known."""
        raise NotImplementedError

    @property
    def reach(self) -> float:
        """One wild cell must not spoil a blend, but a method that was asked for alone is left as it is."""
        if self.options.only_method:
            return np.inf
        return _REACH if self.training.times is None else _FORECAST_REACH

    @property
    def is_guarded(self) -> bool:
        return self.reach < np.inf

    def trusted_range(self, raw: Array, y: Array) -> Range:
        """Of each column of these rows."""
        return trusted_ranges(raw, y) if self.is_guarded else Range.of(raw)

    def limits(self, raw: Array, y: Array) -> Range | None:
        """For each column. Time itself has none, since it is meant to move on."""
        if not self.is_guarded:
            return None
        limits = self.trusted_range(raw, y).widened(self.reach)
        unlimited = self.training.schema.is_category.copy()
        if self.training.time_column is not None:
            unlimited[self.training.time_column] = True
        return Range(low=np.where(unlimited, -np.inf, limits.low), high=np.where(unlimited, np.inf, limits.high))

    def typos_among(self, rows: Array) -> Array:
        table = self.training
        if not are_wild(table.y[rows]).any():  # which spares a copy of the rows
            return rows[:0]
        return rows[are_typos(table.y[rows], table.raw[rows], table.schema.is_category & ~table.schema.is_text)]

    @cached_property
    def typos(self) -> Array:
        return self.typos_among(self.held_rows)

    def without_typos(self, rows: Array) -> Array:
        """All of them, if nothing else is left."""
        others = rows[~np.isin(rows, self.typos)]
        return others if len(others) else rows

    @cached_property
    def outliers(self) -> Array:
        """The rows that a fit to all rows leaves out."""
        learned = self._learnable(self.held_rows, self.options.drop_outliers)
        return np.setdiff1d(self.held_rows, learned, assume_unique=True)

    def _learnable(self, rows: Array, drops_outliers: bool) -> Array:
        if self.is_guarded and len(typos := self.typos_among(rows)):
            rows = rows[~np.isin(rows, typos)]
        return rows[~are_outliers(self.on_rows(rows))] if drops_outliers else rows

    @cached_property
    def room(self) -> float:
        """For the members of the saved model, in the nominal bytes of SQL."""
        return room_for_members(self.training.schema) if self.options.for_ == SQL else np.inf

    @property
    def is_narrowed(self) -> bool:
        """Whether a model can read only some of the columns. Each fold then chooses its own."""
        return self.options.for_ == SQL and len(self.training.schema.columns) > MOST_SQL_COLUMNS

    @property
    def final_schema(self) -> Schema:
        """That of the saved model."""
        return self._schema_of(EVERYTHING)

    def _schema_of(self, fold: int) -> Schema:
        return self._schemas.get(fold, lambda: self._schema_learned_from(self._training_rows(fold)))

    def _training_rows(self, fold: int) -> Array:
        return self.held_rows if fold == EVERYTHING else self.folds[fold].train

    def _schema_learned_from(self, rows: Array) -> Schema:
        table = self.training
        if not self.is_narrowed:
            return table.schema
        n_columns = len(table.schema.columns)
        rows = sample_of(rows, max(_NARROWING_CELLS // n_columns, _LEAST_NARROWING_ROWS), self.options.seed)
        data = self.on_rows(rows)
        needed = [column for column in (table.time_column, table.schema.exposure) if column is not None]
        target = Target(y=data.y, weights=data.weights, seed=self.options.seed)
        others = np.delete(np.arange(n_columns), needed)
        chosen = columns_to_read(data.columns, target, others, MOST_SQL_COLUMNS - len(needed))
        return table.schema.reading_only({*needed, *chosen.tolist()})

    def encodings_held(self, wanted: Sequence[Encoding]) -> set[Encoding]:
        """Those in which the folds will keep their rows, if methods want these."""
        return set(wanted)

    def can_stream(self, encoding: Encoding) -> bool:
        """Whether a method that takes this encoding can be given rows that are not held."""
        return False

    def fold_data(self, fold: int, request: Request) -> FoldData:
        """It is made of the fold's training rows alone."""
        rows = self._training_rows(fold)
        key = fold, request.most_rows, self._drops_outliers(request)
        data = self._fold_data.get(key, lambda: self._take(rows, request, fold, self._schema_of(fold)))
        return self._as_requested(data, request)

    def data_of(self, rows: Array, request: Request) -> FoldInMemory:
        """Of any rows, afresh."""
        return self._as_requested(self._take(rows, request, fold=0, schema=self._schema_learned_from(rows)), request)

    def release_fold_data(self) -> None:
        self._fold_data.clear()

    def on_rows(self, rows: Array, fold: int = 0) -> FoldInMemory:
        """Of just these rows, which are in order."""
        table = self.training
        conditions = Conditions(
            family=self.family,
            seed=self.options.seed * _SEED_STRIDE + (fold + 1) * _FOLD_STRIDE,
            directions=np.zeros(len(table.schema.columns), np.int64) if self.directions is None else self.directions,
            time_column=table.time_column,
            exposure=table.schema.exposure,
            is_guarded=self.is_guarded,
            keeps_rows=not self.options.no_rows,
            is_final=fold == EVERYTHING,
        )
        raw = table.raw if len(rows) == len(table.y) else take_rows(table.raw, rows)
        return FoldInMemory(
            schema=table.schema,
            raw=raw,
            plain_y=table.y[rows],
            weights=table.weights[rows] * self.family.weight_of_exposure(table.schema.exposures(raw)),
            conditions=conditions,
            scale=conditions.scale_named(PLAIN),
            texts=table.texts,
            groups=self.observations(rows),
        )

    def _drops_outliers(self, request: Request) -> bool:
        return self.options.drop_outliers and not request.takes_all_as_it_is

    def _take(self, rows: Array, request: Request, fold: int, schema: Schema) -> FoldInMemory:
        rows = sample_of(rows, request.most_rows or len(rows), self.options.seed)
        data = self.on_rows(self._learnable(rows, self._drops_outliers(request)), fold)
        return replace(data, schema=schema, limits=self.limits(data.raw, data.plain_y))

    def _as_requested(self, data: FoldInMemory, request: Request) -> FoldInMemory:
        return replace(data, encoding=request.encoding, scale=self._scale(data, request), extras=request.extras)

    def _scale(self, data: FoldInMemory, request: Request) -> TargetScale:
        scale = data.conditions.scale_named(request.scale)
        if self.link:
            return scale.held_inside(self._target_span(data), self.reach, are_shares=self.link is LOGIT_LINK)
        if scale.name in LINKS:  # which nobody asked for, so it is held in any case, as a transform is
            return scale.held_inside(self._target_span(data), min(self.reach, _REACH), are_shares=False)
        return scale.held_near(self._target_span(data), self.reach)

    def _target_span(self, data: FoldInMemory) -> Array:
        """Targets whose range a prediction is held near, for a unit of exposure."""
        return data.plain_y / data.schema.exposures(data.raw)
