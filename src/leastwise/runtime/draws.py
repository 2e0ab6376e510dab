"""Random numbers for compiled code."""

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import step

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@step
def scramble(counter: int) -> np.int64:
    """63 random bits from a counter (SplitMix64), so that no draw depends on the order of work."""
    bits = np.uint64(counter) * _GOLDEN_GAMMA + _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> np.uint64(31))
    return np.int64(bits >> np.uint64(1))


@step
def draw_below(counter: int, bound: int) -> int:
    """A random whole number in `range(bound)`, for a bound under 2**31."""
    fraction = scramble(counter) >> 31  # in units of 2**-32
    return (fraction * bound) >> 32


@step
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates's shuffle, in place."""
    for last in range(len(order) - 1, 0, -1):
        other = draw_below(seed + last, last + 1)
        order[last], order[other] = order[other], order[last]
