"""Choosing the penalties of the lasso and the elastic net by cross-validation."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from leastwise.estimators.base import Data
from leastwise.estimators.linear import rows_of
from leastwise.evaluation.folds import Fold
from leastwise.methods.linear.covariances import Covariances, FromMoments, covariances_of, suits_moments
from leastwise.methods.linear.lasso import Penalty, lasso_path
from leastwise.methods.linear.moments import Moments
from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

_MOST_SPANS = 4  # of eps, that a grid may be widened to
_REAL_GAIN = 1e-3  # a smaller share of the error is no reason to widen it
_TOLERANCE_MARGIN = 100  # an error within this many times what the solver's tolerance leaves cannot be improved on
_THREADED_COLUMNS = 150  # a smaller path is spent mostly in Python, where threads only get in each other's way
_COPIED_ROWS = 2048  # at a time, so that a fold's rows are summarised while they are in the cache


class _Scorer(Protocol):
    covariances: Covariances  # of all the rows

    def held_out_errors(self, fold: int, alphas: Array, penalty: Penalty) -> Array:
        """The mean squared error on a fold's test rows, at each alpha."""


class _ByMoments:
    """For folds that partition tall data. One pass gives each fold's moments, and the rest need no rows."""

    def __init__(self, data: Data, folds: list[Fold], intercept: bool) -> None:
        def moments_of(fold: Fold) -> Moments:
            parts = (data.take(fold.test[part]) for part in blocks(len(fold.test), _COPIED_ROWS))
            return reduce(operator.add, (Moments.of(part.X, part.y[:, None], part.weights) for part in parts))

        self._intercept = intercept
        self._by_fold = threads.each(moments_of, folds)
        self.covariances = self._covariances_of(self._by_fold)

    def _covariances_of(self, parts: list[Moments]) -> Covariances:
        return FromMoments.of(reduce(operator.add, parts), self._intercept)

    def held_out_errors(self, fold: int, alphas: Array, penalty: Penalty) -> Array:
        training = self._by_fold[:fold] + self._by_fold[fold + 1 :]
        path = lasso_path(self._covariances_of(training), alphas, penalty)
        test = self._by_fold[fold]
        return test.squared_errors(path.coefs, path.intercepts) / test.weight


class _ByRows:
    """For any folds, and for wide or sparse data."""

    def __init__(self, data: Data, folds: list[Fold], intercept: bool) -> None:
        self._data = data
        self._folds = folds
        self._intercept = intercept
        self.covariances = covariances_of(rows_of(data), intercept)

    def held_out_errors(self, fold: int, alphas: Array, penalty: Penalty) -> Array:
        data = self._data
        # Rows are left out by their weights, so that X is not copied.
        times_in_training = np.bincount(self._folds[fold].train, minlength=len(data.y))
        training = data._replace(weights=data.weights * times_in_training)
        covariances = covariances_of(rows_of(training), self._intercept, of_same_X=self.covariances)
        path = lasso_path(covariances, alphas, penalty)

        test = data.take(self._folds[fold].test)
        used = np.flatnonzero(path.coefs.any(axis=0))
        predicted = test.X[:, used] @ path.coefs[:, used].T + path.intercepts
        return test.weights @ (predicted - test.y[:, None]) ** 2 / test.weights.sum()


def _is_partition(folds: list[Fold], n_rows: int) -> bool:
    """Whether each row is tested once, and trained on in all the other folds."""
    if any(len(fold.train) + len(fold.test) != n_rows for fold in folds):
        return False
    times_tested = np.bincount(np.concatenate([fold.test for fold in folds]), minlength=n_rows)
    return bool((times_tested == 1).all())


@dataclass(frozen=True)
class ScoredGrids:
    """A grid of falling alphas for each mixture of the two penalties."""

    alphas: Array  # (mixtures, alphas)
    errors: Array  # (mixtures, alphas, folds)

    @property
    def mean_errors(self) -> Array:
        return self.errors.mean(axis=2)

    @property
    def least_error(self) -> float:
        return float(self.mean_errors.min())

    @property
    def best_mixture(self) -> int:
        return int(np.argmin(self.mean_errors.min(axis=1)))

    @property
    def is_best_at_the_end(self) -> bool:
        return bool(self.mean_errors[:, -1].min() <= self.least_error * (1 + _REAL_GAIN))


class _Task(NamedTuple):
    fold: int
    alphas: Array
    penalty: Penalty


class LassoSearch:
    """Scores grids of alphas for each of `mixtures`, which differ only in their `l1_ratio`."""

    def __init__(self, data: Data, folds: list[Fold], mixtures: list[Penalty], intercept: bool) -> None:
        self._n_folds = len(folds)
        self._mixtures = mixtures
        self._scorer: _Scorer
        if _is_partition(folds, len(data.y)) and suits_moments(data.X):
            self._scorer = _ByMoments(data, folds, intercept)
        else:
            self._scorer = _ByRows(data, folds, intercept)
        self.covariances = self._scorer.covariances

    def on_given_grid(self, alphas: Array) -> ScoredGrids:
        return self._score(np.array([alphas for _ in self._mixtures]))

    def on_widening_grid(self, count: int, eps: float) -> ScoredGrids:
        """`count` alphas that span a factor of `eps`, and further spans while they lower the error."""
        scored = self._on_spans(1, count, eps)
        unimprovable = self._mixtures[0].tol ** 2 * self.covariances.yy * _TOLERANCE_MARGIN
        for spans in range(2, _MOST_SPANS + 1):
            if not scored.is_best_at_the_end or scored.least_error <= unimprovable:
                break
            wider = self._on_spans(spans, count, eps)
            if wider.least_error > scored.least_error * (1 - _REAL_GAIN):
                break
            scored = wider
        return scored

    def _on_spans(self, spans: int, count: int, eps: float) -> ScoredGrids:
        size = spans * (count - 1) + 1
        return self._score(np.array([mixture.grid(self.covariances, size, eps**spans) for mixture in self._mixtures]))

    def _score(self, grids: Array) -> ScoredGrids:
        def run(task: _Task) -> Array:
            return self._scorer.held_out_errors(task.fold, task.alphas, task.penalty)

        tasks = []
        for alphas, mixture in zip(grids, self._mixtures, strict=True):
            tasks += [_Task(fold=fold, alphas=alphas, penalty=mixture) for fold in range(self._n_folds)]
        most_threads = 1 if len(self.covariances.xy) < _THREADED_COLUMNS else None
        with threads.limit(most_threads):
            by_task = threads.each(run, tasks)
        errors = np.reshape(by_task, (len(grids), self._n_folds, -1))
        return ScoredGrids(alphas=grids, errors=errors.transpose(0, 2, 1))
