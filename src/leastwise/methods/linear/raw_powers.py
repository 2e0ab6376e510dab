"""From a polynomial in centred and scaled variables to the same polynomial in the user's own."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, localcontext
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from leastwise.runtime.arrays import Array

# The variables that are multiplied together, in rising order: (0, 0, 2) is x0² x2, and () is the constant.
Monomial: TypeAlias = tuple[int, ...]

_DIGITS = 60  # the expansion cancels heavily, and its coefficients come with 32


class _Contribution(NamedTuple):
    """Multiplied out, the scaled term holds `factor` times the raw one. Index 0 is the constant."""

    raw: int
    scaled: int
    factor: Decimal


@dataclass(frozen=True)
class RawPowers:
    """The binomial expansion of monomials in `(x - centre) / scale`."""

    terms: list[Monomial]
    centre: Array
    scale: Array

    def convert(self, parts: Array) -> Array:
        """Convert coefficients, intercept first, that are given as rows which add up to them."""
        with localcontext(prec=_DIGITS):
            scaled = [sum(map(Decimal, column)) for column in parts.T]
            raw = [Decimal(0)] * len(scaled)
            for contribution in self._contributions():
                raw[contribution.raw] += contribution.factor * scaled[contribution.scaled]
        return np.array(raw, float)

    def matrix(self) -> Array:
        """The matrix that `convert` applies."""
        size = len(self.terms) + 1
        matrix = np.zeros((size, size))
        for contribution in self._contributions():
            matrix[contribution.raw, contribution.scaled] = contribution.factor
        return matrix

    def _contributions(self) -> Iterator[_Contribution]:
        position = {term: index for index, term in enumerate([(), *self.terms])}
        centre = [Decimal(value) for value in self.centre]
        scale = [Decimal(value) for value in self.scale]
        for term, index in position.items():
            powers = Counter(term)
            for raw_powers in product(*(range(power + 1) for power in powers.values())):
                factor = Decimal(1)
                raw_term: Monomial = ()
                for (j, power), raw_power in zip(powers.items(), raw_powers, strict=True):
                    factor *= _binomial_coefficient(centre[j], scale[j], power, raw_power)
                    raw_term += (j,) * raw_power
                yield _Contribution(raw=position[raw_term], scaled=index, factor=factor)


def _binomial_coefficient(centre: Decimal, scale: Decimal, power: int, raw_power: int) -> Decimal:
    """The coefficient of x ** raw_power in ((x - centre) / scale) ** power."""
    if raw_power == power:  # Decimal refuses 0 ** 0
        return 1 / scale**power
    return math.comb(power, raw_power) * (-centre) ** (power - raw_power) / scale**power
