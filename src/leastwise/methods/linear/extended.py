"""Least squares in twice the working precision, for designs that are ill-conditioned or aliased.

A number is a pair of doubles, high and low. With 32 digits, forming X'X costs no accuracy that
the data had, and unlike a QR factor the result merges by plain addition.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.methods.linear.moments import require_finite
from leastwise.runtime.arrays import Array, for_kernel, round_up
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.simd import DOUBLES, fma, item, load, splat, store

_PANEL_ROWS = 64
# A column is aliased when what the earlier ones leave of it is no more than their rounding error.
# This allows for values that have been through 15 decimal digits.
_ROUNDING = 1e-14
_EXACT = np.empty((0, 0))


@dataclass(frozen=True)
class ExtendedGram:
    """The weighted cross-products of [1, X, Y], shaped (high and low, size, size)."""

    n_columns: int
    sums: Array

    @classmethod
    def of(cls, X: Any, Y: Array, weights: Array, low: Array = _EXACT) -> "ExtendedGram":
        """`low` holds the low parts of X, if its columns were computed in extended precision."""
        size = 1 + X.shape[1] + Y.shape[1]
        width = round_up(size, DOUBLES)
        sums = np.zeros((2, size, width))
        _accumulate(for_kernel(X), low, for_kernel(Y), for_kernel(weights), np.zeros((4, _PANEL_ROWS, width)), sums)
        return cls(X.shape[1], sums)

    def __add__(self, other: "ExtendedGram") -> "ExtendedGram":
        sums = self.sums.copy()
        _merge(sums.reshape(2, -1), other.sums.reshape(2, -1))
        return ExtendedGram(self.n_columns, sums)

    def sweep(self, intercept: bool = True, penalty: float = 0.0, rounding: float = 0.0) -> "Sweep":
        """Regress everything on the columns in order, passing over aliased ones.

        `rounding` is the relative error of the data where that exceeds a double's.
        """
        table = self.sums.copy()
        aliased, noise = np.zeros(self.n_columns + 1, np.bool_), np.empty(self.n_columns + 1)
        if not _sweep(table, intercept, float(penalty), rounding, aliased, noise):
            require_finite(self.sums[0].diagonal())
        return Sweep(table[:, :, : table.shape[1]], aliased, noise)


@dataclass(frozen=True)
class Sweep:
    """The swept table. Index 0 is the intercept, which counts as aliased if the model has none."""

    table: Array
    aliased: Array
    noise: Array  # the norm of each column's rounding error

    @property
    def coefficients(self) -> Array:
        """High and low parts, shaped (2, 1 + columns, targets), with zero for an aliased column."""
        size = len(self.aliased)
        return self.table[:, :size, size:] * ~self.aliased[:, None]

    @property
    def inverse(self) -> Array:
        """The inverse of X'X over the columns that are not aliased."""
        kept = np.flatnonzero(~self.aliased)
        return -self.table[0][np.ix_(kept, kept)]

    def null_directions(self) -> Array:
        """For each aliased column, a change of coefficients that changes no fitted value."""
        spare = np.flatnonzero(self.aliased[1:]) + 1
        directions = self.table[0, : len(self.aliased)][:, spare] * ~self.aliased[:, None]
        # A column whose part in the relation is lost in the others' rounding has no part in it.
        parts = np.abs(directions) * self.noise[:, None]
        directions[parts <= 100 * _ROUNDING * parts.sum(axis=0)] = 0
        directions[spare, np.arange(len(spare))] = -1
        return directions


@step
def _two_sum(a: Any, b: Any) -> Any:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@step
def _add(a: Any, a_low: Any, b: Any, b_low: Any) -> Any:
    total, error = _two_sum(a, b)
    return _two_sum(total, error + (a_low + b_low))


@step
def _multiply(a: float, a_low: float, b: float, b_low: float) -> Any:
    product = a * b
    return product, fma(a, b_low, fma(a_low, b, fma(a, b, -product)))


@step
def _divide(a: float, a_low: float, b: float, b_low: float) -> Any:
    quotient = a / b
    back, back_low = _multiply(quotient, 0.0, b, b_low)
    return _two_sum(quotient, ((a - back) + (a_low - back_low)) / b)


