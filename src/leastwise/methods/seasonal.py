"""The seasonal baseline: what the target was, lately, at the same point of a cycle."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import State, require
from leastwise.runtime.arrays import Array, Floats


@dataclass(frozen=True)
class Seasonal(State):
    """A cycle starts at `origin`, lasts `period`, and has a mean for each of its equal slots."""

    origin: float
    period: float
    means: Floats

    def predict(self, X: Array) -> Array:
        phase = np.nan_to_num((X[:, 0] - self.origin) / self.period % 1)
        return np.where(np.isnan(X[:, 0]), self.means.mean(), self.means[_slots(phase, len(self.means))])

    def check(self, n_columns: int) -> None:
        require(n_columns == 1 and self.means.ndim == 1 and len(self.means) and self.period > 0, "seasons")


def _slots(phase: Array, count: int) -> Array:
    return (phase * count + 1e-6).astype(np.intp) % count


def fit_seasonal(
    times: Array, y: Array, weights: Array, origin: float, period: float, slots: int, cycles: float
) -> Seasonal:
    """From the last so many `cycles`. A slot that has no rows there gets their overall mean."""
    recent = times > times.max() - cycles * period * (1 - 1e-9)
    slot, weights = _slots((times[recent] - origin) / period % 1, slots), weights[recent]
    sums, sizes = np.bincount(slot, weights * y[recent], slots), np.bincount(slot, weights, slots)
    return Seasonal(
        origin, period, np.divide(sums, sizes, out=np.full(slots, sums.sum() / sizes.sum()), where=sizes > 0)
    )
