"""Choose non-negative weights over trials from their out-of-fold predictions."""

from collections.abc import Sequence

import numpy as np

from leastwise.runtime.arrays import Array
from leastwise.search.trials import ALL_PARTS, Trial, first_best
from leastwise.study.study import Study

_STEPS = 16
_MOST_MEMBERS = 6
# The pull toward even weights, in rows' worth of error. On few rows the best trial is largely the luckiest.
_SHRINKAGE = 20


def blend_weights(study: Study, trials: Sequence[Trial], judge: int) -> Array:
    """Weights that sum to one, from every part of the scored rows but `judge` (or from ALL_PARTS).

    Members are added greedily, with repeats (Caruana's ensemble selection), which keeps the blend
    sparse and overfits less than least squares would.
    """
    rows = study.parts != judge
    y, weights = study.training.y[study.scored][rows], study.judging_weights[rows]
    errors = np.array([trial.predictions(judge)[rows] for trial in trials]) - y
    if not study.options.absolute:
        return _shrunk_weights((errors * weights) @ errors.T, len(y))
    # Absolute error is squared error with each row weighted by the inverse of its miss.
    shares = np.eye(len(trials))[first_best(np.abs(errors) @ weights)]
    best = np.abs(shares @ errors) @ weights, shares
    for _ in range(4):
        misses = np.abs(shares @ errors)
        if not misses @ weights:
            break
        reweighted = weights / (misses / misses.mean() + 0.3)
        shares = _shrunk_weights((errors * reweighted) @ errors.T, len(y))
        best = min(best, (np.abs(shares @ errors) @ weights, shares), key=lambda pair: pair[0])
    return best[1]


def _shrunk_weights(gram: Array, rows: int) -> Array:
    """With a ridge penalty on the weights, in proportion to the error per row of the best blend without it."""
    unshrunk = _greedy(gram)
    error_per_row = unshrunk @ gram @ unshrunk / max(rows, 1)
    return _greedy(gram + _SHRINKAGE * error_per_row * np.eye(len(gram)))


def _greedy(gram: Array) -> Array:
    counts, best, least = np.zeros(len(gram)), np.zeros(len(gram)), np.inf
    for step in range(1, _STEPS + 1):
        totals = np.maximum(counts @ gram @ counts + 2 * gram @ counts + gram.diagonal(), 0)
        if np.count_nonzero(counts) == _MOST_MEMBERS:
            totals[counts == 0] = np.inf
        pick = first_best(totals)
        counts[pick] += 1
        # A further member must earn its place: it costs time at every prediction.
        if totals[pick] / step**2 < least * (1 - 5e-4):
            best, least = counts / step, totals[pick] / step**2
    return best


def judged(study: Study, trials: Sequence[Trial], blended: bool) -> tuple[Array, Array]:
    """Honest predictions of the best trial, or of the best blend, and the weights chosen on all rows.

    Each part is predicted with the settings and weights that the other parts chose.
    """

    def weights(judge: int) -> Array:
        if blended and len(trials) > 1:
            return blend_weights(study, trials, judge)
        return np.eye(len(trials))[first_best(np.array([trial.totals[judge].min() for trial in trials]))]

    predictions = np.zeros(len(study.scored))
    for part in range(study.parts.max() + 1):
        rows = study.parts == part
        for trial, weight in zip(trials, weights(part), strict=True):
            if weight:
                predictions[rows] += weight * trial.predictions(part)[rows]
    return predictions, weights(ALL_PARTS)
