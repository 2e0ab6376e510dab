"""A table with its folds: the place where any method is fitted on any fold."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from leastwise.catalogue.listing import BASELINE, CATALOGUE, SCOUT
from leastwise.catalogue.method import Method, Plan
from leastwise.errors import InputError
from leastwise.evaluation.folds import Fold, assign
from leastwise.evaluation.paired import PairedTest
from leastwise.features.encoding import RANKED, Encoder
from leastwise.methods import weighted
from leastwise.methods.state import Path
from leastwise.model.target import PLAIN, TargetScale, bias_factors
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of, sample_rows
from leastwise.study.fold_data import Prepared, Shelf
from leastwise.study.options import Options
from leastwise.table.training import Training
from leastwise.table.wild import Range, are_typos, are_wild, trusted_ranges

EVERYTHING = -1  # the fold that trains on all rows and scores none
_PARTS_OF_A_HOLDOUT = 5
# Forecasts miss alike for a while. This many spells are long enough to be nearly unrelated, and enough for a test.
_SPELLS = 16
# How many of its own ranges a column, or a prediction, may lie beyond the training range in a member of a blend.
# A forecast gets more room, since there both are expected to move on.
_REACH, _FORECAST_REACH = 1.0, 2.0
_ROWS_FOR_OWN_FACTORS = 3000


@dataclass(frozen=True)
class Variant:
    """A method at one setting. It trains on at most `rows` of a fold's rows."""

    method: str
    plan: Plan
    scale: str = PLAIN
    rows: int | None = None


@dataclass(frozen=True)
class Fitted:
    """`predictions` are for the fold's test rows at each setting, in the target's own units and times `factors`."""

    encoder: Encoder
    scale: TargetScale
    path: Path
    factors: Array
    rows: int
    predictions: Array
    seconds: float
    exact_losses: Array | None = None  # summed over all held-out rows, where `predictions` cover only a sample


