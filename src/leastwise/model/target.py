"""The scale on which a model learns the target."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.links import LINKS, LOG_LINK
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
# How near to zero a mean may come, as a share of the targets'. A few rows of zeros make an average zero by chance.
_NEARNESS_OF_AN_AVERAGE, _NEARNESS_THROUGH_A_LINK = 0.02, 1e-4
_LEAST_MEAN = 1e-10  # where every target is zero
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
    exposure: int | None = None  # the column by which the target is divided

    def held_near(self, y: Array, reach: float) -> "TargetScale":
        """`reach` is how many ranges of `y` a prediction may lie beyond it. A transform is held in any case."""
        margin = reach * float(np.ptp(y)) if reach < np.inf else np.inf
        ends = np.array([y.min() - margin, y.max() + margin])
        if self.name in TRANSFORMS:
            ends = np.clip(ends, y.min() * _LEAST_UNDONE, y.max() * _MOST_UNDONE)
        low, high = self._transformed(ends)
        return replace(self, low=float(low), high=float(high))

    def held_inside(self, y: Array, reach: float, are_shares: bool) -> "TargetScale":
        """For a mean that must not reach zero, nor for shares one: the deviance of a miss there is infinite."""
        link = LINKS.get(self.name)
        if link and reach == np.inf:
            return self
        nearness = _NEARNESS_THROUGH_A_LINK if link else _NEARNESS_OF_AN_AVERAGE
        low = _least_mean(y, nearness)
        high = 1 - _least_mean(1 - y, nearness) if are_shares else (1 + reach) * max(y.max(), low)
        ends = link.predictor(np.array([low, high])) if link else (low, high)
        return replace(self, low=float(ends[0]), high=float(ends[1]))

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
        return self._transformed(y if self.exposure is None else y / raw[:, self.exposure])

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
        if self.exposure is not None:
            return held * raw[:, self.exposure]
        return self.anchor.origins(raw) + held * raw[:, self.anchor.unit] if self.anchor else held

    def check(self, n_columns: int) -> None:
        require(self.name in (PLAIN, SMOOTHED, *TRANSFORMS, *LINKS), "target scale")
        require(self.exposure is None or 0 <= self.exposure < n_columns, "target scale")
        if self.anchor:
            self.anchor.check(n_columns)


def _least_mean(y: Array, nearness: float) -> float:
    """Of targets that are never negative."""
    if y.min() > 0:
        return nearness * float(y.min())
    return nearness * float(y.mean()) or _LEAST_MEAN


def bias_factors(actual_total: Array, predicted_totals: Array) -> Array:
    """Undoing a transform gives too little on average. These factors make the totals agree."""
    return np.clip(actual_total / np.maximum(predicted_totals, TINY), _LEAST_FACTOR, _MOST_FACTOR)


def is_skewed(y: Array) -> bool:
    """Whether the targets are never negative, and have a long upper tail."""
    centre, spread = y.mean(), y.std()
    return bool(y.min() >= 0 and varies(centre, spread) and (((y - centre) / spread) ** 3).mean() >= _SKEWED)


def scales_worth_trying(y: Array) -> list[str]:
    """Only a skewed target can gain from a transform or a link."""
    if not is_skewed(y):
        return [PLAIN]
    return [PLAIN, ROOT, LOG, LOG_LINK.name] if y.min() > 0 else [PLAIN, ROOT, LOG_LINK.name]
