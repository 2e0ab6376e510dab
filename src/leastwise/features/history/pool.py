"""All the series of a panel together, as one series. No value of it depends on a later one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.features.history.panel import Panel
from leastwise.runtime.arrays import Array


@dataclass(frozen=True)
class Pool:
    mean: Panel  # of the series that have a value at each step
    spreads: Array  # at each position of the mean, how far those are from it on average
    movement: Panel  # as the mean, but it does not jump where a series starts, ends or has a gap

    @classmethod
    def of(cls, panel: Panel) -> Self:
        series, steps, values = panel.observations()
        distinct, step_of_value = np.unique(steps, return_inverse=True)
        means = np.bincount(step_of_value, values) / np.bincount(step_of_value)

        positions = steps - distinct[0]
        distances = np.abs(values - means[step_of_value])
        spreads = np.bincount(positions, distances) / np.maximum(np.bincount(positions), 1)

        # A series changes from its own last value, so an absent one stands still, and a new one adds nothing.
        is_first = np.diff(series, prepend=-1) != 0
        changes = np.where(is_first, 0, np.diff(values, prepend=0))
        begun = np.searchsorted(np.sort(panel.first_steps), distinct, side="right")
        movement = means[0] + np.cumsum(np.bincount(step_of_value, changes) / begun)

        one_series = np.zeros(len(distinct), np.int64)
        return cls(
            mean=Panel.of(one_series, distinct, means),
            spreads=spreads,
            movement=Panel.of(one_series, distinct, movement),
        )
