"""A design's orthonormal form, on which tests stay accurate however collinear its columns are."""

import numpy as np

from leastwise.methods import weighted
from leastwise.runtime.arrays import Array


class OrthonormalDesign:
    """The weighted QR factorisation of the centred columns that are not aliased.

    `columns` is `centred @ whitener`, and `whitener` is the inverse of `triangle`. The coefficients of the
    orthonormal columns are called the effects.
    """

    def __init__(self, X: Array, weights: Array, intercept: bool, kept: Array) -> None:
        """`kept` are positions in [1, X]."""
        self._kept = kept
        self.centre = weighted.mean(X, weights) if intercept else np.zeros(X.shape[1])
        self.centred = self._centre_and_keep(X)
        self.triangle = np.asarray(np.linalg.qr(self.centred * np.sqrt(weights)[:, None], mode="r"))
        self.whitener = np.linalg.inv(self.triangle)
        self.columns = self.centred @ self.whitener

    def whiten(self, X: Array) -> Array:
        """The orthonormal columns at new rows."""
        return self._centre_and_keep(X) @ self.whitener

    def _centre_and_keep(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X)), X - self.centre])[:, self._kept]
