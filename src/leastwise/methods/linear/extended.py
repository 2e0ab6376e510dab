"""Least squares in twice the working precision, for designs that are ill-conditioned or aliased.

With 32 digits, forming X'X costs no accuracy that the data had, and unlike a QR factor the result merges by plain
addition.
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.linear.double_double import Extended, add_pairs, divide_pairs, multiply_pairs, two_sum
from leastwise.methods.linear.moments import require_finite
from leastwise.runtime.arrays import Array, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, item, load, splat, store

_PANEL_ROWS = 64  # so that the panels stay in a near cache
# A column is aliased when what the earlier ones leave of it is no more than their rounding error.
# This allows for values that have been through 15 decimal digits.
_ROUNDING = 1e-14
_NEGLIGIBLE_PART = 100 * _ROUNDING  # of a relation between columns
_SINGLE_ROUNDING = 2e-7  # about two units in the last place


def rounding_of(X: Array) -> float:
    """The relative rounding error of values that were not held as doubles."""
    return _SINGLE_ROUNDING if X.dtype == np.float32 else 0.0


@dataclass(frozen=True)
class ExtendedGram:
    """The weighted cross-products of [1, X, Y]."""

    n_columns: int
    sums: Array  # (high and low, size, size rounded up to whole vectors)

    @classmethod
    def of(cls, X: Extended, Y: Array, weights: Array) -> "ExtendedGram":
        n_columns = X.high.shape[1]
        size = 1 + n_columns + Y.shape[1]
        width = round_up(size, DOUBLES)
        sums = np.zeros((2, size, width))
        panels = np.zeros((4, _PANEL_ROWS, width))
        _accumulate(X, for_kernel(Y), for_kernel(weights), panels, sums)
        return cls(n_columns=n_columns, sums=sums)

    def __add__(self, other: "ExtendedGram") -> "ExtendedGram":
        sums = self.sums.copy()
        _merge(sums.reshape(2, -1), other.sums.reshape(2, -1))
        return ExtendedGram(n_columns=self.n_columns, sums=sums)

    def sweep(self, intercept: bool = True, penalty: float = 0.0, rounding: float | Array = 0.0) -> "Sweep":
        """Regress everything on the columns in order, passing over aliased ones.

        `rounding` is the relative error of the columns, or of each, where that exceeds a double's.
        """
        table = self.sums.copy()
        aliased = np.zeros(self.n_columns + 1, np.bool_)
        noise = np.empty(self.n_columns + 1)
        roundings = np.zeros(self.n_columns + 1)
        roundings[1:] = rounding
        is_finite = _sweep(table, intercept, float(penalty), roundings, aliased, noise)
        if not is_finite:
            require_finite(self.sums[0].diagonal())
        size = table.shape[1]
        return Sweep(table=table[:, :, :size], aliased=aliased, noise=noise)


@dataclass(frozen=True)
class Sweep:
    """The swept table. Index 0 is the intercept, which counts as aliased if the model has none."""

    table: Array  # (high and low, size, size)
    aliased: Array
    noise: Array  # the norm of each column's rounding error

    @property
    def coefficients(self) -> Array:
        """High and low parts, shaped (2, 1 + columns, targets), with zero for an aliased column."""
        size = len(self.aliased)
        return np.where(self.aliased[:, None], 0.0, self.table[:, :size, size:])

    @property
    def inverse(self) -> Array:
        """The inverse of X'X over the columns that are not aliased."""
        kept = np.flatnonzero(~self.aliased)
        return -self.table[0][np.ix_(kept, kept)]

    @property
    def aliased_columns(self) -> Array:
        """Their indices, which never include the intercept's."""
        return np.flatnonzero(self.aliased[1:]) + 1

    def null_directions(self) -> Array:
        """For each aliased column, a change of coefficients that changes no fitted value."""
        spare = self.aliased_columns
        directions = self.table[0, : len(self.aliased)][:, spare]
        directions[self.aliased] = 0
        # A column whose part in the relation is lost in the others' rounding has no part in it.
        parts = np.abs(directions) * self.noise[:, None]
        directions[parts <= _NEGLIGIBLE_PART * parts.sum(axis=0)] = 0
        directions[spare, np.arange(len(spare))] = -1
        return directions

    def residuals(self, X: Extended, y: Array) -> Array:
        """Of the first target. They keep their digits however much the terms of the fit cancel."""
        residuals = np.empty(len(y))
        _subtract_fit(X, for_kernel(y), for_kernel(self.coefficients[:, :, 0]), residuals)
        return residuals


