"""What the linear estimators share."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.methods.linear.least_squares import Solution, least_squares
from leastwise.methods.linear.model import EQUATION_DIGITS, Linear, write_sum
from leastwise.methods.linear.non_negative import non_negative_least_squares
from leastwise.methods.linear.ridge import HeldOutErrors
from leastwise.methods.linear.rows import ArrayRows
from leastwise.methods.weighted import TIE
from leastwise.runtime.arrays import Array


def rows_of(data: Data) -> ArrayRows:
    return ArrayRows(X=data.X, y=data.y, weights=data.weights)


def solve_least_squares(data: Data, *, intercept: bool, positive: bool, penalty: float = 0.0) -> Solution:
    solver = non_negative_least_squares if positive else least_squares
    return solver(rows_of(data), intercept, penalty)


def falling(alphas: ArrayLike) -> Array:
    return np.sort(np.array(alphas, float, ndmin=1))[::-1]


def over_folds(errors: Array, axis: int) -> HeldOutErrors:
    """From errors that have an entry for each fold along `axis`."""
    n_folds = errors.shape[axis]
    standard_error = errors.std(axis=axis) / np.sqrt(max(n_folds - 1, 1))
    return HeldOutErrors(mean=errors.mean(axis=axis), standard_error=standard_error)


def choose_setting(errors: HeldOutErrors, rule: str) -> int:
    """Among settings that run from simple to flexible: the best, or the simplest within a standard error of it."""

    def simplest_within(limit: float) -> int:
        return int(np.argmax(errors.mean <= limit))

    least = errors.mean.min()  # which is negative if it stands for a score
    best = simplest_within(least + abs(least) * TIE)
    if rule == "min":
        return best
    return simplest_within(errors.mean[best] + np.nan_to_num(errors.standard_error[best]))


@estimator
class LinearModel(Regressor):
    _takes_several_targets = True
    _keeps_sparse = True
    _checks_finite_itself = True
    _equation_digits: ClassVar[int] = EQUATION_DIGITS

    @property
    def _line(self) -> Linear:
        return self.state_

    @property
    def coef_(self) -> Array:
        return np.reshape(self._line.coef.T, (*self._target_shape, -1))

    @property
    def intercept_(self) -> Array | float:
        return self._for_each_target(self._line.intercept)

    def _for_each_target(self, values: Array) -> Array | float:
        """A plain number if y was a vector."""
        return np.reshape(values, self._target_shape)[()]

    def _term_names(self, columns: list[str]) -> list[str]:
        return columns

    def _right_side(self, weighted_sum: str) -> str:
        return weighted_sum

    def equation(self, feature_names: Sequence[str] | None = None, target: str = "y") -> str:
        """The fitted equation, in the columns' own units.

        Parameters
        ----------
        feature_names : sequence of str, optional
            The columns' names; by default those of the fitted frame, or x0, x1 and so on.
        target : str, default="y"
            The name on the left. Several targets are numbered from 0.

        Returns
        -------
        str
            A line for each target, without the terms whose coefficient is zero.
        """
        self._require_fitted()
        names = self._term_names(self._column_names(feature_names))
        coefs = np.atleast_2d(self.coef_)
        intercepts = np.atleast_1d(self.intercept_)
        lines = []
        for index, (intercept, coef) in enumerate(zip(intercepts, coefs, strict=True)):
            left = target if len(coefs) == 1 else f"{target}{index}"
            right = self._right_side(write_sum(intercept, coef, names, self._equation_digits))
            lines.append(f"{left} = {right}")
        return "\n".join(lines)
