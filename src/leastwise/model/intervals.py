"""Conformal prediction intervals: out-of-fold residuals, measured against a model of their size."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from leastwise.errors import require_level
from leastwise.features.encoding import Encoder
from leastwise.methods.state import State, require
from leastwise.methods.student import t_equivalent
from leastwise.runtime.arrays import Array, Floats
from leastwise.table.columns.schema import UNSEEN

# With fewer residuals than this, the two tails cannot be told apart.
_SKEW_FROM = 200


def conformal_reach(scores: Array, level: float, degrees_of_freedom: float | None = None) -> tuple[float, float]:
    """How far below and above the prediction to go so that a new score is covered with probability `level`.

    The bound is the ceil((n + 1) level)th smallest of n scores, and infinite if there are not that many.
    Scores that come in groups have fewer `degrees_of_freedom`, and the bound widens as Student's t does.
    """
    require_level(level, usual=0.9)
    rank = int(np.ceil((len(scores) + 1) * level - 1e-9))
    if rank > len(scores):
        return np.inf, np.inf
    below = above = 1.0
    if (degrees_of_freedom or len(scores)) >= _SKEW_FROM:
        low, high = np.quantile(scores, [(1 - level) / 2, (1 + level) / 2])
        if high > low:
            below, above = np.maximum([-low, high], 0.05 * (high - low))
    bound = np.partition(np.maximum(-scores / below, scores / above), max(rank, 1) - 1)[max(rank, 1) - 1]
    if degrees_of_freedom:
        z = NormalDist().inv_cdf((1 + level) / 2)
        bound *= max(t_equivalent(z, degrees_of_freedom) / t_equivalent(z, len(scores)), 1)
    return float(bound * below), float(bound * above)


@dataclass(frozen=True)
class Noise:
    """The usual size of the error, from a row's features and its prediction."""

    encoder: Encoder
    root_size: State  # learned on square roots, which large misses sway less
    floor: float

    def __call__(self, raw: Array, predicted: Array) -> Array:
        return self.size(self.root_size.predict(np.column_stack([self.encoder(raw), predicted])))

    def size(self, roots: Array) -> Array:
        return np.maximum(roots, self.floor) ** 2


@dataclass(frozen=True)
class Drift:
    """Scores of forecasts, for rows whose date in `column` lies outside `first` to `last`."""

    column: int
    first: float
    last: float
    scores: Floats

    def applies(self, raw: Array) -> Array:
        dates = raw[:, self.column]
        return np.asarray((dates < self.first) | (dates > self.last))


@dataclass(frozen=True)
class NewId:
    """Scores of rows that were predicted from other IDs' rows, for rows whose ID in `column` is unseen or missing."""

    column: int
    scores: Floats

    def applies(self, raw: Array) -> Array:
        codes = raw[:, self.column]
        return np.asarray((codes == UNSEEN) | np.isnan(codes))


@dataclass(frozen=True)
class Intervals:
    scores: Floats  # residuals divided by the noise
    noise: Noise | None = None
    drift: Drift | None = None
    new_ids: tuple[NewId, ...] = ()
    degrees_of_freedom: float | None = None  # of the scores' spread, if they come in groups
    allows_for_gaps: bool = False  # in columns that had none. Files of format 1 did not

    @property
    def _harder_rows(self) -> list[Drift | NewId]:
        return [*([self.drift] if self.drift else []), *self.new_ids]

    def reach(self, level: float) -> Array:
        """Below and above, in units of the noise: for ordinary rows, and then for each kind of harder row."""
        known = vars(self).setdefault("_reach", {})
        if level not in known:
            usual = conformal_reach(self.scores, level, self.degrees_of_freedom)
            known[level] = np.array([usual, *(conformal_reach(kind.scores, level) for kind in self._harder_rows)])
        return known[level]

    def are_finite(self, level: float) -> bool:
        return bool(np.isfinite(self.reach(level)).all())

    def bounds(self, raw: Array, predicted: Array, level: float) -> tuple[Array, Array]:
        usual, *harder = self.reach(level)
        reach = np.tile(usual, (len(raw), 1))
        for kind, wider in zip(self._harder_rows, harder, strict=True):
            rows = kind.applies(raw)
            reach[rows] = np.maximum(reach[rows], wider)
        below, above = reach.T * (self.noise(raw, predicted) if self.noise else 1)
        return predicted - below, predicted + above

    def check(self, n_columns: int) -> None:
        require(self.scores.ndim == 1, "interval scores")
        require(self.degrees_of_freedom is None or self.degrees_of_freedom >= 1, "interval scores")
        if self.noise:
            self.noise.encoder.check(n_columns)
            self.noise.root_size.check(len(self.noise.encoder) + 1)
        for kind in self._harder_rows:
            require(0 <= kind.column < n_columns and kind.scores.ndim == 1, "interval scores")
