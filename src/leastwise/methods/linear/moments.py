"""Means and centred cross-products of a block of rows. Blocks merge, which gives folds and streaming."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, item, load, splat, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product

_PANEL_ROWS = 128


@dataclass(frozen=True)
class Moments:
    """Of the columns and then the targets. `mean` is held as `origin + offset`, so merging loses no digits."""

    n_columns: int
    weight: float
    origin: Array
    offset: Array
    scatter: Array

    @classmethod
    def of(cls, X: Any, Y: Array, weights: Array) -> "Moments":
        X, Y, weights = for_kernel(X), for_kernel(Y), for_kernel(weights)
        size = X.shape[1] + Y.shape[1]
        width = round_up(size + 1, DOUBLES)
        origin, gram = np.zeros(width), np.zeros((width, width))
        _accumulate(X, Y, weights, origin, aligned_zeros((width // DOUBLES, _PANEL_ROWS, DOUBLES)), gram)
        weight, sums = gram[size, size], gram[size, :size]
        offset = sums / weight if weight else sums
        with np.errstate(invalid="ignore", over="ignore"):
            return cls(X.shape[1], weight, origin[:size], offset, gram[:size, :size] - np.outer(offset, sums))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        with np.errstate(invalid="ignore", over="ignore"):
            gap = (other.origin - self.origin) + (other.offset - self.offset)
            scatter = self.scatter + other.scatter + np.outer(gap, gap * (self.weight * other.weight / weight))
            return Moments(self.n_columns, weight, self.origin, self.offset + gap * (other.weight / weight), scatter)

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    @property
    def spread(self) -> Array:
        """The standard deviation of each column, and then of each target."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0) / self.weight)

    def products(self, intercept: bool = True) -> tuple[Array, Array, Array]:
        """X'X, X'Y and Y'Y; about the means if there is an intercept. A column's mere rounding is left out."""
        require_finite(self.scatter.diagonal())
        p = self.n_columns
        whole = self.scatter

        spread = self.spread
        only_rounding = (spread > 0) & ~varies(self.mean, spread)
        only_rounding[p:] = False
        if only_rounding.any():
            whole = np.where(only_rounding | only_rounding[:, None], 0.0, whole)

        if not intercept:
            whole = whole + self.weight * np.outer(self.mean, self.mean)
        return whole[:p, :p], whole[:p, p:], whole[p:, p:]

    def centres(self, intercept: bool = True) -> tuple[Array, Array]:
        """The point that a fit passes through: the means, or zero without an intercept."""
        centre = self.mean if intercept else np.zeros_like(self.origin)
        return centre[: self.n_columns], centre[self.n_columns :]

    def squared_errors(self, coefs: Array, intercepts: Array) -> Array:
        """The weighted sum of squared errors on these rows of each model in `coefs` (models, columns)."""
        residual = np.column_stack([-coefs, np.ones(len(coefs))])
        spread = np.maximum(((residual @ self.scatter) * residual).sum(axis=1), 0)
        return spread + self.weight * (residual @ self.mean - intercepts) ** 2

    def of_columns(self, columns: Sequence[int]) -> "Moments":
        """The moments of these columns, and the targets."""
        kept = np.array([*columns, *range(self.n_columns, len(self.origin))])
        return Moments(
            len(columns), self.weight, self.origin[kept], self.offset[kept], self.scatter[np.ix_(kept, kept)]
        )

    def rescaled(self, spread: Array) -> "Moments":
        """The moments of the columns divided by `spread`."""
        factor = np.append(1 / spread, np.ones(len(self.origin) - self.n_columns))
        scatter = self.scatter * np.outer(factor, factor)
        return Moments(self.n_columns, self.weight, self.origin * factor, self.offset * factor, scatter)


def require_finite(sums_of_squares: Array) -> None:
    if not np.isfinite(sums_of_squares).all():
        raise InputError("Input contains NaN, infinity or a value too large to square.")


@kernel
def _accumulate(X: Array, Y: Array, weights: Array, origin: Array, panels: Array, gram: Array) -> None:
    """Fill `gram` with the weighted cross-products of [X - origin, Y - origin, 1].

    Rows are copied, a few at a time, into panels one vector wide that stay in the nearest cache.
    """
    n, p = X.shape
    size, width = p + Y.shape[1], len(gram)
    heaviest = 0
    for i in range(n):
        if weights[i] > weights[heaviest]:
            heaviest = i
    # Any row that counts is near enough the mean, and it leaves a constant column exactly zero.
    for j in range(size if n else 0):
        origin[j] = X[heaviest, j] if j < p else Y[heaviest, j - p]
    whole = p // DOUBLES
    for start in range(0, n, _PANEL_ROWS):
        depth = min(_PANEL_ROWS, n - start)
        for k in range(depth):
            i = start + k
            root = np.sqrt(weights[i])
            # The last strip of a row runs over into the next row; its excess is overwritten below.
            strips = whole + 1 if (i * p + (whole + 1) * DOUBLES <= n * p) else whole
            for strip in range(strips):
                shifted = load(X, i * p + strip * DOUBLES) - load(origin, strip * DOUBLES)
                store(panels, (strip * _PANEL_ROWS + k) * DOUBLES, shifted * splat(X, root))
            for j in range(min(strips * DOUBLES, p), size):
                value = item(X, i * p + j) if j < p else Y[i, j - p]
                panels[j // DOUBLES, k, j % DOUBLES] = (value - origin[j]) * root
            panels[size // DOUBLES, k, size % DOUBLES] = root
        for strip in range(width // DOUBLES):
            for row in range(strip * DOUBLES, size + 1, TILE_ROWS):
                at = row // DOUBLES * _PANEL_ROWS * DOUBLES + row % DOUBLES
                tile = tile_product(panels, at, 1, DOUBLES, panels, strip * _PANEL_ROWS * DOUBLES, DOUBLES, depth)
                for r in range(TILE_ROWS):
                    to = (row + r) * width + strip * DOUBLES
                    store(gram, to, load(gram, to) + tile[r])
    for j in range(size + 1):
        for k in range(j):
            gram[k, j] = gram[j, k]
