"""Lasso and elastic-net paths, by coordinate descent on a working set of columns.

The objective is half the mean squared error, plus alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2).
"""

from dataclasses import dataclass

import numpy as np

from leastwise.methods.linear.coordinate_descent import ElasticNetProblem, minimise
from leastwise.methods.linear.covariances import Covariances, FromMoments
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.kernel import kernel
from leastwise.runtime.memory import require_memory

# Penalties solved between two looks at the columns outside the working set: one matrix product checks them all.
_STRETCH = 4
_LEAST_INTAKE = 50  # columns that may join the working set at once; a larger set may grow by half
_WORTH_SHRINKING_TO = 0.8  # of the working set: dropping fewer columns does not repay copying its Gram matrix
_BYTES_PER_PRODUCT = 32.0  # the Gram matrix, the one it replaces, and the copies that a Newton step makes
_LEAST_L1_RATIO = 1e-3  # for placing a grid, since no ridge penalty makes a coefficient zero
_ABOVE_ROUNDING = 1 + 1e-12
_STEPS_PER_DECADE = 2  # of alpha: enough to keep the working set small on the way


@dataclass(frozen=True)
class Penalty:
    l1_ratio: float = 1.0
    positive: bool = False
    tol: float = 1e-4  # on the duality gap, as a share of the target's variance
    max_iter: int = 1000

    def pull(self, gradients: Array) -> Array:
        """What the L1 penalty must exceed to hold each coefficient at zero."""
        return gradients if self.positive else np.abs(gradients)

    def largest_alpha(self, data: Covariances) -> float:
        """The least at which every coefficient is zero, or 1 if they are at any."""
        strongest = self.pull(data.xy).max(initial=0)
        alpha = strongest / max(self.l1_ratio, _LEAST_L1_RATIO) * _ABOVE_ROUNDING
        return alpha or 1.0

    def grid(self, data: Covariances, count: int, depth: float) -> Array:
        """From the largest alpha down to `depth` times that."""
        return self.largest_alpha(data) * np.geomspace(1, depth, count)


@dataclass(frozen=True)
class LassoPath:
    coefs: Array  # (alphas, columns)
    intercepts: Array
    gaps: Array
    epochs: Array


def lasso_path(data: Covariances, alphas: Array, penalty: Penalty, exact: int = 0) -> LassoPath:
    """Solve for each of the falling `alphas`. The last `exact` of them are finished with Newton steps."""
    return _PathSolver(data, alphas, penalty, exact).path()


def solve_from(start: Array, data: Covariances, alpha: float, penalty: Penalty) -> LassoPath:
    """A path of only the exact fit at `alpha`, reached from the coefficients `start`."""
    solver = _PathSolver(data, np.array([alpha], float), penalty, exact=1)
    solver.start_at(start)
    return solver.path()


def path_down_to(data: Covariances, alpha: float, penalty: Penalty) -> LassoPath:
    """A path that ends with the exact fit at `alpha`, which on wide data is reached sooner by way of larger ones."""
    largest = penalty.largest_alpha(data)
    steps = 1
    if not isinstance(data, FromMoments) and alpha < largest:
        steps += int(_STEPS_PER_DECADE * np.log10(largest / alpha))
    return lasso_path(data, np.geomspace(largest, alpha, steps + 1)[1:], penalty, exact=1)


