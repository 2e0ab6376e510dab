"""Ridge regression."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from leastwise.errors import InputError
from leastwise.estimators.base import Data, estimator
from leastwise.estimators.linear import LinearModel, choose_setting, rows_of
from leastwise.estimators.parameters import NONE, NOT_NEGATIVE, Rule, each
from leastwise.estimators.splits import folds_for
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.least_squares import least_squares, non_negative_least_squares
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.ridge import leave_one_out, ridge_coefficients, ridge_path
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.methods.state import Path
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

_GRID_SIZE = 80


@estimator
class RidgeFamily(LinearModel):
    def coefficient_path(self, X: Any, y: Any, alphas: Any = None) -> tuple[Array, Array]:
        """Penalties, by default a grid from the data, and the coefficients at each: (alphas, columns)."""
        copy = clone(self)
        with threads.limit(self.n_jobs):
            spectrum = Spectrum.of(rows_of(copy._data(X, y, None)), copy.fit_intercept)
            alphas = spectrum.penalties(_GRID_SIZE) if alphas is None else np.asarray(alphas, float)
            return alphas, ridge_coefficients(spectrum, alphas)[0]


@estimator
class Ridge(RidgeFamily):
    """Minimise the sum of squared errors plus `alpha` times the sum of squared coefficients."""

    alpha: float = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    positive: bool = False

    def _fit(self, data: Data) -> Linear:
        return (non_negative_least_squares if self.positive else least_squares)(
            rows_of(data), self.fit_intercept, self.alpha
        ).model

    def _path(self, data: Data, name: str, values: Sequence[Any]) -> Path | None:
        if name != "alpha" or self.positive:
            return None
        return ridge_path(Spectrum.of(rows_of(data), self.fit_intercept), np.array(values, float))


@estimator
class RidgeCV(RidgeFamily):
    """Ridge with the penalty chosen by exact leave-one-out, or by the folds in `cv`.

    Without `alphas`, the grid comes from the data and runs from almost the mean to almost least squares.
    `rule="one_se"` takes the largest penalty within one standard error of the best.
    Fitted: `alpha_`, `alphas_` (falling), `mse_path_` and `best_score_` (minus the mean squared error).
    """

    alphas: Any = None
    _: KW_ONLY
    fit_intercept: bool = True
    cv: Any = None
    rule: str = "min"

    _rules: ClassVar[dict[str, Rule]] = {"alphas": NONE | NOT_NEGATIVE | each(NOT_NEGATIVE)}

    def _fit(self, data: Data) -> Linear:
        if len(data.y) < 2:
            raise InputError("Cross-validation needs at least 2 rows, but n_samples=1.")
        spectrum = Spectrum.of(rows_of(data), self.fit_intercept)
        alphas = (
            spectrum.penalties(_GRID_SIZE)
            if self.alphas is None
            else np.sort(np.array(self.alphas, float, ndmin=1))[::-1]
        )

        def score(fold: Fold) -> Array:
            own, test = Spectrum.of(rows_of(data.take(fold.train)), self.fit_intercept), data.take(fold.test)
            misses = (own.solve(alpha).predict(test.X) - test.y.reshape(len(test.y), -1) for alpha in alphas)
            return np.array([np.average((miss**2).mean(axis=1), weights=test.weights) for miss in misses])

        if self.cv is None:
            errors, spread = leave_one_out(rows_of(data), spectrum, alphas, self.fit_intercept)
        else:
            by_fold = np.array(threads.each(score, folds_for(self.cv, data, 0)))
            errors, spread = by_fold.mean(axis=0), by_fold.std(axis=0) / np.sqrt(max(len(by_fold) - 1, 1))
        best = choose_setting(errors, spread, self.rule)
        self.alphas_, self.mse_path_, self.alpha_, self.best_score_ = (
            alphas,
            errors,
            float(alphas[best]),
            -float(errors[best]),
        )
        return spectrum.solve(self.alpha_)
