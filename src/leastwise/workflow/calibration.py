"""Learn the intervals from a study's honest residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.folds import Fold, make_folds
from leastwise.methods.state import Average
from leastwise.methods.trees.binning import Bins
from leastwise.methods.trees.boosting import Booster, Boosting
from leastwise.methods.trees.forest import Forest
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.workflow.intervals import Intervals, Noise
from leastwise.workflow.study import Study

_MOST_ROWS = 20_000
_LEAST_ROWS_TO_MODEL = 100
_ROUNDS = np.array([0, 5, 10, 20, 35, 60, 100])


class HeldOut(NamedTuple):
    """The rows that calibrate the intervals, each with a prediction and a noise size that never saw it."""

    rows: Array
    predicted: Array
    sizes: Array


def calibrate(study: Study, predicted: Array) -> tuple[Intervals, HeldOut]:
    """`predicted` are the honest predictions of the scored rows."""
    table, seed = study.training, study.options.seed
    kept = np.sort(np.random.default_rng(seed).permutation(len(predicted))[:_MOST_ROWS])
    rows, predicted = study.scored[kept], predicted[kept]
    residuals = table.y[rows] - predicted
    noise, sizes = None, np.ones(len(rows))
    if len(rows) >= _LEAST_ROWS_TO_MODEL and np.ptp(np.abs(residuals)) > 0:
        noise, sizes = _learn_noise(study, rows, predicted, np.sqrt(np.abs(residuals)))
    return Intervals(np.sort(residuals / sizes), noise), HeldOut(rows, predicted, sizes)


def _learn_noise(study: Study, rows: Array, predicted: Array, roots: Array) -> tuple[Noise, Array]:
    """The model, and each row's size according to a copy that never saw that row."""
    order = np.argsort(rows)
    data = replace(study.on_rows(rows[order]), plain_y=roots[order])
    X = np.column_stack([data.X[np.argsort(order)], predicted])
    bins = Bins.of(X, np.ones(len(X)), np.append(data.encoder.categorical, False), most=64)
    codes, seed = bins.codes(X), study.options.seed
    folds = make_folds(len(X), 4, seed, study.groups_among(rows))
    recipe = Boosting(
        0.08, int(np.clip(len(X) // 250, 4, 16)), leaf_size=max(len(X) // 200, 15), thresholds=8, seed=seed
    )

    def fit(fold: Fold) -> tuple[Forest, Array]:
        booster = Booster(bins, codes[fold.train], roots[fold.train], np.ones(len(fold.train)), recipe)
        booster.advance(_ROUNDS[-1])
        forest = booster.forest()
        return forest, forest.staged(X[fold.test], _ROUNDS)

    forests, staged = zip(*threads.each(fit, folds), strict=True)
    held_out = np.empty((len(_ROUNDS), len(X)))
    held_out[:, np.concatenate([fold.test for fold in folds])] = np.hstack(staged)
    best = int(np.argmin(((held_out - roots) ** 2).sum(axis=1)))
    model = Average(tuple(forest.first(_ROUNDS[best]) for forest in forests))
    noise = Noise(data.encoder, model, 0.15 * float(roots.mean()))
    return noise, noise.size(held_out[best])
