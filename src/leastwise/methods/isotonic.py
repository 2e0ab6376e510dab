"""The best monotone function of one column, by pooling adjacent violators."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, blocks, for_kernel
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sorting import sort_with_order

_ROWS_PER_TASK = 2**17
# Sorted rows are scattered through memory, so each target is asked for this many rows before it is needed.
_ROWS_AHEAD = 32


@dataclass(frozen=True)
class Isotonic(State):
    """Straight lines between the knots, and level beyond them."""

    knots: Floats
    values: Floats

    def predict(self, X: Array) -> Array:
        x = X[:, 0]
        parts = blocks(len(x), _ROWS_PER_TASK) or [slice(0)]
        return np.concatenate(threads.each(lambda part: self._interpolate(x[part]), parts))

    @cached_property
    def is_too_steep(self) -> bool:
        """Whether two knots are so near each other that the slope between them overflows."""
        with np.errstate(over="ignore"):
            return bool(np.isinf(np.diff(self.values) / np.diff(self.knots)).any())

    def _interpolate(self, x: Array) -> Array:
        if not self.is_too_steep:
            return np.interp(x, self.knots, self.values)
        inside = np.clip(x, self.knots[0], self.knots[-1])
        right = np.maximum(np.searchsorted(self.knots, inside), 1)
        left = right - 1
        share = (inside - self.knots[left]) / (self.knots[right] - self.knots[left])
        return self.values[left] + share * (self.values[right] - self.values[left])

    def check(self, n_columns: int) -> None:
        require(n_columns == 1, "knots")
        require(self.knots.ndim == 1 and 0 < len(self.knots) == self.values.size, "knots")


class _Rows(NamedTuple):
    sorted_x: Array
    order: Array  # where each of `sorted_x` is in the other two
    y: Array
    weights: Array
    is_unweighted: bool  # which spares fetching the weights


class _Pools(NamedTuple):
    """A stack of the runs of rows that share one value."""

    sums: Array  # of the weighted targets, measured from the first one
    weights: Array
    ends: Array


class _Fit(NamedTuple):
    model: Isotonic
    explained: float  # the sum of squares


def fit_isotonic(x: Array, y: Array, weights: Array, increasing: bool | None = True) -> Isotonic:
    """With `increasing` None, take whichever direction fits better."""
    sorted_x, order = sort_with_order(x)
    weights = for_kernel(weights)
    rows = _Rows(
        sorted_x=sorted_x, order=order, y=for_kernel(y), weights=weights, is_unweighted=weighted.are_equal(weights)
    )
    directions = (True, False) if increasing is None else (increasing,)
    fits = threads.each(lambda direction: _fit(rows, direction), directions)
    return max(fits, key=lambda fit: fit.explained).model


def _fit(rows: _Rows, increasing: bool) -> _Fit:
    n = len(rows.y)
    sign = 1.0 if increasing else -1.0
    pools = _Pools(sums=np.empty(n), weights=np.empty(n), ends=np.empty(n, np.int64))
    count = _pool_violators(rows, sign, pools)
    sums = pools.sums[:count]
    means = sums / pools.weights[:count]
    ends = pools.ends[:count]

    # A pool is level from its first row to its last, which can be at the same place.
    starts = np.append(0, ends[:-1])
    knots = rows.sorted_x[np.column_stack([starts, ends - 1]).ravel()]
    values = np.repeat(rows.y[0] + sign * means, 2)
    is_new = np.append(True, knots[1:] > knots[:-1])
    return _Fit(model=Isotonic(knots=knots[is_new], values=values[is_new]), explained=float(sums @ means))


@kernel
def _pool_violators(rows: _Rows, sign: float, pools: _Pools) -> int:
    """Pool the rows until the means of `sign * y` rise, and return the number of pools."""
    x = rows.sorted_x
    n = len(x)
    count = 0
    total = weight = 0.0
    for i in range(n):
        prefetch(rows.y, rows.order[min(i + _ROWS_AHEAD, n - 1)])
        row = rows.order[i]
        share = 1.0 if rows.is_unweighted else rows.weights[row]
        total += share * sign * (rows.y[row] - rows.y[0])
        weight += share
        if i + 1 < n and x[i + 1] == x[i]:  # tied rows must get one value
            continue

        # Take in each earlier pool whose mean is not below this one's.
        while count and pools.sums[count - 1] * weight >= total * pools.weights[count - 1]:
            count -= 1
            total += pools.sums[count]
            weight += pools.weights[count]
        pools.sums[count] = total
        pools.weights[count] = weight
        pools.ends[count] = i + 1
        count += 1
        total = weight = 0.0
    return count
