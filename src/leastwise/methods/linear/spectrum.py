"""One factorisation that gives the ridge solution for every penalty."""

from dataclasses import dataclass

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks, for_kernel

_EPSILON = float(np.finfo(float).eps)
# An eigenvalue of a product X X' this far below the largest still has nine good digits.
_TRUSTED = 1e-7


@dataclass(frozen=True)
class Spectrum:
    """The non-zero eigenvalues of the centred X'X, its eigenvectors, and X'Y in their basis."""

    values: Array
    vectors: Array  # (columns, rank)
    projected: Array  # (rank, targets)
    x_centre: Array
    y_centre: Array

    @classmethod
    def of(cls, rows: Rows, intercept: bool = True) -> "Spectrum":
        if isinstance(rows, ArrayRows) and rows.shape[1] >= rows.shape[0]:
            return cls._of_wide(rows, intercept)
        return cls.of_moments(rows.reduce(Moments.of), intercept)

    @classmethod
    def of_moments(cls, moments: Moments, intercept: bool = True) -> "Spectrum":
        xx, xy, _ = moments.products(intercept)
        values, vectors = np.linalg.eigh(xx)
        if len(values) and values[0] <= values[-1] * _TRUSTED:
            root, rotated = square_root(xx, xy)
            left, singular, right = np.linalg.svd(root, full_matrices=False)
            return cls(
                singular**2, right.T, singular[:, None] * (left.T @ rotated), *moments.centres(intercept)
            )
        return cls(values, vectors, vectors.T @ xy, *moments.centres(intercept))

    @classmethod
    def _of_wide(cls, rows: ArrayRows, intercept: bool) -> "Spectrum":
        X, Y, weights = for_kernel(rows.X), rows.y.reshape(len(rows.y), -1), rows.weights
        require_finite(X)
        x_centre, y_centre = (weighted.mean(part, weights) * intercept for part in (X, Y))
        root = np.sqrt(weights)[:, None]
        X, Y = (X - x_centre) * root, (Y - y_centre) * root
        parts = blocks(X.shape[1], -(-X.shape[1] // 4))
        values, left = np.linalg.eigh(
            np.sum(threads.each(lambda part: X[:, part] @ X[:, part].T, parts), axis=0)
        )
        values, left = values[int(intercept) :], left[:, int(intercept) :]  # centring spends one dimension
        if len(values) and values[0] > values[-1] * _TRUSTED:
            singular = np.sqrt(values)
            vectors = np.vstack(threads.each(lambda part: X[:, part].T @ (left / singular), parts))
        else:
            left, singular, right = np.linalg.svd(X, full_matrices=False)
            rank = min(int((singular > singular[0] * _EPSILON * max(X.shape)).sum()), len(values))
            left, singular, vectors = left[:, :rank], singular[:rank], right[:rank].T
        return cls(singular**2, vectors, singular[:, None] * (left.T @ Y), x_centre, y_centre)

    def solve(self, penalty: float) -> Linear:
        coef = self.vectors @ (self.projected / (self.values + penalty)[:, None])
        return Linear(coef, self.y_centre - self.x_centre @ coef)

    def penalties(self, count: int) -> Array:
        """A falling grid that runs from almost the mean to almost least squares."""
        if not len(self.values):
            return np.ones(1)
        return np.geomspace(self.values.max() * 1e3, self.values.min() * 1e-6, count)


def square_root(xx: Array, xy: Array) -> tuple[Array, Array]:
    """R and Z of full row rank with R'R = X'X and R'Z = X'Y. The columns' units do not affect the rank."""
    norms = np.sqrt(np.maximum(xx.diagonal(), 0))
    scale = np.where(norms > 0, norms, 1.0)
    values, vectors = np.linalg.eigh(xx / np.outer(scale, scale))
    kept = values > values[-1] * _EPSILON * (10 + len(values))
    roots, vectors = np.sqrt(values[kept])[:, None], vectors[:, kept].T
    return roots * vectors * norms, vectors @ (xy / scale[:, None]) / roots
