"""Arithmetic with 32 digits. A number is the sum of two doubles, high and low."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array, for_kernel
from leastwise.runtime.kernel import step
from leastwise.runtime.processor import HAS_FMA
from leastwise.runtime.simd import fused_multiply_add, leading_half, multiply_add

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
def _fused_error(a: float, b: float, product: float) -> float:
    return fused_multiply_add(a, b, -product)


@step
def _dekker_error(a: float, b: float, product: float) -> float:
    a_high = leading_half(a)
    b_high = leading_half(b)
    a_low = a - a_high
    b_low = b - b_high
    return (((a_high * b_high - product) + a_high * b_low) + a_low * b_high) + a_low * b_low


# What rounding took from a product, exactly.
_product_error = _fused_error if HAS_FMA else _dekker_error


@step
def multiply_pairs(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    """It also takes vectors."""
    product = a * b
    error = _product_error(a, b, product)
    return product, multiply_add(a, b_low, multiply_add(a_low, b, error))


@step
def divide_pairs(a: float, a_low: float, b: float, b_low: float) -> tuple[float, float]:
    quotient = a / b
    back, back_low = multiply_pairs(quotient, 0.0, b, b_low)
    remainder = (a - back) + (a_low - back_low)
    return two_sum(quotient, remainder / b)
