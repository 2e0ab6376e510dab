"""What the lasso needs to know of the data: products of centred columns, per unit of weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.rounding import constant_columns
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel, is_sparse, round_up
from leastwise.runtime.kernel import kernel
from leastwise.runtime.simd import DOUBLES, load, store
from leastwise.runtime.tiles import TILE_ROWS, tile_product

_MOST_GRAM_COLUMNS = 1000
_SHARED_CELLS = 500_000
_DEPTH = 10


@dataclass(frozen=True)
class Covariances:
    xy: Array
    yy: float
    x_centre: Array
    y_centre: float

    def between(self, first: Array, second: Array) -> Array:
        """A block of the Gram matrix."""
        raise NotImplementedError

    def gradients(self, columns: Array, coefs: Array) -> Array:
        """Every column's covariance with the residuals of each row of `coefs`, which are on `columns`."""
        raise NotImplementedError


@dataclass(frozen=True)
class FromMoments(Covariances):
    gram: Array

    @classmethod
    def of(cls, moments: Moments, intercept: bool = True) -> "FromMoments":
        xx, xy, yy = (product / moments.weight for product in moments.products(intercept))
        x_centre, y_centre = moments.centres(intercept)
        return cls(xy[:, 0], float(yy[0, 0]), x_centre, float(y_centre[0]), xx)

    def between(self, first: Array, second: Array) -> Array:
        return self.gram[np.ix_(first, second)]

    def gradients(self, columns: Array, coefs: Array) -> Array:
        return self.xy - coefs @ self.gram[columns]


@dataclass(frozen=True)
class FromRows(Covariances):
    """For wide or sparse data, where only a small part of the Gram matrix is ever needed.

    X is neither copied nor centred: residuals sum to zero, so the columns' means drop out of the gradients.
    """

    X: Any
    root: Array  # of each row's share of the weight
    held: Any  # the columns as rows, times `root`; if dense, centred, and filled in only once they are needed
    stored: Array
    uncentred: Array  # the means still in `held`: taking them out would fill a sparse matrix
    varying: Array  # false for a column that the intercept explains: centring leaves only rounding errors of it

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool = True) -> "FromRows":
        X, share, p = rows.X.astype(np.float64, copy=False), rows.weights / rows.weights.sum(), rows.shape[1]
        root, y_centre = np.sqrt(share), float(weighted.mean(rows.y, share)) * intercept
        y = rows.y - y_centre
        x_centre, xy = _times(np.array([share * intercept, share * y]), X)
        require_finite(xy)
        sparse = is_sparse(X)
        held = X.T.multiply(root).tocsr() if sparse else np.empty(X.shape[::-1])
        varying = ~constant_columns(rows.X) if intercept else np.ones(p, np.bool_)
        return cls(
            xy=(xy - x_centre * (share @ y)) * varying,
            yy=float(share @ y**2),
            x_centre=x_centre,
            y_centre=y_centre,
            X=X,
            root=root,
            held=held,
            stored=np.full(p, sparse),
            uncentred=x_centre * sparse,
            varying=varying,
        )

    def _columns(self, columns: Array) -> Any:
        if len(new := columns[~self.stored[columns]]):
            self.held[new], self.stored[new] = ((self.X.take(new, axis=1) - self.x_centre[new]).T * self.root, True)
        return self.held[columns]

    def between(self, first: Array, second: Array) -> Array:
        product = self._columns(first) @ self._columns(second).T
        if is_sparse(product):
            product = product.toarray() - np.outer(self.uncentred[first], self.uncentred[second])
        product[~self.varying[first]] = 0
        product[:, ~self.varying[second]] = 0
        return product

    def gradients(self, columns: Array, coefs: Array) -> Array:
        fitted = (coefs @ self._columns(columns) - np.outer(coefs @ self.uncentred[columns], self.root)) * self.root
        gradients = self.xy - _times(fitted, self.X) + np.outer(fitted.sum(axis=1), self.x_centre)
        gradients[:, ~self.varying] = 0
        return gradients


def _times(rows: Array, X: Any) -> Array:
    """`rows @ X`. It is bound by reading X, so threads each take some of the columns."""
    if is_sparse(X) or X.size < _SHARED_CELLS or not X.flags.c_contiguous:
        return np.asarray(rows @ X)
    X, padded = for_kernel(X), np.zeros((round_up(len(rows), TILE_ROWS), len(X)))
    padded[: len(rows)] = rows
    out, whole = np.zeros((len(padded), X.shape[1])), X.shape[1] // DOUBLES * DOUBLES
    parts = blocks(whole, round_up(whole // 4 + 1, DOUBLES))
    threads.each(lambda part: _accumulate(padded, X, part.start, part.stop, out), parts)
    out[:, whole:] = padded @ X[:, whole:]
    return out[: len(rows)]


@kernel
def _accumulate(rows: Array, X: Array, first: int, last: int, out: Array) -> None:
    """Unlike BLAS this does not copy X into panels first, which for so few rows would double the time."""
    n, p = X.shape
    for start in range(0, n, _DEPTH):
        for column in range(first, last, DOUBLES):
            for row in range(0, len(rows), TILE_ROWS):
                tile = tile_product(rows, row * n + start, n, 1, X, start * p + column, p, min(_DEPTH, n - start))
                for r in range(TILE_ROWS):
                    store(out, (row + r) * p + column, load(out, (row + r) * p + column) + tile[r])


def suits_moments(X: Any) -> bool:
    """Whether the whole Gram matrix is cheap enough to form at once."""
    return not is_sparse(X) and X.shape[1] <= min(X.shape[0], _MOST_GRAM_COLUMNS)


def covariances_of(rows: ArrayRows, intercept: bool = True) -> Covariances:
    if suits_moments(rows.X):
        return FromMoments.of(rows.reduce(Moments.of), intercept)
    return FromRows.of(rows, intercept)
