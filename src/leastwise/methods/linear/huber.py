"""Huber regression with a jointly estimated scale, in Owen's convex form.

Newton's method solves nearly every problem in a few steps. It fails where the rows inside the bend do not determine
the fit, as when the best scale is zero, and the interior point method then takes over.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from leastwise.methods.linear.conditioning import Standardised, product_by_columns, triangle, whitener
from leastwise.methods.linear.interior import Estimate, Problem, bordered_gram, interior_point
from leastwise.methods.linear.model import Linear
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_MOST_NEWTON_STEPS = 20  # one that needs more is on its way to a scale of zero
_MOST_HALVINGS = 20
_MOST_SHRINKAGE = 0.9  # of the scale in one step
_LOSS_ROUNDING = 1e-14
_INTERIOR_GAP = 1e-13
_ON_PLANE = 1e-9  # a residual of this share of the target's spread is no outlier, even at a scale of zero


class HuberFit(NamedTuple):
    model: Linear
    scale: float
    outliers: Array
    steps: int
    converged: bool


class Start(NamedTuple):
    """An earlier fit to go on from."""

    model: Linear
    scale: float


def fit_huber(
    X: Array,
    y: Array,
    weights: Array,
    *,
    epsilon: float,
    alpha: float,
    intercept: bool,
    max_steps: int,
    tol: float,
    start: Start | None = None,
) -> HuberFit:
    """Minimise Σ w (scale + scale H(r / scale)) + alpha Σ b². H(z) is z² up to `epsilon`, and straight beyond."""
    data = Standardised.of(X, y, intercept)
    total = weights.sum()
    shares = weights / total
    kept, spreading = _least_norm_spreading(data)
    design = data.columns(kept)

    # The penalty is a sum of squares too, so its rows are made orthonormal together with the data's.
    penalty_rows = np.sqrt(alpha * data.y_unit / total) * data.inverse_units[:, None] * spreading
    data_rows = triangle(design * np.sqrt(shares)[:, None])
    whitening = whitener(np.vstack([data_rows, penalty_rows]))
    penalty_rows = penalty_rows @ whitening
    problem = Problem(
        X=product_by_columns(design, whitening),
        y=data.target,
        weights=shares,
        low=-epsilon,
        high=epsilon,
        ridge=penalty_rows.T @ penalty_rows,
    )

    if start is None:
        coef = (shares * problem.y) @ problem.X  # ridge regression, since the columns are orthonormal
        scale = shares @ np.abs(problem.y - problem.X @ coef)
    else:
        fitted = problem.y - (y - start.model.predict(X)) / data.y_unit
        coef = np.linalg.lstsq(problem.X, fitted)[0]
        scale = start.scale / data.y_unit
    estimate = _solve(problem, coef, scale, max_steps, tol)
    residuals = problem.y - problem.X @ estimate.coef
    return HuberFit(
        model=data.model(spreading @ (whitening @ estimate.coef)),
        scale=float(estimate.scale * data.y_unit),
        outliers=np.abs(residuals) > max(epsilon * estimate.scale, _ON_PLANE),
        steps=estimate.steps,
        converged=estimate.converged,
    )


def _least_norm_spreading(data: Standardised) -> tuple[Array, Array]:
    """Independent columns, and the matrix that spreads their coefficients over all columns at the least penalty."""
    kept, aliased, multiples = data.aliasing()
    spreading = np.zeros((data.design.shape[1], len(kept)))
    if multiples.any():
        units = np.concatenate([np.ones(int(data.has_intercept)), data.x_unit])
        in_given_units = multiples * units[aliased] / units[kept, None]
        orthonormal, upper = np.linalg.qr(np.vstack([in_given_units.T, np.eye(len(kept))]))
        pseudoinverse = linalg.solve_triangular(upper, orthonormal[: len(aliased)].T).T
        spreading[aliased] = pseudoinverse * units[aliased, None] / units[kept]
    spreading[kept] = np.eye(len(kept)) - multiples @ spreading[aliased]
    return kept, spreading


def _solve(problem: Problem, coef: Array, scale: float, max_steps: int, tol: float) -> Estimate:
    first = _newton(problem, coef, scale or 1.0, min(max_steps, _MOST_NEWTON_STEPS), tol)
    if first.converged or first.steps == max_steps:
        return first
    inner = interior_point(problem, _INTERIOR_GAP, max_steps - first.steps)
    return inner._replace(steps=first.steps + inner.steps)


def _newton(problem: Problem, coef: Array, scale: float, max_steps: int, tol: float) -> Estimate:
    """In the coefficients and the scale together, until no slope exceeds `tol`."""
    X, weights = problem.X, problem.weights
    pulls, loss = _pulls_and_loss(problem, coef, scale)
    steps = 0
    while True:
        threads.checkpoint()
        forces = weights * pulls
        downhill = np.append(forces @ X - problem.ridge @ coef, (forces @ pulls - 1) / 2)
        converged = np.abs(downhill).max() <= tol
        if converged or steps == max_steps:
            break
        is_inside = np.abs(pulls) < problem.high
        hessian = bordered_gram(X, pulls, weights * is_inside / scale)
        hessian[:-1, :-1] += problem.ridge
        _, direction, failure = linalg.lapack.dposv(hessian, downhill)
        if failure:
            break

        shrinkage = -direction[-1] / scale
        if shrinkage > _MOST_SHRINKAGE:
            direction *= _MOST_SHRINKAGE / shrinkage
        for _ in range(_MOST_HALVINGS):
            new_pulls, new_loss = _pulls_and_loss(problem, coef + direction[:-1], scale + direction[-1])
            if new_loss <= loss * (1 + _LOSS_ROUNDING):
                break
            direction /= 2
        else:
            break
        coef, scale = coef + direction[:-1], scale + direction[-1]
        pulls, loss = new_pulls, new_loss
        steps += 1
    return Estimate(coef=coef, scale=scale, pulls=pulls, steps=steps, converged=converged)


def _pulls_and_loss(problem: Problem, coef: Array, scale: float) -> tuple[Array, float]:
    residuals = problem.y - problem.X @ coef
    pulls = np.clip(residuals / scale, problem.low, problem.high)
    of_rows = problem.weights @ (pulls * (residuals - scale / 2 * pulls))
    return pulls, of_rows + (scale + coef @ problem.ridge @ coef) / 2
