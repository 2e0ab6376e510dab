"""Measures of error. Each takes `(actual, predicted, sample_weight=None)`, and is NaN where it is undefined."""

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.runtime.arrays import Array


def _columns(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Array, Array, Array]:
    """Both as (rows, targets), and the weights as shares of their total."""
    first, second = (np.atleast_1d(np.asarray(values, float)) for values in (actual, predicted))
    if not first.size or len(first) != len(second) or first.size != second.size:
        raise InputError(
            f"actual and predicted must have the same number of values, not {first.shape} and {second.shape}."
        )
    weights = np.ones(len(first)) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (len(first),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("sample_weight must have one weight for each row, none negative and not all zero.")
    first, second = first.reshape(len(first), -1), second.reshape(len(first), -1)
    if not weights.all():
        first, second, weights = first[weights > 0], second[weights > 0], weights[weights > 0]
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise InputError("actual and predicted must not contain NaN or infinity.")
    return first, second, weights / weights.sum()


def _ratio(top: Array, bottom: Array) -> float:
    return float((top / bottom).mean()) if bottom.all() else float("nan")


def mae(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean absolute error."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    return float((shares @ np.abs(first - second)).mean())


def mse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean squared error."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    return float((shares @ (first - second) ** 2).mean())


def rmse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(mse(actual, predicted, sample_weight)))


def r2(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. It can be negative, and is undefined if `actual` is constant."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    return 1 - _ratio(shares @ (first - second) ** 2, shares @ (first - weighted.mean(first, shares)) ** 2)


def all_four(actual: Array, predicted: Array, weights: Array) -> tuple[float, float, float, float]:
    """RMSE, MAE, R² and Pearson's r."""
    rows = actual, predicted, weights
    return rmse(*rows), mae(*rows), r2(*rows), pearson(*rows)


def adjusted_r2(
    actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None, *, n_features: int = 1
) -> float:
    """R² of a model with an intercept, charged for the `n_features` other coefficients that it fitted."""
    score = r2(actual, predicted, sample_weight)
    weights = np.ones(np.shape(actual)[0]) if sample_weight is None else np.asarray(sample_weight, float)
    n = float(weighted.row_counts(weights[weights > 0]).sum())
    return 1 - (1 - score) * (n - 1) / (n - n_features - 1) if n > n_features + 1 else float("nan")


def pearson(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The correlation. It ignores scale and offset, and is undefined if either is constant."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    first, second = first - weighted.mean(first, shares), second - weighted.mean(second, shares)
    return float(
        np.clip(_ratio(shares @ (first * second), np.sqrt(shares @ first**2) * np.sqrt(shares @ second**2)), -1, 1)
    )
