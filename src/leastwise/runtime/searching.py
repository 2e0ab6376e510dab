"""Where a value lies among a few sorted ones, found without a branch."""

from leastwise.runtime.arrays import Array
from leastwise.runtime.instructions import lowest_bit
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import DOUBLES, lanes_below, load, splat


@step
def count_below(rising: Array, start: int, length: int, value: float) -> int:
    """Of the doubles from `rising.flat[start]` on, which must be whole vectors. None is below NaN."""
    values = splat(rising, value)
    count = 0
    for lane in range(0, length, DOUBLES):
        count += lowest_bit(~lanes_below(load(rising, start + lane), values))
    return count
