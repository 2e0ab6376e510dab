"""Conformal prediction intervals: out-of-fold residuals, measured against a model of their size."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from leastwise.errors import require_level
from leastwise.features.encoder import Encoder
from leastwise.methods.state import State, indexes_into, require
from leastwise.methods.student import t_equivalent
from leastwise.runtime.arrays import Array, Floats
from leastwise.runtime.stored import Stored
from leastwise.table.columns.schema import UNSEEN

# With fewer residuals than this, the two tails cannot be told apart.
_SKEW_FROM = 200
# Neither side of an interval has less than this share of its width, however lopsided the scores are.
_LEAST_SIDE = 0.05
# Keeps a product such as 100 × 0.55, which a float makes 55.00000000000001, from being rounded up.
_ROUNDING = 1e-9
_RANDOM_WALK_POWER = 0.5


class Reach(NamedTuple):
    """How far an interval goes on each side of the prediction."""

    below: float
    above: float


class Bounds(NamedTuple):
    lower: Array
    upper: Array


def conformal_reach(scores: Array, level: float, degrees_of_freedom: float | None = None) -> Reach:
    """How far below and above the prediction to go so that a new score is covered with probability `level`.

    The bound is the ceil((n + 1) level)th smallest of n scores, and infinite if there are not that many.
    Scores that come in groups have fewer `degrees_of_freedom`, and the bound widens as Student's t does.
    """
    require_level(level, usual=0.9)
    rank = max(math.ceil((len(scores) + 1) * level - _ROUNDING), 1)
    if rank > len(scores):
        return Reach(below=np.inf, above=np.inf)
    shape = _shape(scores, level, degrees_of_freedom or len(scores))
    multiples_to_cover = np.maximum(-scores / shape.below, scores / shape.above)
    multiple = np.partition(multiples_to_cover, rank - 1)[rank - 1]
    if degrees_of_freedom:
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


@dataclass(frozen=True)
class Noise(Stored):
    """The usual size of the error, from a row's features and its prediction."""

    encoder: Encoder
    root_size: State  # learned on square roots, which large misses sway less
    floor: float

    def __call__(self, raw: Array, predicted: Array) -> Array:
        features = np.column_stack([self.encoder(raw), predicted])
        return self.size(self.root_size.predict(features))

    def size(self, roots: Array) -> Array:
        return np.maximum(roots, self.floor) ** 2

    def check(self, n_columns: int) -> None:
        self.encoder.check(n_columns)
        self.root_size.check(len(self.encoder) + 1)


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
        return np.asarray((dates < self.first) | (dates > self.last))


@dataclass(frozen=True)
class NewId(Stored):
    """Scores of rows that were predicted from other IDs' rows, for rows whose ID in `column` is unseen or missing."""

    column: int
    scores: Floats

    def applies(self, raw: Array) -> Array:
        codes = raw[:, self.column]
        return np.asarray((codes == UNSEEN) | np.isnan(codes))


@dataclass(frozen=True)
class Intervals(Stored):
    scores: Floats  # residuals divided by the noise
    noise: Noise | ForecastNoise | None = None
    drift: Drift | None = None
    new_ids: tuple[NewId, ...] = ()
    degrees_of_freedom: float | None = None  # of the scores' spread, if they come in groups
    allows_for_gaps: bool = False  # in columns that had none. Files of format 1 did not

    @property
    def _harder_rows(self) -> list[Drift | NewId]:
        if self.drift is None:
            return list(self.new_ids)
        return [self.drift, *self.new_ids]

    @cached_property
    def _reaches_by_level(self) -> dict[float, list[Reach]]:
        """A cache, since every batch of a table asks for the same level."""
        return {}

    def _reaches(self, level: float) -> list[Reach]:
        """In units of the noise: for ordinary rows, and then for each kind of harder row."""
        if level not in self._reaches_by_level:
            ordinary = conformal_reach(self.scores, level, self.degrees_of_freedom)
            harder = [conformal_reach(kind.scores, level) for kind in self._harder_rows]
            self._reaches_by_level[level] = [ordinary, *harder]
        return self._reaches_by_level[level]

    def ordinary_reach(self, level: float) -> Reach:
        """In units of the noise."""
        return self._reaches(level)[0]

    def are_finite(self, level: float) -> bool:
        return bool(np.isfinite(self._reaches(level)).all())

    def sizes(self, raw: Array, predicted: Array) -> Array:
        """The usual size of each row's error, in which scores are measured."""
        return self.noise(raw, predicted) if self.noise else np.ones(len(raw))

    def bounds(self, raw: Array, predicted: Array, level: float) -> Bounds:
        ordinary, *harder = self._reaches(level)
        below = np.full(len(raw), ordinary.below)
        above = np.full(len(raw), ordinary.above)
        for kind, reach in zip(self._harder_rows, harder, strict=True):
            rows = kind.applies(raw)
            below[rows] = np.maximum(below[rows], reach.below)
            above[rows] = np.maximum(above[rows], reach.above)
        noise = self.sizes(raw, predicted)
        return Bounds(lower=predicted - below * noise, upper=predicted + above * noise)

    def check(self, n_columns: int) -> None:
        require(self.scores.ndim == 1, "interval scores")
        require(self.degrees_of_freedom is None or self.degrees_of_freedom >= 1, "interval scores")
        if self.noise:
            self.noise.check(n_columns)
        for kind in self._harder_rows:
            require(0 <= kind.column < n_columns, "interval scores")
            require(kind.scores.ndim == 1, "interval scores")
