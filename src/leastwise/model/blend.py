"""The predictor that a comparison saves: a weighted sum of members."""

from dataclasses import dataclass

import numpy as np

from leastwise.features.encoding import Encoder
from leastwise.methods.state import State, require
from leastwise.model.target import TargetScale
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Member:
    method: str
    encoder: Encoder
    state: State
    scale: TargetScale
    weight: float = 1.0


@dataclass(frozen=True)
class Blend(State):
    """It takes rows as the schema reads them, and predicts in the target's own units."""

    members: tuple[Member, ...]
    floor: float
    ceiling: float

    def predict(self, X: Array) -> Array:
        size = int(np.clip(-(-len(X) // threads.count()), 128, _BLOCK_ROWS))
        return np.concatenate(
            threads.each(lambda rows: self._block(for_kernel(X[rows])), blocks(len(X), size) or [slice(0)])
        )

    def _block(self, raw: Array) -> Array:
        total, encoded = np.zeros(len(raw)), {}
        for member in self.members:
            if id(member.encoder) not in encoded:
                encoded[id(member.encoder)] = member.encoder(raw)
            predicted = member.state.predict(encoded[id(member.encoder)])
            require(predicted.shape == total.shape, "number of targets")
            total += member.weight * member.scale.back(predicted)
        return self.hold(total)

    def hold(self, values: Array) -> Array:
        """Predictions, or the ends of their intervals, within the target's bounds."""
        return np.clip(values, self.floor, self.ceiling)

    def check(self, n_columns: int) -> None:
        require(self.members and self.floor <= self.ceiling, "blend")
        for member in self.members:
            member.encoder.check(n_columns)
            member.state.check(len(member.encoder))
            member.scale.check()

    @property
    def holds_rows(self) -> bool:
        return any(member.state.holds_rows for member in self.members)
