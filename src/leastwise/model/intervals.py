"""What calibrates intervals and quantiles: out-of-fold residuals, measured against a model of their size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, cast

import numpy as np

from leastwise.errors import require_level
from leastwise.features.encoder import Encoder
from leastwise.methods.isotonic import Isotonic
from leastwise.methods.state import Average, State, indexes_into, require
from leastwise.methods.student import t_equivalent
from leastwise.methods.trees.forest import Forest
from leastwise.model.spread import Spread, Trials
from leastwise.runtime.arrays import Array, Floats
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import UNSEEN

MEDIAN = 0.5
# With fewer residuals than this, the two tails cannot be told apart.
_SKEW_FROM = 200
# Neither side of an interval has less than this share of its width, however lopsided the scores are.
_LEAST_SIDE = 0.05
# Keeps a product such as 100 × 0.55, which a float makes 55.00000000000001, from being rounded up.
_ROUNDING = 1e-9
_RANDOM_WALK_POWER = 0.5
# Of a tail's probability, so that (1 - 0.9) / 2 is the very 0.05 that a user would write.
_DECIMALS = 15


class Reach(NamedTuple):
    """How far an interval goes on each side of the prediction."""

    below: float
    above: float


class Bounds(NamedTuple):
    lower: Array
    upper: Array


class ScoresAt(NamedTuple):
    """The scores at one probability."""

    centres: Array
    by_band: Array
    harder: list[float]  # for each kind of harder row

    def ordinary(self, predicted: Array) -> Array | float:
        """Straight lines between the bands' centres, and level beyond them."""
        if len(self.by_band) == 1 or np.isinf(self.by_band).any():
            return float(self.by_band[0])
        return np.interp(predicted, self.centres, self.by_band)


def tails_of(level: float) -> tuple[float, float]:
    """The probabilities of an interval's ends."""
    return round((1 - level) / 2, _DECIMALS), round((1 + level) / 2, _DECIMALS)


def conformal_quantile(scores: Array, probability: float) -> float:
    """The order statistic that a new score passes, outward, no more often than it should. Infinite if there is none."""
    if probability == MEDIAN:
        return float(np.median(scores))
    if probability < MEDIAN:
        return -_order_statistic(-scores, 1 - probability)
    return _order_statistic(scores, probability)


def _order_statistic(values: Array, probability: float) -> float:
    """The ceil((n + 1) probability)th smallest of n values, and infinite if there are not that many."""
    rank = max(math.ceil((len(values) + 1) * probability - _ROUNDING), 1)
    return np.inf if rank > len(values) else float(np.partition(values, rank - 1)[rank - 1])


def conformal_reach(scores: Array, level: float, degrees_of_freedom: float | None = None) -> Reach:
    """How far below and above the prediction to go so that a new score is covered with probability `level`.

    The bound is the ceil((n + 1) level)th smallest of n scores, and infinite if there are not that many.
    Scores that come in groups have fewer `degrees_of_freedom`, and the bound widens as Student's t does.
    """
    require_level(level, usual=0.9)
    shape = _shape(scores, level, degrees_of_freedom or len(scores))
    multiples_to_cover = np.maximum(-scores / shape.below, scores / shape.above)
    multiple = _order_statistic(multiples_to_cover, level)
    if degrees_of_freedom and np.isfinite(multiple):
        multiple *= _widening_for_groups(level, degrees_of_freedom, len(scores))
    return Reach(below=float(multiple * shape.below), above=float(multiple * shape.above))


def _shape(scores: Array, level: float, observations: float) -> Reach:
    """The proportions of an interval's two sides, which are equal unless there are enough scores to show a skew."""
    symmetric = Reach(below=1.0, above=1.0)
    if observations < _SKEW_FROM:
        return symmetric
    low, high = np.quantile(scores, [(1 - level) / 2, (1 + level) / 2])
    if not high > low:
        return symmetric
    least = _LEAST_SIDE * (high - low)
    return Reach(below=max(-low, least), above=max(high, least))


def _widening_for_groups(level: float, degrees_of_freedom: float, n_scores: int) -> float:
    z = NormalDist().inv_cdf((1 + level) / 2)
    return max(t_equivalent(z, degrees_of_freedom) / t_equivalent(z, n_scores), 1)


class _Step(NamedTuple):
    """The ends of the step in which each prediction lies, and the share of it that lies below the prediction."""

    low: Array
    high: Array
    share: Array

    def between(self, at_low: Array, at_high: Array) -> Array:
        return at_low + self.share * (at_high - at_low)


