"""Least squares, with an optional ridge penalty, by the quickest route that keeps twelve digits."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from leastwise.methods.linear.double_double import Extended
from leastwise.methods.linear.extended import ExtendedGram, Sweep, rounding_of
from leastwise.methods.linear.model import Centres, Linear
from leastwise.methods.linear.moments import Moments, require_finite, require_room_for_products
from leastwise.methods.linear.polynomial import Monomials
from leastwise.methods.linear.rows import ArrayRows, Rows
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.linear.wide import CentredRows
from leastwise.runtime.arrays import Array, is_sparse

# Below this many multiplications, extended precision costs less than finding out whether it is needed.
_TRIVIAL_WORK = 3e5
_WELL_CONDITIONED = 1e4  # a condition number of X'X that leaves twelve of a double's sixteen digits
_MOST_EXTENDED_COLUMNS = 1000  # the sweep's time grows as their cube
_MOST_DENSIFIED_COLUMNS = 2000  # beyond this, X'X of a sparse matrix costs more than iterating
_SPARSE_TOLERANCE = 1e-10
_SPARSE_ITERATIONS_PER_RANK = 10  # one would do without rounding


@dataclass(frozen=True)
class Solution:
    model: Linear  # of all best fits, the one with the smallest coefficients
    rank: int
    aliased: Array | None = None  # None if not worked out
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
    n = rows.shape[0]
    p = len(basis) if basis else rows.shape[1]
    is_trivial = n * p * p <= _TRIVIAL_WORK

    if isinstance(rows, ArrayRows):
        if basis and p >= n and p > _MOST_EXTENDED_COLUMNS:  # the terms take less room than their cross-products
            terms = ArrayRows(X=basis.rounded(rows.X), y=rows.y, weights=rows.weights)
            return least_squares(terms, intercept, penalty)
        if not basis and is_sparse(rows.X) and p > _MOST_DENSIFIED_COLUMNS:
            return _by_iteration(rows, intercept, penalty)
        if not basis and p >= n and not is_trivial:
            return _by_rows(rows, intercept, penalty)

    if not is_trivial:
        require_room_for_products(p)
        if moments is None:
            moments = rows.reduce(basis.moments if basis else Moments.of)
        xx, xy, _ = moments.products(intercept)
        coef = _solve_if_well_conditioned(xx, xy, penalty)
        if coef is not None:
            return Solution(model=moments.centres(intercept).model(coef), rank=p, aliased=np.zeros(p, bool))
        if p > _MOST_EXTENDED_COLUMNS:
            return _by_spectrum(Spectrum.of_moments(moments, intercept), penalty)

    return _by_sweep(rows, intercept, penalty, basis)


def suits_products(rows: Rows) -> bool:
    """Whether X'X is the quicker way to solve for these rows."""
    if not isinstance(rows, ArrayRows):
        return True
    n, p = rows.shape
    return p < n and not (is_sparse(rows.X) and p > _MOST_DENSIFIED_COLUMNS)


def _by_rows(rows: ArrayRows, intercept: bool, penalty: float) -> Solution:
    """With more columns than rows, the solution is a combination of the rows."""
    centred = CentredRows.of(rows, intercept)
    dual = _solve_if_well_conditioned(centred.filled_products(), centred.Y, penalty)
    if dual is not None:
        return Solution(model=centred.centres.model(centred.X.T @ dual), rank=len(dual) - intercept)
    del centred  # the spectrum makes a copy of X of its own
    return _by_spectrum(Spectrum.of(rows, intercept), penalty)


def _solve_if_well_conditioned(xx: Array, xy: Array, penalty: float) -> Array | None:
    """By Cholesky's method, on the matrix scaled to a unit diagonal."""
    diagonal = xx.diagonal() + penalty
    if not (diagonal > 0).all():
        return None
    scale = np.sqrt(diagonal)[:, None]
    unit = xx / scale / scale.T
    np.fill_diagonal(unit, 1)
    factor, failed = lapack.dpotrf(unit)
    if failed:
        return None

    # LAPACK estimates the condition in the 1-norm, which grows with the size by itself.
    one_norm = np.abs(unit).sum(axis=0).max()
    reciprocal_condition, _ = lapack.dpocon(factor, one_norm)
    if reciprocal_condition * _WELL_CONDITIONED * np.sqrt(len(unit)) < 1:
        return None
    scaled_solution, _ = lapack.dpotrs(factor, xy / scale)
    return scaled_solution / scale


def _by_sweep(rows: Rows, intercept: bool, penalty: float, basis: Monomials | None) -> Solution:
    """In extended precision."""

    def summarise(X: Array, Y: Array, weights: Array) -> ExtendedGram:
        columns = basis.extended(X) if basis else Extended.of(X)
        return ExtendedGram.of(columns, Y, weights)

    rounding = 0.0
    if isinstance(rows, ArrayRows) and not basis and not penalty:
        rounding = rounding_of(rows.X)
    sweep = rows.reduce(summarise).sweep(intercept, penalty, rounding)

    aliased = sweep.aliased[1:]
    rank = len(aliased) - int(np.count_nonzero(aliased))
    coef = sweep.coefficients[0]
    if rank < len(aliased):
        coef = _smallest_equivalent(coef, sweep.null_directions())
    return Solution(model=Linear(coef=coef[1:], intercept=coef[0]), rank=rank, aliased=aliased, sweep=sweep)


def _smallest_equivalent(coef: Array, null_directions: Array) -> Array:
    """Move along the directions that change no fitted value, to the least norm. The intercept's size is free."""
    orthogonal, triangle = np.linalg.qr(null_directions[1:])
    distances = scipy.linalg.solve_triangular(triangle, orthogonal.T @ coef[1:])
    return coef - null_directions @ distances


def _by_spectrum(spectrum: Spectrum, penalty: float) -> Solution:
    return Solution(model=spectrum.solve(penalty), rank=len(spectrum.values))


def _by_iteration(rows: ArrayRows, intercept: bool, penalty: float) -> Solution:
    """LSMR on a sparse matrix. It is centred inside each product, since centring it outright would fill it."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    X = rows.X.astype(np.float64)
    require_finite(np.asarray(X.data))
    root = np.sqrt(rows.weights)
    share = rows.weights / rows.weights.sum() if intercept else np.zeros_like(root)
    centres = Centres(x=X.T @ share, y=share @ rows.Y)
    centred = LinearOperator(
        X.shape,
        matvec=lambda coef: root * (X @ coef - centres.x @ coef),
        rmatvec=lambda residual: X.T @ (root * residual) - centres.x * (root @ residual),
        dtype=np.float64,
    )
    most_rank = min(X.shape)

    def solve(y: Array) -> Array:
        coef, *_ = lsmr(
            centred,
            root * y,
            damp=np.sqrt(penalty),
            atol=_SPARSE_TOLERANCE,
            btol=_SPARSE_TOLERANCE,
            conlim=0,  # no condition number stops it
            maxiter=_SPARSE_ITERATIONS_PER_RANK * most_rank,
        )
        return coef

    coef = np.column_stack([solve(y) for y in (rows.Y - centres.y).T])
    return Solution(model=centres.model(coef), rank=most_rank)
