"""Conformal prediction intervals: out-of-fold residuals, measured against a model of their size."""

from dataclasses import dataclass

import numpy as np

from leastwise.errors import require_level
from leastwise.methods.state import State, require
from leastwise.runtime.arrays import Array, Floats
from leastwise.table.encoding import Encoder

# With fewer residuals than this, the two tails cannot be told apart.
_SKEW_FROM = 200


def conformal_reach(scores: Array, level: float) -> tuple[float, float]:
    """How far below and above the prediction to go so that a new score is covered with probability `level`.

    The bound is the ceil((n + 1) level)th smallest of n scores, and infinite if there are not that many.
    """
    require_level(level, usual=0.9)
    rank = int(np.ceil((len(scores) + 1) * level - 1e-9))
    if rank > len(scores):
        return np.inf, np.inf
    below = above = 1.0
    if len(scores) >= _SKEW_FROM:
        low, high = np.quantile(scores, [(1 - level) / 2, (1 + level) / 2])
        if high > low:
            below, above = np.maximum([-low, high], 0.05 * (high - low))
    bound = np.partition(np.maximum(-scores / below, scores / above), max(rank, 1) - 1)[max(rank, 1) - 1]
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


@dataclass(frozen=True)
class Intervals:
    scores: Floats  # residuals divided by the noise
    noise: Noise | None = None
    drift: Drift | None = None

    def bounds(self, raw: Array, predicted: Array, level: float) -> tuple[Array, Array]:
        known = vars(self).setdefault("_reach", {})
        if level not in known:
            usual = conformal_reach(self.scores, level)
            known[level] = np.array(
                [usual, np.maximum(usual, conformal_reach(self.drift.scores, level)) if self.drift else usual]
            )
        outside = np.zeros(len(raw), np.intp)
        if self.drift:
            outside += (raw[:, self.drift.column] < self.drift.first) | (raw[:, self.drift.column] > self.drift.last)
        below, above = known[level][outside].T * (self.noise(raw, predicted) if self.noise else 1)
        return predicted - below, predicted + above

    def check(self, n_columns: int) -> None:
        require(self.scores.ndim == 1, "interval scores")
        if self.noise:
            self.noise.encoder.check(n_columns)
            self.noise.root_size.check(len(self.noise.encoder) + 1)
        if self.drift:
            require(0 <= self.drift.column < n_columns and self.drift.scores.ndim == 1, "interval scores")
