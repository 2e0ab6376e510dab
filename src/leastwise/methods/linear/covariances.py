"""What the lasso needs to know of the data: products of centred columns, per unit of weight."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.thin_product import thin_product
from leastwise.methods.rounding import constant_columns
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel, is_sparse
from leastwise.runtime.kernel import kernel

if TYPE_CHECKING:
    from scipy.sparse import sparray

_MOST_GRAM_COLUMNS = 1000  # with more, a path seldom uses enough of the Gram matrix to repay forming it
_NEARLY_ALL = 0.8  # of the stored columns: multiplying the others too costs less than copying these out
_TRANSPOSED_ROWS = 64  # at a time, so that they stay in the cache
_NOT_STORED = -1
# A thread's part of a block of the Gram matrix must repay waking it, and packing the other operand again.
_PART_PRODUCTS = 8_000_000
_LEAST_PART_COLUMNS = 128


@dataclass(frozen=True)
class Covariances(ABC):
    xy: Array
    yy: float
    x_centre: Array
    y_centre: float

    @abstractmethod
    def between(self, first: Array, second: Array) -> Array:
        """A block of the Gram matrix."""

    @abstractmethod
    def gradients(self, columns: Array, coefs: Array) -> Array:
        """Every column's covariance with the residuals of each row of `coefs`, which are on `columns`."""


def suits_moments(X: Array) -> bool:
    """Whether the whole Gram matrix is cheap enough to form at once."""
    n_rows, n_columns = X.shape
    return not is_sparse(X) and n_columns <= min(n_rows, _MOST_GRAM_COLUMNS)


def covariances_of(rows: ArrayRows, intercept: bool = True) -> Covariances:
    if suits_moments(rows.X):
        return FromMoments.of(rows.reduce(Moments.of), intercept)
    return FromRows.of(rows, intercept)


@dataclass(frozen=True)
class FromMoments(Covariances):
    """For tall data, from the whole Gram matrix."""

    gram: Array

    @classmethod
    def of(cls, moments: Moments, intercept: bool = True) -> "FromMoments":
        products = moments.products(intercept)
        centres = moments.centres(intercept)
        return cls(
            xy=products.xy[:, 0] / moments.weight,
            yy=float(products.yy[0, 0] / moments.weight),
            x_centre=centres.x,
            y_centre=float(centres.y[0]),
            gram=products.xx / moments.weight,
        )

    def between(self, first: Array, second: Array) -> Array:
        return self.gram[np.ix_(first, second)]

    def gradients(self, columns: Array, coefs: Array) -> Array:
        return self.xy - coefs @ self.gram[columns]


