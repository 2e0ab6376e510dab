"""Whether more rows would help: a learning curve, and a test of its last step."""

from dataclasses import dataclass

import numpy as np

from leastwise.catalogue.baselines import BASELINE, SEASONAL
from leastwise.evaluation import curves
from leastwise.evaluation.curves import Curve, FoldPredictions
from leastwise.evaluation.engine import Failure
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.paired import Lead
from leastwise.model.summary import BLEND
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.fitting import predict_from
from leastwise.search.trials import Trial
from leastwise.study.study import Study
from leastwise.workflow.comparison import Findings

# Nominal seconds: for one fit that counts as quick, and for all the fits at the full size.
_QUICK_FIT = 0.06
_ALL_FOLDS = 0.12
# Where no fit is quick, one may cost this many times the cheapest.
_TIMES_CHEAPEST = 3
_LEAST_FOLDS = 2
_MOST_FOLDS = 6
# Earlier stretches of time have too few rows before them to reach the table's size.
_MOST_FOLDS_IN_TIME = 2
_LEAST_ROWS = 12
_MOST_ROWS = 100_000
_MOST_TEST_ROWS = 5000
_HALVINGS = 3


@dataclass(frozen=True)
class Learning:
    """The curve of the best method that is quick to refit, in the comparison's metric."""

    method: str
    curve: Curve
    last_step: Lead  # of the most rows over half as many


def measure_learning(findings: Findings) -> Learning | None:
    study = findings.study
    table = study.training
    trial = _best_quick_trial(findings)
    if trial is None:
        return None
    folds = _folds_for(study, trial)
    sizes = _sizes(folds, trial)
    if len(sizes) < 2:
        return None

    def learn(train: Array, _: Array, test: Array) -> Array:
        return predict_from(study, train, trial.variant, test)

    outcomes = curves.predict_by_size(learn, table.y, folds, sizes, study.options.seed, table.times)
    half, whole = outcomes[-2:]
    if isinstance(half, Failure) or isinstance(whole, Failure):
        return None
    rows = np.concatenate([fold.test for fold in folds])
    test = study.paired_test(rows)
    return Learning(
        method=trial.variant.method,
        curve=curves.curve_by_size(sizes, outcomes, table.y, table.weights, study.family),
        last_step=test.lead(_at_best_setting(study, whole), _at_best_setting(study, half)),
    )


def _best_quick_trial(findings: Findings) -> Trial | None:
    without_a_curve = (BLEND, BASELINE.name, SEASONAL.name)
    learners = [contender for name, contender in findings.contenders.items() if name not in without_a_curve]
    trials = [trial for contender in learners for trial in contender.trials]
    if not trials:
        return None
    cheapest = min(trial.variant.plan.cost for trial in trials)
    affordable = max(_QUICK_FIT, _TIMES_CHEAPEST * cheapest)
    quick = [trial for trial in trials if trial.variant.plan.cost <= affordable]
    return min(quick, key=lambda trial: trial.deviance)


def _sizes(folds: list[Fold], trial: Trial) -> list[int]:
    """Numbers of training rows, which double up to the most that every fold has and the trial would use."""
    in_every_fold = min(len(fold.train) for fold in folds)
    most = min(in_every_fold, trial.variant.rows or _MOST_ROWS, _MOST_ROWS)
    sizes = [most // 2**halvings for halvings in range(_HALVINGS, -1, -1)]
    return [size for size in sizes if size >= _LEAST_ROWS]


def _folds_for(study: Study, trial: Trial) -> list[Fold]:
    """The last folds, as many as are affordable."""
    cost = trial.variant.plan.cost
    most = _MOST_FOLDS if study.training.times is None else _MOST_FOLDS_IN_TIME
    if trial.variant.extras.kinds:  # every fit learns its builders afresh, which the cost does not count
        most = _LEAST_FOLDS
    count = int(np.clip(_ALL_FOLDS / cost, _LEAST_FOLDS, most)) if cost < _ALL_FOLDS else 1
    return [
        Fold(train=fold.train, test=sample_of(study.without_typos(fold.test), _MOST_TEST_ROWS))
        for fold in study.folds[-count:]
    ]


def _at_best_setting(study: Study, by_fold: list[FoldPredictions]) -> Array:
    table = study.training
    errors = curves.pooled_errors(by_fold, table.y, table.weights, study.family)
    best = np.argmin(errors.validation)
    return np.concatenate([fold.test[best] for fold in by_fold])
