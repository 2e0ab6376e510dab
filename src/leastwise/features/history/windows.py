"""Means over windows of a series that end at given positions. Lags, rolling means and seasonal means are all such."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel

_NO_CENTRES = np.empty(0)


class Window(NamedTuple):
    size: int = 1
    stride: int = 1  # steps between the values
    fade: float = 1.0  # each value's weight against the one after it


class Windows(NamedTuple):
    """A window reaches back from its end, but not past the start of its series. One without values gives NaN."""

    values: Array
    series_starts: Array

    def mean(self, ends: Array, window: Window) -> Array:
        return self.mean_distance(ends, window, _NO_CENTRES)

    def mean_distance(self, ends: Array, window: Window, centres: Array) -> Array:
        out = np.empty(len(ends))
        _average(self, ends, window, centres, out)
        return out


@kernel
def _average(windows: Windows, ends: Array, window: Window, centres: Array, out: Array) -> None:
    for query in range(len(ends)):
        total = total_weight = 0.0
        weight = 1.0
        earliest = max(ends[query] - (window.size - 1) * window.stride, windows.series_starts[query])
        for position in range(ends[query], earliest - 1, -window.stride):
            value = windows.values[position]
            if not np.isnan(value):
                total += weight * (abs(value - centres[query]) if len(centres) else value)
                total_weight += weight
            weight *= window.fade
        out[query] = total / total_weight
