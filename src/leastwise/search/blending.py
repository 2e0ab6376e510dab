"""Choose non-negative weights over trials from their out-of-fold predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leastwise.methods.families.family import Family
from leastwise.runtime.arrays import Array
from leastwise.search.trials import NO_PART, Trial, first_best
from leastwise.study.study import Study

_STEPS = 16
_MOST_MEMBERS = 6
# In a query, each member has columns of its own. And one of all the rows may be a little larger than a fold's.
_MOST_MEMBERS_IN_SQL, _ROOM_TO_FILL = 4, 0.96
# The pull toward even weights, in rows' worth of error. On few rows the best trial is largely the luckiest.
_SHRINKAGE = 20
# A further member must lower the squared error by this share: it costs time at every prediction.
_LEAST_GAIN = 5e-4
_REWEIGHTINGS = 4


class _Caution(NamedTuple):
    # Both are shares of the squared error.
    shrinkage: float
    least_gain: float
    most_members: int
    sizes: Array  # of the trials, as shares of the room


def blend_weights(study: Study, trials: Sequence[Trial], left_out: int) -> Array:
    """Weights that sum to one, from the scored rows without the part `left_out`.

    Members are added greedily, with repeats (Caruana's ensemble selection), which keeps the blend
    sparse and overfits less than least squares would.
    """
    rows = study.parts != left_out
    y = study.training.y[study.scored][rows]
    weights = study.choosing_weights[rows]
    predictions = np.array([trial.predictions(left_out)[rows] for trial in trials])
    one_row = 1 / max(study.independent_rows(study.scored[rows]), 1)
    # Most of a rare event's deviance is chance, so that all there is to gain can be less than the usual least gain.
    least_gain = min(_LEAST_GAIN, one_row) if study.link else _LEAST_GAIN
    caution = _Caution(
        shrinkage=_SHRINKAGE * one_row,
        least_gain=least_gain,
        most_members=_MOST_MEMBERS if np.isinf(study.room) else _MOST_MEMBERS_IN_SQL,
        sizes=np.array([trial.sizes[left_out] for trial in trials]),
    )
    if study.family.is_least_squares:
        return _least_squares_blend(predictions - y, weights, caution)
    return _reweighted_blend(study.family, y, predictions, weights, caution)


def _reweighted_blend(family: Family, y: Array, predictions: Array, weights: Array, caution: _Caution) -> Array:
    """The best of a few rounds of reweighted least squares, which start from the best single trial."""

    def deviance(shares: Array) -> float:
        return float(family.deviance(y, shares @ predictions) @ weights)

    errors = predictions - y
    shares = _alone(first_best(family.deviance(y, predictions) @ weights), len(predictions))
    tried = [shares]
    for _ in range(_REWEIGHTINGS):
        if not deviance(shares):
            break
        shares = _least_squares_blend(errors, weights / family.working_variance(y, shares @ predictions), caution)
        tried.append(shares)
    return min(tried, key=deviance)


def _alone(trial: Array, n_trials: int) -> Array:
    return np.eye(n_trials)[trial]


def _least_squares_blend(errors: Array, weights: Array, caution: _Caution) -> Array:
    """With a ridge penalty on the shares, in proportion to the error of the best blend without it."""
    gram = (errors * weights) @ errors.T
    unshrunk = _greedy(gram, caution)
    return _greedy(gram + caution.shrinkage * (unshrunk @ gram @ unshrunk) * np.eye(len(gram)), caution)


def _greedy(gram: Array, caution: _Caution) -> Array:
    counts = np.zeros(len(gram))
    best = np.zeros(len(gram))
    least_error = np.inf
    for size in range(1, _STEPS + 1):
        # The squared error of the members' sum, were each trial added in turn.
        with_each = np.maximum(counts @ gram @ counts + 2 * gram @ counts + gram.diagonal(), 0)
        with_each[~_can_be_added(counts > 0, caution)] = np.inf
        added = first_best(with_each)
        counts[added] += 1
        error = with_each[added] / size**2
        if error < least_error * (1 - caution.least_gain):
            best = counts / size
            least_error = error
    return best


def _can_be_added(is_member: Array, caution: _Caution) -> Array:
    """Any trial can stand alone, and a member can always be added again."""
    if not is_member.any():
        return ~is_member
    if np.count_nonzero(is_member) == caution.most_members:
        return is_member
    return is_member | (caution.sizes + caution.sizes[is_member].sum() <= _ROOM_TO_FILL)


class Nested(NamedTuple):
    """Each part is `predicted` with the settings and weights that the other parts chose."""

    predicted: Array
    weights: Array  # chosen on all the parts


def nested_predictions(study: Study, trials: Sequence[Trial], blends: bool) -> Nested:
    """Of the best blend of the trials, or else of the best one."""

    def weights_without(left_out: int) -> Array:
        if blends and len(trials) > 1:
            return blend_weights(study, trials, left_out)
        least = np.array([trial.deviances[left_out].min() for trial in trials])
        return _alone(first_best(least), len(trials))

    predicted = np.zeros(len(study.scored))
    for part in range(study.parts.max() + 1):
        rows = study.parts == part
        for trial, weight in zip(trials, weights_without(part), strict=True):
            if weight:
                predicted[rows] += weight * trial.predictions(part)[rows]
    return Nested(predicted=predicted, weights=weights_without(NO_PART))
