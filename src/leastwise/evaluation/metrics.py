"""Measures of error. Each takes `(actual, predicted, sample_weight=None)`, and is NaN where it is undefined."""

import math

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.methods.rounding import varies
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


def _root_mean_square(values: Array, shares: Array) -> Array:
    """Of each column. Values are squared in units of the largest, where they can neither overflow nor vanish."""
    largest = np.abs(values).max(axis=0)
    _, exponent = np.frexp(largest)
    unit = np.ldexp(0.5, exponent)  # a power of two, so that dividing by it loses nothing
    return unit * np.sqrt(shares @ (values / unit) ** 2)


def _deviations(values: Array, shares: Array) -> tuple[Array, Array]:
    """Each column less its mean, and its standard deviation: NaN if it is constant, exactly or but for rounding."""
    centre = weighted.mean(values, shares)
    deviations = values - centre
    spread = _root_mean_square(deviations, shares)
    return deviations, np.where(varies(centre, spread), spread, np.nan)


def mae(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean absolute error."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    return float((shares @ np.abs(first - second)).mean())


def mse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean squared error. Errors beyond about 1e154, or below 1e-154, have no square in a float: use `rmse`."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    return float((shares @ (first - second) ** 2).mean())


def rmse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The root of the mean squared error."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    by_target = _root_mean_square(first - second, shares)
    return math.hypot(*by_target) / math.sqrt(len(by_target))


def r2(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. It can be negative, and is undefined if `actual` is constant."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    _, spread = _deviations(first, shares)
    error = _root_mean_square(first - second, shares)
    return float(1 - ((error / spread) ** 2).mean())


def adjusted_r2(
    actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None, *, n_features: int = 1
) -> float:
    """R² of a model with an intercept, charged for the `n_features` other coefficients that it fitted.

    Each row of positive weight counts once.
    """
    score = r2(actual, predicted, sample_weight)
    n = np.shape(actual)[0] if sample_weight is None else int(np.count_nonzero(sample_weight))
    return 1 - (1 - score) * (n - 1) / (n - n_features - 1) if n > n_features + 1 else float("nan")


def pearson(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The correlation. It ignores scale and offset, and is undefined if either is constant."""
    first, second, shares = _columns(actual, predicted, sample_weight)
    first, first_spread = _deviations(first, shares)
    second, second_spread = _deviations(second, shares)
    by_target = shares @ ((first / first_spread) * (second / second_spread))
    return float(np.clip(by_target.mean(), -1, 1))
