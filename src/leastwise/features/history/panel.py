"""Many series on one clock, laid end to end."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from leastwise.methods.state import require
from leastwise.runtime.arrays import Array, Floats, Longs
from leastwise.runtime.memory import require_memory
from leastwise.runtime.stored import Stored

MOST_STEPS = 2**40  # from the clock's first
_BYTES_PER_PLACE = 40


class Origins(NamedTuple):
    """Where forecasts start: each at a value that was observed."""

    series: Array
    positions: Array  # of that value in the panel
    steps_ahead: Array

    def take(self, which: Array) -> "Origins":
        return Origins(series=self.series[which], positions=self.positions[which], steps_ahead=self.steps_ahead[which])


@dataclass(frozen=True)
class Panel(Stored):
    """Each series has a place for every step from its first value to its last. A gap is NaN."""

    values: Floats
    starts: Longs  # of each series in `values`, and last where they all end
    first_steps: Longs

    @classmethod
    def of(cls, series: Array, steps: Array, y: Array) -> Self:
        """Series are numbered from 0, and each has a row. Of two rows for one place, the later counts."""
        first_steps, last_steps = _spans(series, steps)
        starts = np.append(0, np.cumsum(last_steps - first_steps + 1))
        require_memory(
            _BYTES_PER_PLACE * float(starts[-1]), "A place for every step of every series", "Use longer steps."
        )
        values = np.full(starts[-1], np.nan)
        values[starts[series] + steps - first_steps[series]] = y
        return cls(values=values, starts=starts, first_steps=first_steps)

    def __len__(self) -> int:
        return len(self.first_steps)

    @property
    def last_steps(self) -> Array:
        return self.first_steps + np.diff(self.starts) - 1

    def observations(self) -> tuple[Array, Array, Array]:
        """The series, step and value of each, as `of` takes them."""
        positions = np.flatnonzero(~np.isnan(self.values))
        series = np.searchsorted(self.starts, positions, side="right") - 1
        return series, self.step_at(series, positions), self.values[positions]

    def step_at(self, series: Array, positions: Array) -> Array:
        return self.first_steps[series] + positions - self.starts[series]

    @cached_property
    def _last_observed(self) -> Array:
        """For each position, the nearest one up to it that has a value."""
        return np.maximum.accumulate(np.where(np.isnan(self.values), 0, np.arange(len(self.values))))

    def origins(self, series: Array, known_until: Array, steps: Array) -> Origins:
        """For forecasts of `steps`, from each series' last value up to `known_until`, which it must have."""
        offsets = np.minimum(known_until, self.last_steps[series]) - self.first_steps[series]
        positions = self._last_observed[self.starts[series] + offsets]
        return Origins(series=series, positions=positions, steps_ahead=steps - self.step_at(series, positions))

    def check(self) -> None:
        require(self.values.ndim == self.first_steps.ndim == 1 and self.starts.shape == (len(self) + 1,), "series")
        require(len(self) and self.starts[0] == 0 and self.starts[-1] == len(self.values), "series")
        require((np.diff(self.starts) > 0).all() and not np.isnan(self.values[self.starts[:-1]]).any(), "series")
        require(not np.isinf(self.values).any(), "series")
        require(np.abs(self.first_steps).max() < MOST_STEPS, "series")


def _spans(series: Array, steps: Array) -> tuple[Array, Array]:
    first = np.full(series.max() + 1, MOST_STEPS)
    last = np.full(series.max() + 1, -MOST_STEPS)
    np.minimum.at(first, series, steps)
    np.maximum.at(last, series, steps)
    return first, last
