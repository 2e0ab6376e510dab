"""The elastic net at one penalty, from a Gram matrix: coordinate descent, with Newton steps where that is slow."""

from typing import NamedTuple

import numpy as np

from leastwise.runtime import lapack
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel

# A Newton step costs about this many epochs, and one more for every few columns. Alternating the two at that ratio,
# neither can waste more than half the time.
_EPOCHS_PER_NEWTON_STEP = 20
_COLUMNS_PER_EPOCH = 5
_MOST_POLISHES = 12  # Newton steps after the goal is met; one is enough once the signs are right
_SETTLED_SIGNS = 1e-2  # of the goal. Descending that far costs less than the Newton steps that wrong signs would.
_ROUNDING = 1e-13  # a duality gap under this share of the target's variance is none
_JITTER = 1 + 1e-12  # on the Hessian's diagonal, since more columns than rows can be in the support


class ElasticNetProblem(NamedTuple):
    """Minimise (yy - 2 b'xy + b'gram b) / 2 + l1 |b|_1 + l2 |b|² / 2."""

    gram: Array
    xy: Array
    yy: float
    l1: float
    l2: float
    positive: bool


def minimise(problem: ElasticNetProblem, coef: Array, goal: float, most_epochs: int, exact: bool) -> tuple[float, int]:
    """Improve `coef` in place until the duality gap is at most `goal`. Return the gap and the epochs spent.

    With `exact`, go on with Newton steps until the gap is only rounding.
    """
    gradient = np.empty(len(coef))
    epochs_per_round = _EPOCHS_PER_NEWTON_STEP + len(coef) // _COLUMNS_PER_EPOCH
    least_gap = np.inf
    spent = 0
    polishes = 0
    while True:
        gap, epochs = _descend(problem, coef, gradient, goal, min(epochs_per_round, most_epochs - spent))
        spent += epochs
        least_gap = min(least_gap, gap)  # every step lowers the objective, so old gaps still bound it
        if spent >= most_epochs:
            break
        if least_gap <= goal:
            is_polished = polishes > 0 and gap <= _ROUNDING * problem.yy
            if not exact or is_polished or polishes == _MOST_POLISHES:
                break
            if not polishes:
                allowed = min(epochs_per_round, most_epochs - spent) // 2
                spent += _descend(problem, coef, gradient, goal * _SETTLED_SIGNS, allowed)[1]
            polishes += 1
        _newton_step(problem, coef)
    return least_gap, spent


def _newton_step(problem: ElasticNetProblem, coef: Array) -> None:
    """Move toward the minimum for the present signs."""
    support = np.flatnonzero(coef)
    if not len(support):
        return
    point = coef[support]
    hessian = problem.gram.take(support, axis=0).take(support, axis=1)
    diagonal = slice(None, None, len(support) + 1)
    hessian.flat[diagonal] += problem.l2
    downhill = problem.xy[support] - problem.l1 * np.sign(point) - hessian @ point
    hessian.flat[diagonal] *= _JITTER
    if lapack.factor(hessian):
        coef[support] = _move_keeping_signs(point, lapack.solve(hessian, downhill), factored=hessian)


def _move_keeping_signs(point: Array, move: Array, factored: Array) -> Array:
    """Follow `move`, pinning each coefficient that reaches zero and heading on for the minimum of the others."""
    pinned: list[Array] = []  # pinning a coefficient is a rank-one change to the Hessian's inverse
    for _ in range(len(point)):
        crossing = np.flatnonzero(point * (point + move) < 0)
        if not len(crossing):
            return point + move
        first = crossing[np.argmax(move[crossing] / -point[crossing])]
        share = -point[first] / move[first]
        point = point + share * move
        point[first] = 0
        move = (1 - share) * move

        unit = np.zeros(len(point))
        unit[first] = 1
        response = lapack.solve(factored, unit)
        for earlier in pinned:
            response -= earlier * earlier[first]
        if response[first] <= 0:
            break
        move -= response * (move[first] / response[first])
        move[point == 0] = 0
        pinned.append(response / np.sqrt(response[first]))
    return point


@kernel
def _descend(
    problem: ElasticNetProblem, coef: Array, gradient: Array, goal: float, most_epochs: int
) -> tuple[float, int]:
    """Cycle through the coordinates until the duality gap is at most `goal`. Return the gap and the epochs spent.

    `gradient` is scratch for each column's covariance with the residuals.
    """
    gram, xy, yy, l1, l2, positive = problem
    size = len(coef)
    for j in range(size):
        gradient[j] = xy[j]
    for j in range(size):
        value = coef[j]
        if value != 0:
            row = gram[j]
            for k in range(size):
                gradient[k] -= value * row[k]

    gap = 0.0
    for epoch in range(most_epochs):
        # Soft-threshold each coordinate in turn.
        for j in range(size):
            row = gram[j]
            pull = gradient[j] + row[j] * coef[j]
            new = 0.0
            if row[j] > 0:
                if pull > l1:
                    new = (pull - l1) / (row[j] + l2)
                elif pull < -l1 and not positive:
                    new = (pull + l1) / (row[j] + l2)
            change = new - coef[j]
            if change != 0:
                coef[j] = new
                for k in range(size):
                    gradient[k] -= change * row[k]

        # Gather the parts of the primal and dual objectives.
        strongest_pull = 0.0
        squared_excess = 0.0
        l1_norm = 0.0
        squared_norm = 0.0
        target_by_residual = yy
        squared_residual = yy
        for j in range(size):
            pull = gradient[j] - l2 * coef[j]
            strongest_pull = max(strongest_pull, pull if positive else abs(pull))
            covariance = gradient[j] if positive else abs(gradient[j])
            squared_excess += max(covariance - l1, 0.0) ** 2
            l1_norm += abs(coef[j])
            squared_norm += coef[j] * coef[j]
            target_by_residual -= coef[j] * xy[j]
            squared_residual -= coef[j] * (xy[j] + gradient[j])

        # Two dual points: the residual scaled until it is feasible, and, with a ridge part, the residual itself.
        shrink = l1 / strongest_pull if strongest_pull > l1 else 1.0
        squares = squared_residual + l2 * squared_norm
        gap = (1 + shrink * shrink) / 2 * squares + l1 * l1_norm - shrink * target_by_residual
        if l2 > 0:
            unscaled = squared_residual + l2 * squared_norm / 2 + l1 * l1_norm - target_by_residual
            gap = min(gap, unscaled + squared_excess / (2 * l2))
        if gap <= goal:
            return gap, epoch + 1
    return gap, most_epochs
