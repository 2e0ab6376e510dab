"""Whether more rows would help: a learning curve, and a test of its last step."""

from dataclasses import dataclass

import numpy as np

from leastwise.catalogue.listing import BASELINE, SEASONAL
from leastwise.evaluation import curves
from leastwise.evaluation.curves import Curve, FoldPredictions
from leastwise.evaluation.engine import Failure
from leastwise.evaluation.folds import Fold
from leastwise.evaluation.paired import Lead, PairedTest
from leastwise.model.summary import BLEND
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.trials import Trial
from leastwise.study.study import Study
from leastwise.workflow.comparison import Findings

# Nominal seconds: for one fit that counts as quick, and for all the fits at the full size.
_CHEAP_FIT, _ALL_FOLDS = 0.06, 0.12
_MOST_FOLDS = 6
# Earlier stretches of time have too few rows before them to reach the table's size.
_MOST_FOLDS_IN_TIME = 2
_LEAST_ROWS, _MOST_ROWS = 12, 100_000
_MOST_TEST_ROWS = 5000
_HALVINGS = 3


@dataclass(frozen=True)
class Learning:
    """The curve of the best method that is quick to refit, in the comparison's metric."""

    method: str
    curve: Curve
    last_step: Lead  # of the most rows over half as many


def measure_learning(findings: Findings) -> Learning | None:
    study, table = findings.study, findings.study.training
    trial = _best_quick_trial(findings)
    if trial is None:
        return None
    folds = _folds_for(study, trial)
    most = min(*(len(fold.train) for fold in folds), trial.variant.rows or _MOST_ROWS, _MOST_ROWS)
    sizes = [most >> halvings for halvings in range(_HALVINGS, -1, -1) if most >> halvings >= _LEAST_ROWS]
    if len(sizes) < 2:
        return None

    def learn(train: Array, _: Array, test: Array) -> Array:
        return study.predict_from(train, trial.variant, test)

    outcomes = curves.predict_by_size(learn, table.y, folds, sizes, study.options.seed, table.times)
    half, whole = outcomes[-2:]
    if isinstance(half, Failure) or isinstance(whole, Failure):
        return None
    rows = np.concatenate([fold.test for fold in folds])
    test = PairedTest(
        actual=table.y[rows],
        weights=table.weights[rows],
        groups=study.observations(rows),
        absolute=study.options.absolute,
    )
    return Learning(
        method=trial.variant.method,
        curve=curves.curve_by_size(sizes, outcomes, table.y, table.weights, study.options.absolute),
        last_step=test.lead(_at_best_setting(study, whole), _at_best_setting(study, half)),
    )


def _best_quick_trial(findings: Findings) -> Trial | None:
    learners = [one for name, one in findings.contenders.items() if name not in (BLEND, BASELINE.name, SEASONAL.name)]
    trials = [trial for contender in learners for trial in contender.trials]
    if not trials:
        return None
    affordable = max(_CHEAP_FIT, 3 * min(trial.variant.plan.cost for trial in trials))
    return min((trial for trial in trials if trial.variant.plan.cost <= affordable), key=lambda trial: trial.loss)


def _folds_for(study: Study, trial: Trial) -> list[Fold]:
    """The last folds, as many as are affordable."""
    cost = trial.variant.plan.cost
    most = _MOST_FOLDS if study.training.times is None else _MOST_FOLDS_IN_TIME
    count = int(np.clip(_ALL_FOLDS / cost, 2, most)) if cost < _ALL_FOLDS else 1
    return [
        Fold(train=fold.train, test=sample_of(study.without_typos(fold.test), _MOST_TEST_ROWS))
        for fold in study.folds[-count:]
    ]


def _at_best_setting(study: Study, by_fold: list[FoldPredictions]) -> Array:
    table = study.training
    best = np.argmin(curves.pooled_errors(by_fold, table.y, table.weights, study.options.absolute).validation)
    return np.concatenate([fold.test[best] for fold in by_fold])
