"""The scale on which a model learns the target."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.links import LINKS
from leastwise.methods.rounding import varies
from leastwise.methods.state import indexes_into, require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored

PLAIN, ROOT, LOG = "plain", "root", "log"
TRANSFORMS = (ROOT, LOG)
# A forecast's target is measured from its series' recent level on the plain scale, and on this one from its smoothing.
SMOOTHED = "smoothed"
# Undoing a transform magnifies a miss, so the result stays within these multiples of the least and greatest target.
_LEAST_UNDONE, _MOST_UNDONE = 0.5, 1.5
_LEAST_FACTOR, _MOST_FACTOR = 0.5, 10
# An anchored target lies within so many times this quantile of its sizes.
_ROOM, _USUAL_LEVEL = 2, 0.998
_SKEWED = 0.3
TINY = 1e-300  # in place of a zero that would be divided by


@dataclass(frozen=True)
class Anchor(Stored):
    """Columns that give each row an origin and a unit of its own for its target."""

    level: int
    unit: int
    shift: int | None = None  # of the origin from the level, in units

    def origins(self, raw: Array) -> Array:
        if self.shift is None:
            return raw[:, self.level]
        return raw[:, self.level] + raw[:, self.shift] * raw[:, self.unit]

    def check(self, n_columns: int) -> None:
        require(indexes_into(np.array([self.level, self.unit, self.shift or 0]), n_columns), "target scale")


@dataclass(frozen=True)
class TargetScale(Stored):
    """Predictions on this scale are held within `low` and `high`, so that none runs away.

    On a scale that is named after a link the target stays as it is, and the method predicts the link of its mean.
    """

    name: str = PLAIN
    low: float = -np.inf
    high: float = np.inf
    anchor: Anchor | None = None

    def held_near(self, y: Array, reach: float) -> "TargetScale":
        """`reach` is how many ranges of `y` a prediction may lie beyond it. A transform is held in any case."""
        if self.name in LINKS:
            return self
        margin = reach * float(np.ptp(y)) if reach < np.inf else np.inf
        ends = np.array([y.min() - margin, y.max() + margin])
        if self.name in TRANSFORMS:
            ends = np.clip(ends, y.min() * _LEAST_UNDONE, y.max() * _MOST_UNDONE)
        low, high = self._transformed(ends)
        return replace(self, low=float(low), high=float(high))

    def held_to_usual(self, y: Array, raw: Array, weights: Array) -> "TargetScale":
        """For an anchored scale. Rows count as they do in the error, so the limit is one that large series need."""
        assert self.anchor
        units = raw[:, self.anchor.unit]
        limit = _ROOM * weighted.quantile(np.abs(self._anchored(y, raw)), weights * units, _USUAL_LEVEL)
        return replace(self, low=-limit, high=limit) if limit else self

    def forward(self, y: Array, raw: Array) -> Array:
        """A series that starts up can be thousands of its own units from its level. It counts as at the limit."""
        if self.anchor:
            return np.clip(self._anchored(y, raw), self.low, self.high)
        return self._transformed(y)

    def _anchored(self, y: Array, raw: Array) -> Array:
        return (y - self.anchor.origins(raw)) / raw[:, self.anchor.unit] if self.anchor else y

    def _transformed(self, y: Array) -> Array:
        if self.name not in TRANSFORMS:
            return y
        return np.sqrt(y) if self.name == ROOT else np.log(y)

    def back(self, predicted: Array, raw: Array) -> Array:
        """The last axis runs over the rows."""
        held = np.minimum(np.maximum(predicted, self.low), self.high)
        if self.name in TRANSFORMS:
            held = held * held if self.name == ROOT else np.exp(held)
        elif self.name in LINKS:
            held = LINKS[self.name].mean(held)
        return self.anchor.origins(raw) + held * raw[:, self.anchor.unit] if self.anchor else held

    def check(self, n_columns: int) -> None:
        require(self.name in (PLAIN, SMOOTHED, *TRANSFORMS, *LINKS), "target scale")
        if self.anchor:
            self.anchor.check(n_columns)


def bias_factors(actual_total: Array, predicted_totals: Array) -> Array:
    """Undoing a transform gives too little on average. These factors make the totals agree."""
    return np.clip(actual_total / np.maximum(predicted_totals, TINY), _LEAST_FACTOR, _MOST_FACTOR)


def scales_worth_trying(y: Array) -> list[str]:
    """Only a target that is never negative, and has a long upper tail, can gain from a transform."""
    centre, spread = y.mean(), y.std()
    if y.min() < 0 or not varies(centre, spread):
        return [PLAIN]
    if (((y - centre) / spread) ** 3).mean() < _SKEWED:
        return [PLAIN]
    return [PLAIN, ROOT, LOG] if y.min() > 0 else [PLAIN, ROOT]
