"""How well ridge does on held-out rows at each penalty, by squared error or by a scikit-learn scorer."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from leastwise.estimators.base import Data
from leastwise.estimators.linear import over_folds, rows_of
from leastwise.estimators.scorers import Scorer, negated_score
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.model import Linear
from leastwise.methods.linear.ridge import HeldOutErrors, leave_one_out_predictions
from leastwise.methods.linear.spectrum import Spectrum
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array

# Of a line on held-out rows. Lower is better.
Loss: TypeAlias = Callable[[Linear, Data], float]


class Choice(NamedTuple):
    """A penalty, and why it was chosen."""

    alpha: float
    score: float
    squared_errors: Array  # the mean at each penalty that was tried


class _Echo(RegressorMixin, BaseEstimator):
    """A scorer wants an estimator, but each row's prediction is from a fit of its own. This one is handed them as X."""

    def predict(self, X: Array) -> Array:
        return X


def squared_error(line: Linear, test: Data) -> float:
    misses = line.predict(test.X) - rows_of(test).Y
    return float(np.average((misses**2).mean(axis=1), weights=test.weights))


def by_folds(data: Data, folds: list[Fold], alphas: Array, intercept: bool, loss: Loss) -> HeldOutErrors:
    def losses(fold: Fold) -> list[float]:
        spectrum = Spectrum.of(rows_of(data.take(fold.train)), intercept)
        test = data.take(fold.test)
        return [loss(spectrum.solve(alpha), test) for alpha in alphas]

    return over_folds(np.array(threads.each(losses, folds)), axis=0)


def scored_leaving_one_out(
    data: Data, spectrum: Spectrum, alphas: Array, intercept: bool, scorer: Scorer
) -> HeldOutErrors:
    """All rows' predictions are scored together, so there is no standard error."""
    predictions = leave_one_out_predictions(rows_of(data), spectrum, alphas, intercept)
    by_alpha = np.moveaxis(predictions, -1, 0).reshape(len(alphas), *data.y.shape)
    losses = [
        negated_score(scorer, _Echo(), data._replace(X=predicted)) if np.isfinite(predicted).all() else np.inf
        for predicted in by_alpha
    ]
    return HeldOutErrors(mean=np.array(losses), standard_error=np.zeros(len(alphas)))
