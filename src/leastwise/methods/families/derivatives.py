"""A linked family's deviance as compiled code sees it: its two derivatives in the linear predictor."""

from typing import NamedTuple

import numpy as np

from leastwise.methods import weighted
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.tweedie import Tweedie
from leastwise.runtime.arrays import Array
from leastwise.runtime.exponential import exp_single
from leastwise.runtime.kernel import step

UNLINKED = 0
TWEEDIE_BY_LOG = 1
BINOMIAL_BY_LOGIT = 2


class Likelihood(NamedTuple):
    """A family, measured from its best constant. Nothing in its derivatives depends on the target's unit."""

    kind: int = UNLINKED
    power: float = 0.0  # Tweedie's
    mean: float = 0.0  # the best constant
    base: float = 0.0  # its linear predictor

    @classmethod
    def at(cls, family: LinkedFamily, mean: Array) -> "Likelihood":
        base = float(family.link.predictor(mean))
        if isinstance(family, Tweedie):
            return cls(kind=TWEEDIE_BY_LOG, power=float(family.power), mean=float(mean), base=base)
        return cls(kind=BINOMIAL_BY_LOGIT, mean=float(mean), base=base)


def starting_mean(family: LinkedFamily, y: Array, weights: Array) -> Array:
    """The best constant that has a linear predictor."""
    return family.inside(weighted.mean(y, weights))


def curvature_at(family: LinkedFamily, mean: Array) -> Array:
    """That which half a row's deviance is expected to have in the linear predictor."""
    slope = family.link.slope(mean)
    return slope / family.variance(mean) * slope


def working_spread(family: LinkedFamily, y: Array, weights: Array) -> float:
    """The standard error with which one row of the mean weight gives the linear predictor.

    Its square is the number of rows that fix a mean to within a factor of e: for rare events, the rows for each.
    """
    mean = starting_mean(family, y, weights)
    scores = weights / weights.mean() * (y - mean) / family.link.slope(mean)
    return float(np.sqrt(np.mean(scores * scores)))


@step
def derivatives(y: float, change: float, likelihood: Likelihood) -> tuple[float, float]:
    """The negative gradient and the curvature of a row's deviance, where its predictor is `change` above the base.

    Both are in units of the mean curvature at the base.
    """
    mean = likelihood.mean
    if likelihood.kind == BINOMIAL_BY_LOGIT:
        # The chances of success and of failure, each as a multiple of what it is at the base.
        odds_ratio = _exp(change)
        failure = 1 / (1 - mean + mean * odds_ratio)
        success = odds_ratio * failure
        return y * failure / mean - (1 - y) * success / (1 - mean), success * failure

    power = likelihood.power
    actual = y / mean * _exp((1 - power) * change)
    expected = _exp((2 - power) * change)
    return actual - expected, (power - 1) * actual + (2 - power) * expected


@step
def _exp(x: float) -> float:
    return np.float64(exp_single(np.float32(x)))
