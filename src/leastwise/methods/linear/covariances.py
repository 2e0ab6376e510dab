"""What the lasso needs to know of the data: products of centred columns, per unit of weight."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.column_panels import ColumnPanels
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rough_copy import RoughCopy
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.thin_product import is_long_read, thin_product
from leastwise.methods.rounding import constant_columns
from leastwise.runtime.arrays import Array, is_sparse

if TYPE_CHECKING:
    from scipy.sparse import sparray

_MOST_GRAM_COLUMNS = 1000  # with more, a path seldom uses enough of the Gram matrix to repay forming it
_MOST_PICKED = 0.1  # of the columns: picking more out of X takes longer than reading it all


@dataclass(frozen=True)
class Covariances(ABC):
    xy: Array
    yy: float
    x_centre: Array
    y_centre: float

    @abstractmethod
    def gram_rows(self, columns: Array, start: int) -> Array:
        """The Gram matrix of these columns, from the row `start` on."""

    @abstractmethod
    def gradients(self, columns: Array, coefs: Array, limits: Array) -> Array:
        """Every column's covariance with the residuals of each row of `coefs`, which are on `columns`.

        They may have only a few digits. But for any other column, they tell truly whether it exceeds the row's limit.
        """


def suits_moments(X: Array) -> bool:
    """Whether the whole Gram matrix is cheap enough to form at once."""
    n_rows, n_columns = X.shape
    return not is_sparse(X) and n_columns <= min(n_rows, _MOST_GRAM_COLUMNS)


def covariances_of(rows: ArrayRows, intercept: bool = True, of_same_X: Covariances | None = None) -> Covariances:
    """`of_same_X`, under other weights or for another target, lends what depends on X alone."""
    if suits_moments(rows.X):
        return FromMoments.of(rows.reduce(Moments.of), intercept)
    return FromRows.of(rows, intercept, of_same_X.rough if isinstance(of_same_X, FromRows) else None)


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

    def gram_rows(self, columns: Array, start: int) -> Array:
        return self.gram[np.ix_(columns[start:], columns)]

    def gradients(self, columns: Array, coefs: Array, limits: Array) -> Array:
        return self.xy - coefs @ self.gram[columns]


class _SparseColumns:
    """As `ColumnPanels`, for a sparse matrix. Centring would fill it, so the centres are taken out of each result."""

    def __init__(self, X: "sparray", centre: Array, root: Array) -> None:
        self._centre = centre
        self._root = root
        self._uncentred = X.T.multiply(root).tocsr()

    def gram_rows(self, columns: Array, start: int) -> Array:
        last = columns[start:]
        uncentred = self._uncentred[last] @ self._uncentred[columns].T
        return uncentred.toarray() - np.outer(self._centre[last], self._centre[columns])

    def combinations(self, columns: Array, coefs: Array) -> Array:
        return coefs @ self._uncentred[columns] - np.outer(coefs @ self._centre[columns], self._root)


@dataclass(frozen=True)
class FromRows(Covariances):
    """For wide or sparse data, where only a small part of the Gram matrix is ever needed.

    X itself is never centred: residuals sum to zero, so the columns' means drop out of the gradients.
    """

    X: Array
    root: Array  # of each row's share of the weight
    centred: ColumnPanels | _SparseColumns
    is_constant: Array  # the intercept explains such a column, and centring leaves only rounding errors of it
    rough: RoughCopy | None  # if X is large and dense

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool = True, rough: RoughCopy | None = None) -> "FromRows":
        X = rows.X.astype(np.float64, copy=False)
        share = rows.weights / rows.weights.sum()
        if intercept:
            y_centre = float(weighted.mean(rows.y, share))
            share_in_centre = share
        else:
            y_centre = 0.0
            share_in_centre = np.zeros_like(share)
        y = rows.y - y_centre

        pair = np.array([share_in_centre, share * y])  # for one pass over X
        if rough is None and is_long_read(X):
            rough, (x_centre, uncentred_xy) = RoughCopy.with_product(pair, X)
        else:
            x_centre, uncentred_xy = thin_product(pair, X)
        require_finite(uncentred_xy)
        is_constant = constant_columns(rows.X) if intercept else np.zeros(X.shape[1], np.bool_)
        xy = uncentred_xy - x_centre * (share @ y)
        xy[is_constant] = 0

        root = np.sqrt(share)
        columns_of = _SparseColumns if is_sparse(X) else ColumnPanels
        return cls(
            xy=xy,
            yy=float(share @ y**2),
            x_centre=x_centre,
            y_centre=y_centre,
            X=X,
            root=root,
            centred=columns_of(X, x_centre, root),
            is_constant=is_constant,
            rough=rough,
        )

    def gram_rows(self, columns: Array, start: int) -> Array:
        products = self.centred.gram_rows(columns, start)
        products[self.is_constant[columns[start:]]] = 0
        products[:, self.is_constant[columns]] = 0
        return products

    def gradients(self, columns: Array, coefs: Array, limits: Array) -> Array:
        weighted_fits = self.centred.combinations(columns, coefs) * self.root
        if self.rough is None:
            gradients = self._exact_gradients(weighted_fits)
        else:
            gradients = self._screened_gradients(self.rough, weighted_fits, columns, limits)
        gradients[:, self.is_constant] = 0
        return gradients

    def _exact_gradients(self, weighted_fits: Array, picked: Array | None = None) -> Array:
        """Of the `picked` columns, or by default all."""
        own = slice(None) if picked is None else picked
        X = self.X if picked is None else self.X[:, picked]
        of_centres = np.outer(weighted_fits.sum(axis=1), self.x_centre[own])
        return self.xy[own] - thin_product(weighted_fits, X) + of_centres

    def _screened_gradients(self, rough: RoughCopy, weighted_fits: Array, columns: Array, limits: Array) -> Array:
        """From the rough copy, and then from X wherever rounding leaves doubt."""
        with np.errstate(invalid="ignore", over="ignore"):
            product = rough.product(weighted_fits)
            of_centres = np.outer(weighted_fits.sum(axis=1), self.x_centre - rough.origin)
            gradients = self.xy - product.values + of_centres
            is_clear = np.abs(np.abs(gradients) - limits[:, None]) > product.bounds
        is_clear[:, columns] = True
        doubtful = np.flatnonzero(~(is_clear & np.isfinite(gradients)).all(axis=0))
        if len(doubtful) > _MOST_PICKED * len(self.xy):
            return self._exact_gradients(weighted_fits)
        if len(doubtful):
            gradients[:, doubtful] = self._exact_gradients(weighted_fits, doubtful)
        return gradients
