"""Mehrotra's predictor-corrector interior point method, for losses that are straight beyond a bend at zero.

With residuals r = y - X b, and weights w that add up to 1, it finds the saddle point

    min over b and scale >= 0,  max over low <= u <= high,  of  Σ w u r + scale (1 - Σ w u²) / 2 + b' ridge b / 2.

A row's *pull* u is the slope of its loss. Bounds of ±epsilon give Huber's loss with its joint scale. Bounds of
quantile - 1 and quantile give the pinball loss: Σ w u² is then below 1, the scale goes to zero, and this is the
Frisch-Newton method of Portnoy and Koenker.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

_SHARE_OF_WAY = 0.99  # to the nearest bound, that a step may go
_LEAST_GAP = 1e-16  # the rounding of a target near 1
_JITTER = 1e-14  # as a share of the diagonal, which keeps nearly singular equations solvable
_BLOCK_CELLS = 2**15  # of weighted rows, which stay in the cache until they are multiplied
_LEAST_BLOCK_ROWS = 512


class Problem(NamedTuple):
    """The columns should be near orthonormal, and the target near 1 in size."""

    X: Array
    y: Array
    weights: Array
    low: float
    high: float
    ridge: Array  # (columns, columns)
    force: Array | float = 0.0  # on each coefficient, from rows that were left out: b'force is taken from the objective


class Estimate(NamedTuple):
    coef: Array
    scale: float
    pulls: Array
    steps: int
    converged: bool


class _Point(NamedTuple):
    """Or a direction. Each slack has a price, and at the solution one of the two is zero.

    The slacks are high - u for each row, u - low for each row, and (1 - Σ w u²) / 2.
    Their prices are the residuals' parts above the bend, their parts below it, and the scale.
    """

    coef: Array
    pulls: Array
    slacks: Array
    prices: Array


def interior_point(problem: Problem, tolerance: float, max_steps: int) -> Estimate:
    """Stop when the duality gap is `tolerance` as a share of the loss, or of 1 if wild rows make the loss larger."""
    shares = np.concatenate([problem.weights, problem.weights, [1.0]])
    point = _start(problem)
    steps = 0
    while True:
        threads.checkpoint()
        products = point.slacks * point.prices
        gap = shares @ products
        residuals = problem.y - problem.X @ point.coef
        loss = problem.weights @ np.maximum(problem.low * residuals, problem.high * residuals)
        converged = gap <= tolerance * min(loss, 1) + _LEAST_GAP
        if converged or steps == max_steps:
            break
        equations = _NewtonEquations(problem, point, residuals)
        if equations.are_singular:
            break

        # The predictor aims at a gap of zero. How far it gets says how much the corrector should keep to the centre.
        predictor = equations.direction(-products)
        length = _longest_step(point, predictor)
        second_order = predictor.slacks * predictor.prices
        predicted_gap = (1 - length) * gap + length**2 * (shares @ second_order)
        centre = (predicted_gap / gap) ** 3 * gap / shares.sum()
        # Correcting for the whole of a step that was cut short can make the scale swing to and fro for ever.
        corrector = equations.direction(centre - products - length * second_order)

        length = _SHARE_OF_WAY * _longest_step(point, corrector)
        point = _Point(*(value + length * change for value, change in zip(point, corrector, strict=True)))
        steps += 1
    return Estimate(coef=point.coef, scale=point.prices[-1], pulls=point.pulls, steps=steps, converged=converged)


def _start(problem: Problem) -> _Point:
    """No pulls, which is feasible, and prices well away from zero."""
    n_rows, n_columns = problem.X.shape
    y = problem.y
    margin = np.abs(y).mean() or 1.0
    slacks = np.concatenate([np.full(n_rows, problem.high), np.full(n_rows, -problem.low), [0.5]])
    prices = np.concatenate([np.maximum(y, 0), np.maximum(-y, 0), [0.0]]) + margin
    return _Point(coef=np.zeros(n_columns), pulls=np.zeros(n_rows), slacks=slacks, prices=prices)


def _longest_step(point: _Point, direction: _Point) -> float:
    """Up to 1, that leaves no slack or price negative."""
    steepest_fall = min((direction.slacks / point.slacks).min(), (direction.prices / point.prices).min())
    return 1 / max(-steepest_fall, 1)


def bordered_gram(X: Array, border: Array, weights: Array) -> Array:
    """The weighted cross-products of X with `border` as one more column."""
    n_rows, n_columns = X.shape
    roots = np.sqrt(weights)
    gram = np.zeros((n_columns + 1, n_columns + 1))
    for rows in blocks(n_rows, max(_BLOCK_CELLS // (n_columns + 1), _LEAST_BLOCK_ROWS)):
        block = np.empty((rows.stop - rows.start, n_columns + 1), order="F")
        np.multiply(X[rows], roots[rows, None], out=block[:, :-1])
        np.multiply(border[rows], roots[rows], out=block[:, -1])
        gram += block.T @ block
    return gram


class _NewtonEquations:
    """The optimality conditions, linearised at a point, and reduced to the coefficients and the scale."""

    def __init__(self, problem: Problem, point: _Point, residuals: Array) -> None:
        self.problem = problem
        self.point = point
        n_rows = len(residuals)
        self.above = slice(0, n_rows)
        self.below = slice(n_rows, 2 * n_rows)
        scale = point.prices[-1]

        # How far each condition is from being met.
        forces = problem.weights * point.pulls
        self.row_errors = residuals - scale * point.pulls - point.prices[self.above] + point.prices[self.below]
        self.imbalance = forces @ problem.X + problem.force - problem.ridge @ point.coef
        self.scale_error = (1 - forces @ point.pulls) / 2 - point.slacks[-1]

        self.ratios = point.prices / point.slacks
        self.stiffness = scale + self.ratios[self.above] + self.ratios[self.below]
        self.row_weights = problem.weights / self.stiffness
        matrix = bordered_gram(problem.X, point.pulls, self.row_weights)
        matrix[:-1, :-1] += problem.ridge
        matrix[-1, -1] += 1 / self.ratios[-1]
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + _JITTER))
        self.factor, failure = lapack.dpotrf(matrix)
        self.are_singular = bool(failure)

    def direction(self, changes: Array) -> _Point:
        """That meets the conditions, and changes each product of a slack and its price by so much."""
        X, point = self.problem.X, self.point
        rises = changes / point.slacks
        working = self.row_errors - rises[self.above] + rises[self.below]
        forces = self.row_weights * working
        spare = changes[-1] / point.prices[-1]
        right = np.append(forces @ X + self.imbalance, forces @ point.pulls + spare - self.scale_error)
        solution, _ = lapack.dpotrs(self.factor, right)
        coef, scale = solution[:-1], solution[-1]

        pulls = (working - X @ coef - scale * point.pulls) / self.stiffness
        slacks = np.concatenate([-pulls, pulls, [spare - scale / self.ratios[-1]]])
        return _Point(coef=coef, pulls=pulls, slacks=slacks, prices=rises - self.ratios * slacks)
