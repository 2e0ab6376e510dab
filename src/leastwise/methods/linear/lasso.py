"""Lasso and elastic-net paths, by coordinate descent on a working set of columns.

The objective is half the mean squared error, plus alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2).
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.linear.covariances import Covariances
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.kernel import kernel
from leastwise.runtime.memory import require_memory

# Penalties solved between two looks at the columns outside the working set: one matrix product checks them all.
_STRIDE = 4
_LEAST_INTAKE = 50
_POLISHES = 12
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Penalty:
    l1_ratio: float = 1.0
    positive: bool = False
    tol: float = 1e-4  # on the duality gap, as a share of the target's variance
    max_iter: int = 1000

    def pull(self, gradients: Array) -> Array:
        return gradients if self.positive else np.abs(gradients)

    def grid(self, data: Covariances, count: int, depth: float) -> Array:
        """From the least alpha at which every coefficient is zero, down to `depth` times that."""
        top = self.pull(data.xy).max(initial=0) / max(self.l1_ratio, 1e-3) * (1 + 1e-12)
        return (top or 1.0) * np.geomspace(1, depth, count)


@dataclass(frozen=True)
class LassoPath:
    coefs: Array  # (alphas, columns)
    intercepts: Array
    gaps: Array
    epochs: Array


def lasso_path(data: Covariances, alphas: Array, penalty: Penalty, exact: int = 0) -> LassoPath:
    """Solve for each of the falling `alphas`. The last `exact` of them are finished with Newton steps."""
    working = _WorkingSet(data, penalty)
    coefs, gaps, epochs = (np.zeros((len(alphas), len(data.xy))), np.zeros(len(alphas)), np.zeros(len(alphas), int))
    gradient = data.xy
    few = len(gradient) <= _LEAST_INTAKE  # then all columns are admitted at once, and none needs watching
    for stretch in blocks(len(alphas), len(alphas) if few else _STRIDE):
        l1 = alphas[stretch] * penalty.l1_ratio
        # Screening: columns that already pull harder than the stretch's last penalty are likely to enter.
        working.admit(
            np.ones(len(gradient)) if few else penalty.pull(gradient) - l1[-1], coefs[max(stretch.start - 1, 0)]
        )
        first, retry = stretch.start, False
        while True:
            threads.checkpoint()
            for index in range(first, stretch.stop):
                start = coefs[index if retry else max(index - 1, 0)].take(working.columns)
                if index > 1 and not retry:
                    _extend(start, coefs[index - 2].take(working.columns), *map(float, alphas[index - 2 : index + 1]))
                gaps[index], spent = working.solve(start, alphas[index], index >= len(alphas) - exact)
                coefs[index] = 0
                coefs[index, working.columns] = start
                epochs[index] += spent
            gradients = data.gradients(working.columns, coefs[first : stretch.stop, working.columns])
            gradient = gradients[-1]
            excess = penalty.pull(gradients) - l1[first - stretch.start :, None]
            excess[:, working.columns] = 0
            wrong = np.flatnonzero(excess.max(axis=1, initial=0) > 0)
            if not len(wrong):
                break
            first, retry = first + int(wrong[0]), True
            working.admit(excess.max(axis=0))
    return LassoPath(coefs, data.y_centre - coefs @ data.x_centre, gaps, epochs)


@kernel
def _extend(last: Array, before: Array, earlier_alpha: float, last_alpha: float, alpha: float) -> None:
    """A warm start. The lasso path is piecewise linear in alpha, so continue its last piece."""
    onward = min((alpha - last_alpha) / (last_alpha - earlier_alpha), 1.0) if last_alpha != earlier_alpha else 0.0
    for j in range(len(last)):
        guess = last[j] + onward * (last[j] - before[j])
        last[j] = guess if guess * last[j] > 0 else 0.0


class _WorkingSet:
    def __init__(self, data: Covariances, penalty: Penalty) -> None:
        self.data, self.penalty = data, penalty
        self.columns, self.gram, self.xy = np.empty(0, int), np.empty((0, 0)), np.empty(0)

    def admit(self, excess: Array, coef: Array | None = None) -> None:
        """Add the columns with the largest positive `excess`; given `coef`, also drop idle ones that have none."""
        if coef is not None and len(self.columns) > 2 * _LEAST_INTAKE:
            kept = np.flatnonzero((coef[self.columns] != 0) | (excess[self.columns] > 0))
            if len(kept) < 0.8 * len(self.columns):
                self.columns, self.gram = self.columns[kept], self.gram[kept][:, kept]
        outside = excess > 0
        outside[self.columns] = False
        new = np.flatnonzero(outside)
        new = new[np.argsort(-excess[new])[: max(_LEAST_INTAKE, len(self.columns) // 2)]]
        old, self.columns = len(self.columns), np.concatenate([self.columns, new])
        size = len(self.columns)
        require_memory(32.0 * size**2, f"A lasso with {size:,} columns in play", "Use a larger alpha.")
        gram = np.empty((size, size))
        gram[:old, :old] = self.gram
        gram[old:] = self.data.between(new, self.columns)
        gram[:old, old:] = gram[old:, :old].T
        self.gram, self.xy = gram, self.data.xy[self.columns]

    def solve(self, coef: Array, alpha: float, exact: bool) -> tuple[float, int]:
        """Improve `coef` in place. Return the duality gap and the epochs spent."""
        penalty, yy = self.penalty, self.data.yy
        l1, l2, goal = alpha * penalty.l1_ratio, alpha * (1 - penalty.l1_ratio), penalty.tol * yy
        gradient, spent, least, polishes = np.empty(len(coef)), 0, np.inf, _POLISHES * exact
        while True:
            # A Newton step costs about this many epochs, so neither can waste more than half the time.
            allowance = min(20 + len(coef) // 5, penalty.max_iter - spent)
            gap, epochs = _descend(self.gram, self.xy, yy, coef, gradient, l1, l2, penalty.positive, goal, allowance)
            spent, least = (
                spent + epochs,
                min(least, gap),
            )  # every step lowers the objective, so old gaps still bound it
            if spent >= penalty.max_iter or (
                least <= goal and (not polishes or (polishes < _POLISHES and gap <= _ROUNDING * yy))
            ):
                return least, spent
            polishes -= least <= goal
            self._newton(coef, l1, l2)

    def _newton(self, coef: Array, l1: float, l2: float) -> None:
        """Move toward the minimum for the present signs, dropping each coefficient that reaches zero."""
        support = np.flatnonzero(coef)
        if not len(support):
            return
        hessian, point = self.gram.take(support, axis=0).take(support, axis=1), coef[support]
        hessian.flat[:: len(support) + 1] += l2
        slope = self.xy[support] - l1 * np.sign(point) - hessian @ point
        hessian.flat[:: len(support) + 1] *= 1 + 1e-12  # more columns than rows can be in the support
        if not lapack.factor(hessian):
            return
        move = lapack.solve(hessian, slope)
        held: list[Array] = []  # pinning a coefficient at zero is a rank-one change to the inverse
        for _ in range(len(support)):
            crossing = np.flatnonzero((point * (point + move) < 0) & (point != 0))
            if not len(crossing):
                point = point + move
                break
            first = crossing[np.argmax(move[crossing] / -point[crossing])]
            share = -point[first] / move[first]
            point, move = point + share * move, (1 - share) * move
            point[first] = 0
            response = lapack.solve(hessian, np.eye(1, len(support), first)[0])
            for earlier in held:
                response -= earlier * earlier[first]
            if response[first] <= 0:
                break
            move -= response * (move[first] / response[first])
            move[point == 0] = 0
            held.append(response / np.sqrt(response[first]))
        coef[support] = point


@kernel
def _descend(
    gram: Array,
    xy: Array,
    yy: float,
    coef: Array,
    gradient: Array,
    l1: float,
    l2: float,
    positive: bool,
    goal: float,
    most_epochs: int,
) -> tuple[float, int]:
    """Cycle through the coordinates until the duality gap is at most `goal`."""
    size = len(coef)
    for j in range(size):
        gradient[j] = xy[j]
    for j in range(size):
        if coef[j] != 0:
            row, value = gram[j], coef[j]
            for k in range(size):
                gradient[k] -= value * row[k]
    gap = 0.0
    for epoch in range(most_epochs):
        for j in range(size):
            row = gram[j]
            pull = gradient[j] + row[j] * coef[j]
            new = 0.0
            if row[j] > 0 and (pull > l1 or (pull < -l1 and not positive)):
                new = (pull - l1 if pull > 0 else pull + l1) / (row[j] + l2)
            change = new - coef[j]
            if change != 0:
                coef[j] = new
                for k in range(size):
                    gradient[k] -= change * row[k]
        strongest = sizes = squares = conjugate = 0.0
        target_residual = residual = yy
        for j in range(size):
            pull = gradient[j] - l2 * coef[j]
            strongest = max(strongest, pull if positive else abs(pull))
            conjugate += max((gradient[j] if positive else abs(gradient[j])) - l1, 0.0) ** 2
            sizes += abs(coef[j])
            squares += coef[j] * coef[j]
            target_residual -= coef[j] * xy[j]
            residual -= coef[j] * (xy[j] + gradient[j])
        # Two dual points: the residual scaled until it is feasible, and, with a ridge part, the residual itself.
        shrink = l1 / strongest if strongest > l1 else 1.0
        gap = (1 + shrink * shrink) / 2 * (residual + l2 * squares) + l1 * sizes - shrink * target_residual
        if l2 > 0:
            gap = min(gap, residual + l2 * squares / 2 + l1 * sizes - target_residual + conjugate / (2 * l2))
        if gap <= goal:
            return gap, epoch + 1
    return gap, most_epochs
