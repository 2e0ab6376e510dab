"""The best monotone function of one column, by pooling adjacent violators."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.state import State, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, blocks, for_kernel
from leastwise.runtime.instructions import prefetch
from leastwise.runtime.kernel import kernel
from leastwise.runtime.sorting import sort_with_order


@dataclass(frozen=True)
class Isotonic(State):
    """Straight lines between the knots, and level beyond them."""

    knots: Floats
    values: Floats

    def predict(self, X: Array) -> Array:
        x = X[:, 0]
        parts = blocks(len(x), 2**17) or [slice(0)]
        return np.concatenate(threads.each(lambda part: np.interp(x[part], self.knots, self.values), parts))

    def check(self, n_columns: int) -> None:
        require(n_columns == 1 and self.knots.ndim == 1 and 0 < len(self.knots) == self.values.size, "knots")


def fit_isotonic(x: Array, y: Array, weights: Array, increasing: bool | None = True) -> Isotonic:
    """With `increasing` None, take whichever direction fits better."""
    ordered, order = sort_with_order(x)
    y, weights = for_kernel(y), for_kernel(weights)
    uniform = weighted.are_equal(weights)

    def pool(sign: float) -> tuple[float, Isotonic]:
        pools, ends = np.empty((len(y), 2)), np.empty(len(y), np.int64)
        count = _pool(ordered, order, y, weights, uniform, sign, pools, ends)
        sums, sizes, ends = *pools[:count].T, ends[:count]
        bounds = np.column_stack([np.append(0, ends[:-1]), ends - 1]).ravel()
        knots, values = ordered[bounds], np.repeat(y[0] + sign * sums / sizes, 2)
        distinct = np.append(True, knots[1:] > knots[:-1])
        return float(sums @ (sums / sizes)), Isotonic(knots[distinct], values[distinct])

    signs = (1.0, -1.0) if increasing is None else (1.0 if increasing else -1.0,)
    return max(threads.each(pool, signs), key=lambda fit: fit[0])[1]


@kernel
def _pool(
    x: Array, order: Array, y: Array, weights: Array, uniform: bool, sign: float, pools: Array, ends: Array
) -> int:
    """`pools` is a stack of (weighted sum, weight), with targets measured from the first one."""
    n, count = len(x), 0
    total = weight = 0.0
    for i in range(n):
        prefetch(y, order[min(i + 32, n - 1)])
        share = 1.0 if uniform else weights[order[i]]
        total += share * sign * (y[order[i]] - y[0])
        weight += share
        if i + 1 < n and x[i + 1] == x[i]:  # tied rows must get one value
            continue
        while count and pools[count - 1, 0] * weight >= total * pools[count - 1, 1]:
            count -= 1
            total += pools[count, 0]
            weight += pools[count, 1]
        pools[count, 0], pools[count, 1], ends[count] = total, weight, i + 1
        count += 1
        total = weight = 0.0
    return count
