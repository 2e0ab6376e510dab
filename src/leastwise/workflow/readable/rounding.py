"""Keep the digits that matter, and no others."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.model import write_sum
from leastwise.model.blend import Member
from leastwise.model.description import Equation
from leastwise.runtime.arrays import Array

ALL_DIGITS = 15  # a number that has been rounded is written with those that it has left

# No reader would notice a change of this share of the model's mean miss.
_UNNOTICED = 0.01
# Of an exact fit, all that lies below these shares of the spread and of the size of z is the noise of arithmetic.
_NOISE_BY_SPREAD, _NOISE_BY_SIZE = 1e-9, 1e-14
_NUDGE = 1e-4  # to z, to find how the prediction follows it


class Addend(NamedTuple):
    """A term of an equation, with the ends of what its coefficient multiplies."""

    name: str
    coefficient: float
    least: float
    greatest: float

    @property
    def swing(self) -> float:
        """How far it can move z."""
        return abs(self.coefficient) * (self.greatest - self.least)


def tolerance_of(only: Member, z: Array, raw: Array, mean_miss: float) -> float:
    """How far rounding may move z, to one digit. `z` is that of the rows `raw`."""
    unheld = replace(only.scale, low=-np.inf, high=np.inf)
    rises = unheld.back(z + _NUDGE, raw) - unheld.back(z, raw)
    slope = only.weight * float(np.abs(rises).mean()) / _NUDGE or 1.0
    noise = max(_NOISE_BY_SPREAD * np.ptp(z), _NOISE_BY_SIZE * np.abs(z).max())
    most = max(_UNNOTICED * mean_miss / slope, noise)
    return float(f"{most:.0e}") if 0 < most < math.inf else _NOISE_BY_SIZE


def rounded(value: float, allowance: float) -> float:
    """At the first decimal place that moves it by no more than the allowance."""
    if not (math.isfinite(value) and allowance > 0):
        return float(value)
    if abs(value) <= allowance:
        return 0.0
    return round(float(value), math.ceil(-math.log10(2 * allowance)))


def written(value: float, allowance: float) -> str:
    return f"{rounded(value, allowance):z.{ALL_DIGITS}g}"


def rounded_equation(intercept: float, addends: Sequence[Addend], tolerance: float) -> Equation:
    """With the largest terms first, and without those that round to nothing.

    The intercept takes up what each term loses in the middle of its range, so digits follow the spread of a column
    and not its distance from zero.
    """
    allowance = tolerance / (len(addends) + 1)
    coefficients = {}
    for addend in sorted(addends, key=lambda addend: -addend.swing):
        reach = (addend.greatest - addend.least) / 2
        short = rounded(addend.coefficient, allowance / reach) if reach else 0.0
        intercept += (addend.coefficient - short) * (addend.least + reach)
        if short:
            coefficients[addend.name] = short
    return Equation(intercept=rounded(intercept, allowance), coefficients=coefficients)


def write_equation(equation: Equation) -> str:
    """Its right-hand side."""
    terms = equation.coefficients
    return write_sum(equation.intercept, np.array(list(terms.values())), list(terms), ALL_DIGITS)
