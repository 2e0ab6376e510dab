"""Least squares on monomials of centred and scaled columns, reported in the user's own powers."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.linear.extended import monomials
from leastwise.methods.linear.model import Linear, write_sum
from leastwise.methods.linear.moments import Moments
from leastwise.methods.state import State, indexes_into, require
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, Floats, Ints, blocks, for_kernel
from leastwise.runtime.kernel import kernel
from leastwise.runtime.memory import require_memory

TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "identity": np.positive,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "square": np.square,
}


def count_terms(n_columns: int, degree: int, interaction_only: bool = False) -> int:
    if interaction_only:
        return sum(math.comb(n_columns, order) for order in range(1, min(degree, n_columns) + 1))
    return math.comb(n_columns + degree, degree) - 1


def transform(X: Array, source: Array, transforms: Sequence[str]) -> Array:
    """Column j of the result is `transforms[j]` of column `source[j]`."""
    out = np.array(for_kernel(X)[:, source], order="C")
    for j, name in enumerate(transforms):
        if name != "identity":
            with np.errstate(all="ignore"):
                values = TRANSFORMS[name](out[:, j])
            if len(bad := np.flatnonzero(~np.isfinite(values))):
                raise InputError(f"Cannot take the {name} of {out[bad[0], j]:g}, in column {source[j]}.")
            out[:, j] = values
    return out


@dataclass(frozen=True)
class Monomials:
    """Terms in the order of scikit-learn's PolynomialFeatures, without the constant."""

    source: Ints
    transforms: tuple[str, ...]
    centre: Floats
    scale: Floats
    parent: Ints  # each term above the linear ones is `parent` times the linear term `column`
    column: Ints

    @classmethod
    def of(
        cls,
        centre: Array,
        scale: Array,
        degree: int,
        interaction_only: bool = False,
        variables: Sequence[tuple[int, str]] | None = None,
    ) -> "Monomials":
        """`variables` are (column, transform) pairs, which `centre` and `scale` describe."""
        p = len(centre)
        count = count_terms(p, degree, interaction_only)
        what = f"A polynomial of degree {degree} in {p:,} columns has {count:,} terms, and"
        require_memory(48.0 * min(count, 10**100) ** 2, what, "Lower the degree or use fewer columns.")
        choose = combinations if interaction_only else combinations_with_replacement
        terms = [term for order in range(1, degree + 1) for term in choose(range(p), order)]
        position = {term: index for index, term in enumerate(terms)}
        source, names = zip(*(variables or [(j, "identity") for j in range(p)]), strict=True)
        parent = np.array([position.get(term[:-1], 0) for term in terms], np.int32)
        column = np.array([term[-1] for term in terms], np.int32)
        return cls(np.array(source, np.int32), names, centre, scale, parent, column)

    def __len__(self) -> int:
        return len(self.parent)

    def __call__(self, X: Array) -> tuple[Array, Array]:
        high, low = np.empty((2, X.shape[0], len(self)))
        monomials(
            transform(X, self.source, self.transforms), self.centre, self.scale, self.parent, self.column, high, low
        )
        return high, low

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

    @property
    def degree(self) -> int:
        return len(self.terms[-1])

    def up_to(self, degree: int) -> "Monomials":
        """The terms of at most this degree."""
        count = bisect_right(self.terms, degree, key=len)
        return replace(self, parent=self.parent[:count].copy(), column=self.column[:count].copy())

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        terms: list[tuple[int, ...]] = [(j,) for j in range(len(self.source))]
        for parent, column in zip(self.parent[len(terms) :], self.column[len(terms) :], strict=True):
            terms.append((*terms[parent], int(column)))
        return terms

    def names(self, columns: Sequence[str]) -> list[str]:
        variables = [
            columns[j] if name == "identity" else f"{name}({columns[j]})"
            for j, name in zip(self.source, self.transforms, strict=True)
        ]
        return [
            " * ".join(variables[j] + (f"^{power}" if power > 1 else "") for j, power in Counter(term).items())
            for term in self.terms
        ]

    def _expansion(self) -> list[tuple[int, int, Decimal]]:
        """By the binomial theorem, (raw term, scaled term, factor), where index 0 is the constant."""
        position = {term: index for index, term in enumerate([(), *self.terms])}
        centre, scale = ([Decimal(value) for value in part] for part in (self.centre, self.scale))
        entries = []
        for term, index in position.items():
            powers = Counter(term)
            for kept in product(*(range(power + 1) for power in powers.values())):
                factor, raw = Decimal(1), []
                for (j, power), k in zip(powers.items(), kept, strict=True):
                    factor *= (
                        math.comb(power, k) * ((-centre[j]) ** (power - k) if k < power else 1) / scale[j] ** power
                    )
                    raw += [j] * k
                entries.append((position[tuple(raw)], index, factor))
        return entries

    def in_raw_powers(self, parts: Array) -> Array:
        """Convert coefficients, intercept first, given as rows that add up to them. This cancels heavily."""
        with localcontext(prec=60):
            scaled = [sum(map(Decimal, column)) for column in parts.T]
            raw = [Decimal(0)] * len(scaled)
            for to, source, factor in self._expansion():
                raw[to] += factor * scaled[source]
        return np.array(raw, float)

    def conversion(self) -> Array:
        """The matrix that `in_raw_powers` applies."""
        matrix = np.zeros((len(self) + 1, len(self) + 1))
        for to, source, factor in self._expansion():
            matrix[to, source] = factor
        return matrix

    def check(self, n_columns: int) -> None:
        p = len(self.transforms)
        require(self.source.shape == self.centre.shape == self.scale.shape == (p,), "polynomial columns")
        require(indexes_into(self.source, n_columns) and set(self.transforms) <= set(TRANSFORMS), "transforms")
        require(self.parent.ndim == 1 and self.parent.shape == self.column.shape and len(self) >= p, "terms")
        earlier = (self.parent >= 0) & (self.parent < np.arange(len(self)))
        require(earlier[p:].all() and indexes_into(self.column, p), "terms")


@dataclass(frozen=True)
class Polynomial(State):
    basis: Monomials
    linear: Linear

    def predict(self, X: Array) -> Array:
        parts = blocks(X.shape[0], max(2**17 // len(self.basis), 1)) or [slice(0)]
        return np.concatenate(threads.each(lambda rows: self.linear.predict(self.basis.rounded(X[rows])), parts))

    def write(self, columns: Sequence[str]) -> str:
        """In raw powers, whose terms can cancel heavily, hence all the digits."""
        raw = self.basis.in_raw_powers(np.append(self.linear.intercept, self.linear.coef)[None])
        return write_sum(raw[0], raw[1:], self.basis.names(columns), digits=15)

    def check(self, n_columns: int) -> None:
        self.basis.check(n_columns)
        self.linear.check(len(self.basis))


@kernel
def _multiply_out(linear: int, parent: Array, column: Array, terms: Array) -> None:
    for i in range(len(terms)):
        for t in range(linear, len(parent)):
            terms[i, t] = terms[i, np.uint32(parent[t])] * terms[i, np.uint32(column[t])]
