"""Columns and a target in units that suit the robust solvers: near 1, independent, and at right angles."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from leastwise.methods.linear.model import Linear
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.memory import require_memory

_BYTES_PER_CELL = 48.0  # a fit holds about six copies of its design
# Cholesky squares the condition number. Below this share of its length, what is left of a column needs QR.
_LEAST_CHOLESKY_PIVOT = 1e-4
# A column that the others explain to within this share of its size differs from them only by rounding.
_ALIASED = 1e-14
_NEGLIGIBLE_MULTIPLE = 1e-13
_TRANSPOSED_ROWS = 512  # at a time, so that they stay in the cache


class Standardised(NamedTuple):
    """A design whose first column is the intercept's, if there is one, and its target."""

    design: Array
    target: Array
    has_intercept: bool
    x_centre: Array
    x_unit: Array
    y_centre: float
    y_unit: float

    @classmethod
    def of(cls, X: Array, y: Array, intercept: bool, rows: Array | None = None) -> "Standardised":
        """Of these `rows`, or of all."""
        y = y if rows is None else y[rows]
        n_rows = len(y)
        n_columns = X.shape[1]
        require_room(n_rows, n_columns)
        design = np.empty((n_rows, intercept + n_columns), order="F")  # the solvers work down the columns
        design[:, :intercept] = 1
        columns = design[:, intercept:]
        for part in blocks(n_rows, _TRANSPOSED_ROWS):
            columns[part] = X[part] if rows is None else X.take(rows[part], axis=0)
        x_centre = _centre(columns) if intercept else np.zeros(n_columns)
        spread = np.sqrt(np.einsum("ij,ij->j", columns, columns) / n_rows)
        x_unit = np.where(spread > 0, spread, 1.0)
        columns /= x_unit

        # Medians, so that a wild target costs the others no digits.
        y_centre = float(np.median(y)) if intercept else 0.0
        distances = np.abs(y - y_centre)
        y_unit = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        return cls(
            design=design,
            target=(y - y_centre) / y_unit,
            has_intercept=intercept,
            x_centre=x_centre,
            x_unit=x_unit,
            y_centre=y_centre,
            y_unit=y_unit,
        )

    @property
    def inverse_units(self) -> Array:
        """What turns the design's coefficients into those of the given columns, with zero for the intercept."""
        return np.concatenate([np.zeros(int(self.has_intercept)), 1 / self.x_unit])

    def model(self, solution: Array) -> Linear:
        """In the given units, from coefficients of the design."""
        coef = solution[self.has_intercept :] * self.y_unit / self.x_unit
        level = self.y_centre + solution[0] * self.y_unit if self.has_intercept else 0.0
        return Linear(coef=coef, intercept=np.asarray(level - self.x_centre @ coef))

    def columns(self, kept: Array) -> Array:
        """Those of the design at these rising positions, without a copy if they are all."""
        return self.design if len(kept) == self.design.shape[1] else self.design[:, kept]

    def aliasing(self) -> "Aliasing":
        """Rounding is a share of a column's size before it was centred, so that is what a remainder is set against."""
        first = int(self.has_intercept)
        size = np.hypot(1, self.x_centre / self.x_unit)
        factor = triangle(self.design[:, first:]) / size
        upper, order = linalg.qr(factor, mode="r", pivoting=True, check_finite=False)
        rank = np.count_nonzero(np.abs(upper.diagonal()) > _ALIASED * np.sqrt(len(self.design)))
        upper = upper[:rank] * size[order]
        multiples = linalg.solve_triangular(upper[:, :rank], upper[:, rank:], check_finite=False)
        multiples[np.abs(multiples) < _NEGLIGIBLE_MULTIPLE] = 0
        rising = np.argsort(order[:rank])
        return Aliasing(
            kept=np.concatenate([np.arange(first), first + order[rising]]),
            aliased=first + order[rank:],
            multiples=np.vstack([np.zeros((first, len(order) - rank)), multiples[rising]]),
        )


class Aliasing(NamedTuple):
    """Positions in a design, such that `design[:, aliased]` is `design[:, kept] @ multiples`."""

    kept: Array
    aliased: Array
    multiples: Array


def _centre(columns: Array) -> Array:
    """Subtract the means in place, and return them. A constant column becomes exactly zero."""
    origin = columns[0].copy()
    columns -= origin
    offset = columns.mean(axis=0)
    columns -= offset
    return origin + offset


def row_lengths(matrix: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def require_room(n_rows: int, n_columns: int) -> None:
    work = f"A robust fit to {n_rows:,} rows of {n_columns:,} columns"
    require_memory(_BYTES_PER_CELL * n_rows * n_columns, work, "Use fewer rows or columns.")


def triangle(matrix: Array) -> Array:
    """R of the QR factorisation, by Cholesky where that is accurate."""
    if len(matrix) >= matrix.shape[1]:
        gram = matrix.T @ matrix
        upper, failure = linalg.lapack.dpotrf(gram)
        if not failure and (upper.diagonal() > _LEAST_CHOLESKY_PIVOT * np.sqrt(gram.diagonal())).all():
            return upper
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def whitener(matrix: Array) -> Array:
    """What to multiply independent columns by to make them orthonormal."""
    return linalg.solve_triangular(triangle(matrix), np.eye(matrix.shape[1]), check_finite=False)


def product_by_columns(matrix: Array, factor: Array) -> Array:
    """`matrix @ factor`, laid out a column at a time."""
    return (factor.T @ matrix.T).T
