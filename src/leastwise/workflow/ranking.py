"""Rank methods on the same rows, and say which gaps are real."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.evaluation import metrics
from leastwise.runtime.arrays import Array
from leastwise.workflow.catalogue import CATALOGUE
from leastwise.workflow.study import Study
from leastwise.workflow.summary import BLEND, Entry, Leaderboard, Scores
from leastwise.workflow.target import PLAIN
from leastwise.workflow.trials import Trial, losses

_NEARLY = 0.03


@dataclass(frozen=True)
class Contender:
    """A method or the blend: its honest predictions, and the weight of each of its trials."""

    trials: Sequence[Trial]
    predicted: Array
    weights: Array

    @property
    def chosen(self) -> list[tuple[Trial, float]]:
        pairs = [(trial, float(weight)) for trial, weight in zip(self.trials, self.weights, strict=True) if weight]
        return sorted(pairs, key=lambda pair: -pair[1])

    @property
    def shares(self) -> dict[str, float]:
        shares: dict[str, float] = {}
        for trial, weight in self.chosen:
            shares[trial.variant.method] = shares.get(trial.variant.method, 0.0) + weight
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))


def score(study: Study, contender: Contender) -> Scores:
    rows = study.training.y[study.scored], contender.predicted, study.training.weights[study.scored]
    rmse, mae, r2, pearson = metrics.all_four(*rows)
    trial = contender.chosen[0][0]
    if len(contender.chosen) == 1 and (exact := study.exact_scores(trial.fits, trial.choices)):
        rmse, r2 = exact
    # Each fold's mean is slightly lower where its held-out rows are higher, which is no correlation.
    return Scores(rmse, mae, r2, np.nan if list(contender.shares) == ["baseline"] else pearson)


def paired_gap(study: Study, behind: Array, ahead: Array, absolute: bool) -> tuple[float, float]:
    """The difference in error between two sets of predictions, and its standard error. Groups count as units."""
    y, weights = (
        study.training.y[study.scored],
        study.training.weights[study.scored],
    )
    shares, first, second = weights / weights.sum(), losses(behind - y, absolute), losses(ahead - y, absolute)
    gap = shares @ (first - second)
    terms = shares * (first - second - gap)
    if study.training.groups is not None:
        terms = np.bincount(np.unique(study.training.groups[study.scored], return_inverse=True)[1], terms)
    spread = np.hypot.reduce(terms) * np.sqrt(len(terms) / (len(terms) - 1)) if len(terms) > 1 else np.nan
    # A difference of roots is the difference of squares over the sum of the roots.
    divisor = 1 if absolute else np.sqrt(shares @ first) + np.sqrt(shares @ second) or 1
    noise_floor = 1e-9 * np.abs(y - y.mean()).mean()
    return float(gap / divisor), float(max(spread / divisor, noise_floor))


def _setting(contender: Contender) -> str:
    if len(contender.shares) > 1:
        return ", ".join(f"{share:.0%} {method}" for method, share in contender.shares.items())
    trial = contender.chosen[0][0]
    flexibility, value = CATALOGUE[trial.variant.method].flexibility, trial.fits[0].path.settings[trial.best]
    parts = [trial.variant.plan.label, flexibility and f"{flexibility} {value:,.{'0f' if value >= 100 else '2g'}}"]
    parts += [f"{trial.variant.scale} of the target"] * (trial.variant.scale != PLAIN)
    parts += [f"averaged with {len(contender.chosen) - 1} more"] * (len(contender.chosen) > 1)
    return ", ".join(filter(None, parts))


def rank(study: Study, contenders: Mapping[str, Contender], skipped: dict[str, str]) -> Leaderboard:
    scores = {name: score(study, contender) for name, contender in contenders.items()}
    metric = study.options.metric
    order = sorted(scores, key=lambda name: scores[name][metric])
    entries = []
    for name in order:
        contender = contenders[name]
        leader = contenders[order[0]]
        spread = paired_gap(study, contender.predicted, leader.predicted, study.options.absolute)[1] * (
            name != order[0]
        )
        counted = [trial for trial, _ in contender.chosen] if name == BLEND else contender.trials
        entries.append(
            Entry(
                name,
                **vars(scores[name]),
                seconds=sum(trial.seconds for trial in counted),
                gap=scores[name][metric] - scores[order[0]][metric],
                gap_se=spread,
                rows=max(
                    study.fold_rows if trial.variant.rows is None else trial.variant.rows
                    for trial, _ in contender.chosen
                ),
                setting=_setting(contender),
                extrapolates=any(CATALOGUE[method].extrapolates for method in contender.shares),
            )
        )
    return Leaderboard(tuple(entries), skipped, metric)


def simplest_nearly_as_good(board: Leaderboard) -> str:
    """The first method of the catalogue within one standard error, or 3%, of the best."""
    near = {
        entry.method
        for entry in board
        if entry.gap <= max(_NEARLY * board[0][board.metric], np.nan_to_num(entry.gap_se))
    }
    return next((name for name in CATALOGUE if name in near), BLEND)
