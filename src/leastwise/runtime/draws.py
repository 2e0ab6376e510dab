"""Random numbers for compiled code."""

from typing import Any

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step


@step
def scramble(counter: Any) -> Any:
    """Random bits from a counter (SplitMix64), so that no draw depends on the order of work."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))


@step
def draw_below(counter: int, bound: int) -> int:
    """A random whole number in `range(bound)`, for a bound under 2**31."""
    return ((scramble(counter) >> 31) * bound) >> 32


@step
def shuffle(order: Array, seed: int) -> None:
    for last in range(len(order) - 1, 0, -1):
        other = draw_below(seed + last, last + 1)
        order[last], order[other] = order[other], order[last]
