"""Least squares, with an optional ridge penalty, by the quickest route that keeps twelve digits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from leastwise.methods.linear import non_negative
from leastwise.methods.linear.extended import ExtendedGram, Sweep
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments, require_finite
from leastwise.methods.linear.polynomial import Monomials
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.spectrum import Spectrum, centred_wide
from leastwise.runtime.arrays import Array, is_sparse
from leastwise.runtime.memory import require_memory

# Below this many multiplications, extended precision costs less than finding out whether it is needed.
_TRIVIAL_WORK = 2e6
_WELL_CONDITIONED = 1e4
MOST_EXTENDED_COLUMNS = 1000
_MOST_DENSIFIED_COLUMNS = 2000


@dataclass(frozen=True)
class Solution:
    """Of all best fits, `model` has the smallest coefficients. `aliased` is None if not worked out."""

    model: Linear
    rank: int
    aliased: Array | None = None
    sweep: Sweep | None = None


def least_squares(
    rows: Rows,
    intercept: bool = True,
    penalty: float = 0.0,
    basis: Monomials | None = None,
    moments: Moments | None = None,
) -> Solution:
    """Minimise the weighted squared error plus `penalty` times the squared coefficients.

    With `basis`, the regression is on its terms. Passing the rows' `moments` can save a pass over them.
    """
    n, p = rows.shape[0], len(basis) if basis else rows.shape[1]
    if isinstance(rows, ArrayRows) and basis and p >= n and p > MOST_EXTENDED_COLUMNS:
        # The terms themselves take less room than their cross-products, and the routes for wide data then apply.
        rows, basis = ArrayRows(basis.rounded(rows.X), rows.y, rows.weights), None
    if isinstance(rows, ArrayRows) and not basis:
        if is_sparse(rows.X) and p > _MOST_DENSIFIED_COLUMNS:
            return _iterate_on_sparse(rows, intercept, penalty)
        if p >= n and n * p * p > _TRIVIAL_WORK:
            return _by_rows(rows, intercept, penalty) or _by_spectrum(Spectrum.of(rows, intercept), penalty)
    if n * p * p > _TRIVIAL_WORK:
        require_memory(48.0 * p * p, f"Least squares on {p:,} columns", "Use fewer columns.")
        moments = moments or rows.reduce(basis.moments if basis else Moments.of)
        if model := _by_cholesky(moments, intercept, penalty):
            return Solution(model, p, np.zeros(p, bool))
        if p > MOST_EXTENDED_COLUMNS:
            return _by_spectrum(Spectrum.of_moments(moments, intercept), penalty)

    def summarise(X: Any, Y: Array, weights: Array) -> ExtendedGram:
        if not basis:
            return ExtendedGram.of(X, Y, weights)
        high, low = basis(X)
        return ExtendedGram.of(high, Y, weights, low)

    rounding = rounding_of(rows.X) if isinstance(rows, ArrayRows) and not (basis or penalty) else 0.0
    return _from_sweep(rows.reduce(summarise).sweep(intercept, penalty, rounding))


def rounding_of(X: Any) -> float:
    """The relative rounding error of values that were not held as doubles."""
    return 2e-7 if X.dtype == np.float32 else 0.0


def _by_cholesky(moments: Moments, intercept: bool, penalty: float) -> Linear | None:
    xx, xy, _ = moments.products(intercept)
    x_centre, y_centre = moments.centres(intercept)
    coef = _solve_if_well_conditioned(xx, xy, penalty)
    return None if coef is None else Linear(coef, y_centre - x_centre @ coef)


def _by_rows(rows: ArrayRows, intercept: bool, penalty: float) -> Solution | None:
    """With more columns than rows, the solution is a combination of the rows."""
    X, Y, x_centre, y_centre, products = centred_wide(rows, intercept)
    if intercept:  # centring leaves one direction empty; Y has nothing along it, so it can be given any size
        empty = np.sqrt(rows.weights / rows.weights.sum())
        products += np.outer(empty, empty * products.diagonal().mean())
    dual = _solve_if_well_conditioned(products, Y, penalty)
    if dual is None:
        return None
    coef = X.T @ dual
    return Solution(Linear(coef, y_centre - x_centre @ coef), len(X) - intercept)


def _solve_if_well_conditioned(xx: Array, xy: Array, penalty: float) -> Array | None:
    diagonal = xx.diagonal() + penalty
    if not (diagonal > 0).all():
        return None
    scale = np.sqrt(diagonal)[:, None]
    unit = xx / scale / scale.T
    np.fill_diagonal(unit, 1)
    factor, failed = scipy.linalg.lapack.dpotrf(unit)
    if failed:
        return None
    # LAPACK estimates the condition in the 1-norm, which grows with the size by itself.
    reciprocal, _ = scipy.linalg.lapack.dpocon(factor, np.abs(unit).sum(axis=0).max())
    if reciprocal * _WELL_CONDITIONED * np.sqrt(len(unit)) < 1:
        return None
    return np.asarray(scipy.linalg.lapack.dpotrs(factor, xy / scale)[0] / scale)


def _from_sweep(sweep: Sweep) -> Solution:
    aliased = sweep.aliased[1:]
    spare = np.count_nonzero(aliased)
    coef = sweep.coefficients[0]
    if spare:
        directions = sweep.null_directions()
        orthogonal, triangle = np.linalg.qr(directions[1:])
        coef = coef - directions @ scipy.linalg.solve_triangular(triangle, orthogonal.T @ coef[1:])
    return Solution(Linear(coef[1:], coef[0]), len(aliased) - int(spare), aliased, sweep)


def _by_spectrum(spectrum: Spectrum, penalty: float) -> Solution:
    return Solution(spectrum.solve(penalty), len(spectrum.values))


def _iterate_on_sparse(rows: ArrayRows, intercept: bool, penalty: float) -> Solution:
    from scipy.sparse.linalg import LinearOperator, lsmr

    X, Y = rows.X.astype(np.float64), rows.y.reshape(len(rows.y), -1)
    require_finite(X.data)
    share, root = rows.weights / rows.weights.sum() * intercept, np.sqrt(rows.weights)
    x_centre, y_centre = X.T @ share, share @ Y
    centred = LinearOperator(
        X.shape,
        matvec=lambda coef: root * (X @ coef - x_centre @ coef),
        rmatvec=lambda residual: X.T @ (root * residual) - x_centre * (root @ residual),
        dtype=np.float64,
    )
    options = {"damp": np.sqrt(penalty), "atol": 1e-10, "btol": 1e-10, "conlim": 0, "maxiter": 10 * min(X.shape)}
    coef = np.column_stack([lsmr(centred, root * y, **options)[0] for y in (Y - y_centre).T])
    return Solution(Linear(coef, y_centre - x_centre @ coef), min(X.shape))


def non_negative_least_squares(rows: ArrayRows, intercept: bool = True, penalty: float = 0.0) -> Solution:
    """As `least_squares`, with no coefficient below zero."""
    n, p = rows.shape
    wide_fit = non_negative.by_rows(rows, intercept, penalty) if p > n else None
    model, rank = wide_fit or non_negative.by_columns(rows, intercept, penalty)
    return Solution(model=model, rank=rank)
