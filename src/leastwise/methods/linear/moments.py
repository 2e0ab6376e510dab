"""Means and centred cross-products of a block of rows. Blocks merge, which gives folds and streaming."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwise.errors import InputError
from leastwise.methods.linear.model import Centres
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array, aligned_zeros, for_kernel, round_up
from leastwise.runtime.kernel import kernel, step
from leastwise.runtime.memory import require_memory
from leastwise.runtime.simd import DOUBLES, item, load, splat, store
from leastwise.runtime.tiles import TILE_ROWS, add_tile, tile_product

BYTES_PER_PRODUCT = 48.0  # solving holds about six matrices of doubles, each as large as X'X
_PANEL_ROWS = 128  # so that two panels fit in the nearest cache
_PANEL_CELLS = _PANEL_ROWS * DOUBLES


class Products(NamedTuple):
    """X'X, X'Y and Y'Y."""

    xx: Array
    xy: Array
    yy: Array


@dataclass(frozen=True)
class Moments:
    """Of the columns and then the targets. `mean` is held as `origin + offset`, so merging loses no digits."""

    n_columns: int
    weight: float
    origin: Array
    offset: Array
    scatter: Array  # the weighted cross-products about the mean

    @classmethod
    def of(cls, X: Array, Y: Array, weights: Array) -> "Moments":
        size = X.shape[1] + Y.shape[1]
        width = round_up(size + 1, DOUBLES)
        origin = np.zeros(width)
        gram = np.zeros((width, width))
        panels = aligned_zeros((width // DOUBLES, _PANEL_ROWS, DOUBLES))
        _accumulate(for_kernel(X), for_kernel(Y), for_kernel(weights), origin, panels, gram)
        return cls.of_gram(gram, origin[:size], n_columns=X.shape[1])

    @classmethod
    def of_gram(cls, gram: Array, origin: Array, n_columns: int) -> "Moments":
        """From the weighted cross-products of [X - origin, Y - origin, 1]. Those with the ones are plain sums."""
        size = len(origin)
        weight = gram[size, size]
        sums = gram[size, :size]
        offset = sums / weight if weight else sums
        with np.errstate(invalid="ignore", over="ignore"):
            scatter = gram[:size, :size] - np.outer(offset, sums)
        return cls(n_columns=n_columns, weight=weight, origin=origin, offset=offset, scatter=scatter)

    def __add__(self, other: "Moments") -> "Moments":
        if not self.weight:
            return other
        if not other.weight:
            return self
        weight = self.weight + other.weight
        with np.errstate(invalid="ignore", over="ignore"):
            gap = (other.origin - self.origin) + (other.offset - self.offset)
            between_blocks = np.outer(gap, gap * (self.weight * other.weight / weight))
            scatter = self.scatter + other.scatter + between_blocks
            offset = self.offset + gap * (other.weight / weight)
        return Moments(n_columns=self.n_columns, weight=weight, origin=self.origin, offset=offset, scatter=scatter)

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    @property
    def spread(self) -> Array:
        """The standard deviation of each column, and then of each target."""
        return np.sqrt(np.maximum(self.scatter.diagonal(), 0) / self.weight)

    def products(self, intercept: bool = True) -> Products:
        """About the means if there is an intercept. A column's mere rounding is left out."""
        require_finite(self.scatter.diagonal())
        whole = self._scatter_without_rounding()
        if not intercept:
            whole = whole + self.weight * np.outer(self.mean, self.mean)
        p = self.n_columns
        return Products(xx=whole[:p, :p], xy=whole[:p, p:], yy=whole[p:, p:])

    def _scatter_without_rounding(self) -> Array:
        spread = self.spread
        only_rounding = (spread > 0) & ~varies(self.mean, spread)
        only_rounding[self.n_columns :] = False
        if not only_rounding.any():
            return self.scatter
        return np.where(only_rounding | only_rounding[:, None], 0.0, self.scatter)

    def centres(self, intercept: bool = True) -> Centres:
        centre = self.mean if intercept else np.zeros_like(self.origin)
        return Centres(x=centre[: self.n_columns], y=centre[self.n_columns :])

    def squared_errors(self, coefs: Array, intercepts: Array) -> Array:
        """The weighted sum of squared errors on these rows of each model in `coefs` (models, columns)."""
        residual = np.column_stack([-coefs, np.ones(len(coefs))])  # as a combination of the columns and the target
        about_mean = ((residual @ self.scatter) * residual).sum(axis=1)
        bias = residual @ self.mean - intercepts
        return np.maximum(about_mean, 0) + self.weight * bias**2

    def of_columns(self, columns: Sequence[int]) -> "Moments":
        """The moments of these columns, and the targets."""
        targets = range(self.n_columns, len(self.origin))
        kept = np.array([*columns, *targets])
        return Moments(
            n_columns=len(columns),
            weight=self.weight,
            origin=self.origin[kept],
            offset=self.offset[kept],
            scatter=self.scatter[np.ix_(kept, kept)],
        )

    def rescaled(self, spread: Array) -> "Moments":
        """The moments of the columns divided by `spread`."""
        n_targets = len(self.origin) - self.n_columns
        factor = np.append(1 / spread, np.ones(n_targets))
        return Moments(
            n_columns=self.n_columns,
            weight=self.weight,
            origin=self.origin * factor,
            offset=self.offset * factor,
            scatter=self.scatter * np.outer(factor, factor),
        )


def require_finite(sums_of_squares: Array) -> None:
    if not np.isfinite(sums_of_squares).all():
        raise InputError("Input contains NaN, infinity or a value too large to square.")


def require_room_for_products(n_columns: int) -> None:
    require_memory(BYTES_PER_PRODUCT * n_columns**2, f"Least squares on {n_columns:,} columns", "Use fewer columns.")


@kernel
def _accumulate(X: Array, Y: Array, weights: Array, origin: Array, panels: Array, gram: Array) -> None:
    """Choose `origin`, and fill `gram` with the weighted cross-products of [X - origin, Y - origin, 1].

    Rows are copied, a few at a time, into `panels`, shaped (strips, rows, lanes): column j is lane j % DOUBLES of
    strip j // DOUBLES.
    """
    n, p = X.shape
    if n == 0:
        return
    size = p + Y.shape[1]

    # Any row that counts is near enough the mean, and it leaves a constant column exactly zero.
    heaviest = 0
    for i in range(n):
        if weights[i] > weights[heaviest]:
            heaviest = i
    for j in range(size):
        origin[j] = X[heaviest, j] if j < p else Y[heaviest, j - p]

    full_strips = p // DOUBLES
    for start in range(0, n, _PANEL_ROWS):
        depth = min(_PANEL_ROWS, n - start)

        # Pack the rows, shifted and times the roots of their weights.
        for k in range(depth):
            i = start + k
            root = np.sqrt(weights[i])
            # A row's last strip may run over into the next row, but not off the end. Its excess is overwritten.
            can_run_over = i * p + (full_strips + 1) * DOUBLES <= n * p
            strips = full_strips + 1 if can_run_over else full_strips
            for strip in range(strips):
                shifted = load(X, i * p + strip * DOUBLES) - load(origin, strip * DOUBLES)
                store(panels, strip * _PANEL_CELLS + k * DOUBLES, shifted * splat(X, root))
            for j in range(min(strips * DOUBLES, p), size):
                value = item(X, i * p + j) if j < p else Y[i, j - p]
                panels[j // DOUBLES, k, j % DOUBLES] = (value - origin[j]) * root
            panels[size // DOUBLES, k, size % DOUBLES] = root
        add_panel_products(panels, depth, size + 1, gram)
    mirror_lower_triangle(gram, size + 1)


@step
def add_panel_products(panels: Array, depth: int, size: int, gram: Array) -> None:
    """To the lower triangle of `gram`, add the cross-products of the panels' first `depth` rows and `size` columns."""
    width = len(gram)
    panel_cells = panels.shape[1] * DOUBLES
    for strip in range(width // DOUBLES):
        for row in range(strip * DOUBLES, size, TILE_ROWS):
            row_at = row // DOUBLES * panel_cells + row % DOUBLES
            tile = tile_product(panels, row_at, 1, DOUBLES, panels, strip * panel_cells, DOUBLES, depth)
            add_tile(gram, row * width + strip * DOUBLES, width, tile)


@step
def mirror_lower_triangle(gram: Array, size: int) -> None:
    for j in range(size):
        for k in range(j):
            gram[k, j] = gram[j, k]
