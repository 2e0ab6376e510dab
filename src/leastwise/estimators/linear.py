"""What the linear estimators share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leastwise.estimators.base import Data, Regressor, estimator
from leastwise.methods.linear.model import write_sum
from leastwise.methods.linear.rows import ArrayRows
from leastwise.runtime.arrays import Array


def rows_of(data: Data, width: int = 0) -> ArrayRows:
    return ArrayRows(data.X, data.y, data.weights, width)


def choose_setting(errors: Array, standard_errors: Array, rule: str) -> int:
    """Among settings that run from simple to flexible: the best, or the simplest within a standard error of it."""
    best = int(np.argmax(errors <= errors.min() * (1 + 1e-10)))
    return best if rule == "min" else int(np.argmax(errors <= errors[best] + np.nan_to_num(standard_errors[best])))


@estimator
class LinearModel(Regressor):
    _takes_several_targets = _keeps_sparse = _checks_finite_itself = True

    @property
    def coef_(self) -> Array:
        return np.reshape(self.state_.coef.T, (*self._target_shape, -1))

    @property
    def intercept_(self) -> Any:
        return np.reshape(self.state_.intercept, self._target_shape)[()]

    def _term_names(self, columns: list[str]) -> list[str]:
        return columns

    def equation(self, feature_names: Sequence[str] | None = None, target: str = "y") -> str:
        """The fitted equation, in the columns' own units; a line for each target."""
        self._require_fitted()
        names, coefs = self._term_names(self._column_names(feature_names)), np.atleast_2d(self.coef_)
        return "\n".join(
            f"{target}{index if len(coefs) > 1 else ''} = "
            f"{write_sum(intercept, coef, names, 15 if self._cancels else 10)}"
            for index, (intercept, coef) in enumerate(zip(np.atleast_1d(self.intercept_), coefs, strict=True))
        )

    _cancels = False
