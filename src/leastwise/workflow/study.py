"""A table with its folds: the place where any method is fitted on any fold."""

import time
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.folds import Fold, assign
from leastwise.methods import weighted
from leastwise.methods.state import Path
from leastwise.runtime.arrays import Array
from leastwise.table.encoding import RANKED, Encoder
from leastwise.table.training import Training
from leastwise.workflow.catalogue import CATALOGUE, SCOUT
from leastwise.workflow.options import Options
from leastwise.workflow.prepared import Prepared, Shelf
from leastwise.workflow.recipes.method import Plan
from leastwise.workflow.target import PLAIN, TargetScale

EVERYTHING = -1  # the fold that trains on all rows and scores none
SCOUTING = {"rounds": 120, "rate": 0.12, "leaves": 16, "leaf_size": 3, "l2": 2.0, "thresholds": 2}
_PARTS_OF_A_HOLDOUT = 5


@dataclass(frozen=True)
class Variant:
    """A method at one setting. It trains on at most `rows` of a fold's rows."""

    method: str
    plan: Plan
    scale: str = PLAIN
    rows: int | None = None


@dataclass(frozen=True)
class Fitted:
    """`predictions` are for the fold's test rows at each setting, in the target's own units."""

    encoder: Encoder
    scale: TargetScale
    path: Path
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

    @cached_property
    def scored(self) -> Array:
        """The rows that get an out-of-fold prediction, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def parts(self) -> Array:
        """Whatever is chosen from out-of-fold predictions is chosen for each part from the other parts alone."""
        if len(self.folds) > 1:
            return np.repeat(np.arange(len(self.folds)), [len(fold.test) for fold in self.folds])
        groups = None if self.training.groups is None else self.training.groups[self.scored]
        return assign(len(self.scored), _PARTS_OF_A_HOLDOUT, self.options.seed, groups)

    @property
    def total_rows(self) -> int:
        return len(self.training.y)

    @property
    def fold_rows(self) -> int:
        return max(len(fold.train) for fold in self.folds)

    def exact_scores(self, fits: list[Fitted], choices: Array) -> tuple[float, float] | None:
        """RMSE and R² over all rows, where the scored rows are only a sample of them."""
        return None

    def prepared(self, fold: int, variant: Variant) -> Prepared:
        def take() -> Prepared:
            rows = np.arange(len(self.training.y)) if fold == EVERYTHING else self.folds[fold].train
            if variant.rows and variant.rows < len(rows):
                rows = rows[np.sort(np.random.default_rng(self.options.seed).permutation(len(rows))[: variant.rows])]
            return self.on_rows(self._inliers(rows) if self.options.drop_outliers else rows, fold)

        base = self.shelf.get((fold, variant.rows), take)
        view = variant.plan.view or CATALOGUE[variant.method].view
        return replace(base, view=view, scale=TargetScale.of(variant.scale, base.plain_y))

    def on_rows(self, rows: Array, fold: int = 0) -> Prepared:
        table = self.training
        raw = table.raw if len(rows) == len(table.y) else table.raw.take(rows, axis=0)
        seed = self.options.seed * 1009 + 17 * (fold + 1)
        return Prepared(
            table.schema,
            raw,
            table.y[rows],
            table.weights[rows],
            RANKED,
            TargetScale(),
            seed,
            self.options.absolute,
            self.directions,
            fold == EVERYTHING,
        )

    def _inliers(self, rows: Array) -> Array:
        """Without the rows that a stiff median fit misses by far more than it misses the rest."""
        data = replace(self.on_rows(rows), absolute=True, column_directions=None)
        path = SCOUT.fit(data, **SCOUTING | {"leaves": 6, "leaf_size": max(len(rows) // 100, 6), "thresholds": None})
        misses = np.abs(data.y - path.state(len(path.settings) - 1).predict(data.X))
        limit = max(
            9 * weighted.quantile(misses, data.weights, 0.5), 3.5 * weighted.quantile(misses, data.weights, 0.8)
        )
        return rows[misses <= limit] if limit > 0 else rows

    def fit(self, variant: Variant, fold: int) -> Fitted:
        start, method = time.perf_counter(), CATALOGUE[variant.method]
        data = self.prepared(fold, variant)
        if data.count < method.least_rows:
            raise InputError(f"it needs {method.least_rows} training rows, and a fold has {data.count}")
        path = method.fit(data, **variant.plan.settings)
        predictions = np.empty((len(path.settings), 0))
        if fold != EVERYTHING:
            test = data.shared("test", lambda: data.encoder(self.training.raw.take(self.folds[fold].test, axis=0)))
            predictions = data.scale.back(path.predict(test))
            if not np.isfinite(predictions).all():
                raise InputError("its predictions were not finite")
        losses = data.exact_losses(path)
        return Fitted(data.encoder, data.scale, path, data.count, predictions, time.perf_counter() - start, losses)
