"""Learn the intervals from a study's honest residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.folds import Fold, make_folds
from leastwise.evaluation.paired import CLEAR, PairedTest
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.state import Average
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting
from leastwise.methods.trees.forest import Forest
from leastwise.model.intervals import ForecastNoise, Intervals, Noise
from leastwise.model.target import TINY
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.study.forecast import ForecastStudy
from leastwise.study.study import Study
from leastwise.table.wild import usual_ranges

_MOST_ROWS = 20_000
_LEAST_ROWS_TO_MODEL = 100
# The size of a miss is very noisy, so its model is coarse, and grows slowly with the rows.
_NOISE_MODEL = Boosting(rate=0.08, leaf_size=15, thresholds=8)
_ROWS_PER_LEAF, _LEAST_LEAVES, _MOST_LEAVES = 250, 4, 16
_SMALLEST_LEAVES_IN_THE_ROWS = 200
_BINS = 64
_FOLDS = 4
_ROUNDS = np.array([0, 5, 10, 20, 35, 60, 100])
# The least root of a size that the noise model gives, as a share of the mean root.
_FLOOR = 0.15
# A forecast's error grows with the root of the steps ahead for a random walk, and in proportion for an unsure trend.
# It always grows a little, since no level stays put for ever.
_STEPS_POWERS = np.linspace(0.1, 1.2, 23).tolist()
_MISS_POWERS = (0.5, 0.75, 1.0)
_SIZE_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # from an error that is the same all year to one in proportion
_SWEEPS = 2  # over the three powers in turn


class HeldOut(NamedTuple):
    """The rows that calibrate the intervals, each with a prediction and a noise size that never saw it."""

    rows: Array
    predicted: Array
    sizes: Array


def calibrate(study: Study, predicted: Array) -> tuple[Intervals, HeldOut]:
    """`predicted` are the honest predictions of the scored rows."""
    kept = sample_rows(len(predicted), _MOST_ROWS, study.options.seed)
    rows = study.scored[kept]
    predicted = predicted[kept]
    residuals = study.training.y[rows] - predicted
    groups = study.observations(rows)

    noise, sizes = None, np.ones(len(rows))
    roots = _tamed(np.sqrt(np.abs(residuals)), is_outlier=np.isin(rows, study.outliers))
    if len(rows) >= _LEAST_ROWS_TO_MODEL and np.ptp(roots) > 0:
        noise, sizes = _learn_noise(study, rows, predicted, roots)

    scores = residuals / sizes
    freedom = None if groups is None else _degrees_of_freedom(scores, groups)
    intervals = Intervals(scores=np.sort(scores), noise=noise, degrees_of_freedom=freedom, allows_for_gaps=True)
    return intervals, HeldOut(rows=rows, predicted=predicted, sizes=sizes)


def calibrate_forecasts(study: ForecastStudy, predicted: Array) -> tuple[Intervals, HeldOut]:
    kept = sample_rows(len(predicted), _MOST_ROWS, study.options.seed)
    rows = study.scored[kept]
    predicted = predicted[kept]
    raw = study.training.raw[rows]
    residuals = study.training.y[rows] - predicted

    noise = _forecast_noise(study, raw, predicted, residuals)
    sizes = noise(raw, predicted)
    scores = residuals / sizes
    freedom = _degrees_of_freedom(scores, study.observations(rows))
    intervals = Intervals(scores=np.sort(scores), noise=noise, degrees_of_freedom=freedom)
    return intervals, HeldOut(rows=rows, predicted=predicted, sizes=sizes)


def _forecast_noise(study: ForecastStudy, raw: Array, predicted: Array, residuals: Array) -> ForecastNoise:
    def surprise(noise: ForecastNoise) -> float:
        return _surprise(residuals, noise(raw, predicted))

    past = study.past
    noise = ForecastNoise(
        unit_column=past.unit,
        miss_column=past.noise,
        steps_column=past.steps_ahead,
        level_column=past.level,
        horizon=study.history.horizon,
        miss_power=_MISS_POWERS[0],
        steps_power=_STEPS_POWERS[0],
    )
    for _ in range(_SWEEPS):
        noise = min([replace(noise, steps_power=power) for power in _STEPS_POWERS], key=surprise)
        noise = min([replace(noise, miss_power=power) for power in _MISS_POWERS], key=surprise)
        noise = min([replace(noise, size_power=power) for power in _SIZE_POWERS], key=surprise)
    return noise


def _surprise(residuals: Array, sizes: Array) -> float:
    """Minus the mean log likelihood, for errors of very long tails whose scale is a multiple of these sizes."""
    return float(2 * np.log(np.sqrt(np.abs(residuals) / sizes).mean() + TINY) + np.log(sizes).mean())


def _tamed(roots: Array, is_outlier: Array) -> Array:
    """A few wild misses still count among the scores, but must not set the size of other rows' noise."""
    ordinary = roots if is_outlier.all() else roots[~is_outlier]
    return np.minimum(roots, usual_ranges(ordinary[:, None]).high)


def _degrees_of_freedom(scores: Array, groups: Array) -> float | None:
    """Satterthwaite's, for the scores' mean square: the part between groups is known from only so many groups."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    scores = scores / (np.abs(scores).max() or 1)
    means = np.bincount(group, scores) / sizes
    between = sizes @ means**2
    within = ((scores - means[group]) ** 2).sum()
    if not between:
        return None
    # A few large groups among many small ones count as few.
    effective_groups = sizes.sum() ** 2 / (sizes @ sizes)
    between_freedom = max(effective_groups - 1, 1)
    # Groups that happen to be alike would hide that they are few, so their part is taken a standard error high.
    between *= 1 + np.sqrt(2 / between_freedom)
    uncertainty = between**2 / between_freedom + within**2 / max(len(scores) - len(sizes), 1)
    return float((between + within) ** 2 / uncertainty)


def _learn_noise(study: Study, rows: Array, predicted: Array, roots: Array) -> tuple[Noise | None, Array]:
    """The model, and each row's size according to a copy that never saw that row. None if the noise seems even."""
    order = np.argsort(rows)
    data = replace(study.on_rows(rows[order]), plain_y=roots[order])
    X = np.column_stack([data.X[np.argsort(order)], predicted])
    bins = Bins.of(X, np.ones(len(X)), np.append(data.encoder.categorical, False), most=_BINS)
    codes = bins.codes(X)
    folds = make_folds(len(X), _FOLDS, study.options.seed, study.groups_among(rows))
    recipe = replace(
        _NOISE_MODEL,
        leaves=int(np.clip(len(X) // _ROWS_PER_LEAF, _LEAST_LEAVES, _MOST_LEAVES)),
        leaf_size=max(len(X) // _SMALLEST_LEAVES_IN_THE_ROWS, _NOISE_MODEL.leaf_size),
        seed=study.options.seed,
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
    test = PairedTest(actual=roots, weights=np.ones(len(roots)), groups=study.observations(rows), family=NORMAL)
    if test.lead(held_out[best], np.full(len(roots), roots.mean())).evidence <= CLEAR:
        return None, np.ones(len(roots))
    model = Average(tuple(forest.first(_ROUNDS[best]) for forest in forests))
    noise = Noise(encoder=data.encoder, root_size=model, floor=_FLOOR * float(roots.mean()))
    return noise, noise.size(held_out[best])
