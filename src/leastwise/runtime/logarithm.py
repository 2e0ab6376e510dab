"""A logarithm that vectorises.

It writes its argument as `2**power * rest`, with `rest` near 1, and sums a series in (rest - 1) / (rest + 1).
"""

import math

import numpy as np

from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import multiply_add

_FRACTION_BITS = 52
_BITS_OF_LEAST_REST = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN2 = math.log(2)
_LAST_COEFFICIENT = 2 / 21
_EARLIER_COEFFICIENTS = tuple(2 / degree for degree in range(19, 0, -2))


@step
def log(x: float) -> float:
    """Good to a few units in the last place, for x that is positive, finite and not subnormal."""
    bits = reinterpret(x, np.int64)
    power = (bits - _BITS_OF_LEAST_REST) >> _FRACTION_BITS
    rest = reinterpret(bits - (power << _FRACTION_BITS), np.float64)
    ratio = (rest - 1) / (rest + 1)
    series = _LAST_COEFFICIENT
    for coefficient in _EARLIER_COEFFICIENTS:
        series = multiply_add(series, ratio * ratio, coefficient)
    return multiply_add(np.float64(np.int32(power)), _LN2, ratio * series)
