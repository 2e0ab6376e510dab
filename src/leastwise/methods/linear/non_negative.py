"""Two routes to least squares or ridge with no negative coefficient. Each gives the model and the design's rank."""

import numpy as np

from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.moments import Moments
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.linear.spectrum import centred_wide, square_root
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.memory import require_memory

_STEPS_PER_COLUMN = 30  # ten times what SciPy's active-set method allows by default, for degenerate designs
# The dual variables are the residuals over the penalty. Below this share of the trace of X X', too few digits survive.
_LEAST_DUAL_PENALTY = 1e-9
_MOST_NEWTON_STEPS = 100  # about ten are usual
_MOST_HALVINGS = 60  # a shorter step would change no digit


def by_columns(rows: ArrayRows, intercept: bool, penalty: float) -> tuple[Linear, int]:
    """For tall data, from the columns' cross-products."""
    p = rows.shape[1]
    require_memory(48.0 * p * p, f"Least squares on {p:,} columns", "Use fewer columns.")
    moments = rows.reduce(Moments.of)
    xx, xy, _ = moments.products(intercept)
    root, rotated = square_root(xx + penalty * np.eye(p), xy)
    coef = _active_set(root, rotated) if len(root) else np.zeros_like(xy)
    x_centre, y_centre = moments.centres(intercept)
    return Linear(coef, y_centre - x_centre @ coef), len(root)


def by_rows(rows: ArrayRows, intercept: bool, penalty: float) -> tuple[Linear, int] | None:
    """For wide data, in time and memory linear in the columns. None if the penalty is too slight for that."""
    X, Y, x_centre, y_centre, products = centred_wide(rows, intercept)
    if not penalty:
        coef = _active_set(X, Y)
        rank = min(int(np.linalg.matrix_rank(X / _norms(X))), len(X) - intercept)
        return Linear(coef, y_centre - x_centre @ coef), rank
    if penalty < _LEAST_DUAL_PENALTY * products.trace():
        return None

    coef = np.empty((X.shape[1], Y.shape[1]))
    for target, y in enumerate(Y.T):
        found = _dual_newton(X, y, penalty)
        if found is None:
            return None
        coef[:, target] = found
    return Linear(coef, y_centre - x_centre @ coef), X.shape[1]


def _norms(X: Array) -> Array:
    norms = np.linalg.norm(X, axis=0)
    return np.where(norms > 0, norms, 1.0)


def _active_set(X: Array, Y: Array) -> Array:
    """Lawson and Hanson's method, on columns of unit length so that their units do not matter."""
    from scipy.optimize import nnls

    x_norms, y_norms = _norms(X), _norms(Y)
    unit_columns = X / x_norms
    coefs = [nnls(unit_columns, y, maxiter=_STEPS_PER_COLUMN * X.shape[1])[0] for y in (Y / y_norms).T]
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

        move, to_beat = proposal - dual, objective(dual)
        for _ in range(_MOST_HALVINGS):
            if objective(dual + move) < to_beat:
                break
            move /= 2
        else:
            return None
        dual += move
        in_play = dual @ X > 0
    return None
