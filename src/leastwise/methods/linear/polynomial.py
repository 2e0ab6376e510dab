"""Monomials of centred and scaled columns, and the fitted state that is linear in them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.double_double import Extended, divide_pairs, multiply_pairs, two_sum
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import BYTES_PER_PRODUCT, Moments
from leastwise.methods.linear.raw_powers import Monomial, RawPowers
from leastwise.methods.linear.transforms import IDENTITY, TRANSFORMS, transform
from leastwise.methods.state import State, indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, blocks
from leastwise.runtime.kernel import kernel
from leastwise.runtime.memory import require_memory
from leastwise.runtime.stored import Stored

POLYNOMIAL_DIGITS = 15  # in an equation, since raw powers can cancel heavily
_PREDICTED_CELLS = 2**17  # of terms at a time, which stay in the cache
_COUNTLESS = 10**100  # a larger number of terms would overflow a float when squared


class Variables(NamedTuple):
    """What a polynomial is in: variable j is `transforms[j]` of column `source[j]`."""

    source: Array
    transforms: tuple[str, ...]


def count_terms(n_columns: int, degree: int, interaction_only: bool = False) -> int:
    if interaction_only:
        return sum(math.comb(n_columns, order) for order in range(1, min(degree, n_columns) + 1))
    return math.comb(n_columns + degree, degree) - 1


def _require_room_for_terms(n_columns: int, degree: int, interaction_only: bool) -> None:
    count = count_terms(n_columns, degree, interaction_only)
    what = f"A polynomial of degree {degree} in {n_columns:,} columns has {count:,} terms, and"
    require_memory(BYTES_PER_PRODUCT * min(count, _COUNTLESS) ** 2, what, "Lower the degree or use fewer columns.")


@dataclass(frozen=True)
class Monomials(Stored):
    """Terms in the order of scikit-learn's PolynomialFeatures, without the constant."""

    source: Ints
    transforms: tuple[str, ...]
    centre: Floats
    scale: Floats
    parent: Ints  # each term above the linear ones is the term `parent` times the linear term `column`
    column: Ints

    @classmethod
    def of(
        cls,
        centre: Array,
        scale: Array,
        degree: int,
        interaction_only: bool = False,
        variables: Variables | None = None,
    ) -> "Monomials":
        """`centre` and `scale` describe the `variables`, which by default are the columns themselves."""
        p = len(centre)
        _require_room_for_terms(p, degree, interaction_only)
        if variables is None:
            variables = Variables(source=np.arange(p, dtype=np.int32), transforms=(IDENTITY,) * p)

        choose = combinations if interaction_only else combinations_with_replacement
        terms = [term for order in range(1, degree + 1) for term in choose(range(p), order)]
        position = {term: index for index, term in enumerate(terms)}
        return cls(
            source=variables.source,
            transforms=variables.transforms,
            centre=centre,
            scale=scale,
            parent=np.array([position.get(term[:-1], 0) for term in terms], np.int32),
            column=np.array([term[-1] for term in terms], np.int32),
        )

    def __len__(self) -> int:
        return len(self.parent)

    def extended(self, X: Array) -> Extended:
        """The terms of these rows, with 32 digits."""
        high, low = np.empty((2, X.shape[0], len(self)))
        terms = Extended(high=high, low=low)
        variables = transform(X, self.source, self.transforms)
        _multiply_out_extended(variables, self.centre, self.scale, self.parent, self.column, terms)
        return terms

    def rounded(self, X: Array) -> Array:
        """The terms in working precision, which is several times quicker."""
        p = len(self.source)
        terms = np.empty((X.shape[0], len(self)))
        terms[:, :p] = (transform(X, self.source, self.transforms) - self.centre) / self.scale
        _multiply_out(p, self.parent, self.column, terms)
        return terms

    def moments(self, X: Array, Y: Array, weights: Array) -> Moments:
        """Of the terms of these rows."""
        return Moments.of(self.rounded(X), Y, weights)

    @cached_property
    def terms(self) -> list[Monomial]:
        p = len(self.source)
        terms: list[Monomial] = [(j,) for j in range(p)]
        for parent, column in zip(self.parent[p:].tolist(), self.column[p:].tolist(), strict=True):
            terms.append((*terms[parent], column))
        return terms

    @property
    def degree(self) -> int:
        return len(self.terms[-1])

    def up_to(self, degree: int) -> "Monomials":
        """The terms of at most this degree."""
        count = bisect_right(self.terms, degree, key=len)
        return replace(self, parent=self.parent[:count].copy(), column=self.column[:count].copy())

    @property
    def raw_powers(self) -> RawPowers:
        return RawPowers(terms=self.terms, centre=self.centre, scale=self.scale)

    def variable_names(self, columns: Sequence[str]) -> list[str]:
        variables = []
        for j, name in zip(self.source, self.transforms, strict=True):
            variables.append(columns[j] if name == IDENTITY else f"{name}({columns[j]})")
        return variables

    def names(self, columns: Sequence[str]) -> list[str]:
        variables = self.variable_names(columns)
        return [write_term(term, variables) for term in self.terms]

    def check(self, n_columns: int) -> None:
        p = len(self.transforms)
        require(self.source.shape == self.centre.shape == self.scale.shape == (p,), "polynomial columns")
        require(indexes_into(self.source, n_columns), "transforms")
        require(set(self.transforms) <= set(TRANSFORMS), "transforms")
        require(self.parent.ndim == 1 and self.parent.shape == self.column.shape and len(self) >= p, "terms")
        parent_is_earlier = (self.parent >= 0) & (self.parent < np.arange(len(self)))
        require(parent_is_earlier[p:].all(), "terms")
        require(indexes_into(self.column, p), "terms")


