"""Learn the intervals from a study's honest residuals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.evaluation.folds import Fold, make_folds
from leastwise.evaluation.paired import CLEAR, PairedTest
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.state import Average, State
from leastwise.methods.trees.boosting.binning import Bins
from leastwise.methods.trees.boosting.booster import Booster, Boosting
from leastwise.methods.trees.forest import Forest
from leastwise.model.distribution import Distribution
from leastwise.model.forecast import Forecast
from leastwise.model.intervals import ForecastNoise, Intervals, Noise
from leastwise.model.spread import Spread
from leastwise.model.target import TINY
from leastwise.options import SQL
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_rows
from leastwise.study.forecast import ForecastStudy
from leastwise.study.room import NOISE_LEAVES
from leastwise.study.study import Study
from leastwise.table.wild import usual_ranges
from leastwise.workflow.shaping import ScoredMisses, are_counts, learn_spread, trials_among, with_shape

_MOST_ROWS = 20_000
_LEAST_ROWS_TO_MODEL = 100
# The size of a miss is very noisy, so its model is coarse, and grows slowly with the rows.
_NOISE_MODEL = Boosting(rate=0.08, leaf_size=15, thresholds=8)
_ROWS_PER_LEAF, _LEAST_LEAVES, _MOST_LEAVES = 250, 4, 16
_SMALLEST_LEAVES_IN_THE_ROWS = 200
_MOST_LEAVES_IN_SQL, _RATE_IN_SQL = 8, 0.2  # fewer and larger steps
_BINS = 64
_FOLDS = 4
_SHAPE_FOLDS = 10
_ROUNDS = np.array([0, 5, 10, 20, 35, 60, 100])
# The least root of a size that the noise model gives, as a share of the mean root.
_FLOOR = 0.15
# Of the predictions' interquartile range: finer than the bins, and far coarser than single precision.
_STEP = 0.02
# A forecast's error grows with the root of the steps ahead for a random walk, and in proportion for an unsure trend.
# It always grows a little, since no level stays put for ever.
_STEPS_POWERS = np.linspace(0.1, 1.2, 23).tolist()
_MISS_POWERS = (0.5, 0.75, 1.0)
_SIZE_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # from an error that is the same all year to one in proportion
_SWEEPS = 2  # over the three powers in turn
# A band of predictions has its own scores. This many place its 5% tails to within a point and a half.
_ROWS_PER_BAND, _MOST_BANDS = 200, 10
# Where more rows than this lie on the ends of the support, a usual miss says nothing of how large the rest can be.
_MOST_SHARE_ON_ENDS = 0.1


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
    raw = study.training.raw[rows]
    actual = study.training.y[rows]
    is_outlier = np.isin(rows, study.outliers)

    usual = np.flatnonzero(~is_outlier | is_outlier.all())
    exposure_column = study.training.schema.exposure
    weights = study.training.weights[rows]
    trials = trials_among(study.family, actual[usual], weights[usual])
    spread = learn_spread(study.family, exposure_column, raw[usual], actual[usual], predicted[usual], trials)
    sizes = spread(raw, predicted, weights) if spread else np.ones(len(rows))

    noise = None
    roots = _tamed(np.sqrt(np.abs(actual - predicted) / sizes), is_outlier)
    if len(rows) >= _LEAST_ROWS_TO_MODEL and np.ptp(roots) > 0 and not _piles_up_on_ends(study, actual):
        noise, noise_sizes = _learn_noise(study, rows, predicted, roots)
        sizes = sizes * noise_sizes

    held_out = HeldOut(rows=rows, predicted=predicted, sizes=sizes)
    intervals = _intervals(study, held_out, _MOST_BANDS, spread)
    return replace(intervals, noise=noise, allows_for_gaps=True), held_out


def calibrate_forecasts(study: ForecastStudy, predicted: Array) -> tuple[Intervals, HeldOut]:
    kept = sample_rows(len(predicted), _MOST_ROWS, study.options.seed)
    rows = study.scored[kept]
    predicted = predicted[kept]
    raw = study.training.raw[rows]
    residuals = study.training.y[rows] - predicted

    noise = _forecast_noise(study, raw, predicted, residuals)
    held_out = HeldOut(rows=rows, predicted=predicted, sizes=noise(raw, predicted))
    # A forecast's size mostly tells which series it is of, so bands of it would learn a few series' luck.
    intervals = _intervals(study, held_out, most_bands=1)
    return replace(intervals, noise=noise), held_out


def held_out_forecast(study: Study, intervals: Intervals, held_out: HeldOut, level: float) -> Forecast:
    """Bands would cover their own rows at just the level, so each row's interval takes its shape from other rows."""
    scored = _scored(study, held_out)
    ordinary = replace(intervals, drift=None, new_ids=())

    def forecast(intervals: Intervals, rows: Array) -> Forecast:
        distribution = Distribution(
            intervals=intervals,
            family=study.family,
            raw=study.training.raw[held_out.rows[rows]],
            predicted=scored.predicted[rows],
            sizes=scored.sizes[rows],
            trials=study.training.weights[held_out.rows[rows]],
        )
        return Forecast.of(distribution, level)

    n_rows = len(held_out.rows)
    n_bands = 0 if intervals.centres is None else len(intervals.centres)
    if n_bands <= 1 and not (intervals.share_on_floor or intervals.share_on_ceiling):
        return forecast(ordinary, np.arange(n_rows))
    seed = study.options.seed
    folds = make_folds(n_rows, _SHAPE_FOLDS, seed)
    parts = [
        forecast(with_shape(ordinary, study.family, scored.take(fold.train), n_bands, seed), fold.test)
        for fold in folds
    ]
    return Forecast.joined(parts).take(np.argsort(np.concatenate([fold.test for fold in folds])))


