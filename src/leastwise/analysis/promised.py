"""The error and the coverage on labelled rows, set beside what the model promised."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.analysis.owed import N_GROUPS, Owed, kinds_in_words
from leastwise.analysis.slices import Scored
from leastwise.evaluation.means import Mean, MeanTally, evidence_of_rise
from leastwise.evaluation.paired import CLEAR
from leastwise.evaluation.record import Record
from leastwise.evaluation.tabulate import figure
from leastwise.methods.student import normal_equivalent
from leastwise.model.model import Model
from leastwise.model.promise import Losses, Promises

WORSE = "worse"
BETTER = "better"
WITHIN_CHANCE = "within chance"
UNKNOWN = "unknown"

# Misses below this share of the targets' size are rounding, however they compare.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class AgainstPromise(Record):
    """A figure on labelled rows, beside what the model promised.

    Attributes
    ----------
    measure : {"rmse", "mae", "deviance", "coverage"}
        What is compared.
    found, promised : float
        Its value on the rows that a promise covers, and the value promised for such rows.
    verdict : {"worse", "better", "within chance", "unknown"}
        Whether they differ by more than chance, given the uncertainty of both. Higher coverage is "better".
    sentence : str
        The same in words.
    """

    measure: str
    found: float
    promised: float
    verdict: str
    sentence: str


class PromiseTally:
    """All that is kept of the rows so far. A file without promises has its one estimate, of unknown precision."""

    def __init__(self, model: Model, level: float, is_weighted: bool) -> None:
        self._model = model
        self._level = level
        self._is_weighted = is_weighted
        self._unit = model.promises.unit if model.promises else 1.0
        self._weights_by_kind = np.zeros(len(model.promises.by_kind) if model.promises else 1)
        self._deviances = MeanTally(N_GROUPS)
        self._roots = MeanTally(N_GROUPS)
        self._covered = MeanTally(N_GROUPS)
        self._rows_without_promise = 0
        self._is_exact = True

    def add(self, scored: Scored, owed: Owed) -> None:
        n_kinds = len(self._weights_by_kind)
        has_promise = owed.kinds < n_kinds
        self._rows_without_promise += int(np.count_nonzero(~has_promise))
        actual, forecast, weights = scored.take(has_promise)
        kinds, groups = owed.take(has_promise)

        losses = Losses.of(self._model.blend.family, actual, forecast.prediction, self._unit)
        self._weights_by_kind += np.bincount(kinds, weights, n_kinds)
        self._deviances.add(losses.deviances, weights, groups)
        self._roots.add(losses.roots, weights, groups)
        # Intervals promise a share of the rows, whatever those weigh.
        self._covered.add((forecast.lower <= actual) & (actual <= forecast.upper), np.ones(len(actual)), groups)
        domain = self._model.domain
        rounding = _ROUNDING * max(abs(domain.target_low), abs(domain.target_high))
        self._is_exact &= bool((np.abs(actual - forecast.prediction) <= rounding).all())

    def error(self) -> AgainstPromise:
        model = self._model
        metric = model.blend.family.metric
        name = model.leaderboard.metric_name
        if not self._weights_by_kind.any():
            sentence = "Nothing was promised for these rows, which are of new series or beyond the horizon."
            return AgainstPromise(measure=metric, found=math.nan, promised=math.nan, verdict=UNKNOWN, sentence=sentence)

        found = self._error_of(self._deviances.mean())
        if model.promises is None:
            promised = model.summary.estimate[metric]
            verdict = UNKNOWN
            sentence = (
                f"The {name} is {figure(found)}, against {figure(promised)} promised. This model's file does not say "
                "how sure that promise was, so chance cannot be judged. Fit it again for that."
            )
        else:
            deviance, root = self._promised(model.promises)
            promised = self._error_of(deviance)
            verdict = self._verdict_on_error(deviance, root) if self._is_weighted_alike else UNKNOWN
            rows = kinds_in_words(model, model.promises, np.flatnonzero(self._weights_by_kind).tolist())
            sentences = [
                f"The {name} is {figure(found)}, against {figure(promised)} promised for {rows}.",
                _ON_ERROR[verdict],
                *self._caveats(verdict),
            ]
            sentence = " ".join(sentences)
        return AgainstPromise(measure=metric, found=found, promised=promised, verdict=verdict, sentence=sentence)

    def coverage(self) -> AgainstPromise:
        found = math.nan
        verdict = UNKNOWN
        sentence = ""
        if self._weights_by_kind.any():
            covered = self._covered.mean()
            found = covered.value
            if self._model.promises:
                verdict = _verdict(-self._evidence_of_more_coverage(covered, self._model.promises))
            rows = "rows, unweighted" if self._is_weighted else "rows"
            figures = f"The intervals cover {found:.1%} of {rows}, against {self._level:.1%} promised."
            sentence = f"{figures} {_ON_COVERAGE[verdict]}"
        return AgainstPromise(measure="coverage", found=found, promised=self._level, verdict=verdict, sentence=sentence)

    @property
    def _is_weighted_alike(self) -> bool:
        return self._is_weighted == (self._model.weight is not None)

    def _error_of(self, deviance: Mean) -> float:
        return float(self._model.blend.family.error(np.array(deviance.value * self._unit)))

    def _promised(self, promises: Promises) -> tuple[Mean, Mean]:
        """The deviance and its root, for the kinds of row in the shares that they have here."""
        kinds = np.flatnonzero(self._weights_by_kind)
        shares = self._weights_by_kind[kinds] / self._weights_by_kind.sum()
        owed = [promises.by_kind[kind] for kind in kinds]
        return Mean.mixed([one.deviance for one in owed], shares), Mean.mixed([one.root for one in owed], shares)

    def _verdict_on_error(self, deviance: Mean, root: Mean) -> str:
        """The roots can show a change that heavy tails hide, but only in the direction that the error itself moved."""
        of_deviances = evidence_of_rise(deviance, self._deviances.mean())
        of_roots = evidence_of_rise(root, self._roots.mean())
        if of_deviances > 0:
            return WITHIN_CHANCE if self._is_exact else _verdict(max(of_deviances, of_roots))
        return _verdict(min(of_deviances, of_roots))

    def _evidence_of_more_coverage(self, covered: Mean, promises: Promises) -> float:
        """The intervals were set on a sample too. Rows that miss by as much as each other are covered together."""
        if self._is_exact:
            return 0.0
        _, root = self._promised(promises)
        correlation = max(root.correlation, covered.correlation)
        of_calibration = max(root.concentration(correlation), 1 / len(self._model.intervals.scores))
        of_rows = covered.concentration(correlation)
        # Few calibration rows can leave the true coverage far below the level, where a share varies more.
        pooled = (self._level * of_rows + covered.value * of_calibration) / (of_rows + of_calibration)
        variance = self._level * (1 - self._level)
        standard_error = math.sqrt(variance * of_rows + max(variance, pooled * (1 - pooled)) * of_calibration)
        excess = covered.value - self._level
        corrected = math.copysign(max(abs(excess) - of_rows / 2, 0), excess)  # for continuity: half an observation
        observations = 1 / root.group_concentration + 1 / covered.group_concentration
        return normal_equivalent(corrected / standard_error, max(observations - 2, 1))

    def _caveats(self, verdict: str) -> list[str]:
        model = self._model
        caveats = []
        if self._rows_without_promise:
            caveats.append(
                f"That leaves out the rows of new series or beyond the horizon: {self._rows_without_promise:,}."
            )
        for name, estimate in model.summary.new_id_estimates.items():
            if verdict == WORSE and name not in model.schema.needed_names:  # so it cannot tell which are new
                promised = figure(estimate[model.blend.family.metric])
                caveats.append(f"If these rows have new values of {name!r}, the promise was {promised}.")
        return caveats


_ON_ERROR = {
    WORSE: "That is worse, by more than chance.",
    BETTER: "That is better, by more than chance.",
    WITHIN_CHANCE: "The difference could be chance.",
    UNKNOWN: "Only one of the two is weighted, so they cannot be compared.",
}
_ON_COVERAGE = {
    WORSE: "That is too few, by more than chance.",
    BETTER: "That is on the safe side, by more than chance.",
    WITHIN_CHANCE: "The difference could be chance.",
    UNKNOWN: "Chance cannot be judged here either.",
}


def _verdict(evidence_of_worse: float) -> str:
    if evidence_of_worse > CLEAR:
        return WORSE
    return BETTER if evidence_of_worse < -CLEAR else WITHIN_CHANCE
