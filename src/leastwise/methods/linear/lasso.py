"""Lasso and elastic-net paths, by coordinate descent on a working set of columns.

The objective is half the mean squared error, plus alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) / 2 * |b|^2).
"""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.methods.linear.coordinate_descent import ElasticNetProblem, minimise
from leastwise.methods.linear.covariances import Covariances
from leastwise.methods.linear.working_set import WorkingSet
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.kernel import kernel

# Penalties solved between two looks at the columns outside the working set: one matrix product checks them all.
_STRETCH = 4
_LEAST_INTAKE = 50  # columns that may join the working set at once; a larger set may grow by half
_LEAST_L1_RATIO = 1e-3  # for placing a grid, since no ridge penalty makes a coefficient zero
_ABOVE_ROUNDING = 1 + 1e-12

# For a single fit.
_STEPS_PER_DECADE = 1.5  # of alpha: enough to keep the working set small on the way
_LEAST_ROUND_INTAKE = 100  # columns that may join the working set in a round,
_ROUND_GROWTH = 0.7  # or so many for each that has a coefficient
_NEARLY_ENTERING = 0.94  # a column that pulls this share of the penalty joins too, which often saves a round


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


@dataclass(frozen=True)
class LassoFit:
    coef: Array
    intercept: float
    gap: float
    epochs: int


def lasso_path(data: Covariances, alphas: Array, penalty: Penalty, exact: int = 0) -> LassoPath:
    """Solve for each of the falling `alphas`. The last `exact` of them are finished with Newton steps."""
    return _PathSolver(data, alphas, penalty, exact).path()


def lasso_at(data: Covariances, alpha: float, penalty: Penalty, start: Array | None = None) -> LassoFit:
    """The exact fit at one `alpha`, reached from the coefficients `start` if there are any.

    Each round solves on a working set, and then looks at all the columns, which on wide data is the dearer part. So the
    larger alphas on the way get one round each, and their fits are never checked.
    """
    working = WorkingSet(data)
    coef = np.zeros(len(data.xy))
    gradient = data.xy
    limit = np.array([alpha * penalty.l1_ratio])
    approach = _approach(data, alpha, penalty) if start is None else []
    if len(coef) <= _LEAST_INTAKE:
        working.add(np.arange(len(coef)))
    elif start is not None:
        working.add(np.flatnonzero(penalty.pull(start) > 0))
    if start is not None:  # those of its coefficients that are allowed, and not of a constant column
        varying = working.columns[working.gram.diagonal() > 0]
        coef[varying] = np.where(penalty.pull(start[varying]) > 0, start[varying], 0.0)
        gradient = data.gradients(varying, coef[None, varying], limit)[0]

    epochs = 0
    is_exact = False
    gap = 0.0
    while True:
        threads.checkpoint()
        pull = penalty.pull(gradient)
        n_violations = working.count_outside(pull > limit)
        if is_exact and not n_violations:
            break
        intake = max(_LEAST_ROUND_INTAKE, int(_ROUND_GROWTH * np.count_nonzero(coef)))
        is_exact = n_violations <= intake  # as this round may be the last
        present = approach.pop(0) if approach and not is_exact else alpha
        excess = pull - _NEARLY_ENTERING * present * penalty.l1_ratio
        working.admit(excess, intake)

        own = coef[working.columns]
        gap, spent = _minimise_on(working, own, present, penalty, is_exact)
        coef[working.columns] = own
        epochs += spent
        if is_exact and len(own) == len(coef):
            break
        gradient = data.gradients(working.columns, own[None], limit)[0]
        if present > alpha:  # only on the way, so that the rounds must end
            working.drop_idle(penalty.pull(gradient) - _NEARLY_ENTERING * present * penalty.l1_ratio, coef)
    return LassoFit(coef=coef, intercept=float(data.y_centre - coef @ data.x_centre), gap=gap, epochs=epochs)


def _approach(data: Covariances, alpha: float, penalty: Penalty) -> list[float]:
    """The larger alphas by way of which this one is reached sooner."""
    ratio = max(penalty.largest_alpha(data) / alpha, 1.0)
    count = int(_STEPS_PER_DECADE * math.log10(ratio))
    return [alpha * ratio ** (step / (count + 1)) for step in range(count, 0, -1)]