def _scored(study: Study, held_out: HeldOut) -> ScoredMisses:
    return ScoredMisses(actual=study.training.y[held_out.rows], predicted=held_out.predicted, sizes=held_out.sizes)


def _intervals(study: Study, held_out: HeldOut, most_bands: int, spread: Spread | None = None) -> Intervals:
    """All but the model of the noise."""
    scored = _scored(study, held_out)
    scores = scored.scores
    groups = study.observations(held_out.rows)
    freedom = None if groups is None else _degrees_of_freedom(scores, groups)

    # Bands of a few groups would learn those groups' luck. A linked family's shape changes too much to do without.
    is_linked = isinstance(study.family, LinkedFamily)
    observations = len(scores) if is_linked or not freedom else min(freedom, len(scores))
    n_bands = min(int(observations // _ROWS_PER_BAND), most_bands)
    trials = study.training.weights[held_out.rows] if spread and spread.trials else None
    is_whole = is_linked and are_counts(scored.actual, trials)
    intervals = Intervals(scores=scores, degrees_of_freedom=freedom, spread=spread, is_whole=is_whole)
    return with_shape(intervals, study.family, scored, n_bands, study.options.seed)


def _piles_up_on_ends(study: Study, actual: Array) -> bool:
    """Under a linked family, whose spread can then stand alone."""
    family = study.family
    is_on_an_end = (actual == family.floor) | (actual == family.ceiling)
    return isinstance(family, LinkedFamily) and bool(is_on_an_end.mean() > _MOST_SHARE_ON_ENDS)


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
    data = replace(study.on_rows(rows[order]), schema=study.final_schema, plain_y=roots[order])
    X = np.column_stack([data.X[np.argsort(order)], predicted])
    bins = Bins.of(X, np.ones(len(X)), np.append(data.encoder.categorical, False), most=_BINS)
    codes = bins.codes(X)
    folds = make_folds(len(X), _FOLDS, study.options.seed, study.groups_among(rows))
    leaves = int(np.clip(len(X) // _ROWS_PER_LEAF, _LEAST_LEAVES, _MOST_LEAVES))
    recipe = replace(
        _NOISE_MODEL,
        leaves=leaves,
        leaf_size=max(len(X) // _SMALLEST_LEAVES_IN_THE_ROWS, _NOISE_MODEL.leaf_size),
        seed=study.options.seed,
    )
    rounds = _ROUNDS
    if study.options.for_ == SQL:
        leaves = min(leaves, _MOST_LEAVES_IN_SQL)
        recipe = replace(recipe, leaves=leaves, rate=_RATE_IN_SQL)
        rounds = _ROUNDS[leaves * _ROUNDS <= NOISE_LEAVES]

    def boosted(train: Array, count: int) -> Forest:
        booster = Booster(bins, codes[train], roots[train], np.ones(len(train)), recipe)
        booster.advance(count)
        return booster.forest()

    def fit(fold: Fold) -> tuple[Forest, Array]:
        forest = boosted(fold.train, rounds[-1])
        return forest, forest.staged(X[fold.test], rounds)

    forests, staged = zip(*threads.each(fit, folds), strict=True)
    held_out = np.empty((len(rounds), len(X)))
    held_out[:, np.concatenate([fold.test for fold in folds])] = np.hstack(staged)
    best = int(np.argmin(((held_out - roots) ** 2).sum(axis=1)))
    test = PairedTest(actual=roots, weights=np.ones(len(roots)), groups=study.observations(rows), family=NORMAL)
    if test.lead(held_out[best], np.full(len(roots), roots.mean())).evidence <= CLEAR:
        return None, np.ones(len(roots))
    model: State = Average(tuple(forest.first(rounds[best]) for forest in forests))
    if study.options.for_:
        model = boosted(np.arange(len(X)), rounds[best])
    low, high = np.quantile(predicted, [0.25, 0.75])
    step = _STEP * float(high - low)
    noise = Noise(encoder=data.encoder, root_size=model, floor=_FLOOR * float(roots.mean()), step=step)
    return noise, noise.size(held_out[best])