class _DenseColumns:
    """Centred columns times `root`. Each is made when it is first needed, and kept as the next row of a store."""

    def __init__(self, X: Array, centre: Array, root: Array) -> None:
        n_rows, n_columns = X.shape
        self._X = X
        self._centre = centre
        self._root = root
        self._store = np.empty((n_columns, n_rows))
        self._n_stored = 0
        self._places = np.full(n_columns, _NOT_STORED)

    def _places_of(self, columns: Array) -> Array:
        new = np.unique(columns[self._places[columns] == _NOT_STORED])  # rising, which reads X quickest
        if len(new):
            end = self._n_stored + len(new)
            self._places[new] = np.arange(self._n_stored, end)
            # `take` is the quicker, but would first copy the whole of an X that is not laid out row by row.
            taken = self._X.take(new, axis=1) if self._X.flags.c_contiguous else for_kernel(self._X[:, new])
            _centre_as_rows(taken, self._centre[new], self._root, self._store[self._n_stored : end])
            self._n_stored = end
        return self._places[columns]

    def _holding(self, columns: Array) -> tuple[Array, Array]:
        """Rows of the store that include these columns, and where each is among them."""
        places = self._places_of(columns)
        if len(columns) >= _NEARLY_ALL * self._n_stored:
            return self._store[: self._n_stored], places
        return self._store[places], np.arange(len(columns))

    def products(self, first: Array, second: Array) -> Array:
        held, places = self._holding(second)
        others = self._store[self._places_of(first)]
        products = np.empty((len(others), len(held)))
        parts = blocks(len(held), max(_PART_PRODUCTS // max(others.size, 1), _LEAST_PART_COLUMNS))
        threads.each(lambda part: np.matmul(others, held[part].T, out=products[:, part]), parts)
        return products.take(places, axis=1)

    def combinations(self, columns: Array, coefs: Array) -> Array:
        held, places = self._holding(columns)
        spread_out = np.zeros((len(coefs), len(held)))
        spread_out[:, places] = coefs
        return spread_out @ held


@kernel
def _centre_as_rows(columns: Array, centre: Array, root: Array, rows: Array) -> None:
    n = len(columns)
    for start in range(0, n, _TRANSPOSED_ROWS):
        for j in range(len(centre)):
            for i in range(np.uint64(start), np.uint64(min(start + _TRANSPOSED_ROWS, n))):
                rows[j, i] = (columns[i, j] - centre[j]) * root[i]


class _SparseColumns:
    """The same for a sparse matrix. Centring would fill it, so the centres are taken out of each result."""

    def __init__(self, X: "sparray", centre: Array, root: Array) -> None:
        self._centre = centre
        self._root = root
        self._uncentred = X.T.multiply(root).tocsr()

    def products(self, first: Array, second: Array) -> Array:
        uncentred = self._uncentred[first] @ self._uncentred[second].T
        return uncentred.toarray() - np.outer(self._centre[first], self._centre[second])

    def combinations(self, columns: Array, coefs: Array) -> Array:
        return coefs @ self._uncentred[columns] - np.outer(coefs @ self._centre[columns], self._root)


@dataclass(frozen=True)
class FromRows(Covariances):
    """For wide or sparse data, where only a small part of the Gram matrix is ever needed.

    X is neither copied nor centred: residuals sum to zero, so the columns' means drop out of the gradients.
    """

    X: Array
    root: Array  # of each row's share of the weight
    centred: _DenseColumns | _SparseColumns
    is_constant: Array  # the intercept explains such a column, and centring leaves only rounding errors of it

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool = True) -> "FromRows":
        X = rows.X.astype(np.float64, copy=False)
        share = rows.weights / rows.weights.sum()
        if intercept:
            y_centre = float(weighted.mean(rows.y, share))
            share_in_centre = share
        else:
            y_centre = 0.0
            share_in_centre = np.zeros_like(share)
        y = rows.y - y_centre

        x_centre, uncentred_xy = thin_product(np.array([share_in_centre, share * y]), X)  # in one pass over X
        require_finite(uncentred_xy)
        is_constant = constant_columns(rows.X) if intercept else np.zeros(X.shape[1], np.bool_)
        xy = uncentred_xy - x_centre * (share @ y)
        xy[is_constant] = 0

        root = np.sqrt(share)
        columns_of = _SparseColumns if is_sparse(X) else _DenseColumns
        return cls(
            xy=xy,
            yy=float(share @ y**2),
            x_centre=x_centre,
            y_centre=y_centre,
            X=X,
            root=root,
            centred=columns_of(X, x_centre, root),
            is_constant=is_constant,
        )

    def between(self, first: Array, second: Array) -> Array:
        products = self.centred.products(first, second)
        products[self.is_constant[first]] = 0
        products[:, self.is_constant[second]] = 0
        return products

    def gradients(self, columns: Array, coefs: Array) -> Array:
        weighted_fits = self.centred.combinations(columns, coefs) * self.root
        of_centres = np.outer(weighted_fits.sum(axis=1), self.x_centre)
        gradients = self.xy - thin_product(weighted_fits, self.X) + of_centres
        gradients[:, self.is_constant] = 0
        return gradients
