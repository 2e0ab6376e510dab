"""The Tweedie power, by profile likelihood. Deviances at different powers cannot be compared, but densities can."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from leastwise.methods.families.tweedie import Tweedie
from leastwise.runtime.arrays import Array, blocks
from leastwise.runtime.sampling import sample_rows

_POWERS = (1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9)
_POSITIVE_ROWS = 1000  # a zero's density costs next to nothing
# The series over the number of amounts is summed this many standard deviations each way from its largest term.
_REACH = 10
_BLOCK_ROWS = 2048  # whose terms stay in the processor's cache
# The logarithm of the dispersion is sought within this distance of the mean deviance's, and to this precision.
_SEARCH_WIDTH, _PRECISION = 5.0, 0.01


def likeliest_power(y: Array, means: Array, weights: Array) -> float:
    rows = sample_rows(len(y), _POSITIVE_ROWS * len(y) // max(int(np.count_nonzero(y)), 1))
    unit = means.mean()
    y, means, weights = y[rows] / unit, means[rows] / unit, weights[rows] / weights.mean()
    return min(_POWERS, key=lambda power: _least_surprise(y, means, weights, power))


def _least_surprise(y: Array, means: Array, weights: Array, power: float) -> float:
    """Minus the log likelihood, at the best dispersion."""

    def surprise(log_dispersion: float) -> float:
        return -float(weights @ log_density(y, means, np.exp(log_dispersion), power))

    guess = np.log(Tweedie(power=power).deviance(y, means).mean() + np.finfo(float).eps)
    bounds = (guess - _SEARCH_WIDTH, guess + _SEARCH_WIDTH)
    return float(minimize_scalar(surprise, bounds=bounds, options={"xatol": _PRECISION}).fun)


def log_density(y: Array, means: Array, dispersion: float | Array, power: float) -> Array:
    """Of the total of a Poisson number of gamma amounts. At zero it is a probability."""
    expected_counts = means ** (2 - power) / (dispersion * (2 - power))
    shape = (2 - power) / (power - 1)
    positive = y > 0
    totals = y[positive]
    dispersions = np.broadcast_to(dispersion, y.shape)[positive]
    scaled_totals = totals / (dispersions * (power - 1) * means[positive] ** (power - 1))
    log_bases = np.log(expected_counts[positive]) + shape * np.log(scaled_totals)
    likeliest = totals ** (2 - power) / (dispersions * (2 - power))

    series = np.empty(len(totals))
    for rows in blocks(len(totals), _BLOCK_ROWS):
        series[rows] = _log_series(log_bases[rows], likeliest[rows], shape)
    densities = -expected_counts
    densities[positive] += series - scaled_totals - np.log(totals)
    return densities


def _log_series(log_bases: Array, likeliest: Array, shape: float) -> Array:
    """Of base^k / (k! Γ(shape k)) over the numbers of amounts k, which is largest at about the `likeliest`."""
    # The terms make a smooth hump, so where it is wide every so many stand for the rest (Dunn and Smyth, 2005).
    strides = np.maximum(np.floor(np.sqrt(likeliest / (1 + shape))), 1)
    counts = np.maximum(np.round(likeliest) - _REACH * strides, 1) + strides * np.arange(2 * _REACH + 1)[:, None]
    terms = counts * log_bases - _log_denominators(counts, shape)
    largest = terms.max(axis=0)
    return largest + np.log(strides * np.exp(terms - largest).sum(axis=0))


def _log_denominators(counts: Array, shape: float) -> Array:
    """Each is worked out once, if the counts are small enough to repeat."""
    repeat = counts.max() < counts.size
    distinct = np.arange(counts.max() + 1) if repeat else counts
    values = gammaln(distinct + 1) + gammaln(distinct * shape)
    return values[counts.astype(np.intp)] if repeat else values