@dataclass(frozen=True)
class Noise(Stored):
    """The usual size of the error, from a row's features and its prediction.

    Its trees are read at the multiples of `step` on each side of the prediction, and joined by a line. Otherwise the
    prediction's last digits, which differ between processors and in an export, could make an interval jump.
    """

    encoder: Encoder
    root_size: State  # learned on square roots, which large misses sway less
    floor: float
    step: float = 0.0  # without one, they are read at the prediction itself

    def __call__(self, raw: Array, predicted: Array) -> Array:
        features = self.encoder(raw)
        if not self.step:
            return self.size(self._roots(features, predicted))
        step = self.step_around(predicted)
        below = self._roots(features, step.low)
        above = below.copy()
        # The trees say the same at both ends of a step in which none of them splits.
        is_split = np.searchsorted(self._thresholds, step.low) != np.searchsorted(self._thresholds, step.high)
        if is_split.any():
            above[is_split] = self._roots(features[is_split], step.high[is_split])
        return self.size(step.between(below, above))

    def step_around(self, predicted: Array) -> _Step:
        steps = predicted / self.step
        whole_steps = np.floor(steps)
        return _Step(low=whole_steps * self.step, high=(whole_steps + 1) * self.step, share=steps - whole_steps)

    def _roots(self, features: Array, predicted: Array) -> Array:
        trees = self._as_one_forest if self.step else self.root_size
        return trees.predict(np.column_stack([features, predicted]))

    @property
    def _forests(self) -> Sequence[State]:
        return self.root_size.states if isinstance(self.root_size, Average) else [self.root_size]

    @cached_property
    def _as_one_forest(self) -> Forest:
        """So that each column is read once. Only a model with a `step` is sure to be made of forests."""
        return Forest.average(cast(Sequence[Forest], self._forests))

    @cached_property
    def _thresholds(self) -> Array:
        """At which any tree splits the prediction, rising."""
        return np.unique(self._as_one_forest.thresholds(len(self.encoder)))

    def size(self, roots: Array) -> Array:
        return np.maximum(roots, self.floor) ** 2

    def check(self, n_columns: int) -> None:
        self.encoder.check(n_columns)
        self.root_size.check(len(self.encoder) + 1)
        require(0 <= self.step < np.inf, "noise")
        require(not self.step or all(isinstance(forest, Forest) for forest in self._forests), "noise")


@dataclass(frozen=True)
class ForecastNoise(Stored):
    """The usual size of a forecast's error.

    It is its series' unit, times powers of its recent misses, of the steps ahead, and of the forecast over the level.
    """

    unit_column: int
    miss_column: int
    steps_column: int
    miss_power: float
    steps_power: float
    level_column: int = 0
    size_power: float = 0.0
    horizon: int | None = None

    def __call__(self, raw: Array, predicted: Array) -> Array:
        units = raw[:, self.unit_column]
        misses = raw[:, self.miss_column]  # small ones may be luck, but large ones are taken at their word
        sizes = units * np.maximum(misses**self.miss_power, misses) * self._growth(raw[:, self.steps_column])
        if not self.size_power:
            return sizes
        # With a unit added to each, a forecast of zero still has an interval.
        season = ((np.abs(predicted) + units) / (np.abs(raw[:, self.level_column]) + units)) ** self.size_power
        # Misses larger than the spread, such as a new series has, are not the season's doing, so it cannot shrink them.
        return sizes * np.where(misses > 1, np.maximum(season, 1), season)

    def _growth(self, steps: Array) -> Array:
        """No error was seen beyond the horizon, so there it grows at least as a random walk's does."""
        growth = steps**self.steps_power
        if self.horizon is None:
            return growth
        return growth * np.maximum(steps / self.horizon, 1) ** max(_RANDOM_WALK_POWER - self.steps_power, 0)

    def check(self, n_columns: int) -> None:
        columns = np.array([self.unit_column, self.miss_column, self.steps_column, self.level_column])
        require(indexes_into(columns, n_columns) and (self.horizon is None or self.horizon > 0), "noise")


@dataclass(frozen=True)
class Drift(Stored):
    """Scores of forecasts, for rows whose date in `column` lies outside `first` to `last`."""

    column: int
    first: float
    last: float
    scores: Floats

    def applies(self, raw: Array) -> Array:
        dates = raw[:, self.column]
        return (dates < self.first) | (dates > self.last)


@dataclass(frozen=True)
class NewId(Stored):
    """Scores of rows that were predicted from other IDs' rows, for rows whose ID in `column` is unseen or missing."""

    column: int
    scores: Floats
    code: int = UNSEEN  # that an unseen ID is read as

    def applies(self, raw: Array) -> Array:
        codes = raw[:, self.column]
        return np.isnan(codes) | (codes == self.code)


