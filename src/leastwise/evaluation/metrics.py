"""Measures of error. Each takes `(actual, predicted, sample_weight=None)`, and is NaN where it is undefined."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leastwise.errors import InputError
from leastwise.methods import weighted
from leastwise.methods.rounding import varies
from leastwise.runtime.arrays import Array


def mae(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean absolute error.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        Of several targets, the mean.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.metrics.mae([3, 5, 9, 11], [4, 5, 7, 13])
    1.25
    """
    rows = _checked(actual, predicted, sample_weight)
    by_target = rows.shares @ np.abs(rows.errors)
    return float(by_target.mean())


def mse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The mean squared error.

    Errors beyond about 1e154, or below 1e-154, have no square in a float: use `rmse`.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        Of several targets, the mean.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.metrics.mse([3, 5, 9, 11], [4, 5, 7, 13])
    2.25
    """
    rows = _checked(actual, predicted, sample_weight)
    by_target = rows.shares @ rows.errors**2
    return float(by_target.mean())


def rmse(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The root of the mean squared error.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        Of several targets, the root of the mean over them all.

    Examples
    --------
    >>> import leastwise as lw
    >>> lw.metrics.rmse([3, 5, 9, 11], [4, 5, 7, 13])
    1.5
    """
    rows = _checked(actual, predicted, sample_weight)
    by_target = _root_mean_square(rows.errors, rows.shares)
    return math.hypot(*by_target) / math.sqrt(len(by_target))


def r2(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. It can be negative.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        NaN if `actual` is constant. Of several targets, the mean.

    Examples
    --------
    >>> import leastwise as lw
    >>> round(lw.metrics.r2([3, 5, 9, 11], [4, 5, 7, 13]), 3)
    0.775
    """
    rows = _checked(actual, predicted, sample_weight)
    spread = _centred(rows.actual, rows.shares).spread
    error = _root_mean_square(rows.errors, rows.shares)
    unexplained = (error / spread) ** 2
    return float(1 - unexplained.mean())


def adjusted_r2(
    actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None, *, n_features: int = 1
) -> float:
    """R² of a model with an intercept, charged for the other coefficients that it fitted.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts. In the charge, each row of positive weight counts once.
    n_features : int, default=1
        The number of coefficients, apart from the intercept.

    Returns
    -------
    float
        NaN if `actual` is constant, or if there are no more rows than coefficients.

    Examples
    --------
    >>> import leastwise as lw
    >>> round(lw.metrics.adjusted_r2([3, 5, 9, 11], [4, 5, 7, 13], n_features=2), 3)
    0.325
    """
    unexplained = 1 - r2(actual, predicted, sample_weight)
    n_rows = np.shape(actual)[0] if sample_weight is None else int(np.count_nonzero(sample_weight))
    degrees_of_freedom = n_rows - n_features - 1
    if degrees_of_freedom <= 0:
        return math.nan
    return 1 - unexplained * (n_rows - 1) / degrees_of_freedom


def pearson(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The correlation. It ignores scale and offset.

    Parameters
    ----------
    actual, predicted : array-like of shape (rows,) or (rows, targets)
        The true values and their predictions.
    sample_weight : array-like of shape (rows,), optional
        How much each row counts.

    Returns
    -------
    float
        NaN if either is constant. Of several targets, the mean.

    Examples
    --------
    >>> import leastwise as lw
    >>> round(lw.metrics.pearson([3, 5, 9, 11], [4, 5, 7, 13]), 3)
    0.906
    """
    rows = _checked(actual, predicted, sample_weight)
    products = _standardised(rows.actual, rows.shares) * _standardised(rows.predicted, rows.shares)
    by_target = rows.shares @ products
    return float(np.clip(by_target.mean(), -1, 1))


class _Rows(NamedTuple):
    """The rows that have weight."""

    actual: Array  # (rows, targets)
    predicted: Array
    shares: Array  # of the total weight

    @property
    def errors(self) -> Array:
        return self.actual - self.predicted


def _checked(actual: ArrayLike, predicted: ArrayLike, sample_weight: ArrayLike | None) -> _Rows:
    actual = np.atleast_1d(np.asarray(actual, float))
    predicted = np.atleast_1d(np.asarray(predicted, float))
    n_rows = len(actual)
    if not actual.size or n_rows != len(predicted) or actual.size != predicted.size:
        shapes = f"{actual.shape} and {predicted.shape}"
        raise InputError(f"actual and predicted must have the same number of values, not {shapes}.")
    actual = actual.reshape(n_rows, -1)
    predicted = predicted.reshape(n_rows, -1)

    weights = _checked_weights(sample_weight, n_rows)
    if not weights.all():
        counted = weights > 0
        actual = actual[counted]
        predicted = predicted[counted]
        weights = weights[counted]
    if not (np.isfinite(actual).all() and np.isfinite(predicted).all()):
        raise InputError("actual and predicted must not contain NaN or infinity.")
    return _Rows(actual=actual, predicted=predicted, shares=weights / weights.sum())


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, float)
    if not (weights.shape == (n_rows,) and weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError("sample_weight must have one weight for each row, none negative and not all zero.")
    return weights


def _root_mean_square(values: Array, shares: Array) -> Array:
    """Of each column. Values are squared in units of the largest, where they can neither overflow nor vanish."""
    largest = np.abs(values).max(axis=0)
    _, exponent = np.frexp(largest)
    unit = np.ldexp(0.5, exponent)  # a power of two, so that dividing by it loses nothing
    return unit * np.sqrt(shares @ (values / unit) ** 2)


class _Centred(NamedTuple):
    deviations: Array  # from each column's mean
    spread: Array  # its standard deviation: NaN if it is constant, exactly or but for rounding


def _centred(values: Array, shares: Array) -> _Centred:
    centre = weighted.mean(values, shares)
    deviations = values - centre
    spread = _root_mean_square(deviations, shares)
    return _Centred(deviations=deviations, spread=np.where(varies(centre, spread), spread, np.nan))


def _standardised(values: Array, shares: Array) -> Array:
    centred = _centred(values, shares)
    return centred.deviations / centred.spread
