"""Least squares or ridge with no negative coefficient."""

import numpy as np

from leastwise.methods.linear.least_squares import Solution
from leastwise.methods.linear.moments import Moments, require_room_for_products
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import square_root
from leastwise.methods.linear.wide import CentredRows
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_STEPS_PER_COLUMN = 30  # ten times what SciPy's active-set method allows by default, for degenerate designs
# The dual variables are the residuals over the penalty. Below this share of the trace of X X', too few digits survive.
_LEAST_DUAL_PENALTY = 1e-9
_MOST_NEWTON_STEPS = 100  # about ten are usual
_MOST_HALVINGS = 60  # a shorter step would change no digit


def non_negative_least_squares(rows: ArrayRows, intercept: bool = True, penalty: float = 0.0) -> Solution:
    """As `least_squares`, with no coefficient below zero."""
    n_rows, n_columns = rows.shape
    if n_columns > n_rows:
        solution = _by_rows(rows, intercept, penalty)
        if solution is not None:
            return solution
    return _by_columns(rows, intercept, penalty)


def _by_columns(rows: ArrayRows, intercept: bool, penalty: float) -> Solution:
    """For tall data, from the columns' cross-products."""
    n_columns = rows.shape[1]
    require_room_for_products(n_columns)
    moments = rows.reduce(Moments.of)
    xx, xy, _ = moments.products(intercept)
    root = square_root(xx + penalty * np.eye(n_columns), xy)
    rank = len(root.X)
    coef = _active_set(root.X, root.Y) if rank else np.zeros_like(xy)
    return Solution(model=moments.centres(intercept).model(coef), rank=rank)


def _by_rows(rows: ArrayRows, intercept: bool, penalty: float) -> Solution | None:
    """For wide data, in time and memory linear in the columns. None if the penalty is too slight for that."""
    n_rows, n_columns = rows.shape
    centred = CentredRows.of(rows, intercept)
    if not penalty:
        coef = _active_set(centred.X, centred.Y)
        rank = int(np.linalg.matrix_rank(centred.X / _norms(centred.X)))
        return Solution(model=centred.centres.model(coef), rank=min(rank, n_rows - intercept))
    if penalty < _LEAST_DUAL_PENALTY * centred.products.trace():
        return None

    coef = np.empty((n_columns, centred.Y.shape[1]))
    for target, y in enumerate(centred.Y.T):
        found = _dual_newton(centred.X, y, penalty)
        if found is None:
            return None
        coef[:, target] = found
    return Solution(model=centred.centres.model(coef), rank=n_columns)


def _norms(X: Array) -> Array:
    norms = np.linalg.norm(X, axis=0)
    return np.where(norms > 0, norms, 1.0)


def _active_set(X: Array, Y: Array) -> Array:
    """Lawson and Hanson's method, on columns of unit length so that their units do not matter."""
    from scipy.optimize import nnls

    x_norms = _norms(X)
    y_norms = _norms(Y)
    unit_columns = X / x_norms
    unit_targets = Y / y_norms
    most_steps = _STEPS_PER_COLUMN * X.shape[1]
    coefs = [nnls(unit_columns, y, maxiter=most_steps)[0] for y in unit_targets.T]
    return np.column_stack(coefs) * y_norms / x_norms[:, None]


def _dual_newton(X: Array, y: Array, penalty: float) -> Array | None:
    """The coefficients are max(X'u, 0), where u has an entry for each row and minimises a piecewise quadratic.

    A Newton step solves ridge on the columns now in play, and is the answer if they stay in play. None if it stalls.
    """

    def objective(dual: Array) -> float:
        coef = np.maximum(dual @ X, 0)
        return float((penalty * dual @ dual + coef @ coef) / 2 - y @ dual)

    dual = np.zeros(len(y))
    in_play = y @ X > 0
    for _ in range(_MOST_NEWTON_STEPS):
        threads.checkpoint()
        playing = X[:, in_play]
        proposal = np.linalg.solve(playing @ playing.T + penalty * np.eye(len(y)), y)
        pull = proposal @ X
        if np.array_equal(pull > 0, in_play):
            return np.maximum(pull, 0)

        move = proposal - dual
        to_beat = objective(dual)
        for _ in range(_MOST_HALVINGS):
            if objective(dual + move) < to_beat:
                break
            move /= 2
        else:
            return None
        dual += move
        in_play = dual @ X > 0
    return None
