"""Cross-validation of any function that fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation import metrics
from leastwise.evaluation.engine import Failure, run_folds
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.scores import Scores
from leastwise.evaluation.tabulate import Tabular
from leastwise.runtime.arrays import Array

# (training rows, their targets, rows to predict) -> predictions, shaped (settings, rows)
Learn: TypeAlias = Callable[[Array, Array, Array], Array]

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, repr=False, kw_only=True)
class CrossValidation(Tabular):
    """What `cross_validate` found. It prints as a table.

    Attributes
    ----------
    rmse, mae, r2, pearson : float
        Scores of all the folds' predictions together.
    predictions : ndarray of shape (n_samples,)
        The out-of-fold predictions, which are NaN for rows that were never held out.
    fold_rmse : ndarray of shape (n_folds,)
        The RMSE of each fold.
    """

    rmse: float
    mae: float
    r2: float
    pearson: float
    predictions: Array
    fold_rmse: Array

    def records(self) -> list[dict[str, object]]:
        return [
            {"rmse": self.rmse, "mae": self.mae, "r2": self.r2, "pearson": self.pearson, "folds": len(self.fold_rmse)}
        ]


def fit_each(fit: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`fit` of each fold or round, on this machine's threads. Any failure is the user's estimator's."""

    def task(_shared: None, _candidate: None, index: int) -> Result:
        return fit(items[index])

    (outcome,) = run_folds(task, shared=None, candidates=[None], n_folds=len(items))
    if isinstance(outcome, Failure):
        raise estimator_failed(outcome.reason)
    return outcome


def estimator_failed(reason: str) -> InputError:
    return InputError(f"The estimator failed: {reason}")


def cross_validate(learn: Learn, y: Array, weights: Array, folds: Sequence[Fold]) -> CrossValidation:
    def predict(fold: Fold) -> Array:
        return learn(fold.train, y[fold.train], fold.test)[0]

    def rmse_of(fold: Fold, predicted: Array) -> float:
        if not weights[fold.test].any():
            return np.nan
        return metrics.rmse(y[fold.test], predicted, weights[fold.test])

    by_fold = fit_each(predict, folds)
    rows = np.concatenate([fold.test for fold in folds])
    pooled = np.concatenate(by_fold)
    predictions = np.full(len(y), np.nan)
    predictions[rows] = pooled
    scores = Scores.of(y[rows], pooled, weights[rows])
    fold_rmse = np.array(list(map(rmse_of, folds, by_fold)))
    return CrossValidation(
        rmse=scores.rmse,
        mae=scores.mae,
        r2=scores.r2,
        pearson=scores.pearson,
        predictions=predictions,
        fold_rmse=fold_rmse,
    )