@kernel
def _accumulate(X: Extended, Y: Array, weights: Array, panels: Array, sums: Array) -> None:
    """`panels` is room for a few rows of [1, X, Y]: their high and low parts, and both again times the weights."""
    n, p = X.high.shape
    _, size, width = sums.shape
    high = panels[0]
    low = panels[1]
    weighted_high = panels[2]
    weighted_low = panels[3]
    zero = splat(sums, 0)
    for start in range(0, n, _PANEL_ROWS):
        depth = min(_PANEL_ROWS, n - start)

        # Pack the rows.
        for k in range(depth):
            i = start + k
            high[k, 0] = 1
            for j in range(p):
                high[k, 1 + j] = X.high[i, j]
            for j in range(X.low.shape[1]):
                low[k, 1 + j] = X.low[i, j]
            for j in range(Y.shape[1]):
                high[k, 1 + p + j] = Y[i, j]
            for j in range(size):
                weighted_high[k, j], weighted_low[k, j] = multiply_pairs(high[k, j], low[k, j], weights[i], 0.0)

        # Add their products to the lower triangle: one weighted column, a, times a vector-wide strip of columns, b.
        for strip in range(0, width, DOUBLES):
            for row in range(strip, size):
                total = zero
                error = zero
                for at in range(0, depth * width, width):
                    a = splat(sums, item(weighted_high, at + row))
                    a_low = splat(sums, item(weighted_low, at + row))
                    b = load(high, at + strip)
                    b_low = load(low, at + strip)
                    product, product_low = multiply_pairs(a, a_low, b, b_low)
                    total, lost = two_sum(total, product)
                    error = error + (lost + product_low)
                high_at = row * width + strip
                low_at = size * width + high_at
                total, error = add_pairs(load(sums, high_at), load(sums, low_at), total, error)
                store(sums, high_at, total)
                store(sums, low_at, error)

    for j in range(size):
        for k in range(j):
            sums[0, k, j] = sums[0, j, k]
            sums[1, k, j] = sums[1, j, k]


@kernel
def _merge(sums: Array, other: Array) -> None:
    for j in range(sums.shape[1]):
        sums[0, j], sums[1, j] = add_pairs(sums[0, j], sums[1, j], other[0, j], other[1, j])


@kernel
def _sweep(table: Array, intercept: bool, penalty: float, rounding: Array, aliased: Array, noise: Array) -> bool:
    """The symmetric sweep operator: afterwards, row k holds the coefficients of column k. False if not finite."""
    high = table[0]
    low = table[1]
    size = len(high)
    for k in range(size):
        if not high[k, k] < np.inf:
            return False

    for k in range(len(aliased)):
        mean = high[0, k] / high[0, 0]
        centred_squares = max(high[k, k] - high[0, k] * mean, 0.0)
        noise[k] = _ROUNDING * np.sqrt(high[k, k]) + rounding[k] * np.sqrt(centred_squares)
        if k > 0:  # the intercept has no penalty
            high[k, k], low[k, k] = add_pairs(high[k, k], low[k, k], penalty, 0.0)

    aliased[0] = not intercept
    first = 0 if intercept else 1
    for k in range(first, len(aliased)):
        # The pivot is the sum of squares that the earlier columns leave of this one.
        pivot = high[k, k]
        pivot_low = low[k, k]
        floor = noise[k]
        for j in range(k):
            if not aliased[j]:
                floor += abs(high[j, k]) * noise[j]
        if pivot <= floor * floor:
            aliased[k] = True
            continue

        row = high[k]
        row_low = low[k]
        for i in range(size):
            if i == k:
                continue
            factor, factor_low = divide_pairs(row[i], row_low[i], pivot, pivot_low)
            other = high[i]
            other_low = low[i]
            for j in range(size):
                change, change_low = multiply_pairs(-factor, -factor_low, row[j], row_low[j])
                other[j], other_low[j] = add_pairs(other[j], other_low[j], change, change_low)
            other[k] = factor
            other_low[k] = factor_low
        for j in range(size):
            row[j] = high[j, k]
            row_low[j] = low[j, k]
        row[k], row_low[k] = divide_pairs(-1.0, 0.0, pivot, pivot_low)
    return True


@kernel
def _subtract_fit(X: Extended, y: Array, coef: Array, residuals: Array) -> None:
    """`coef` is shaped (high and low, 1 + columns)."""
    n, p = X.high.shape
    for i in range(n):
        total, total_low = add_pairs(y[i], 0.0, -coef[0, 0], -coef[1, 0])
        for j in range(p):
            low = X.low[i, j] if X.low.size else 0.0
            term, term_low = multiply_pairs(X.high[i, j], low, coef[0, j + 1], coef[1, j + 1])
            total, total_low = add_pairs(total, total_low, -term, -term_low)
        residuals[i] = total
