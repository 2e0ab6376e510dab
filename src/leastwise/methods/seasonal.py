"""The seasonal baseline: what the target was, lately, at the same point of a cycle."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.methods.state import State, require
from leastwise.runtime.arrays import Array, Floats, Longs
from leastwise.runtime.hashing import find_keys, row_keys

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
        slot = slot_of(times, self.origin, self.period, len(self.means)).astype(np.intp)
        return np.where(np.isnan(times), self.means.mean(), self.means[slot])

    def check(self, n_columns: int) -> None:
        require(n_columns == 1 and self.period > 0, "seasons")
        require(self.means.ndim == 1 and len(self.means), "seasons")


@dataclass(frozen=True)
class SeasonalByKey(State):
    """The same for each combination of some other columns, such as a shop and an hour. Time is the first column."""

    overall: Seasonal  # for a combination without recent rows
    keys: Longs  # in order
    means: Floats
    combinations: Floats | None = None  # the slot and the values behind each key, which an export needs

    def predict(self, X: Array) -> Array:
        positions, is_found = find_keys(self.keys, _keys_of(X, self.overall))
        return np.where(is_found, self.means[positions], self.overall.predict(X))

    def check(self, n_columns: int) -> None:
        self.overall.check(1)
        require(n_columns > 1 and self.keys.ndim == 1 and len(self.keys), "seasons")
        require(self.means.shape == self.keys.shape, "seasons")
        require(self.combinations is None or self.combinations.shape == (len(self.keys), n_columns), "seasons")


class Cycle(NamedTuple):
    origin: float
    period: float
    slots: int


def _keys_of(X: Array, seasonal: Seasonal) -> Array:
    slots = slot_of(X[:, 0], seasonal.origin, seasonal.period, len(seasonal.means))
    return row_keys([slots, *X[:, 1:].T])


def slot_of(times: Array, origin: float, period: float, slots: int) -> Array:
    """As a float. A missing time gets the first."""
    phase = np.where(np.isnan(times), 0.0, (times - origin) / period % 1)
    return np.floor(phase * slots + _SLOT_SLACK) % slots


def fit_seasonal(X: Array, y: Array, weights: Array, cycle: Cycle, cycles: float) -> Seasonal | SeasonalByKey:
    """From the last so many `cycles`. A slot that has no rows there gets their overall mean."""
    times = X[:, 0]
    recent = times > times.max() - cycles * cycle.period * (1 - _RECENT_SLACK)
    X, y, weights = X[recent], y[recent], weights[recent]

    slot = slot_of(X[:, 0], *cycle).astype(np.intp)
    sums = np.bincount(slot, weights * y, minlength=cycle.slots)
    sizes = np.bincount(slot, weights, minlength=cycle.slots)
    means = np.full(cycle.slots, sums.sum() / sizes.sum())
    np.divide(sums, sizes, out=means, where=sizes > 0)
    overall = Seasonal(origin=cycle.origin, period=cycle.period, means=means)
    if X.shape[1] == 1:
        return overall

    keys, first_rows, key_of_row = np.unique(_keys_of(X, overall), return_index=True, return_inverse=True)
    means = np.bincount(key_of_row, weights * y) / np.bincount(key_of_row, weights)
    combinations = np.column_stack([slot[first_rows], X[first_rows, 1:]])
    return SeasonalByKey(overall=overall, keys=keys, means=means, combinations=combinations)
