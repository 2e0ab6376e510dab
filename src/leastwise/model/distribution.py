"""The calibrated distribution of each row's target, from which its quantiles and its intervals are read.

An export runs this on symbolic arrays, so nothing here changes an array in place or branches on a row.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from leastwise.errors import InputError, require_level
from leastwise.methods.families.family import Family
from leastwise.model.gaps import Swing
from leastwise.model.intervals import MEDIAN, Bounds, Intervals, tails_of
from leastwise.runtime.arrays import Array

# Harder rows and gaps widen a distribution in full from this far either side of its median, which they do not move.
_FULLY_WIDENED_FROM = 0.25


def as_probabilities(quantiles: Iterable[float] | float | None) -> tuple[float, ...]:
    """The quantiles that a user asked for, each once and in the order given."""
    if quantiles is None:
        return ()
    asked = quantiles if isinstance(quantiles, Iterable) and not isinstance(quantiles, str) else [quantiles]
    probabilities: list[float] = []
    for one in asked:
        if not isinstance(one, Real) or not 0 < float(one) < 1:
            shown = one if isinstance(one, Real) else repr(one)
            raise InputError(f"A quantile must be a number between 0 and 1, such as 0.9, not {shown}.")
        probabilities.append(float(one))
    return tuple(dict.fromkeys(probabilities))


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """A quantile is the prediction plus the row's size of error times a held-out score, held within the support."""

    intervals: Intervals
    family: Family
    raw: Array
    predicted: Array
    sizes: Array
    swing: Swing | None = None  # from gaps that training never had
    trials: Array | None = None  # of shares, if the rows give them

    def quantile(self, probability: float) -> Array:
        scores = self.intervals.scores_at(probability)
        widening = min(abs(probability - MEDIAN) / _FULLY_WIDENED_FROM, 1)
        return self._values(probability, scores.ordinary(self.predicted), scores.harder, widening)

    def interval(self, level: float) -> Bounds:
        """It is stretched, if need be, to hold the prediction: a mean can lie beyond nearly all of its rows."""
        require_level(level, usual=0.9)
        low, high = tails_of(level)
        if self.intervals.has_equal_tails:
            lower = self.quantile(low)
            upper = self.quantile(high)
        else:
            ordinary, *harder = self.intervals.reaches(level)
            lower = self._values(low, -ordinary.below, [-reach.below for reach in harder], widening=1)
            upper = self._values(high, ordinary.above, [reach.above for reach in harder], widening=1)
        return Bounds(lower=np.minimum(lower, self.predicted), upper=np.maximum(upper, self.predicted))

    def _values(self, probability: float, ordinary: Array | float, harder: Sequence[float], widening: float) -> Array:
        """The targets that have these scores: the `ordinary` ones, or those of each kind of `harder` row."""
        is_lower = probability < MEDIAN
        scores = np.zeros(len(self.predicted)) + ordinary
        if widening and harder:
            scores = _part_way(scores, self._outermost(scores, harder, is_lower), widening)
        is_certain = self.sizes == 0
        values = self.predicted + np.where(is_certain, 0, scores) * self.sizes
        values = self._onto_ends(values, probability)
        if self.swing:
            values += widening * (-self.swing.fall if is_lower else self.swing.rise)
        if self.intervals.is_whole:
            steps = self.intervals.trials.of(self.trials) if self.intervals.trials else 1
            values = np.floor(values * steps + 0.5) / steps
        return self.family.hold(np.where(is_certain, self.predicted, values))

    def _outermost(self, ordinary: Array, harder: Sequence[float], is_lower: bool) -> Array:
        outer = np.minimum if is_lower else np.maximum
        scores = ordinary
        for kind, score in zip(self.intervals.harder_rows, harder, strict=True):
            scores = np.where(kind.applies(self.raw), outer(scores, score), scores)
        return scores

    def _onto_ends(self, values: Array, probability: float) -> Array:
        """Exactly the floor or the ceiling, where enough rows of such a prediction lie on it."""
        multiples = self.intervals.spread.multiples(self.raw) if self.intervals.spread else 1.0
        predicted = (self.predicted / multiples)[:, None]
        if on_ceiling := self.intervals.share_on_ceiling:
            values = np.where(1 - probability < on_ceiling.predict(predicted), self.family.ceiling, values)
        if on_floor := self.intervals.share_on_floor:
            share = on_floor.predict(predicted) ** multiples  # a total is zero only if all its parts are
            values = np.where(probability <= share, self.family.floor, values)
        return values


def _part_way(start: Array, end: Array, share: float) -> Array:
    """Either may be infinite."""
    if share == 1:
        return end
    return np.where(start == end, start, (1 - share) * start + share * end)
