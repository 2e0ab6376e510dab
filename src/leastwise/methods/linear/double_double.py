"""Arithmetic with 32 digits. A number is the sum of two doubles, high and low."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import step
from leastwise.runtime.simd import fma

_NO_LOW_PARTS = np.empty((0, 0))


class Extended(NamedTuple):
    """A matrix of such numbers. `low` is empty where the doubles in `high` are exact."""

    high: Array
    low: Array

    @classmethod
    def of(cls, X: Array) -> "Extended":
        return cls(high=for_kernel(X), low=_NO_LOW_PARTS)


@step
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and its error, exactly. It also takes vectors."""
    total = a + b
    b_rounded = total - a
    a_rounded = total - b_rounded
    return total, (a - a_rounded) + (b - b_rounded)


@step
def add_pairs(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """It also takes vectors."""
    total, error = two_sum(a, b)
    return two_sum(total, error + (a_low + b_low))


@step
def multiply_pairs(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    product = a * b
    error = fma(a, b, -product)
    return product, fma(a, b_low, fma(a_low, b, error))


@step
def divide_pairs(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    quotient = a / b
    back, back_low = multiply_pairs(quotient, 0.0, b, b_low)
    remainder = (a - back) + (a_low - back_low)
    return two_sum(quotient, remainder / b)
