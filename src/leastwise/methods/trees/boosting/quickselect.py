"""A weighted quantile in linear time, for kernels. It gives what `weighted.quantile` does."""

import numpy as np

from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array
from leastwise.runtime.draws import draw_below
from leastwise.runtime.instructions import choose
from leastwise.runtime.kernel import step

WEIGHTED_VALUE = np.dtype([("value", np.float64), ("weight", np.float64)], align=True)


@step
def weighted_quantile(sample: Array, size: int, level: float) -> float:
    """Of the first `size` of an array of WEIGHTED_VALUE, which it overwrites.

    The loops over the sample have no branches, because comparisons with a pivot cannot be predicted.
    """
    wanted = 0.0  # the weight that lies below the quantile, among the candidates
    for i in range(size):
        wanted += sample[i].weight * level
    slack = wanted * TIE

    # The candidates are those from `start` to `stop`, and `ceiling` is the least value known to lie above them.
    start = 0
    stop = size
    ceiling = np.inf
    while True:
        pivot = sample[start + draw_below(start + stop, stop - start)].value

        # Move the values below the pivot to the front, up to `middle`.
        middle = start
        weight_below = 0.0
        weight_at_pivot = 0.0
        next_value = ceiling
        for i in range(start, stop):
            value = sample[i].value
            weight = sample[i].weight
            sample[i] = sample[middle]
            sample[middle].value = value
            sample[middle].weight = weight
            middle += value < pivot
            weight_below += choose(value < pivot, weight, 0.0)
            weight_at_pivot += choose(value == pivot, weight, 0.0)
            next_value = min(next_value, choose(value > pivot, value, np.inf))
        weight_up_to_pivot = weight_below + weight_at_pivot

        if weight_below >= wanted - slack and middle > start:
            stop = middle
            ceiling = pivot
        elif weight_up_to_pivot < wanted - slack and next_value != ceiling:
            # Keep only the values above the pivot.
            wanted = wanted - weight_below - weight_at_pivot
            start = end = middle
            for i in range(start, stop):
                sample[end] = sample[i]
                end += sample[i].value > pivot
            stop = end
        elif weight_up_to_pivot > wanted + slack or next_value == np.inf:
            return pivot
        else:
            return (pivot + next_value) / 2  # every value between the two is as good