def _minimise_on(working: WorkingSet, coef: Array, alpha: float, penalty: Penalty, exact: bool) -> tuple[float, int]:
    """Improve the working set's `coef` in place. Return the duality gap and the epochs spent."""
    problem = ElasticNetProblem(
        gram=working.gram,
        xy=working.xy,
        yy=working.data.yy,
        l1=alpha * penalty.l1_ratio,
        l2=alpha * (1 - penalty.l1_ratio),
        positive=penalty.positive,
    )
    return minimise(problem, coef, penalty.tol * problem.yy, penalty.max_iter, exact)


class _PathSolver:
    """Fills in `coefs`, `gaps` and `epochs`, which have an entry for each alpha."""

    def __init__(self, data: Covariances, alphas: Array, penalty: Penalty, exact: int) -> None:
        self.data = data
        self.alphas: list[float] = np.asarray(alphas, float).tolist()
        self.l1 = alphas * penalty.l1_ratio
        self.penalty = penalty
        self.first_exact = len(alphas) - exact
        self.working = WorkingSet(data)
        self.coefs = np.zeros((len(alphas), len(data.xy)))
        self.gaps = np.zeros(len(alphas))
        self.epochs = np.zeros(len(alphas), int)

    def path(self) -> LassoPath:
        if len(self.data.xy) <= _LEAST_INTAKE:
            self._solve_on_all_columns()
        else:
            self._solve_with_screening()
        intercepts = self.data.y_centre - self.coefs @ self.data.x_centre
        return LassoPath(coefs=self.coefs, intercepts=intercepts, gaps=self.gaps, epochs=self.epochs)

    def _solve_on_all_columns(self) -> None:
        threads.checkpoint()
        self.working.add(np.arange(len(self.data.xy)))
        for index in range(len(self.alphas)):
            self._solve(index, self._warm_start(index))

    def _solve_with_screening(self) -> None:
        gradient = self.data.xy
        for stretch in blocks(len(self.alphas), _STRETCH):
            threads.checkpoint()
            # Columns that already pull harder than the stretch's last penalty are likely to enter.
            excess = self.penalty.pull(gradient) - self.l1[stretch.stop - 1]
            self.working.drop_idle(excess, self.coefs[max(stretch.start - 1, 0)])
            self._admit(excess)
            for index in range(stretch.start, stretch.stop):
                self._solve(index, self._warm_start(index))
            gradient = self._mend_violations(stretch.start, stretch.stop)

    def _mend_violations(self, first: int, stop: int) -> Array:
        """Solve again until no column outside the working set has an excess. Return the last alpha's gradient."""
        while True:
            columns = self.working.columns
            gradients = self.data.gradients(columns, self.coefs[first:stop, columns], self.l1[first:stop])
            excess = self.penalty.pull(gradients) - self.l1[first:stop, None]
            excess[:, columns] = 0
            violated = np.flatnonzero(excess.max(axis=1, initial=0) > 0)
            if not len(violated):
                return gradients[-1]

            threads.checkpoint()
            self._admit(excess.max(axis=0))
            first += int(violated[0])
            for index in range(first, stop):
                self._solve(index, self.coefs[index].take(self.working.columns))

    def _admit(self, excess: Array) -> None:
        self.working.admit(excess, max(_LEAST_INTAKE, len(self.working.columns) // 2))

    def _warm_start(self, index: int) -> Array:
        columns = self.working.columns
        start = self.coefs[max(index - 1, 0)].take(columns)
        if index >= 2:
            earlier_alpha, last_alpha, alpha = self.alphas[index - 2 : index + 1]
            _extrapolate(start, self.coefs[index - 2].take(columns), earlier_alpha, last_alpha, alpha)
        return start

    def _solve(self, index: int, coef: Array) -> None:
        """On the working set, starting from `coef`."""
        gap, epochs = _minimise_on(self.working, coef, self.alphas[index], self.penalty, index >= self.first_exact)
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
