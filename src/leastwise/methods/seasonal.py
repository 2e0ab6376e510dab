"""The seasonal baseline: what the target was, lately, at the same point of a cycle."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.state import State, require
from leastwise.runtime.arrays import Array, Floats

# Rounding must not put a time at the start of a slot into the one before, or one just `cycles` ago among the recent.
_SLOT_SLACK = 1e-6
_RECENT_SLACK = 1e-9


@dataclass(frozen=True)
class Seasonal(State):
    """A cycle starts at `origin`, lasts `period`, and has a mean for each of its equal slots."""

    origin: float
    period: float
    means: Floats

    def predict(self, X: Array) -> Array:
        times = X[:, 0]
        slot = _slot_of(times, self.origin, self.period, len(self.means))
        return np.where(np.isnan(times), self.means.mean(), self.means[slot])

    def check(self, n_columns: int) -> None:
        require(n_columns == 1 and self.period > 0, "seasons")
        require(self.means.ndim == 1 and len(self.means), "seasons")


def _slot_of(times: Array, origin: float, period: float, slots: int) -> Array:
    """A missing time gets the first."""
    phase = np.nan_to_num((times - origin) / period % 1)
    return (phase * slots + _SLOT_SLACK).astype(np.intp) % slots


def fit_seasonal(
    times: Array, y: Array, weights: Array, origin: float, period: float, slots: int, cycles: float
) -> Seasonal:
    """From the last so many `cycles`. A slot that has no rows there gets their overall mean."""
    recent = times > times.max() - cycles * period * (1 - _RECENT_SLACK)
    slot = _slot_of(times[recent], origin, period, slots)
    sums = np.bincount(slot, weights[recent] * y[recent], minlength=slots)
    sizes = np.bincount(slot, weights[recent], minlength=slots)
    means = np.full(slots, sums.sum() / sizes.sum())
    np.divide(sums, sizes, out=means, where=sizes > 0)
    return Seasonal(origin=origin, period=period, means=means)
