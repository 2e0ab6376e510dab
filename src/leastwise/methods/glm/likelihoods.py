"""The log-likelihood of each row under a linked family."""

import numpy as np
from scipy.special import gammaln, xlogy

from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.tweedie import Gamma, Poisson, Tweedie
from leastwise.methods.families.tweedie_power import log_density
from leastwise.runtime.arrays import Array

# A share that was written with six digits still gives a whole number of successes, to this share of the trials.
_SHARE_ROUNDING = 1e-6


def log_likelihoods(family: LinkedFamily, y: Array, means: Array, *, precision: Array, dispersion: float) -> Array:
    """NaN for a row that the family cannot give, such as a count that is not whole."""
    if isinstance(family, Binomial):
        return _of_successes(y, means, trials=precision)
    if isinstance(family, Poisson):
        return precision * _of_counts(y, means)
    if not dispersion > 0:  # the fit is perfect, and the density has no bound
        return np.full(len(y), np.nan)
    if isinstance(family, Gamma):
        return _of_amounts(y, means, shapes=precision / dispersion)
    assert isinstance(family, Tweedie)
    return log_density(y, means, dispersion / precision, family.power)


def _of_counts(counts: Array, means: Array) -> Array:
    log_chances = xlogy(counts, means) - means - gammaln(counts + 1)
    return np.where(counts == np.rint(counts), log_chances, np.nan)


def _of_successes(shares: Array, chances: Array, trials: Array) -> Array:
    successes = shares * trials
    failures = trials - successes
    orderings = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
    log_chances = orderings + xlogy(successes, chances) + xlogy(failures, 1 - chances)
    are_whole = (trials == np.rint(trials)) & (np.abs(successes - np.rint(successes)) <= _SHARE_ROUNDING * trials)
    return np.where(are_whole, log_chances, np.nan)


def _of_amounts(amounts: Array, means: Array, shapes: Array) -> Array:
    scaled = shapes * amounts / means
    return shapes * np.log(scaled) - scaled - np.log(amounts) - gammaln(shapes)
