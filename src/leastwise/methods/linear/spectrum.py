"""One factorisation that gives the ridge solution for every penalty."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leastwise.methods.linear.model import Centres, Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.wide import CentredRows
from leastwise.runtime.arrays import Array

_EPSILON = float(np.finfo(float).eps)
# An eigenvalue of a product X X' this far below the largest still has nine good digits.
TRUSTED = 1e-7
# Forming X'X costs about this many rounding errors, and finding its eigenvalues one more for each column.
_PRODUCT_ROUNDINGS = 10
# A penalty this many times the largest eigenvalue leaves almost the mean, and this share of the least does nothing.
_HEAVIEST_PENALTY = 1e3
_LIGHTEST_PENALTY = 1e-6


@dataclass(frozen=True)
class Spectrum:
    """The non-zero eigenvalues of the centred X'X, its eigenvectors, and X'Y in their basis."""

    values: Array
    vectors: Array  # (columns, rank)
    projected: Array  # (rank, targets)
    centres: Centres
    # For wide data the eigenvectors are `through.T @ vectors`, which is not worth multiplying out,
    # and the rows in their basis come for free.
    through: Array | None = None
    rotated: Array | None = None

    @classmethod
    def of(cls, rows: Rows, intercept: bool = True) -> "Spectrum":
        n_rows, n_columns = rows.shape
        if isinstance(rows, ArrayRows) and n_columns >= n_rows:
            return cls._of_wide(rows, intercept)
        return cls.of_moments(rows.reduce(Moments.of), intercept)

    @classmethod
    def of_moments(cls, moments: Moments, intercept: bool = True) -> "Spectrum":
        xx, xy, _ = moments.products(intercept)
        centres = moments.centres(intercept)
        values, vectors = np.linalg.eigh(xx)
        if not len(values) or _are_trusted(values):
            return cls(values=values, vectors=vectors, projected=vectors.T @ xy, centres=centres)

        root = square_root(xx, xy)
        left, singular, right = np.linalg.svd(root.X, full_matrices=False)
        return cls(
            values=singular**2,
            vectors=_zero_on_unused(right.T, used=xx.diagonal() > 0),
            projected=singular[:, None] * (left.T @ root.Y),
            centres=centres,
        )

    @classmethod
    def _of_wide(cls, rows: ArrayRows, intercept: bool) -> "Spectrum":
        centred = CentredRows.of(rows, intercept)
        values, left = np.linalg.eigh(centred.products)
        if intercept:  # centring spends one dimension
            values = values[1:]
            left = left[:, 1:]

        if len(values) and _are_trusted(values):
            singular = np.sqrt(values)
            vectors = left / singular
            through = centred.X
        else:
            left, singular, right = np.linalg.svd(centred.X, full_matrices=False)
            rounding = singular[0] * _EPSILON * max(centred.X.shape)
            rank = min(int((singular > rounding).sum()), len(values))
            left = left[:, :rank]
            singular = singular[:rank]
            vectors = _zero_on_unused(right[:rank].T, used=np.count_nonzero(centred.X, axis=0) > 0)
            through = None
        return cls(
            values=singular**2,
            vectors=vectors,
            projected=singular[:, None] * (left.T @ centred.Y),
            centres=centred.centres,
            through=through,
            rotated=left * singular / np.sqrt(rows.weights)[:, None],
        )

    def expand(self, in_basis: Array) -> Array:
        """Coefficients of the columns, from coefficients of the eigenvectors."""
        coef = self.vectors @ in_basis
        return coef if self.through is None else self.through.T @ coef

    def solve(self, penalty: float | Array) -> Linear:
        """With one penalty, or one for each target."""
        in_basis = self.projected / (self.values[:, None] + penalty)
        return self.centres.model(self.expand(in_basis))

    def of_target(self, target: int) -> "Spectrum":
        centres = self.centres._replace(y=self.centres.y[[target]])
        return replace(self, projected=self.projected[:, [target]], centres=centres)

    def penalties(self, count: int) -> Array:
        """A falling grid that runs from almost the mean to almost least squares."""
        if not len(self.values):
            return np.ones(1)
        return np.geomspace(self.values.max() * _HEAVIEST_PENALTY, self.values.min() * _LIGHTEST_PENALTY, count)


def _are_trusted(rising_eigenvalues: Array) -> bool:
    return bool(rising_eigenvalues[0] > rising_eigenvalues[-1] * TRUSTED)


def _zero_on_unused(vectors: Array, used: Array) -> Array:
    """A factorisation leaves rounding errors on a constant column, which its size could make count."""
    return np.where(used[:, None], vectors, 0.0)


class SquareRoot(NamedTuple):
    """The fewest rows that have a given X'X and X'Y."""

    X: Array
    Y: Array


def square_root(xx: Array, xy: Array) -> SquareRoot:
    """It has a row for each unit of rank, which the columns' units do not affect."""
    unit = _UnitSpectrum.of(xx)
    roots = np.sqrt(unit.values)[:, None]
    return SquareRoot(X=roots * unit.directions * unit.norms, Y=unit.directions @ (xy / unit.scale[:, None]) / roots)


def pseudo_inverse(xx: Array) -> Array:
    """Its solutions have the least norm once each column has unit length."""
    unit = _UnitSpectrum.of(xx)
    directions = unit.directions * (unit.norms > 0) / unit.scale
    return directions.T @ (directions / unit.values[:, None])


class _UnitSpectrum(NamedTuple):
    """Of X'X with its columns scaled to unit length, without the eigenvalues that are only rounding."""

    values: Array
    directions: Array  # (rank, columns)
    norms: Array
    scale: Array  # the norms, with 1 in place of 0

    @classmethod
    def of(cls, xx: Array) -> "_UnitSpectrum":
        norms = np.sqrt(np.maximum(xx.diagonal(), 0))
        scale = np.where(norms > 0, norms, 1.0)
        values, vectors = np.linalg.eigh(xx / np.outer(scale, scale))
        kept = values > values.max(initial=0) * _EPSILON * (_PRODUCT_ROUNDINGS + len(values))
        return cls(values=values[kept], directions=vectors[:, kept].T, norms=norms, scale=scale)