class _WorkingSet:
    """The columns that may have a coefficient, and their covariances.

    A column's excess is how far its pull exceeds the L1 penalty.
    """

    def __init__(self, data: Covariances) -> None:
        self.data = data
        self.columns = np.empty(0, int)
        self.gram = np.empty((0, 0))
        self.xy = np.empty(0)

    def drop_idle(self, excess: Array, coef: Array) -> None:
        """Drop the columns that have neither a coefficient nor an excess, if they are many."""
        if len(self.columns) <= 2 * _LEAST_INTAKE:
            return
        kept = np.flatnonzero((coef[self.columns] != 0) | (excess[self.columns] > 0))
        if len(kept) < _WORTH_SHRINKING_TO * len(self.columns):
            self.columns = self.columns[kept]
            self.gram = self.gram[kept][:, kept]
            self.xy = self.xy[kept]

    def admit(self, excess: Array) -> None:
        """Add the columns with the largest positive excess."""
        is_candidate = excess > 0
        is_candidate[self.columns] = False
        candidates = np.flatnonzero(is_candidate)
        old_size = len(self.columns)
        intake = max(_LEAST_INTAKE, old_size // 2)
        new = candidates[np.argsort(-excess[candidates])[:intake]]

        self.columns = np.concatenate([self.columns, new])
        size = len(self.columns)
        require_memory(_BYTES_PER_PRODUCT * size**2, f"A lasso with {size:,} columns in play", "Use a larger alpha.")
        gram = np.empty((size, size))
        gram[:old_size, :old_size] = self.gram
        gram[old_size:] = self.data.between(new, self.columns)
        gram[:old_size, old_size:] = gram[old_size:, :old_size].T
        self.gram = gram
        self.xy = self.data.xy[self.columns]


class _PathSolver:
    """Fills in `coefs`, `gaps` and `epochs`, which have an entry for each alpha."""

    def __init__(self, data: Covariances, alphas: Array, penalty: Penalty, exact: int) -> None:
        self.data = data
        self.alphas: list[float] = np.asarray(alphas, float).tolist()
        self.l1 = alphas * penalty.l1_ratio
        self.penalty = penalty
        self.first_exact = len(alphas) - exact
        self.working = _WorkingSet(data)
        self.coefs = np.zeros((len(alphas), len(data.xy)))
        self.gaps = np.zeros(len(alphas))
        self.epochs = np.zeros(len(alphas), int)

    def start_at(self, coef: Array) -> None:
        """The first alpha starts from those of these coefficients that are allowed, and not of a constant column."""
        is_waiting = self.penalty.pull(coef) > 0
        while is_waiting.any():
            self.working.admit(is_waiting.astype(float))
            is_waiting[self.working.columns] = False
        varying = self.working.columns[self.working.gram.diagonal() > 0]
        self.coefs[0, varying] = coef[varying]

    def path(self) -> LassoPath:
        if len(self.data.xy) <= _LEAST_INTAKE:
            self._solve_on_all_columns()
        else:
            self._solve_with_screening()
        intercepts = self.data.y_centre - self.coefs @ self.data.x_centre
        return LassoPath(coefs=self.coefs, intercepts=intercepts, gaps=self.gaps, epochs=self.epochs)

    def _solve_on_all_columns(self) -> None:
        threads.checkpoint()
        self.working.admit(np.ones(len(self.data.xy)))
        for index in range(len(self.alphas)):
            self._solve(index, self._warm_start(index))

    def _solve_with_screening(self) -> None:
        gradient = self.data.xy
        for stretch in blocks(len(self.alphas), _STRETCH):
            threads.checkpoint()
            # Columns that already pull harder than the stretch's last penalty are likely to enter.
            excess = self.penalty.pull(gradient) - self.l1[stretch.stop - 1]
            self.working.drop_idle(excess, self.coefs[max(stretch.start - 1, 0)])
            self.working.admit(excess)
            for index in range(stretch.start, stretch.stop):
                self._solve(index, self._warm_start(index))
            gradient = self._mend_violations(stretch.start, stretch.stop)

    def _mend_violations(self, first: int, stop: int) -> Array:
        """Solve again until no column outside the working set has an excess. Return the last alpha's gradient."""
        while True:
            columns = self.working.columns
            gradients = self.data.gradients(columns, self.coefs[first:stop, columns])
            excess = self.penalty.pull(gradients) - self.l1[first:stop, None]
            excess[:, columns] = 0
            violated = np.flatnonzero(excess.max(axis=1, initial=0) > 0)
            if not len(violated):
                return gradients[-1]

            threads.checkpoint()
            self.working.admit(excess.max(axis=0))
            first += int(violated[0])
            for index in range(first, stop):
                self._solve(index, self.coefs[index].take(self.working.columns))

    def _warm_start(self, index: int) -> Array:
        columns = self.working.columns
        start = self.coefs[max(index - 1, 0)].take(columns)
        if index >= 2:
            earlier_alpha, last_alpha, alpha = self.alphas[index - 2 : index + 1]
            _extrapolate(start, self.coefs[index - 2].take(columns), earlier_alpha, last_alpha, alpha)
        return start

    def _solve(self, index: int, coef: Array) -> None:
        """On the working set, starting from `coef`."""
        alpha = self.alphas[index]
        penalty = self.penalty
        problem = ElasticNetProblem(
            gram=self.working.gram,
            xy=self.working.xy,
            yy=self.data.yy,
            l1=alpha * penalty.l1_ratio,
            l2=alpha * (1 - penalty.l1_ratio),
            positive=penalty.positive,
        )
        goal = penalty.tol * self.data.yy
        gap, epochs = minimise(problem, coef, goal, penalty.max_iter, exact=index >= self.first_exact)
        # Any earlier solution at this alpha was on a smaller working set, so all of it is overwritten.
        self.coefs[index][self.working.columns] = coef
        self.gaps[index] = gap
        self.epochs[index] += epochs


@kernel
def _extrapolate(last: Array, earlier: Array, earlier_alpha: float, last_alpha: float, alpha: float) -> None:
    """The lasso path is piecewise linear in alpha, so continue its last piece, in `last`. No sign may change."""
    onward = 0.0
    if last_alpha != earlier_alpha:
        onward = min((alpha - last_alpha) / (last_alpha - earlier_alpha), 1.0)
    for j in range(len(last)):
        guess = last[j] + onward * (last[j] - earlier[j])
        last[j] = guess if guess * last[j] > 0 else 0.0
