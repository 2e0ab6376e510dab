"""The scale on which a model learns the target."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array

PLAIN, ROOT, LOG = "plain", "root", "log"


@dataclass(frozen=True)
class TargetScale:
    """Transformed predictions are held within `low` and `high`, so that undoing a logarithm cannot run away."""

    name: str = PLAIN
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def of(cls, name: str, y: Array) -> "TargetScale":
        low, high = cls(name).forward(np.array([y.min() / 2, y.max() * 1.5]))
        return cls(name, float(low), float(high))

    def forward(self, y: Array) -> Array:
        return y if self.name == PLAIN else np.sqrt(y) if self.name == ROOT else np.log(y)

    def back(self, predicted: Array) -> Array:
        if self.name == PLAIN:
            return predicted
        held = np.minimum(np.maximum(predicted, self.low), self.high)
        return held * held if self.name == ROOT else np.exp(held)

    def check(self) -> None:
        require(self.name in (PLAIN, ROOT, LOG), "target scale")


def scales_worth_trying(y: Array) -> list[str]:
    """Only a target that is never negative, and has a long upper tail, can gain from a transform."""
    deviations = y - y.mean()
    if y.min() < 0 or not deviations.any() or ((deviations / deviations.std()) ** 3).mean() < 0.3:
        return [PLAIN]
    return [PLAIN, ROOT, LOG] if y.min() > 0 else [PLAIN, ROOT]
