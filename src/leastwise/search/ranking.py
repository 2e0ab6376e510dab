"""Rank methods on the same rows, with the standard error of each gap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwise.catalogue.baselines import BASELINE
from leastwise.catalogue.listing import CATALOGUE
from leastwise.catalogue.method import AnyMethod
from leastwise.evaluation.paired import Lead
from leastwise.evaluation.scores import Scores
from leastwise.methods.families.links import LINKS
from leastwise.model.summary import BLEND, Entry, Leaderboard
from leastwise.model.target import SMOOTHED, TRANSFORMS
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array
from leastwise.search.trials import Trial
from leastwise.study.study import Study


@dataclass(frozen=True)
class Contender:
    """A method or the blend: its honest predictions, and the weight of each of its trials."""

    study: Study
    trials: Sequence[Trial]
    predicted: Array
    weights: Array
    was_held: bool  # whether the target's bounds changed any prediction

    @property
    def chosen(self) -> list[tuple[Trial, float]]:
        pairs = [(trial, float(weight)) for trial, weight in zip(self.trials, self.weights, strict=True) if weight]
        return sorted(pairs, key=lambda pair: -pair[1])

    @property
    def main_trial(self) -> Trial:
        return self.chosen[0][0]

    @property
    def shares(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for trial, weight in self.chosen:
            shares[trial.variant.method] = shares.get(trial.variant.method, 0.0) + weight
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    @cached_property
    def scores(self) -> Scores:
        table = self.study.training
        rows = self.study.scored
        scores = Scores.of(table.y[rows], self.predicted, table.weights[rows], self.study.family)
        is_plain_trial = len(self.chosen) == 1 and not self.was_held
        squared_error = self.main_trial.deviance_of_all_rows if is_plain_trial else None
        if squared_error is not None:
            exact = self.study.scores_of_all_rows(squared_error)
            scores = replace(scores, rmse=exact.rmse, r2=exact.r2, deviance=exact.deviance)
        if list(self.shares) == [BASELINE.name]:
            # Each fold's mean is slightly lower where its held-out rows are higher, which is no correlation.
            scores = replace(scores, pearson=np.nan)
        return scores


def _setting(contender: Contender) -> str:
    if len(contender.shares) > 1:
        return ", ".join(f"{share:.0%} {method}" for method, share in contender.shares.items())
    trial = contender.main_trial
    parts = [trial.variant.plan.label] if trial.variant.plan.label else []
    if flexibility := CATALOGUE[trial.variant.method].flexibility:
        value = trial.settings[trial.best]
        parts.append(f"{flexibility} {value:,.0f}" if value >= 100 else f"{flexibility} {value:,.2g}")
    if trial.variant.scale == SMOOTHED:
        parts.append("correcting the smoothing")
    if trial.variant.scale in TRANSFORMS:
        parts.append(f"{trial.variant.scale} of the target")
    if trial.variant.scale in LINKS:
        parts.append(trial.variant.scale)
    if len(contender.chosen) > 1:
        parts.append(f"averaged with {len(contender.chosen) - 1} more")
    return ", ".join(parts)


def _extrapolates(study: Study, method: AnyMethod) -> bool:
    """A forecast that is learned as a change from its series' level can pass every value so far."""
    return method.extrapolates or (study.options.forecasts and not method.needs)


def leads_over(study: Study, ahead: Contender, others: Sequence[Contender]) -> list[Lead]:
    """By the test for claims."""
    test = study.test_for_claims
    return threads.each(lambda other: test.lead(ahead.predicted, other.predicted), others)


def rank(study: Study, contenders: Mapping[str, Contender], skipped: dict[str, str]) -> Leaderboard:
    scores = {name: contender.scores for name, contender in contenders.items()}
    metric = study.family.metric
    order = sorted(scores, key=lambda name: scores[name][metric])
    first = order[0]
    leads = leads_over(study, contenders[first], [contenders[name] for name in order])
    entries = []
    for name, lead in zip(order, leads, strict=True):
        contender = contenders[name]
        timed = [trial for trial, _ in contender.chosen] if name == BLEND else contender.trials
        entry = Entry(
            method=name,
            **vars(scores[name]),
            seconds=sum(trial.seconds for trial in timed),
            gap=scores[name][metric] - scores[first][metric],
            gap_se=0.0 if name == first else lead.standard_error,
            clearly_worse=False,  # until there is a saved model to be worse than
            rows=max(trial.variant.rows or study.fold_rows for trial, _ in contender.chosen),
            setting=_setting(contender),
            extrapolates=any(_extrapolates(study, CATALOGUE[method]) for method in contender.shares),
        )
        entries.append(entry)
    return Leaderboard(entries=tuple(entries), skipped=skipped, metric=metric)
