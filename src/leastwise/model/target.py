"""The scale on which a model learns the target."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.rounding import varies
from leastwise.methods.state import require
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored

PLAIN, ROOT, LOG = "plain", "root", "log"
# Undoing a transform magnifies a miss, so the result stays within these multiples of the least and greatest target.
_LEAST_UNDONE, _MOST_UNDONE = 0.5, 1.5
_LEAST_FACTOR, _MOST_FACTOR = 0.5, 10
_SKEWED = 0.3
TINY = 1e-300  # in place of a zero that would be divided by


@dataclass(frozen=True)
class TargetScale(Stored):
    """Predictions on this scale are held within `low` and `high`, so that none runs away."""

    name: str = PLAIN
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, name: str, y: Array, reach: float) -> "TargetScale":
        """`reach` is how many ranges of `y` a prediction may lie beyond it. A transform is held in any case."""
        margin = reach * float(np.ptp(y)) if reach < np.inf else np.inf
        ends = np.array([y.min() - margin, y.max() + margin])
        if name != PLAIN:
            ends = np.clip(ends, y.min() * _LEAST_UNDONE, y.max() * _MOST_UNDONE)
        low, high = cls(name).forward(ends)
        return cls(name=name, low=float(low), high=float(high))

    def forward(self, y: Array) -> Array:
        if self.name == PLAIN:
            return y
        return np.sqrt(y) if self.name == ROOT else np.log(y)

    def back(self, predicted: Array) -> Array:
        held = np.minimum(np.maximum(predicted, self.low), self.high)
        if self.name == PLAIN:
            return held
        return held * held if self.name == ROOT else np.exp(held)

    def check(self) -> None:
        require(self.name in (PLAIN, ROOT, LOG), "target scale")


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
