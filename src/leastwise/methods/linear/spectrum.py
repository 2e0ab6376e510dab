"""One factorisation that gives the ridge solution for every penalty."""

import operator
from dataclasses import dataclass
from functools import reduce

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
    # For wide data the eigenvectors are `through.T @ vectors`, which is not worth multiplying out,
    # and the rows in their basis come for free.
    through: Array | None = None
    rotated: Array | None = None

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
            vectors = _without_dust(right.T, used=xx.diagonal() > 0)
            return cls(singular**2, vectors, singular[:, None] * (left.T @ rotated), *moments.centres(intercept))
        return cls(values, vectors, vectors.T @ xy, *moments.centres(intercept))

    @classmethod
    def _of_wide(cls, rows: ArrayRows, intercept: bool) -> "Spectrum":
        X, Y, x_centre, y_centre, products = centred_wide(rows, intercept)
        values, left = np.linalg.eigh(products)
        values, left = values[int(intercept) :], left[:, int(intercept) :]  # centring spends one dimension
        if len(values) and values[0] > values[-1] * _TRUSTED:
            singular = np.sqrt(values)
            vectors, through = left / singular, X
        else:
            left, singular, right = np.linalg.svd(X, full_matrices=False)
            rank = min(int((singular > singular[0] * _EPSILON * max(X.shape)).sum()), len(values))
            left, singular = left[:, :rank], singular[:rank]
            vectors, through = _without_dust(right[:rank].T, used=np.count_nonzero(X, axis=0) > 0), None
        rotated = left * singular / np.sqrt(rows.weights)[:, None]
        return cls(singular**2, vectors, singular[:, None] * (left.T @ Y), x_centre, y_centre, through, rotated)

    def expand(self, in_basis: Array) -> Array:
        """Coefficients of the columns, from coefficients of the eigenvectors."""
        coef = self.vectors @ in_basis
        return coef if self.through is None else self.through.T @ coef

    def solve(self, penalty: float) -> Linear:
        coef = self.expand(self.projected / (self.values + penalty)[:, None])
        return Linear(coef, self.y_centre - self.x_centre @ coef)

    def penalties(self, count: int) -> Array:
        """A falling grid that runs from almost the mean to almost least squares."""
        if not len(self.values):
            return np.ones(1)
        return np.geomspace(self.values.max() * 1e3, self.values.min() * 1e-6, count)


def _without_dust(vectors: Array, used: Array) -> Array:
    """A factorisation leaves rounding errors on a constant column, which its size could make count."""
    return vectors * used[:, None]


def centred_wide(rows: ArrayRows, intercept: bool) -> tuple[Array, Array, Array, Array, Array]:
    """X and Y centred and times the roots of the weights, their centres, and X X'."""
    X, Y, share = for_kernel(rows.X), rows.y.reshape(len(rows.y), -1), rows.weights / rows.weights.sum()
    root, x_centre, centred = np.sqrt(rows.weights)[:, None], np.zeros(X.shape[1]), np.empty_like(X)

    def products(part: slice) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            block = np.subtract(X[:, part], X[0, part] * intercept, out=centred[:, part])
            offset = share @ block * intercept
            block -= offset
            block *= root
            x_centre[part] = X[0, part] * intercept + offset
            return np.asarray(block @ block.T)

    total = reduce(operator.add, threads.each(products, blocks(X.shape[1], -(-X.shape[1] // 4))))
    require_finite(total.diagonal())
    y_centre = weighted.mean(Y, share) * intercept
    return centred, (Y - y_centre) * root, x_centre, y_centre, total


def square_root(xx: Array, xy: Array) -> tuple[Array, Array]:
    """R and Z of full row rank with R'R = X'X and R'Z = X'Y. The columns' units do not affect the rank."""
    norms = np.sqrt(np.maximum(xx.diagonal(), 0))
    scale = np.where(norms > 0, norms, 1.0)
    values, vectors = np.linalg.eigh(xx / np.outer(scale, scale))
    kept = values > values[-1] * _EPSILON * (10 + len(values))
    roots, vectors = np.sqrt(values[kept])[:, None], vectors[:, kept].T
    return roots * vectors * norms, vectors @ (xy / scale[:, None]) / roots
