"""What the lasso needs to know of the data: products of centred columns, per unit of weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime.arrays import Array, blocks, is_sparse

_MOST_GRAM_COLUMNS = 1000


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
    """For wide or sparse data, where only a small part of the Gram matrix is ever needed."""

    columns: Any  # X transposed and scaled by the root of each row's share of the weight
    uncentred: Array  # the means still in `columns`: taking them out would fill a sparse matrix

    @classmethod
    def of(cls, rows: ArrayRows, intercept: bool = True) -> "FromRows":
        X, share = rows.X, rows.weights / rows.weights.sum()
        root, y_centre = np.sqrt(share), float(weighted.mean(rows.y, share)) * intercept
        if is_sparse(X):
            uncentred = x_centre = X.T @ share * intercept
            columns = X.T.multiply(root).tocsr()
        else:
            x_centre, uncentred = share @ X * intercept, np.zeros(X.shape[1])
            columns = np.empty(X.shape[::-1])
            for part in blocks(X.shape[1], 256):
                np.multiply((X[:, part] - x_centre[part]).T, root, out=columns[part])
        y = (rows.y - y_centre) * root
        xy = columns @ y
        require_finite(xy)
        return cls(xy, float(y @ y), x_centre, y_centre, columns, uncentred)

    def between(self, first: Array, second: Array) -> Array:
        product = self.columns[first] @ self.columns[second].T
        if is_sparse(product):
            return product.toarray() - np.outer(self.uncentred[first], self.uncentred[second])
        return product

    def gradients(self, columns: Array, coefs: Array) -> Array:
        explained = (self.columns @ (self.columns[columns].T @ coefs.T)).T
        return self.xy - explained + np.outer(coefs @ self.uncentred[columns], self.uncentred)


def suits_moments(X: Any) -> bool:
    """Whether the whole Gram matrix is cheap enough to form at once."""
    return not is_sparse(X) and X.shape[1] <= min(X.shape[0], _MOST_GRAM_COLUMNS)


def covariances_of(rows: ArrayRows, intercept: bool = True) -> Covariances:
    if suits_moments(rows.X):
        return FromMoments.of(rows.reduce(Moments.of), intercept)
    return FromRows.of(rows, intercept)
