"""Shapley values without sampling, for a model that is one line or one additive fit."""

from typing import NamedTuple

import numpy as np

from leastwise.features.dates import DateParts
from leastwise.features.text import TextMeasures
from leastwise.methods.additive.model import Additive
from leastwise.methods.families.links import LOG_LINK, LOGIT_LINK
from leastwise.methods.linear.model import Linear
from leastwise.model.blend import Blend, Member
from leastwise.model.target import LOG, PLAIN
from leastwise.runtime.arrays import Array
from leastwise.table.columns.texts import Texts

PREDICTION, ODDS = "prediction", "odds"
_WHAT_FACTORS_MULTIPLY = {LOG: PREDICTION, LOG_LINK.name: PREDICTION, LOGIT_LINK.name: ODDS}
# Steps account for a prediction if they miss it by no more than this share, which is only rounding.
_AGREEMENT = 1e-9


class Exact(NamedTuple):
    """For each column, its step from the reference to the row. Either kind is None where it would not be exact."""

    contributions: Array | None = None
    factors: Array | None = None
    factors_multiply: str = PREDICTION


def exact_steps(blend: Blend, reference: Array, row: Array, texts: Texts) -> Exact:
    """There are none if a limit holds either prediction, since the steps then fail to lead from one to the other."""
    only, *others = blend.members
    if others or not _is_sum_of_columns(only):
        return Exact()
    rows = np.array([reference, row])
    start, end = blend.predict(rows, texts)
    by_feature = _steps_of_features(only, only.encoder(rows, texts))
    steps = np.bincount(only.encoder.origins(len(row)), by_feature, minlength=len(row))

    if only.scale.name == PLAIN and only.scale.exposure is None:
        contributions = steps * only.weight * blend.factor
        adds_up = abs(start + contributions.sum() - end) <= _AGREEMENT * max(abs(start), abs(end))
        return Exact(contributions=contributions if adds_up else None)
    if only.scale.name not in _WHAT_FACTORS_MULTIPLY:
        return Exact()
    multiplied = _WHAT_FACTORS_MULTIPLY[only.scale.name]
    with np.errstate(all="ignore"):  # what overflows does not agree
        factors = np.exp(steps)
        if (exposure := only.scale.exposure) is not None:
            factors[exposure] = row[exposure] / reference[exposure]
        if multiplied == ODDS:
            start, end = start / (1 - start), end / (1 - end)
        agrees = np.isclose(start * factors.prod(), end, rtol=_AGREEMENT, atol=0)
    return Exact(factors=factors if agrees else None, factors_multiply=multiplied)


def _is_sum_of_columns(only: Member) -> bool:
    """Other builders make a feature of several columns."""
    has_own_columns = all(isinstance(builder, DateParts | TextMeasures) for builder in only.encoder.builders)
    return has_own_columns and isinstance(only.state, Linear | Additive)


def _steps_of_features(only: Member, X: Array) -> Array:
    """The Shapley values of z, from the first row of `X` to the second."""
    start, end = X
    if isinstance(only.state, Linear):
        return only.state.coef * (end - start)
    assert isinstance(only.state, Additive)
    terms = only.state.terms
    paired = sorted({term.columns[0] for term in terms if len(term.columns) == 2})
    one_changed = np.tile(start, (len(paired), 1))
    one_changed[range(len(paired)), paired] = end[paired]
    others_changed = np.tile(end, (len(paired), 1))
    others_changed[range(len(paired)), paired] = start[paired]
    values = only.state.contributions(np.vstack([X, one_changed, others_changed]))

    steps = np.zeros(len(start))
    for term, (before, after, *mixed) in zip(terms, values, strict=True):
        first, last = term.columns[0], term.columns[-1]
        own = after - before
        if len(term.columns) == 2:  # the first column changes before the second in half of all orders
            alone, without = mixed[paired.index(first) :: len(paired)]
            own = ((alone - before) + (after - without)) / 2
        steps[first] += own
        steps[last] += after - before - own
    return steps