@kernel
def _accumulate(X: Array, low: Array, Y: Array, weights: Array, panels: Array, sums: Array) -> None:
    """`panels` holds a few rows: their high and low parts, and both again times the weight."""
    n, p = X.shape
    _, size, width = sums.shape
    plane, zero = _PANEL_ROWS * width, splat(sums, 0)
    for start in range(0, n, _PANEL_ROWS):
        depth = min(_PANEL_ROWS, n - start)
        for k in range(depth):
            i = start + k
            panels[0, k, 0] = 1
            for j in range(p):
                panels[0, k, 1 + j] = X[i, j]
            for j in range(low.shape[1]):
                panels[1, k, 1 + j] = low[i, j]
            for j in range(Y.shape[1]):
                panels[0, k, 1 + p + j] = Y[i, j]
            for j in range(size):
                panels[2, k, j], panels[3, k, j] = _multiply(panels[0, k, j], panels[1, k, j], weights[i], 0.0)
        for strip in range(0, width, DOUBLES):
            for row in range(strip, size):
                total = error = zero
                for at in range(0, depth * width, width):
                    a, b = splat(sums, item(panels, 2 * plane + at + row)), load(panels, at + strip)
                    product = a * b
                    rest = fma(a, load(panels, plane + at + strip), fma(a, b, zero - product))
                    total, lost = _two_sum(total, product)
                    error = error + (lost + fma(splat(sums, item(panels, 3 * plane + at + row)), b, rest))
                to = row * width + strip
                total, error = _add(load(sums, to), load(sums, size * width + to), total, error)
                store(sums, to, total)
                store(sums, size * width + to, error)
    for j in range(size):
        for k in range(j):
            sums[0, k, j], sums[1, k, j] = sums[0, j, k], sums[1, j, k]


@kernel
def _merge(sums: Array, other: Array) -> None:
    for j in range(sums.shape[1]):
        sums[0, j], sums[1, j] = _add(sums[0, j], sums[1, j], other[0, j], other[1, j])


@kernel
def _sweep(table: Array, intercept: bool, penalty: float, rounding: float, aliased: Array, noise: Array) -> bool:
    """The symmetric sweep operator: afterwards, row k holds the coefficients of column k. False if not finite."""
    high, low = table[0], table[1]
    size = len(high)
    for k in range(size):
        if not high[k, k] < np.inf:
            return False
    for k in range(len(aliased)):
        centred = max(high[k, k] - high[0, k] * (high[0, k] / high[0, 0]), 0.0)
        noise[k] = _ROUNDING * np.sqrt(high[k, k]) + rounding * np.sqrt(centred)
        if k:
            high[k, k], low[k, k] = _add(high[k, k], low[k, k], penalty, 0.0)
    aliased[0] = not intercept
    for k in range(0 if intercept else 1, len(aliased)):
        floor = noise[k]
        for j in range(k):
            if not aliased[j]:
                floor += abs(high[j, k]) * noise[j]
        pivot, pivot_low = high[k, k], low[k, k]
        if pivot <= floor * floor:
            aliased[k] = True
            continue
        row, row_low = high[k], low[k]
        for i in range(size):
            if i != k:
                factor, factor_low = _divide(row[i], row_low[i], pivot, pivot_low)
                other, other_low = high[i], low[i]
                for j in range(size):
                    change, change_low = _multiply(-factor, -factor_low, row[j], row_low[j])
                    other[j], other_low[j] = _add(other[j], other_low[j], change, change_low)
                other[k], other_low[k] = factor, factor_low
        for j in range(size):
            row[j], row_low[j] = high[j, k], low[j, k]
        row[k], row_low[k] = _divide(-1.0, 0.0, pivot, pivot_low)
    return True


@kernel
def monomials(X: Array, centre: Array, scale: Array, parent: Array, column: Array, high: Array, low: Array) -> None:
    """Term t is term `parent[t]` times the linear term `column[t]`; the linear terms come first."""
    for i in range(len(X)):
        for j in range(X.shape[1]):
            shifted, shifted_low = _two_sum(X[i, j], -centre[j])
            high[i, j], low[i, j] = _divide(shifted, shifted_low, scale[j], 0.0)
        for t in range(X.shape[1], len(parent)):
            a, b = parent[t], column[t]
            product, product_low = _multiply(high[i, a], low[i, a], high[i, b], low[i, b])
            high[i, t], low[i, t] = _two_sum(product, product_low)


@kernel
def residuals(X: Array, low: Array, y: Array, coef: Array, out: Array) -> None:
    """`y` less the fit, where `coef` is shaped (high and low, 1 + columns)."""
    for i in range(len(X)):
        total, total_low = _add(y[i], 0.0, -coef[0, 0], -coef[1, 0])
        for j in range(X.shape[1]):
            term, term_low = _multiply(X[i, j], low[i, j] if low.size else 0.0, coef[0, j + 1], coef[1, j + 1])
            total, total_low = _add(total, total_low, -term, -term_low)
        out[i] = total
