"""Exponentials that vectorise.

Each writes its argument as `power * ln 2 + rest`, sums the Taylor series of the small `rest`, and builds 2**power
from its bits. ln 2 comes in two parts, so that its product with `power` loses nothing to rounding.
"""

import math

import numpy as np

from leastwise.runtime.instructions import reinterpret
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import multiply_add

_SINGLE_LIMIT = np.float32(80)  # within it, the result is a normal float32
_SINGLE_LOG2_E = np.float32(1.442695041)
_SINGLE_LN2_HIGH = np.float32(0.693359375)
_SINGLE_LN2_LOW = np.float32(-2.12194440e-4)
_SINGLE_BIAS = 127
_SINGLE_FRACTION_BITS = 23

DECAY_LIMIT = 200.0
_LOG2_E = 1.4426950408889634
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_BIAS = 1023
_FRACTION_BITS = 52
_LAST_COEFFICIENT = 1 / math.factorial(12)
_EARLIER_COEFFICIENTS = tuple(1 / math.factorial(degree) for degree in range(11, -1, -1))


@step
def exp_single(x: np.float32) -> np.float32:
    """A float32 exponential, good to two units in the last place."""
    x = min(max(x, -_SINGLE_LIMIT), _SINGLE_LIMIT)
    power = np.rint(x * _SINGLE_LOG2_E)
    rest = multiply_add(power, -_SINGLE_LN2_HIGH, x)
    rest = multiply_add(power, -_SINGLE_LN2_LOW, rest)
    series = multiply_add(rest, np.float32(1 / 720), np.float32(1 / 120))
    series = multiply_add(rest, series, np.float32(1 / 24))
    series = multiply_add(rest, series, np.float32(1 / 6))
    series = multiply_add(rest, series, np.float32(1 / 2))
    series = multiply_add(rest, series, np.float32(1))
    series = multiply_add(rest, series, np.float32(1))
    exponent = np.int32(power) + _SINGLE_BIAS
    return series * reinterpret(np.int32(exponent << _SINGLE_FRACTION_BITS), np.float32)


@step
def decay(x: float) -> float:
    """exp(-x) in double precision, for x from 0 to `DECAY_LIMIT`."""
    x = min(x, DECAY_LIMIT)
    halvings = np.rint(x * _LOG2_E)
    rest = multiply_add(halvings, _LN2_HIGH, -x)
    rest = multiply_add(halvings, _LN2_LOW, rest)
    series = _LAST_COEFFICIENT
    for coefficient in _EARLIER_COEFFICIENTS:
        series = multiply_add(series, rest, coefficient)
    exponent = _BIAS - np.int64(np.int32(halvings))
    return series * reinterpret(exponent << _FRACTION_BITS, np.float64)
