"""How a model does on later dates and on new IDs. Random folds only score it among dates and IDs that it has seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from leastwise.errors import InputError
from leastwise.evaluation.engine import Failure, run_folds
from leastwise.evaluation.folds import Fold, assign, make_folds
from leastwise.evaluation.scores import Scores
from leastwise.model.intervals import Drift, NewId
from leastwise.model.promise import Promise
from leastwise.runtime.arrays import Array
from leastwise.runtime.sampling import sample_of
from leastwise.search.fitting import predict_from
from leastwise.search.ranking import Contender
from leastwise.search.trials import Trial
from leastwise.study.study import Study
from leastwise.table.columns.schema import DATE
from leastwise.workflow.promising import Promiser

_MOST_ROWS, _LEAST_SCORED_ROWS = 20_000, 20
_FOLDS = 4
# A date column within this many days of zero holds times of day, or durations.
_DAYS_IN_A_YEAR = 366
_MOST_ID_COLUMNS = 3
# With fewer of the scored rows under an ID that their fold had seen, the first estimate is already one for new IDs.
_LEAST_SEEN_SHARE = 0.05


@dataclass(frozen=True)
class HarderRows:
    """The error on harder rows, and the scores that widen their intervals."""

    estimate: Scores
    scores: Array
    rows: Array
    predicted: Array


@dataclass(frozen=True)
class Later:
    estimate: Scores
    drift: Drift
    promise: Promise


@dataclass(frozen=True)
class NewIds:
    estimates: dict[str, Scores]  # by the column of IDs
    widenings: tuple[NewId, ...]  # for those columns that the model reads
    promises: tuple[Promise, ...]  # for the same columns


@dataclass(frozen=True)
class Revalidation:
    """Scores the winner's methods, at their cheapest settings, on other folds than the study's."""

    study: Study
    winner: Contender
    sizes: Callable[[Array, Array, Array], Array]  # of errors, from raw rows, their predictions and their weights
    promiser: Promiser

    def on_later_dates(self) -> Later | None:
        """Predict stretches of the first date column from earlier ones."""
        table = self.study.training
        column = _first_date_column(self.study)
        if column is None or table.times is not None:
            return None
        dates = table.raw[:, column]
        dated = np.flatnonzero(~np.isnan(dates))
        rows = sample_of(dated, _MOST_ROWS, self.study.options.seed)
        try:
            folds = make_folds(len(rows), _FOLDS, times=np.floor(dates[rows]))
        except InputError:  # too few different dates
            return None
        folds = [Fold(train=rows[fold.train], test=rows[fold.test]) for fold in folds]
        found = self._score(_within_own_folds(self.study, folds))
        if found is None:
            return None
        drift = Drift(column=column, first=dates[dated].min(), last=dates[dated].max(), scores=found.scores)
        promise = self.promiser.in_spells(found.rows, found.predicted, column)
        return Later(estimate=found.estimate, drift=drift, promise=promise)

    def on_new_ids(self) -> NewIds:
        """Predict the rows of each ID from other IDs' rows."""
        table = self.study.training
        schema = self.study.final_schema
        estimates, widenings, promises = {}, [], []
        seen = [name for name, ids in table.repeated_ids.items() if _seen_share(self.study, ids) >= _LEAST_SEEN_SHARE]
        for name in seen[:_MOST_ID_COLUMNS]:
            column = schema.names.index(name) if name in schema.needed_names else None
            found = self._score(_folds_of_new_ids(self.study, table.repeated_ids[name]), unseen_column=column)
            if found is None:
                continue
            estimates[name] = found.estimate
            if column is not None:
                code = schema.columns[column].code_of_others
                widenings.append(NewId(column=column, scores=found.scores, code=code))
                promises.append(self.promiser.by_ids(found.rows, found.predicted, name))
        return NewIds(estimates=estimates, widenings=tuple(widenings), promises=tuple(promises))

    def _score(self, folds: Sequence[Fold], unseen_column: int | None = None) -> HarderRows | None:
        """None if the folds have too few rows to score, or for one of the methods."""
        if sum(len(fold.test) for fold in folds) < _LEAST_SCORED_ROWS:
            return None
        [by_fold] = run_folds(lambda _, __, k: self._predict(folds[k]), None, [None], len(folds))
        if isinstance(by_fold, Failure):
            return None

        table = self.study.training
        rows = np.concatenate([fold.test for fold in folds])
        predicted = np.concatenate(by_fold)
        raw = table.raw[rows]
        if unseen_column is not None:  # as the noise model will meet such rows
            raw[:, unseen_column] = table.schema.columns[unseen_column].code_of_others
        sizes = self.sizes(raw, predicted, table.weights[rows])
        misses = np.sort(np.abs(table.y[rows] - predicted) / sizes)
        # The direction of these misses says little about the next, so either side gets the sizes seen on both.
        signs = (-1.0) ** np.arange(len(misses))
        estimate = Scores.of(table.y[rows], predicted, table.weights[rows], self.study.family)
        return HarderRows(estimate=estimate, scores=misses * signs, rows=rows, predicted=predicted)

    def _predict(self, fold: Fold) -> Array:
        predicted = np.zeros(len(fold.test))
        for method, share in self.winner.shares.items():
            trial = _cheapest(self.winner.trials, method)
            predicted += share * predict_from(self.study, fold.train, trial.variant, fold.test)[trial.best]
        return self.study.family.hold(predicted)


def _cheapest(trials: Sequence[Trial], method: str) -> Trial:
    own = [trial for trial in trials if trial.variant.method == method]
    return min(own, key=lambda trial: (trial.variant.plan.cost, trial.deviance))


def _first_date_column(study: Study) -> int | None:
    table = study.training
    for position, column in enumerate(study.final_schema.columns):
        if column.kind == DATE and np.fmax.reduce(np.abs(table.raw[:, position])) > _DAYS_IN_A_YEAR:
            return position
    return None


def _seen_share(study: Study, ids: Array) -> float:
    seen = [np.isin(ids[fold.test], ids[fold.train]) for fold in study.folds]
    return float(np.concatenate(seen).mean())


def _folds_of_new_ids(study: Study, ids: Array) -> list[Fold]:
    seed = study.options.seed
    rows = sample_of(np.arange(len(ids)), _MOST_ROWS, seed)
    parts = assign(len(ids), _FOLDS, seed, ids)[rows]
    return _within_own_folds(study, [Fold(train=rows[parts != k], test=rows[parts == k]) for k in range(_FOLDS)])


def _within_own_folds(study: Study, folds: list[Fold]) -> list[Fold]:
    """Rows of an order or of groups that the user named stay apart, as the study's own folds keep them."""
    if study.training.times is not None or study.training.group_name:
        folds = [
            Fold(train=np.intersect1d(fold.train, own.train), test=np.intersect1d(fold.test, own.test))
            for fold, own in zip(folds, cycle(reversed(study.folds)))
        ]
    return [fold for fold in folds if len(fold.train) and len(fold.test)]
