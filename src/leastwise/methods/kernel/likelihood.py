"""Learning the length scales and the penalty, by Adam on the marginal likelihood of samples of the rows.

A point of the search holds the logarithm of each standardised column's inverse length, and last that of the penalty.
"""

from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.kernel.adam import Adam
from leastwise.methods.kernel.matern import similarities
from leastwise.runtime import lapack, threads
from leastwise.runtime.arrays import Array
from leastwise.runtime.kernel import kernel

# The search starts with typical rows about a length apart, and with noise at a twelfth of the signal's variance.
_FIRST_LOG_STRETCH = 0.3
_FIRST_LOG_PENALTY = -2.5
_LEAST_LOG_PENALTY = np.log(1e-8)  # below it, the matrix can be singular to rounding
_MOST_LOG_PENALTY = 8  # above it, the fit is the mean
_PRIOR_WIDTH = 1.5  # of the log length scales about their mean

# There are only a few dozen steps, so they are long and Adam's memory is short.
_RATE = 0.45
_PENALTY_SPEED = 2  # against the lengths'
_BETA1 = 0.6
_BETA2 = 0.8
_EPSILON = 0.1  # so large that a slope near zero moves nothing
_SPARE_STEPS = 3  # the rate would reach zero this long after the end
_AVERAGING = 6  # the result is a running mean of about the last one in this many points

_LEAST_VARIANCE = 1e-300  # a constant target has none


class Scales(NamedTuple):
    lengths: Array
    penalty: float


def learn_scales(
    X: Array, y: Array, weights: Array, seed: int, sample: int = 400, steps: int = 30, lengths: Array | None = None
) -> Scales:
    """Length scales, unless they are given, and a penalty. Each step draws `sample` rows."""
    n, p = X.shape
    random = np.random.default_rng(seed)
    centre, spread = weighted.mean_and_spread(X, weights)
    y_centre, y_spread = weighted.mean_and_spread(y, weights)
    mean_weight = weights.mean()
    sampled_share = min(sample / n, 1)  # a sample has only this share of the evidence, and so of the prior

    point = np.full(p + 1, _FIRST_LOG_PENALTY)
    speeds = np.full(p + 1, _PENALTY_SPEED)
    if lengths is None:
        point[:p] = -0.5 * np.log(p) - _FIRST_LOG_STRETCH
        speeds[:p] = 1
    else:
        point[:p] = np.log(spread / lengths)
        speeds[:p] = 0

    adam = Adam(momentum=_BETA1, memory=_BETA2, epsilon=_EPSILON)
    mean_point = np.zeros(p + 1)
    for count in range(1, steps + 1):
        threads.checkpoint()
        rows = random.choice(n, sample, replace=False) if n > sample else slice(None)
        scaled = (X[rows] - centre) / spread * np.exp(point[:p])
        target = (y[rows] - y_centre) / y_spread
        noise = np.exp(point[p]) * mean_weight / weights[rows]
        gradient = likelihood_slopes(scaled, target, noise)
        gradient[:p] -= (point[:p] - point[:p].mean()) / _PRIOR_WIDTH**2 * sampled_share

        cooling = 1 - count / (steps + _SPARE_STEPS)
        point += speeds * adam.direction(gradient) * _RATE * cooling
        point[p] = np.clip(point[p], _LEAST_LOG_PENALTY, _MOST_LOG_PENALTY)
        mean_point += (point - mean_point) * min(_AVERAGING / count, 1)
    return Scales(lengths=spread / np.exp(mean_point[:p]), penalty=float(np.exp(mean_point[p]) * mean_weight))


def likelihood_slopes(scaled: Array, y: Array, noise: Array) -> Array:
    """The log likelihood's gradient at a point, with the signal's variance at its best value for that point."""
    n, p = scaled.shape
    slopes = np.empty((n, n))
    covariance = similarities(scaled, scaled, slopes)
    covariance.flat[:: n + 1] += noise
    if not lapack.factor(covariance):
        return np.append(np.zeros(p), n)  # only more noise can mend it

    dual = lapack.solve(covariance, y)
    signal_variance = max(dual @ y / n, _LEAST_VARIANCE)
    dual /= np.sqrt(signal_variance)
    lapack.invert(covariance)
    inverse = covariance

    # A length's slope sums each pair's slope times -(a - b)², which is expanded here into matrix products.
    _weigh_pairs(dual, inverse, slopes)
    cross_terms = ((slopes @ scaled) * scaled).sum(axis=0)
    square_terms = (slopes.sum(axis=0) + slopes.sum(axis=1)) @ scaled**2
    penalty_slope = noise @ (dual**2 - inverse.diagonal()) / 2
    return np.append(2 * cross_terms - square_terms, penalty_slope)


@kernel
def _weigh_pairs(dual: Array, inverse: Array, slopes: Array) -> None:
    """Multiply each pair's slope by the likelihood's slope in its similarity, keeping the upper triangle."""
    for i in range(len(dual)):
        for j in range(len(dual)):
            slopes[i, j] = slopes[i, j] * (dual[i] * dual[j] - inverse[i, j]) if j > i else 0.0
