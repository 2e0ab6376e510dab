"""The scale on which a model learns the target."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array

PLAIN, ROOT, LOG = "plain", "root", "log"


@dataclass(frozen=True)
class TargetScale:
    """Predictions on this scale are held within `low` and `high`, so that none runs away."""

    name: str = PLAIN
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, name: str, y: Array, reach: float) -> "TargetScale":
        if name == PLAIN:
            margin = reach * float(np.ptp(y)) if reach < np.inf else reach
            return cls(name, float(y.min()) - margin, float(y.max()) + margin)
        low, high = cls(name).forward(np.array([y.min() / 2, y.max() * 1.5]))
        return cls(name, float(low), float(high))

    def forward(self, y: Array) -> Array:
        return y if self.name == PLAIN else np.sqrt(y) if self.name == ROOT else np.log(y)

    def back(self, predicted: Array) -> Array:
        held = np.minimum(np.maximum(predicted, self.low), self.high)
        return held if self.name == PLAIN else held * held if self.name == ROOT else np.exp(held)

    def check(self) -> None:
        require(self.name in (PLAIN, ROOT, LOG), "target scale")


def bias_factors(actual_total: Array, predicted_totals: Array) -> Array:
    """Undoing a transform gives too little on average. These factors make the totals agree."""
    return np.clip(actual_total / np.maximum(predicted_totals, 1e-300), 0.5, 10)


def scales_worth_trying(y: Array) -> list[str]:
    """Only a target that is never negative, and has a long upper tail, can gain from a transform."""
    deviations = y - y.mean()
    if y.min() < 0 or not deviations.any() or ((deviations / deviations.std()) ** 3).mean() < 0.3:
        return [PLAIN]
    return [PLAIN, ROOT, LOG] if y.min() > 0 else [PLAIN, ROOT]
