"""A design's orthonormal form, on which tests stay accurate however collinear its columns are."""

from functools import cached_property

import numpy as np

from leastwise.methods import weighted
from leastwise.runtime.arrays import Array

# Cholesky's factor loses as many digits as the condition number of X'X has, so below this it keeps thirteen.
_WELL_CONDITIONED = 1e3


class OrthonormalDesign:
    """The weighted QR factorisation of the centred columns that are not aliased.

    `columns` is `centred @ whitener`, and `whitener` is the inverse of `triangle`. The coefficients of the
    orthonormal columns are called the effects. A design that `is_plain` is so well conditioned that sums over its
    rows may be whitened afterwards, and `columns` need never be made.
    """

    def __init__(self, X: Array, weights: Array, intercept: bool, kept: Array, products: Array | None = None) -> None:
        """`kept` are positions in [1, X]. The weighted `products` of [1, X], if they are at hand, may spare the QR."""
        self._kept = kept
        self._intercept = intercept
        self.centre = weighted.mean(X, weights) if intercept else np.zeros(X.shape[1])
        self.centred = self._centre_and_keep(X)
        own = None if products is None else products[np.ix_(kept, kept)]
        self.is_plain = own is not None and _is_well_conditioned(own)
        if own is not None and self.is_plain:
            self.triangle = np.linalg.cholesky(own).T
            if intercept:  # centring takes from each column just its part along the constant
                self.triangle[0, 1:] = 0
        else:
            self.triangle = np.asarray(np.linalg.qr(self.centred * np.sqrt(weights)[:, None], mode="r"))
        self.whitener = np.linalg.inv(self.triangle)

    @cached_property
    def columns(self) -> Array:
        return self.centred @ self.whitener

    def sums(self, values: Array) -> Array:
        """`columns.T @ values`."""
        return self.whitener.T @ (self.centred.T @ values) if self.is_plain else self.columns.T @ values

    def whiten(self, X: Array) -> Array:
        """The orthonormal columns at new rows."""
        return self._centre_and_keep(X) @ self.whitener

    def _centre_and_keep(self, X: Array) -> Array:
        if not self._intercept:
            return X if len(self._kept) == X.shape[1] else X[:, self._kept - 1]
        centred = np.empty((len(X), 1 + X.shape[1]))
        centred[:, 0] = 1
        np.subtract(X, self.centre, out=centred[:, 1:])
        return centred if len(self._kept) == centred.shape[1] else centred[:, self._kept]


def _is_well_conditioned(products: Array) -> bool:
    norms = np.sqrt(products.diagonal())
    eigenvalues = np.linalg.eigvalsh(products / norms / norms[:, None])
    return bool(eigenvalues[-1] < _WELL_CONDITIONED * eigenvalues[0])