@dataclass(frozen=True)
class Study:
    training: Training
    folds: list[Fold]
    options: Options
    directions: Array | None = None
    shelf: Shelf = field(default_factory=Shelf)

    is_streamed: ClassVar[bool] = False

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
        times = table.times[rows]
        return np.searchsorted(np.quantile(times, np.arange(1, _SPELLS) / _SPELLS), times)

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

    def limits(self, data: Prepared) -> Range | None:
        """For each column. Time itself has none, since it is meant to move on."""
        if not self.is_guarded:
            return None
        limits = self.trusted_range(data.raw, data.plain_y).widened(self.reach)
        unlimited = data.schema.is_category.copy()
        if data.time_column is not None:
            unlimited[data.time_column] = True
        return Range(low=np.where(unlimited, -np.inf, limits.low), high=np.where(unlimited, np.inf, limits.high))

    def typos_among(self, rows: Array) -> Array:
        table = self.training
        if not are_wild(table.y[rows]).any():  # which spares a copy of the rows
            return rows[:0]
        return rows[are_typos(table.y[rows], table.raw[rows], table.schema.is_category)]

    @cached_property
    def typos(self) -> Array:
        return self.typos_among(np.arange(len(self.training.y)))

    def without_typos(self, rows: Array) -> Array:
        """All of them, if nothing else is left."""
        others = rows[~np.isin(rows, self.typos)]
        return others if len(others) else rows

    def _target_span(self, data: Prepared) -> Array:
        """Targets whose range a prediction is held near."""
        return data.plain_y

    @cached_property
    def outliers(self) -> Array:
        """The rows that a fit to all rows leaves out."""
        everything = np.arange(len(self.training.y))
        return np.setdiff1d(everything, self._learnable(everything, self.options.drop_outliers), assume_unique=True)

    @cached_property
    def judging_weights(self) -> Array:
        """Of the scored rows, in choosing settings and blends. Outliers are scored, but choose nothing."""
        weights = self.training.weights[self.scored]
        is_outlier = np.isin(self.scored, self.outliers)
        return weights if is_outlier.all() else weights * ~is_outlier

    @cached_property
    def test_for_claims(self) -> PairedTest:
        """On every scored row, as the figures that are shown are."""
        table = self.training
        return PairedTest(
            actual=table.y[self.scored],
            weights=table.weights[self.scored],
            groups=self.observations(self.scored),
            absolute=self.options.absolute,
        )

    @cached_property
    def test_for_choices(self) -> PairedTest:
        return replace(self.test_for_claims, weights=self.judging_weights)

    @property
    def total_rows(self) -> int:
        return len(self.training.y)

    @property
    def fold_rows(self) -> int:
        return max(len(fold.train) for fold in self.folds)

    @property
    def scored_like_training(self) -> bool:
        """Whether held-out rows can show a transform's bias. Later rows show drift too, and untrimmed ones outliers."""
        return self.training.times is None and not self.options.drop_outliers

    def exact_scores(self, fits: list[Fitted], choices: Array) -> tuple[float, float] | None:
        """RMSE and R² over all rows, where the scored rows are only a sample of them."""
        return None

    def views_for(self, methods: Sequence[Method]) -> set[str]:
        return {method.view for method in methods}

    def allows_transform(self, variant: Variant) -> bool:
        """Whether the variant can learn the target's root or logarithm."""
        return True

    def prepared(self, fold: int, variant: Variant) -> Prepared:
        trimmed = self.options.drop_outliers and variant.method != BASELINE.name

        def take() -> Prepared:
            rows = np.arange(len(self.training.y)) if fold == EVERYTHING else self.folds[fold].train
            rows = sample_of(rows, variant.rows or len(rows), self.options.seed)
            return self.on_rows(self._learnable(rows, trimmed), fold)

        return self._as_seen_by(variant, self.shelf.get((fold, variant.rows, trimmed), take))

    def release_prepared_rows(self) -> None:
        for key in [key for key in self.shelf.items if isinstance(key, tuple)]:
            del self.shelf.items[key]

    def on_rows(self, rows: Array, fold: int = 0) -> Prepared:
        table, options = self.training, self.options
        return Prepared(
            table.schema,
            table.raw if len(rows) == len(table.y) else table.raw.take(rows, axis=0),
            table.y[rows],
            table.weights[rows],
            RANKED,
            TargetScale(),
            seed=options.seed * 1009 + 17 * (fold + 1),
            absolute=options.absolute,
            column_directions=self.directions,
            time_column=table.time_column,
            is_final=fold == EVERYTHING,
        )

    def _learnable(self, rows: Array, trimmed: bool) -> Array:
        if self.is_guarded:
            rows = rows[~np.isin(rows, self.typos_among(rows))]
        return self._inliers(rows) if trimmed else rows

    def _inliers(self, rows: Array) -> Array:
        """Without the rows that a stiff median fit misses by far more than it misses the rest."""
        data = replace(self.on_rows(rows), absolute=True, column_directions=None)
        path = SCOUT.fit(data, rounds=120, rate=0.12, leaves=6, leaf_size=max(len(rows) // 100, 6))
        misses = np.abs(data.y - path.state(len(path.settings) - 1).predict(data.X))
        usual, large = (weighted.quantile(misses, data.weights, level) for level in (0.5, 0.8))
        return rows[misses <= max(9 * usual, 3.5 * large)] if large > 0 else rows

    def fit(self, variant: Variant, fold: int) -> Fitted:
        start, data = time.perf_counter(), self.prepared(fold, variant)
        path, factors = self._learn(data, variant, not self.scored_like_training)
        predictions = np.empty((len(factors), 0))
        if fold != EVERYTHING:
            test = data.shared("test", lambda: data.encoder(self.training.raw.take(self.folds[fold].test, axis=0)))
            predictions = data.scale.back(path.predict(test)) * factors[:, None]
            if predictions.shape != (len(path.settings), len(test)):
                raise InputError("it did not predict every row at every setting")
            if not np.isfinite(predictions).all():
                raise InputError("its predictions were not finite")
        losses, seconds = data.exact_losses(path), time.perf_counter() - start
        return Fitted(data.encoder, data.scale, path, factors, data.count, predictions, seconds, losses)

    def predict_from(self, train: Array, variant: Variant, test: Array) -> Array:
        """Fit a variant afresh on any rows, and predict any others at each of its settings."""
        train = sample_of(train, variant.rows or len(train), self.options.seed)
        data = self._as_seen_by(variant, self.on_rows(self._learnable(train, self.options.drop_outliers)))
        path, factors = self._learn(data, variant, own_factors=True)
        return factors[:, None] * data.scale.back(path.predict(data.encoder(self.training.raw[test])))

    def _learn(self, data: Prepared, variant: Variant, own_factors: bool) -> tuple[Path, Array]:
        method = CATALOGUE[variant.method]
        if data.count < method.least_rows:
            raise InputError(f"it needs {method.least_rows} training rows, and a fold has {data.count}")
        path = method.fit(data, **variant.plan.settings)
        if variant.scale == PLAIN or data.absolute or not own_factors:
            return path, np.ones(len(path.settings))
        rows = sample_rows(len(data.X), _ROWS_FOR_OWN_FACTORS)
        weights = data.weights[rows]
        return path, bias_factors(weights @ data.plain_y[rows], data.scale.back(path.predict(data.X[rows])) @ weights)

    def _as_seen_by(self, variant: Variant, data: Prepared) -> Prepared:
        view = variant.plan.view or CATALOGUE[variant.method].view
        scale = TargetScale.of(variant.scale, self._target_span(data), self.reach)
        return replace(data, view=view, scale=scale, limits=data.shelf.get("limits", lambda: self.limits(data)))
