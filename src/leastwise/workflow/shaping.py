"""Learn how the spread and the shape of the errors change with the prediction."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from leastwise.methods.families.binomial import Binomial
from leastwise.methods.families.family import Family
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.families.tweedie import Tweedie
from leastwise.methods.isotonic import Isotonic, fit_isotonic
from leastwise.model.intervals import Intervals
from leastwise.model.spread import Exposures, Spread, Trials
from leastwise.model.target import TINY
from leastwise.runtime.arrays import Array, are_whole

# Fewer rows on an end of the support say too little of how their share changes.
_LEAST_ROWS_ON_AN_END = 20
# This share of the rows have their variance raised, lest a few predictions near zero give all the extreme scores.
_RAISED_SHARE = 0.02
# The variance that is in proportion to the squared mean, over the family's own, at the mean prediction.
_RELATIVE_EXCESSES = (0.0, *np.geomspace(0.01, 100, 13).tolist())
# A total of independent amounts needs (1 - power) / 2 under a Tweedie family, and 1 / 2 under a normal one.
_EXPOSURE_POWERS = np.linspace(-0.5, 1, 13).tolist()
# Between the trials of one row: from a binomial, to a share whose trials do not matter.
_CORRELATIONS = (0.0, *np.geomspace(1e-6, 1, 37).tolist())
_ROUNDING_OF_A_SHARE = 0.0051  # it may be written as a whole percentage


class ScoredMisses(NamedTuple):
    """Held-out rows, whose scores are their misses over the sizes that were expected."""

    actual: Array
    predicted: Array
    sizes: Array

    @property
    def scores(self) -> Array:
        return (self.actual - self.predicted) / self.sizes

    def take(self, rows: Array) -> "ScoredMisses":
        return ScoredMisses(actual=self.actual[rows], predicted=self.predicted[rows], sizes=self.sizes[rows])


def learn_spread(
    family: Family, exposure_column: int | None, raw: Array, actual: Array, predicted: Array, trials: Array | None
) -> Spread | None:
    """The one of greatest pseudo-likelihood. None if neither the family nor an exposure has anything to say."""
    if not isinstance(family, LinkedFamily) and exposure_column is None:
        return None
    exposures = None if exposure_column is None else _exposures(raw[:, exposure_column])
    plain = Spread(family=family, exposure_column=exposure_column, exposures=exposures)
    is_inside = (predicted > family.floor) & (predicted < family.ceiling)
    if not is_inside.any():
        return replace(plain, least_variance=1.0)
    least_variance = float(np.quantile(plain.variance(predicted[is_inside]), _RAISED_SHARE))

    excesses = [0.0]
    if isinstance(family, Tweedie):
        unit = float(family.inside(predicted.mean()) ** (family.power - 2))
        excesses = [relative * unit for relative in _RELATIVE_EXCESSES]
    powers = [0.0] if exposure_column is None else _EXPOSURE_POWERS
    candidates = [
        replace(plain, least_variance=least_variance, excess=excess, exposure_power=power, trials=law)
        for excess, power, law in product(excesses, powers, _laws_of(trials))
    ]
    residuals = actual - predicted
    return min(candidates, key=lambda spread: _normal_surprise(residuals, spread(raw, predicted, trials)))


def trials_among(family: Family, actual: Array, weights: Array) -> Array | None:
    """The weights of shares. Those of outcomes that are all 0 or 1 only say how much each row counts."""
    are_shares = isinstance(family, Binomial) and not np.isin(actual, (0, 1)).all()
    return weights if are_shares and (weights != 1).any() else None


def are_counts(actual: Array, trials: Array | None) -> bool:
    """Whether the targets are whole numbers, or with trials, whole numbers of successes."""
    if trials is None:
        return are_whole(actual)
    nearest = np.rint(actual * trials) / trials
    return are_whole(trials) and bool((np.abs(actual - nearest) <= _ROUNDING_OF_A_SHARE).all())


def _exposures(values: Array) -> Exposures:
    return Exposures(least=float(values.min()), most=float(values.max()), total=float(values.sum()))


def _laws_of(trials: Array | None) -> list[Trials | None]:
    if trials is None:
        return [None]
    typical = float(np.quantile(trials, 0.5, method="lower"))
    return [Trials(typical=typical, correlation=correlation) for correlation in _CORRELATIONS]


def _normal_surprise(residuals: Array, sizes: Array) -> float:
    """Minus the mean normal log likelihood at the best multiple of these sizes. It finds any errors' variance."""
    return float(np.log(np.mean((residuals / sizes) ** 2) + TINY) / 2 + np.log(sizes).mean())


def with_shape(intervals: Intervals, family: Family, scored: ScoredMisses, n_bands: int, seed: int) -> Intervals:
    """With these rows' scores in bands of the prediction, and their shares on the ends of the support."""
    # Equal predictions are dealt at random, since the table may be sorted by its target.
    shuffled = np.random.default_rng(seed).permutation(len(scored.predicted))
    order = shuffled[np.argsort(scored.predicted[shuffled], kind="stable")]
    bands = [scored.take(rows) for rows in np.array_split(order, max(n_bands, 1))]
    banded = replace(
        intervals,
        scores=np.concatenate([np.sort(band.scores) for band in bands]),
        centres=np.array([np.median(band.predicted) for band in bands]) if n_bands else None,
    )
    if intervals.trials:  # how often a share lies on an end depends on them, and not on the prediction alone
        return banded
    return replace(
        banded,
        share_on_floor=_share_on_end(scored.predicted, scored.actual == family.floor, rises=False),
        share_on_ceiling=_share_on_end(scored.predicted, scored.actual == family.ceiling, rises=True),
    )


def _share_on_end(predicted: Array, is_on_end: Array, rises: bool) -> Isotonic | None:
    if is_on_end.sum() < _LEAST_ROWS_ON_AN_END:
        return None
    # One more row, off the end but predicted nearest to it, keeps a short run of rows from making the end certain.
    nearest = predicted.max() if rises else predicted.min()
    x = np.append(predicted, nearest)
    return fit_isotonic(x, np.append(is_on_end, 0.0), np.ones(len(x)), increasing=rises)
