"""The measures by which predictions are reported, from the rows themselves or from sums over them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from leastwise.evaluation import metrics
from leastwise.evaluation.record import Record
from leastwise.methods.families.family import Family
from leastwise.methods.families.normal import NORMAL
from leastwise.methods.linear.moments import Moments
from leastwise.runtime.arrays import Array
from leastwise.runtime.stored import Stored


@dataclass(frozen=True)
class Scores(Stored, Record):
    """How well some predictions match the actual values. A measure that is undefined is NaN.

    Attributes
    ----------
    rmse : float
        The root of the mean squared error.
    mae : float
        The mean absolute error.
    r2 : float
        The share of variance explained.
    pearson : float
        The correlation of predicted and actual.
    deviance : float
        The mean deviance of the model's family. For the normal family it is the mean squared error.
    """

    rmse: float
    mae: float
    r2: float
    pearson: float
    deviance: float = math.nan

    @classmethod
    def of(cls, actual: Array, predicted: Array, weights: Array, family: Family = NORMAL) -> Self:
        return cls(
            rmse=metrics.rmse(actual, predicted, weights),
            mae=metrics.mae(actual, predicted, weights),
            r2=metrics.r2(actual, predicted, weights),
            pearson=metrics.pearson(actual, predicted, weights),
            deviance=float(np.average(family.deviance(actual, predicted), weights=weights)),
        )

    @classmethod
    def from_moments(cls, moments: Moments, squared_error: float, absolute_error: float = np.nan) -> Self:
        """From weighted sums over the rows, which can be added up batch by batch.

        The target of the `moments` is the actual values, and their one column is the predictions. If they have no
        column, the correlation is unknown. The deviance is the normal family's.
        """
        total_sum_of_squares = moments.scatter[-1, -1]
        unexplained = squared_error / total_sum_of_squares if total_sum_of_squares > 0 else np.nan
        return cls(
            rmse=float(np.sqrt(squared_error / moments.weight)),
            mae=float(absolute_error / moments.weight),
            r2=float(1 - unexplained),
            pearson=_correlation(moments.scatter) if moments.n_columns else np.nan,
            deviance=float(squared_error / moments.weight),
        )


def _correlation(scatter: Array) -> float:
    first, second = scatter.diagonal()
    if not min(first, second) > 0:
        return np.nan
    return float(scatter[0, 1] / (np.sqrt(first) * np.sqrt(second)))