@dataclass(frozen=True)
class Intervals(Stored):
    scores: Floats  # residuals divided by their sizes, band after band
    noise: Noise | ForecastNoise | None = None
    drift: Drift | None = None
    new_ids: tuple[NewId, ...] = ()
    degrees_of_freedom: float | None = None  # of the scores' spread, if they come in groups
    allows_for_gaps: bool = False  # in columns that had none. Files of format 1 did not
    spread: Spread | None = None
    # The median prediction in each band of equally many scores. None if there are too few, and in earlier files.
    centres: Floats | None = None
    # Of the rows with a given prediction.
    share_on_floor: Isotonic | None = None
    share_on_ceiling: Isotonic | None = None
    is_whole: bool = False  # whether quantiles are rounded: those of a share with trials, to whole successes

    @property
    def trials(self) -> Trials | None:
        return self.spread.trials if self.spread else None

    @property
    def has_equal_tails(self) -> bool:
        """Whether an interval's ends are two quantiles. Otherwise its tails share one conformal bound."""
        return self.centres is not None

    @property
    def harder_rows(self) -> list[Drift | NewId]:
        if self.drift is None:
            return list(self.new_ids)
        return [self.drift, *self.new_ids]

    @cached_property
    def _reaches_by_level(self) -> dict[float, list[Reach]]:
        """A cache, since every batch of a table asks for the same level."""
        return {}

    @cached_property
    def _scores_by_probability(self) -> dict[float, ScoresAt]:
        return {}

    def reaches(self, level: float) -> list[Reach]:
        """In units of the sizes: for ordinary rows, and then for each kind of harder row."""
        if level not in self._reaches_by_level:
            ordinary = conformal_reach(self.scores, level, self.degrees_of_freedom)
            harder = [conformal_reach(kind.scores, level) for kind in self.harder_rows]
            self._reaches_by_level[level] = [ordinary, *harder]
        return self._reaches_by_level[level]

    def scores_at(self, probability: float) -> ScoresAt:
        if probability not in self._scores_by_probability:
            centres = np.zeros(1) if self.centres is None else self.centres
            bands = np.array_split(self.scores, len(centres))
            self._scores_by_probability[probability] = ScoresAt(
                centres=centres,
                by_band=np.array([self._score_of_band(band, probability) for band in bands]),
                harder=[conformal_quantile(kind.scores, probability) for kind in self.harder_rows],
            )
        return self._scores_by_probability[probability]

    def _score_of_band(self, band: Array, probability: float) -> float:
        score = conformal_quantile(band, probability)
        if np.isinf(score):  # so far into a tail, only all the scores together can tell
            pooled = conformal_quantile(self.scores, probability)
            score = min(pooled, band.min()) if probability < MEDIAN else max(pooled, band.max())
        level = abs(2 * probability - 1)
        if not self.degrees_of_freedom or level < _ROUNDING or np.isinf(score):
            return score
        median = conformal_quantile(band, MEDIAN)
        return median + (score - median) * _widening_for_groups(level, self.degrees_of_freedom, len(self.scores))

    def has_finite_quantile(self, probability: float) -> bool:
        scores = self.scores_at(probability)
        return bool(np.isfinite([*scores.by_band, *scores.harder]).all())

    def are_finite(self, level: float) -> bool:
        if self.has_equal_tails:
            return all(map(self.has_finite_quantile, tails_of(level)))
        return bool(np.isfinite(self.reaches(level)).all())

    def sizes(self, raw: Array, predicted: Array, trials: Array | None = None) -> Array:
        """The usual size of each row's error, in which scores are measured."""
        sizes = self.noise(raw, predicted) if self.noise else np.ones(len(raw))
        return sizes * self.spread(raw, predicted, trials) if self.spread else sizes

    def check(self, n_columns: int) -> None:
        require(self.scores.ndim == 1 and len(self.scores) > 0, "interval scores")
        if self.centres is not None:
            require(self.centres.ndim == 1 and 0 < len(self.centres) <= len(self.scores), "interval scores")
        for share in (self.share_on_floor, self.share_on_ceiling):
            if share:
                share.check(1)
        if self.spread:
            self.spread.check(n_columns)
        require(self.degrees_of_freedom is None or self.degrees_of_freedom >= 1, "interval scores")
        if self.noise:
            self.noise.check(n_columns)
        for kind in self.harder_rows:
            require(0 <= kind.column < n_columns, "interval scores")
            require(kind.scores.ndim == 1 and len(kind.scores) > 0, "interval scores")
