"""Links between a mean and the linear predictor, which can be any number."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.runtime.arrays import Array

# Beyond this predictor, the exponential of twice it would overflow.
_MOST_PREDICTOR = 350.0


class Link(NamedTuple):
    name: str
    predictor: Callable[[Array], Array]  # of a mean
    mean: Callable[[Array], Array]  # of a predictor
    slope: Callable[[Array], Array]  # of the mean against the predictor, at a mean
    mean_formula: str  # as it is written in an equation


def _exponential(predictor: Array) -> Array:
    return np.exp(np.clip(predictor, -_MOST_PREDICTOR, _MOST_PREDICTOR))


def _same(mean: Array) -> Array:
    return mean


def _logit(mean: Array) -> Array:
    return np.log(mean) - np.log1p(-mean)


def _logistic(predictor: Array) -> Array:
    return 1 / (1 + _exponential(-predictor))


def _logistic_slope(mean: Array) -> Array:
    return mean * (1 - mean)


LOG_LINK = Link(name="log link", predictor=np.log, mean=_exponential, slope=_same, mean_formula="exp({})")
LOGIT_LINK = Link(
    name="logit link", predictor=_logit, mean=_logistic, slope=_logistic_slope, mean_formula="1 / (1 + exp(-{}))"
)
# It is no scale of a comparison: only an estimator can be given it.
IDENTITY_LINK = Link(name="identity link", predictor=_same, mean=_same, slope=np.ones_like, mean_formula="{}")
LINKS = {link.name: link for link in (LOG_LINK, LOGIT_LINK)}