def write_term(term: Monomial, variables: Sequence[str]) -> str:
    factors = []
    for j, power in Counter(term).items():
        factors.append(variables[j] if power == 1 else f"{variables[j]}^{power}")
    return " * ".join(factors)


@dataclass(frozen=True)
class Polynomial(State):
    basis: Monomials
    linear: Linear

    def predict(self, X: Array) -> Array:
        def predict_block(rows: slice) -> Array:
            return self.linear.predict(self.basis.rounded(X[rows]))

        block_rows = max(_PREDICTED_CELLS // len(self.basis), 1)
        if X.shape[0] <= block_rows:
            return predict_block(slice(None))
        return np.concatenate(threads.each(predict_block, blocks(X.shape[0], block_rows)))

    def raw_coefficients(self) -> Array:
        """The intercept, and then the coefficient of each term in raw powers."""
        scaled = np.append(self.linear.intercept, self.linear.coef)
        return self.basis.raw_powers.convert(scaled[None])

    def check(self, n_columns: int) -> None:
        self.basis.check(n_columns)
        self.linear.check(len(self.basis))


@kernel
def _multiply_out(n_linear: int, parent: Array, column: Array, terms: Array) -> None:
    """Fill in the terms above the linear ones. Unsigned indices spare a test for negative ones."""
    for i in range(len(terms)):
        for t in range(n_linear, len(parent)):
            terms[i, t] = terms[i, np.uint32(parent[t])] * terms[i, np.uint32(column[t])]


@kernel
def _multiply_out_extended(
    variables: Array, centre: Array, scale: Array, parent: Array, column: Array, terms: Extended
) -> None:
    n, n_linear = variables.shape
    high, low = terms
    for i in range(n):
        for j in range(n_linear):
            shifted, shifted_low = two_sum(variables[i, j], -centre[j])
            high[i, j], low[i, j] = divide_pairs(shifted, shifted_low, scale[j], 0.0)
        for t in range(n_linear, len(parent)):
            a = parent[t]
            b = column[t]
            product, product_low = multiply_pairs(high[i, a], low[i, a], high[i, b], low[i, b])
            high[i, t], low[i, t] = two_sum(product, product_low)
